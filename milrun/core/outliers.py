"""Finding the few bags whose values lie far outside the range of all the others."""

import numpy as np

from milrun.core.arrays import Bools, Floats, evenly
from milrun.core.summaries import Summaries

_FEWEST_BAGS = 6
_MOST_BAGS = 2000  # Enough to learn the range from.
_TRIMMED_SHARE = 0.1  # Of the bags, at each end of a feature's range. So many can be wild and still be found.
_WILD_VALUE = 1000  # Widths of the usual range by which one feature must stray.
_WILD_BAG = 3  # The same, where most of a bag's features stray together.
_FEWEST_FEATURES_TOGETHER = 2
_PLACEHOLDERS = (-99999, -9999, -999, -99, 999, 9999, 99999)


def usual_range(summaries: Summaries) -> tuple[Floats, Floats]:
    """Each feature's lowest and highest value once the most extreme bags are left out.

    A few wild bags cannot widen it. A feature that is constant in most bags, such as a rare word's count,
    has no usual range, and gets NaN.
    """
    bags = evenly(len(summaries.sizes), _MOST_BAGS)
    if len(bags) < _FEWEST_BAGS:
        return (nothing := np.full(summaries.lows.shape[1], np.nan)), nothing
    trimmed = max(1, int(_TRIMMED_SHARE * len(bags)))
    # NaN sorts last, so bags with empty cells set neither end.
    lows, highs = np.sort(summaries.lows[bags], axis=0), -np.sort(-summaries.highs[bags], axis=0)
    varies_in_many = highs[len(bags) // 3] > lows[len(bags) // 3]
    return np.where(varies_in_many, lows[trimmed], np.nan), np.where(varies_in_many, highs[trimmed], np.nan)


def beyond(summaries: Summaries, usual: tuple[Floats, Floats], widths: float) -> Bools:
    """Mark, for each bag, the features that stray beyond their usual range by so many times its width."""
    low, high = usual
    margin = widths * (high - low)
    return (summaries.highs > high + margin) | (summaries.lows < low - margin)


def placeholders(summaries: Summaries, usual: tuple[Floats, Floats]) -> Bools:
    """Mark, for each bag, the features in which it strays far to a number such as -999, which marks a gap."""
    marked = beyond(summaries, usual, _WILD_BAG)
    marked[marked] = np.isin([summaries.lows[marked], summaries.highs[marked]], _PLACEHOLDERS).any(axis=0)
    return marked


def wild_cells(summaries: Summaries) -> Bools:
    """Mark, for each bag, the features in which it is wild: one by very far, or most of them by far."""
    usual = usual_range(summaries)
    far = beyond(summaries, usual, _WILD_BAG)
    together = far.sum(axis=1) >= max(np.isfinite(usual[0]).sum() // 2 + 1, _FEWEST_FEATURES_TOGETHER)
    return beyond(summaries, usual, _WILD_VALUE) | (far & together[:, None]) | placeholders(summaries, usual)


def wild_bags(summaries: Summaries) -> Bools:
    """Mark the bags that a range of usual values must not be learnt from."""
    return np.asarray(wild_cells(summaries).any(axis=1))
