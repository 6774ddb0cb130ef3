"""Every layout of a table of splits gives the split that was meant."""

import csv
import json
import shutil
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sweeping import stored_runs
from synthetic_bags import lattice_bags, write_csv

from milrun.core.arrays import digest_arrays
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting import NEVER_TESTED
from milrun.evaluation.splitting.supplied import supplied_splits

N_BAGS, ROLES = 12, ("train", "val", "test")
IDS = [f"b{i}" for i in range(N_BAGS)]
ROLES_OF_12 = ["train"] * 6 + ["val"] * 2 + ["test"] * 2 + [None] * 2


def dataset(ids=IDS, **more):
    bags = Bags.singletons(np.arange(N_BAGS)[:, None] / 7)
    return Dataset("toy", bags, ids, ("no", "yes"), np.arange(N_BAGS) % 2, ("f",), None, **more)


def write_rows(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return Path(path)


def id_columns(ids, roles):
    columns = [[bag for bag, marked in zip(ids, roles, strict=True) if marked == role] for role in ROLES]
    return [["", *ROLES], *([k, *row] for k, row in enumerate(zip_longest(*columns, fillvalue="")))]


def with_labels(ids, roles):
    label = {bag: f"{k % 2}.0" for k, bag in enumerate(ids)} | {"": ""}
    header = ["", *(name for role in ROLES for name in (role, f"{role}_label"))]
    rows = id_columns(ids, roles)[1:]
    return [header, *([k, *(cell for bag in row for cell in (bag, label[bag]))] for k, *row in rows)]


def booleans(ids, roles):
    return [
        ["", *ROLES],
        *([bag, *(marked == role for role in ROLES)] for bag, marked in zip(ids, roles, strict=True)),
    ]


def zeros_and_ones(ids, roles):
    return [
        ["slide", "Train", "VAL", "Test"],
        *([bag, *map(int, row)] for bag, *row in booleans(ids, roles)[1:]),
    ]


def words(ids, roles):
    long = {"train": "Training", "val": "validation", "test": "testing"}
    return [["bag", "fold"], *([bag, long[role]] for bag, role in zip(ids, roles, strict=True) if role)]


def folds_by_id(path, data, may_lack_bags=False):
    parts = supplied_splits(Path(path), data, may_lack_bags=may_lack_bags)
    sides = (parts.splits.train_and_test(*fold) for fold in parts.splits.folds)
    for bag, name in enumerate(parts.data.ids):
        assert parts.data.source[bag] == data.source[data.ids.index(name)]
        assert parts.data.codes[bag] == data.codes[data.ids.index(name)]
    return [tuple({parts.data.ids[bag] for bag in side} for side in both) for both in sides], parts


def meant(ids, roles):
    return tuple(
        {b for b, role in zip(ids, roles, strict=True) if role in marked} for marked in (ROLES[:2], ROLES[2:])
    )


# The first two bags, one of each class, are always trained on.
some_roles = (
    st.lists(st.sampled_from([*ROLES, None]), min_size=N_BAGS - 2, max_size=N_BAGS - 2)
    .filter(lambda roles: "test" in roles)
    .map(lambda roles: ["train", "train", *roles])
)
some_ids = st.sampled_from([IDS, [str(101 + i) for i in range(N_BAGS)], [f"{i:03}" for i in range(N_BAGS)]])
some_layout = st.sampled_from([id_columns, with_labels, booleans, zeros_and_ones, words])


@given(some_roles, some_ids, some_layout)
def test_each_layout_trains_on_train_and_val_and_scores_test(roles, ids, layout):
    folds, parts = folds_by_id(write_rows("split.csv", layout(ids, roles)), dataset(ids))
    assert folds == [meant(ids, roles)]
    assert [f.code for f in parts.findings] == ["split-left-out"] * (None in roles)


@settings(max_examples=20)
@given(
    st.lists(some_roles, min_size=1, max_size=4, unique_by=lambda r: str([sorted(s) for s in meant(IDS, r)])),
    some_layout,
)
def test_a_folder_gives_a_fold_for_each_table_and_no_repeat_tests_a_bag_twice(tables, layout):
    shutil.rmtree("splits", ignore_errors=True)
    for number, roles in enumerate(tables, 8):
        write_rows(f"splits/splits_{number}.csv", layout(IDS, roles))
        write_rows(f"splits/splits_{number}_bool.csv", booleans(IDS, roles))
        write_rows(f"splits/splits_{number}_descriptor.csv", [["", *ROLES], ["no", 4, 1, 1]])
    folds, parts = folds_by_id("splits", dataset())
    assert folds == [meant(IDS, roles) for roles in tables]
    assert [fold for _, fold in parts.splits.folds] == list(range(len(tables)))
    overlap = sum(len(test) for _, test in folds) > len(set().union(*(test for _, test in folds)))
    assert parts.splits.validation.repeats == (len(tables) if overlap else 1)


def in_columns(splits):
    header = ["patient", "bag_id", *(f"fold_{k}" for k in range(len(splits)))]
    return write_rows(
        "all.csv", [header, *([f"p{bag}", bag, *row] for bag, *row in zip(IDS, *splits, strict=True))]
    )


def in_rows(splits):
    rows = [
        [bag, k, role] for k, roles in enumerate(splits) for bag, role in zip(IDS, roles, strict=True) if role
    ]
    return write_rows("long.csv", [["id", "fold", "set"], *rows])


def in_folders(splits):
    Path("splits").mkdir()
    for k, roles in enumerate(splits, 9):
        for side in set(roles) - {None}:
            bags = [[bag, 1] for bag, role in zip(IDS, roles, strict=True) if role == side]
            write_rows(f"splits/k={k}/{side}.csv", [["slide", "label"], *bags])
    return "splits"


def in_json(splits):
    def sides(roles):
        return {
            f"{side}_patients": [b for b, r in zip(IDS, roles, strict=True) if r == side] for side in ROLES
        }

    Path("splits.json").write_text(json.dumps({"splits": list(map(sides, splits))}))
    return "splits.json"


@pytest.mark.parametrize("layout", [in_columns, in_rows, in_folders, in_json])
def test_several_splits_are_read_from_one_file_or_from_folders(layout):
    splits = [ROLES_OF_12, ["test"] * 2 + ["train"] * 9 + [None], ["train"] * 2 + ["test"] * 3 + ["val"] * 7]
    folds, parts = folds_by_id(layout(splits), dataset())
    assert folds == [meant(IDS, roles) for roles in splits]
    assert parts.splits.validation.repeats == 1


@pytest.mark.parametrize("layout", [id_columns, booleans, words])
def test_val_is_scored_and_never_trained_on_if_there_is_no_test(layout):
    rows = layout(IDS, ["train"] * 8 + ["val"] * 4)
    folds, parts = folds_by_id(write_rows("s.csv", [row[:3] for row in rows]), dataset())
    assert folds == [(set(IDS[:8]), set(IDS[8:]))]
    assert [finding.code for finding in parts.findings] == ["split"]


@pytest.mark.parametrize("text", ["{", "[1]", '{"splits": 3}', '{"folds": [1, 2]}'])
def test_json_that_lists_no_splits_is_refused(text):
    Path("s.json").write_text(text)
    with pytest.raises(UserError, match=r"s\.json (is not valid|does not list)"):
        folds_by_id("s.json", dataset())


def test_leaving_a_bag_out_of_one_fold_changes_the_digest():
    digests = []
    for last in ("train", None):
        write_rows("splits/1.csv", id_columns(IDS, ["train"] * 10 + ["test", "train"]))
        write_rows("splits/2.csv", id_columns(IDS, ["train"] * 9 + ["test", "train", last]))
        digests.append(folds_by_id("splits", dataset())[1].splits.validation.digest)
    assert digests[0] != digests[1]


@pytest.mark.parametrize(
    ("folds", "assignment"),
    [(["train"] * 8 + ["test"] * 4, [-1] * 8 + [0] * 4), (["10", "9", "train"] * 4, [1, 0, -1] * 4)],
)
def test_the_layouts_of_format_1_keep_their_digests(folds, assignment):
    _, parts = folds_by_id(write_rows("f.csv", [["bag", "fold"], *zip(IDS, folds, strict=True)]), dataset())
    assert parts.splits.validation.digest == digest_arrays(np.array([assignment], dtype=np.int64))


def test_ids_are_found_as_other_programs_write_them():
    numbers = [str(101 + i) for i in range(N_BAGS)]
    for ids, written in ((numbers, [f"{n}.0" for n in numbers]), (IDS, [f"{bag}.svs" for bag in IDS])):
        folds, _ = folds_by_id(write_rows("s.csv", id_columns(written, ROLES_OF_12)), dataset(ids))
        assert folds == [meant(ids, ROLES_OF_12)]


def test_a_table_of_slides_splits_their_pooled_patients():
    pooled = dataset(members=[[(f"{bag}a", 1), (f"{bag}b", 1)] for bag in IDS])
    slides, roles = [bag + part for bag in IDS for part in "ab"], [r for r in ROLES_OF_12 for _ in "ab"]
    assert folds_by_id(write_rows("s.csv", id_columns(slides, roles)), pooled)[0] == [meant(IDS, ROLES_OF_12)]
    with pytest.raises(UserError, match="'b0', into which 'b0a' is pooled, in two folds"):
        folds_by_id(write_rows("s.csv", id_columns(slides, ["test", *roles[1:]])), pooled)


def test_a_bag_that_the_data_lacks_is_refused_unless_bags_may_be_skipped():
    path = write_rows("s.csv", id_columns([*IDS, "lost"], [*ROLES_OF_12, "test"]))
    with pytest.raises(UserError, match=r"row 4 names the bag 'lost'.*--skip-unmatched"):
        folds_by_id(path, dataset())
    folds, parts = folds_by_id(path, dataset(), may_lack_bags=True)
    assert folds == [meant(IDS, ROLES_OF_12)]
    assert "'lost'" in parts.findings[0].text


def test_labels_that_differ_from_the_datas_are_noted():
    rows = with_labels(IDS, ROLES_OF_12)
    rows[2][2] = "0.0"
    assert folds_by_id(write_rows("s.csv", rows), dataset())[1].findings[0].code == "split-labels"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (id_columns([*IDS, "b0"], [*ROLES_OF_12, "test"]), "'b0' in two folds, train and test"),
        (id_columns([*IDS, "b0"], ["train"] * 8 + ["val"] * 5), "'b0' in two folds, train and val"),
        (id_columns(IDS, ["train"] * 12), "none is tested"),
        (id_columns(IDS, ["train"] * 7 + ["test"] * 5), "group 'p3' has bags on both sides"),
        ([["slide", "part"], ["b0", "first"]], "no column 'fold'"),
        ([["x", "y", "fold"], *zip(IDS, IDS[::-1], ["train", "test"] * 6, strict=True)], "both 'x' and 'y'"),
    ],
)
def test_a_faulty_table_is_refused(rows, message):
    with pytest.raises(UserError, match=message):
        folds_by_id(write_rows("s.csv", rows), dataset(groups=[f"p{i // 2}" for i in range(N_BAGS)]))


