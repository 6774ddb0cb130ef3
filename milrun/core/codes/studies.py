"""The codes of what planning and running a study report."""

CODES: dict[str, str] = {
    "split": "How a supplied split, or a rule that picks the test bags, was understood.",
    "split-left-out": "A split leaves some bags out of both training and testing.",
    "split-columns": "A table of splits has a column of train and test that is not followed.",
    "split-labels": "A table of splits has labels that disagree with the data's.",
    "split-blank": "Bags whose value in a column may be missing are tested as if it were known to differ.",
    "models-left-out": "Some default models do not suit the task or the data's size, and were not run.",
    "feature-sets": "Data sets that share bags were given the same folds, or could not be.",
    "shared-folds": "Several targets share their folds, so each has other folds than it would alone.",
    "target-left-out": "One of several targets could not be studied.",
    "no-instance-auc": "Runs that were stored without the instances' labels are reused.",
    "failed-runs": "Some of a sweep's runs failed.",
    "missing-runs": "A sweep was stopped before all its runs had finished.",
    "stale": "A file that a sweep read has changed or gone since.",
    "tied-neighbours": "Neighbours tie, so the order of the bags in the file decided many predictions.",
}
