"""The stored schema: what it records, that applying it repeats training, and data from memory."""

import inspect
import json
import pickle
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, content_of, refusal, said, saved
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import milrun
from milrun.core.errors import UserError
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import as_dataset, load, with_audit
from milrun.data.schema import Schema
from milrun.data.spec import OPTIONS

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")

CELLS = pd.DataFrame(
    {
        "slide": list("aabbccdd"),
        "case": list("ppppqqrr"),
        "ill": ["no"] * 4 + ["yes"] * 4,
        "type": list("TBTTBTTB"),
        "x": [0, 1, 0, 5, 2, 3, 4, 9],
        "y": [0.0] * 8,
        "count": [1, 3, 7, 0, 2, 2, 9, 4],
        "age": [50] * 4 + [60, 60, 70, 70],
    }
)
NAMED = {"bag": "slide", "label": "ill", "coords": "x,y"}


def stored(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json())))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pool": "case", "covariates": "age"},
        {"features": "type,count", "where": "count>0", "group": "case"},
        {"transform": "arcsinh:5", "neighbours": 1, "pool": "case", "drop": 8},
    ],
)
def test_a_stored_schema_applied_to_the_training_file_gives_the_training_bags(options):
    CELLS.to_csv("cells.csv", index=False)
    train = load("cells.csv", **NAMED, **options)
    assert stored(train.schema) == train.schema
    for data in ("cells.csv", CELLS.iloc[:, ::-1]):
        again = as_dataset(data, like=stored(train.schema))
        assert (content_of(again), again.groups, again.members) == (
            content_of(train),
            train.groups,
            train.members,
        )
        assert again.source.bag_data.keys() == train.source.bag_data.keys()


def test_neighbours_come_from_one_slide_and_one_image():
    data = load(CELLS, **NAMED, features="count", neighbours=1, pool="case")
    assert (data.feature_names, data.bags[0][:, 1].tolist()) == (
        ("count", "count (neighbours)"),
        [3, 1, 0, 7],
    )
    images = CELLS.rename(columns={"slide": "image"})
    by_image = load(images, bag="case", label="ill", coords="x,y", features="count", neighbours=1)
    assert content_of(by_image) == content_of(data)


def test_another_transform_than_in_training_is_refused():
    train = load(CELLS, **NAMED, transform="log1p")
    assert "repeats that" in refusal(CELLS, like=train, transform="lognorm")


def test_a_damaged_schema_is_refused():
    values = load(CELLS, **NAMED).schema.to_json()
    for damage in ({"classes": 3}, {"options": {"lable": "x"}}, {"options": {"neighbours": "many"}}):
        with pytest.raises(ValueError, match=r"classes|lable|neighbours"):
            Schema.from_json(values | damage)


def test_describe_gives_each_columns_role_and_the_findings(cli):
    CELLS.drop(columns=["ill", "age"]).to_csv("cells.csv", index=False)
    CELLS[["slide", "ill", "age"]].drop_duplicates().assign(site="A").to_csv("clinic.csv", index=False)
    flags = ["cells.csv", "--labels", "clinic.csv", "--label", "ill", "--coords", "x,y", "--group", "case"]
    summary = json.loads(cli("describe", *flags, "--covariates", "age", "--format", "json").stdout)
    assert [(entry["name"], entry["role"]) for entry in summary["roles"]] == [
        ("slide", "bag"), ("case", "group"), ("type", "ignored"), ("x", "coords"), ("y", "coords"),
        ("count", "feature"), ("ill", "label"), ("age", "covariate"), ("site", "ignored"),
    ]  # fmt: skip
    assert all(entry["reason"] for entry in summary["roles"])
    assert (summary["positive"], summary["target"]) == ("yes", "ill")
    assert {"code": "columns-left-out", "level": "note"}.items() <= summary["findings"][1].items()
    assert summary["warnings"] == [f["text"] for f in summary["findings"] if f["level"] == "warning"]
    assert "Left out" not in cli("describe", *flags, "--silence", "columns-left-out").stdout


def test_a_flag_that_takes_one_value_keeps_its_last_and_warns(cli):
    CELLS.to_csv("cells.csv", index=False)
    result = cli(
        "describe", "cells.csv", "--bag", "slide", "--label", "type", "--label", "ill", "--format", "json"
    )
    assert (json.loads(result.stdout)["target"], "not 'type'" in result.stderr) == ("ill", True)
    assert not cli("describe", "cells.csv", "--bag", "slide", "--bag=slide", "--label", "ill").stderr


def test_load_takes_every_option_and_no_other():
    _, *options, _ = inspect.signature(load).parameters.values()
    assert {o.name: o.default for o in options} == {name: o.default for name, o in OPTIONS.items()}
    documented = re.findall(r"\w+", " ".join(re.findall(r"^\s*([\w, ]+) : ", load.__doc__, re.MULTILINE)))
    assert set(documented) == {"path", *OPTIONS, "like"}
    with pytest.raises(TypeError, match="Did you mean 'label'"):
        as_dataset(CELLS, lable="ill")
    assert "must be a path or a DataFrame" in refusal(np.eye(2))


