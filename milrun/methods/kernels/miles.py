"""Chen, Bi and Wang's MILES: multiple-instance learning via embedded instance selection."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Natural, Positive, Training
from milrun.methods.reasons import strongest
from milrun.methods.spread import squared_spread

MOST_SIMILARITIES = 10_000_000  # Bags times prototypes. With the solver's copies, about 500 MB.


@dataclass(kw_only=True, eq=False, repr=False)
class MILES(Method):
    """A sparse linear SVM on a bag's best similarity to each training instance (Chen, Bi & Wang).

    gamma: how fast similarity falls with distance; at 1 it is 1/e for two typical instances.
    C: the cost of a training error; a lower one keeps fewer instances. The classes weigh alike.
    max_prototypes: of more training instances than this, a sample is used, spread evenly over the bags.
    seed: of that sample and of the solver.
    """

    gamma: Positive = 2.0
    C: Positive = 1.0
    max_prototypes: Count = 2000
    seed: Natural = 0

    tuning_grid: ClassVar = {"gamma": [2.0, 0.5, 8.0], "C": [1.0, 0.2]}
    two_classes_only = True
    keeps_instances = True

    def learn(self, training: Training) -> Model:
        bags = training.view.bags
        count = min(self.max_prototypes, max(1, MOST_SIMILARITIES // len(bags)))
        rows = even_sample(bags, count, np.random.default_rng(self.seed))
        gamma = self.gamma / squared_spread(bags.instances)
        similarities = best_similarities(bags, bags.instances[rows], gamma)
        weights, intercept = self._fit_sparse(similarities, training.labels)
        rows, weights = rows[weights != 0], weights[weights != 0]
        owners = bags.owners[rows]
        return Prototypes(
            bags.instances[rows], owners, rows - bags.starts[owners], training.labels[owners],
            gamma, weights, intercept,
        )  # fmt: skip

    def _fit_sparse(self, similarities: Floats, labels: Ints) -> tuple[Floats, float]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        # The solver penalises the intercept, which centring keeps small. One unit for all columns gives C
        # the same meaning at any gamma, and does not inflate the columns that hardly vary.
        typical, unit = similarities.mean(axis=0), similarities.std(axis=0).max() or 1.0
        svm = LinearSVC(penalty="l1", dual=False, C=self.C, tol=1e-2, max_iter=200, random_state=self.seed)
        with warnings.catch_warnings():
            # Near-duplicate prototypes trade weight for a long time after the predictions have settled.
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm.fit((similarities - typical) / unit, labels, Classes(labels, 2).balancing_weights)
        weights = svm.coef_[0] / unit
        return weights, float(svm.intercept_[0] - typical @ weights)


def best_similarities(bags: Bags, prototypes: Floats, gamma: float) -> Floats:
    """exp(-gamma d^2) from each prototype to each bag's nearest instance: shape (bags, prototypes)."""
    if not len(prototypes):
        return np.empty((len(bags), 0))
    return np.exp(-gamma * Distance().between(bags, Bags.singletons(prototypes))[0] ** 2)


def even_sample(bags: Bags, count: int, rng: np.random.Generator) -> Ints:
    """Ascending rows: one of each bag, then a second of each, and so on, so that no bag crowds others out."""
    shuffled = np.lexsort((rng.random(len(bags.instances)), bags.owners))
    turn = np.arange(len(shuffled)) - bags.starts[bags.owners]
    return np.sort(shuffled[np.lexsort((rng.random(len(turn)), turn))[:count]])


@saved_as("Prototypes")
@dataclass(frozen=True, eq=False)
class Prototypes(Model):
    points: Floats
    bags: Ints  # Each prototype's training bag, its place in that bag, and that bag's label.
    places: Ints
    labels: Ints
    gamma: float
    weights: Floats
    intercept: float

    def predict(self, query: BagView) -> Output:
        similarities = best_similarities(query.bags, self.points, self.gamma)
        return Output.from_margins(similarities @ self.weights + self.intercept)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        reasons = []
        for bag, similar in zip(
            query.bags, best_similarities(query.bags, self.points, self.gamma), strict=True
        ):
            pulls = similar * self.weights * (1 if similar @ self.weights + self.intercept > 0 else -1)
            reasons.append([self._match(bag, k, similar[k], pulls[k]) for k in strongest(pulls)])
        return reasons

    def _match(self, bag: Floats, k: int, similarity: float, pull: float) -> Evidence:
        nearest, _ = Distance().witness(bag, self.points[k : k + 1])
        values = {"similarity": float(similarity), "pull": float(pull)}
        return Evidence(
            "prototype", int(self.labels[k]), nearest, int(self.bags[k]), int(self.places[k]), values
        )

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [
            f"Training instances kept as prototypes: {np.count_nonzero(self.weights > 0)} for {classes[1]} "
            f"and {np.count_nonzero(self.weights < 0)} for {classes[0]}."
        ]
