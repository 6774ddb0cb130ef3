"""The similarities of the `auto` of 0.2.0, which its saved models need. They must not change.

A bag is compared with some training bags, the landmarks, on the features' values and on their ranks. Each
row of that comparison feeds a regression. Today's code still holds that release's other members.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals, evenly
from milrun.core.state import saved
from milrun.distances.view import BagView
from milrun.methods.trees.bag_summary import summary_table
from milrun.methods.witness.spaces import (
    Points,
    QuantileRanks,
    Space,
    single,
    squared_distances,
    squared_lengths,
)

# For each row of a comparison, the gammas that turn it into nearness. None marks a kernel that is ready.
_ONE_SPACE: list[tuple[float | None, ...]] = [*[(None,)] * 3, *[(0.5, 2)] * 3, *[(2,)] * 2]
_GAMMAS = [*_ONE_SPACE, *_ONE_SPACE, (0.5, 2)]
_CANDIDATES = 16  # For each instance of a large bag that is kept.
_ROWS_AT_ONCE = 128
_ROUNDING = 1e-5  # Of a squared distance, as a share of the spread.


def thinned(bag: Reals, limit: int) -> Reals:
    """Keep at most `limit` instances, evenly spaced from the bag's most central to its most outlying."""
    return bag if len(bag) <= limit else bag[spread_out(squared_lengths(bag - bag.mean(axis=0)), limit)]


def spread_out(remoteness: Reals, limit: int) -> Ints:
    return np.sort(np.argsort(remoteness, kind="stable")[evenly(len(remoteness), limit)])


@saved
@dataclass(frozen=True, eq=False)
class Graphs:
    """Thinned bags, with their instances weighted as in Zhou, Sun and Li's miGraph kernel."""

    points: Points
    starts: Ints
    weights: Points  # (gammas, points), scaled so that each bag's kernel with itself is 1.

    @classmethod
    def of(cls, bags: list[Points], spread: float) -> Graphs:
        return cls(np.concatenate(bags), _starts(bags), np.hstack([_weights(bag, spread) for bag in bags]))

    @cached_property
    def lengths(self) -> Points:
        return squared_lengths(self.points)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.points))

    def sums(self, table: Points) -> Points:
        """Sum the columns of each bag's points."""
        return np.add.reduceat(table, self.starts, axis=1)

    def against(self, other: Graphs, spread: float) -> tuple[list[Points], list[Points]]:
        """Give the kernels and the two squared distances, each of shape (these bags, the other's)."""
        squares = squared_distances(self.points, other.points, other.lengths)
        ours = _gaps(np.minimum.reduceat(squares, other.starts, axis=1), spread)
        theirs = _gaps(np.array([part.min(axis=0) for part in np.split(squares, self.starts[1:])]), spread)
        members = np.repeat(np.eye(len(self.starts), dtype=np.float32), self.sizes, axis=1)
        both_ways = members @ ours / self.sizes[:, None] + other.sums(theirs) / other.sizes
        layers = zip(_kernels(squares, spread), self.weights, other.weights, strict=True)
        kernels = [other.sums((members * left) @ kernel * right) for kernel, left, right in layers]
        return kernels, [(both_ways / 2) ** 2, np.minimum.reduceat(ours, self.starts) ** 2]


@saved
@dataclass(frozen=True, eq=False)
class LandmarkBags:
    limit: int  # On the size of a bag whose instances are compared in pairs.
    spread: float  # The mean squared distance between two instances.
    graphs: Graphs
    directions: Points
    centres: list[Points]  # Of each of the three profiles.
    profiles: list[Points]  # Centred, with a row for each landmark.

    def compare(self, bags: list[Points]) -> Points:
        """Compare bags with the landmarks, in shape (rows, bags, landmarks).

        The rows are three miGraph kernels, three squared distances between profiles, and the squares of the
        mean-min and min-hausdorff distances.
        """
        return self._compare([thinned(bag, self.limit) for bag in bags], _profiles(bags, self.directions))

    def _compare(self, few: list[Points], profiles: list[Points]) -> Points:
        parts = [Graphs.of(some, self.spread).against(self.graphs, self.spread) for some in _batches(few)]
        kernels, distances = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        between_profiles = [
            squared_distances(ours - centre, theirs)
            for ours, centre, theirs in zip(profiles, self.centres, self.profiles, strict=True)
        ]
        return np.concatenate([kernels, between_profiles, distances], dtype=np.float32)


