"""What a report says before a score is trusted."""

import json
from dataclasses import replace

import numpy as np
import pytest

from milrun.cli.sweep_reports import render_comparison
from milrun.report.options import Options
from milrun.report.render.formats import FORMATS
from milrun.report.rows.predictions import prediction_rows
from milrun.store.records import Sweep

LABELS, FOLDS = np.arange(60) % 2, np.arange(60) // 12


def report(*runs, fmt="json", **options):
    text = render_comparison(Sweep("toy", "", list(runs), []), fmt, details=True, options=Options(**options))
    return json.loads(text) if fmt == "json" else " ".join(text.split())


@pytest.mark.parametrize("fmt", FORMATS)
def test_every_format_has_the_skipped_bags_and_the_audit(study, fmt, capsys):
    text = render_comparison(replace(study, runs=study.runs[1:2]), fmt)
    text = " ".join((capsys.readouterr().err if fmt == "csv" else text).split())
    assert "Skipped 2 bags" in text
    assert "Warning: The site gives" in text or json.loads(text)["warnings"] == study.about["times"].warnings


def test_the_predictions_have_them_too(study):
    table = prediction_rows(study)
    assert "times: Skipped 2 bags: x and y." in table.notes
    assert "kinds: The site gives the label away." in table.warnings


@pytest.mark.parametrize("models", ["gbc", "gbc,mean-linear"])
def test_identical_bags_get_no_verdict_under_leave_one_out(cli, tmp_path, models):
    rows = "".join(f"b{bag},{bag % 2},0,1\nb{bag},{bag % 2},1,0\n" for bag in range(24))
    (tmp_path / "same.csv").write_text("bag,label,x,y\n" + rows)
    (tmp_path / "same.yaml").write_text(f"{{dataset: same.csv, model: [{models}], cv: leave-one-out}}")
    cli("sweep", "same.yaml", "-j", 1)
    result = json.loads(cli("report", "--sweep", "same", "--format", "json").stdout)
    assert result["verdicts"][0].startswith("There is no verdict")
    assert any("leave-one-out" in text and "training minority" in text for text in result["warnings"])
    assert {row["p_value"] for row in result["rows"]} == {None}


def test_a_real_score_under_leave_one_out_keeps_its_verdict_and_gets_the_warning(make_run):
    result = report(make_run(LABELS, LABELS ^ (np.arange(60) < 5)))
    assert "It beats the 50.0%" in result["verdicts"][0]
    assert result["warnings"][0].startswith("Under leave-one-out")


def test_under_leave_one_out_a_score_below_a_constants_is_no_evidence_for_another(make_run):
    lucky, tilted = (make_run(LABELS, LABELS ^ (np.arange(60) < n), model=f"m{n}") for n in (24, 37))
    result = report(lucky, tilted)
    assert result["rows"][1]["p_holm"] < 0.05
    assert "It is better" not in result["verdicts"][0]
    assert "not judged against m37" in result["verdicts"][0]


def test_no_model_is_called_better_than_one_far_below_chance(make_run):
    guessing = make_run(LABELS, np.arange(60) // 2 % 2, FOLDS, model="mind")
    text = report(guessing, make_run(LABELS, 1 - LABELS, FOLDS, model="apr"), fmt="text")
    assert "apr scored far below chance" in text
    assert "better than apr" not in text
    assert "leave-one-out" not in text


def test_a_rare_class_under_accuracy_names_the_metrics_to_use(make_run):
    labels = (np.arange(60) % 12 == 0).astype(int)
    rare = make_run(labels, labels, FOLDS)
    assert "'b' is rare (5 of 60 bags)" in report(rare)["warnings"][0]
    assert "--metric auc" in report(rare)["warnings"][0]
    assert report(replace(rare, metric="auc"))["warnings"] == []
    assert report(make_run(LABELS, LABELS, FOLDS))["warnings"] == []


def test_scoring_by_balanced_accuracy_says_that_no_threshold_was_learnt(make_run):
    (warning,) = report(make_run(LABELS, LABELS, FOLDS), metric="balanced-accuracy")["warnings"]
    assert "chosen for accuracy" in warning


def test_survival_with_one_bag_a_fold_has_no_verdict(make_valued_run):
    result = report(make_valued_run(np.arange(9), -np.arange(9.0), np.arange(9), events=[True] * 9))
    assert (result["rows"][0]["c_index"], result["rows"][0]["place"]) == (None, None)
    assert result["verdicts"][0].startswith("There is no verdict")


def test_a_model_with_no_grid_is_not_called_tuned(make_run):
    runs = [
        make_run(LABELS, LABELS, FOLDS, model=m, data=d, tuned=True) for m in ("apr", "mind") for d in "xy"
    ]
    assert "tuned" not in report(*runs, fmt="text")


def test_a_numeric_parameter_named_distance_gets_a_column(make_run):
    runs = [make_run(LABELS, LABELS, FOLDS, model="my:Model", params={"distance": n}) for n in (1, 2.5)]
    runs = [replace(run, settings=[replace(run.settings[0], distance=None)]) for run in runs]
    assert [row["distance"] for row in report(*runs)["rows"]] == [1, 2.5]
    assert "distance=2.5" in report(*runs, fmt="text")


@pytest.mark.parametrize("fmt", ["text", "markdown", "latex", "html"])
def test_a_terminal_escape_is_spelt_out(make_run, fmt):
    run = make_run(LABELS, LABELS, FOLDS, data="red\x1b[31m")
    text = report(replace(run, data=replace(run.data, classes=["a", "\x1b[2J"])), fmt=fmt, title="\x1b[1m")
    assert "\x1b" not in text
    assert "x1b" in text
