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
    training: Training
    held: BagView
    positions: Ints  # Of the held bags, among all the training bags.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry for each bag that was held out."""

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

    def independent(self, entries: Bools) -> int:
        """How many `units` these entries come from."""
        return len(np.unique((self.positions if self.groups is None else self.groups)[entries]))

    @property
    def units(self) -> str:
        return "bags" if self.groups is None else "groups"


def inner_splits(training: Training) -> list[InnerSplit]:
    """Made once for all candidates, as views remember the neighbours that they have found."""
    return [
        InnerSplit(training.subset(kept), training.view.subset(held), held)
        for kept, held in training.inner_folds(INNER_FOLDS)
    ]


def predict_held_out(
    learn: Callable[[Training], Model], training: Training, splits: list[InnerSplit]
) -> HeldOut:
    output = Output.join(learn(split.training).predict(split.held) for split in splits)
    positions = np.concatenate([split.positions for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.positions) for split in splits])
    groups = None if training.groups is None else training.groups[positions]
    return HeldOut(positions, folds, groups, training.target.subset(positions), output)
