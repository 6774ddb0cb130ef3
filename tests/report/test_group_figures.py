from dataclasses import replace
from math import comb
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sweeping import sweep, write_config

from milrun.core.errors import UserError
from milrun.core.subset_counts import GroupCount
from milrun.core.validation import Validation
from milrun.core.workspace import Workspace
from milrun.papers.samsudin_bradley.claims import claims_table
from milrun.papers.samsudin_bradley.figures import FIGURES, draw_figure, figure_table
from milrun.report.group_size.errors import error_text
from milrun.report.group_size.table import draw_groups, group_table
from milrun.store.records import DataInfo, FoldResult, Run, Setting, Sweep
from milrun.store.results import read_sweep


def stored(counts_by_fold, tested=(100, 100), model="gbc", dataset="own", repeats=1, **params):
    """A run whose folds each test that many samples of two classes."""
    labels = np.repeat([0, 1], tested).tolist()
    bags = list(range(len(labels)))
    folds = [
        FoldResult(repeat + 1, fold + 1, 0, bags, labels, [], 0, 0, None, counts)
        for repeat in range(repeats)
        for fold, counts in enumerate(counts_by_fold)
    ]
    data = DataInfo(dataset, {}, "", "", [], ["a", "b"], labels, [], 2, None, True)
    validation = Validation("k-fold", len(counts_by_fold), repeats, 0, False, "")
    return Run(
        "", data, model, [Setting(None, "none", "train", params)], False, validation, [], folds, {}, ""
    )


def with_errors(errors, **options):
    """`errors` gives each size's errors per million groups, the same in each of two folds."""
    counts = [GroupCount(label, size, 10**6, n, True) for size, n in enumerate(errors, 1) for label in (0, 1)]
    return stored([counts, counts], **options)


def sweep_of(*runs):
    return Sweep("groups", "", list(runs), [])


def rows_of(*runs):
    return group_table(sweep_of(*runs), "own").records()


@pytest.mark.parametrize("repeats", [1, 3])
def test_classes_weigh_by_their_samples_and_repeats_do_not_shrink_the_standard_error(repeats):
    folds = [[GroupCount(0, 2, 4005, 0, True), GroupCount(1, 2, 45, n, True)] for n in (9, 18, 45)]
    (row,) = rows_of(stored(folds, (90, 10), repeats=repeats))
    assert row["error"] == pytest.approx(np.mean([0.02, 0.04, 0.1]))
    assert row["standard_error"] == pytest.approx(stats.sem([0.02, 0.04, 0.1]))
    assert (row["groups"], row["errors"], row["exact"]) == (3 * 4050 * repeats, 72 * repeats, True)


@pytest.mark.parametrize("errors", [0, 7])
def test_a_sampled_figure_is_marked_and_has_its_interval(errors):
    counts = [GroupCount(0, 6, 1000, errors, False), GroupCount(1, 6, 10**9, 10**8, True)]
    (row,) = rows_of(stored([counts, counts]))
    interval = stats.binomtest(2 * errors, 2000).proportion_ci(method="wilson")
    assert row["exact"] is False
    assert row["error"] == pytest.approx((errors / 1000 + 0.1) / 2)
    assert [row["sampled_low"], row["sampled_high"]] == pytest.approx((np.array(interval) + 0.1) / 2)


def test_only_the_papers_own_methods_have_its_names():
    runs = [
        with_errors([5, 1], whiten=True),
        with_errors([5, 1], statistic="mean", tail="two-sided"),
        with_errors([5, 1], model="naive-bayes"),
        replace(with_errors([5, 1]), tuned=True),
        replace(with_errors([5, 1]), tuned=True),
    ]
    sizes = {}
    for row in rows_of(*runs):
        sizes.setdefault(row["method"], []).append(row["size"])
    variants = ["gbc-whitened", "gbc-mean-two-sided", "naive-bayes-pooled", "gbc-tuned", "gbc-tuned-2"]
    assert sizes == {"naive-bayes": [1]} | {name: [1, 2] for name in variants}


