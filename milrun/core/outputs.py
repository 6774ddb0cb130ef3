"""What a model says of some bags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Output:
    """The prediction, and the raw scores behind it, which a threshold or a calibration never changes.

    For classes, `predicted` holds their codes and `scores` a share for each, summing to 1. For a number
    or a risk, `predicted` holds it and `scores` has it as its one column.
    """

    predicted: NDArray[Any]  # (bags,)
    scores: Floats  # (bags, classes), or (bags, 1)

    @classmethod
    def from_votes(cls, votes: Floats | Ints) -> Output:
        """Predict the class with the largest vote. The first class takes a tie."""
        totals = votes.sum(axis=1, keepdims=True)
        shares = np.divide(votes, totals, out=np.full(votes.shape, 1 / votes.shape[1]), where=totals > 0)
        return cls(votes.argmax(axis=1), shares)

    @classmethod
    def from_margins(cls, margins: Floats) -> Output:
        """Predict the positive class above zero. Shares approach 1 slowly, so large margins stay ordered."""
        positive = 0.5 + np.arctan(margins) / np.pi
        return cls((margins > 0).astype(np.intp), np.column_stack([1 - positive, positive]))

    @classmethod
    def from_values(cls, values: Floats) -> Output:
        """Predict numbers, or risks. The higher a risk, the earlier the event."""
        return cls(values, values[:, None])

    @classmethod
    def join(cls, parts: Iterable[Output]) -> Output:
        predicted, scores = zip(*((part.predicted, part.scores) for part in parts), strict=True)
        return cls(np.concatenate(predicted), np.concatenate(scores))

    def __len__(self) -> int:
        return len(self.predicted)

    def subset(self, positions: Ints | Bools) -> Output:
        return Output(self.predicted[positions], self.scores[positions])

    @property
    def score(self) -> Floats:
        """Each bag's number, risk or positive share. Of many classes, it is the predicted one's share."""
        if self.scores.shape[1] <= 2:
            return self.scores[:, -1]
        return self.scores[np.arange(len(self)), self.predicted]


@dataclass(frozen=True)
class Evidence:
    """One reason for a prediction. The caller turns positions into ids, rows and class names."""

    role: str
    label: int | None = None
    query_instance: int | None = None  # Within the query bag.
    train_bag: int | None = None
    train_instance: int | None = None  # Within that training bag.
    values: Mapping[str, float | str] = field(default_factory=dict)