def _profiles(bags: list[Points], directions: Points) -> list[Points]:
    """Give the bags' feature summaries, and how far they reach along each half of the directions."""
    reaches = [
        part.max(axis=0)
        for some in _batches(bags)
        for part in np.split(np.concatenate(some) @ directions.T, _starts(some)[1:])
    ]
    summaries = [np.concatenate([bag.min(axis=0), bag.max(axis=0), bag.mean(axis=0)]) for bag in bags]
    return [np.array(summaries), *np.hsplit(np.array(reaches), 2)]


def _gaps(squares: Points, spread: float) -> Points:
    """Turn squares into distances. Equal instances are at no distance, whatever the rounding."""
    return np.sqrt(np.where(squares < _ROUNDING * spread, 0, squares))


def _weights(bag: Points, spread: float) -> Points:
    """Weigh each instance by one over the count of those near it, and scale the weights for each gamma."""
    squares = squared_distances(bag - bag[0], bag - bag[0])
    np.fill_diagonal(squares, 0)
    weights = (1 / (squares <= squares.mean() * (1 + _ROUNDING)).sum(axis=1)).astype(np.float32)
    return np.array([weights / np.sqrt(weights @ kernel @ weights) for kernel in _kernels(squares, spread)])


def _kernels(squares: Points, spread: float) -> Iterator[Points]:
    """Yield the RBF kernel at each gamma, written over the last. The floors avoid slow subnormal numbers."""
    kernel = np.multiply(squares, -1 / spread, out=squares)
    yield np.exp(np.maximum(kernel, -15, out=kernel), out=kernel)
    yield np.square(np.square(kernel, out=kernel), out=kernel)
    np.maximum(kernel, 1e-7, out=kernel)
    yield np.square(np.square(kernel, out=kernel), out=kernel)


def _starts(bags: list[Points]) -> Ints:
    return np.cumsum([0] + [len(bag) for bag in bags[:-1]])


def _batches(bags: list[Points]) -> Iterator[list[Points]]:
    """Yield the bags in batches, so that small ones share a matrix product."""
    cuts = np.unique(_starts(bags) // _ROWS_AT_ONCE, return_index=True)[1].tolist()
    return (bags[first:last] for first, last in zip(cuts, [*cuts[1:], len(bags)], strict=True))


@saved
@dataclass(frozen=True, eq=False)
class BagComparer:
    limit: int  # On the instances of a bag that are looked at, beyond its summaries.
    spaces: list[Space]
    landmarks: list[LandmarkBags]  # In each space.
    summary_ranks: QuantileRanks
    ranked_summaries: Points  # (landmarks, 3 x features)

    def compare(self, view: BagView, positions: Ints) -> Points:
        """Compare these bags with the landmarks, in shape (the rows of _GAMMAS, bags, landmarks)."""
        placed = zip(
            *(_place(view, position, self.limit, self.spaces) for position in positions), strict=True
        )
        rows = [part.compare(list(bags)) for part, bags in zip(self.landmarks, placed, strict=True)]
        return np.concatenate([*rows, self._between_summaries(view, positions)])

    def _between_summaries(self, view: BagView, positions: Ints) -> Points:
        """Sum the absolute differences of ranks, which behave much as a forest of random trees does."""
        ranked = single(self.summary_ranks.apply(summary_table(view.summaries.take(positions))))
        return np.array([[np.abs(self.ranked_summaries - row).sum(axis=1) for row in ranked]])


def _place(view: BagView, position: int, limit: int, spaces: list[Space]) -> list[Points]:
    """Place a bag in each space. A large one is thinned evenly, from the central to the outlying."""
    bag = view.read_unscaled(position)
    scaled = view.scale.apply_to(bag[evenly(len(bag), _CANDIDATES * limit)])
    if len(scaled) > limit:
        scaled = scaled[spread_out(squared_lengths(scaled - view.summaries.means[position]), limit)]
    return [space.apply(scaled) for space in spaces]


@saved
@dataclass(frozen=True, eq=False)
class SimilarityVoter:
    comparer: BagComparer
    units: Floats
    coefficients: Floats  # (similarities x landmarks, responses)
    intercepts: Floats

    def vote(self, query: BagView, bag: int) -> Floats:
        comparison = self.comparer.compare(query, np.array([bag]))[:, 0]
        nearness = [
            row if gamma is None else np.exp(-gamma * row / unit)
            for row, unit, gammas in zip(comparison.astype(np.float64), self.units, _GAMMAS, strict=True)
            for gamma in gammas
        ]
        return np.concatenate(nearness) @ self.coefficients + self.intercepts
