"""How unlike a bag is to each of some training bags, the landmarks, by their instances. No label is used.

One single-precision table of squared distances serves two bag distances and three kernels. The distance
engine would make exact ones for each, in about twice the time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Ints, Reals, evenly
from milrun.core.state import saved
from milrun.methods.linear.witness.spaces import Points, size_limit, squared_distances, squared_lengths

MOST_INSTANCES = 6000  # In all the landmarks together.
GRAPH_GAMMAS = (1, 4, 16)  # Each is four times the last.
DIRECTIONS = 1000  # Of each kind, or a tenth as many for each feature if that is fewer.
PROFILES = ("feature summaries", "reach along random directions", "reach between instances")
DISTANCES = ("mean-min", "min-hausdorff")
_ROWS_AT_ONCE = 128
_ROUNDING = 1e-5  # Of a squared distance, as a share of the spread.


def thinned(bag: Reals, limit: int) -> Reals:
    """At most `limit` instances, evenly spaced from the bag's most central to its most outlying."""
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
        """From a column for each point, one for each bag."""
        return np.add.reduceat(table, self.starts, axis=1)

    def against(self, other: Graphs, spread: float) -> tuple[list[Points], list[Points]]:
        """The kernel at each gamma, and the squares of DISTANCES: each of shape (these bags, the other's)."""
        squares = squared_distances(self.points, other.points, other.lengths)
        ours = _gaps(np.minimum.reduceat(squares, other.starts, axis=1), spread)
        theirs = _gaps(np.array([own.min(axis=0) for own in np.split(squares, self.starts[1:])]), spread)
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
    centres: list[Points]  # Of each of PROFILES. Distances far from the origin would lose most digits.
    profiles: list[Points]  # Centred, with a row for each landmark.

    @classmethod
    def of(cls, bags: list[Points], rng: np.random.Generator) -> tuple[LandmarkBags, Points]:
        """With their comparison with one another."""
        limit = size_limit(np.array([len(bag) for bag in bags]), MOST_INSTANCES)
        few = [thinned(bag, limit) for bag in bags]
        points = np.concatenate(few)
        spread = 2 * float(points.var(axis=0, dtype=np.float64).sum()) or 1.0
        count = min(DIRECTIONS, DIRECTIONS // 10 * points.shape[1])
        first, second = points[rng.integers(len(points), size=(2, count))]
        directions = np.vstack([rng.standard_normal(first.shape, np.float32), first - second])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20
        profiles = _profiles(bags, directions)
        centres = [own.mean(axis=0) for own in profiles]
        centred = [own - centre for own, centre in zip(profiles, centres, strict=True)]
        self = cls(limit, spread, Graphs.of(few, spread), directions, centres, centred)
        return self, self._compare(few, profiles)

    def compare(self, bags: list[Points]) -> Points:
        """Shape (rows, bags, landmarks). The rows are the miGraph kernels, then the squared distances between
        PROFILES, then the squares of DISTANCES. A bag's last bits depend on the others that come with it."""
        return self._compare([thinned(bag, self.limit) for bag in bags], _profiles(bags, self.directions))

    def _compare(self, few: list[Points], profiles: list[Points]) -> Points:
        parts = [Graphs.of(some, self.spread).against(self.graphs, self.spread) for some in _batches(few)]
        kernels, distances = (np.concatenate(own, axis=1) for own in zip(*parts, strict=True))
        between_profiles = [
            squared_distances(ours - centre, theirs)
            for ours, centre, theirs in zip(profiles, self.centres, self.profiles, strict=True)
        ]
        return np.concatenate([kernels, between_profiles, distances], dtype=np.float32)


def _profiles(bags: list[Points], directions: Points) -> list[Points]:
    """How far a bag reaches along many directions shows one odd instance, however many others it has."""
    reaches = [
        own.max(axis=0)
        for some in _batches(bags)
        for own in np.split(np.concatenate(some) @ directions.T, _starts(some)[1:])
    ]
    summaries = [np.concatenate([bag.min(axis=0), bag.max(axis=0), bag.mean(axis=0)]) for bag in bags]
    return [np.array(summaries), *np.hsplit(np.array(reaches), 2)]


def _gaps(squares: Points, spread: float) -> Points:
    """Their roots. Equal instances are at no distance, whatever the rounding."""
    return np.sqrt(np.where(squares < _ROUNDING * spread, 0, squares))


def _weights(bag: Points, spread: float) -> Points:
    """One over the count of instances within the bag's mean squared distance; scaled for each gamma."""
    squares = squared_distances(bag - bag[0], bag - bag[0])
    np.fill_diagonal(squares, 0)
    weights = (1 / (squares <= squares.mean() * (1 + _ROUNDING)).sum(axis=1)).astype(np.float32)
    return np.array([weights / np.sqrt(weights @ kernel @ weights) for kernel in _kernels(squares, spread)])


def _kernels(squares: Points, spread: float) -> Iterator[Points]:
    """The RBF kernel at each gamma, each written over the last. The floors avoid slow subnormal numbers."""
    kernel = np.multiply(squares, -1 / spread, out=squares)
    yield np.exp(np.maximum(kernel, -15, out=kernel), out=kernel)
    yield np.square(np.square(kernel, out=kernel), out=kernel)
    np.maximum(kernel, 1e-7, out=kernel)
    yield np.square(np.square(kernel, out=kernel), out=kernel)


def _starts(bags: list[Points]) -> Ints:
    return np.cumsum([0] + [len(bag) for bag in bags[:-1]])


def _batches(bags: list[Points]) -> Iterator[list[Points]]:
    """Small bags share a matrix product."""
    cuts = np.unique(_starts(bags) // _ROWS_AT_ONCE, return_index=True)[1].tolist()
    return (bags[first:last] for first, last in zip(cuts, [*cuts[1:], len(bags)], strict=True))
