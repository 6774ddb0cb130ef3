"""Fitting instance scorers to the bags' targets.

A smooth scorer's chance is the logistic function of a weighted sum of an instance's features. A prototype
scorer's witnesses are the instances that belong to a few chosen prototypes. Choosing among some dozens of
prototypes takes far fewer bags than learning a direction does. It also suits witnesses of several kinds, or
that no plane cuts off from the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.methods.witness.descent import minimise_each
from milrun.methods.witness.features import KernelFeatures, LinearFeatures, Mixture
from milrun.methods.witness.responses import Responses
from milrun.methods.witness.scorers import Scorers, squash
from milrun.methods.witness.spaces import Points, single


class Variant(NamedTuple):
    """What sets one smooth member apart from the others on the same features."""

    slope: float  # The expected one. The steeper, the more a bag is judged by many instances and not one.
    penalty: float  # On the squared weights.


VARIANTS = {
    LinearFeatures: (Variant(1, 0.5), Variant(1, 3), Variant(4, 1), Variant(8, 3), Variant(-2, 2)),
    KernelFeatures: (Variant(1, 0.2), Variant(3, 0.5), Variant(-2, 0.5)),
}
USUAL_SCORE = -5  # Before anything is learnt, few instances are witnesses.
FLOOR = 1e-9
_SCORE_PENALTY = 0.02
_SLOPE_PENALTY = 2  # On the logarithm of the slope's ratio to the expected one.
_TOLERANCE = 3e-3
_MOST_CHOSEN = 12
_LEAST_GAIN = 4  # In twice the log-likelihood, for each prototype after the first.
_SIGNS = np.array([1.0, -1.0])  # One member's witnesses speak for the response, the other's against it.


@dataclass(frozen=True, eq=False)
class WorkingSet:
    """A bounded, weighted sample of each bag, which stands in for the bag while scorers are fitted."""

    points: Points
    weights: Points  # The share of its bag that each point stands for.
    sizes: Ints

    @classmethod
    def of(cls, samples: Sequence[tuple[Points, Floats]]) -> WorkingSet:
        points, weights = zip(*samples, strict=True)
        sizes = np.array([len(bag) for bag in points])
        return cls(np.concatenate(points), np.concatenate(weights).astype(np.float32), sizes)

    def totals(self, table: Points) -> Floats:
        """Sum the columns of each bag's points."""
        return np.add.reduceat(table, np.cumsum(self.sizes) - self.sizes, axis=1).astype(np.float64)


def blank_scorers(features: LinearFeatures | KernelFeatures, width: int, responses: Responses) -> Scorers:
    """Make scorers that give every instance the same chance, and every bag the usual margin."""
    usual = responses.usual_margin(responses.values[:, None, None], responses.learns_from)
    slopes = _expected_slopes(features, responses)[:, None] + np.zeros(usual.shape)
    weights = np.zeros((*slopes.shape, width), np.float32)
    weights[..., -1] = USUAL_SCORE
    return Scorers(features, weights, FLOOR, slopes, usual + slopes * np.logaddexp(0, -USUAL_SCORE))


def improved(scorers: Scorers, bags: WorkingSet, responses: Responses, evaluations: int) -> Scorers:
    """Continue the scorers' descent, each on the bags that its inner fold may see."""
    assert isinstance(scorers.features, LinearFeatures | KernelFeatures)
    _, n_members, n_folds, width = scorers.weights.shape
    featured = replace(bags, points=scorers.features.apply(bags.points))
    expected = np.repeat(_expected_slopes(scorers.features, responses), n_folds)
    penalties = np.repeat([variant.penalty for variant in VARIANTS[type(scorers.features)]], n_folds)
    seen = np.tile(responses.learns_from, (n_members, 1))
    found = []
    for k, values in enumerate(responses.values):
        weights, slopes = scorers.weights[k].reshape(-1, width), scorers.slopes[k].ravel()
        logarithms = np.log(bags.totals(squash(weights @ featured.points.T) * bags.weights) + FLOOR)
        pivots = (logarithms * seen).sum(axis=1) / seen.sum(axis=1)
        problem = PooledLoss(featured, responses, values, seen, expected, penalties, pivots)
        heights = scorers.intercepts[k].ravel() + slopes * pivots
        starts = np.column_stack([weights, np.log(slopes / expected), heights])
        best = minimise_each(problem, starts, evaluations, _TOLERANCE)
        slopes = expected * np.exp(best[:, -2])
        found.append(np.column_stack([best[:, :-2], slopes, best[:, -1] - slopes * pivots]))
    table = np.reshape(found, (*scorers.slopes.shape, -1))
    return Scorers(scorers.features, single(table[..., :-2]), FLOOR, table[..., -2], table[..., -1])


