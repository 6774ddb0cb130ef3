"""The members of `auto` other than the instance scorers.

Each kind is learnt as `Members`. Once the vote is shared out, `weighted` turns them into one voter that keeps
no more than predicting needs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular

from milrun.core.arrays import Floats
from milrun.core.state import saved
from milrun.core.targets import Numbers
from milrun.distances.view import BagView
from milrun.methods.auto.kernels import PROFILES, ProfileKernel, Profiler
from milrun.methods.auto.ridge import fit_ridge
from milrun.methods.losses import Link
from milrun.methods.trees.bag_summary import summary_table
from milrun.methods.trees.forest import Forest
from milrun.methods.witness.responses import Responses, estimates_from
from milrun.methods.witness.spaces import for_each_bag

FEWEST_LANDMARKS, MOST_LANDMARKS = 400, 1000
_LANDMARK_VALUES = 1 << 20  # A budget of landmarks times features, so wider data has fewer landmarks.
_JITTER = 1e-6  # Lets a kernel be factored although some landmarks are equal.
_TREES, _INNER_TREES = 100, 20
_COLUMNS_TRIED = 64
_MOST_LEAVES = 1000
_SURVIVAL_LEAF = 5  # One bag's survival says little.


class Voter(Protocol):
    def vote(self, query: BagView, bag: int) -> Floats:
        """Give this voter's part of the estimate of each response."""


class Members(NamedTuple):
    """The members of one kind, once learnt and before the vote is shared out."""

    names: list[str]
    held_out: Floats  # (responses, members, bags)
    weighted: Callable[[Floats], Voter]  # Takes their shares, of shape (responses, members).


