"""What 0.1.0 stored opens, and what it answered is still the answer. `record_release.py` recorded both."""

import io
import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from record_release import answers, in_form, interface, labels_for

import milrun

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

with zipfile.ZipFile(Path(__file__).parent / "stored" / "release-0.1.0.zip") as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}
RECORDED, INTERFACE = json.loads(FILES["answers.json"]), json.loads(FILES["interface.json"])
CASES = RECORDED["cases"]
# What those released estimators inherited from their methods, and no document promised.
INTERNALS = {
    "best_split", "gains", "leaks", "learn", "measure", "memorise", "own_memory", "reconcile", "weighting",
    "workload",
}  # fmt: skip


def assert_same(ours, theirs, tolerance=1e-8):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other, tolerance)
    else:
        assert ours == (pytest.approx(theirs, tolerance, tolerance) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize("case", CASES)
def test_a_pickle_gives_its_answers_and_can_be_kept_again(case):
    query = in_form(RECORDED["query"], CASES[case]["form"])
    estimator = pickle.loads(FILES[f"pickles/{case}"])
    assert type(estimator) is getattr(milrun, CASES[case]["name"])
    assert CASES[case]["settings"].items() <= estimator.get_params().items()
    assert_same(answers(estimator, query), CASES[case]["answers"])
    assert_same(answers(pickle.loads(pickle.dumps(estimator)), query), CASES[case]["answers"])


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case]["name"] != "Auto"])
def test_a_fresh_fit_gives_the_released_answers(case):
    name, settings, form, expected = CASES[case].values()
    estimator = getattr(milrun, name)(**settings).fit(in_form(RECORDED["train"], form), labels_for(18, form))
    found = answers(estimator, in_form(RECORDED["query"], form))
    if name == "DiverseDensity":  # It searches in single precision, whose rounding depends on the processor.
        assert_same(found | {"describe": ""}, expected | {"describe": ""}, 1e-3)
    else:
        assert_same(found, expected)


def test_joblib_opens_estimators_inside_scikit_learns():
    for name, estimator in joblib.load(io.BytesIO(FILES["wrapped.joblib"])).items():
        assert_same(answers(estimator, in_form(RECORDED["query"], "two")), RECORDED["wrapped"][name])


def test_an_unfitted_pickle_is_an_estimator_that_can_be_fitted():
    unfitted = pickle.loads(FILES["unfitted.pickle"])
    assert len(unfitted) == 17
    for name, estimator in unfitted.items():
        assert estimator.get_params().keys() == getattr(milrun, name)().get_params().keys()
    for name in ("CitationKNN", "Auto"):
        fitted = unfitted[name].fit(in_form(RECORDED["train"], "two"), labels_for(18, "two"))
        assert len(fitted.predict(in_form(RECORDED["query"], "two"))) == 6


def test_a_new_process_needs_no_import_before_it_opens_a_pickle():
    Path("wrapped.joblib").write_bytes(FILES["wrapped.joblib"])
    program = (
        "import joblib, json; from sys import argv\n"
        "print(joblib.load('wrapped.joblib')['auto'].predict(json.loads(argv[1])).tolist())\n"
        "from milrun.errors import UserError; import milrun; assert UserError is milrun.UserError"
    )
    command = [sys.executable, "-W", "ignore", "-c", program, json.dumps(RECORDED["query"])]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(RECORDED["wrapped"]["auto"]["predict"])


@pytest.fixture
def study():
    for name, content in FILES.items():
        if name.startswith("study/"):
            path = Path(name.removeprefix("study/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return stored_runs()


def stored_runs():
    return {
        path.name: json.loads(path.read_text())["content"] for path in Path("results/runs").glob("*.json")
    }


def is_unchanged(run):
    return run["model"] != "auto" and run["data"]["name"] != "folder"


def test_a_pickled_dataset_is_whole_and_guides_the_reading_of_new_bags(study):
    old, new = pickle.loads(FILES["dataset.pickle"]), milrun.load("bags.csv", group="patient")
    for data in (old, replace(old, name="copy"), pickle.loads(pickle.dumps(old))):
        assert (data.ids, data.groups, data.positive, data.task) == (new.ids, new.groups, "yes", "classes")
        assert data.packed.digest == new.packed.digest
        assert data.labels.tolist() == new.labels.tolist()
    assert len(milrun.load("test.csv", like=old).bags) == 6


def test_stored_runs_open_and_those_of_unchanged_models_are_reused(cli, study):
    rows = json.loads(cli("report", "--sweep", "study", "--format", "json").stdout)["rows"]
    assert len(rows) == len(study) == 26
    cli("sweep", "study.yaml", "--jobs", "1")
    after = stored_runs()
    assert all(after[name] == run for name, run in study.items())
    assert not [run["model"] for name, run in after.items() if name not in study and is_unchanged(run)]


def test_a_sweep_computes_what_was_stored(cli, study):
    Path("results").rename("released")
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace(", auto]", "]"))
    cli("sweep", "study.yaml", "--jobs", "1")
    computed = stored_runs()
    for name, run in study.items():
        if is_unchanged(run):
            for ours, theirs in zip(computed[name]["folds"], run["folds"], strict=True):
                for key in ("bags", "predicted", "chosen", "group_counts"):
                    assert ours[key] == theirs[key], (run["model"], key)
                tolerance = 1e-3 if run["model"] == "diverse-density" else 1e-9
                np.testing.assert_allclose(ours["scores"], theirs["scores"], atol=tolerance)


def test_every_released_flag_is_still_taken():
    today = interface()["commands"]
    for command, flags in INTERFACE["commands"].items():
        for flag, old in flags.items():
            new = today[command][flag]
            assert new["flag"] == old["flag"], (command, flag)
            assert new["multiple"] >= old["multiple"], (command, flag)
            assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), (command, flag)
        needed = {flag for flag, new in today[command].items() if new["required"]}
        assert needed <= {flag for flag, old in flags.items() if old["required"]}, command


def test_every_released_name_keeps_its_arguments_and_members():
    today = interface()
    for name, old in INTERFACE["signatures"].items():
        new = today["signatures"][name]
        positional = [argument for argument in old if argument[1] != "KEYWORD_ONLY"]
        assert new[: len(positional)] == positional, name
        assert all(argument in new for argument in old), name
        assert all(own in old for own in new if own[2] == "needed" and "VAR" not in own[1]), name
    for name, members in INTERFACE["members"].items():
        assert set(members) - INTERNALS <= set(today["members"][name]), name