def _expected_slopes(features: LinearFeatures | KernelFeatures, responses: Responses) -> Floats:
    """Give each member's expected slope. Log-odds span about twice the range of a standardised number."""
    slopes = np.array([variant.slope for variant in VARIANTS[type(features)]], dtype=np.float64)
    return slopes if responses.binary else slopes / 2


@dataclass(frozen=True, eq=False)
class PooledLoss:
    """The penalised losses of many scorers of one response. The last four fields have a row for each.

    A scorer's position holds its weights, the logarithm of its slope's ratio to the expected one, and its
    margin at the pivot. Turning the line about a typical bag, and not about zero, speeds the descent.
    """

    bags: WorkingSet
    responses: Responses
    values: Floats
    seen: Bools
    expected_slopes: Floats
    penalties: Floats
    pivots: Floats

    def __call__(self, positions: Floats, rows: Ints) -> tuple[Floats, Floats]:
        bags, slopes = self.bags, (self.expected_slopes[rows] * np.exp(positions[:, -2]))[:, None]
        chances = squash(positions[:, :-2].astype(np.float32) @ bags.points.T)
        weighted = chances * bags.weights
        means = bags.totals(weighted) + FLOOR
        rises = slopes * (np.log(means) - self.pivots[rows, None])
        losses, pulls = self.responses.scorers_loss(rises + positions[:, -1:], self.values)
        losses, pulls = losses * self.seen[rows], pulls * self.seen[rows]

        by_instance = np.repeat((pulls * slopes / means).astype(np.float32), bags.sizes, axis=1)
        by_instance *= weighted
        by_instance *= np.subtract(1, chances, out=chances)
        gradients = np.column_stack(
            [by_instance @ bags.points, (pulls * rises).sum(axis=1), pulls.sum(axis=1)]
        )

        excess, stiffness = (
            positions.copy(),
            np.repeat(self.penalties[rows, None], positions.shape[1], axis=1),
        )
        excess[:, -3] -= USUAL_SCORE
        stiffness[:, -3:] = _SCORE_PENALTY, _SLOPE_PENALTY, 0
        return losses.sum(axis=1) + (stiffness * excess**2).sum(axis=1) / 2, gradients + stiffness * excess


def prototype_scorers(
    mixture: Mixture, shares: Floats, floor: float, responses: Responses
) -> tuple[Scorers, Floats]:
    """Fit scorers to the prototypes' `shares`, of shape (prototypes, bags). Also give the mean chances."""
    learns_from, signs = responses.learns_from, _SIGNS[:, None]
    chosen = np.array(
        [
            [
                [choose_prototypes(shares[:, seen], sign * values[seen], floor) for seen in learns_from]
                for sign in _SIGNS
            ]
            for values in responses.values
        ]
    )
    means = chosen @ shares
    inputs = signs[..., None] * np.log(means + floor)
    slopes, intercepts = responses.fit_lines(inputs, responses.values[:, None, None], learns_from)
    return Scorers(mixture, chosen.astype(np.float32), floor, signs * slopes, intercepts), means


def choose_prototypes(shares: Floats, values: Floats, floor: float) -> Floats:
    """Mark the chosen prototypes with 1.

    Each choice is the one that most raises the correlation of the values with the logarithm of the chosen
    prototypes' joint share.
    """
    chosen, unexplained = np.zeros(len(shares)), 1.0
    values = (values - values.mean()) / (values.std() or 1.0)
    for step in range(min(_MOST_CHOSEN, len(shares))):
        trials = np.log(floor + chosen @ shares + shares)
        correlations = trials @ values / len(values) / (trials.std(axis=1) + 1e-6)
        best = np.where(chosen, -np.inf, correlations).argmax()
        left = max(1 - max(correlations[best], 0) ** 2, 1e-9)
        if step and len(values) * np.log(unexplained / left) < _LEAST_GAIN:
            break
        chosen[best], unexplained = 1, left
    return chosen