def test_zero_is_drawn_below_every_error_and_a_sampled_zero_is_not_drawn_as_zero():
    sampled = stored([[GroupCount(label, 3, 1000, 0, False) for label in (0, 1)]] * 2, statistic="mean")
    axes = draw_groups(sweep_of(with_errors([10**5, 1, 0]), sampled), "own", "a_b $\\x$").axes[0]
    axes.figure.savefig("figure.pdf")
    zero = axes.get_yticks()[[label.get_text() for label in axes.get_yticklabels()].index("0")]
    *errors, limit = (bar.lines[0].get_ydata()[0] for bar in axes.containers)
    assert errors == pytest.approx([1, -4, zero])
    assert axes.get_ylim()[0] < zero < -4 < limit


def test_a_missing_figure_names_the_sweep_to_run():
    with pytest.raises(UserError, match="milrun sweep groups"):
        figure_table(sweep_of(with_errors([1])), 2)


@pytest.mark.parametrize(
    ("error", "text"), [(0, "0%"), (0.25, "25%"), (0.0733, "7.3%"), (0.00999, "1.0%"), (2.9e-7, "2.9e-5%")]
)
def test_percentages_keep_two_digits(error, text):
    assert error_text(error) == text


def verdicts(case_three, whitened, iris):
    runs = [with_errors(whitened, dataset="gaussian-3", whiten=True)]
    for dataset, errors in zip(FIGURES.values(), [[50, 0, 0, 0, 0, 0]] * 2 + [case_three, iris], strict=True):
        runs.append(with_errors(errors, dataset=dataset))
        runs += [with_errors([40, 4], dataset=dataset, model=m) for m in ("naive-bayes", "nearest-neighbour")]
    rows = claims_table(sweep_of(*runs)).records()
    return [row["verdict"] for row in rows if row["data"] not in ("Case 1", "Case 2")]


def test_every_claim_can_hold_and_can_fail():
    assert verdicts([90, 3, 1, 0, 0, 0], [80, 2, 0, 0, 0, 0], [90, 3, 50, 40, 0]) == ["holds"] * 10
    failing = verdicts([90, 50, 9, 9, 9, 200], [900] * 6, [10, 5, 50, 90, 90])
    assert failing == ["does not hold"] * 3 + ["holds"] + ["does not hold"] * 6
    assert verdicts([1] * 6, [1] * 6, [1] * 5)[3:5] == ["does not hold", "undecided"]


def test_unequal_classes_get_a_note_on_the_f_test():
    def notes(tested):
        return " ".join(group_table(sweep_of(with_errors([1], tested=tested)), "own").notes)

    assert "favours" in notes((90, 10))
    assert "favours" not in notes((50, 49))


def test_claims_without_their_runs_say_so():
    assert {row["verdict"] for row in claims_table(sweep_of(with_errors([1]))).records()} == {"not run"}


def test_the_iris_figure_from_config_to_picture(cli):
    sweep(cli, "{dataset: iris, model: [gbc, naive-bayes, nearest-neighbour], cv: {folds: 10}}")
    study = read_sweep(Workspace(Path()), "study")
    rows = [row for row in figure_table(study, 4).records() if row["method"] == "gbc"]
    assert [(row["size"], row["groups"]) for row in rows] == [(n, 30 * comb(5, n)) for n in range(1, 6)]
    assert [row["error"] for row in rows] == pytest.approx([row["errors"] / row["groups"] for row in rows])
    assert rows[0]["error"] > rows[1]["error"] > rows[4]["error"] == 0
    assert len(draw_figure(study, 4).axes) == 2


def test_a_baseline_has_its_single_samples_even_if_size_one_was_not_asked_for(cli):
    def baseline(sizes):
        config = f"{{dataset: iris, model: naive-bayes, cv: {{folds: 5}}, group_sizes: {sizes}}}"
        cli("sweep", write_config(config), "--jobs", 1)
        return group_table(read_sweep(Workspace(Path()), "study"), "iris").records()[0]

    assert baseline([3]) == baseline([1, 3])
