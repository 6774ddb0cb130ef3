"""Every key of a config, with a sentence on each. The keys of `dataset` are the reading options."""

from milrun.data.spec import OPTIONS
from milrun.experiments.options import STUDY_OPTIONS

# Reading options that say what a study asks, and so may stand beside `dataset` as well as within it.
QUESTION_KEYS = ("covariates", "order", "targets")

# A top-level key is the default of every experiment.
EXPERIMENT_KEYS = {
    "dataset": "A catalogue name, a path from the config's folder, or `path` with any reading options.",
    "model": "A name from `milrun list`, or your own package.module:Class.",
    "params": "The model's settings, which `milrun list MODEL` shows. A list is an axis of the grid.",
    "distance": "The distance between bags: a name, or {name: ranked-hausdorff, rank: K}.",
    "scaling": "How the features are scaled: a method, or {method, fit_on}. It is fitted on the training "
    "bags unless `fit_on` says otherwise.",
    "impute": STUDY_OPTIONS["impute"].help,
    "tune": "If true, each training fold chooses among the lists in `params`, `distance` and `scaling`.",
    "metric": STUDY_OPTIONS["metric"].help,
    "cv": "The splits: `leave-one-out`, which is the default, or a mapping with the keys of `cv`.",
    "permutations": STUDY_OPTIONS["permutations"].help,
    **{name: OPTIONS[name].help for name in QUESTION_KEYS},
    "group_sizes": "For plain samples, the sizes of the groups whose errors are counted; by default 1 to 6.",
    "group_samples": "The most groups of one size that are drawn from a fold's class; by default 20,000.",
}

CONFIG_KEYS = {
    "name": f"{STUDY_OPTIONS['name'].help} By default, the stem of the config's file.",
    "experiments": "A list of experiments. A config with only one may give its keys at the top level.",
    **EXPERIMENT_KEYS,
}

# The option of `compare` that each key of `cv` stands for.
CV_OPTIONS = {name: name for name in ("folds", "repeats", "seed", "folds_by", "test", "test_where")}
CV_OPTIONS["file"] = "folds_from"
CV_KEYS = {key: STUDY_OPTIONS[name].help for key, name in CV_OPTIONS.items()}
