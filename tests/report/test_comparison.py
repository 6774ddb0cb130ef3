import json
import re

import numpy as np
import pytest

from milrun.core.findings import warned
from milrun.report.plots.critical_difference import indistinct_spans
from milrun.report.render.formats import FORMATS
from milrun.report.views import sweep_document, sweep_page
from milrun.store.records import Sweep

LABELS = np.arange(60) % 2


@pytest.fixture
def run(make_run):
    """Wrong on the first `wrong` bags."""
    return lambda wrong, model="knn", **more: make_run(
        LABELS, LABELS ^ (np.arange(60) < wrong), model=model, **more
    )


def report(*runs):
    return json.loads(sweep_document(Sweep("toy", "", list(runs), []), "json"))


def test_the_verdict_tells_a_real_lead_from_noise(run):
    result = report(run(20, "apr"), run(2, "mind"), run(4, "relic"))
    (verdict,) = result["verdicts"]
    assert verdict.startswith("mind has the highest accuracy, 96.7% (95% CI")
    assert "It is better than apr (by 30.0 points" in verdict
    assert re.search(r"lead over relic-style \(by 3.3 points, p = 0.\d+\) could be noise", verdict)
    assert "It beats the 50.0% of always answering 'a'" in verdict
    assert [(row["model"], row["place"]) for row in result["rows"]] == [("apr", 3), ("mind", 1), ("relic", 2)]


def test_a_lead_that_only_the_uncorrected_test_finds_is_noise(run):
    result = report(run(10, "mind"), run(19, "apr"), run(20, "miles"))
    row = result["rows"][1]
    assert row["p_value"] < 0.05 < row["p_holm"]
    assert "after Holm's correction" in result["verdicts"][0]
    assert "It is better" not in result["verdicts"][0]


def test_one_model_meets_the_baseline_and_one_class_is_a_warning(make_run):
    result = report(make_run([0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 1, 1]))
    assert result["verdicts"][0].endswith("It does no better than the 75.0% of always answering 'a'.")
    assert [finding["code"] for finding in result["findings"]] == ["constant-prediction"]


def test_identical_models_share_first_place(run):
    result = report(run(5, "mind"), run(5, "apr"))
    assert "with apr; they predict alike" in result["verdicts"][0]
    assert [row["place"] for row in result["rows"]] == [1, 1]


def test_only_the_best_cell_of_an_untuned_grid_is_optimistic(run):
    runs = [run(9, params={"k": 1}), run(5, params={"k": 3}), run(2, tuned=True), run(1, "mind")]
    assert [row["optimistic"] for row in report(*runs)["rows"]] == [False, True, False, False]


def test_runs_on_other_splits_are_not_compared(run):
    result = report(run(2, "mind"), run(20, "apr", folds=np.arange(60) % 5))
    assert [(row["place"], row["p_value"]) for row in result["rows"]] == [(1, None), (1, None)]
    assert (len(result["verdicts"]), result["ranks"]) == (2, None)


def test_a_large_grid_is_corrected_for_all_its_pairs(run):
    rows = report(*(run(min(k, 28), params={"k": k}) for k in range(45)))["rows"]
    smaller = 18  # The p-values of the rows below it, and of the baseline.
    assert rows[27]["p_holm"] == pytest.approx(rows[27]["p_value"] * (45 * 46 / 2 - smaller))


def test_models_are_ranked_across_data_sets_if_they_ran_on_all(run):
    runs = [
        run(wrong + n, model, data=f"d{n}")
        for n in range(8)
        for wrong, model in enumerate(["mind", "apr", "knn"])
    ]
    result = report(*runs, run(0, "miles", data="d0"))
    assert result["ranks"]["means"] == {"mind": 1, "apr": 2, "knn": 3}
    assert "the best leads knn by more than Nemenyi's critical difference of 1.17" in result["verdicts"][-1]


def test_bars_join_the_longest_runs_of_close_ranks():
    assert indistinct_spans([1, 1.5, 2, 2.8, 5], 1) == [(1, 2), (2, 2.8)]


def test_a_parameter_never_takes_the_name_of_a_column(run):
    (row,) = report(run(6, "my.module:Model", params={"model": "deep", "accuracy": 3, "sizes": [1, 2]}))[
        "rows"
    ]
    assert (row["model"], row["accuracy"]) == ("my.module:Model", 90)
    assert (row["param_model"], row["param_accuracy"], row["sizes"]) == ("deep", 3, "[1, 2]")


@pytest.mark.parametrize("fmt", FORMATS)
def test_every_format_carries_the_flags_and_the_baseline(run, fmt, capsys):
    runs = [run(3, params={"k": 1}), run(5, params={"k": 3}, leaks=["Peeked."])]
    sweep = Sweep("toy", "", runs, [warned("stale", "Stale.")])
    text = sweep_page(sweep) if fmt == "html" else sweep_document(sweep, fmt)
    text = " ".join((capsys.readouterr().err if fmt == "csv" else text).split())
    for words in ("knn (k=3): Peeked.", "Stale.", "untuned grid is optimistic", "always answering"):
        assert words in text
