"""Whether a difference between models could be noise. Every test but the permutation test is two-sided."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import Metric, metric_for
from milrun.core.pairs import mean_ranks
from milrun.evaluation import procedures
from milrun.evaluation.intervals import (
    ROUNDING,
    is_delong,
    score_of,
    symmetric_limits,
    uncertainty,
    weighted_cells,
)
from milrun.evaluation.limits import LEVEL, Interval, mover, p_of, two_sided_p
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.procedures import Procedure, jackknife_test
from milrun.evaluation.proportions import effective_pair_count, tango_interval
from milrun.evaluation.resampling import Percentiles, jackknife, resampled_values

_NO_TEST = Procedure("none: too few bags")


@dataclass(frozen=True)
class Paired:
    """A comparison of two models. Its p is below 0.05 exactly when its 95% interval leaves out 0."""

    difference: float  # The first model's score less the second's. It is 0 if either has none.
    low: float | None
    high: float | None
    p: float
    procedure: Procedure
    lead: float  # The difference, signed so that it is positive if the first is better.


class _Result(NamedTuple):
    bounds: Interval
    p: float
    procedure: Procedure


_Test = Callable[[Predictions, Predictions, Metric, float], _Result | None]


def paired_test(
    first: Predictions, second: Predictions, metric: Metric | None = None, bootstrap: bool = False
) -> Paired:
    """Compare two models' predictions of the same splits, by the first method that can be applied to them."""
    if not (np.array_equal(first.bags, second.bags) and np.array_equal(first.splits, second.splits)):
        raise ValueError("A paired test needs predictions made on the same splits.")
    metric = metric or metric_for(first.target)
    difference = score_of(first, metric) - score_of(second, metric)
    if math.isnan(difference):
        return Paired(0.0, None, None, 1.0, _NO_TEST, 0.0)
    tests: list[_Test] = [_by_bootstrap] if bootstrap or metric.inference == "bootstrap" else []
    tests += [_against_fixed_level, _BY_INFERENCE[metric.inference], _by_both_intervals]
    untested = Paired(difference, None, None, 1.0, _NO_TEST, metric.merit(difference))
    for test in tests:
        if result := test(first, second, metric, difference):
            span = metric.bounds[1] - metric.bounds[0]
            low, high = max(result.bounds[0], -span), min(result.bounds[1], span)
            return replace(
                untested, low=low, high=high, p=result.p, procedure=first.corrected(result.procedure)
            )
    return untested


def _against_fixed_level(
    first: Predictions, second: Predictions, metric: Metric, difference: float
) -> _Result | None:
    """Test a model against the baseline by its own interval, so that the two cannot disagree.

    The baseline's error in the target's units varies with the bags as the model's does, and needs a pairing.
    """
    if first.is_baseline == second.is_baseline or metric.unit == "target":
        return None
    model, baseline = (second, first) if first.is_baseline else (first, second)
    found, chance = uncertainty(model, metric), score_of(baseline, metric)
    if found is None or chance in metric.bounds:  # No interval reaches the 100% that one class gives.
        return None
    low, high = (limit - chance for limit in found.limits(LEVEL))
    p = p_of(found.limits, chance) if difference else 1.0
    return _Result((-high, -low) if first.is_baseline else (low, high), p, found.test)


def _by_tango(first: Predictions, second: Predictions, metric: Metric, difference: float) -> _Result:
    """Compare two proportions by Tango's score test. On a test set of single bags, its p is McNemar's."""
    weights = weighted_cells(first, metric)[1]
    gains = first.right.astype(float) - second.right
    won, lost = float(weights[gains > 0].sum()), float(weights[gains < 0].sum())
    count = effective_pair_count(gains, weights, first.bags, first.units) / first.variance_factor
    p = two_sided_p(difference * math.sqrt(count / (won + lost))) if difference else 1.0
    procedure = procedures.TANGO_TEST
    if first.grouped or weights.min() < weights.max():
        procedure = procedure.with_correction(procedures.RAO_SCOTT)
    return _Result(tango_interval(won, lost, count), p, procedure)


def _by_jackknife(
    first: Predictions, second: Predictions, metric: Metric, difference: float
) -> _Result | None:
    ours, theirs = jackknife(first, metric), jackknife(second, metric)
    error = float(np.linalg.norm(ours.shifts - theirs.shifts)) * math.sqrt(first.variance_factor)
    if not error > ROUNDING * max(abs(score_of(first, metric)), abs(score_of(second, metric))):
        return None
    if is_delong(first, metric):
        freedom, procedure = math.inf, procedures.DELONG_TEST
    else:
        freedom, procedure = ours.freedom, jackknife_test(first.grouped)
    bounds = symmetric_limits(difference, error, freedom, LEVEL)
    return _Result(bounds, two_sided_p(difference / error, freedom), procedure)


