"""Binary features and small counts. Many pairs of them tie, but their products need no second measuring."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Reals
from milrun.core.bags import Bags
from milrun.distances.engine.screen import Placement

# Whole numbers up to 2^24 are exact in float32, and no sum within a product exceeds (|x| + |y|)^2.
_LONGEST_DIAGONAL = 2**11  # In steps.
_FIRST_LOOK = 16  # Instances. They rule out most data at no cost.
_CHECKED_AT_ONCE = 1 << 16  # Values.


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every instance is a few whole steps from `corner` along each feature.

    A float32 product then gives its squared distance to another, in steps, without any rounding.
    """

    corner: Floats
    step: float
    # Where the step is no power of two, and features are binary: the distance by the count that differ.
    by_count: Floats | None = None

    @property
    def placement(self) -> Placement:
        return Placement(self.corner, 1 / self.step)

    def distances(self, squares: Reals) -> Floats:
        """Turn squared steps into distances, with the bits that `paired_distances` gives."""
        if self.by_count is not None:
            return self.by_count.take(np.rint(squares).astype(np.intp))
        return np.sqrt(squares, dtype=np.float64) * self.step


def lattice_of(*collections: Bags) -> Lattice | None:
    if _lattice_of([collections[0].instances[:_FIRST_LOOK]]) is None:
        return None
    rows = 1 + _CHECKED_AT_ONCE // collections[0].n_features
    arrays = [bags.instances for bags in collections]
    return _lattice_of([array[k : k + rows] for array in arrays for k in range(0, len(array), rows)])


@np.errstate(all="ignore")
def _lattice_of(parts: list[Floats]) -> Lattice | None:
    low = np.min([part.min(axis=0) for part in parts], axis=0).astype(np.float64)
    high = np.max([part.max(axis=0) for part in parts], axis=0).astype(np.float64)
    ranges = high - low
    widest = float(ranges.max()) or 1.0
    if not 1e-100 < widest < 1e100:  # Squares must stay within float64.
        return None
    step = 2.0 ** int(np.frexp(np.linalg.norm(ranges) / _LONGEST_DIAGONAL)[1])
    if all((np.rint(part / step) * step == part).all() for part in parts):
        return Lattice(low, step)
    one_gap = ((ranges == widest) | (ranges == 0)).all() and len(ranges) <= _LONGEST_DIAGONAL**2
    if one_gap and all(((part == low) | (part == high)).all() for part in parts):
        return Lattice(low, widest, np.sqrt(np.cumsum([0, *[widest * widest] * len(ranges)])))
    return None
