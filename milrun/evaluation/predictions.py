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
from milrun.core.metrics import Metric, metric_for
from milrun.core.outputs import Output
from milrun.core.targets import Target
from milrun.evaluation.procedures import NADEAU_BENGIO, Procedure

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Predictions:
    """An entry for each tested bag and repeat. Runs with the same splits list theirs in the same order.

    A *unit* is what statistics take as independent: a group, such as a patient, or else a bag.
    """

    bags: Ints
    repeats: Ints  # From 0.
    splits: Ints  # From 0, counting on through the repeats.
    groups: Ints | None
    target: Target
    output: Output
    train_sizes: Ints  # One for each split.
    whole: Predictions | None = None  # What these are a subset of.
    by_fold: bool = False  # Each fold is a cohort of its own, such as a site, and is scored apart.
    is_baseline: bool = False

    def value(self, metric: Metric) -> float:
        """Return the mean of the blocks' scores, or NaN if none has one."""
        values = [metric.value(part.target, part.output, part.splits) for part in self.by_block()]
        return float(mean_of_known(np.array(values)))

    @property
    def blocks(self) -> Ints:
        """Each entry's block, whose entries are scored together: its repeat, or with `by_fold` its fold."""
        return self.splits if self.by_fold else self.repeats

    @cached_property
    def block_entries(self) -> list[Ints]:
        return _entries_by(self.blocks)

    def by_block(self) -> Iterator[Predictions]:
        return (self.subset(entries) for entries in self.block_entries)

    def subset(self, entries: Ints | Bools) -> Predictions:
        """Select some entries. Bags, repeats, splits and groups keep their numbers."""
        return Predictions(
            self.bags[entries],
            self.repeats[entries],
            self.splits[entries],
            None if self.groups is None else self.groups[entries],
            self.target.subset(entries),
            self.output.subset(entries),
            self.train_sizes,
            self.whole or self,
            self.by_fold,
            self.is_baseline,
        )

    def baseline(self, metric: Metric | None = None) -> Predictions:
        """Return the best constant prediction of the tested bags.

        Each training fold's own majority would not do: it scores 0 under leave-one-out on balanced classes.
        """
        constant = (metric or metric_for(self.target)).baseline(self.target)
        return replace(self, output=constant.output, is_baseline=True)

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
    def folds(self) -> list[Ints]:
        """The entries of each split that tested any of these bags."""
        return _entries_by(self.splits)

    @property
    def fold_accuracies(self) -> Floats:
        """The accuracy in each split that tested any of these bags."""
        split = np.unique(self.splits, return_inverse=True)[1]
        return np.bincount(split, self.right) / np.bincount(split)

    @cached_property
    def units(self) -> Ints:
        """Each entry's unit, numbered from 0 without gaps."""
        return np.unique(self.bags if self.groups is None else self.groups, return_inverse=True)[1]

    @property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    @cached_property
    def each_bag_once(self) -> Ints:
        """The first entry of each bag."""
        return np.unique(self.bags, return_index=True)[1]

    @property
    def grouped(self) -> bool:
        """Whether any unit has more than one bag."""
        return self.n_units < len(self.each_bag_once)

    @cached_property
    def outcomes(self) -> Ints:
        """Each entry's outcome, from 0. The bags of a unit that share their target are one outcome."""
        target = np.unique(self.labels, return_inverse=True)[1]
        return np.unique(self.units * len(target) + target, return_inverse=True)[1]

    @cached_property
    def cross_validated(self) -> bool:
        """Whether these entries come from more than one fit."""
        return bool((self.splits != self.splits[:1]).any())

    @cached_property
    def leaves_one_out(self) -> bool:
        """Whether each of several fits was tested on one unit."""
        if self.whole:
            return self.whole.leaves_one_out
        _, first, split = np.unique(self.splits, return_index=True, return_inverse=True)
        alone = bool((self.units == self.units[first][split]).all())
        return self.cross_validated and not self.by_fold and alone

    @property
    def variance_factor(self) -> float:
        """Nadeau and Bengio's factor on a variance, for tested bags that also train the other fits.

        It is 1 plus the bags tested over the bags that a fit learns from: 1 + k / (k - 1) for k folds.
        """
        if not self.cross_validated:
            return 1.0
        return 1 + len((self.whole or self).each_bag_once) / float(self.train_sizes.mean())

    def corrected(self, procedure: Procedure) -> Procedure:
        """Name `variance_factor` as a method's correction, where it has any effect."""
        return procedure.with_correction(NADEAU_BENGIO) if self.cross_validated else procedure


def _entries_by(numbers: Ints) -> list[Ints]:
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def mean_of_known(values: Floats) -> Floats:
    """Average along the first axis, as `np.nanmean` does, but with no warning where every value is NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis=0) / known.sum(axis=0)


def remembered(compute: Callable[[Predictions, Metric], T]) -> Callable[[Predictions, Metric], T]:
    """Keep each result as long as its predictions live, since a report tests a run against many others."""
    kept: WeakKeyDictionary[Predictions, dict[Metric, T]] = WeakKeyDictionary()

    @wraps(compute)
    def recall(predictions: Predictions, metric: Metric) -> T:
        results = kept.setdefault(predictions, {})
        if metric not in results:
            results[metric] = compute(predictions, metric)
        return results[metric]

    return recall