def _by_bootstrap(
    first: Predictions, second: Predictions, metric: Metric, difference: float
) -> _Result | None:
    resampled = resampled_values(first, metric) - resampled_values(second, metric)
    percentiles = Percentiles.around(difference, resampled, first.variance_factor)
    if percentiles is None:
        return None
    return _Result(percentiles.limits(LEVEL), percentiles.p(0), procedures.BOOTSTRAP_TEST)


def _by_both_intervals(
    first: Predictions, second: Predictions, metric: Metric, difference: float
) -> _Result | None:
    """Where the difference shows no variance, as between two perfect scores, treat the two as independent."""
    ours, theirs = uncertainty(first, metric), uncertainty(second, metric)
    if ours is None or theirs is None:
        return None
    limits = mover([(1, score_of(first, metric), ours.limits), (-1, score_of(second, metric), theirs.limits)])
    return _Result(limits(LEVEL), p_of(limits, 0) if difference else 1.0, procedures.MOVER_TEST)


_BY_INFERENCE: dict[str, _Test] = {
    "proportion": _by_tango,
    "class-proportions": _by_tango,
    "delong": _by_jackknife,
    "jackknife": _by_jackknife,
    "bootstrap": _by_bootstrap,
}


def permutation_p(observed: float, shuffled: Sequence[float | None], metric: Metric) -> float:
    """Return the share of refits on shuffled targets that score as well, counting the real fit among them.

    A refit that has no score is left out.
    """
    merits = metric.merit(np.array(shuffled, dtype=float))
    merits = merits[~np.isnan(merits)]
    as_good = merits >= metric.merit(observed) - ROUNDING * abs(observed)
    return 1.0 if math.isnan(observed) else (int(as_good.sum()) + 1) / (len(merits) + 1)


def holm(p_values: Sequence[float], family: int | None = None) -> list[float]:
    """Adjust p-values for many tests. Members of a larger `family` that are not given count as 1."""
    order = np.argsort(p_values)
    remaining = (family or len(order)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(remaining * np.sort(p_values)).clip(max=1)
    return adjusted.tolist()


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """Return each test's q-value: the least false discovery rate at which it is a discovery."""
    falling = np.argsort(p_values)[::-1]
    scaled = np.asarray(p_values, dtype=float)[falling] * len(falling) / np.arange(len(falling), 0, -1)
    adjusted = np.empty(len(falling))
    adjusted[falling] = np.minimum.accumulate(scaled)
    return adjusted.tolist()


@dataclass(frozen=True)
class RankTest:
    """A comparison of models over several data sets."""

    procedure: Procedure
    p: float
    means: list[float]  # Each model's mean rank, from 1 for the best.
    critical_difference: float  # Nemenyi's, at `LEVEL`.


def rank_test(scores: Floats) -> RankTest:
    """Compare models (columns) over data sets (rows), by Friedman's test, or by Wilcoxon's for two."""
    from scipy import stats

    n_sets, n_models = scores.shape
    if (scores == scores[:, :1]).all():
        p = 1.0
    elif n_models == 2:
        p = _signed_rank_p(np.round(scores[:, 0] - scores[:, 1], 12))
    else:
        p = stats.friedmanchisquare(*scores.T).pvalue
    reach = stats.studentized_range.ppf(1 - LEVEL, n_models, np.inf) / math.sqrt(2)
    return RankTest(
        procedure=procedures.WILCOXON_TEST if n_models == 2 else procedures.FRIEDMAN_TEST,
        p=float(p),
        means=stats.rankdata(-scores, axis=1).mean(axis=0).tolist(),
        critical_difference=float(reach * math.sqrt(n_models * (n_models + 1) / (6 * n_sets))),
    )


def _signed_rank_p(differences: Floats) -> float:
    """Return Wilcoxon's exact p. With zeros or ties, some versions of SciPy would only approximate it."""
    decided = differences[differences != 0]
    ranks: Ints = (2 * mean_ranks(np.abs(decided))).astype(np.intp)  # Doubled, so that tied ranks are whole.
    # With random signs, `chances[s]` is the chance that the positive ranks sum to s.
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    sums = 2 * np.arange(len(chances)) - ranks.sum()
    return min(1.0, float(chances[np.abs(sums) >= abs(ranks @ np.sign(decided))].sum()))
