"""The members that judge a bag as a whole.

Each kind is learnt as `Candidates`. Once the votes are shared out, `weighted` folds its members into one
voter that keeps no more than predicting needs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.state import saved
from milrun.core.targets import Numbers
from milrun.distances.view import BagView
from milrun.methods.auto.ridge import PENALTIES, RidgeFits, fit_ridges
from milrun.methods.auto.similarities import SIMILARITIES, BagComparer, nearness, typical_distances
from milrun.methods.linear.witness.features import kernel_basis
from milrun.methods.linear.witness.responses import Responses
from milrun.methods.trees.bag_summary import summary_table
from milrun.methods.trees.forest import Forest

MOST_LANDMARKS = 400
_TREES, _INNER_TREES = 120, 30
_MOST_LEAVES = 1000
_SURVIVAL_LEAF = 5  # One bag's survival says little.


class Voter(Protocol):
    def vote(self, query: BagView, bag: int) -> Floats:
        """Its part of the estimate of each response."""


class Candidates(NamedTuple):
    names: list[str]
    held_out: Floats  # (responses, members, bags)
    weighted: Callable[[Floats], Voter]  # From shares of shape (responses, members).


def similarity_members(
    view: BagView, responses: Responses, sample: Floats, rng: np.random.Generator
) -> Candidates:
    """A ridge regression at each penalty on each kind of similarity to the landmarks."""
    landmarks = np.sort(rng.permutation(len(view))[:MOST_LANDMARKS])
    comparer, comparisons = BagComparer.learn(view, landmarks, sample, rng)
    units, fits = typical_distances(comparisons[:, landmarks]), []
    for similarity in SIMILARITIES:
        table = nearness(similarity, comparisons, units)
        if similarity.is_kernel:
            basis = kernel_basis(table[landmarks])
            fit = fit_ridges(table @ basis, responses.values.T, responses.groups)
            fits.append(RidgeFits(basis @ fit.coefficients, fit.intercepts, fit.held_out))
        else:  # These distances give no kernel, so they are features as they stand, as in MInD.
            fits.append(fit_ridges(table, responses.values.T, responses.groups, owners=landmarks))

    def weighted(shares: Floats) -> Voter:
        coefficients, intercepts = zip(*map(_mixed, fits, np.hsplit(shares, len(fits))), strict=True)
        return _SimilarityVoter(comparer, units, np.vstack(coefficients), np.sum(intercepts, axis=0))

    names = [similarity.name for similarity in SIMILARITIES for _ in PENALTIES]
    return Candidates(names, np.vstack([fit.held_out for fit in fits]).transpose(2, 0, 1), weighted)


def mean_members(view: BagView, responses: Responses) -> Candidates:
    """A ridge regression at each penalty on the standardised mean of every feature."""
    means = view.summaries.means
    centre, widths = means.mean(axis=0), view.summaries.highs.max(axis=0) - view.summaries.lows.min(axis=0)
    widths[widths == 0] = 1
    # Means that differ by rounding alone must not be blown up into noise.
    units = widths * (((means - centre) / widths).std(axis=0) + 1e-6)
    table = (means - centre) / units
    axes = np.linalg.svd(table, full_matrices=False)[2].T
    fit = fit_ridges(table @ axes, responses.values.T, responses.groups)

    def weighted(shares: Floats) -> Voter:
        coefficients, intercepts = _mixed(fit, shares)
        return _MeanVoter(centre, units, axes @ coefficients, intercepts)

    return Candidates(
        ["a linear model on the mean"] * len(PENALTIES), fit.held_out.transpose(2, 0, 1), weighted
    )


def forest_member(view: BagView, responses: Responses, rng: np.random.Generator) -> Candidates:
    """Extra-trees on each feature's minimum, maximum and mean, for a number or survival."""
    table, target, seed = (
        summary_table(view.summaries),
        Numbers(responses.values[0]),
        int(rng.integers(2**31)),
    )
    leaf = max(_SURVIVAL_LEAF if responses.link.task == "survival" else 1, len(view) // _MOST_LEAVES)
    held_out = np.zeros(len(view))
    for seen in responses.learns_from:
        forest = Forest.grow(table[seen], target.subset(seen), _INNER_TREES, seed, leaf)
        held_out[~seen] = forest.predict(table[~seen])[:, 0]

    def weighted(shares: Floats) -> Voter:
        return _ForestVoter(Forest.grow(table, target, _TREES, seed, leaf), float(shares[0, 0]))

    return Candidates(["extra-trees on the feature summaries"], held_out[None, None], weighted)


def _mixed(fit: RidgeFits, shares: Floats) -> tuple[Floats, Floats]:
    """The one regression that is the sum of those at each penalty, weighted by their shares."""
    return (fit.coefficients * shares.T[:, None]).sum(axis=0), (fit.intercepts * shares.T).sum(axis=0)


@saved
@dataclass(frozen=True, eq=False)
class _SimilarityVoter:
    comparer: BagComparer
    units: Floats
    coefficients: Floats  # (similarities x landmarks, responses)
    intercepts: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        comparison = self.comparer.compare(query, np.array([bag]))[:, 0]
        row = np.concatenate([nearness(similarity, comparison, self.units) for similarity in SIMILARITIES])
        return row @ self.coefficients + self.intercepts


@saved
@dataclass(frozen=True, eq=False)
class _MeanVoter:
    centre: Floats
    units: Floats
    coefficients: Floats
    intercepts: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        """The other members' votes are bounded, so one wild value must not let this one outvote them."""
        standardised = np.clip((query.summaries.means[bag] - self.centre) / self.units, -30, 30)
        return standardised @ self.coefficients + self.intercepts


@saved
@dataclass(frozen=True, eq=False)
class _ForestVoter:
    forest: Forest
    share: float

    def vote(self, query: BagView, bag: int) -> Floats:
        return self.share * self.forest.predict(summary_table(query.summaries.take(np.array([bag]))))[0]
