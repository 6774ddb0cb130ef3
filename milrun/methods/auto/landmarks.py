"""How unlike a bag is to each of some training bags, the landmarks, by their instances. No label is used.

One single-precision table of squared distances serves two bag distances and three kernels. The distance
engine would make five exact ones, at three times the cost.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals, evenly
from milrun.core.state import saved
from milrun.methods.linear.witness.spaces import Points, size_limit, squared_distances, squared_lengths

MOST_INSTANCES = 6000  # In all the landmarks together.
GRAPH_GAMMAS = (1, 4, 16)  # Each is four times the last.
DIRECTIONS = 1000  # Of each kind.
PROFILES = ("feature summaries", "reach along random directions", "reach between instances")
DISTANCES = ("mean-min", "min-hausdorff")
_ROWS_AT_ONCE = 32
_ROUNDING = 1e-5  # Of a squared distance, as a share of the spread.


def thinned(bag: Reals, limit: int) -> Reals:
    """At most `limit` instances, evenly spaced from the bag's most central to its most outlying."""
    return bag if len(bag) <= limit else bag[spread_out(squared_lengths(bag - bag.mean(axis=0)), limit)]


def spread_out(remoteness: Reals, limit: int) -> Ints:
    return np.sort(np.argsort(remoteness, kind="stable")[evenly(len(remoteness), limit)])


@saved
@dataclass(frozen=True, eq=False)
class LandmarkBags:
    limit: int  # On the size of a bag whose instances are compared in pairs.
    points: Points
    weights: Points  # Each point's in the miGraph kernel.
    starts: Ints
    own_sums: Floats  # (gammas, landmarks): each one's kernel with itself.
    spread: float  # The mean squared distance between two points.
    directions: Points
    profiles: list[Points]  # For each of PROFILES, a row for each landmark.

    @classmethod
    def of(cls, bags: list[Points], rng: np.random.Generator) -> LandmarkBags:
        limit = size_limit(np.array([len(bag) for bag in bags]), MOST_INSTANCES)
        few = [thinned(bag, limit) for bag in bags]
        points, sizes = np.concatenate(few), np.array([len(bag) for bag in few])
        spread = 2 * float(points.var(axis=0, dtype=np.float64).sum()) or 1.0
        weights, own_sums = zip(*(_graph(bag, spread) for bag in few), strict=True)

        first, second = points[rng.integers(len(points), size=(2, DIRECTIONS))]
        directions = np.vstack([rng.standard_normal(first.shape, np.float32), first - second])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20
        profiles = [np.array(own) for own in zip(*(_profiles(bag, directions) for bag in bags), strict=True)]
        starts = np.cumsum(sizes) - sizes
        return cls(
            limit,
            points,
            np.concatenate(weights),
            starts,
            np.transpose(own_sums),
            spread,
            directions,
            profiles,
        )

    @cached_property
    def _lengths(self) -> Points:
        return squared_lengths(self.points)

    @cached_property
    def _centred(self) -> list[tuple[Points, Points, Points]]:
        """Profiles lie far from the origin, which would cost their distances most of their digits."""
        centred = [(own.mean(axis=0), own - own.mean(axis=0)) for own in self.profiles]
        return [(centre, rows, squared_lengths(rows)) for centre, rows in centred]

    def compare(self, bag: Points, as_landmark: int | None = None) -> Floats:
        """A column for each landmark. The rows are the miGraph kernels, then the squares of the distances
        between PROFILES, then of DISTANCES."""
        own = (
            _profiles(bag, self.directions)
            if as_landmark is None
            else [p[as_landmark] for p in self.profiles]
        )
        between_profiles = [
            squared_distances((row - centre)[None], rows, lengths)[0]
            for row, (centre, rows, lengths) in zip(own, self._centred, strict=True)
        ]
        few = thinned(bag, self.limit)
        weights, own_sums = _graph(few, self.spread)
        sums, nearest = np.zeros(self.own_sums.shape), []
        for first in range(0, len(few), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            squares = squared_distances(few[rows], self.points, self._lengths)
            nearest.append(np.minimum.reduceat(squares, self.starts, axis=1))
            by_point = _kernel_sums(squares, weights[rows], self.spread) * self.weights
            sums += np.add.reduceat(by_point, self.starts, axis=1)
        gaps = np.vstack(nearest)
        gaps[gaps < _ROUNDING * self.spread] = 0
        kernels = sums / np.sqrt(own_sums[:, None] * self.own_sums)
        return np.vstack([kernels, *between_profiles, np.sqrt(gaps).mean(axis=0) ** 2, gaps.min(axis=0)])


def _profiles(bag: Points, directions: Points) -> list[Points]:
    """How far a bag reaches along many directions shows one odd instance, however many others it has."""
    reach = (bag @ directions.T).max(axis=0)
    summaries = np.concatenate([bag.min(axis=0), bag.max(axis=0), bag.mean(axis=0)])
    return [summaries, reach[: len(reach) // 2], reach[len(reach) // 2 :]]


def _graph(bag: Points, spread: float) -> tuple[Points, Floats]:
    """Zhou, Sun and Li's weights: one over the count of instances within the bag's mean squared distance.

    With them, the bag's kernel with itself at each gamma.
    """
    squares = squared_distances(bag - bag[0], bag - bag[0])
    np.fill_diagonal(squares, 0)
    weights = (1 / (squares <= squares.mean() * (1 + _ROUNDING)).sum(axis=1)).astype(np.float32)
    return weights, (_kernel_sums(squares, weights, spread) @ weights).astype(np.float64)


def _kernel_sums(squares: Points, weights: Points, spread: float) -> Points:
    """For each gamma, the weighted sum over the rows of the RBF kernel. Overwrites `squares`."""
    kernel = np.exp(np.maximum(np.multiply(squares, -1 / spread, out=squares), -20, out=squares), out=squares)
    sums = [weights @ kernel]
    for _ in GRAPH_GAMMAS[1:]:
        np.maximum(kernel, 1e-8, out=kernel)  # Subnormal numbers are slow.
        sums.append(weights @ np.square(np.square(kernel, out=kernel), out=kernel))
    return np.array(sums)
