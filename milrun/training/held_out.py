"""Predictions of the training bags by fits that did not see them, or any bag of their groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.targets import Target
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Method, Training
from milrun.training.fitting import fit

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


def inner_splits(training: Training) -> list[InnerSplit]:
    """Made once for all candidates, as views remember the neighbours that they have found."""
    return [
        InnerSplit(training.subset(kept), training.view.subset(held), held)
        for kept, held in training.inner_folds(INNER_FOLDS)
    ]


def predict_held_out(method: Method, scale: Scale, training: Training, splits: list[InnerSplit]) -> HeldOut:
    output = Output.join(fit(method, split.training, scale).predict(split.held) for split in splits)
    positions = np.concatenate([split.positions for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.positions) for split in splits])
    groups = None if training.groups is None else training.groups[positions]
    return HeldOut(positions, folds, groups, training.target.subset(positions), output)
