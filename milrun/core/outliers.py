"""Finding the few bags whose values lie far outside the range of all the others."""

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.core.summaries import Summaries

_FEWEST_BAGS = 6
_TRIMMED_SHARE = 0.1  # Of the bags, at each end of a feature's range. So many can be wild and still be found.
_WILD_VALUE = 1000  # Widths of the usual range by which one feature must stray.
_WILD_BAG = 3  # The same, where most of a bag's features stray together.
_FEWEST_FEATURES_TOGETHER = 2


def excesses(summaries: Summaries) -> Floats:
    """How far each bag strays beyond each feature's usual range, in widths of that range.

    The usual range leaves out the most extreme bags, so a few wild ones cannot widen it. A feature that
    is constant in most bags, such as a rare word's count, has no usual range, and its column is NaN.
    """
    n_bags = len(summaries.sizes)
    if n_bags < _FEWEST_BAGS:
        return np.full(summaries.lows.shape, np.nan)
    trimmed = max(1, int(_TRIMMED_SHARE * n_bags))
    # NaN sorts last, so bags with empty cells set neither end.
    lows, highs = np.sort(summaries.lows, axis=0), -np.sort(-summaries.highs, axis=0)
    low, high = lows[trimmed], highs[trimmed]
    varies_in_many = highs[n_bags // 3] > lows[n_bags // 3]
    beyond = np.fmax(np.fmax(summaries.highs - high, low - summaries.lows), 0)
    return np.divide(beyond, high - low, out=np.full(beyond.shape, np.nan), where=varies_in_many)


def wild_cells(summaries: Summaries) -> Bools:
    """Mark, for each bag, the features in which it is wild: one by very far, or most of them by far."""
    strays = excesses(summaries)
    far = strays > _WILD_BAG
    n_judged = np.isfinite(strays).sum(axis=1)
    together = (2 * far.sum(axis=1) > n_judged) & (far.sum(axis=1) >= _FEWEST_FEATURES_TOGETHER)
    return (strays > _WILD_VALUE) | (far & together[:, None])


def wild_bags(summaries: Summaries) -> Bools:
    """Mark the bags that a range of usual values must not be learnt from."""
    return np.asarray(wild_cells(summaries).any(axis=1))
