"""Cell arrays, Parquet in parts, .pt, .fcs, .h5ad, and the formats that are only named."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from data_files import CLEAN, codes_of, content_of, notes_of, refusal, saved
from scipy.io import savemat
from scipy.sparse import csc_matrix, csr_matrix

from milrun.data.loading import load
from milrun.data.read import table
from milrun.data.sparse_bags import SparseBags

BAGS = [np.arange(3.0 * size).reshape(size, 3) / 4 + k for k, size in enumerate([2, 1, 4, 3])]
LABELS = ["0", "1", "0", "1"]
SIZES = [len(bag) for bag in BAGS]


def content(ids="1234"):
    return {name: (label, bag.tolist()) for name, label, bag in zip(ids, LABELS, BAGS, strict=True)}


def cells(*columns):
    array = np.empty((len(columns[0]), len(columns)), object)
    for position, column in enumerate(columns):
        for row, cell in enumerate(column):
            array[row, position] = cell
    return array


def frame(ids="1234"):
    roles = pd.DataFrame({"bag": np.repeat(list(ids), SIZES), "label": np.repeat(LABELS, SIZES)})
    return roles.join(pd.DataFrame(np.vstack(BAGS), columns=["a", "b", "c"]))


def with_truth(negative=0):
    truths = [[negative] * (size - 1) + [1 if k % 2 else negative] for k, size in enumerate(SIZES)]
    return [np.column_stack(pair) for pair in zip(BAGS, truths, strict=True)]


MATLAB = {
    "a column": {"bags": cells(BAGS), "labels": [0, 1, 0, 1]},
    "a row": {"X": cells(BAGS).T, "y": cells(LABELS)},
    "sparse": {"bags": cells([csc_matrix(bag) for bag in BAGS]), "labels": [0, 1, 0, 1]},
    "instances in columns": {"bags": cells([bag.T for bag in BAGS]), "labels": [0, 1, 0, 1]},
    "labels beside": {"data": cells(BAGS, [0, 1, 0, 1])},
    "labels above": {"data": cells([0, 1, 0, 1], BAGS).T},
    "names beside": {"data": cells(list("1234"), BAGS, LABELS)},
    "instance labels last": {"data": cells(with_truth(), [0, 1, 0, 1])},
    "signed instance labels last": {"bags": cells(with_truth(-1)), "labels": [0, 1, 0, 1]},
    "a struct array": {"bags": np.rec.fromarrays(cells(BAGS, LABELS).T, names="instances,label")},
}


@pytest.mark.parametrize("layout", MATLAB)
def test_matlab_cells(layout):
    savemat("a.mat", MATLAB[layout])
    data = load("a.mat")
    assert content_of(data) == content()
    assert ("labels-in-matrix" in codes_of(data)) == ("instance labels" in layout)


def test_a_last_column_of_zeros_and_ones_that_is_not_the_labels_stays():
    savemat("a.mat", {"data": cells(with_truth(), [0, 1, 1, 0])})
    assert load("a.mat").source.n_features == 4


def test_new_cells_lose_their_instance_labels_as_the_training_ones_did():
    savemat("a.mat", {"data": cells(with_truth(), [0, 1, 0, 1])})
    savemat("new.mat", {"data": cells(with_truth()[:3])})
    assert load("new.mat", like=load("a.mat")).bags[2].tolist() == BAGS[2].tolist()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"bags": cells([*BAGS[:3], np.ones((2, 5))])}, "cell 4 of 'bags': it has 5 columns"),
        ({"bags": cells([*BAGS[:3], np.ones((0, 0))])}, "empty"),
        ({"bags": cells([*BAGS[:3], BAGS[3] + np.inf])}, "cell 4 of 'bags', row 1"),
        ({"train": cells(BAGS), "test": cells(BAGS[:2])}, "train, test both hold matrices"),
    ],
)
def test_broken_cells_get_their_place(variables, expected):
    savemat("a.mat", {**variables, "labels": [0, 1, 0, 1]})
    assert expected in refusal("a.mat")


@pytest.mark.parametrize("name", ["part-{:05}-c000.snappy.parquet", "part.{}.parquet", "batch{}.parquet"])
def test_parquet_in_parts_is_one_table(name):
    Path("set").mkdir()
    for number, first in ((2, 0), (9, 4), (10, 8)):
        frame()[first : first + 4].to_parquet(Path("set", name.format(number)))
    assert list(content_of(load("set")).items()) == list(content().items())
    frame().drop(columns="b").to_parquet(Path("set", name.format(11)))
    assert name.format(11) in refusal("set")


def test_parquet_partitioned_by_bag_keeps_its_ids_as_text():
    ids = ["007", "08", "a b", "x/y"]
    frame(ids).to_parquet("set", partition_cols=["label", "bag"])
    assert content_of(load("set")) == content(ids)


def test_a_parquet_file_for_each_bag_is_not_one_table():
    saved("bag,label\n" + "".join(f"part-{k},{label}\n" for k, label in enumerate(LABELS)), "classes.csv")
    Path("set").mkdir()
    for k, bag in enumerate(BAGS):
        pd.DataFrame(bag, columns=["a", "b", "c"]).to_parquet(f"set/part-{k}.parquet")
    assert content_of(load("set", labels="classes.csv")) == content([f"part-{k}" for k in range(4)])


@pytest.mark.parametrize("kind", ["tensor", "1 by 3 tensor", "fixed", "nested"])
def test_parquet_tensors_are_features(kind):
    values = np.vstack(BAGS)
    column = {
        "tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(values.astype(np.float32)),
        "1 by 3 tensor": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(values.reshape(-1, 1, 3)),
        "fixed": lambda: pa.FixedSizeListArray.from_arrays(values.astype(np.float16).ravel(), 3),
        "nested": lambda: pa.array(values[:, None].tolist()),
    }[kind]()
    whole = pa.Table.from_pandas(frame()[["bag", "label"]]).append_column("e", column)
    parquet.write_table(whole, "a.parquet", row_group_size=4)
    assert content_of(load("a.parquet")) == content()


def test_a_saved_index_is_no_feature_but_may_name_the_bags():
    frame().assign(spot=np.arange(10) ** 2).set_index(["bag", "spot"]).to_parquet("a.parquet")
    data = load("a.parquet")
    assert content_of(data) == content()
    assert data.feature_names == ("a", "b", "c")
    frame().astype({"bag": int}).set_index("bag").rename_axis("well").to_parquet("a.parquet")
    assert "--bag well" in refusal("a.parquet")
    assert content_of(load("a.parquet", bag="well")) == content()


def label_table():
    return saved("bag,label\n" + "".join(map("{},{}\n".format, "1234", LABELS)), "set/labels.csv").parent


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
def test_a_folder_of_tensors(precision):
    torch, folder = pytest.importorskip("torch"), label_table()
    for name, bag in zip("1234", BAGS, strict=True):
        tensor = torch.tensor(bag, requires_grad=True).to(getattr(torch, precision))
        torch.save(tensor, folder / f"{name}.pt", _use_new_zipfile_serialization=name != "2")
    data = load(folder)
    assert content_of(data) == content()
    assert content_of(load(folder / "3.pt", like=data)) == {"3": (None, BAGS[2].tolist())}
    assert "holds one bag" in refusal(folder / "3.pt")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_only_one_dense_tensor_is_loaded_and_only_safely(monkeypatch):
    torch, like = pytest.importorskip("torch"), load(saved(CLEAN))
    for held, expected in [
        (Trap(), "can run code"),
        ({"features": torch.ones(2, 2)}, "dict of 'features'"),
        (torch.eye(2).to_sparse(), "not a dense one"),
        (torch.ones(1, 2).expand(10**9, 2), "unpacks to more than"),
    ]:
        torch.save(held, "a.pt")
        assert expected in refusal("a.pt", like=like)
    assert not Path("unpickled").exists()
    monkeypatch.setattr(torch, "__version__", "2.5.1+cpu")
    assert "torch>=2.6" in refusal("a.pt", like=like)


def write_fcs(path, events, channels, markers=None):
    with Path(path).open("wb") as file:
        pytest.importorskip("flowio").create_fcs(file, events.ravel().tolist(), channels, markers)


def test_a_folder_of_fcs_files_by_marker_and_without_time():
    folder = label_table()
    for name, bag in zip("1234", BAGS, strict=True):
        order = [0, 2, 1] if name == "3" else [0, 1, 2]  # This run has its markers in other channels.
        events = np.column_stack([np.arange(len(bag)) + 0.5, bag[:, order]])
        markers = ["", *np.array(["", "CD3", "CD8"])[order].tolist()]
        write_fcs(folder / f"{name}.fcs", events, ["Time", "FSC-A", "FITC-A", "PE-A"], markers)
    data = load(folder)
    assert (content_of(data), data.feature_names) == (content(), ("FSC-A", "CD3", "CD8"))
    assert "'Time'" in notes_of(data)
    assert load(folder, drop="CD3,Time").feature_names == ("FSC-A", "CD8")
    assert load(folder / "2.fcs", like=data).ids == ["2"]
    saved((folder / "4.fcs").read_bytes()[:-9], folder / "4.fcs")
    assert "4.fcs: it cannot be read as an FCS file" in refusal(folder)


@pytest.mark.parametrize("storage", [np.asarray, csr_matrix, csc_matrix])
def test_h5ad_takes_features_from_x_alone(storage):
    anndata = pytest.importorskip("anndata")
    obs = frame().rename(columns={"bag": "donor", "label": "disease", "a": "n_counts"}).rename(index=str)
    cells = anndata.AnnData(storage(np.vstack(BAGS)), obs, pd.DataFrame(index=["CD3", "CD8", "b"]))
    cells.obs["site"] = np.repeat(list("AABB"), SIZES)
    cells.obsm["spatial"] = np.arange(20).reshape(10, 2)
    cells.write_h5ad("a.h5ad")
    data = load("a.h5ad", bag="donor", label="disease")
    assert (content_of(data), data.feature_names) == (content(), ("CD3", "CD8", "b (in X)"))
    assert "n_counts" in notes_of(data)
    assert "--bag" in refusal("a.h5ad", label="disease")
    assert "Did you mean 'disease'" in refusal("a.h5ad", bag="donor", label="desease")
    assert (data.bag_columns["site"], data.source.annotation("coords", 1).tolist()) == ([*"AABB"], [[4, 5]])
    assert load("a.h5ad", bag="donor", label="disease", where="site=B").ids == ["3", "4"]


@pytest.mark.parametrize(
    ("ending", "library", "extra"),
    [(".pt", "torch", "neural"), (".fcs", "flowio", "cells"), (".h5ad", "anndata", "cells")],
)
def test_a_missing_library_names_its_extra(monkeypatch, ending, library, extra):
    like = load(saved(CLEAN))
    monkeypatch.setitem(sys.modules, library, None)
    assert f'".[{extra}]"' in refusal(saved("x", f"a{ending}"), like=like)


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        ("a.rda", gzip.compress(b"RDX3"), "write.csv"),
        ("a.RData", b"RDX3", "an R data file"),
        ("a.loom", b"\x89HDF", "write_h5ad"),
        ("a.dta", b"r\x02\x01\0", "read_stata"),
        ("a.mtx.gz", gzip.compress(b"%%MatrixMarket"), "mmread"),
        ("a.svs", b"II*\0", "not pixels"),
        ("a.csv", b"PK\x03\x04\0", ".xlsx"),
        ("a.csv", gzip.compress(b"a,b"), "Add .gz"),
        ("a", b"\x89HDF\r\n", "Add .h5"),
    ],
)
def test_another_format_gets_its_name_and_a_remedy(name, start, expected):
    assert expected in refusal(saved(start, name))


def test_text_under_an_ending_that_other_formats_share_is_read():
    assert len(load(saved(CLEAN, "old.dta")).ids) == 4


def test_an_anndata_keeps_its_genes_barcodes_and_chosen_matrix():
    anndata = pytest.importorskip("anndata")
    obs = frame()[["bag", "label"]].assign(dose=np.repeat(np.float32([0.1, 0.1, 0.1, 0.2]), SIZES))
    obs.index = [f"AC{k}-1" for k in range(len(obs))]
    cells = anndata.AnnData(csr_matrix(np.vstack(BAGS)), obs, pd.DataFrame(index=["IDS", "cell_id", "x"]))
    cells.layers["doubled"] = 2 * cells.X
    cells.write_h5ad("a.h5ad")
    data = load("a.h5ad", matrix="doubled", where="dose=0.1")
    assert (data.ids, data.feature_names) == (["1", "2", "3"], ("IDS", "cell_id", "x"))
    assert data.source.annotation("instance_names", 1).tolist() == ["AC2-1"]
    assert load(cells, like=data).bags[3].tolist() == (2 * BAGS[3]).tolist()


def test_wide_sparse_counts_stay_sparse_and_give_the_same_bags(monkeypatch):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(csr_matrix(np.vstack(BAGS)), frame()[["bag", "label"]].rename(index=str))
    monkeypatch.setattr(table, "_MOST_BYTES_MADE_DENSE", 100)
    data = load(cells)
    assert (type(data.source), content_of(data)) == (SparseBags, content())
    assert not isinstance(load(cells, features=3).source, SparseBags)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_a_label_table_with_stored_numbers_and_an_index_beside_decimal_commas(ending):
    frame().to_csv("cells.csv", sep=";", decimal=",", columns=["bag", "a"], index=False)
    months = pd.DataFrame({"months": [24.875, 1.1, 850, 3], "dead": 1}, pd.RangeIndex(1, 5, name="bag"))
    (months.to_excel if ending == "xlsx" else months.to_parquet)(f"months.{ending}")
    data = load("cells.csv", labels=f"months.{ending}", label="months", task="number", decimal="comma")
    assert data.labels.tolist() == months["months"].tolist()
