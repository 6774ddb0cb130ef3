"""Score intervals for proportions: Wilson's, Tango's for paired ones, and Newcombe's for the AUC.

SciPy's Wilson interval takes whole counts only, and an effective number of bags is seldom whole.
"""

import math

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.evaluation.limits import LEVEL, Interval, last_where, quantile


def wilson_interval(share: float, count: float, level: float = LEVEL) -> Interval:
    z = quantile(level)
    centre = share + z**2 / (2 * count)
    reach = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    shrink = 1 + z**2 / count
    low, high = (centre - reach) / shrink, (centre + reach) / shrink
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def tango_interval(won: float, lost: float, count: float, level: float = LEVEL) -> Interval:
    """Return the interval of `won - lost`, the shares of pairs in which only one or the other is right."""
    difference, z = won - lost, quantile(level)

    def plausible(truth: float) -> bool:
        linear = truth * (2 - difference) - won - lost
        likeliest_lost = (math.sqrt(max(linear**2 + 8 * lost * truth * (1 - truth), 0)) - linear) / 4
        return count * (difference - truth) ** 2 <= z**2 * (2 * likeliest_lost + truth * (1 - truth))

    return last_where(plausible, difference, -1), last_where(plausible, difference, 1)


def newcombe_interval(
    auc: float, positives: float, negatives: float, factor: float = 1, level: float = LEVEL
) -> Interval:
    """Return the AUC's interval by Newcombe's method 5, with its variance times `factor`."""
    others, z = (positives + negatives) / 2 - 1, quantile(level)

    def plausible(truth: float) -> bool:
        shape = 1 + others * ((1 - truth) / (2 - truth) + truth / (1 + truth))
        return (auc - truth) ** 2 * positives * negatives <= z**2 * factor * truth * (1 - truth) * shape

    return last_where(plausible, auc, 0), last_where(plausible, auc, 1)


def effective_count(units: Ints, weights: Floats | None = None) -> float:
    """Return how many equal units these entries are worth (Kish): fewer, if some units are much larger."""
    sizes = np.bincount(units, weights)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def allowance_for_few(freedom: float) -> float:
    """Return Korn and Graubard's factor on a sample size whose variance rests on few units."""
    return (quantile(LEVEL) / quantile(LEVEL, freedom)) ** 2


def effective_sample_size(hits: Floats, weights: Floats, bags: Ints, units: Ints) -> float:
    """Return the number of independent bags that would give a weighted share its precision.

    This is Korn and Graubard's. It is never more than there are bags, and never less than there are units,
    which is what bags are worth if they agree within each unit.
    """
    least, most = effective_count(units, weights), effective_count(bags, weights)
    share = np.average(hits, weights=weights)
    residuals = np.bincount(units, weights * (hits - share)) / weights.sum()
    spread, n_units = float(residuals @ residuals), len(np.unique(units))
    if least == most or n_units < 2 or spread < 1e-20:
        return least
    size = allowance_for_few(max(least - 1, 1)) * share * (1 - share) / (spread * n_units / (n_units - 1))
    return float(np.clip(size, least, most))


def effective_pair_count(gains: Floats, weights: Floats, bags: Ints, units: Ints) -> float:
    """Return the number of independent bags that would give a weighted mean of gains its null variance.

    A gain is 1, 0 or -1. The design effect (Rao and Scott) is never taken to be below 1.
    """
    weights = weights / weights.sum()
    disputed = np.bincount(bags, weights * np.abs(gains))
    if not disputed.any():
        return effective_count(units, weights)
    as_independent, by_unit = disputed @ np.bincount(bags, weights), np.bincount(units, weights * gains)
    return float(disputed.sum() / max(by_unit @ by_unit, as_independent))
