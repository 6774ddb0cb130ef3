"""The three kinds of feature that an instance scorer can be linear in. All are learnt without labels.

The linear and the kernel features end with a column of ones, for the scorer's intercept.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, evenly
from milrun.core.state import saved
from milrun.methods.witness.spaces import (
    Points,
    single,
    squared_distances,
    squared_lengths,
    typical_variance,
)

_POINTS_PER_PROTOTYPE = 10  # At least, on average.
_LEAST_EXPONENT = -40  # Far above the subnormal numbers, on which arithmetic is slow.


@saved
@dataclass(frozen=True)
class LinearFeatures:
    """A point's coordinates, and its distance from the centre so that a scorer can also pick out a ball."""

    unit: float
    centre: float
    spread: float

    @classmethod
    def learn(cls, points: Points) -> LinearFeatures:
        unit = float(squared_lengths(points).mean()) or 1.0
        radii = np.log1p(squared_lengths(points) / unit)
        return cls(unit, float(radii.mean()), float(radii.std()) + 1e-3)

    def apply(self, points: Points) -> Points:
        radii = (np.log1p(squared_lengths(points) / self.unit) - self.centre) / self.spread
        return np.column_stack([points, radii, np.ones_like(radii)])


@saved
@dataclass(frozen=True, eq=False)
class KernelFeatures:
    """Features whose products approximate an RBF kernel, from a point's nearness to some prototypes."""

    centres: Points
    unit: float
    basis: Points
    offsets: Points

    @classmethod
    def learn(cls, points: Points, centres: Points) -> KernelFeatures:
        unit = float(squared_lengths(points).mean()) or 1.0
        basis = _kernel_basis(_nearness(centres, centres, unit).astype(np.float64))
        rows = _nearness(points[evenly(len(points), 4000)], centres, unit) @ basis
        offsets = rows.mean(axis=0)
        spread = np.sqrt(
            typical_variance(np.linalg.eigvalsh((rows - offsets).T @ (rows - offsets) / len(rows)))
        )
        return cls(centres, unit, single(basis / spread), single(offsets / spread))

    def apply(self, points: Points) -> Points:
        rows = _nearness(points, self.centres, self.unit) @ self.basis - self.offsets
        return np.column_stack([rows, np.ones(len(rows), np.float32)])


def _kernel_basis(gram: Floats) -> Floats:
    """Give the matrix that turns a kernel's values into features whose products are the kernel (Nyström)."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-6 * values[-1]  # Below that, a single-precision kernel has only rounding errors.
    return vectors[:, kept] / np.sqrt(values[kept])


def _nearness(points: Points, centres: Points, unit: float) -> Points:
    return np.exp(-np.minimum(squared_distances(points, centres) / unit, 40))


@saved
@dataclass(frozen=True, eq=False)
class Mixture:
    """Prototypes of the kinds of instance: a mixture of round Gaussians that have one width."""

    centres: Points
    log_shares: Points
    variance: float

    @classmethod
    def learn(
        cls, points: Points, weights: Points, size: int, steps: int, rng: np.random.Generator
    ) -> Mixture:
        """Find the prototypes by k-means, then expectation-maximisation, for `steps` steps each.

        scikit-learn's mixtures take no weights, and give each prototype a width of its own, under which
        one shrinks onto repeated instances. The `weights` set only the shares, so rare kinds that the points
        over-represent still get prototypes.
        """
        centres = _far_apart(points, min(size, max(2, len(points) // _POINTS_PER_PROTOTYPE)), rng)
        for _ in range(steps):
            nearest = (points @ centres.T - squared_lengths(centres) / 2).argmax(axis=1)
            used, nearest, counts = np.unique(nearest, return_inverse=True, return_counts=True)
            members = np.eye(len(used), dtype=np.float32)[nearest]
            centres = members.T @ points / counts[:, None].astype(np.float32)
        misses = points - centres[nearest]
        variance = typical_variance(np.linalg.eigvalsh((misses.T @ misses).astype(float) / len(points)))
        variance = max(variance, 1e-3)
        for _ in range(steps):
            members = cls(centres, _log_shares(members.sum(axis=0)), variance).apply(points)
            centres = members.T @ points / members.sum(axis=0)[:, None]
        return cls(centres, _log_shares(weights @ members), variance)

    def apply(self, points: Points) -> Points:
        """Give each point's chance of belonging to each prototype."""
        return self._assess(points)[0]

    def novelty(self, points: Points) -> Points:
        """Give minus the logarithm of the density, but for a constant."""
        return squared_lengths(points) / (2 * self.variance) - self._assess(points)[1]

    def _assess(self, points: Points) -> tuple[Points, Points]:
        table = points @ (self.centres.T / self.variance)
        table += self.log_shares - squared_lengths(self.centres) / (2 * self.variance)
        best = table.max(axis=1)
        table -= best[:, None]
        np.exp(np.maximum(table, _LEAST_EXPONENT, out=table), out=table)
        totals = table.sum(axis=1)
        table /= totals[:, None]
        return table, best + np.log(totals)


def _log_shares(masses: Points) -> Points:
    return np.log(masses / masses.sum() + 1e-7)


def _far_apart(points: Points, count: int, rng: np.random.Generator) -> Points:
    """Draw points by their squared distance to those drawn before, as Arthur and Vassilvitskii do."""
    lengths, chosen = squared_lengths(points), [int(rng.integers(len(points)))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.clip(lengths + lengths[chosen[-1]] - 2 * (points @ points[chosen[-1]]), 0, gaps)
        running = np.cumsum(gaps)
        chosen.append(int(np.searchsorted(running, rng.random() * running[-1])))
    return points[chosen]
