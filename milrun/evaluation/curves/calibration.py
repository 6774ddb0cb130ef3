"""Whether probabilities mean what they say, and what acting on them would gain."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.evaluation.newton import maximise

_SUREST = 1e-12  # A probability of exactly 0 or 1 has no logit, so it is moved in by this much.


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """Stated probabilities beside observed frequencies, for each bin that holds a bag."""

    probabilities: Floats  # The mean of those stated.
    frequencies: Floats  # The share of positives.
    counts: Ints


def calibration(positive: Bools, probabilities: Floats, bins: int = 10) -> CalibrationCurve | None:
    """Put the bags in bins of about equal counts. Equal probabilities share a bin, so there may be fewer."""
    if not len(positive):
        return None
    edges = np.quantile(probabilities, np.arange(1, bins) / bins)
    _, place, counts = np.unique(
        np.searchsorted(edges, probabilities), return_inverse=True, return_counts=True
    )
    return CalibrationCurve(
        np.bincount(place, probabilities) / counts, np.bincount(place, positive) / counts, counts
    )


def brier(positive: Bools, probabilities: Floats) -> float | None:
    """Return the probabilities' mean squared error. Always stating the base rate p scores p (1 - p)."""
    return float(np.mean((probabilities - positive) ** 2)) if len(positive) else None


@dataclass(frozen=True)
class CalibrationLine:
    """Cox's logistic recalibration. Perfect probabilities have a slope of 1 and an intercept of 0."""

    slope: float | None  # Below 1 if they are too extreme. None if they are equal, or part the classes fully.
    intercept: float | None  # With the slope held at 1. Below 0 if they are too high on the whole.


def calibration_line(positive: Bools, probabilities: Floats) -> CalibrationLine | None:
    """Regress the outcomes on the logits of the probabilities. It takes both classes."""
    if positive.all() or not positive.any():
        return None
    bounded = np.clip(probabilities, _SUREST, 1 - _SUREST)
    logits, ones = np.log(bounded) - np.log1p(-bounded), np.ones(len(bounded))
    slope = _first_coefficient(positive, np.column_stack([logits, ones]), 0 * ones)
    return CalibrationLine(slope, _first_coefficient(positive, ones[:, None], logits))


def _first_coefficient(positive: Bools, design: Floats, offsets: Floats) -> float | None:
    """Fit a logistic regression with no penalty."""

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        logits = offsets + design @ coefficients
        log_yes, log_no = -np.logaddexp(0, -logits), -np.logaddexp(0, logits)
        information = (design.T * np.exp(log_yes + log_no)) @ design
        return (
            float(np.where(positive, log_yes, log_no).sum()),
            (positive - np.exp(log_yes)) @ design,
            information,
        )

    fit = maximise(likelihood, design.shape[1])
    return float(fit.coefficients[0]) if fit.settled[0] else None


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Vickers and Elkin's net benefit, in true positives per bag. Treating none has a net benefit of 0."""

    thresholds: Floats  # The probability from which one would act.
    model: Floats
    treat_all: Floats


def decision_curve(positive: Bools, probabilities: Floats) -> DecisionCurve | None:
    """Weigh each false positive by the threshold's odds, at thresholds from 0.01 to 0.99."""
    if not len(positive):
        return None
    thresholds = np.arange(1, 100) / 100
    odds, prevalence = thresholds / (1 - thresholds), positive.mean()
    true, false = (
        (side.sum() - np.searchsorted(np.sort(probabilities[side]), thresholds)) / len(positive)
        for side in (positive, ~positive)
    )
    return DecisionCurve(thresholds, true - false * odds, prevalence - (1 - prevalence) * odds)
