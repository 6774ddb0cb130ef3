import math
from itertools import product

import numpy as np
import pytest

from milrun.evaluation import significance
from milrun.evaluation.significance import holm, mcnemar, paired_test, rank_test, sign_flip_test
from milrun.store.arrays import predictions_of


@pytest.fixture
def duel(make_run):
    """Tests two models, given the bags that each gets wrong."""

    def test(n_bags, first_wrong, second_wrong, folds=None, repeats=1, groups=None):
        labels = np.arange(n_bags) % 2
        runs = [
            make_run(labels, [labels ^ np.isin(range(n_bags), wrong)] * repeats, folds, groups=groups)
            for wrong in (first_wrong, second_wrong)
        ]
        return paired_test(*map(predictions_of, runs))

    return test


def test_k_fold_gets_the_corrected_t_test(duel):
    # Folds of 10 bags against 40 differ by 0.1, 0, 0.2, 0.1 and 0.1: mean 0.1, variance 0.005.
    result = duel(50, [], [0, 20, 21, 30, 40], np.arange(50) // 10)
    t = 0.1 / math.sqrt((1 / 5 + 10 / 40) * 0.005)
    sine = t / math.sqrt(t**2 + 4)  # Student's distribution has a closed form at 4 degrees of freedom.
    assert (result.test, result.lead) == (significance.CORRECTED_T, pytest.approx(0.1))
    assert result.p == pytest.approx(1 - 1.5 * sine + 0.5 * sine**3)


@pytest.mark.parametrize(
    ("folds", "repeats"),
    [(None, 1), (None, 5), ([0] * 20 + [-1] * 10, 1)],
    ids=["loo", "repeated", "test set"],
)
def test_bags_tested_singly_or_once_get_mcnemars_test(duel, folds, repeats):
    result = duel(30, [0, 1, 15], [*range(2, 10), 15], folds, repeats)
    assert (result.test, result.p) == (significance.MCNEMAR, pytest.approx(2 * (1 + 10 + 45) / 2**10))


def test_two_groups_are_no_evidence_however_many_bags_they_hold(duel):
    folds = np.arange(60) // 10
    result = duel(60, [], range(20), folds, groups=[f"p{fold}" for fold in folds])
    assert (result.test, result.p) == (significance.GROUP_SIGNS, 0.5)


@pytest.mark.parametrize("folds", [None, np.arange(20) // 5])
def test_identical_predictions_give_one(duel, folds):
    assert duel(20, [3, 7], [3, 7], folds).p == 1


def test_the_same_small_lead_in_every_fold_is_not_certain(duel):
    assert duel(20, [], [0, 10], np.arange(20) // 10).p == 0.5


def test_other_splits_are_refused(make_run):
    runs = [make_run([0, 1, 0, 1], [0, 1, 0, 1], folds) for folds in ([0, 0, 1, 1], [0, 1, 1, 0])]
    with pytest.raises(ValueError, match="same splits"):
        paired_test(*map(predictions_of, runs))


@pytest.mark.parametrize("seed", range(5))
def test_sign_flips_equal_enumeration(seed):
    gains = np.random.default_rng(seed).integers(-3, 5, 9)
    sums = np.array(list(product([-1, 1], repeat=9))) @ gains
    assert sign_flip_test(gains) == pytest.approx(np.mean(abs(sums) >= abs(gains.sum())))
    assert sign_flip_test(np.sign(gains)) == pytest.approx(mcnemar(sum(gains > 0), sum(gains < 0)))


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.2, 0.01], family=10) == pytest.approx([1, 0.1])


def test_friedman():
    ranks = rank_test(np.array([[3, 2, 1], [3, 2, 1], [3, 1, 2], [2, 3, 1]]) / 4)
    assert ranks.means == [1.25, 2, 2.75]
    # 12 x 4 / (3 x 4) x (0.75^2 + 0 + 0.75^2) = 4.5, on 2 degrees of freedom.
    assert ranks.p == pytest.approx(math.exp(-4.5 / 2))
    assert ranks.critical_difference == pytest.approx(
        2.343 * math.sqrt(12 / 24), abs=1e-3
    )  # Tabled q, k = 3.


def test_two_models_get_wilcoxons_test_and_ties_everywhere_give_one():
    ranks = rank_test(np.column_stack([np.arange(1, 7) / 10, np.zeros(6)]))
    assert (ranks.test, ranks.p) == ("Wilcoxon's signed-rank test", pytest.approx(2 / 2**6))
    assert rank_test(np.ones((3, 3))).p == rank_test(np.ones((3, 2))).p == 1
