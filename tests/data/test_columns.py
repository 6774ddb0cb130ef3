"""Columns, attributes and arrays have the same parts and the same guards."""

import warnings

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, content_of, refusal, said, saved
from scipy.io import savemat

from milrun.core.errors import DataWarning
from milrun.data.loading import load

FORMATS = ["csv", "arff", "npz", "mat"]
OWNERS = np.repeat(np.arange(12), 2)
VALUES = np.random.default_rng(0).normal(size=24).round(3)


def declared(values):
    return "{" + ",".join(map(str, values)) + "}"


def written(form, **columns):
    """A feature u, and these columns."""
    path = f"data.{form}"
    frame = pd.DataFrame({"u": VALUES, **columns})
    if form == "csv":
        frame.to_csv(path, index=False)
    elif form == "arff":
        numeric = frame.select_dtypes("number").columns.drop("label", errors="ignore")
        kinds = {name: "real" if name in numeric else declared(frame[name].unique()) for name in frame}
        head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
        saved(f"@relation r\n{head}@data\n{frame.to_csv(index=False, header=False)}", path)
    else:
        arrays = {"features": VALUES[:, None]} | {name: np.array(cells) for name, cells in columns.items()}
        np.savez(path, **arrays) if form == "npz" else savemat(path, arrays)
    return path


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("header", "cells"), [("slide_ids", OWNERS), ("protein", [f"p{k:02}" for k in OWNERS])]
)
def test_names_of_bags_under_another_header_are_asked_about(form, header, cells):
    path = written(form, **{header: cells}, label=OWNERS % 2)
    assert f"--bag {header}" in refusal(path)
    assert len(load(path, bag=header).ids) == 12
    data = load(path, drop=header)
    assert (len(data.ids), data.source.n_features) == (24, 1)


@pytest.mark.parametrize("form", FORMATS)
def test_a_patient_is_never_a_feature_and_always_a_column(form):
    donors = [f"d{k // 2}" for k in OWNERS]
    path = written(form, bag=OWNERS, donor=donors, case_id=OWNERS // 2, label=OWNERS // 2 % 2)
    with pytest.warns(DataWarning) as warned:
        data = load(path)
    assert "donor" in " ".join(str(warning.message) for warning in warned)
    assert data.source.n_features == 1
    for read in (data, load(path, drop="donor,case_id")):
        assert (read.bag_columns["donor"], read.bag_columns["case_id"][-1]) == (donors[::2], "5")


@pytest.mark.parametrize("form", FORMATS)
def test_positions_and_instances_labels_are_never_features(form):
    truth = OWNERS % 2 * np.tile([1, 0], 12)
    path = written(form, bag=OWNERS, px=np.arange(24) * 256, py=OWNERS * 0.5, hit=truth, label=OWNERS % 2)
    data = load(path, coords="px,py", instance_label="hit")
    assert data.source.n_features == 1
    assert data.source.annotation("coords", 1).tolist() == [[512, 0.5], [768, 0.5]]
    assert data.source.annotation("instance_labels", 1).tolist() == [1, 0]
    assert "--coords" in refusal(path, coords="px,pz")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("header", ["inst_label", "tile_class", "label_v2", "instance_labels"])
def test_another_label_is_never_a_feature(form, header):
    data = load(written(form, bag=OWNERS, **{header: OWNERS % 2 * np.tile([1, 0], 12)}, label=OWNERS % 2))
    assert data.source.n_features == 1
    assert (
        header in said(data, "columns-left-out") + said(data, "arrays-left-out")
        or header in data.source.annotation_names
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "0", ""], [1, 0, -1]),
        (["1", "0", "-1"], [1, 0, -1]),
        (["+1", "-1", "NA"], [1, 0, -1]),
        (["True", "False", "False"], [1, 0, 0]),
        (["Tumour", "stroma", "fat"], [1, 0, 0]),
    ],
)
def test_instances_labels_are_read_as_people_write_them(cells, expected):
    path = saved("bag,label,truth,u\n" + "".join(f"a,tumour,{cell},1\n" for cell in cells) + "b,normal,,2\n")
    assert load(path, instance_label="truth").source.annotation("instance_labels", 0).tolist() == expected


def test_instances_labels_that_say_nothing_clear_are_refused():
    assert "unclear" in refusal(saved("bag,label,t,u\na,0,cat,1\nb,1,dog,2\n"), instance_label="t")


def test_the_label_column_can_also_be_the_instances_truth():
    data = load(saved("bag,label,u\na,0,1\na,1,2\nb,0,3\n"), instance_label="label")
    assert (data.labels.tolist(), data.source.annotation("instance_labels", 0).tolist()) == ([1, 0], [0, 1])


