"""The 95% interval of a score, by the published method that its metric names."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import METRICS, Metric
from milrun.evaluation import procedures
from milrun.evaluation.limits import LEVEL, Interval, Limits, mover, quantile
from milrun.evaluation.predictions import Predictions, remembered
from milrun.evaluation.procedures import Procedure, jackknife_interval, jackknife_test
from milrun.evaluation.proportions import (
    allowance_for_few,
    effective_sample_size,
    newcombe_interval,
    wilson_interval,
)
from milrun.evaluation.resampling import Percentiles, jackknife, resampled_values, sample_sizes

ROUNDING = 1e-12  # A standard error below this part of a score is rounding error.
_MOST_EXPONENT = 700  # A greater one overflows.


@dataclass(frozen=True)
class Estimate:
    """A score with its interval."""

    value: float
    low: float
    high: float
    procedure: Procedure

    @property
    def bounds(self) -> Interval:
        return self.low, self.high


class Uncertainty(NamedTuple):
    """A score's limits at any level, and their method's names as an interval and as a test."""

    limits: Limits
    interval: Procedure
    test: Procedure

    def with_correction(self, correction: Procedure) -> Uncertainty:
        return Uncertainty(
            self.limits, self.interval.with_correction(correction), self.test.with_correction(correction)
        )


def estimate(
    predictions: Predictions, metric: Metric, bootstrap: bool = False, level: float = LEVEL
) -> Estimate | None:
    """Return the score with its interval, or None if these bags give no score or no idea of its spread.

    `bootstrap` asks for the percentile bootstrap. Where that has no width, the metric's own method is used.
    """
    found = (bootstrap and _by_bootstrap(predictions, metric)) or uncertainty(predictions, metric)
    if found is None:
        return None
    low, high = np.clip(found.limits(level), *metric.bounds).tolist()
    return Estimate(score_of(predictions, metric), low, high, predictions.corrected(found.interval))


def rates(predictions: Predictions, bootstrap: bool = False) -> dict[str, Estimate]:
    """Return the sensitivity, specificity, ppv and npv of two classes. One with no bags is left out."""
    pooled = replace(predictions, by_fold=False, repeats=np.zeros_like(predictions.repeats))
    positive, called = pooled.labels == 1, pooled.predicted == 1
    among = {"sensitivity": positive, "specificity": ~positive, "ppv": called, "npv": ~called}
    found = {
        name: estimate(pooled.subset(mask), METRICS["accuracy"], bootstrap) for name, mask in among.items()
    }
    return {name: rate for name, rate in found.items() if rate}


@remembered
def score_of(predictions: Predictions, metric: Metric) -> float:
    """Return `predictions.value(metric)`, which is computed only once."""
    return predictions.value(metric)


@remembered
def uncertainty(predictions: Predictions, metric: Metric) -> Uncertainty | None:
    """Find a score's limits. They allow for cross-validation, which the caller must add to their names."""
    if math.isnan(score_of(predictions, metric)):
        return None
    return _BY_INFERENCE[metric.inference](predictions, metric) or _by_counting(predictions, metric)


def weighted_cells(predictions: Predictions, metric: Metric) -> tuple[Ints, Floats]:
    """Write a proportion as a weighted mean. Return each entry's cell, and its weight in the score.

    The cells are independent samples: the sites of `by_fold`, and the classes of balanced accuracy.
    """
    blocks = np.unique(predictions.blocks, return_inverse=True)[1]
    classes = predictions.labels * (metric.inference == "class-proportions")
    sizes = np.zeros((blocks.max() + 1, classes.max() + 1))
    np.add.at(sizes, (blocks, classes), 1)
    weights = 1 / (len(sizes) * np.count_nonzero(sizes, axis=1)[blocks] * sizes[blocks, classes])
    return blocks * predictions.by_fold * sizes.shape[1] + classes, weights


def _by_proportions(predictions: Predictions, metric: Metric) -> Uncertainty:
    """Give each cell Wilson's interval, and combine them."""
    cells, weights = weighted_cells(predictions, metric)
    right, terms = predictions.right.astype(float), []
    for cell in np.unique(cells):
        hits, weight, bags, units = (
            values[cells == cell] for values in (right, weights, predictions.bags, predictions.units)
        )
        share = float(np.average(hits, weights=weight))
        size = effective_sample_size(hits, weight, bags, units) / predictions.variance_factor
        terms.append((float(weight.sum()), share, partial(wilson_interval, share, size)))
    if len(terms) == 1:
        found = Uncertainty(terms[0][2], procedures.WILSON_INTERVAL, procedures.WILSON_TEST)
    else:
        found = Uncertainty(mover(terms), procedures.MOVER_INTERVAL, procedures.MOVER_TEST)
    return found.with_correction(procedures.KORN_GRAUBARD) if predictions.grouped else found


def is_delong(predictions: Predictions, metric: Metric) -> bool:
    """Say whether the jackknife is DeLong's method here: for the AUC of two classes of single bags."""
    return metric.inference == "delong" and predictions.scores.shape[1] == 2 and not predictions.grouped


