"""Whether a difference between models could be noise. Every test is two-sided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import Metric, metric_for
from milrun.evaluation.jackknife import jackknife
from milrun.evaluation.predictions import Predictions, remembered

LEVEL = 0.05
CORRECTED_T = "corrected resampled t-test"
MCNEMAR = "exact McNemar test"
JACKKNIFE = "paired jackknife test"
GROUP_SIGNS = "exact sign-flip test over groups"


@dataclass(frozen=True)
class Paired:
    test: str
    p: float
    lead: float  # Of the first over the second, as the test measured it. Only its sign compares across tests.


def paired_test(first: Predictions, second: Predictions, metric: Metric | None = None) -> Paired:
    """The test that suits the metric and the splits, which the two must share. With no score, p is 1."""
    if not (np.array_equal(first.bags, second.bags) and np.array_equal(first.splits, second.splits)):
        raise ValueError("A paired test needs predictions made on the same splits.")
    metric = metric or metric_for(first.target.task)
    if first.cross_validated and not first.leaves_one_out:
        over_folds = _over_folds(first, second, metric)
        if over_folds:
            return over_folds
    return _over_counts(first, second) if metric.name == "accuracy" else _over_units(first, second, metric)


@remembered
def _fold_values(predictions: Predictions, metric: Metric) -> Floats:
    if metric.name == "accuracy":
        return predictions.fold_accuracies
    folds = (predictions.splits == split for split in np.unique(predictions.splits))
    return np.array([metric.value(predictions.target.subset(f), predictions.output.subset(f)) for f in folds])


def _over_folds(first: Predictions, second: Predictions, metric: Metric) -> Paired | None:
    differences = metric.merit(_fold_values(first, metric) - _fold_values(second, metric))
    if np.isnan(differences).any() or (np.ptp(differences) <= 1e-12 and differences.any()):
        return None
    p = corrected_t_test(differences, first.test_to_train)
    return Paired(CORRECTED_T, p, float(differences.mean()))


def _over_counts(first: Predictions, second: Predictions) -> Paired:
    once = first.each_bag_once  # Repeats are not more bags.
    gains = first.right[once].astype(np.intp) - second.right[once]
    lead = float(gains.sum() / max(len(gains), 1))
    if first.groups is None:
        return Paired(MCNEMAR, mcnemar(int((gains > 0).sum()), int((gains < 0).sum())), lead)
    return Paired(GROUP_SIGNS, sign_flip_test(np.bincount(first.units[once], gains).astype(np.intp)), lead)


def _over_units(first: Predictions, second: Predictions, metric: Metric) -> Paired:
    from scipy.special import stdtr

    ours, theirs = jackknife(first, metric), jackknife(second, metric)
    lead = metric.merit(ours.value - theirs.value)
    if not abs(lead) > 0:
        return Paired(JACKKNIFE, 1.0, 0.0)
    variance = max(np.sum((ours.shifts - theirs.shifts) ** 2), lead**2 / ours.support)
    return Paired(JACKKNIFE, float(2 * stdtr(ours.freedom, -abs(lead) / math.sqrt(variance))), lead)


def corrected_t_test(differences: Floats, test_to_train: float) -> float:
    """Nadeau and Bengio's test on a difference per fold. Its variance allows for shared training bags."""
    from scipy.special import stdtr

    if not differences.any():
        return 1.0
    variance = (1 / len(differences) + test_to_train) * differences.var(ddof=1)
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / math.sqrt(variance)))


@cache
def mcnemar(wins: int, losses: int) -> float:
    """From the counts of bags that only the first model, and only the second, got right."""
    from scipy.stats import binomtest

    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def sign_flip_test(gains: Ints) -> float:
    """McNemar's test for bags in groups: the chance of so large a sum if each group's gain had a random sign.

    The whole distribution is built, where SciPy's permutation test would sample it beyond a few groups.
    """
    sizes = np.abs(gains[gains != 0])
    chances = np.zeros(sizes.sum() + 1)  # Of each sum of the gains that come up positive.
    chances[0] = 1
    for size in sizes:
        chances = (chances + np.roll(chances, size)) / 2
    sums = 2 * np.arange(len(chances)) - sizes.sum()
    return min(1.0, float(chances[np.abs(sums) >= abs(gains.sum())].sum()))


def holm(p_values: Sequence[float], family: int | None = None) -> list[float]:
    """Adjusted p-values, in the given order. Members of a larger `family` that are not given count as 1."""
    order = np.argsort(p_values)
    remaining = (family or len(order)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(remaining * np.sort(p_values)).clip(max=1)
    return adjusted.tolist()


@dataclass(frozen=True)
class Ranks:
    test: str
    p: float
    means: list[float]  # Each model's mean rank, from 1 for the best.
    critical_difference: float  # Nemenyi's, at `LEVEL`.


def rank_test(scores: Floats) -> Ranks:
    """Over data sets (rows) of two or more models (columns): Friedman's test, or Wilcoxon's for two."""
    from scipy import stats

    n_sets, n_models = scores.shape
    if (scores == scores[:, :1]).all():
        p = 1.0
    elif n_models == 2:
        p = stats.wilcoxon(np.round(scores[:, 0] - scores[:, 1], 12)).pvalue
    else:
        p = stats.friedmanchisquare(*scores.T).pvalue
    reach = stats.studentized_range.ppf(1 - LEVEL, n_models, np.inf) / math.sqrt(2)
    return Ranks(
        test="Wilcoxon's signed-rank test" if n_models == 2 else "Friedman's test",
        p=float(p),
        means=stats.rankdata(-scores, axis=1).mean(axis=0).tolist(),
        critical_difference=float(reach * math.sqrt(n_models * (n_models + 1) / (6 * n_sets))),
    )
