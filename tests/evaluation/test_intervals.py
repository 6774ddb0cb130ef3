import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from milrun.core.metrics import METRICS, auc_at, metrics_of
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Grades, Numbers, Survival
from milrun.evaluation import resampling
from milrun.evaluation.intervals import estimate, rates
from milrun.evaluation.left_out import left_out_values

EVERY_METRIC = [(kind, each.name) for kind in ("grades", "number", "survival") for each in metrics_of(kind)]
Z = stats.norm.ppf(0.975)


def width(made, name):
    found = estimate(made, METRICS[name])
    return found.high - found.low


def wilson(hits, count):
    return tuple(stats.binomtest(int(hits), int(count)).proportion_ci(method="wilson"))


def delong_error(made):
    high, low = (made.scores[made.labels == code, 1] for code in (1, 0))
    wins = (np.sign(high[:, None] - low) + 1) / 2
    return math.sqrt(wins.mean(axis=1).var(ddof=1) / len(high) + wins.mean(axis=0).var(ddof=1) / len(low))


def scored_without_each_unit(made, metric):
    return np.array([made.subset(made.units != unit).value(metric) for unit in range(made.n_units)])


@pytest.mark.parametrize(("kind", "name"), EVERY_METRIC)
@pytest.mark.parametrize("groups", [None, np.arange(40) ** 2 // 150], ids=["bags", "groups"])
def test_values_without_each_unit_equal_scoring_the_rest_afresh(tied, kind, name, groups):
    made, metric = tied(kind, n_folds=3, groups=groups, n_classes=2 if groups is None else 3), METRICS[name]
    expected = scored_without_each_unit(made, metric)
    assert left_out_values(metric, made, made.units, made.n_units) == pytest.approx(expected)


@pytest.mark.parametrize("correct", [0, 1, 85, 92])
def test_accuracy_on_a_test_set_has_wilsons_interval(predictions_from, correct):
    output = Output.from_margins(correct - 0.5 - np.arange(92))
    found = estimate(predictions_from(Classes(np.ones(92, dtype=int), 2), output), METRICS["accuracy"])
    assert (found.bounds, found.procedure.name) == (pytest.approx(wilson(correct, 92)), "Wilson's interval")


def test_five_folds_divide_wilsons_sample_by_nadeau_and_bengios_factor(predictions_from):
    output = Output.from_margins(71.5 - np.arange(90))
    made = predictions_from(Classes(np.ones(90, dtype=int), 2), output, np.arange(90) % 5)
    found = estimate(made, METRICS["accuracy"])
    assert found.bounds == pytest.approx(wilson(72 / 2.25, 90 / 2.25))
    assert found.procedure.name == "Wilson's interval, with Nadeau & Bengio's factor"
    assert [source.short for source in found.procedure.references] == ["Wilson 1927", "Nadeau & Bengio 2003"]


def test_grouped_accuracy_has_korn_and_graubards_effective_sample_size(predictions_from):
    from statsmodels.api import OLS
    from statsmodels.stats.proportion import proportion_confint

    rng, groups = np.random.default_rng(0), np.arange(160) // 4
    right = rng.normal(size=40)[groups] + rng.normal(size=160) > -1
    made = predictions_from(
        Classes(np.ones(160, dtype=int), 2), Output.from_margins(right - 0.5), None, groups
    )
    error = OLS(right * 1.0, np.ones(160)).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse[0]
    size = right.var() / error**2 * (Z / stats.t.ppf(0.975, 39)) ** 2
    expected = proportion_confint(right.mean() * size, size, method="wilson")
    assert 40 < size < 160 and estimate(made, METRICS["accuracy"]).bounds == pytest.approx(expected)


def test_balanced_accuracy_squares_and_adds_each_class_s_wilson_interval(tied):
    from statsmodels.stats.proportion import confint_proportions_2indep

    made = tied("classes", 45)
    found, false_alarms = (made.predicted[made.labels == code] for code in (1, 0))
    youden = confint_proportions_2indep(
        found.sum(), len(found), false_alarms.sum(), len(false_alarms), method="newcomb"
    )
    assert estimate(made, METRICS["balanced-accuracy"]).bounds == pytest.approx((np.array(youden) + 1) / 2)


def test_the_rates_have_wilsons_intervals(tied):
    made = tied("classes", 45)
    (tn, fp), (fn, tp) = np.bincount(2 * made.labels + made.predicted).reshape(2, 2)
    counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    found = rates(made)
    for name, (hits, misses) in counts.items():
        assert found[name].value == pytest.approx(hits / (hits + misses))
        assert found[name].bounds == pytest.approx(wilson(hits, hits + misses))
    assert list(rates(replace(made, output=Output.from_margins(-np.ones(45))))) == [
        "sensitivity", "specificity", "npv",
    ]  # fmt: skip


@pytest.mark.parametrize(("n_folds", "factor"), [(1, 1), (5, 2.25), (135, 1 + 135 / 134)])
def test_the_auc_has_delongs_interval(tied, n_folds, factor):
    made = tied("classes", 135, n_folds=n_folds)
    found, reach = estimate(made, METRICS["auc"]), Z * delong_error(made) * math.sqrt(factor)
    assert found.bounds == pytest.approx((found.value - reach, found.value + reach))
    assert found.procedure.name.startswith("DeLong's interval")


def test_a_perfect_auc_has_newcombes_interval(predictions_from):
    labels = (np.arange(30) < 10).astype(int)
    found = estimate(predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5)), METRICS["auc"])

    def z(auc):
        return (1 - auc) / math.sqrt(
            auc * (1 - auc) * (1 + 14 * ((1 - auc) / (2 - auc) + auc / (1 + auc))) / 200
        )

    assert found.bounds == pytest.approx((optimize.brentq(lambda auc: z(auc) - Z, 0.5, 0.999), 1))
    assert found.procedure.name == "Newcombe's score interval"


