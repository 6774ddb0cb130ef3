"""Prototypes of the kinds of instance: a mixture of round Gaussians of one width, learnt without labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.state import saved
from milrun.methods.linear.witness.spaces import Points, squared_lengths, typical_variance

_POINTS_PER_PROTOTYPE = 10  # At least, on average.
_LEAST_EXPONENT = -40  # Far above the subnormal numbers, on which arithmetic is slow.


@saved
@dataclass(frozen=True, eq=False)
class Mixture:
    centres: Points
    log_shares: Points
    variance: float

    @classmethod
    def learn(
        cls, points: Points, weights: Points, size: int, steps: int, rng: np.random.Generator
    ) -> Mixture:
        """By k-means, then expectation-maximisation, for so many steps each.

        The `weights` set only the shares, so rare kinds that the points over-represent get prototypes.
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
        """Each point's chance of belonging to each prototype."""
        return self._assess(points)[0]

    def novelty(self, points: Points) -> Points:
        """Minus the logarithm of the density, but for a constant."""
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
    """Arthur and Vassilvitskii's seeding: a point is drawn by its squared distance to those drawn before."""
    lengths, chosen = squared_lengths(points), [int(rng.integers(len(points)))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.clip(lengths + lengths[chosen[-1]] - 2 * (points @ points[chosen[-1]]), 0, gaps)
        running = np.cumsum(gaps)
        chosen.append(int(np.searchsorted(running, rng.random() * running[-1])))
    return points[chosen]
