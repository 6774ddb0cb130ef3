"""MInD, multiple-instance dissimilarities (Cheplygina, Tax & Loog 2015).

A bag's distances to all the training bags are its features, and a linear SVM learns from those. The authors
square the distances between instances; here they are not squared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers
from milrun.distances.measures import Distance, DistanceName
from milrun.distances.view import BagView
from milrun.methods.base import DistanceMethod, Model, Positive, Training
from milrun.methods.instance_scores import from_gaps
from milrun.methods.kernels.svm import as_output, direction, fit_svm, mean_number
from milrun.methods.reasons import key_instance, sides, similar_bags


@dataclass(kw_only=True, eq=False, repr=False)
class MInD(DistanceMethod):
    """A linear SVM on a bag's distances to the training bags (Cheplygina, Tax & Loog).

    C: the SVM's cost of a training error. The classes weigh alike, however rare one is; a number is
        standardised first.
    """

    distance: DistanceName = "mean-min"
    C: Positive = 10.0

    tuning_grid: ClassVar = {"scaling": ["range", "standard"], "C": [10.0, 1.0, 100.0]}
    two_classes_only = True
    keeps_instances = True
    scores_instances = True

    def learn(self, training: Training) -> Model:
        target = training.target
        assert isinstance(target, Classes | Numbers)
        distances = training.view.pairwise(self.measure)
        typical = distances.mean(axis=0)
        features = distances - typical
        # At a mean squared length of 1, C means the same in any units and for any number of bags.
        unit = np.linalg.norm(features) / np.sqrt(len(features)) or 1.0
        features /= unit
        machine = fit_svm(features @ features.T, target, self.C)
        weights = machine.coefficients @ features / unit
        return Dissimilarities(training.view, target, self.measure, typical, weights, machine.intercept)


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
        return as_output(self.margins(query.pairwise(self.measure, self.train)), mean_number(self.target))

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the margin that a bag would have if its distances were those of the instance."""
        return from_gaps(query, self.train, self.margins)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """Name the key instance and the similar bags. An instance's pull is its score less its bag's mean."""
        reasons, mean = [], mean_number(self.target)
        by_bag = zip(query.pairwise(self.measure, self.train), self.score_instances(query), strict=True)
        for distances, scores in by_bag:
            sign, label = direction(float(self.margins(distances)), mean)
            shares = sign * (distances - self.typical) * self.weights
            bags = similar_bags(shares, self.target, "distance", distances)
            reasons.append([key_instance(sign * (scores - scores.mean()), label), *bags])
        return reasons

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        low, high = sides(classes)
        return [
            f"A weighted sum of the {self.measure.name} distances to {len(self.weights)} training bags: "
            f"being near {np.count_nonzero(self.weights < 0)} of them speaks for {high}, and near "
            f"{np.count_nonzero(self.weights > 0)} for {low}."
        ]