def test_one_positive_gives_an_auc_no_narrow_interval(predictions_from):
    labels = (np.arange(100) == 70).astype(int)
    made = predictions_from(Classes(labels, 2), Output.from_margins(np.arange(100.0)))
    assert estimate(made, METRICS["auc"]).low < 0.4


@pytest.mark.parametrize(
    ("kind", "name", "forward", "scale"),
    [
        ("number", "rmse", np.log, "log"),
        ("number", "r2", lambda r2: -np.log(1 - r2), "log"),
        ("number", "spearman", np.arctanh, "Fisher z"),
        ("grades", "kappa", np.arctanh, "Fisher z"),
    ],
)
def test_other_metrics_have_tukeys_interval_on_a_scale_without_bounds(tied, kind, name, forward, scale):
    made, metric = tied(kind, 60, n_classes=3, groups=np.arange(60) // 2), METRICS[name]
    found = estimate(made, metric)
    slope = (forward(found.value + 1e-6) - forward(found.value - 1e-6)) / 2e-6
    error = math.sqrt(29 / 30 * np.sum((scored_without_each_unit(made, metric) - found.value) ** 2))
    expected = stats.t.interval(0.95, 29, forward(found.value), slope * error)
    assert forward(np.array(found.bounds)) == pytest.approx(expected)
    assert found.procedure.name == f"Tukey's cluster jackknife interval on the {scale} scale"


def test_the_interval_of_heavy_tailed_errors_is_near_the_bootstraps(predictions_from):
    rng = np.random.default_rng(0)
    values, errors = rng.normal(size=128), rng.standard_t(4, 128) / 2
    made = predictions_from(Numbers(values), Output.from_values(values + errors))
    expected = stats.bootstrap(
        [errors], lambda e, axis: np.sqrt(np.mean(e**2, axis)), method="percentile", rng=rng
    )
    assert estimate(made, METRICS["rmse"]).bounds == pytest.approx(
        tuple(expected.confidence_interval), rel=0.05
    )
    drawn = estimate(made, METRICS["rmse"], bootstrap=True)
    assert drawn.bounds == pytest.approx(tuple(expected.confidence_interval), rel=0.02)
    assert drawn.procedure.name == "percentile bootstrap interval"
    assert estimate(replace(made), METRICS["rmse"], bootstrap=True) == drawn


def test_the_bootstrap_draws_patients_and_allows_for_cross_validation(tied):
    def spread(made):
        return np.ptp(estimate(made, METRICS["mae"], bootstrap=True).bounds)

    once = tied("number", groups=np.arange(40))
    assert spread(replace(once.subset(np.tile(np.arange(40), 3)), bags=np.arange(120))) == pytest.approx(
        spread(once)
    )
    folded = replace(once, splits=np.arange(40) % 5, train_sizes=np.full(5, 32))
    assert spread(folded) == pytest.approx(1.5 * spread(once))


@pytest.mark.parametrize(("kind", "name"), [("classes", "average-precision"), ("number", "spearman")])
def test_leaving_out_lots_gives_about_the_same_interval(tied, monkeypatch, kind, name):
    in_lots = width(tied(kind, 600), name)
    monkeypatch.setattr(resampling, "MOST_LOTS", 600)
    assert in_lots == pytest.approx(width(tied(kind, 600), name), rel=0.15)


@pytest.mark.parametrize(("kind", "name"), EVERY_METRIC)
def test_neither_repeats_nor_copies_within_a_group_add_patients(tied, kind, name):
    once = tied(kind, n_folds=4, groups=np.arange(40) // 2, seed=1)
    copies, copy = once.subset(np.tile(np.arange(40), 5)), np.arange(200) // 40
    repeated = replace(copies, repeats=copy, splits=copies.splits + 4 * copy)
    assert width(repeated, name) == pytest.approx(width(once, name))
    alone = tied(kind, n_folds=4, groups=np.arange(40), seed=1)
    copied = replace(alone.subset(np.tile(np.arange(40), 5)), bags=np.arange(200))
    assert width(copied, name) == pytest.approx(width(alone, name), rel=0.04)


@pytest.mark.parametrize("name", [metric.name for metric in metrics_of("grades")])
@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_perfect_score_on_twenty_bags_is_not_certain(predictions_from, monkeypatch, name, bootstrap):
    monkeypatch.setattr(resampling, "RESAMPLES", 100)
    labels = np.arange(20) % 2
    found = estimate(
        predictions_from(Grades(labels, 2), Output.from_margins(labels - 0.5)), METRICS[name], bootstrap
    )
    assert 0.6 < found.low < 0.9 and found.high == 1
    assert "bootstrap" not in found.procedure.name


def test_a_perfect_order_is_not_certain(predictions_from):
    values = np.arange(20) / 3
    made = predictions_from(Numbers(values), Output.from_values(values**2))
    assert 0.5 < estimate(made, METRICS["spearman"]).low < 0.9
    lives = predictions_from(Survival(values, np.arange(20) % 2 == 0), Output.from_values(-values))
    for metric in (METRICS["c-index"], auc_at(3)):
        assert estimate(lives, metric).bounds == pytest.approx(wilson(10, 10))


def test_an_auc_rests_on_the_rare_class(predictions_from):
    labels = (np.arange(1000) < 3).astype(int)
    made = predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5))
    assert estimate(made, METRICS["auc"]).low < 0.75


