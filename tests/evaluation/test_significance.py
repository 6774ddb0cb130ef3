import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

from milrun.core.metrics import METRICS, metrics_of
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers
from milrun.evaluation import resampling
from milrun.evaluation.intervals import estimate
from milrun.evaluation.significance import (
    benjamini_hochberg,
    holm,
    paired_test,
    permutation_p,
    rank_test,
)

EVERY_METRIC = [(kind, each.name) for kind in ("grades", "number", "survival") for each in metrics_of(kind)]
Z = stats.norm.ppf(0.975)


@pytest.fixture
def duel(predictions_from):
    """Tests two models' accuracy, given the bags that each gets wrong. With no folds, on a test set."""

    def test(n_bags, first_wrong, second_wrong, folds=None, repeats=1, groups=None):
        labels = np.arange(n_bags) % 2
        folds = None if folds is None else np.tile(folds, (repeats, 1))
        called = (
            np.tile(labels ^ np.isin(range(n_bags), wrong), repeats) for wrong in (first_wrong, second_wrong)
        )
        outputs = (Output.from_margins(each - 0.5) for each in called)
        return paired_test(
            *(predictions_from(Classes(labels, 2), output, folds, groups) for output in outputs)
        )

    return test


@pytest.mark.parametrize(("won", "lost"), [(8, 2), (1, 0), (0, 5), (3, 3)])
def test_accuracies_on_a_test_set_get_mcnemars_p_and_tangos_interval(duel, won, lost):
    from statsmodels.stats.contingency_tables import mcnemar

    result = duel(30, [29, *range(lost)], [29, *range(10, 10 + won)])
    assert (result.procedure.name, result.difference) == (
        "Tango's score test",
        pytest.approx((won - lost) / 30),
    )
    assert result.p == pytest.approx(mcnemar([[1, won], [lost, 1]], exact=False, correction=False).pvalue)

    def score_statistic(truth):
        def surprise(only_second):
            chances = [only_second + truth, only_second, 1 - 2 * only_second - truth]
            return -np.log(chances) @ [won, lost, 30 - won - lost]

        limits = max(0, -truth), (1 - truth) / 2
        likeliest = optimize.minimize_scalar(surprise, bounds=limits, options={"xatol": 1e-12}).x
        return (won - lost - 30 * truth) / math.sqrt(30 * (2 * likeliest + truth * (1 - truth)))

    assert [score_statistic(result.low), score_statistic(result.high)] == pytest.approx([Z, -Z], rel=1e-4)


@pytest.mark.parametrize("repeats", [1, 5])
def test_cross_validation_adds_only_nadeau_and_bengios_factor(duel, repeats):
    result = duel(50, [0, 1], range(2, 14), np.arange(50) % 5, repeats)
    assert result.procedure.name == "Tango's score test, with Nadeau & Bengio's factor"
    assert result.p == pytest.approx(stats.chi2.sf(10**2 / 14 / 2.25, 1))


