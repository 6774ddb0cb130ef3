"""Slips in a cohort's files and tables that would change a result unseen."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, refusal, said, saved

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import load, source_folders
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting.held_apart import holding_out
from milrun.evaluation.splitting.supplied import supplied_splits
from milrun.store.inputs import WatchedFiles, changes_since

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")


def bags(*names):
    for k, name in enumerate(names):
        np.save(saved("", f"f/{name}.npy"), [[k + 0.5]])
    return "f"


def table(name="t.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def test_100_and_100_point_0_are_one_patient():
    labels = table(bag=list("abc"), label=[0, 0, 1], case=["100", "100.0", "0100"])
    assert load(bags(*"abc"), labels=labels, group="case").groups == ["100", "100", "0100"]
    assert load("f", labels=labels, pool="case").ids == ["100", "0100"]


def test_single_attributes_of_hdf5_files_are_columns():
    h5py = pytest.importorskip("h5py")
    for name, patient in zip("abc", (b"p", "p", "q"), strict=True):
        with h5py.File(saved("", f"f/{name}.h5"), "w") as file:
            file["features"] = [[0.5]]
            file.attrs.update(patient=patient, label=int(name == "c"), size=[2, 2], no=h5py.Empty("f"))
    data = load("f", group="patient")
    assert (data.groups, data.labels.tolist()) == (["p", "p", "q"], [0, 0, 1])
    assert not {"size", "no"} & data.bag_columns.keys()


def two_sets(test_labels):
    rows = {"bag": [0, 0, 1, 1] * 2, "label": [0, 0, 1, 1, *test_labels], "v": np.arange(8) + 0.5}
    return pd.DataFrame(rows | {"split": ["train"] * 4 + ["test"] * 4})


@pytest.mark.parametrize("order", ["v", "bag"])
def test_bag_numbers_that_two_splits_reuse_are_not_merged_unseen(order):
    two_sets([1, 1, 1, 1]).sort_values(order).to_csv("d.csv", index=False)
    assert "several values of column 'split'" in refusal("d.csv")
    two_sets([0, 0, 1, 1]).sort_values(order).to_csv("d.csv", index=False)
    assert "'split'" in said(load("d.csv"), "names-reused")
    assert not load("d.csv", drop="split").warnings


def test_nor_are_those_of_parquet_parts():
    pytest.importorskip("pyarrow")
    for split, part in two_sets([1, 1, 0, 0]).groupby("split"):
        part.drop(columns="split").to_parquet(saved("", f"named/{split}-00000-of-00001.parquet"), index=False)
    assert "several values of column 'split'" in refusal("named")


def test_a_name_that_comes_back_with_another_label_is_warned_of():
    two_sets([1, 1, 1, 1]).drop(columns="split").to_csv("d.csv", index=False)
    more = Path("d.csv").read_text() + "2,0,1.5\n2,0,2.5\n"
    assert "names-reused" in codes_of(load(saved(more)), "warning")


def test_times_that_are_missing_for_one_outcome_are_warned_of():
    def options(days, status=("Dead",) * 4 + ("Alive",) * 4):
        path = table(bag=list("abcdefgh"), days=days, status=status, v=np.arange(8) + 0.5)
        return {"path": path, "time": "days", "event": "status"}

    cause = "no time for 4 of the 4 bags with"
    assert f"{cause} 'Alive'" in refusal(**options([1, 2, 3, 4, *[None] * 4]))
    assert "times-one-sided" in codes_of(load(**options([1, 2, 3, 4, *[None] * 4]), skip_unmatched=True))
    assert f"{cause} 'Dead'" in refusal(**options([*[None] * 4, 1, 2, 3, 4]), skip_unmatched=True)
    assert not load(**options([1, 2, 3, None, 5, 6, 7, None]), skip_unmatched=True).warnings


def test_a_huge_number_or_time_is_refused_with_its_row():
    path = saved("bag,label,dead,v\na,1.5,1,1\nb,1e200,0,2\n")
    for options in ({"task": "number"}, {"time": "label", "event": "dead"}):
        assert "row 3" in (message := refusal(path, **options))
        assert "too large" in message


def test_two_levels_of_subfolders_that_could_both_be_classes_are_asked_about():
    bags(*(f"{label}/{site}/{label}{site}{k}" for label in "xy" for site in "AB" for k in range(2)))
    assert "--label top_folder" in refusal("f")
    assert load("f", label="top_folder").classes == ("x", "y")
    assert load("f", label="folder").classes == ("A", "B")


@pytest.mark.parametrize("layout", ["{c}/h5_files/{c}{k}", "{c}/{s}/{c}{k}", "{s}/{c}/{c}{k}/{c}{k}"])
def test_the_one_level_that_can_be_classes_is_read(layout):
    bags(*(layout.format(c=c, k=k, s=["train", "test"][k % 2]) for c in "xy" for k in range(3)))
    assert load("f").classes == ("x", "y")


def test_dsmils_lists_beside_its_class_folders_are_no_bags():
    for name in ("0-normal/a", "1-tumor/b"):
        saved("u,v\n0.5,1.5\n", f"c16/{name}.csv")
    for name in ("0-normal", "1-tumor", "c16"):
        saved("0,label\nc16/0-normal/a.csv,0\n", f"c16/{name}.csv")
    assert load("c16").ids == ["a", "b"]


@pytest.mark.parametrize(
    ("labels", "differ"), [([0, 1, 1], False), ([0, 1, 0], True), (list("nyy"), False), (list("nyn"), True)]
)
def test_labels_in_the_files_that_contradict_the_table_are_warned_of(labels, differ):
    for name, inside in zip("abc", [0, 1, 1], strict=True):
        np.savez(saved("", f"f/{name}.npz"), features=[[0.5]], label=inside)
    assert ("columns-differ" in codes_of(load("f", labels=table(bag=list("abc"), label=labels)))) == differ


def test_a_test_that_was_not_performed_is_no_silent_class():
    labels = table(bag=list("abc"), label=["pos", "neg", "Not Performed"])
    assert "'Not Performed'" in said(load(bags(*"abc"), labels=labels), "labels-doubtful")
    assert load("f", labels=labels, skip_unmatched=True).ids == ["a", "b"]


def test_messages_name_the_cause():
    labels = table(bag=list("ab"), label=[0, 1], case=list("pq"))
    assert "--where label=1 keeps 1 of 2" in refusal(bags(*"ab"), labels=labels, where="label=1")
    other = table("c.csv", barcode=list("pq"), age=[50, 60])
    assert "rename 'barcode' in c.csv to 'case'" in refusal("f", labels=[labels, other])
    assert "AnnData" in refusal(saved("x", "cells/a.h5ad").parent, labels=labels)
    for rows, name in enumerate("ab", 1):
        np.savez(saved("", f"xy/{name}.npz"), features=[[0.5]], coords=np.zeros((rows, 2)))
    assert "b.npz" in said(load("xy", labels=labels), "positions-unused")


def study(**options):
    columns = {"label": [0, 1] * 4, "case": list("ppqqrrss"), "site": [*"AAAABBB", ""]}
    return load(table(bag=list("abcdefgh"), v=np.arange(8) + 0.5, **columns), **options)


def test_testing_on_bags_whose_site_is_blank_is_warned_of():
    assert "'h'" in said(holding_out(study(), ["site!=A"]), "split-blank")
    assert "split-blank" not in codes_of(holding_out(study(where="site!="), ["site!=A"]))


def test_a_table_of_splits_may_list_the_groups():
    path = saved("train,test\np,q\nr,\ns,\n", "splits.csv")
    splits = supplied_splits(path, study(group="case"), may_lack_bags=False).splits
    assert np.flatnonzero(splits.assignment[0] == 0).tolist() == [2, 3]
    with pytest.raises(UserError, match="value of column 'case'"):
        supplied_splits(path, study(), may_lack_bags=False)


@pytest.mark.parametrize(("names", "added"), [(["a"], "b"), (["x/a"], "x/b"), (["x/a"], "y/b")])
def test_a_bag_that_is_added_to_a_folder_is_a_change(names, added):
    inputs = WatchedFiles()
    inputs.watch_folders(source_folders(DataSpec(bags(*names)), Workspace()))
    record = inputs.record([], Workspace(), 1)
    saved("", "f/notes.md")
    assert changes_since(*record, Workspace()) == ([], [])
    bags(added)
    assert changes_since(*record, Workspace())[0]
