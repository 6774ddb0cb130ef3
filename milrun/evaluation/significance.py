"""Whether a difference between models could be noise. Every test is two-sided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.evaluation.predictions import Predictions

LEVEL = 0.05
CORRECTED_T = "corrected resampled t-test"
MCNEMAR = "exact McNemar test"
GROUP_SIGNS = "exact sign-flip test over groups"


@dataclass(frozen=True)
class Paired:
    test: str
    p: float
    lead: float  # Of the first over the second, as the test measured it. Only its sign compares across tests.


def paired_test(first: Predictions, second: Predictions) -> Paired:
    """The test that suits the splits, which the two must share."""
    if not (np.array_equal(first.bags, second.bags) and np.array_equal(first.splits, second.splits)):
        raise ValueError("A paired test needs predictions made on the same splits.")
    units = first.bags if first.groups is None else first.groups
    n_splits = len(first.train_sizes)
    one_unit_a_fold = (units == units[np.searchsorted(first.splits, first.splits)]).all()
    if n_splits > 1 and not one_unit_a_fold:
        differences = first.fold_accuracies - second.fold_accuracies
        # The same lead in every fold leaves no variance to judge it by, so bags are counted instead.
        if np.ptp(differences) > 1e-12 or not differences.any():
            p = corrected_t_test(differences, len(first.bags) / first.train_sizes.sum())
            return Paired(CORRECTED_T, p, float(differences.mean()))
    _, once = np.unique(first.bags, return_index=True)  # Repeats are not more bags.
    gains = first.right[once].astype(np.intp) - second.right[once]
    if first.groups is None:
        return Paired(MCNEMAR, mcnemar(int((gains > 0).sum()), int((gains < 0).sum())), float(gains.mean()))
    by_group = np.bincount(units[once], gains).astype(np.intp)
    return Paired(GROUP_SIGNS, sign_flip_test(by_group), float(gains.mean()))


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
