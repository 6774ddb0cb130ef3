"""Predictions of the training bags by fits that did not see them, or any bag of their groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.targets import Target
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training

INNER_FOLDS = 5


class InnerSplit(NamedTuple):
    """One fold of a cross-validation within the training bags."""

    training: Training
    held: BagView
    positions: Ints  # Of the held bags, among all the training bags.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The predictions of an inner cross-validation, with an entry for each bag that was held out."""

    positions: Ints  # Among the training bags.
    folds: Ints
    groups: Ints | None
    target: Target
    output: Output

    def value(self, metric: Metric, rule: Callable[[Output], Output] | None = None) -> float:
        return metric.value(self.target, rule(self.output) if rule else self.output, self.folds)

    def subset(self, entries: Bools) -> HeldOut:
        groups = None if self.groups is None else self.groups[entries]
        parts = self.target.subset(entries), self.output.subset(entries)
        return HeldOut(self.positions[entries], self.folds[entries], groups, *parts)

    def count_independent(self, entries: Bools) -> int:
        """Count the groups that these entries come from, or the bags if there are no groups."""
        return len(np.unique((self.positions if self.groups is None else self.groups)[entries]))

    @property
    def unit_name(self) -> str:
        """Name what `count_independent` counts, for a message."""
        return "bags" if self.groups is None else "groups"


def inner_splits(training: Training) -> list[InnerSplit]:
    """Split the training bags. Share the result among candidates, as views remember their neighbours."""
    return [
        InnerSplit(training.subset(kept), training.view.subset(held), held)
        for kept, held in training.inner_folds(INNER_FOLDS)
    ]


def predict_held_out(
    learn: Callable[[Training], Model], training: Training, splits: list[InnerSplit]
) -> HeldOut:
    """Fit a model in each split, and gather its predictions of the bags that were held out."""
    output = Output.join(learn(split.training).predict(split.held) for split in splits)
    positions = np.concatenate([split.positions for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.positions) for split in splits])
    groups = None if training.groups is None else training.groups[positions]
    return HeldOut(positions, folds, groups, training.target.subset(positions), output)
