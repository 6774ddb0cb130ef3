import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from milrun.core.metrics import METRICS
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers
from milrun.core.tasks import METRIC_NAMES
from milrun.evaluation import significance
from milrun.evaluation.significance import holm, mcnemar, paired_test, rank_test, sign_flip_test


@pytest.fixture
def duel(predictions_from):
    """Tests two models' accuracy, given the bags that each gets wrong. With no folds, by leave-one-out."""

    def test(n_bags, first_wrong, second_wrong, folds=None, repeats=1, groups=None):
        labels, folds = (
            np.arange(n_bags) % 2,
            np.tile(range(n_bags) if folds is None else folds, (repeats, 1)),
        )
        called = (
            np.tile(labels ^ np.isin(range(n_bags), wrong), repeats) for wrong in (first_wrong, second_wrong)
        )
        outputs = (Output.from_margins(each - 0.5) for each in called)
        return paired_test(
            *(predictions_from(Classes(labels, 2), output, folds, groups) for output in outputs)
        )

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
    [(None, 1), (None, 5), ([0] * 30, 1)],
    ids=["loo", "repeated", "test set"],
)
def test_bags_tested_singly_or_once_get_mcnemars_test(duel, folds, repeats):
    result = duel(30, [0, 1, 15], [*range(2, 10), 15], folds, repeats)
    assert (result.test, result.p) == (significance.MCNEMAR, pytest.approx(2 * (1 + 10 + 45) / 2**10))


def test_two_groups_are_no_evidence_however_many_bags_they_hold(duel):
    folds = np.arange(60) // 10
    result = duel(60, [], range(20), folds, groups=folds)
    assert (result.test, result.p) == (significance.GROUP_SIGNS, 0.5)


@pytest.mark.parametrize("folds", [None, np.arange(20) // 5])
def test_identical_predictions_give_one(duel, folds):
    assert duel(20, [3, 7], [3, 7], folds).p == 1


def test_the_same_small_lead_in_every_fold_is_not_certain(duel):
    assert duel(20, [], [0, 10], np.arange(20) // 10).p == 0.5


def test_other_splits_are_refused(tied):
    with pytest.raises(ValueError, match="same splits"):
        paired_test(tied("classes", n_folds=2), tied("classes", n_folds=4))


def test_the_auc_on_a_test_set_gets_delongs_test(tied):
    first, second = tied("classes", seed=0), tied("classes", seed=1)
    positive = first.labels == 1
    wins = [np.sign(m.scores[positive, 1, None] - m.scores[~positive, 1]) / 2 for m in (first, second)]
    gains = wins[0] - wins[1]
    error = math.sqrt(sum(gains.mean(axis=axis).var(ddof=1) / 20 for axis in (0, 1)))
    result = paired_test(first, second, METRICS["auc"])
    assert (result.test, result.lead) == (significance.DELONG, pytest.approx(gains.mean()))
    assert result.p == pytest.approx(2 * stats.t.sf(abs(gains.mean()) / error, 38))


@pytest.mark.parametrize(("task", "name"), [("classes", "auc"), ("number", "mae"), ("survival", "c-index")])
def test_folds_get_the_corrected_t_test_on_their_own_scores(tied, task, name):
    first, second = (tied(task, 80, n_folds=4, repeats=3, seed=seed) for seed in (0, 1))
    metric = METRICS[name]
    gains = np.array([first.subset(f).value(metric) - second.subset(f).value(metric) for f in first.folds])
    t = gains.mean() / math.sqrt((1 / 12 + 1 / 3) * gains.var(ddof=1))
    result = paired_test(first, second, metric)
    assert (result.test, result.p) == (significance.CORRECTED_T, pytest.approx(2 * stats.t.sf(abs(t), 11)))


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in METRIC_NAMES for name in METRIC_NAMES[task]]
)
@pytest.mark.parametrize("n_folds", [1, 5, 100], ids=["test set", "5-fold", "folds of two"])
def test_the_better_model_leads_whichever_way_the_metric_runs(tied, task, name, n_folds):
    made, metric = tied(task, 200, n_folds=n_folds), METRICS[name]
    ahead, behind = paired_test(made, made.baseline(), metric), paired_test(made.baseline(), made, metric)
    assert ahead.lead == -behind.lead > 0
    assert ahead.p == behind.p < 0.05
    assert paired_test(made, made, metric).p == 1


def test_five_folds_can_show_a_wide_lead(predictions_from):
    labels, folds = np.arange(80) % 2, np.arange(80) % 5
    outputs = map(Output.from_margins, (labels - 0.5, np.random.default_rng(0).normal(size=80)))
    perfect, noise = (predictions_from(Classes(labels, 2), output, folds) for output in outputs)
    assert paired_test(perfect, noise, METRICS["auc"]).p < 0.001


def test_one_failed_fit_of_five_is_no_difference_however_many_bags_it_spoils(predictions_from):
    values, folds = np.random.default_rng(0).normal(size=1000), np.arange(1000) % 5
    outputs = map(Output.from_values, (0.9 * values, np.where(folds == 0, 0, 0.9 * values)))
    steady, failed_once = (predictions_from(Numbers(values), output, folds) for output in outputs)
    assert paired_test(steady, failed_once).p > 0.2


def test_folds_with_no_positive_still_count(predictions_from):
    labels = np.isin(np.arange(100), [0, 1, 2, 3, 4, 5, 10, 11]).astype(int)
    made = predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5), np.arange(100) % 10)
    result = paired_test(made, made.baseline(), METRICS["auc"])
    assert (result.test, result.lead) == (f"corrected {significance.DELONG}", 0.5)
    assert 1e-5 < result.p < 0.01


def test_a_random_order_does_not_beat_a_constant_by_average_precision(predictions_from):
    rng = np.random.default_rng(0)
    target, folds = Classes((np.arange(2000) < 100).astype(int), 2), np.arange(2000) % 100
    made = predictions_from(target, Output.from_margins(rng.normal(size=2000)), folds)
    assert paired_test(made, made.baseline(), METRICS["average-precision"]).p > 0.05


def test_three_lucky_positives_do_not_show_a_balanced_accuracy(predictions_from):
    labels, calls_most_positive = (np.arange(500) < 3).astype(int), 399.5 - np.arange(500)
    made = predictions_from(Classes(labels, 2), Output.from_margins(calls_most_positive))
    assert paired_test(made, made.baseline(), METRICS["balanced-accuracy"]).p > 0.2


def test_the_unit_of_the_target_does_not_change_p(tied):
    made = tied("number", n_folds=4)
    tiny = replace(made, target=Numbers(made.labels / 1e9), output=Output.from_values(made.predicted / 1e9))
    assert paired_test(tiny, tiny.baseline()).p == pytest.approx(paired_test(made, made.baseline()).p)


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


def test_five_wins_and_a_tie_give_the_exact_p():
    assert rank_test(np.column_stack([np.arange(6) / 10, np.zeros(6)])).p == 0.0625


def test_wilcoxons_test_with_tied_differences_equals_enumeration():
    differences = np.array([0.1, -0.1, 0.3, 0.3, 0.3, -0.2, 0.5, 0.7])
    ranks = stats.rankdata(abs(differences)) * np.sign(differences)
    sums = np.array(list(product([-1, 1], repeat=8))) @ ranks
    result = rank_test(np.column_stack([0.2 + differences, np.full(8, 0.2)]))
    assert result.p == pytest.approx(np.mean(abs(sums) >= abs(ranks.sum())))
