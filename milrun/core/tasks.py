"""The names of the kinds of target and of their built-in metrics, which help texts read without NumPy."""

from typing import Literal

Task = Literal["classes", "number", "survival"]  # What a model must be able to predict.
TargetKind = Literal[Task, "grades"]  # Grades are classes that have an order.

TASK_NOUNS: dict[Task, str] = {"classes": "classes", "number": "a number", "survival": "survival"}

# The first of each task is its default.
METRIC_NAMES: dict[Task, tuple[str, ...]] = {
    "classes": ("accuracy", "balanced-accuracy", "auc", "average-precision"),
    "number": ("rmse", "mae", "r2", "spearman"),
    "survival": ("c-index",),
}
ALL_METRIC_NAMES = (*METRIC_NAMES["classes"], "kappa", *METRIC_NAMES["number"], *METRIC_NAMES["survival"])
