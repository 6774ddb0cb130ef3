"""Each bag's extremes, mean and variance. They depend on no fold, so one pass over the data serves all."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals

_VALUES_AT_ONCE = 1 << 16  # Few enough to stay in the processor's cache between the steps.


@dataclass(frozen=True, eq=False)
class Summaries:
    """Each array but `sizes` has shape (bags, features). An empty cell makes its feature's entries NaN."""

    sizes: Ints
    lows: Floats
    highs: Floats
    means: Floats
    variances: Floats

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of_stack(cls, stack: Reals) -> Summaries:
        """Of equal-sized bags, shape (bags, instances, features). No bag affects another's bits."""
        n_bags, size, width = stack.shape
        origin = stack[:, 0].astype(
            np.float64
        )  # Sums about a bag's own instance lose no digits to an offset.
        lows, highs, (sums, squares) = origin.copy(), origin.copy(), np.zeros((2, n_bags, width))
        step = max(1, _VALUES_AT_ONCE // width)
        for first in range(0, size, step):
            values = stack[:, first : first + step].astype(np.float64, order="C")
            np.minimum(lows, values.min(axis=1), out=lows)
            np.maximum(highs, values.max(axis=1), out=highs)
            values -= origin[:, None]
            sums += values.sum(axis=1)
            squares += np.square(values, out=values).sum(axis=1)
        shift = sums / size
        variances = np.maximum(squares / size - shift**2, 0)
        return cls(np.full(n_bags, size), lows, highs, origin + shift, variances)

    @classmethod
    def join(cls, parts: Iterable[Summaries]) -> Summaries:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, positions: Ints) -> Summaries:
        return Summaries(*(array[positions] for array in vars(self).values()))

    @np.errstate(over="ignore", invalid="ignore")
    def merged(self) -> Summaries:
        """Those of one bag that holds all these bags' instances."""
        shares = self.sizes / self.sizes.sum()
        mean = self.means[0] + shares @ (self.means - self.means[0])
        variance = shares @ (self.variances + (self.means - mean) ** 2)
        rows = (self.lows.min(axis=0), self.highs.max(axis=0), mean, variance)
        return Summaries(self.sizes.sum(keepdims=True), *(row[None] for row in rows))
