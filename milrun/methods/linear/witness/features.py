"""What a smooth scorer is linear in. The last column is always 1, for its intercept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, evenly
from milrun.core.state import saved
from milrun.methods.linear.witness.spaces import (
    Points,
    single,
    squared_distances,
    squared_lengths,
    typical_variance,
)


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
        basis = kernel_basis(_nearness(centres, centres, unit).astype(np.float64))
        rows = _nearness(points[evenly(len(points), 4000)], centres, unit) @ basis
        offsets = rows.mean(axis=0)
        spread = np.sqrt(
            typical_variance(np.linalg.eigvalsh((rows - offsets).T @ (rows - offsets) / len(rows)))
        )
        return cls(centres, unit, single(basis / spread), single(offsets / spread))

    def apply(self, points: Points) -> Points:
        rows = _nearness(points, self.centres, self.unit) @ self.basis - self.offsets
        return np.column_stack([rows, np.ones(len(rows), np.float32)])


def kernel_basis(gram: Floats) -> Floats:
    """Turns kernel values against some landmarks into features whose products are the kernel (Nyström)."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-6 * values[-1]  # Below that, a single-precision kernel has only rounding errors.
    return vectors[:, kept] / np.sqrt(values[kept])


def _nearness(points: Points, centres: Points, unit: float) -> Points:
    return np.exp(-np.minimum(squared_distances(points, centres) / unit, 40))