def test_overlapping_tables_run_and_are_reported(cli):
    write_csv(Path("bags.csv"), lattice_bags(0, N_BAGS), np.arange(N_BAGS) % 2)
    write_rows("splits/splits_0.csv", id_columns(IDS, ROLES_OF_12))
    write_rows("splits/splits_1.csv", id_columns(IDS, ["train"] * 5 + [None] * 3 + ["test"] * 3 + [None]))
    shown = cli(
        "compare", "bags.csv", "--models", "mean-linear,gbc", "--folds-from", "splits", "-j", 1
    ).stderr
    assert [(fold.train_size, fold.bags) for fold in stored_runs("compare-bags")[0].folds] == [
        (8, [8, 9]),
        (5, [8, 9, 10]),
    ]
    assert "'b11'" in shown
    Path("splits/splits_1.csv").write_text(Path("splits/splits_0.csv").read_text())
    assert "splits_1.csv has changed" in cli("report", "--sweep", "compare-bags").stdout


@pytest.mark.parametrize(
    ("header", "folds"), [("fold", [0, 0, 1, 1]), ("split", ["train", "train", "val", "val"])]
)
def test_a_column_of_train_and_test_that_is_not_followed_is_warned_of(header, folds):
    rows = zip(IDS, folds * 3, ["train"] * 8 + ["test"] * 4, strict=True)
    path = write_rows("folds.csv", [["bag", header, "set"], *rows])
    findings = supplied_splits(path, dataset(), may_lack_bags=False).findings
    assert ["'set'" in finding.text for finding in findings if finding.code == "split-columns"] == [True]


def test_the_fold_minus_one_is_never_tested():
    path = write_rows("folds.csv", [["bag", "fold"], *zip(IDS, [-1, -1, 0, 0, 1, 1] * 2, strict=True)])
    parts = supplied_splits(path, dataset(), may_lack_bags=False)
    assert parts.splits.assignment.tolist() == [[NEVER_TESTED, NEVER_TESTED, 0, 0, 1, 1] * 2]
    assert [finding.code for finding in parts.findings] == ["split"]
