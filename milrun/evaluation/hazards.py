"""How much a predicted risk matters: its hazard ratio in Cox's regression, beside any covariates."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from milrun.core.arrays import Floats, Ints
from milrun.core.targets import Survival
from milrun.evaluation.intervals import Estimate, symmetric_limits
from milrun.evaluation.limits import LEVEL, two_sided_p
from milrun.evaluation.newton import maximise
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.procedures import COX_REGRESSION, LIN_WEI


@dataclass(frozen=True)
class HazardRatio(Estimate):
    """The ratio for one standard deviation of the risk, with Wald's 95% interval and p."""

    p: float


def hazard_ratio(
    predictions: Predictions, covariates: Mapping[str, ArrayLike] | None = None
) -> HazardRatio | None:
    """Return the held-out risk's hazard ratio, or None if it has no finite one.

    Each covariate has a value for every bag of the data set: numbers with NaN for a gap, or text with "".
    Risks are standardised within each fold, since different fits have different scales. Each repeat has its
    own regression, and their coefficients and variances are averaged.
    """
    adjusters = [np.asarray(column) for column in (covariates or {}).values()]
    repeats = [predictions.subset(predictions.repeats == repeat) for repeat in np.unique(predictions.repeats)]
    robust = predictions.outcomes.max(initial=-1) >= predictions.n_units
    fits = [_risk_coefficient(repeat, adjusters, robust) for repeat in repeats]
    if not fits or None in fits:
        return None
    coefficient, variance = np.mean(np.array(fits), axis=0).tolist()
    error = math.sqrt(variance * predictions.variance_factor)
    with np.errstate(over="ignore"):
        low, high = np.exp(symmetric_limits(coefficient, error, math.inf, LEVEL)).tolist()
    if math.isinf(high):
        return None
    procedure = predictions.corrected(COX_REGRESSION.with_correction(LIN_WEI) if robust else COX_REGRESSION)
    return HazardRatio(math.exp(coefficient), low, high, procedure, two_sided_p(coefficient / error))


def _risk_coefficient(repeat: Predictions, adjusters: list[Any], robust: bool) -> tuple[float, float] | None:
    """Return the log hazard ratio and its variance. A patient with several bags counts once."""
    _, first, row = np.unique(repeat.outcomes, return_index=True, return_inverse=True)
    patients = repeat.subset(first)
    target, risks = patients.target, np.bincount(row, repeat.predicted) / np.bincount(row)
    assert isinstance(target, Survival)
    for fold in patients.folds:
        risks[fold] = _standardised(risks[fold])
    columns = [encoded for column in adjusters for encoded in _encoded(column[patients.bags])]
    design = np.column_stack([_standardised(column) for column in (risks, *columns)])
    if target.defect or not design[:, 0].any():
        return None
    strata = patients.folds if patients.by_fold else [np.arange(len(first))]

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        parts = [_partial_likelihood(target.subset(rows), design[rows], coefficients) for rows in strata]
        gradient = np.sum([part.residuals.sum(axis=0) for part in parts], axis=0)
        return (
            sum(part.value for part in parts),
            gradient,
            np.sum([part.information for part in parts], axis=0),
        )

    fit = maximise(likelihood, design.shape[1])
    if not fit.settled[0]:
        return None
    variance = fit.covariance[0, 0]
    if robust:
        influence = np.empty(len(first))
        for rows in strata:
            residuals = _partial_likelihood(target.subset(rows), design[rows], fit.coefficients).residuals
            influence[rows] = residuals @ fit.covariance[0]
        variance = np.sum(np.bincount(patients.units, influence) ** 2)
    return (float(fit.coefficients[0]), float(variance)) if variance > 1e-20 else None


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std(ddof=1) if np.ptp(values) else np.zeros(len(values))


def _encoded(column: Any) -> Iterator[Floats]:
    """Fill gaps in numbers with the median. Give text a column for each value but one, a gap included."""
    if column.dtype.kind in "biuf":
        known = ~np.isnan(column)
        if known.any():
            yield np.where(known, column, np.median(column[known])).astype(float)
    else:
        yield from ((column == value).astype(float) for value in np.unique(column)[1:])


class _Likelihood(NamedTuple):
    value: float
    residuals: Floats  # Each patient's share of the gradient.
    information: Floats


def _partial_likelihood(target: Survival, design: Floats, coefficients: Floats) -> _Likelihood:
    """Evaluate Cox's log partial likelihood. By Efron's method, tied events leave the risk set gradually."""
    linear = design @ coefficients
    linear -= linear.max()
    hazards = np.exp(linear)
    times: Ints = np.unique(target.times, return_inverse=True)[1]
    event_times = np.sort(times[target.events])
    tied = np.bincount(event_times, minlength=times.max() + 1)
    gone = (np.arange(len(event_times)) - np.searchsorted(event_times, event_times)) / tied[event_times]

    def by_time(positions: Ints, values: Floats) -> Floats:
        return np.column_stack([np.bincount(positions, column, len(tied)) for column in values.T])

    # Column 0 sums the hazards, and the others sum them times each column of the design.
    weighted = hazards[:, None] * np.column_stack([np.ones(len(design)), design])
    at_risk = np.cumsum(by_time(times, weighted)[::-1], axis=0)[::-1]
    dying = by_time(times, weighted * target.events[:, None])
    sums = at_risk[event_times] - gone[:, None] * dying[event_times]
    totals, means = sums[:, :1], sums[:, 1:] / sums[:, :1]

    # Column 0 builds the cumulative baseline hazard. The others weigh its steps by the means of the design.
    steps = np.column_stack([np.ones(len(means)), means]) / totals
    missed = by_time(event_times, gone[:, None] * steps)[times] * target.events[:, None]
    expected = hazards[:, None] * (np.cumsum(by_time(event_times, steps), axis=0)[times] - missed)
    tied_means = by_time(event_times, means / tied[event_times, None])[times]
    return _Likelihood(
        value=float(linear[target.events].sum() - np.log(totals).sum()),
        residuals=target.events[:, None] * (design - tied_means) - design * expected[:, :1] + expected[:, 1:],
        information=(design * expected[:, :1]).T @ design - means.T @ means,
    )
