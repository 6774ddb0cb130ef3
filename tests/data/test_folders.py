"""A folder with one file per bag."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from data_files import CLEAN_CONTENT, content_of, refusal, saved

from milrun.core.workspace import Workspace
from milrun.data.loading import load, source_files
from milrun.data.spec import DataSpec

LABELS = "bag,label\n007,yes\n7,no\nNA,no\nMüller,yes\n"


def write_hdf5(path, bag):
    with h5py.File(path, "w") as file:
        file["features"], file["coords"] = bag, np.ones((len(bag), 2), int)


WRITERS = {
    "bare.npy": np.save,
    "patches.h5": write_hdf5,
    "bare.csv": lambda path, bag: np.savetxt(path, bag, delimiter=","),
    "pandas.csv": lambda path, bag: pd.DataFrame(bag).to_csv(path),
    "named.csv": lambda path, bag: pd.DataFrame(bag, columns=["x", "y"]).to_csv(path, index=False),
}


def folder(writer="bare.npy"):
    Path("bags").mkdir()
    for name, (_, bag) in CLEAN_CONTENT.items():
        WRITERS[writer](Path("bags", name + Path(writer).suffix), np.array(bag))
    saved("junk", "bags/.DS_Store")
    return "bags"


@pytest.mark.parametrize("writer", WRITERS)
def test_files_are_joined_to_their_labels(writer):
    data = load(folder(writer), labels=saved(LABELS, "bags/truth.csv"))
    assert content_of(data) == CLEAN_CONTENT
    assert data.ids == list(CLEAN_CONTENT)


@pytest.mark.parametrize(
    "table",
    [
        "diagnosis;slide\nyes;007\nno;7\nno;NA\nyes;Müller\n",
        "007,yes\n7,no\nNA,no\nMüller,yes\n",
        ",case,slide_id,label\n0,a,007,yes\n1,b,7,no\n2,c,NA,no\n3,d,Mu\N{COMBINING DIAERESIS}ller,yes\n",
    ],
)
def test_the_label_table_needs_no_flags_where_it_is_clear(table):
    saved(table, f"{folder()}/labels.csv")
    assert list(content_of(load("bags")).values()) == list(CLEAN_CONTENT.values())


def test_ids_may_have_endings_and_bags_groups():
    table = "file,label,patient\n007.svs,1,p\n7.npy,0,p\nscans/NA.tif,0,q\nMüller,1,r\n"
    data = load(folder(), labels=saved(table), group="patient")
    assert (data.labels.tolist(), data.groups) == ([1, 0, 0, 1], ["p", "p", "q", "r"])


def test_what_is_missing_on_either_side_is_named():
    message = refusal(folder(), labels=saved(LABELS.replace("NA,", "lost,")))
    assert "no row in data.csv: NA.npy" in message
    assert "no file: 'lost' (row 4)" in message
    assert "--labels" in refusal("bags")
    assert "also in row 3" in refusal("bags", labels=saved(LABELS + "7,yes\n"))


@pytest.mark.parametrize(
    ("bag", "expected"),
    [
        (np.empty((0, 2)), "is empty"),
        (np.ones((1, 3)), "3 columns"),
        ([[1, 2], [3, np.inf]], "row 2, column 2"),
    ],
)
def test_a_broken_bag_is_named(bag, expected):
    np.save(f"{folder()}/NA.npy", bag)
    message = refusal("bags", labels=saved(LABELS))
    assert "NA.npy" in message
    assert expected in message


def test_columns_are_matched_by_name_across_files():
    saved("Y,x\n6,-0.5\n", f"{folder('named.csv')}/NA.csv")
    assert content_of(load("bags", labels=saved(LABELS))) == CLEAN_CONTENT


def test_new_bags_need_no_labels():
    train = load(folder(), labels=saved(LABELS))
    Path("new").mkdir()
    for name in ("s10", "s2"):
        np.save(f"new/{name}.npy", [[1, 2]])
    for labels in (None, "data.csv"):
        new = load("new", labels=labels, like=train)
        assert (new.ids, len(new.codes)) == (["s2", "s10"], 0)


def test_every_file_counts_as_a_source():
    files = source_files(DataSpec(folder(), labels=str(saved(LABELS))), Workspace())
    assert {file.name for file in files} == {"data.csv", *(f"{name}.npy" for name in CLEAN_CONTENT)}
