"""What must hold for every option: nothing stale, one result by every route, and no patient on both sides."""

import itertools
import os
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clinic import instance_table, write_clinic
from sweeping import study

import milrun
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.spec import OPTIONS, flag
from milrun.experiments.config.parsing import parse_config
from milrun.experiments.execution import batches
from milrun.experiments.options import STUDY_OPTIONS
from milrun.experiments.plan import make_plan
from milrun.experiments.sources import Sources

SLIDES = {"path": "slides", "labels": "clinical.csv", "drop": "moved"}
TABLE = {"path": "patches.csv", "labels": "clinical.csv"}
SCORER = {"models": ("own_models:FirstFeature",)}
SURVIVAL = TABLE | SCORER | {"time": "months"}
NUMBERED = {"path": "numbered.csv", "bag": 1, "label": 2}

# For each option: a study, and two values of the option that give it different results.
CHANGES = {
    "bag": ({"path": "whole.csv", "features": "f*"}, "bag", "patient"),
    "label": (SLIDES, "label", "kras_mut"),
    "group": (SLIDES, None, "patient"),
    "drop": (TABLE, "f1", "f2"),
    "positive": (SLIDES, "0", "1"),
    "labels": (SLIDES, "clinical.csv", "relabelled.csv"),
    "encoding": (TABLE | {"labels": "accents.csv"}, "cp1252", "cp1251"),
    "sheet": ({"path": "book.xlsx"}, "first", "second"),
    "decimal": (TABLE | {"path": "marks.csv", "models": ("naive-bayes",)}, "point", "comma"),
    "header": (NUMBERED, True, False),
    "skip_unmatched": (SLIDES | {"where": "site=A,B,C"}, False, True),
    "where": (SLIDES, "site=A,B", "site=B,C"),
    "pool": (SLIDES, None, "patient"),
    "coords": (TABLE, "f1,f2", "f2,f3"),
    "instance_label": (SLIDES | {"models": ("mean-linear",)}, "expert", "junk"),
    "task": (TABLE | {"label": "level", "models": ("mean-linear",)}, "classes", "number"),
    "time": (SURVIVAL | {"event": "dead"}, "months", "age"),
    "event": (SURVIVAL, "dead", "relapsed"),
    "censored": (SURVIVAL, "dead", "relapsed"),
    "silence": (SLIDES, (), "groups"),
    "features": (TABLE, "f1,f2", "f1,f3"),
    "classes": (SLIDES | {"label": "grade", "skip_unmatched": True}, "low,mid", "low,high"),
    "order": (SLIDES | {"label": "grade", "models": ("mean-linear",)}, "low,mid,high", "mid,low,high"),
    "targets": (SLIDES, "kras_mut", "kras_mut,braf_mut"),
    "covariates": (SLIDES, "age", "sex"),
    "matrix": ({"path": "cells.h5ad", "labels": "clinical.csv"}, "X", "doubled"),
    "compensate": ({"path": "tubes", "labels": "clinical.csv"}, False, True),
    "transform": (SLIDES, "arcsinh:1", "arcsinh:5"),
    "neighbours": (SLIDES, 1, 2),
    "models": (SLIDES, ("nearest-neighbour",), ("naive-bayes",)),
    "metric": (SLIDES, "accuracy", "balanced-accuracy"),
    "folds": (SLIDES, 2, 3),
    "repeats": (SLIDES, 1, 2),
    "seed": (SLIDES, 0, 1),
    "leave_one_out": (SLIDES | {"group": "site"}, False, True),
    "folds_from": (SLIDES, "by-site.csv", "by-sex.csv"),
    "folds_by": (SLIDES, "site", "sex"),
    "test": (TABLE, "outside-1.csv", "outside-2.csv"),
    "test_where": (SLIDES, ("site=A",), ("site=B",)),
    "permutations": (SLIDES, 1, 2),
    "impute": (TABLE | {"path": "gaps.csv"}, "mean", "median"),
    "name": (SLIDES, "one", "other"),
}
CHANGE_NO_RUN = ("skip_unmatched", "silence", "name")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The clinic's cohort, in every form that an option needs."""
    folder = tmp_path_factory.mktemp("clinic")
    table = write_clinic(folder)
    patches = instance_table(table)
    whole = patches.merge(table[["bag", "label"]])
    tables = {
        "whole.csv": patches.merge(table[["bag", "label", "patient"]]),
        "relabelled.csv": table.assign(label=table.kras_mut),
        "gaps.csv": patches.assign(f1=patches.f1.mask(patches.index % 5 == 0)),
        "by-site.csv": table[["bag"]].assign(fold=table.site),
        "by-sex.csv": table[["bag"]].assign(fold=table.sex),
        **{f"outside-{k}.csv": instance_table(table, seed=k) for k in (1, 2)},
    }
    for name, frame in tables.items():
        frame.to_csv(folder / name, index=False)
    table.assign(label=table.label.map({0: "no", 1: "sí"})).to_csv(
        folder / "accents.csv", index=False, encoding="cp1252"
    )
    marked = patches.assign(f1=patches.f1 + 1, f2=patches.f2 + 1, f3=patches.f3 + 1)
    marked.to_csv(folder / "marks.csv", index=False, sep=";", float_format="%.3f")
    numbered = whole.assign(bag=whole.index // 6 + 10)[["bag", "label", "f1", "f2"]]
    numbered.to_csv(folder / "numbered.csv", index=False, header=False)
    return folder


def write_workbook(table):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("book.xlsx") as book:
        for seed, sheet in enumerate(("first", "second")):
            instance_table(table, seed).merge(table[["bag", "label"]]).to_excel(
                book, sheet_name=sheet, index=False
            )


def write_anndata(table):
    patches = instance_table(table).reset_index(drop=True).rename(index=str)
    matrix = patches.iloc[:, 1:].to_numpy()
    cells = pytest.importorskip("anndata").AnnData(matrix, patches[["bag"]], layers={"doubled": 2 * matrix})
    cells.write_h5ad("cells.h5ad")


def write_tubes(table):
    Path("tubes").mkdir(exist_ok=True)
    spillover = {"spillover": "3,A,B,C,1,0.5,0,0,1,0,0,0,1"}
    for bag, rows in instance_table(table).groupby("bag"):
        with Path("tubes", f"{bag}.fcs").open("wb") as file:
            events = rows.iloc[:, 1:].to_numpy().ravel().tolist()
            pytest.importorskip("flowio").create_fcs(file, events, list("ABC"), metadata_dict=spillover)


WRITERS = {"sheet": write_workbook, "matrix": write_anndata, "compensate": write_tubes}


def content(sweep):
    """All of a sweep but its name and its times."""
    folds = [[replace(f, fit_seconds=0, predict_seconds=0) for f in run.folds] for run in sweep.runs]
    runs = [replace(run, folds=[], created="", data=replace(run.data, spec={})) for run in sweep.runs]
    return runs, folds, sweep.about, sweep.findings


def test_every_option_has_a_change():
    assert CHANGES.keys() == (OPTIONS.keys() | STUDY_OPTIONS.keys()) - {"keep_empty"}  # `impute` sets that.


@pytest.mark.parametrize("option", CHANGES)
def test_a_warm_store_gives_what_a_cold_one_does_and_the_saved_config_asks_for_it(
    option, folder, monkeypatch
):
    monkeypatch.chdir(folder)  # Each case also meets all that the earlier ones have stored.
    monkeypatch.setattr(os, "fsync", lambda _file: None)
    monkeypatch.setattr(batches, "WORTH_KEEPING_SECONDS", 0)
    if option in WRITERS:
        WRITERS[option](pd.read_csv("clinical.csv"))
    options, *values = CHANGES[option]
    before, after = (
        {key: v for key, v in (options | {option: value}).items() if key != "path"} for value in values
    )
    first = study(options["path"], workspace=Workspace(), **before)
    warm = study(options["path"], workspace=Workspace(), **after)
    assert content(warm) == content(study(options["path"], **after))
    keys = [run.key for run in warm.runs]
    assert (keys == [run.key for run in first.runs]) == (option in CHANGE_NO_RUN)
    saved = parse_config(warm.config, Path("configs/saved.yaml"))
    assert [run.key for run in make_plan(saved, Sources(Workspace())).runs] == keys


@pytest.mark.parametrize(
    "options",
    [
        {"group": "patient", "covariates": "age,sex", "metric": "auc", "folds_by": "site"},
        {"pool": "patient", "time": "months", "event": "dead", "folds": 2, "repeats": 2, "seed": 3},
        {"targets": "*_mut", "test_where": "site=C", "permutations": 2},
    ],
)
def test_the_command_line_and_python_agree(cli, options):
    table = write_clinic()
    options = options | {"models": "mean-linear"}
    flags = [part for name, value in options.items() for part in (flag(name), value)]
    printed = cli(
        "compare", "patches.csv", "--labels", "clinical.csv", *flags, "--format", "csv", "-j", 1
    ).stdout
    predicted = cli("report", "--sweep", "compare-patches", "--predictions", "--format", "csv").stdout
    reading = {name: value for name, value in options.items() if name in OPTIONS}
    asked = {name: value for name, value in options.items() if name not in OPTIONS}
    for result in (
        milrun.compare("patches.csv", labels="clinical.csv", **options),
        milrun.compare(milrun.load(instance_table(table), labels=table, **reading), **asked),
    ):
        for frame, text in ((result.scores, printed), (result.predictions, predicted)):
            ours, theirs = (pd.read_csv(StringIO(csv)) for csv in (frame.to_csv(index=False), text))
            alike = [column for column in theirs if column != "dataset" and "seconds" not in column]
            assert list(ours) == list(theirs)
            pd.testing.assert_frame_equal(ours[alike], theirs[alike], check_dtype=False)


SPLITS = {
    "folds": {"folds": 3, "repeats": 2},
    "leave-one-out": {"leave_one_out": True},
    "by-ward": {"folds_by": "ward"},
    "where": {"test_where": ("ward=x",)},
    "table": {"folds_from": "folds.csv"},
    "test-set": {"test": "new.csv"},
}
UNITS = {
    "group": {"group": "patient"},
    "pool": {"pool": "patient"},
    "pool-in-group": {"pool": "block", "group": "patient"},
    "pool-and-site": {"pool": "patient", "group": "site"},
}


@pytest.mark.parametrize(("split", "units", "crosses"), list(itertools.product(SPLITS, UNITS, [False, True])))
def test_no_patient_is_scored_by_a_fit_that_saw_it(split, units, crosses):
    """If `crosses`, one patient's second slide is put in another ward, and in the test set."""
    rng, patient = np.random.default_rng(len(split + units)), np.arange(24) // 2
    table = pd.DataFrame({"bag": [f"s{k}" for k in range(24)], "patient": [f"p{k}" for k in patient]})
    table = table.assign(block=table.bag + "b", label=patient % 2, site=np.array(list("ABC"))[patient // 4])
    table["ward"] = np.where(table.site == "A", "x", "y")
    if crosses:
        moved = 2 * rng.integers(4, 12) + 1
        # In a test set the site is named otherwise, so that only the patient can give the overlap away.
        table.loc[moved, ["ward", "site"]] = "x", "A" if split == "test-set" else table.site[moved]
    rows = instance_table(table).merge(table)
    (rows[rows.ward == "y"] if split == "test-set" else rows).to_csv("bags.csv", index=False)
    rows[rows.ward == "x"].to_csv("new.csv", index=False)
    table[["bag"]].assign(fold=table.ward).to_csv("folds.csv", index=False)
    options = {"features": "f*", **SPLITS[split], **UNITS[units]}
    if crosses and split not in ("folds", "leave-one-out"):
        with pytest.raises(UserError, match=r"both sides|two folds|no column 'ward' with one value|differ"):
            study("bags.csv", **options)
        return
    (run,) = study("bags.csv", **options).runs
    patient_of = {
        name: row.patient for row in table.itertuples() for name in (row.bag, row.block, row.patient)
    }
    patients = np.array([patient_of[bag] for bag in run.data.ids])
    for fold in run.folds:
        assert fold.train_size == np.count_nonzero(~np.isin(patients, patients[fold.bags]))
