"""The codes of what a report finds in the scores."""

CODES: dict[str, str] = {
    "leaky-setting": "A run's settings let test bags into its training, so its score is no fair estimate.",
    "leave-one-out": "Leave-one-out tilts the training bags against each held-out target.",
    "pooled-below-folds": "Every supplied fold scores better alone than all of them do when pooled.",
    "below-chance": "A model is wrong more reliably than guessing could be.",
    "constant-prediction": "A model predicted the same of every bag.",
    "rare-class-accuracy": "A class is so rare that accuracy rewards a model that never predicts it.",
    "other-metric": "The report ranks by another metric than the one that chose settings and thresholds.",
    "unscored-folds": "Some held-out values have no score, and are left out of the mean.",
    "small-folds": "A held-out value with very few bags counts in the mean as much as any other.",
    "no-auc-at": "The tested bags do not define an AUC at the time that was asked for.",
}
