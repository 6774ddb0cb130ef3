"""Newton's method for the small unpenalised regressions behind hazard ratios and calibration lines."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats

_MOST_STEPS = 40
_MOST_HALVINGS = 30

# From coefficients to a concave log-likelihood, its gradient and its information matrix.
LogLikelihood = Callable[[Floats], tuple[float, Floats, Floats]]


class Maximum(NamedTuple):
    coefficients: Floats
    covariance: Floats
    settled: Bools  # False for a coefficient that grows without bound, or that the others make redundant.


def maximise(likelihood: LogLikelihood, size: int) -> Maximum:
    """Climb from zero, halving any step that overshoots, until the likelihood stops rising."""
    coefficients = np.zeros(size)
    value, gradient, information = likelihood(coefficients)
    for _ in range(_MOST_STEPS):
        step = _inverse(information) @ gradient
        if step @ gradient < 1e-8:
            break
        for _ in range(_MOST_HALVINGS):
            with np.errstate(all="ignore"):
                trial = likelihood(coefficients + step)
            if trial[0] >= value and all(np.isfinite(part).all() for part in trial):
                coefficients, (value, gradient, information) = coefficients + step, trial
                break
            step /= 2
    covariance = _inverse(information)
    step = covariance @ gradient
    identified = np.abs(np.diag(covariance @ information) - 1) < 1e-3
    return Maximum(coefficients + step, covariance, identified & (np.abs(step) < 1e-3))


def _inverse(information: Floats) -> Floats:
    """Invert the matrix, leaving out any direction that the data says nothing about."""
    return np.asarray(np.linalg.pinv(information, rtol=1e-12, hermitian=True), dtype=np.float64)