def test_a_frame_or_an_anndata_gives_what_its_file_gives():
    anndata = pytest.importorskip("anndata")
    CELLS.to_csv("cells.csv", index=False)
    expected = content_of(load("cells.csv", **NAMED, features="count"))
    clinic = CELLS.groupby("slide")[["ill"]].first()
    obs = CELLS[["slide"]].set_axis([f"cell{k}" for k in range(8)])
    cells = anndata.AnnData(CELLS[["count"]].to_numpy(float), obs=obs)
    for data in (CELLS[["slide", "count"]], cells):
        assert content_of(load(data, labels=clinic, bag="slide")) == expected
    data = load(cells, labels=clinic, bag="slide")
    assert data.source.annotation("instance_names", 1).tolist() == ["cell2", "cell3"]
    assert "--transform lognorm" in said(data, "untransformed")
    assert "untransformed" not in codes_of(load(cells, labels=clinic, bag="slide", transform="log1p"))
    cells.obs["type"], cells.layers["copy"] = CELLS["type"].tolist(), cells.X
    types = load(cells, labels=clinic, bag="slide", features="type")
    assert not {"untransformed", "matrix"} & codes_of(types)


def test_a_table_of_structures_is_sent_to_featurize():
    molecules = pd.DataFrame(
        {"SMILES": ["C", "CC", "CCO", "CN"], "series": list("aabb"), "label": [0, 1, 0, 1]}
    )
    assert "milrun featurize molecules" in refusal(molecules)
    assert "milrun featurize molecules" in refusal(molecules, drop="series")
    schema = replace(load(CELLS, **NAMED).schema, declared={"recipe": {"kind": "molecules"}})
    with pytest.raises(UserError, match=r"featurize molecules \.\.\. --like"):
        as_dataset(molecules, like=schema)


def test_a_label_outside_the_listed_classes_is_named_when_labels_go_unused():
    train = load(CELLS, **NAMED, classes="no,yes")
    assert "has 'mild'" in said(
        load(CELLS.assign(ill=["mild"] * 2 + ["no"] * 6), like=train), "labels-unused"
    )


def test_a_data_set_is_read_again_with_more_options_and_keeps_its_bags():
    data = load(CELLS, **NAMED)
    assert as_dataset(data) is data
    again = as_dataset(data.take(np.array([3, 0])), covariates=["age"])
    assert (again.ids, again.feature_names, again.source.bag_data["age"].tolist()) == (
        ["d", "a"],
        ("count",),
        [70, 50],
    )
    like = load(CELLS, **NAMED, positive="no", transform="log1p").schema
    assert as_dataset(data, like=like).codes.tolist() == [1, 1, 0, 0]
    with pytest.raises(UserError, match="cannot be read again"):
        as_dataset(pickle.loads(pickle.dumps(data)), covariates=["age"])


def test_a_model_of_unnamed_features_matches_by_position_and_refuses_another_width():
    np.savez("train.npz", features=np.eye(2), bag_ids=[1, 2], labels=[0, 1])
    train = load("train.npz")
    assert "has 3 features" in refusal(saved("bag,f0,f1,f2\nn,1,2,3\n"), like=train)
    new = load(saved("bag,tile_id,f0,f1\nn,7,1,2\n"), like=train)
    assert (new.bags[0].tolist(), "features-by-position" in codes_of(new)) == ([[1, 2]], True)


def test_python_and_the_command_line_read_new_bags_alike(cli):
    rows = "".join(f"b{k};{k % 2};{k % 2 * 2000 + k},5;{k}\n" for k in range(12))
    saved("bag;label;u;v\n" + rows, "train.csv")
    saved("bag;u;v\nn;2.170;\n", "new.csv")
    cli(
        "train",
        "train.csv",
        "--decimal",
        "comma",
        "--impute",
        "mean",
        "--model",
        "mean-linear",
        "--out",
        "m.milrun",
    )
    model = milrun.load_model("m.milrun")
    new = load("new.csv", like=model)
    assert (new.bags[0][0, 0], "thousands" in codes_of(new, "warning")) == (2170, True)
    row = cli("predict", "new.csv", "--model", "m.milrun", "--format", "csv").stdout.splitlines()[1]
    assert row.split(",")[1] == str(model.predict(new.bags)[0]) == "1"


def test_typed_cells_have_no_decimal_mark():
    cells = saved("bag;u\na;1,234\nb;2,345\n")
    clinic = pd.DataFrame({"bag": ["a", "b"], "months": [24.875, 1.1], "event": [0, 1]})
    data = load(cells, labels=clinic, time="months", event="event", decimal="comma")
    assert data.target.times.tolist() == [24.875, 1.1]


