"""How a run's bags were split. Stored runs read it without NumPy."""

from dataclasses import dataclass
from typing import Literal

# "file" is a supplied table of folds, "by-column" holds out each value of a column in turn, and "locked"
# scores a saved model without training it.
SplitKind = Literal["leave-one-out", "k-fold", "file", "by-column", "test-set", "locked"]


@dataclass(frozen=True)
class Validation:
    """What a run stores of its splits."""

    kind: SplitKind
    folds: int  # In each repeat.
    repeats: int
    seed: int | None
    grouped: bool
    digest: str  # Runs on one data set with equal digests had the same splits.
    column: str | None = None  # The column whose values are held out in turn.
    values: list[str] | None = None  # The value of that column which each fold holds out.