def _by_delong(predictions: Predictions, metric: Metric) -> Uncertainty:
    """Give DeLong's interval, or Newcombe's where DeLong's symmetric one would reach 0 or 1."""
    spread, plain = jackknife(predictions, metric), is_delong(predictions, metric)
    error = spread.error * math.sqrt(predictions.variance_factor)
    freedom = math.inf if plain else spread.freedom
    limits = partial(symmetric_limits, score_of(predictions, metric), error, freedom)
    low, high = limits(LEVEL)
    if not (error > ROUNDING and low > 0 and high < 1):
        return _by_newcombe(predictions, metric)
    if plain:
        return Uncertainty(limits, procedures.DELONG_INTERVAL, procedures.DELONG_TEST)
    return Uncertainty(limits, jackknife_interval(predictions.grouped), jackknife_test(predictions.grouped))


def _by_newcombe(predictions: Predictions, metric: Metric) -> Uncertainty:
    """Give Newcombe's interval.

    Grouped bags count as their groups, or as more if the jackknife shows that a group's bags are not copies.
    """
    sizes, by_group = np.array(sample_sizes(predictions, metric)), jackknife(predictions, metric)
    if predictions.grouped and by_group.error > ROUNDING:
        ungrouped = replace(predictions, groups=None)
        n_bags = np.array(sample_sizes(ungrouped, metric))
        ratio = jackknife(ungrouped, metric).error / by_group.error
        sizes = np.clip(n_bags * ratio**2 * allowance_for_few(by_group.freedom), sizes, n_bags)
    rarest, *others = sorted(sizes.tolist())
    limits = partial(
        newcombe_interval, score_of(predictions, metric), rarest, sum(others), predictions.variance_factor
    )
    found = Uncertainty(limits, procedures.NEWCOMBE_INTERVAL, procedures.NEWCOMBE_TEST)
    return found.with_correction(procedures.KORN_GRAUBARD) if predictions.grouped else found


def symmetric_limits(value: float, error: float, freedom: float, level: float) -> Interval:
    reach = quantile(level, freedom) * error
    return value - reach, value + reach


def _by_jackknife(predictions: Predictions, metric: Metric) -> Uncertainty | None:
    """Give an interval that is symmetric on an unbounded scale, and so stays within the metric's bounds."""
    value, spread = score_of(predictions, metric), jackknife(predictions, metric)
    (least, most), grouped = metric.bounds, predictions.grouped
    error = spread.error * math.sqrt(predictions.variance_factor)
    if not (error > ROUNDING * abs(value) and least < value < most):
        return None
    scale, transform = _scale_for(least, most)

    def limits(level: float) -> Interval:
        reach = quantile(level, spread.freedom) * error
        return transform(value, -reach), transform(value, reach)

    return Uncertainty(limits, jackknife_interval(grouped, scale), jackknife_test(grouped, scale))


def _scale_for(least: float, most: float) -> tuple[str, Callable[[float, float], float]]:
    """Name the scale, and give a function that takes a step from a value along it (the delta method)."""

    def grown(exponent: float) -> float:
        return math.exp(min(exponent, _MOST_EXPONENT))

    def by_logit(value: float, step: float) -> float:
        below, above = value - least, most - value
        return least + (most - least) / (1 + above / below * grown(-step * (1 / below + 1 / above)))

    if math.isfinite(least) and math.isfinite(most):
        return "Fisher z" if least == -most else "logit", by_logit
    if math.isfinite(least):
        return "log", lambda value, step: least + (value - least) * grown(step / (value - least))
    if math.isfinite(most):
        return "log", lambda value, step: most - (most - value) * grown(-step / (most - value))
    return "", lambda value, step: value + step


def _by_bootstrap(predictions: Predictions, metric: Metric) -> Uncertainty | None:
    if math.isnan(value := score_of(predictions, metric)):
        return None
    percentiles = Percentiles.around(
        value, resampled_values(predictions, metric), predictions.variance_factor
    )
    if percentiles is None:
        return None
    return Uncertainty(percentiles.limits, procedures.BOOTSTRAP_INTERVAL, procedures.BOOTSTRAP_TEST)


def _by_counting(predictions: Predictions, metric: Metric) -> Uncertainty | None:
    """Treat a bounded score that shows no variance, such as a perfect one, as a proportion of its units."""
    least, most = metric.bounds
    if not math.isfinite(most - least):
        return None
    share = min(max((score_of(predictions, metric) - least) / (most - least), 0), 1)
    size = min(sample_sizes(predictions, metric)) / predictions.variance_factor

    def limits(level: float) -> Interval:
        low, high = wilson_interval(share, size, level)
        return least + (most - least) * low, least + (most - least) * high

    return Uncertainty(limits, procedures.WILSON_INTERVAL, procedures.WILSON_TEST)


_BY_INFERENCE: dict[str, Callable[[Predictions, Metric], Uncertainty | None]] = {
    "proportion": _by_proportions,
    "class-proportions": _by_proportions,
    "delong": _by_delong,
    "jackknife": _by_jackknife,
    "bootstrap": _by_bootstrap,
}
