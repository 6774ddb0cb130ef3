"""Whether a difference between models could be noise. Every test is two-sided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import METRICS, Metric, mean_ranks, metric_for
from milrun.core.targets import Classes
from milrun.evaluation.jackknife import jackknife, support
from milrun.evaluation.predictions import Predictions, remembered

LEVEL = 0.05
_ENOUGH_FOLDS = 10
CORRECTED_T = "corrected resampled t-test"
MCNEMAR = "exact McNemar test"
DELONG = "DeLong test"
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
    if not len(first.bags):
        return Paired(JACKKNIFE, 1.0, 0.0)
    if metric.name == "average-precision" and (_ranks_nothing(first) or _ranks_nothing(second)):
        # Among few bags a random order has a higher average precision than a constant, but the same AUC.
        by_auc = paired_test(first, second, METRICS["auc"])
        return replace(by_auc, test=f"{by_auc.test} of the AUC")
    if first.cross_validated and not first.leaves_one_out and (result := _over_folds(first, second, metric)):
        return result
    if metric.name != "accuracy":
        return _over_units(first, second, metric)
    exact = _over_counts(first, second)
    if first.leaves_one_out and first.n_units < len(first.each_bag_once):
        # The exact test takes the groups as independent, though each trained the others' fits.
        return max(exact, _over_units(first, second, metric), key=lambda result: result.p)
    return exact


def _ranks_nothing(predictions: Predictions) -> bool:
    return bool((predictions.scores == predictions.scores[0]).all())


@remembered
def _fold_merits(predictions: Predictions, metric: Metric) -> Floats:
    """Larger is better. NaN for a fold that the metric cannot score as it scores the whole."""
    if metric.name == "accuracy":
        return predictions.fold_accuracies
    folds, target = predictions.folds, predictions.target
    if metric.name in ("rmse", "r2"):  # Both rank by squared error, and a small fold's own R² is erratic.
        squares = (predictions.labels - predictions.predicted) ** 2
        return -np.array([squares[fold].mean() for fold in folds])
    if isinstance(target, Classes):
        n_tested = len(np.unique(target.codes))
        if any(len(np.unique(target.codes[fold])) < n_tested for fold in folds):
            return np.full(len(folds), np.nan)
    return metric.merit(
        np.array([metric.value(target.subset(f), predictions.output.subset(f)) for f in folds])
    )


def _over_folds(first: Predictions, second: Predictions, metric: Metric) -> Paired | None:
    """Nadeau and Bengio's test on a difference per fold. Its variance allows for shared training bags.

    None if a fold has no score, or if the same lead in every fold leaves no variance to judge it by.
    """
    ours, theirs = _fold_merits(first, metric), _fold_merits(second, metric)
    differences = ours - theirs
    if len(differences) < 2 or np.isnan(differences).any():
        return None
    if not differences.any():
        return Paired(CORRECTED_T, 1.0, 0.0)
    if np.ptp(differences) <= 1e-12 * np.abs([ours, theirs]).max():
        return None
    variance = (1 / len(differences) + first.test_to_train) * differences.var(ddof=1)
    at_freedom = partial(_t_test, CORRECTED_T, float(differences.mean()), variance + _unseen(first, metric))
    # Repeats make more folds, but no more patients.
    if metric.name == "accuracy":
        patients = math.inf if first.groups is None else max(first.n_units - 1, 1)
        return at_freedom(min(len(differences) - 1, patients))
    patients = support(first, metric)[1]
    if len(differences) >= _ENOUGH_FOLDS:
        return at_freedom(min(len(differences) - 1, patients))
    # A few folds say too little about the variance, so the patients give it. The folds still have a veto:
    # only they show how much one fit differs from the next.
    by_patients = _over_units(first, second, metric)
    veto = at_freedom(patients).p if differences.mean() * by_patients.lead > 0 else 1.0
    return replace(by_patients, p=max(by_patients.p, veto))


def _over_counts(first: Predictions, second: Predictions) -> Paired:
    once = first.each_bag_once  # Repeats are not more bags.
    gains = first.right[once].astype(np.intp) - second.right[once]
    lead = float(gains.mean())
    if first.groups is None:
        return Paired(MCNEMAR, mcnemar(int((gains > 0).sum()), int((gains < 0).sum())), lead)
    return Paired(GROUP_SIGNS, sign_flip_test(np.bincount(first.units[once], gains).astype(np.intp)), lead)


def _over_units(first: Predictions, second: Predictions, metric: Metric) -> Paired:
    """By the jackknife of the difference between the two scores, which for the AUC is DeLong's test."""
    name = DELONG if metric.name == "auc" else JACKKNIFE
    ours, theirs = jackknife(first, metric), jackknife(second, metric)
    lead, variance = (
        metric.merit(ours.value - theirs.value),
        float(np.sum((ours.shifts - theirs.shifts) ** 2)),
    )
    if first.cross_validated:  # Nadeau and Bengio's correction, for folds of one bag.
        name, variance = f"corrected {name}", 2 * variance
    if math.isnan(lead) or first.n_units < 2:
        return Paired(name, 1.0, 0.0 if math.isnan(lead) else lead)
    # A lead that happens to be the same for every unit is worth no more than that many wins in a row.
    wins = len(first.each_bag_once) if metric.name in ("rmse", "mae", "r2") else ours.support
    return _t_test(name, lead, max(variance, lead**2 / wins) + _unseen(first, metric), ours.freedom)


def _unseen(predictions: Predictions, metric: Metric) -> float:
    """For balanced accuracy, the variance of one more disputed bag in each class (Agresti and Min).

    The few bags of a rare class may all go one way by luck, and then show no variance of their own.
    """
    if metric.name != "balanced-accuracy":
        return 0.0
    _, counts = np.unique(predictions.labels[predictions.each_bag_once], return_counts=True)
    return float(np.sum(1 / (len(counts) * counts) ** 2))


def _t_test(name: str, lead: float, variance: float, freedom: float) -> Paired:
    from scipy.special import stdtr

    return Paired(name, float(2 * stdtr(freedom, -abs(lead) / math.sqrt(variance))) if lead else 1.0, lead)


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
        p = _signed_rank_test(np.round(scores[:, 0] - scores[:, 1], 12))
    else:
        p = stats.friedmanchisquare(*scores.T).pvalue
    reach = stats.studentized_range.ppf(1 - LEVEL, n_models, np.inf) / math.sqrt(2)
    return Ranks(
        test="Wilcoxon's signed-rank test" if n_models == 2 else "Friedman's test",
        p=float(p),
        means=stats.rankdata(-scores, axis=1).mean(axis=0).tolist(),
        critical_difference=float(reach * math.sqrt(n_models * (n_models + 1) / (6 * n_sets))),
    )


def _signed_rank_test(differences: Floats) -> float:
    """Wilcoxon's, exact with zeros and ties too, for which some versions of SciPy approximate."""
    decided = differences[differences != 0]
    return sign_flip_test((2 * mean_ranks(np.abs(decided)) * np.sign(decided)).astype(np.intp))
