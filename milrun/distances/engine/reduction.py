"""How the distances from a bag's instances to their nearest in another bag become one number."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Reals
from milrun.distances.engine.blocks import Block

SMALLEST, LARGEST, MEAN = 1, -1, None


@dataclass(frozen=True)
class Reduction:
    rank: int | None  # SMALLEST, LARGEST, MEAN, or k for the k-th smallest (of a smaller bag, the largest).
    symmetric: bool = True  # The larger of the two directions, or for MEAN their average.

    def apply(self, source: Block, nearest: Reals) -> Reals:
        """Reduce one direction, from a row for each of the source's instances to one for each bag."""
        if self.rank in (SMALLEST, LARGEST):
            return source.reduce(np.minimum if self.rank == SMALLEST else np.maximum, nearest)
        source, nearest = source.with_copies(nearest)
        reduced = np.empty((len(source), nearest.shape[1]), nearest.dtype)
        for bags, run in source.by_size(nearest):
            # Along a contiguous axis, a mean has the bits of the mean of that one bag's vector.
            values = run.transpose(0, 2, 1).copy()
            if self.rank is None:
                reduced[bags] = values.mean(axis=2)
            else:
                values.sort(axis=2)
                reduced[bags] = values[:, :, min(self.rank, values.shape[2]) - 1]
        return reduced

    def combine(self, directions: list[Reals]) -> tuple[Reals, Reals]:
        """Give the distances there and back, from `apply` in both directions, or in one that serves both."""
        there, back = directions[0], directions[-1]
        if not self.symmetric:
            return there, back
        if self.rank is MEAN:
            there = (there + back.T) / 2
        elif self.rank != SMALLEST:
            there = np.maximum(there, back.T)
        return there, there.T
