"""MILES, multiple-instance learning via embedded instance selection (Chen, Bi & Wang 2006).

Each training instance is a prototype. A bag's features are its best similarity to each, and a sparse linear
model keeps the few that matter. The authors' SVM has a hinge loss; this one squares it. For a number the
model is the lasso.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Natural, Positive, Training
from milrun.methods.instance_scores import by_instance
from milrun.methods.kernels.svm import as_output, direction, mean_number
from milrun.methods.reasons import sides, strongest
from milrun.methods.units import squared_spread, standardised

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
    scores_instances = True

    def learn(self, training: Training) -> Model:
        bags, target = training.view.bags, training.target
        assert isinstance(target, Classes | Numbers)
        count = min(self.max_prototypes, max(1, MOST_SIMILARITIES // len(bags)))
        rows = even_sample(bags, count, np.random.default_rng(self.seed))
        gamma = self.gamma / squared_spread(bags.instances)
        similarities = best_similarities(bags, bags.instances[rows], gamma)
        weights, intercept = self._fit_sparse(similarities, target)
        rows, weights = rows[weights != 0], weights[weights != 0]
        owners = bags.owners[rows]
        return Prototypes(
            bags.instances[rows], owners, rows - bags.starts[owners], target.as_y()[owners],
            gamma, weights, intercept, mean_number(target),
        )  # fmt: skip

    def _fit_sparse(self, similarities: Floats, target: Classes | Numbers) -> tuple[Floats, float]:
        """Find the weights and intercept with the least sum of |weights| plus C times the squared errors."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import Lasso
        from sklearn.svm import LinearSVC

        # The SVM's solver penalises the intercept, which centring keeps small. One spread for all columns
        # gives C the same meaning at any gamma, and does not inflate the columns that hardly vary.
        typical, spread = similarities.mean(axis=0), similarities.std(axis=0).max() or 1.0
        table = (similarities - typical) / spread
        with warnings.catch_warnings():
            # Near-duplicate prototypes trade weight for a long time after the predictions have settled.
            warnings.simplefilter("ignore", ConvergenceWarning)
            if isinstance(target, Classes):
                fitted = LinearSVC("l1", dual=False, C=self.C, tol=1e-2, max_iter=200, random_state=self.seed)
                fitted.fit(table, target.codes, target.balancing_weights)
                centre, unit = 0.0, 1.0
            else:
                standard, centre, unit = standardised(target.values)
                fitted = Lasso(1 / (2 * self.C * len(table)), tol=1e-3, max_iter=200).fit(table, standard)
        weights = unit * np.ravel(fitted.coef_) / spread
        return weights, float(centre + unit * np.ravel(fitted.intercept_)[0] - typical @ weights)


def best_similarities(bags: Bags, prototypes: Floats, gamma: float) -> Floats:
    """Give exp(-gamma d^2) from each bag's nearest instance (rows) to each prototype (columns)."""
    if not len(prototypes):
        return np.empty((len(bags), 0))
    return np.exp(-gamma * Distance().between(bags, Bags.singletons(prototypes))[0] ** 2)


def even_sample(bags: Bags, count: int, rng: np.random.Generator) -> Ints:
    """Sample one row of each bag, then a second of each, and so on, so that no bag crowds others out."""
    shuffled = np.lexsort((rng.random(len(bags.instances)), bags.owners))
    turn = np.arange(len(shuffled)) - bags.starts[bags.owners]
    return np.sort(shuffled[np.lexsort((rng.random(len(turn)), turn))[:count]])


@saved_as("Prototypes")
@dataclass(frozen=True, eq=False)
class Prototypes(Model):
    points: Floats
    bags: Ints  # Each prototype's training bag, its place in that bag, and that bag's class or number.
    places: Ints
    labels: NDArray[Any]
    gamma: float
    weights: Floats
    intercept: float
    mean: float | None = None  # Of the training numbers, if the target is one.

    def predict(self, query: BagView) -> Output:
        similarities = best_similarities(query.bags, self.points, self.gamma)
        return as_output(similarities @ self.weights + self.intercept, self.mean)

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the margin that the instance would have as a bag of its own."""
        if not len(self.points):
            return [np.full(size, self.intercept) for size in query.sizes]
        kernel, prototypes = RbfSetKernel((self.gamma,)), Bags.singletons(self.points)

        def margins(alone: Bags) -> Floats:
            return (
                kernel.between(alone, prototypes, query.resources.cores)[0][0] @ self.weights + self.intercept
            )

        return by_instance(query.bags, len(self.points), margins)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        reasons, similarities = [], best_similarities(query.bags, self.points, self.gamma)
        for bag, similar in zip(query.bags, similarities, strict=True):
            sign, _ = direction(similar @ self.weights + self.intercept, self.mean)
            pulls = sign * similar * self.weights
            reasons.append([self._match(bag, k, similar[k], pulls[k]) for k in strongest(pulls)])
        return reasons

    def _match(self, bag: Floats, k: int, similarity: float, pull: float) -> Evidence:
        nearest, _ = Distance().deciding_pair(bag, self.points[k : k + 1])
        places = nearest, int(self.bags[k]), int(self.places[k])
        values = {"similarity": float(similarity), "pull": float(pull)}
        if self.mean is None:
            return Evidence("prototype", int(self.labels[k]), *places, values)
        return Evidence("prototype", None, *places, values | {"number": float(self.labels[k])})

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        low, high = sides(classes)
        return [
            f"Training instances kept as prototypes: {np.count_nonzero(self.weights > 0)} for {high} "
            f"and {np.count_nonzero(self.weights < 0)} for {low}."
        ]