@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_intervals_of_errors_follow_the_unit_of_the_target(tied, unit):
    made = tied("number", n_folds=4)
    scaled = replace(
        made, target=Numbers(made.labels * unit), output=Output.from_values(made.predicted * unit)
    )
    assert width(scaled, "rmse") / unit == pytest.approx(width(made, "rmse"))
    assert width(scaled, "r2") == pytest.approx(width(made, "r2"))


@pytest.mark.parametrize(("kind", "name"), EVERY_METRIC)
def test_sites_held_out_in_turn_score_the_mean_of_the_sites(predictions_from, tied, kind, name):
    whole, metric, sites = tied(kind, 150, seed=1), METRICS[name], np.repeat([0, 1, 2], [30, 50, 70])
    made = predictions_from(whole.target, whole.output, sites, by_fold=True)
    parts = [estimate(made.subset(sites == site), metric) for site in range(3)]
    found = estimate(made, metric)
    assert found.value == pytest.approx(np.mean([part.value for part in parts]))
    independent = math.hypot(*(part.high - part.low for part in parts)) / 3
    assert found.high - found.low == pytest.approx(independent * math.sqrt(2.5), rel=0.15)
    alone = predictions_from(whole.target.subset(sites == 0), whole.output.subset(sites == 0))
    assert parts[0] == estimate(alone, metric)
    assert not made.leaves_one_out


def test_sites_keep_their_own_scales_and_one_without_a_score_is_left_out(predictions_from, tied):
    whole, sites = tied("classes", 90, seed=1), np.arange(90) // 30
    sites[np.flatnonzero(whole.labels == 0)[:2]] = 3
    margins = whole.scores[:, 1]
    plain, shifted = (
        estimate(
            predictions_from(whole.target, Output.from_margins(each), sites, by_fold=True), METRICS["auc"]
        )
        for each in (margins, margins + 5 * sites)
    )
    assert plain == shifted
    aucs = [whole.subset(sites == site).value(METRICS["auc"]) for site in range(3)]
    assert plain.value == pytest.approx(np.mean(aucs))


def test_a_near_perfect_auc_on_six_large_groups_is_clear_unless_their_bags_are_copies(predictions_from):
    labels, groups = np.arange(204) % 2, np.arange(204) // 34
    margins = 3.2 * labels + np.random.default_rng(0).normal(size=204)
    made = predictions_from(Classes(labels, 2), Output.from_margins(margins), groups % 5, groups)
    found = estimate(made, METRICS["auc"])
    assert found.procedure.name.startswith("Newcombe's") and 0.8 < found.low < found.value < 1
    copied = np.repeat([0.0, 1, 2, 3, 1.5, 5], 34)
    made = predictions_from(Classes(groups // 3, 2), Output.from_margins(copied), None, groups)
    assert estimate(made, METRICS["auc"]).low < 0.5
