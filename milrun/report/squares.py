"""The square that each instance covers. Files hold positions only, so its side comes from their spacing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from milrun.core.arrays import Floats

_USUAL_PATCH = 256.0  # The side where there is no spacing to go by.
_GRID_TOLERANCE = 0.02  # Of a step: positions are often rounded to whole pixels.
_SHARE_ON_GRID = 0.8  # Each piece of tissue can have a grid of its own, so not all neighbours line up.


@dataclass(frozen=True, eq=False)
class Squares:
    corners: Floats  # Shape (instances, 2): the smallest x and y, which in an image is the top left.
    side: float

    @classmethod
    def at(cls, positions: Floats) -> Squares:
        """Positions on a grid are patches' corners, as in CLAM. Scattered ones, as of cells, are centres.

        Patches that overlap get squares of one step of the grid, so that none hides another.
        """
        distinct = np.unique(positions, axis=0)
        if len(distinct) == 1:
            return cls(positions, _USUAL_PATCH)
        gaps, nearest = KDTree(distinct).query(distinct, k=[2], p=np.inf)
        offsets = distinct[nearest[:, 0]] - distinct
        # The low quantile finds the step of a thinned grid, where most patches have no direct neighbour.
        for step in np.quantile(gaps, [0.5, 0.1], method="lower").tolist():
            lined_up = (np.abs(offsets / step - np.rint(offsets / step)) <= _GRID_TOLERANCE).all(axis=1)
            if lined_up.mean() >= _SHARE_ON_GRID:
                return cls(positions, step)
        side = float(np.median(gaps))
        return cls(positions - side / 2, side)
