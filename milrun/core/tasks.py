"""The kinds of target, and the metrics of each, by name. The command line reads this without NumPy."""

from typing import Literal

Task = Literal["classes", "number", "survival"]

TASK_NOUNS: dict[Task, str] = {"classes": "classes", "number": "a number", "survival": "survival"}

# The first of each is its default.
METRIC_NAMES: dict[Task, tuple[str, ...]] = {
    "classes": ("accuracy", "balanced-accuracy", "auc", "average-precision"),
    "number": ("rmse", "mae", "r2", "spearman"),
    "survival": ("c-index",),
}
ALL_METRIC_NAMES = tuple(name for names in METRIC_NAMES.values() for name in names)
