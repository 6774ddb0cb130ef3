"""The names of the kinds of target, which the registry of models reads without NumPy."""

from typing import Literal

Task = Literal["classes", "number", "survival"]  # What a model must be able to predict.
TargetKind = Literal[Task, "grades"]  # Grades are classes that have an order.

TASK_NOUNS: dict[Task, str] = {"classes": "classes", "number": "a number", "survival": "survival"}
