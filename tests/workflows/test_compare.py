"""`milrun.compare`, as a notebook calls it."""

import inspect
import warnings
from pathlib import Path

import numpy as np
import pytest
from clinic import clinical_table, instance_table, write_clinic
from sweeping import stored_runs

import milrun
from milrun.experiments.options import STUDY_OPTIONS

QUICK = {"models": ["naive-bayes"], "folds": 2, "repeats": 1}


@pytest.fixture
def data():
    table = clinical_table()
    return milrun.load(instance_table(table), labels=table, group="patient")


def test_every_study_option_is_an_argument_and_is_documented():
    arguments = inspect.signature(milrun.compare).parameters
    assert [name for name in STUDY_OPTIONS if f"\n    {name} : " not in milrun.compare.__doc__] == []
    assert STUDY_OPTIONS.keys() <= arguments.keys()


@pytest.mark.parametrize("path", ["musk1", "slides"])
def test_nothing_is_written_or_printed_without_a_name(path, capsys):
    write_clinic()
    before, labels = sorted(Path().rglob("*")), {"labels": "clinical.csv"} if path == "slides" else {}
    result = milrun.compare(path, **QUICK | {"models": "nearest-neighbour"}, **labels)
    assert "nearest-neighbour" in result._repr_html_()
    assert "nearest-neighbour" in repr(result)
    assert (sorted(Path().rglob("*")), *capsys.readouterr()) == (before, "", "")


def test_a_name_stores_the_study_and_data_in_memory_has_no_config(cli, data):
    result = milrun.compare(data, name="mine", **QUICK)
    assert (result.name, len(stored_runs("mine")), Path("configs").exists()) == ("mine", 1, False)
    assert "naive-bayes" in cli("report", "--sweep", "mine").stdout
    milrun.compare(data, name="mine", seed=1, **QUICK)
    assert [stored_runs(name)[0].validation.seed for name in ("mine", "mine-earlier")] == [1, 0]


def test_reading_options_apply_to_data_that_is_loaded_already(data):
    assert set(milrun.compare(data, covariates=["age"], **QUICK).scores["inputs"]) == {
        "covariates",
        "instances",
        "both",
    }


def test_two_frames_of_the_same_bags_are_feature_sets():
    table = clinical_table()
    frames = {"uni": instance_table(table, 0), "resnet": instance_table(table[::-1], 1)}
    predictions = milrun.compare(frames, labels=table, **QUICK).predictions
    first, second = (predictions[predictions["dataset"] == name][["bag", "fold"]] for name in frames)
    assert len(first) == len(table)
    assert np.array_equal(first, second)


def test_a_test_set_may_be_in_memory():
    table = clinical_table()
    rows = instance_table(table).merge(table[["bag", "label", "site"]])
    train, test = (rows[side].drop(columns="site") for side in (rows.site != "C", rows.site == "C"))
    expected = milrun.compare(rows, test_where="site=C", models="naive-bayes").predictions[["bag", "score"]]
    for given in ((train, test), (milrun.load(train), milrun.load(test[test.columns[::-1]]))):
        predictions = milrun.compare(given[0], test=given[1], models="naive-bayes").predictions
        assert predictions[["bag", "score"]].equals(expected)


def test_a_test_set_in_memory_is_read_with_the_options_of_the_training_data():
    table = clinical_table()
    patches, options = instance_table(table), {"labels": table, "where": "sex=F", "skip_unmatched": True}
    train, test = patches[patches.bag < "s24"], patches[patches.bag >= "s24"]
    for data, given in ((train, options), (milrun.load(train, **options), {})):
        result = milrun.compare(data, test=test, models="naive-bayes", **given)
        assert set(result.predictions.bag) == set(table.bag[(table.site == "C") & (table.sex == "F")])


def test_no_config_is_saved_for_a_file_with_a_test_set_in_memory():
    table = clinical_table()
    rows = instance_table(table).merge(table[["bag", "label"]])
    rows[rows.bag < "s24"].to_csv("train.csv", index=False)
    milrun.compare("train.csv", test=rows[rows.bag >= "s24"], models="naive-bayes", name="mine")
    assert (stored_runs("mine")[0].validation.kind, Path("configs").exists()) == ("test-set", False)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("targets", [(), "*_mut"])
def test_a_warning_is_a_finding_and_is_raised_once(is_loaded, targets):
    table = clinical_table()
    data, reading = instance_table(table), {"labels": table, "targets": targets}
    with warnings.catch_warnings(record=True, action="always") as raised:
        if is_loaded:
            data, reading = milrun.load(data, **reading), {}
        result = milrun.compare(data, **reading, **QUICK)
    assert "groups" in {finding.code for finding in result.findings}
    assert [each.filename for each in raised if "--silence groups" in str(each.message)] == [__file__]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fold": 3}, TypeError, "Did you mean 'folds'"),
        ({"folds": 1}, milrun.UserError, "folds: expected a whole number from 2"),
        ({"folds": 2.5}, milrun.UserError, "whole number"),
        ({"impute": "mode"}, milrun.UserError, "mean or median"),
        ({"folds_by": ""}, milrun.UserError, "folds_by: the value is empty"),
        ({"models": "m.milrun"}, milrun.UserError, "milrun evaluate DATA --model m.milrun"),
        ({"models": [object()]}, milrun.UserError, "as text"),
        ({"folds": 3, "leave_one_out": True}, milrun.UserError, "different splits"),
        ({"folds_from": "absent.csv"}, milrun.UserError, "no file or folder"),
    ],
)
def test_a_faulty_argument_is_named(data, options, error, message):
    with pytest.raises(error, match=message):
        milrun.compare(data, **options)
