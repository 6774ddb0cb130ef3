"""Tail probabilities of the F distribution, as logarithms that hold where the probabilities underflow."""

import numpy as np
from scipy.special import betainc, betaln

from milrun.core.arrays import Floats, Ints

_SMALLEST_EXACT = 1e-280
_TERMS = 40  # Of a continued fraction that, this far into a tail, settles within ten.


def log_odds_above(statistic: Floats, numerator: Ints | int, denominator: Ints | int) -> Floats:
    """Give log P(F > statistic) - log P(F < statistic), on these degrees of freedom.

    It ranks as the upper tail does, and keeps that order where the tail rounds to 0 or to 1.
    """
    ratio = np.clip(statistic * numerator / denominator, 1e-300, 1e300)
    ratio, top, bottom = np.broadcast_arrays(ratio, numerator / 2, denominator / 2)
    # Only the thinner tail is computed, as the other follows from it without loss.
    high = ratio * (bottom + 1) > top + 1
    odds, a, b = np.where(high, 1 / ratio, ratio), np.where(high, bottom, top), np.where(high, top, bottom)
    thin = _log_incomplete_beta(a, b, odds)
    return np.where(high, 1, -1) * (thin - np.log1p(-np.exp(thin)))


def log_probability(log_odds: Floats) -> Floats:
    return -np.logaddexp(0, -log_odds)


def _log_incomplete_beta(a: Floats, b: Floats, odds: Floats) -> Floats:
    """Give log I_x(a, b) at x = odds / (1 + odds)."""
    x = odds / (1 + odds)
    probability = betainc(a, b, x)
    result = np.log(np.maximum(probability, _SMALLEST_EXACT))
    far = probability < _SMALLEST_EXACT
    if far.any():  # Equation 8.17.22 of NIST's Digital Library of Mathematical Functions.
        a, b, x, odds = a[far], b[far], x[far], odds[far]
        fraction = np.ones(len(x))
        for m in range(_TERMS, -1, -1):
            fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1) * fraction)
            if m:
                fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m) * fraction)
        result[far] = -a * np.log1p(1 / odds) - b * np.log1p(odds) - betaln(a, b) - np.log(a * fraction)
    return result
