"""Features with empty cells, which are let through for a model to fill."""

from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.bags import BagSource
from milrun.core.summaries import Summaries

_VALUES_AT_ONCE = 1 << 20


class Filled(NamedTuple):
    """The cells that are not empty."""

    summaries: Summaries  # NaN only where a bag has no value of a feature.
    features: Ints  # Those with an empty cell.
    counts: Ints  # How many values each bag has of each of them.


@np.errstate(over="ignore", invalid="ignore")
def filled_cells(source: BagSource) -> Filled:
    """Reads the bags that have an empty cell."""
    whole = source.summaries
    holes = np.isnan(whole.lows)
    bags, features = np.flatnonzero(holes.any(axis=1)), np.flatnonzero(holes.any(axis=0))
    counts = np.repeat(whole.sizes[:, None], len(features), axis=1)
    if not len(bags):
        return Filled(whole, features, counts)
    table = np.array([whole.lows, whole.highs, whole.means, whole.variances])
    batches = np.cumsum(whole.sizes[bags]) * len(features) // _VALUES_AT_ONCE
    for some in np.split(bags, np.flatnonzero(np.diff(batches)) + 1):
        values = np.concatenate([source[bag][:, features] for bag in some], dtype=np.float64)
        sizes = whole.sizes[some]
        starts, known = np.cumsum(sizes) - sizes, ~np.isnan(values)
        counts[some] = np.add.reduceat(known, starts, dtype=np.intp)
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        above = np.where(known, values - np.repeat(lows, sizes, axis=0), 0)
        shift, squares = (np.add.reduceat(own, starts) / counts[some] for own in (above, above**2))
        table[:, some[:, None], features] = lows, highs, lows + shift, np.maximum(squares - shift**2, 0)
    return Filled(Summaries(whole.sizes, *table), features, counts)
