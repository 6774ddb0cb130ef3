from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from milrun.core.metrics import METRICS
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers
from milrun.core.tasks import METRIC_NAMES
from milrun.evaluation import jackknife as jackknives
from milrun.evaluation.intervals import interval
from milrun.evaluation.jackknife import jackknife
from milrun.evaluation.left_out import LEFT_OUT

EVERY_METRIC = [(task, name) for task, names in METRIC_NAMES.items() for name in names]


def width(made, name):
    low, high = interval(made, METRICS[name])
    return high - low


@pytest.mark.parametrize(("task", "name"), EVERY_METRIC)
@pytest.mark.parametrize("groups", [None, np.arange(40) ** 2 // 150], ids=["bags", "groups"])
def test_values_without_each_unit_equal_scoring_the_rest_afresh(tied, task, name, groups):
    made = tied(task, n_folds=3, groups=groups, n_classes=2 if groups is None else 3)
    expected = [made.subset(made.units != unit).value(METRICS[name]) for unit in range(made.n_units)]
    assert LEFT_OUT[name](made, made.units, made.n_units) == pytest.approx(expected)


def test_the_aucs_variance_is_delongs(tied):
    made = tied("classes", 45)
    high, low = (made.scores[made.labels == code, 1] for code in (1, 0))
    wins = (np.sign(high[:, None] - low) + 1) / 2
    expected = wins.mean(axis=1).var(ddof=1) / len(high) + wins.mean(axis=0).var(ddof=1) / len(low)
    assert jackknife(made, METRICS["auc"]).variance == pytest.approx(expected)


@pytest.mark.parametrize(("task", "name"), [("classes", "average-precision"), ("number", "spearman")])
def test_leaving_out_lots_gives_about_the_same_interval(tied, monkeypatch, task, name):
    in_lots = width(tied(task, 600), name)
    monkeypatch.setattr(jackknives, "MOST_LOTS", 600)
    assert in_lots == pytest.approx(width(tied(task, 600), name), rel=0.15)


@pytest.mark.parametrize("correct", [0, 1, 85, 92])
@pytest.mark.parametrize("folds", [None, np.arange(92) % 10])
def test_accuracy_without_groups_has_wilsons_interval(predictions_from, correct, folds):
    output = Output.from_margins(correct - 0.5 - np.arange(92))
    made = predictions_from(Classes(np.ones(92, dtype=int), 2), output, folds)
    expected = binomtest(correct, 92).proportion_ci(method="wilson")
    assert interval(made, METRICS["accuracy"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("task", "name"), EVERY_METRIC)
def test_neither_repeats_nor_copies_within_a_group_add_patients(tied, task, name):
    once = tied(task, n_folds=4, groups=np.arange(40) // 2)
    copies, copy = once.subset(np.tile(np.arange(40), 5)), np.arange(200) // 40
    repeated = replace(copies, repeats=copy, splits=copies.splits + 4 * copy)
    assert width(repeated, name) == pytest.approx(width(once, name))
    assert width(replace(copies, bags=np.arange(200)), name) == pytest.approx(width(once, name))


@pytest.mark.parametrize("name", METRIC_NAMES["classes"])
def test_a_perfect_score_on_twenty_bags_is_not_certain(predictions_from, name):
    labels = np.arange(20) % 2
    low, high = interval(
        predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5)), METRICS[name]
    )
    assert 0.7 < low < 0.9 and high == 1


def test_a_perfect_order_is_not_certain(predictions_from):
    values = np.arange(20) / 3
    made = predictions_from(Numbers(values), Output.from_values(values**2))
    assert 0.5 < interval(made, METRICS["spearman"])[0] < 0.9


def test_an_auc_rests_on_the_rare_class(predictions_from):
    labels = (np.arange(1000) < 3).astype(int)
    made = predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5))
    assert interval(made, METRICS["auc"])[0] < 0.75


@pytest.mark.parametrize("unit", [1e-15, 1e12])
def test_intervals_of_errors_follow_the_unit_of_the_target(tied, unit):
    made = tied("number", n_folds=4)
    scaled = replace(
        made, target=Numbers(made.labels * unit), output=Output.from_values(made.predicted * unit)
    )
    assert width(scaled, "rmse") / unit == pytest.approx(width(made, "rmse"))
    assert width(scaled, "r2") == pytest.approx(width(made, "r2"))