def test_two_groups_are_no_evidence_however_many_bags_they_hold(duel):
    result = duel(60, [], range(20), groups=np.arange(60) // 10)
    assert result.procedure.name == "Tango's score test, with Rao & Scott's design effect"
    assert result.p == pytest.approx(stats.chi2.sf(2, 1))


@pytest.mark.parametrize("folds", [None, np.arange(20) // 5])
def test_identical_predictions_give_one(duel, folds):
    result = duel(20, [3, 7], [3, 7], folds)
    assert result.p == 1 and result.low < 0 < result.high


def test_other_splits_are_refused(tied):
    with pytest.raises(ValueError, match="same splits"):
        paired_test(tied("classes", n_folds=2), tied("classes", n_folds=4))


@pytest.mark.parametrize(
    ("n_folds", "factor", "name"),
    [(1, 1, "DeLong's test"), (5, 2.25, "DeLong's test, with Nadeau & Bengio's factor")],
)
def test_a_test_that_is_called_delongs_is_delongs(tied, n_folds, factor, name):
    first, second = (tied("classes", 120, n_folds=n_folds, seed=seed) for seed in (1, 2))
    positive = first.labels == 1
    for rival in (second, first.baseline()):
        wins = [np.sign(m.scores[positive, 1, None] - m.scores[~positive, 1]) / 2 for m in (first, rival)]
        gains = wins[0] - wins[1]
        error = math.sqrt(factor * sum(gains.mean(axis=axis).var(ddof=1) / 60 for axis in (0, 1)))
        result = paired_test(first, rival, METRICS["auc"])
        assert (result.procedure.name, result.difference) == (name, pytest.approx(gains.mean()))
        assert result.p == pytest.approx(2 * stats.norm.sf(abs(gains.mean()) / error))
        assert (result.low, result.high) == pytest.approx(stats.norm.interval(0.95, gains.mean(), error))


def test_a_perfect_auc_against_chance_gets_mann_and_whitneys_p_under_newcombes_name(predictions_from):
    labels, margins = (np.arange(30) >= 20).astype(int), np.arange(30.0)
    made = predictions_from(Classes(labels, 2), Output.from_margins(margins))
    result = paired_test(made, made.baseline(), METRICS["auc"])
    expected = stats.mannwhitneyu(margins[20:], margins[:20], use_continuity=False, method="asymptotic")
    assert (result.procedure.name, result.p) == ("Newcombe's score test", pytest.approx(expected.pvalue))


def test_the_jackknife_of_two_mean_errors_is_the_paired_t_test(tied):
    first, second = tied("number", seed=0), tied("number", seed=1)
    expected = stats.ttest_rel(*(abs(made.labels - made.predicted) for made in (first, second)))
    result = paired_test(first, second, METRICS["mae"])
    assert (result.p, result.low, result.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert result.lead == -result.difference


@pytest.mark.parametrize(("kind", "name"), EVERY_METRIC)
@pytest.mark.parametrize("n_folds", [1, 5, 100], ids=["test set", "5-fold", "folds of two"])
def test_the_better_model_leads_whichever_way_the_metric_runs(tied, kind, name, n_folds):
    made, metric = tied(kind, 200, n_folds=n_folds), METRICS[name]
    ahead, behind = paired_test(made, made.baseline(), metric), paired_test(made.baseline(), made, metric)
    assert ahead.lead == -behind.lead > 0
    assert (ahead.low, ahead.high) == pytest.approx((-behind.high, -behind.low))
    assert ahead.p == behind.p < 0.05
    assert paired_test(made, made, metric).p == 1


@pytest.mark.parametrize(("kind", "name"), EVERY_METRIC)
def test_p_is_below_the_level_exactly_when_the_interval_leaves_out_zero(tied, monkeypatch, kind, name):
    monkeypatch.setattr(resampling, "RESAMPLES", 80)
    metric, verdicts = METRICS[name], set()
    designs = [
        {},
        {"n_folds": 3, "repeats": 2, "groups": np.arange(60) // 2},
        {"n_folds": 2, "by_fold": True},
    ]
    for design, size, bootstrap in [
        *product(designs, (6, 12, 25, 60), [False]),
        ({}, 30, True),
        ({}, 60, True),
    ]:
        first, second = (tied(kind, 60, seed=seed, **design) for seed in (0, 1))
        second = replace(second, output=second.output.subset(np.roll(np.arange(len(second.bags)), size)))
        first, second = first.subset(first.bags < size), second.subset(second.bags < size)
        for rival in (second, first.baseline(metric)):
            result = paired_test(first, rival, metric, bootstrap)
            verdicts.add(significant := result.p < 0.05)
            assert significant == (result.low is not None and not result.low <= 0 <= result.high)
        if metric.unit != "target" and not bootstrap and (found := estimate(first, metric)):
            assert significant == (not found.low <= rival.value(metric) <= found.high)
    assert verdicts == {False, True}


def test_percentiles_and_their_p_agree_at_the_very_edge():
    for below in range(45, 55):
        percentiles = resampling.Percentiles(np.arange(2000) - below + 0.5)
        assert (percentiles.p(0) < 0.05) == (percentiles.limits(0.05)[0] > 0) == (below < 50)


def test_five_folds_show_that_a_perfect_auc_beats_noise_on_forty_bags(predictions_from):
    labels, folds = np.arange(40) % 2, np.arange(40) % 5
    outputs = map(Output.from_margins, (labels - 0.5, np.random.default_rng(3).normal(size=40) + labels / 4))
    perfect, noise = (predictions_from(Classes(labels, 2), output, folds) for output in outputs)
    assert 0.45 < noise.value(METRICS["auc"]) < 0.6
    assert paired_test(perfect, noise, METRICS["auc"]).p < 0.005


def test_five_folds_show_that_34_of_45_beats_a_third(predictions_from):
    labels = np.arange(45) % 3
    output = Output.from_votes(np.eye(3)[(labels + (np.arange(45) >= 34)) % 3])
    made = predictions_from(Classes(labels, 3), output, np.arange(45) % 5)
    assert paired_test(made, made.baseline(), METRICS["accuracy"]).p < 0.001


def test_three_lucky_positives_do_not_show_a_balanced_accuracy(predictions_from):
    labels, calls_most_positive = (np.arange(500) < 3).astype(int), 399.5 - np.arange(500)
    made = predictions_from(Classes(labels, 2), Output.from_margins(calls_most_positive))
    assert paired_test(made, made.baseline(), METRICS["balanced-accuracy"]).p > 0.2


def test_the_unit_of_the_target_does_not_change_p(tied):
    made = tied("number", n_folds=4)
    tiny = replace(made, target=Numbers(made.labels / 1e9), output=Output.from_values(made.predicted / 1e9))
    assert paired_test(tiny, tiny.baseline()).p == pytest.approx(paired_test(made, made.baseline()).p)


def test_the_permutation_p_counts_ties_and_the_real_fit():
    shuffled = [0.5, 0.1 + 0.2, 0.2, None, math.nan]
    assert (
        permutation_p(0.3, shuffled, METRICS["auc"]) == permutation_p(0.3, shuffled, METRICS["rmse"]) == 3 / 4
    )
    assert permutation_p(0.9, shuffled, METRICS["auc"]) == 1 / 4


def test_corrections_for_many_tests_equal_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p_values = (np.random.default_rng(0).random(30) ** 3).round(2)
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert benjamini_hochberg(p_values) == pytest.approx(stats.false_discovery_control(p_values))
    assert holm([0.2, 0.01], family=10) == pytest.approx([1, 0.1])
    assert benjamini_hochberg([]) == []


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
    assert (ranks.procedure.name, ranks.p) == ("Wilcoxon's signed-rank test", pytest.approx(2 / 2**6))
    assert rank_test(np.ones((3, 3))).p == rank_test(np.ones((3, 2))).p == 1


def test_five_wins_and_a_tie_give_the_exact_p():
    assert rank_test(np.column_stack([np.arange(6) / 10, np.zeros(6)])).p == 0.0625


def test_wilcoxons_test_with_tied_differences_equals_enumeration():
    differences = np.array([0.1, -0.1, 0.3, 0.3, 0.3, -0.2, 0.5, 0.7])
    ranks = stats.rankdata(abs(differences)) * np.sign(differences)
    sums = np.array(list(product([-1, 1], repeat=8))) @ ranks
    result = rank_test(np.column_stack([0.2 + differences, np.full(8, 0.2)]))
    assert result.p == pytest.approx(np.mean(abs(sums) >= abs(ranks.sum())))


def test_a_handful_of_bags_show_nothing_even_by_the_bootstrap(predictions_from):
    values = np.array([0.5, 1.5, 2.5])
    made = predictions_from(Numbers(values), Output.from_values(values + np.array([0.1, 0.2, 0.4])))
    worse = replace(made, output=Output.from_values(values + np.array([0.2, 0.9, 3])))
    assert paired_test(made, worse, METRICS["mae"], bootstrap=True).p > 0.05
    missed = predictions_from(Classes(np.ones(1, dtype=int), 2), Output.from_margins(-np.ones(1)))
    assert paired_test(missed, missed.baseline()).p > 0.05