def landmark_count(n_bags: int, n_features: int) -> int:
    """Count the training bags that the kernels compare a bag with."""
    return min(n_bags, int(np.clip(_LANDMARK_VALUES // n_features, FEWEST_LANDMARKS, MOST_LANDMARKS)))


def kernel_members(
    view: BagView, responses: Responses, profiler: Profiler, rng: np.random.Generator
) -> Members:
    """Learn a kernel ridge regression on each profile, by Nyström's method if there are many bags."""
    landmarks = np.sort(rng.permutation(len(view))[: landmark_count(len(view), view.n_features)])
    by_bag = for_each_bag(view, lambda bag: profiler.profiles(view, bag))
    kernels, coefficients, fits = [], [], []
    for kind, profiles in zip(PROFILES.values(), zip(*by_bag, strict=True), strict=False):
        kernel, table = ProfileKernel.learn(kind, np.array(profiles), landmarks)
        root = np.linalg.cholesky(table[landmarks] + _JITTER * np.eye(len(landmarks)))
        fit = fit_ridge(solve_triangular(root, table.T, lower=True).T, responses)
        kernels.append(kernel)
        coefficients.append(solve_triangular(root.T, fit.coefficients))
        fits.append(fit)

    def weighted(shares: Floats) -> Voter:
        intercepts = (np.array([fit.intercepts for fit in fits]) * shares.T).sum(axis=0)
        return KernelVoter(profiler, kernels, np.vstack(list(coefficients * shares.T[:, None])), intercepts)

    return Members(list(PROFILES)[: len(fits)], np.stack([fit.held_out for fit in fits], axis=1), weighted)


@saved
@dataclass(frozen=True, eq=False)
class KernelVoter:
    """The kernel regressions as one, with their shares multiplied in."""

    profiler: Profiler
    kernels: list[ProfileKernel]
    coefficients: Floats  # (kernels x landmarks, responses)
    intercepts: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        pairs = zip(self.kernels, self.profiler.profiles(query, bag), strict=True)
        row = np.concatenate([kernel.similarities(profile[None])[0] for kernel, profile in pairs])
        return row @ self.coefficients + self.intercepts


def mean_member(view: BagView, responses: Responses) -> Members:
    """Learn a ridge regression on the standardised mean of every feature."""
    means = view.summaries.means
    centre, widths = means.mean(axis=0), view.summaries.highs.max(axis=0) - view.summaries.lows.min(axis=0)
    widths[widths == 0] = 1
    # Means that differ by rounding alone must not be blown up into noise.
    units = widths * (((means - centre) / widths).std(axis=0) + 1e-6)
    fit = fit_ridge((means - centre) / units, responses)

    def weighted(shares: Floats) -> Voter:
        coefficients = np.ascontiguousarray(fit.coefficients * shares[:, 0])
        return MeanVoter(centre, units, coefficients, fit.intercepts * shares[:, 0])

    return Members(["a linear model on the mean"], fit.held_out[:, None], weighted)


@saved
@dataclass(frozen=True, eq=False)
class MeanVoter:
    """The regression on a bag's mean, with its share multiplied in."""

    centre: Floats
    units: Floats
    coefficients: Floats
    intercepts: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        """Vote on one bag. Its means are clipped, so that one wild value cannot outvote the other members."""
        standardised = np.clip((query.summaries.means[bag] - self.centre) / self.units, -30, 30)
        return standardised @ self.coefficients + self.intercepts


def forest_member(view: BagView, responses: Responses, rng: np.random.Generator) -> Members:
    """Learn extra-trees on each feature's minimum, maximum and mean, for a number or survival."""
    table, target = summary_table(view.summaries), Numbers(responses.values[0])
    leaf = max(1 if responses.survival is None else _SURVIVAL_LEAF, len(view) // _MOST_LEAVES)
    seed, held_out = int(rng.integers(2**31)), np.zeros(len(view))
    for seen in responses.learns_from:
        forest = Forest.grow(table[seen], target.subset(seen), _INNER_TREES, seed, leaf, _COLUMNS_TRIED)
        held_out[~seen] = forest.predict(table[~seen])[:, 0]

    def weighted(shares: Floats) -> Voter:
        return ForestVoter(
            Forest.grow(table, target, _TREES, seed, leaf, _COLUMNS_TRIED), float(shares[0, 0])
        )

    return Members(["extra-trees on the feature summaries"], held_out[None, None], weighted)


@saved
@dataclass(frozen=True, eq=False)
class ForestVoter:
    forest: Forest
    share: float

    def vote(self, query: BagView, bag: int) -> Floats:
        return self.share * self.forest.predict(summary_table(query.summaries.take(np.array([bag]))))[0]


def naive_bayes_member(view: BagView, responses: Responses, sample: Floats) -> Members:
    """Learn the greatest naive-Bayes log-ratio of any instance, for classes of bags of counts.

    Every instance takes its bag's class. With many features, that needs fewer bags than a scorer does.
    """
    totals = np.array(for_each_bag(view, lambda bag: _root_counts(view, bag).sum(axis=0)))
    typical = np.sqrt(sample * view.scale.widths)[sample > 0].mean()  # Laplace's smoothing, in any units.

    def log_ratios(seen: Floats) -> Floats:
        inside, outside = (
            (seen * side) @ totals + typical for side in (responses.values, 1 - responses.values)
        )
        return np.log(inside / inside.sum(axis=1)[:, None]) - np.log(outside / outside.sum(axis=1)[:, None])

    by_fold, everyone = [log_ratios(seen) for seen in responses.learns_from], np.ones(len(view))
    greatest = np.column_stack(
        for_each_bag(view, lambda bag: _greatest(by_fold[responses.folds[bag]], view, bag))
    )
    units = greatest.std(axis=1) + 1e-9 * typical
    slopes, intercepts = responses.fit_lines(greatest / units[:, None], responses.values, everyone)
    held_out = estimates_from(responses.link, (slopes / units)[:, None] * greatest + intercepts[:, None])

    def weighted(shares: Floats) -> Voter:
        weights = (slopes / units)[:, None] * log_ratios(everyone)
        return NaiveBayesVoter(responses.link, weights, intercepts, shares[:, 0])

    return Members(["the greatest naive-Bayes log-ratio of an instance"], held_out[:, None], weighted)


@saved
@dataclass(frozen=True, eq=False)
class NaiveBayesVoter:
    link: Link
    weights: Floats  # (responses, features)
    intercepts: Floats
    shares: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        return self.shares * estimates_from(self.link, _greatest(self.weights, query, bag) + self.intercepts)


def _greatest(weights: Floats, view: BagView, bag: int) -> Floats:
    """Give the greatest score of any of the bag's instances, for each response."""
    return (weights @ _root_counts(view, bag).T).max(axis=1)


def _root_counts(view: BagView, bag: int) -> Floats:
    """Read the roots of a bag's counts, with the scaling undone. The root damps bursts of one word."""
    return np.sqrt(np.maximum(view.read(bag), 0) * view.scale.widths)