def test_positions_among_the_features_are_pointed_out():
    for name in "ab":
        saved("tile_x,tile_y,u,patient\n-3,256,0.5,p\n512,256,-1,p\n", f"bags/{name}.csv")
    labels = saved("a,0\nb,1\n")
    assert "--coords tile_x,tile_y" in said(load("bags", labels=labels), "positions-as-features")
    data = load("bags", labels=labels, coords=["tile_x", "tile_y"], group="patient")
    assert (data.feature_names, data.groups) == (("u",), ["p", "p"])
    assert data.source.annotation("coords", 1).tolist() == [[-3, 256], [512, 256]]


def test_measurements_named_like_an_index_stay():
    rows = "0,a,0,1,1\n1,a,0,4,2\n0,b,1,4,1\n1,b,1,0,2.5\n"
    assert load(saved("level_1,bag,label,level_2,level_3\n" + rows)).feature_names == ("level_2", "level_3")


def test_a_clean_file_gives_no_warning_in_python():
    with warnings.catch_warnings(action="error"):
        assert len(load(written("csv", bag=OWNERS, label=OWNERS % 2)).ids) == 12


def test_a_column_that_shows_its_first_text_late_is_kept_whole():
    rows = (f"b{k},{k % 2},{'B' * (k == 299)},{k}.5\n" for k in range(300))
    assert load(saved("bag,label,site,u\n" + "".join(rows))).bag_columns["site"][-2:] == ["", "B"]


@pytest.mark.parametrize("classes", [["A", "a", "b"], ["NA", "EU"], ["1", "1.0", "2"]])
def test_the_classes_that_a_header_declares_stand(classes):
    rows = "".join(f"{k},{name}\n" for k, name in enumerate(classes))
    text = f"@relation r\n@attribute u real\n@attribute class {declared(classes)}\n@data\n"
    data = load(saved(text + rows, "a.arff"))
    assert [data.classes[code] for code in data.codes] == classes
    assert not {"labels-merged", "labels-doubtful"} & codes_of(data)


def test_a_nominal_measurement_is_still_encoded():
    data = load(written("arff", colour=["red", "blue", "green"] * 8, label=OWNERS % 2))
    assert data.feature_names == ("u", "colour=red", "colour=blue", "colour=green")


PADDED = np.array([[[1.0], [2], [0]], [[3], [0], [0]]])
REAL = np.array([[True, True, False], [True, False, False]])


@pytest.mark.parametrize(
    "marks", [{"mask": REAL}, {"mask": ~REAL}, {"padding_mask": ~REAL}, {"lengths": [2, 1]}]
)
def test_padding_is_no_instance(marks):
    for padding in (0, np.nan):
        np.savez("a.npz", features=np.where(REAL[..., None], PADDED, padding), labels=[0, 1], **marks)
        assert content_of(load("a.npz")) == {"1": ("0", [[1], [2]]), "2": ("1", [[3]])}


def test_padding_that_is_unclear_or_unmarked_is_pointed_out():
    np.savez("a.npz", features=np.arange(6).reshape(2, 3, 1), labels=[0, 1], mask=[[1, 0, 1], [0, 1, 0]])
    assert "--drop 'mask'" in refusal("a.npz")
    assert load("a.npz", drop="mask").source.n_instances == 6
    np.savez("a.npz", features=PADDED, labels=[0, 1])
    assert "unmarked-padding" in codes_of(load("a.npz"), "warning")


def test_a_mask_over_real_instances_removes_none():
    np.savez("a.npz", features=np.c_[1:4], bag_ids=[1, 1, 2], labels=[1, 0], mask=[1, 0, 0])
    data = load("a.npz")
    assert (data.source.n_instances, "mask-unused" in codes_of(data)) == (3, True)


def test_bags_end_to_end_may_be_given_by_their_sizes():
    np.savez("a.npz", features=np.c_[1:4], bag_sizes=[2, 1], labels=[0, 1])
    assert content_of(load("a.npz")) == {"1": ("0", [[1], [2]]), "2": ("1", [[3]])}


@pytest.mark.parametrize(
    "axes",
    [
        "centroid-1,centroid-0", "CenterX_global_px,CenterY_global_px", "XMin,YMin", "array_col,array_row",
        "AreaShape_BoundingBoxMinimum_X,AreaShape_BoundingBoxMinimum_Y",
    ],
)  # fmt: skip
def test_other_programs_positions_are_pointed_out_with_x_first(axes):
    data = load(saved(f"bag,label,u,{axes}\na,0,1,2,3\nb,1,4,5,6\n"))
    assert f"--coords {axes}" in said(data, "positions-as-features")
