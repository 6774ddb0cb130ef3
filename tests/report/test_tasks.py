"""Reports by any metric, for classes, numbers and survival."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from milrun.core.errors import UserError
from milrun.evaluation.instances import sketch
from milrun.report.options import Options
from milrun.report.render.formats import FORMATS
from milrun.report.rows.predictions import prediction_rows
from milrun.report.views import sweep_document
from milrun.store.records import InstanceScores, Sweep


def only(sweep, data):
    return replace(sweep, runs=[run for run in sweep.runs if run.data.name == data])


def report(sweep, **options):
    return json.loads(sweep_document(sweep, "json", options=Options(**options)))


def by_repeat(sweep, function, *columns, **wanted):
    """A score from the rows of `--predictions`, averaged over the repeats."""
    rows = prediction_rows(sweep, Options(by="site")).records()
    rows = [row for row in rows if wanted.items() <= row.items()]
    parts = [
        [[row[name] for row in rows if row["repeat"] == repeat] for name in columns] for repeat in (1, 2)
    ]
    return np.mean([function(*part) for part in parts])


@pytest.mark.parametrize(
    ("data", "metric", "best"),
    [
        ("kinds", "auc", "highest AUC"),
        ("kinds", "average-precision", "highest average precision"),
        ("kinds", "balanced-accuracy", "highest balanced accuracy"),
        ("amounts", "rmse", "lowest RMSE"),
        ("amounts", "mae", "lowest MAE"),
        ("amounts", "r2", "highest R²"),
        ("amounts", "spearman", "highest Spearman"),
        ("times", "c-index", "highest C-index"),
    ],
)
def test_the_metric_drives_the_ranking_the_interval_and_the_verdict(study, data, metric, best):
    result, name = report(only(study, data), metric=metric), metric.replace("-", "_")
    poor, good = result["rows"]
    assert (good["place"], poor["place"], good["ranked_by"]) == (1, 2, metric)
    assert good[f"{name}_low"] <= good[name] <= good[f"{name}_high"]
    assert result["verdicts"][0].startswith(f"good has the {best}")
    assert "It beats the" in result["verdicts"][0]
    assert "by -" not in result["verdicts"][0]
    assert ("It is better than poor" in result["verdicts"][0]) == (poor["p_holm"] < 0.05)


def test_another_metric_can_reverse_the_order(make_valued_run):
    truth, folds = np.arange(40.0), np.arange(40) % 4
    shifted = make_valued_run(truth, truth + 9, folds, model="shifted")
    noisy = make_valued_run(truth, truth + 4 * (-1) ** np.arange(40), folds, model="noisy")
    sweep = Sweep("toy", "", [shifted, noisy], [])
    assert [row["place"] for row in report(sweep)["rows"]] == [2, 1]
    assert [row["place"] for row in report(sweep, metric="spearman")["rows"]] == [1, 2]


def test_scores_agree_with_scikit_learn_on_the_predictions(study):
    rows = {row["dataset"]: row for row in report(study)["rows"] if row["model"] == "poor"}
    kinds, amounts = ({"dataset": name, "model": "poor"} for name in ("kinds", "amounts"))

    def recall(label):
        return lambda true, called: 100 * metrics.recall_score(true, called, pos_label=label)

    expected = {
        "auc": by_repeat(study, metrics.roc_auc_score, "label", "score_b", **kinds),
        "sensitivity": by_repeat(study, recall("b"), "label", "predicted", **kinds),
        "specificity": by_repeat(study, recall("a"), "label", "predicted", **kinds),
    }
    assert {name: rows["kinds"][name] for name in expected} == pytest.approx(expected)
    assert rows["amounts"]["r2"] == pytest.approx(
        by_repeat(study, metrics.r2_score, "label", "predicted", **amounts)
    )
    assert (rows["amounts"]["accuracy"], rows["kinds"]["rmse"], rows["times"]["auc"]) == (None, None, None)


def test_a_sweep_of_several_tasks_is_ranked_by_each_ones_metric(study):
    result = report(study, metric="mae")
    assert [row["ranked_by"] for row in result["rows"][:3]] == ["auc", "mae", "c-index"]
    assert result["ranks"]["means"] == {"good": 1, "poor": 2}
    assert "amounts, RMSE" in sweep_document(study, "text")


def test_units_do_not_weigh_a_data_set_across_data_sets(make_valued_run):
    truth, folds = np.arange(20.0), np.arange(20) % 4

    def p_value(unit):
        runs = [
            make_valued_run(size * truth, size * (truth + error), folds, model=model, data=f"d{n}")
            for n, size in enumerate([unit, 1, 1, 1, 1, 1, 1])
            for model, error in (("a", 1), ("b", 1 + n if n else 0.5))
        ]
        return report(Sweep("toy", "", runs, []))["ranks"]["p"]

    assert p_value(1e-3) == p_value(1e3)


def test_each_subgroup_is_scored_on_its_own_bags(study):
    sweep = only(study, "kinds")
    rows = report(sweep, by="SITE")["rows"]
    assert [(row["model"], row["SITE"], row["bags"]) for row in rows[:2]] == [
        ("poor", "north", 40),
        ("poor", "south", 80),
    ]
    north = by_repeat(sweep, metrics.roc_auc_score, "label", "score", model="poor", site="north")
    assert rows[0]["auc_low"] < rows[0]["auc"] == pytest.approx(north)
    with pytest.raises(UserError, match=r"no column 'sex' for this data set\. It has site\..*run the sweep"):
        report(sweep, by="sex")


@pytest.mark.parametrize("fmt", [fmt for fmt in FORMATS if fmt != "html"])
def test_a_subgroup_of_one_bag_has_empty_scores(study, fmt):
    about = replace(study.about["kinds"], columns={"site": ["lone"] + [""] * 119})
    text = sweep_document(
        replace(study, about=dict.fromkeys(study.about, about)), fmt, options=Options(by="site")
    )
    assert "lone" in text
    assert "nan" not in text.lower()


def test_survival_predictions_have_the_time_the_event_and_the_risk(study):
    table, run = prediction_rows(only(study, "times")), study.runs[2]
    first, bag = table.records()[0], run.folds[0].bags[0]
    assert "label" not in table.header
    assert (first["time"], first["event"]) == (run.data.values[bag], run.data.events[bag])
    assert (first["score"], first["group"]) == (run.folds[0].predicted[0], f"p{bag // 2}")


def test_the_instance_auc_is_pooled_within_a_repeat(study):
    rng, run = np.random.default_rng(0), study.runs[0]
    # Each fold has its own offset, so that pooling and a mean over folds differ.
    scores = [[rng.normal(fold.fold + label, size=9) for label in (0, 1)] for fold in run.folds]
    folds = [
        replace(fold, instances=[InstanceScores(*sketch(part)) for part in by_label])
        for fold, by_label in zip(run.folds, scores, strict=True)
    ]
    text = sweep_document(Sweep("toy", "", [replace(run, folds=folds)], []), "csv")
    expected = [
        metrics.roc_auc_score(np.tile(np.repeat([0, 1], 9), 5), part) for part in np.reshape(scores, (2, -1))
    ]
    assert float(next(csv.DictReader(io.StringIO(text)))["instance_auc"]) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (Options(metric="rmse"), "does not score classes"),
        (Options(metric="aucc"), "Did you mean 'auc'"),
        (Options(names={"god": "Ours"}), "Did you mean 'good'"),
        (Options(names={"good": "poor"}), "two models 'poor'"),
    ],
)
def test_options_that_do_not_fit_the_sweep_are_refused(study, options, words):
    with pytest.raises(UserError, match=words):
        options.check(only(study, "kinds"))
