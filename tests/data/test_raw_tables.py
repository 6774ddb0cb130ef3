"""What readers give before any column has a role: cells, hints, decisions and declarations."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, saved
from scipy import sparse

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.data.read import delimited
from milrun.data.read.cohorts import read_bag_files
from milrun.data.read.declarations import check_against_training
from milrun.data.read.folders import find_bag_files
from milrun.data.read.formats import read_anndata, read_frame, read_table
from milrun.data.read.numbers import parse_numbers
from milrun.data.read.reading import Reading, ReadOptions
from milrun.data.sparse_bags import SparseBags


def read(path, **options):
    return read_table(Path(path), ReadOptions(**options))


def spelt(table):
    return {column.name: table.text(column.position).tolist() for column in table.columns}


def listing_of(folder):
    return find_bag_files(Path(folder), Path(), ReadOptions())


def files_in(folder):
    listing = listing_of(folder)
    return read_bag_files(listing.files, listing.names, ReadOptions())


@pytest.mark.parametrize("gap", ["", "\n,\n"])
@pytest.mark.parametrize("expected", [(), ("id",), (1,)])
def test_any_column_keeps_its_spelling_whether_or_not_it_was_expected(expected, gap):
    table = read(saved(f"id,x\n007,1.50\n{gap}12345678901234567891,2\n"), expected=expected)
    assert spelt(table) == {"id": ["007", "12345678901234567891"], "x": ["1.50", "2"]}
    assert table.numbers([1, 0], np.array([0])).tolist() == [[1.5, 7]]


def test_text_that_first_shows_in_a_late_block_is_found(monkeypatch):
    monkeypatch.setattr(delimited, "block_rows", lambda _width: 4)
    table = read(saved("a,b,c\n" + "1,2,\n" * 9 + "\n3,oops,late\n"))
    assert [column.kind for column in table.columns] == ["number", "mixed", "text"]
    assert (table.first_text(1), table.place(9, 1)) == ((9, "oops"), "row 12, column 'b'")
    assert spelt(table)["c"][-2:] == ["", "late"]


def test_the_training_data_settles_only_what_a_file_leaves_in_doubt():
    trained = read(saved("a;b\n1,5;2\n")).settings
    assert json.loads(json.dumps(trained)).items() >= {"decimal": "comma", "separator": ";"}.items()
    for cell, number, codes in (
        ("2,170", 2.17, set()),
        ("2.17", 2.17, set()),
        ("2.170", 2170, {"thousands"}),
    ):
        table = read(saved(f"a;b\n{cell};2\n"), trained=trained)
        assert (table.numbers([0]).item(), codes_of(table)) == (number, codes)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_a_stored_number_is_the_same_under_any_decimal_mark(ending):
    frame = pd.DataFrame({"bag": ["a", "b"], "months": [24.875, 1.1]})
    (frame.to_excel if ending == "xlsx" else frame.to_parquet)(f"t.{ending}", index=False)
    for decimal in ("point", "comma"):
        cells = read(f"t.{ending}", as_text=True, decimal=decimal).text(1)
        assert parse_numbers(cells, "t", decimal).tolist() == [24.875, 1.1]


def test_single_precision_is_spelt_as_it_was_typed():
    dose = pd.Series([0.1, 16777216, None], dtype="float32")
    frame = pd.DataFrame(
        {"plain": dose, "nullable": dose.astype("Float32"), "levels": dose.astype("category")}
    )
    assert list(spelt(read_frame(frame.assign(n=1))).values())[:3] == [["0.1", "16777216", ""]] * 3


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_r_leaves_its_row_names_without_a_header(separator):
    rows = ['"bag","x"', '"TTG-1","a",1.5', '"ACG-1","a",2', '"CCA-1","b",3']
    table = read(saved("\n".join(rows).replace(",", separator), "cells.txt"))
    assert spelt(table) == {"": ["TTG-1", "ACG-1", "CCA-1"], "bag": [*"aab"], "x": ["1.5", "2", "3"]}
    assert table.columns[0].hint == "instance_name"


def test_unquoted_decimal_commas_are_not_taken_for_row_names():
    with pytest.raises(UserError, match="more cells"):
        read(saved("bag,x\na,1,5\nb,2,5\n"))


@pytest.mark.parametrize("expected", [(), ("well",)])
def test_headers_that_repeat_are_named_after_the_row_above(expected):
    table = read(
        saved("Image,Nuclei,Cells,Cells\nwell,Area,Area,Mass\nA1,5,30,1\nA2,6,20,2\n"), expected=expected
    )
    assert list(spelt(table)) == ["well", "Nuclei_Area", "Cells_Area", "Mass"]


def test_only_a_whole_column_of_percentages_is_numbers():
    table = read(saved("a,b,c\n0.04 %,5%,1\nNA,0.06,2\n12%,7%,3\n"))
    np.testing.assert_array_equal(table.numbers([0])[:, 0], [0.04, np.nan, 12])
    assert (table.first_text(0), table.first_text(1), codes_of(table)) == (None, (0, "5%"), {"percentages"})


@pytest.mark.parametrize(
    "text",
    [
        ",train,test\nx,a,b\ny,c,\n",
        "#Name,Training,Test\n#STRING,STRING,STRING\n#1,1,1\n,train,test\nx,a,b\ny,c,\n",
    ],
)
def test_the_header_of_a_table_with_no_numbers(text):
    assert spelt(read(saved(text), as_text=True)) == {"": [*"xy"], "train": [*"ac"], "test": ["b", ""]}


@pytest.mark.parametrize("index", [pd.RangeIndex(3, 9, 2, name="bag"), pd.Index([3, 5, 7], name="bag")])
def test_a_named_index_is_a_column_in_memory_as_in_parquet(index):
    frame = pd.DataFrame({"label": [0, 1, 0]}, index=index)
    frame.to_parquet("t.parquet")
    for table in (read("t.parquet"), read_frame(frame)):
        assert spelt(table) == {"label": [*"010"], "bag": [*"357"]}
        assert table.columns[1].hint == "aside"


def test_a_delta_table_is_refused_as_its_parts_hold_deleted_rows():
    saved("{}", "t/_delta_log/0.json")
    pd.DataFrame({"bag": [1, 2]}).to_parquet("t/part-0.parquet")
    with pytest.raises(UserError, match="Delta table"):
        listing_of("t")


def test_files_that_only_accompany_the_bags_are_passed_over():
    for name in ("a.pt", "a.index.npz", "b.pt", "b.index.npz", "notes.txt", "more.txt", "thumbnails/a.jpg"):
        saved("x", f"slides/{name}")
    assert listing_of("slides").ids == ["a", "b"]
    for name in ("a.txt", "b.txt", "README.txt"):
        saved("x\ty\n1\t2\n", f"cells/{name}")
    assert listing_of("cells").ids == ["a", "b"]


def slide(name, of_file=(), of_features=(), of_coords=()):
    Path(name).parent.mkdir(exist_ok=True)
    with h5py.File(name, "w") as file:
        file["features"], file["coords"] = np.arange(9.0).reshape(3, 3), np.eye(3, 2)
        file["instance_names"] = ["p", "q", "r"]
        for item, attributes in (
            (file, of_file),
            (file["features"], of_features),
            (file["coords"], of_coords),
        ):
            item.attrs.update(dict(attributes))


def test_what_slides_declare_is_passed_on_and_compared():
    slide("s/a.h5", {"patient": "p1"}, {"encoder": "one"}, {"patch_size": 256, "patch_size_level0": 512})
    slide("s/b.h5", {"extractor": "one", "unit": "um", "tile_size_um": 128.0})
    files = files_in("s")
    assert [declared["patch_size"] for declared in files.declared_by_file] == [512, 128]
    assert (files.declared["encoder"], files.constants, files.findings) == (
        "one",
        [{"patient": "p1"}, {}],
        [],
    )
    slide("s/c.h5", {"extractor": "two"})
    assert codes_of(files_in("s")) == {"mixed-encoder"}
    check_against_training(files.declared, read("s/c.h5").declared, reading := Reading("new"))
    assert codes_of(reading) == {"mixed-encoder"}


def test_tiles_must_show_as_much_tissue_on_any_scanner():
    for name, power, at_level_0 in (("s/a.h5", 20, 256), ("s/b.h5", 20, 512), ("s/c.h5", 10, 1024)):
        tiles = {"patch_size": 256, "target_magnification": power, "patch_size_level0": at_level_0}
        slide(name, of_coords=tiles)
        assert codes_of(files_in("s")) == (set() if power == 20 else {"mixed-tiling"})


def test_recipes_must_agree_in_all_but_the_versions():
    for name, tile, versions in (("s/a.h5", 224, "1"), ("s/b.h5", 224, "2"), ("new/c.h5", 256, "1")):
        slide(name, {"recipe": json.dumps({"kind": "images", "tile": tile, "versions": versions})})
    trained = files_in("s").declared
    with pytest.raises(UserError, match=r"tile is 256 where the training data has 224.*featurize images"):
        check_against_training(trained, files_in("new").declared, Reading("new"))
    Path("new/c.h5").rename("s/c.h5")
    with pytest.raises(UserError, match="different recipes"):
        files_in("s")


def test_bags_on_disk_keep_the_chosen_rows_of_features_and_annotations_alike():
    slide("s/a.h5")
    files = files_in("s")
    at = {column.name: column.position for column in files.table.columns}
    coords, texts = (at["coords[0]"], at["coords[1]"]), {"names": at["instance_names"]}
    bags = pickle.loads(pickle.dumps(files.bags([0], [2, 0], coords, texts=texts, rows=[np.array([1, 2])])))
    assert (bags.sizes.tolist(), bags[0].tolist()) == ([2], [[5, 3], [8, 6]])
    assert bags.annotation("coords", 0).tolist() == [[0, 1], [0, 0]]
    assert bags.annotation("names", 0).tolist() == ["q", "r"]


def test_a_declared_size_is_refused_from_the_header(monkeypatch):
    monkeypatch.setenv("MILRUN_MEMORY", "100MB")
    Path("s").mkdir()
    with Path("s/big.npy").open("wb") as file:  # The file is a hole, which takes no room on the disk.
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 8)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + 32 * 10**7)
    with pytest.raises(UserError, match=r"big\.npy: this bag takes 320\.0 MB"):
        files_in("s")
    with h5py.File("names.h5", "w") as file:
        file["features"] = np.ones((2, 8))
        file.create_dataset("feature_names", (10**8,), "S1", chunks=(10**5,))
    with pytest.raises(UserError, match=r"names\.h5: 'feature_names' has 100,000,000 names"):
        read("names.h5")


@pytest.fixture
def cells():
    anndata = pytest.importorskip("anndata")
    counts = sparse.csr_matrix(np.arange(12, dtype="f4").reshape(4, 3))
    obs = pd.DataFrame({"donor": [*"aabb"]}, index=["AAC", "AGT", "CGT", "TTA"])
    made = anndata.AnnData(counts, obs, pd.DataFrame({"gene_ids": [*"123"]}, index=["CD3E", "IDS", "CD8A"]))
    made.raw = made.copy()
    made = made[:, :2].copy()
    made.layers["scaled"], made.obsm["X_pca"] = made.X.toarray() / 7, np.arange(4.0)[:, None] - 0.5
    return made


@pytest.mark.parametrize(
    ("matrix", "names", "last_row"),
    [
        (None, ["CD3E", "IDS"], [9, 10]),
        ("raw", ["CD3E", "IDS", "CD8A"], [9, 10, 11]),
        ("scaled", ["CD3E", "IDS"], [9 / 7, 10 / 7]),
        ("X_pca", ["X_pca[0]"], [2.5]),
    ],
)
def test_any_matrix_of_an_anndata_in_memory_as_on_disk(cells, matrix, names, last_row):
    cells.write_h5ad("cells.h5ad")
    in_memory = read_anndata(cells, ReadOptions(matrix=matrix))
    for table in (
        in_memory,
        read("cells.h5ad", matrix=matrix),
        read("cells.h5ad", trained=in_memory.settings),
    ):
        features = [column for column in table.columns if column.hint == "feature"]
        assert [column.name for column in features] == names
        np.testing.assert_allclose(table.numbers([c.position for c in features])[-1], last_row, rtol=1e-6)
        assert (table.columns[-1].hint, spelt(table)["obs_names"][0]) == ("instance_name", "AAC")
        assert ("counts" in table.declared) == (matrix in (None, "raw"))


def test_a_matrix_that_is_not_there(cells):
    with pytest.raises(UserError, match="Did you mean 'X_pca'"):
        read_anndata(cells, ReadOptions(matrix="pca"))
    assert codes_of(read(saved("a,b\n1,2\n"), matrix="raw")) == {"option-unused"}


@pytest.mark.parametrize("precision", ["f4", "f8"])
def test_wide_sparse_bags_are_the_dense_ones(monkeypatch, precision):
    anndata, rng = pytest.importorskip("anndata"), np.random.default_rng(0)
    values = (rng.normal(size=(40, 9)).round(1) * (rng.random((40, 9)) < 0.4)).astype(precision)
    values[:, 3], values[:, 4] = 0, -1.5
    table = read_anndata(anndata.AnnData(sparse.csc_matrix(values)))
    chosen = [8, 3, 4, 0], rng.permutation(40)[:30], np.array([1, 20, 9]), {"names": np.arange(30)}
    dense = table.bags(*chosen)
    monkeypatch.setenv("MILRUN_MEMORY", "1kB")
    lazy = table.bags(*chosen)
    assert (type(dense), type(lazy), lazy[1].dtype) == (Bags, SparseBags, precision)
    for bag in range(3):
        assert np.array_equal(lazy[bag], dense[bag])
        assert np.array_equal(lazy.annotation("names", bag), dense.annotation("names", bag))
    for name in ("lows", "highs", "means", "variances"):
        np.testing.assert_allclose(getattr(lazy.summaries, name), getattr(dense.summaries, name), atol=1e-12)
    assert len(set(lazy.bag_keys)) == 3


def test_only_a_row_that_repeats_every_header_is_skipped():
    assert len(read(saved("007,yes\n7,no\nb,yes\n"), as_text=True)) == 2
    assert len(read(saved("bag,400,410\na,1,2\nbag,400,410\nbag,400,3\n"), header=True)) == 2


def test_a_frame_may_hold_vectors_and_sparse_columns_but_no_ragged_lists():
    frame = pd.DataFrame(
        {"e": [[1, 2], np.array([3, 4])], "s": pd.arrays.SparseArray([0, 0.5], fill_value=0)}
    )
    assert spelt(read_frame(frame)) == {"e[0]": [*"13"], "e[1]": [*"24"], "s": ["0", "0.5"]}
    with pytest.raises(UserError, match="--drop 'e'"):
        read_frame(frame.assign(e=[[1], [2, 3]]))
