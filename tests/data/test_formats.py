"""Workbooks, Parquet, ARFF, svm and files of arrays."""

import io
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from data_files import CLEAN, CLEAN_CONTENT, codes_of, content_of, refusal, saved
from scipy.io import savemat
from scipy.sparse import csc_matrix

from milrun.data.loading import load

RELATIONAL = r"""% A comment
@RELATION toy
 @attribute id {a,'b b'}
 @attribute bag relational
   @attribute 'log p' REAL
   @attribute colour {red, blue}
 @end bag
 @attribute class {no,yes}
@data
a,"1.5,red,\n2,blue",yes,{2} % weighted
'b b','{0 3}',no
"""
FLAT = """@relation flat
@attribute molecule_name {m1,m2}
@attribute x numeric
@attribute remark string
@attribute active {0,1}
@data
m1,0.5,'1',1
m2,1.5,'2',0
m1,2.5,'3',1
"""


def clean_frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"bag": str}, keep_default_na=False)


def test_a_workbook_with_a_title_an_index_and_a_sheet_of_notes():
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame({"About": ["Measured in May"]}).to_excel(book, sheet_name="Notes", index=False)
        clean_frame().to_excel(book, sheet_name="Bags", startrow=2)
        book.sheets["Bags"]["A1"] = "Assay 4"
    data = load("data.xlsx")
    assert content_of(data) == CLEAN_CONTENT
    assert data.rows.tolist() == [4, 5, 6, 7, 8]


def test_a_workbook_with_merged_cells_padded_ids_and_numbers_as_text():
    book = openpyxl.Workbook()
    for row in (["bag", "label", "x"], [7, True, "1,5"], [None, True, 2.25], [7, False, "3,5"]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.active.merge_cells("A2:A3")
    book.save("data.xlsx")
    assert content_of(load("data.xlsx")) == {"007": ("True", [[1.5], [2.25]]), "7": ("False", [[3.5]])}


def test_one_of_several_tables_must_be_chosen():
    with pd.ExcelWriter("data.xlsx") as book:
        clean_frame().head(3).to_excel(book, sheet_name="Pilot", index=False)
        clean_frame().to_excel(book, sheet_name="Main", index=False)
    assert "--sheet Pilot" in refusal("data.xlsx")
    assert content_of(load("data.xlsx", sheet="main")) == CLEAN_CONTENT
    assert "Did you mean 'Main'?" in refusal("data.xlsx", sheet="Mian")


def test_parquet_with_an_index_categories_or_a_column_of_vectors():
    frame = clean_frame().astype({"label": "category"}).set_axis([9, 3, 4, 8, 1])
    frame.to_parquet("data.parquet")
    assert content_of(load("data.parquet")) == CLEAN_CONTENT
    frame[["bag", "label"]].assign(v=frame[["x", "y"]].to_numpy().tolist()).to_parquet("data.parquet")
    assert content_of(load("data.parquet")) == CLEAN_CONTENT
    frame.assign(v=[[1], [1, 2], [], [], []]).to_parquet("data.parquet")
    assert "--drop 'v'" in refusal("data.parquet")
    assert content_of(load("data.parquet", drop="v")) == CLEAN_CONTENT


def test_relational_arff():
    data = load(saved(RELATIONAL, "toy.arff"))
    assert content_of(data) == {"a": ("yes", [[1.5, 1, 0], [2, 0, 1]]), "b b": ("no", [[3, 1, 0]])}
    assert data.feature_names == ("log p", "colour=red", "colour=blue")
    assert data.rows.tolist() == [10, 10, 11]
    assert "weights-ignored" in codes_of(data)


def test_a_flat_arff_never_encodes_its_ids():
    path = saved(FLAT, "flat.arff")
    assert "--bag molecule_name" in refusal(path)
    assert content_of(load(path, bag="molecule_name")) == {"m1": ("1", [[0.5], [2.5]]), "m2": ("0", [[1.5]])}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2,blue", "2,blue,7", "row 10, instance 2: it has 3 values for 2"),
        ("2,blue", "?,blue", "row 10, instance 2, column 'log p': the cell is empty"),
        ("2,blue", "2,green", "row 10, column 'colour': 'green' is not among"),
        ("'{0 3}'", "''", "row 11: bag 'b b' is empty"),
        ("'{0 3}'", "'{2 3}'", "row 11, instance 1: a sparse record"),
        ("'{0 3}',no", "'{0 3},no", "row 11: a quotation mark"),
        ("'{0 3}',no", "'{0 3}',maybe", "'maybe' is not among the declared classes"),
        ("'b b','", "a,'", "row 11: bag 'a' is also in row 10"),
        ("REAL", "decimal", "row 5: an attribute needs"),
        (" @end bag\n", "", "row 8: '@data' is out of place"),
    ],
)
def test_a_broken_arff_gets_its_place(old, new, expected):
    assert expected in refusal(saved(RELATIONAL.replace(old, new), "toy.arff"))


def test_svm_fills_absent_features_with_zero():
    data = load(saved("# made by hand\n0:5:1 1:0.5 3:2\n1:5:-1 2:1\n2:4:-1\n", "toy.svm"))
    assert content_of(data) == {"5": ("1", [[0.5, 0, 2], [0, 1, 0]]), "4": ("-1", [[0, 0, 0]])}
    assert data.rows.tolist() == [2, 3, 4]


@pytest.mark.parametrize("line", ["1 1:0.5", "1:1:1 0:2", "1:1:1 2:x", "1:1:1 2:1 2:3", "1:1:1 2:nan"])
def test_a_broken_svm_line_is_named(line):
    assert "row 2" in refusal(saved(f"0:0:-1 1:1 2:1\n{line}\n", "toy.svm"))


def test_arrays_with_unsorted_ids():
    features, expected = np.array([[1.5], [2], [3]]), {"9": ("2", [[1.5], [3]]), "4": ("1", [[2]])}
    np.savez("a.npz", X=features, bag_ids=[9, 4, 9], y=[2, 1, 2])
    savemat(
        "a.mat", {"features": csc_matrix(features), "bag_ids": [9, 4, 9], "labels": csc_matrix([2.0, 1, 2])}
    )
    assert content_of(load("a.npz")) == content_of(load("a.mat")) == expected
    np.savez("a.npz", X=features, bag_ids=[9, 4, 9], y=[2, 1])
    assert "not sorted" in refusal("a.npz")


def test_a_three_dimensional_array_is_bags_of_one_size():
    np.savez("a.npz", bags=np.arange(4).reshape(2, 2, 1), labels=["no", "yes"])
    assert content_of(load("a.npz")) == {"1": ("no", [[0], [1]]), "2": ("yes", [[2], [3]])}


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled():
    np.savez("a.npz", features=np.array([Trap()]), labels=[1])
    np.save("a.npy", np.array([Trap()]))
    saved(pickle.dumps(Trap()), "a.pkl")
    for name in ("a.npz", "a.npy", "a.pkl"):
        assert "pickle" in refusal(name)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("ending", [".xlsx", ".parquet", ".mat", ".npz", ".npy", ".h5"])
def test_a_file_of_another_kind_is_refused(ending):
    assert "cannot be read as" in refusal(saved(CLEAN * 3, f"data{ending}"))
