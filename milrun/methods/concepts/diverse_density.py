"""Diverse Density (Maron & Lozano-Pérez 1998).

The concept is a point, with a width along each feature, that some instance of every positive bag is near and
no negative instance is. Gradient descent looks for it from several instances of positive bags.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.scaling import Scale, ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Training
from milrun.methods.concepts.starts import telling_instances
from milrun.methods.units import TIE, Wording, first_least, typical_spread

_START_SCALE = 1.3  # Over the root of the number of features: 0.1 on Musk, as is usual there.
_NEAREST = 1e-6  # Single precision cannot tell a smaller squared distance from 0.
_FAR = 30.0  # Beyond this squared distance, 1 - exp(-d) is 1 to within rounding.
_NEGLIGIBLE = 1e-6  # An instance that pulls less than this share of the strongest pull is left out.


@dataclass(kw_only=True, eq=False, repr=False)
class DiverseDensity(Method):
    """The point, with a scale per feature, that is near every positive bag and far from the negative ones.

    n_starts: how many positive bags to start the search from, at one instance each. The best result is kept.
    max_iterations: the most L-BFGS iterations from each start.
    """

    scaling: ScalingName = "standard"
    n_starts: Count = 10
    max_iterations: Count = 100

    two_classes_only = True
    scores_instances = True
    tuning_grid: ClassVar = {"max_iterations": [25, 100]}  # Stopping early is the only regularisation.

    def learn(self, training: Training) -> Model:
        from scipy.optimize import minimize

        bags = training.view.bags
        centre, unit = bags.instances.mean(axis=0), typical_spread(bags)
        loss = NoisyOrLoss(Bags((bags.instances - centre) / unit, bags.offsets), training.labels)
        scales = np.full(bags.n_features, _START_SCALE / np.sqrt(bags.n_features))
        results = [
            minimize(
                loss,
                np.concatenate([loss.terms[row, : bags.n_features], scales]),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": self.max_iterations, "ftol": 1e-6},
            )
            for row in telling_instances(bags, training.labels)[: self.n_starts]
        ]
        point, scales = np.split(results[first_least(np.array([result.fun for result in results]))].x, 2)
        point, scales = centre + point * unit, np.abs(scales) / unit
        nearest = np.minimum.reduceat(_squared_distances(bags, point, scales), bags.starts)
        threshold = best_threshold(nearest, training.labels)
        return Concept(training.view.scale, point, scales, threshold, bags.instances.std(axis=0))


class NoisyOrLoss:
    """Minus the log-likelihood of the labels, and its gradient, at a point followed by its scales.

    An instance at squared distance d fires with probability exp(-d), and a bag is positive if any fires.
    """

    def __init__(self, bags: Bags, labels: Ints, precision: DTypeLike = np.float32) -> None:
        # As (x - p)^2 = x^2 - 2px + p^2, the distances and the gradient are each one product with [x, x^2].
        # Reading them is most of the cost, and single precision halves it.
        values = bags.instances.astype(precision)
        self.terms = np.hstack([values, values**2])
        self.starts, self.owners, self.positive = bags.starts, bags.owners, labels == 1

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        point, scales = parameters.reshape(2, -1)
        weights = scales**2
        coefficients = np.concatenate([-2 * weights * point, weights]).astype(self.terms.dtype)
        distances = (self.terms @ coefficients).astype(np.float64) + weights @ point**2
        loss, slopes = self._of_distances(np.maximum(distances, _NEAREST))
        slopes[distances < _NEAREST] = 0
        pulling = np.flatnonzero(np.abs(slopes) > _NEGLIGIBLE * np.abs(slopes).max())
        slopes = slopes[pulling]
        first, second = (slopes.astype(self.terms.dtype) @ self.terms[pulling]).reshape(2, -1)
        total = slopes.sum()
        by_point = 2 * weights * (total * point - first)
        by_scales = 2 * scales * (second - 2 * point * first + total * point**2)
        return loss, np.concatenate([by_point, by_scales])

    def _of_distances(self, distances: Floats) -> tuple[float, Floats]:
        """Give the loss, and its derivative by each instance's squared distance."""
        # For a positive bag far from the point, exp(-d) would underflow to 0. Its chance is then the sum of
        # its instances' chances, so taking `moved` off all its distances just multiplies that by exp(moved).
        # The loss adds `moved` back.
        moved = np.maximum(np.minimum.reduceat(distances, self.starts) - _FAR, 0) * self.positive
        fires = np.exp(-np.minimum(distances - moved[self.owners], 3 * _FAR))
        log_silent = np.add.reduceat(np.log1p(-fires), self.starts)
        any_fires = -np.expm1(log_silent)
        loss = np.where(self.positive, moved - np.log(any_fires), -log_silent).sum()
        factors = np.where(self.positive, np.exp(log_silent) / any_fires, -1.0)
        return float(loss), fires / (1 - fires) * factors[self.owners]


def best_threshold(distances: Floats, labels: Ints) -> float:
    """Choose the middle one of the midpoints between bags' distances that misclassify fewest bags."""
    order = np.argsort(distances, kind="stable")
    ranked = distances[order]
    gaps = np.flatnonzero(np.diff(ranked) > TIE * (1 + ranked[1:]))
    if not len(gaps):  # Nothing tells the bags apart, so the larger class takes them all.
        return float(ranked[-1] + 1) if 2 * labels.sum() > len(labels) else 0.0
    # Each bag that the threshold passes adds an error if it is negative, and mends one if it is positive.
    extra_errors = np.cumsum(1 - 2 * labels[order])[gaps]
    best = gaps[extra_errors == extra_errors.min()]
    return float(ranked[best[len(best) // 2] :][:2].mean())


def _squared_distances(bags: Bags, point: Floats, scales: Floats) -> Floats:
    offsets = (bags.instances - point) * scales
    return np.einsum("ij,ij->i", offsets, offsets)


@saved_as("DensityConcept")
@dataclass(frozen=True, eq=False)
class Concept(Model):
    """A bag is positive if an instance's scaled squared distance to the point is under the threshold."""

    scale: Scale
    point: Floats
    scales: Floats
    threshold: float
    spreads: Floats  # The features' standard deviations, which rank them for showing.

    def predict(self, query: BagView) -> Output:
        distances = _squared_distances(query.bags, self.point, self.scales)
        return Output.from_margins(self.threshold - np.minimum.reduceat(distances, query.bags.starts))

    def score_instances(self, query: BagView) -> list[Floats]:
        """Give the threshold less the squared distance. A bag's margin is the greatest of them."""
        return query.bags.split(self.threshold - _squared_distances(query.bags, self.point, self.scales))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        by_bag = query.bags.split(_squared_distances(query.bags, self.point, self.scales))
        return [
            [
                Evidence(
                    "nearest to the concept",
                    int(distances.min() < self.threshold),
                    int(distances.argmin()),
                    values={"squared distance": float(distances.min()), "threshold": self.threshold},
                )
            ]
            for distances in by_bag
        ]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        wording = Wording(self.scale, features)
        lines = [
            f"A bag is {classes[1]} if, for one instance, the sum of ((value - centre) / width)^2 "
            f"is under {self.threshold:.4g}. The features that matter most come first:"
        ]
        relevance = self.scales * self.spreads
        for k in np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance)].tolist():
            width = 1 / self.scales[k]
            centre = wording.value(k, self.point[k], min(width, self.spreads[k]) / 100)
            lines.append(f"  {wording.name(k)}: centre {centre}, width {wording.value(k, width, width)}")
        return lines
