"""The column name_prefix: the patient, taken from the bags' names."""

import numpy as np
import pytest
from data_files import saved

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import read_dataset, read_like
from milrun.data.spec import DataSpec
from milrun.data.summary import summarise

LAYOUTS = ["folder", "table", "table and labels", "arrays"]


def study(pattern, layout="table", patients=8, each=2):
    names = [pattern.format(p=p, s=s) for p in range(patients) for s in range(each)]
    labels = [k // each % 2 for k in range(len(names))]
    table = saved("bag,label\n" + "".join(f"{n},{y}\n" for n, y in zip(names, labels, strict=True)), "t.csv")
    if layout == "folder":
        for name in names:
            np.save(saved("", f"bags/{name}.npy"), [[0.5]])
        return {"path": "bags", "labels": table}
    if layout == "arrays":
        np.savez("d.npz", features=np.ones((len(names), 2)), bag_ids=names, labels=labels)
        return {"path": "d.npz"}
    rows = "".join(f"{n},{y},0.5\n" for n, y in zip(names, labels, strict=True))
    return {"path": saved("bag,label,v\n" + rows, "d.csv"), "labels": None if layout == "table" else table}


def read(options, **more):
    paths = {name: path and str(path) for name, path in options.items()}
    return read_dataset(DataSpec(**paths, **more), Workspace())


@pytest.mark.parametrize(
    ("pattern", "first"),
    [
        ("TCGA-A{p}-1000-01Z-00-DX{s}.3F", "TCGA-A0-1000"),
        ("patient_00{p}_node_{s}", "patient_000"),
        ("p{p}_s{s}", "p0"),
        ("S20-{p}-A{s}", "S20-0"),
    ],
)
def test_a_shared_start_of_the_names_is_a_column(pattern, first):
    data = read(study(pattern))
    assert data.bag_columns["name_prefix"][:2] == [first, first]
    assert len(set(data.bag_columns["name_prefix"])) == 8
    assert summarise(data)["unused_columns"] == []


@pytest.mark.parametrize(
    ("pattern", "patients", "each"),
    [("slide_{p}_{s}", 8, 2), ("class_{p}_{s}", 8, 3), ("c{p}_{s}", 2, 8), ("p{p}_s{s}", 9, 1)],
)
def test_counters_are_no_patients(pattern, patients, each):
    assert "name_prefix" not in read(study(pattern, patients=patients, each=each)).bag_columns


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_serves_group_pool_and_where(layout):
    options = study("P{p}-S{s}", layout)
    assert read(options, group="name_prefix").groups[:3] == ["P0", "P0", "P1"]
    assert read(options, pool="name_prefix").ids == [f"P{p}" for p in range(8)]
    assert read(options, where=("name_prefix=P0,P1",)).ids == ["P0-S0", "P0-S1", "P1-S0", "P1-S1"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_asking_for_it_where_names_have_none_is_refused(layout):
    with pytest.raises(UserError, match="no column 'name_prefix'"):
        read(study("b{p}{s}", layout), group="name_prefix")


def test_one_new_patients_slides_are_pooled_as_in_training():
    train = read(study("P{p}-S{s}"), pool="name_prefix")
    new = DataSpec(saved("bag,v\nP9-S0,1\nP9-S1,2\n", "new.csv"), pool="name_prefix")
    assert read_like(train.schema, new, Workspace()).ids == ["P9"]
