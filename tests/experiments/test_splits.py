from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sweeping import predictions, sweep, write_config
from synthetic_bags import lattice_bags, view_of, write_csv

from milrun.core.folds import assign_folds
from milrun.core.targets import Classes
from milrun.methods.base import Training

LABELS, PATIENTS = np.arange(24) % 2, np.arange(24) // 3


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), lattice_bags(0, 24), LABELS)
    write_csv(Path("grouped.csv"), lattice_bags(0, 24), LABELS, PATIENTS)


def folds_of(run):
    return [(fold.repeat, fold.bags) for fold in run.folds]


@given(st.lists(st.integers(0, 2), min_size=10, max_size=60), st.integers(2, 10), st.integers(0, 99))
def test_folds_are_even_overall_and_within_each_class(labels, n_folds, seed):
    labels = np.array(labels)
    folds = assign_folds(labels, n_folds, np.random.default_rng(seed))
    for members in [folds, *(folds[labels == code] for code in range(3))]:
        assert np.ptp(np.bincount(members, minlength=n_folds)) <= 1


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), min_size=10, max_size=60), st.integers(0, 99)
)
def test_groups_stay_whole_and_no_fold_is_empty(bags, seed):
    labels, groups = np.array(bags).T
    n_folds = min(5, len(set(groups)))
    folds = assign_folds(labels, n_folds, np.random.default_rng(seed), groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(n_folds))


def test_inner_folds_keep_groups_whole():
    splits = list(Training(view_of(lattice_bags(0, 24)), Classes(LABELS, 2), PATIENTS).inner_folds(5))
    assert len(splits) == 5
    assert all(not set(PATIENTS[train]) & set(PATIENTS[held]) for train, held in splits)


def test_models_share_folds_and_repeats_and_seeds_differ(cli):
    config = (
        "{dataset: bags.csv, model: [knn, citation-knn], cv: [{folds: 4, repeats: 2}, {folds: 4, seed: 1}]}"
    )
    knn, reseeded, citation, _ = map(folds_of, sweep(cli, config))
    assert knn == citation
    assert len({str([bags for _, bags in folds]) for folds in (knn[:4], knn[4:], reseeded)}) == 3


@pytest.mark.parametrize(("cv", "n_folds"), [("leave-one-out", 8), ("{folds: 4}", 4)])
def test_a_patient_is_never_on_both_sides(cli, cv, n_folds):
    (run,) = sweep(cli, f"{{dataset: {{path: grouped.csv, group: patient}}, model: knn, cv: {cv}}}")
    assert len(run.folds) == n_folds
    assert all(len(fold.bags) == 3 * len(set(PATIENTS[fold.bags])) for fold in run.folds)


def test_exported_folds_are_the_sweeps_own_and_can_be_supplied(cli):
    Path("bags.csv").write_text(Path("bags.csv").read_text().replace("b3,", "=1+1,"))
    cli("folds", "bags.csv", "--folds", 4, "--repeats", 2, "--seed", 5, "--out", "folds.csv")
    drawn, supplied = sweep(
        cli, "{dataset: bags.csv, model: knn, cv: [{folds: 4, repeats: 2, seed: 5}, {file: folds.csv}]}"
    )
    assert (folds_of(supplied), predictions(supplied)) == (folds_of(drawn), predictions(drawn))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"b{i},{i // 12}" for i in range(23)], "no fold for 1 of the bags, such as 'b23'"),
        ([f"b{i},{i // 12}" for i in range(25)], "'b24'"),
        ([f"b{i},{i % 3}" for i in range(24)], "'p0' has bags on both sides"),
        ([f"b{i},{i // 12}" for i in range(24)] + ["b0,1"], "two folds"),
    ],
)
def test_a_faulty_table_of_folds_is_refused(cli, rows, message):
    Path("folds.csv").write_text("\n".join(["bag,fold", *rows]))
    config = write_config("{dataset: {path: grouped.csv, group: patient}, model: knn, cv: {file: folds.csv}}")
    assert message in cli("sweep", config, fails=True).stderr


def test_a_fixed_test_set_gets_what_predict_gives(cli):
    write_csv(Path("test.csv"), [bag + 0.01 for bag in lattice_bags(1, 9)], LABELS)
    (run,) = sweep(cli, "{dataset: bags.csv, model: citation-knn, cv: {test: test.csv}}")
    rows = cli(
        "predict", "test.csv", "--train", "bags.csv", "--model", "citation-knn", "--format", "csv"
    ).stdout
    assert (run.folds[0].train_size, run.leaks) == (24, [])
    assert [str(code) for code in run.folds[0].predicted] == [
        row.split(",")[1] for row in rows.splitlines()[1:]
    ]


def test_a_test_set_that_copies_training_bags_is_flagged(cli):
    write_csv(Path("test.csv"), lattice_bags(0, 3), LABELS)
    (run,) = sweep(cli, "{dataset: bags.csv, model: knn, cv: {test: test.csv}}")
    assert run.leaks == ["3 of the test bags are copies of training bags."]


def test_fewer_bags_than_folds_names_the_flag(cli):
    assert "--folds 24" in cli("compare", "bags.csv", "--folds", 30, fails=True).stderr


@pytest.mark.parametrize("flags", [["--folds", 2], ["--leave-one-out"]])
def test_one_group_cannot_be_split(cli, flags):
    write_csv(Path("one.csv"), lattice_bags(0, 24), LABELS, [0] * 24)
    assert (
        "two groups are needed" in cli("compare", "one.csv", "--group", "patient", *flags, fails=True).stderr
    )
