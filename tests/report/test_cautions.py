"""What a report says before a score is trusted."""

import json
from dataclasses import replace

import numpy as np
import pytest

from milrun.report.options import Options
from milrun.report.render.formats import FORMATS
from milrun.report.views import sweep_document, sweep_findings, sweep_page
from milrun.store.records import Sweep

LABELS, FOLDS = np.arange(60) % 2, np.arange(60) // 12


def written(sweep, fmt, **options):
    if fmt == "html":
        return sweep_page(sweep, Options(**options))
    return sweep_document(sweep, fmt, Options(**options), details=True)


def codes(*runs, **options):
    return [finding.code for finding in sweep_findings(Sweep("toy", "", list(runs), []), Options(**options))]


def report(*runs, fmt="json", **options):
    text = written(Sweep("toy", "", list(runs), []), fmt, **options)
    return json.loads(text) if fmt == "json" else " ".join(text.split())


@pytest.mark.parametrize("fmt", FORMATS)
def test_every_format_has_each_finding_once_and_names_the_target(study, fmt, capsys):
    text, remarks = written(replace(study, runs=study.runs[1:3]), fmt), capsys.readouterr().err
    assert "outcome" in text
    if fmt == "json":
        assert json.loads(text)["findings"] == [found.to_json() for found in study.about["times"].findings]
    else:
        shown = " ".join((remarks if fmt == "csv" else text).split())
        assert (shown.count("Skipped 2 bags"), shown.count("Warning: Labels differ.")) == (1, 1)


def test_a_finding_on_some_of_the_data_sets_names_them(study):
    about = study.about | {"times": replace(study.about["times"], findings=[])}
    assert sweep_findings(replace(study, about=about))[1].text == "kinds and amounts: Labels differ."


def test_a_finding_on_the_scores_is_silenced_by_the_study_or_by_the_report(make_run):
    run = make_run(LABELS, LABELS)
    silenced = replace(run, data=replace(run.data, spec={"path": "toy", "silence": ["leave-one-out"]}))
    assert (codes(run), codes(silenced), codes(run, silence=["leave-one-out"])) == (["leave-one-out"], [], [])


@pytest.mark.parametrize("models", ["gbc", "gbc,mean-linear"])
def test_identical_bags_get_no_verdict_under_leave_one_out(cli, tmp_path, models):
    rows = "".join(f"b{bag},{bag % 2},0,1\nb{bag},{bag % 2},1,0\n" for bag in range(24))
    (tmp_path / "same.csv").write_text("bag,label,x,y\n" + rows)
    (tmp_path / "same.yaml").write_text(f"{{dataset: same.csv, model: [{models}], cv: leave-one-out}}")
    cli("sweep", "same.yaml", "-j", 1)
    result = json.loads(cli("report", "--sweep", "same", "--format", "json").stdout)
    assert result["verdicts"][0].startswith("There is no verdict")
    assert "leave-one-out" in [finding["code"] for finding in result["findings"]]
    assert {row["p_value"] for row in result["rows"]} == {None}


def test_a_real_score_under_leave_one_out_keeps_its_verdict_and_gets_the_warning(make_run):
    result = report(make_run(LABELS, LABELS ^ (np.arange(60) < 5)))
    assert "It beats the 50.0%" in result["verdicts"][0]
    assert result["findings"][0]["code"] == "leave-one-out"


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
    assert codes(make_run(LABELS, LABELS, FOLDS), metric="balanced-accuracy") == ["other-metric"]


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
