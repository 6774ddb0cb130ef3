"""Cheplygina, Tax and Loog's multiple-instance dissimilarities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers
from milrun.distances.measures import Distance, DistanceName
from milrun.distances.view import BagView
from milrun.methods.base import DistanceMethod, Model, Positive, Training
from milrun.methods.kernels.svm import fit_svm
from milrun.methods.reasons import key_instance, similar_bags


@dataclass(kw_only=True, eq=False, repr=False)
class MInD(DistanceMethod):
    """A linear SVM on a bag's distances to the training bags (Cheplygina, Tax & Loog).

    C: the SVM's cost of a training error. The classes weigh alike, however rare one is.
    """

    distance: DistanceName = "mean-min"
    C: Positive = 10.0

    tuning_grid: ClassVar = {"scaling": ["range", "standard"], "C": [10.0, 1.0, 100.0]}
    two_classes_only = True
    keeps_instances = True

    def learn(self, training: Training) -> Model:
        distances = training.view.pairwise(self.measure)
        typical = distances.mean(axis=0)
        features = distances - typical
        # At a mean squared length of 1, C means the same in any units and for any number of bags.
        unit = np.linalg.norm(features) / np.sqrt(len(features)) or 1.0
        features /= unit
        machine = fit_svm(features @ features.T, training.labels, self.C)
        weights = machine.coefficients @ features / unit
        return Dissimilarities(
            training.view, training.classes, self.measure, typical, weights, machine.intercept
        )


@saved_as("Dissimilarities")
@dataclass(frozen=True, eq=False)
class Dissimilarities(Model):
    train: BagView
    target: Classes | Numbers
    measure: Distance
    typical: Floats  # The training bags' mean distance to each of them.
    weights: Floats
    intercept: float

    def margins(self, distances: Floats) -> Floats:
        return (distances - self.typical) @ self.weights + self.intercept

    def predict(self, query: BagView) -> Output:
        return Output.from_margins(self.margins(query.pairwise(self.measure, self.train)))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """An instance's pull is the weighted sum of its distances to each training bag's nearest instance."""
        train, reasons = self.train, []
        nearest = Distance().between(Bags.singletons(query.bags.instances), train.bags)[0]
        by_bag = np.split(nearest @ self.weights, query.bags.starts[1:])
        for distances, pulls in zip(query.pairwise(self.measure, train), by_bag, strict=True):
            predicted = int(self.margins(distances) > 0)
            sign = 1 if predicted else -1
            shares = sign * (distances - self.typical) * self.weights
            bags = similar_bags(shares, self.target, "distance", distances)
            reasons.append([key_instance(sign * (pulls - pulls.mean()), predicted), *bags])
        return reasons

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [
            f"A weighted sum of the {self.measure.name} distances to {len(self.weights)} training bags: "
            f"being near {np.count_nonzero(self.weights < 0)} of them speaks for {classes[1]}, and near "
            f"{np.count_nonzero(self.weights > 0)} for {classes[0]}."
        ]
