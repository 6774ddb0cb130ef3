"""A folder of arrays is opened from its headers, and read a bag at a time."""

import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from data_files import codes_of, content_of, notes_of, refusal, saved

import milrun
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data import bag_files
from milrun.data import fingerprint as fingerprints
from milrun.data.bag_files import BagFile, BagFiles
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import load, read_dataset
from milrun.data.spec import DataSpec


def write(path, **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif str(path).endswith(".npy"):
        np.save(path, arrays["features"])
    else:
        np.savez(path, **arrays)


def cohort(ending="npz", dtype="f2", n_bags=8):
    """The same bags as a folder, and as all.npz."""
    rng = np.random.default_rng(0)
    bags = [
        {
            "features": (9 * rng.normal(k // 2 % 2, size=(size, 3))).astype(dtype),
            "coords": rng.integers(0, 999, (size, 2)),
            "instance_labels": rng.integers(0, 2, size),
        }
        for k, size in enumerate(rng.integers(2, 7, n_bags))
    ]
    for k, bag in enumerate(bags):
        write(f"bags/s{k}.{ending}", **bag)
    ids = np.repeat([f"s{k}" for k in range(n_bags)], [len(bag["coords"]) for bag in bags])
    write("all.npz", bag_ids=ids, **{name: np.concatenate([bag[name] for bag in bags]) for name in bags[0]})
    rows = (f"s{k},p{k // 2},{k // 2 % 2},{'AB'[k % 2]}\n" for k in range(n_bags))
    saved("slide,patient,label,site\n" + "".join(rows), "table.csv")
    return bags


@pytest.fixture
def reads(monkeypatch):
    """The names of the files whose instances have been read."""
    names, read = [], BagFile.read
    monkeypatch.setattr(BagFile, "read", lambda file, name: names.append(file.path.stem) or read(file, name))
    monkeypatch.setattr(bag_files.Stamp, "settled", True)
    return names


def opened(**options):
    return read_dataset(DataSpec("bags", labels="table.csv", **options), Workspace(), cores=2)


@pytest.mark.parametrize("options", [{}, {"pool": "patient"}, {"where": "site=B", "drop": 2}])
@pytest.mark.parametrize(("ending", "dtype"), [("npz", "f2"), ("h5", ">f4"), ("h5", "i2"), ("npz", "f8")])
def test_disk_and_memory_hold_the_same(ending, dtype, options):
    cohort(ending, dtype)
    disk, memory = (load(path, labels="table.csv", **options) for path in ("bags", "all.npz"))
    assert isinstance(disk.source.roots()[0], BagFiles)
    assert content_of(disk) == content_of(memory)
    assert (fingerprint(disk), disk.members) == (fingerprint(memory), memory.members)
    assert disk.bag_columns.items() <= memory.bag_columns.items()
    np.testing.assert_allclose(disk.source.summaries.variances, memory.source.summaries.variances)
    for name in ("coords", "instance_labels"):
        for bag in range(len(disk.ids)):
            assert disk.source.annotation(name, bag).tolist() == memory.source.annotation(name, bag).tolist()


def test_disk_and_memory_give_the_same_predictions(cli):
    cohort()
    flags = ["--labels", "table.csv", "--model", "mean-linear", "--format", "csv"]
    disk, memory = (cli("predict", path, "--train", path, *flags).stdout for path in ("bags", "all.npz"))
    assert disk == memory
    assert len(disk.splitlines()) == 9


def test_opening_reads_no_instance_and_bags_keep_their_precision(reads, monkeypatch):
    bags = cohort("h5")
    converted, getitem = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *a: converted.append(a[0].name) or getitem(*a))
    data = opened()
    assert (reads, data.rows, "/features" in converted) == ([], None, False)
    assert data.source.sizes.tolist() == [len(bag["features"]) for bag in bags]
    assert pickle.loads(pickle.dumps(data.source))[3].dtype == np.float16


def test_only_the_bags_that_are_kept_are_touched(reads):
    cohort()
    saved("not an array", "bags/s0.npz")
    assert len(opened(where=("site=B",)).source.summaries.sizes) == 4
    assert sorted(reads) == ["s1", "s3", "s5", "s7"]


def test_an_unchanged_file_is_not_read_again_and_a_changed_one_is(reads, monkeypatch):
    monkeypatch.setattr(fingerprints, "_MOST_BYTES_TO_SORT", 0)
    bags = cohort()
    before = fingerprint(opened())
    reads.clear()
    assert (fingerprint(opened()), reads) == (before, [])
    stamp = Path("bags/s2.npz").stat()
    while Path("bags/s2.npz").stat().st_ctime_ns == stamp.st_ctime_ns:  # Until the file system's clock ticks.
        write("bags/s2.npz", **bags[2] | {"features": bags[2]["features"] + 1})
        os.utime("bags/s2.npz", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert fingerprint(opened()) != before
    assert reads == ["s2"]


def test_a_file_that_changes_after_it_was_opened_is_refused():
    cohort()
    data = opened()
    write("bags/s1.npz", features=np.ones((40, 3)))
    with pytest.raises(UserError, match=r"s1\.npz has changed"):
        data.source[1]


def test_load_writes_nothing_and_numbers_the_rows():
    bags = cohort()
    data = load("bags", labels="table.csv", pool="patient")
    assert data.rows.tolist() == [row + 1 for bag in bags for row in range(len(bag["features"]))]
    assert sorted(path.name for path in Path().iterdir()) == ["all.npz", "bags", "table.csv"]
    assert milrun.MeanLinear().fit(data.bags, data.labels).predict(data.bags).shape == (4,)


def test_features_are_matched_by_name_and_ids_left_out():
    write("bags/a.npz", features=[[1.5, 2, 7]], feature_names=["u", "v", "tile_id"], note=[1, 2, 3])
    write("bags/b.npz", features=[[8, 4, 3.5]], feature_names=["tile_id", "V", "u"])
    labels = saved("a,0\nb,1\n")
    data = load("bags", labels=labels)
    assert content_of(data) == {"a": ("0", [[1.5, 2]]), "b": ("1", [[3.5, 4]])}
    assert "'note'" in notes_of(data)
    assert content_of(load("bags", labels=labels, drop="u"))["b"] == ("1", [[4]])


def test_a_vector_is_one_instance():
    write("bags/a.npy", features=[1, 2])
    write("bags/b.npy", features=[[True, False], [False, False]])
    assert [bag.tolist() for bag in load("bags", labels=saved("a,0\nb,1\n")).bags] == [
        [[1, 2]],
        [[1, 0], [0, 0]],
    ]


def test_the_matrix_is_the_features_and_single_values_describe_the_bag():
    for k in range(4):
        write(
            f"bags/s{k}.h5", feats=np.full((2, 3), k), x=[0, 256], y=[5, 5], label=k % 2, patient=f"p{k // 2}"
        )
    data = load("bags", coords="x,y", group="patient")
    assert (data.labels.tolist(), data.groups) == ([0, 1, 0, 1], ["p0", "p0", "p1", "p1"])
    assert (data.bags[3].tolist(), data.source.annotation("coords", 0).tolist()) == (
        [[3] * 3] * 2,
        [[0, 5], [256, 5]],
    )
    data = load("bags", labels=saved("s0,b\ns1,b\ns2,a\ns3,a\n"))
    assert (data.labels.tolist(), data.bag_columns["patient"][2]) == (["b", "b", "a", "a"], "p1")
    assert "Did you mean 'patient'?" in refusal("bags", labels="data.csv", group="patent")
    assert load("bags/s1.h5", like=data).ids == ["s1"]


def test_padding_in_a_bag_is_left_out():
    for name in "ab":
        write(f"bags/{name}.h5", features=[[1, 2], [3, 4], [0, 0]], mask=[1, 1, 0], coords=np.eye(3, 2))
    data = load("bags", labels=saved("a,0\nb,1\n"))
    assert (data.bags[0].tolist(), len(data.source.annotation("coords", 1))) == ([[1, 2], [3, 4]], 2)


def test_a_file_with_only_negative_instance_labels_is_read_like_the_others():
    write("bags/a.npz", features=np.eye(2), instance_labels=[-1, -1])
    write("bags/b.npz", features=np.eye(2), instance_labels=[1, -1])
    write("bags/c.npz", features=np.eye(2))
    source = load("bags", labels=saved("a,no\nb,yes\nc,yes\n")).source
    assert [source.annotation("instance_labels", k).tolist() for k in range(3)] == [[0, 0], [1, 0], [-1, -1]]


@pytest.mark.parametrize(
    ("value", "expected"), [(np.nan, "--impute"), (-1.8e308, "infinite"), (1e200, "too large")]
)
def test_a_broken_cell_is_named_on_disk_as_in_memory(value, expected):
    write("bags/a.npy", features=[[1.0, 2]])
    write("bags/b.npy", features=[[1, 2], [value, 4]])
    write("all.npz", features=[[1, 2], [value, 4]], labels=[0, 1])
    for message in (refusal("bags", labels=saved("a,0\nb,1\n")), refusal("all.npz")):
        assert "row 2, column 1" in message
        assert expected in message


def test_unnamed_features_of_another_width_get_a_whole_sentence():
    write("bags/a.npy", features=np.ones((2, 4)))
    write("bags/b.npy", features=np.ones((2, 3)))
    assert "has 3 columns and a.npy has 4. Give" in refusal("bags", labels=saved("a,0\nb,1\n"))


def test_a_link_that_leads_to_twin_files_does_not_get_their_cached_scan(monkeypatch):
    # A coarse clock gives files that are written together the same times.
    stamp_of = bag_files.Stamp.of
    monkeypatch.setattr(bag_files.Stamp, "of", lambda path: stamp_of(path)._replace(modified=1, changed=1))
    saved("bag,label\na,0\nb,1\n", "table.csv")
    for value in (1.0, 2.0):
        for name in "ab":
            write(f"version{value}/{name}.npy", features=[[value]])
        Path("bags").unlink(missing_ok=True)
        Path("bags").symlink_to(f"version{value}")
        assert opened().source.summaries.means.tolist() == [[value], [value]]


def test_new_bags_of_another_encoder_get_a_warning():
    for folder, encoder in (("bags", "one"), ("new", "two")):
        for name in "ab":
            write(f"{folder}/{name}.h5", feats=np.eye(2))
            with h5py.File(f"{folder}/{name}.h5", "a") as file:
                file.attrs["extractor"] = encoder
    trained = load("bags", labels=saved("a,0\nb,1\n"))
    assert "mixed-encoder" not in codes_of(load("bags", like=trained))
    assert "mixed-encoder" in codes_of(load("new", like=trained), "warning")