@pytest.mark.parametrize(
    ("new", "code"),
    [
        ({"patch_size": 512}, "tile-size"),
        ({"mpp": 0.25}, None),
        ({"encoder": "b"}, "mixed-encoder"),
    ],
)
def test_what_files_declare_is_kept_and_compared(new, code):
    h5py = pytest.importorskip("h5py")

    def write(path, patch_size=256, mpp=0.5, encoder="a"):
        with h5py.File(saved("", path), "w") as file:
            file["features"], file["coords"] = [[0.5]], [[0, 0]]
            file["features"].attrs["encoder"] = encoder
            file["coords"].attrs.update(patch_size_level0=patch_size, mpp=mpp)

    write("train/a.h5")
    write("train/b.h5")
    write("new/n.h5", **new)
    train = load("train", labels=saved("bag,label\na,0\nb,1\n"))
    assert (
        stored(train.schema).declared
        == train.declared_by_file["b"]
        == {"encoder": "a", "patch_size": 256, "mpp": 0.5}
    )
    assert codes_of(load("new", like=train), "warning") == {code} - {None}


def test_features_of_another_recipe_are_refused():
    for name, radius in (("train", 2), ("new", 3)):
        recipe = json.dumps({"kind": "molecules", "radius": radius})
        np.savez(f"{name}.npz", features=np.eye(2), bag_ids=[1, 2], labels=[0, 1], recipe=recipe)
    assert "radius is 3 where the training data has 2" in refusal("new.npz", like=load("train.npz"))


BAG = st.tuples(
    st.sampled_from(["no", "yes", "Yes", "", "third"]), st.integers(1, 3), st.integers(0, 3), st.booleans()
)
CHOICES = {
    "pool": "case",
    "group": "case",
    "where": "u>-1",
    "positive": "yes",
    "covariates": "age",
    "transform": "arcsinh:2",
}


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(BAG, max_size=6), st.sets(st.sampled_from(sorted(CHOICES))), st.integers(0, 99))
def test_a_table_arrays_and_a_folder_give_the_same_bags_and_findings(bags, chosen, seed):
    """Each bag has a label, a size and a patient, and may have no value in any cell."""
    bags = [("no", 3, 8, False), ("yes", 3, 9, False), *bags]
    ids = [f"s{k}" for k in range(len(bags))]
    labels, sizes, cases, hollow = map(list, zip(*bags, strict=True))
    values = np.random.default_rng(seed).normal(size=(sum(sizes), 2)).round(3)
    values[:6, 0], values[0, 1] = [0.5, -2, 1.5, 2.5, -3, 0.25], np.nan
    values[np.repeat(hollow, sizes)] = np.nan
    rows = pd.DataFrame(values, columns=["u", "v"]).assign(bag=np.repeat(ids, sizes))
    pd.DataFrame({"bag": ids, "label": labels, "case": cases, "age": np.add(cases, 50)}).to_csv(
        "t.csv", index=False
    )
    rows.to_csv("table.csv", index=False)
    np.savez("arrays.npz", features=values, feature_names=["u", "v"], bag_ids=rows["bag"].to_numpy(str))
    shutil.rmtree("on_disk", ignore_errors=True)
    for name, bag in rows.groupby("bag")[["u", "v"]]:
        np.savez(saved("", f"on_disk/{name}.npz"), features=bag, feature_names=["u", "v"])
    options = {name: CHOICES[name] for name in chosen} | {
        "labels": "t.csv",
        "skip_unmatched": True,
        "keep_empty": True,
    }

    def outcome(path):
        try:
            data = with_audit(as_dataset(path, **options))
        except UserError as error:
            return str(error).removeprefix(path)
        findings = sorted((finding.code, finding.level, finding.text) for finding in data.findings)
        return data.ids, data.classes, data.groups, data.members, fingerprint(data), data.left_out, findings

    assert outcome("table.csv") == outcome("arrays.npz") == outcome("on_disk")


@pytest.mark.parametrize("magnified", [True, False])
def test_tiles_pixels_are_compared_only_if_no_magnification_is_declared(magnified):
    h5py = pytest.importorskip("h5py")
    for path, side in (
        ("train/a", 512),
        ("train/b", 512),
        ("new/c", 256),
        ("mixed/a", 512),
        ("mixed/b", 256),
    ):
        with h5py.File(saved("", f"{path}.h5"), "w") as file:
            file["features"], file["coords"] = [[0.5]], [[0, 0]]
            trident = {"patch_size": 256, "patch_size_level0": side, "target_magnification": 20}
            file["coords"].attrs.update(trident if magnified else {"patch_size": side, "patch_level": 0})
    labels = saved("bag,label\na,0\nb,1\n")
    assert ("tile-size" in codes_of(load("new", like=load("train", labels=labels)), "warning")) != magnified
    assert ("tile-size" in codes_of(load("mixed", labels=labels), "note")) != magnified
