"""How a run's bags were split. Stored runs read it without NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Validation:
    kind: str  # "leave-one-out", "k-fold", "file" or "test-set".
    folds: int  # In each repeat.
    repeats: int
    seed: int | None
    grouped: bool
    digest: str  # Runs on one data set with equal digests had the same splits.
