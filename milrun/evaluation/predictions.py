"""A model's predictions of the test bags of all its splits, beside the truth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.targets import Target


@dataclass(frozen=True, eq=False)
class Predictions:
    """An entry per tested bag and repeat. Runs with the same splits list theirs in the same order."""

    bags: Ints
    repeats: Ints  # From 0.
    splits: Ints  # From 0, counting on through the repeats.
    groups: Ints | None
    target: Target
    output: Output
    train_sizes: Ints  # One per split.

    def value(self, metric: Metric) -> float:
        """Pooled within each repeat, then averaged over the repeats. NaN if it is undefined."""
        parts = (self.subset(self.repeats == repeat) for repeat in np.unique(self.repeats))
        values = np.array([metric.value(part.target, part.output, part.splits) for part in parts])
        return np.nan if np.isnan(values).all() else float(np.nanmean(values))

    def subset(self, entries: Ints | Bools) -> Predictions:
        """Bags, repeats, splits and groups keep their numbers."""
        return Predictions(
            self.bags[entries],
            self.repeats[entries],
            self.splits[entries],
            None if self.groups is None else self.groups[entries],
            self.target.subset(entries),
            self.output.subset(entries),
            self.train_sizes,
        )

    @property
    def labels(self) -> NDArray[Any]:
        return self.target.as_y()

    @property
    def predicted(self) -> NDArray[Any]:
        return self.output.predicted

    @property
    def scores(self) -> Floats:
        return self.output.scores

    @property
    def right(self) -> Bools:
        return self.labels == self.predicted

    @property
    def fold_accuracies(self) -> Floats:
        return np.bincount(self.splits, self.right) / np.bincount(self.splits)

    def of_majority(self) -> Predictions:
        """Always the commonest class of the tested bags: the best that a constant can do.

        Each training fold's own majority would score 0 under leave-one-out on balanced classes.
        """
        commonest = np.full_like(self.predicted, np.bincount(self.labels).argmax())
        return replace(self, output=Output(commonest, np.full_like(self.scores, 1 / self.scores.shape[1])))
