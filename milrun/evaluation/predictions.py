"""A model's predictions of the test bags of all its splits, beside the truth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers, Target

T = TypeVar("T")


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
    whole: Predictions | None = None  # What these are a subset of. The design is that of the whole.

    def value(self, metric: Metric) -> float:
        """Pooled within each repeat, then averaged over the repeats. NaN if it is undefined."""
        values = np.array([metric.value(part.target, part.output, part.splits) for part in self.by_repeat()])
        return np.nan if np.isnan(values).all() else float(np.nanmean(values))

    def by_repeat(self) -> Iterator[Predictions]:
        return (self.subset(self.repeats == repeat) for repeat in np.unique(self.repeats))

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
            self.whole or self,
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
        """Of the splits that tested any of these bags."""
        split = np.unique(self.splits, return_inverse=True)[1]
        return np.bincount(split, self.right) / np.bincount(split)

    @cached_property
    def units(self) -> Ints:
        """What is independent: each entry's group, or else its bag, numbered from 0 without gaps."""
        return np.unique(self.bags if self.groups is None else self.groups, return_inverse=True)[1]

    @property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    @cached_property
    def each_bag_once(self) -> Ints:
        """The first entry of each bag."""
        return np.unique(self.bags, return_index=True)[1]

    @property
    def folds(self) -> list[Ints]:
        """The entries of each split that tested any of these bags."""
        order = np.argsort(self.splits, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.splits[order])) + 1)

    @property
    def cross_validated(self) -> bool:
        return len(self.train_sizes) > 1

    @property
    def test_to_train(self) -> float:
        """How many bags a fit was tested on for each that it learnt from."""
        return len((self.whole or self).bags) / int(self.train_sizes.sum())

    @cached_property
    def leaves_one_out(self) -> bool:
        """Whether each of several fits was tested on one bag, or on one group."""
        if self.whole:
            return self.whole.leaves_one_out
        _, first, split = np.unique(self.splits, return_index=True, return_inverse=True)
        return self.cross_validated and bool((self.units == self.units[first][split]).all())

    def baseline(self, metric: Metric | None = None) -> Predictions:
        """The best that a constant can do on the tested bags.

        That is their commonest class, their mean (for the MAE their median), or one risk for all. Each
        training fold's own majority would score 0 under leave-one-out on balanced classes.
        """
        if isinstance(self.target, Classes):
            commonest = np.full_like(self.predicted, np.bincount(self.labels, minlength=1).argmax())
            shares = np.full(self.scores.shape, 1 / self.scores.shape[1])
            return replace(self, output=Output(commonest, shares))
        constant = 0.0
        if isinstance(self.target, Numbers) and len(self.target):
            constant = np.median(self.labels) if metric and metric.name == "mae" else self.labels.mean()
        return replace(self, output=Output.from_values(np.full(len(self.bags), constant)))


def remembered(compute: Callable[[Predictions, Metric], T]) -> Callable[[Predictions, Metric], T]:
    """Keeps each result as long as its predictions live: a report tests every run against many others."""
    kept: WeakKeyDictionary[Predictions, dict[Metric, T]] = WeakKeyDictionary()

    @wraps(compute)
    def recall(predictions: Predictions, metric: Metric) -> T:
        results = kept.setdefault(predictions, {})
        if metric not in results:
            results[metric] = compute(predictions, metric)
        return results[metric]

    return recall
