"""Confidence limits at any level. A p is the level at which they reach a value, so the two always agree."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

LEVEL = 0.05
_LEAST_P = 1e-100
_HALVINGS = 50

Interval = tuple[float, float]
Limits = Callable[[float], Interval]  # From a two-sided level, such as 0.05, to the interval.


@lru_cache(maxsize=256)
def quantile(level: float, freedom: float = math.inf) -> float:
    """Return the two-sided critical value of Student's t, or with no `freedom` of the normal distribution."""
    if freedom == math.inf:
        return -NormalDist().inv_cdf(level / 2)
    from scipy.special import stdtrit

    return abs(float(stdtrit(freedom, level / 2)))


def two_sided_p(statistic: float, freedom: float = math.inf) -> float:
    """Return the level at which `quantile` equals the statistic's size."""
    if freedom == math.inf:
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))


def last_where(holds: Callable[[float], bool], start: float, end: float) -> float:
    """Find, by halving, how far a condition that is true at `start` stays true on the way to `end`.

    SciPy's root finders would take longer to import than a report takes to make.
    """
    if holds(end):
        return end
    for _ in range(_HALVINGS):
        middle = (start + end) / 2
        start, end = (middle, end) if holds(middle) else (start, middle)
    return start


def p_of(limits: Limits, null: float) -> float:
    """Return the greatest level at which the interval still holds `null`."""

    def holds(log_level: float) -> bool:
        low, high = limits(math.exp(log_level))
        return low <= null <= high

    return math.exp(last_where(holds, math.log(_LEAST_P), 0))


def mover(terms: Sequence[tuple[float, float, Limits]]) -> Limits:
    """Combine the limits of independent estimates into those of their weighted sum (Zou and Donner).

    Each term is a weight, an estimate and its limits. The distances to the limits are squared and added.
    """
    total = sum(weight * value for weight, value, _ in terms)

    def limits(level: float) -> Interval:
        reaches = [sorted(weight * (end - value) for end in ends(level)) for weight, value, ends in terms]
        below, above = zip(*reaches, strict=True)
        return total - math.hypot(*below), total + math.hypot(*above)

    return limits
