"""What each release stored opens, and gives the answers that `record_release.py` recorded with it."""

import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from record_release import answers, in_form, interface, labels_for

import milrun

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


class Release:
    def __init__(self, path):
        self.version = path.stem.removeprefix("release-")
        with zipfile.ZipFile(path) as archive:
            self.files = {name: archive.read(name) for name in archive.namelist()}
        self.recorded, self.interface = (
            json.loads(self.files[f"{n}.json"]) for n in ("answers", "interface")
        )

    def computes_alike(self, run):
        """auto has been redesigned since, and 0.1 knew a folder by another digest."""
        return run["model"] != "auto" and (self.version, run["data"]["name"]) != ("0.1.0", "folder")


RELEASES = [Release(path) for path in sorted((Path(__file__).parent / "stored").glob("release-*.zip"))]
CASES = [
    pytest.param(release, case, id=f"{release.version}-{case}")
    for release in RELEASES
    for case in release.recorded["cases"]
]
SINGLE_PRECISION = ("Auto", "Witness", "ABMIL")  # Their last digits depend on the processor.
# What those released estimators inherited from their methods, and no document promised.
INTERNALS = {
    "best_split", "gains", "leaks", "learn", "measure", "memorise", "own_memory", "reconcile", "weighting",
    "workload",
}  # fmt: skip


@pytest.fixture(params=RELEASES, ids=lambda release: release.version)
def release(request):
    return request.param


def assert_same(ours, theirs, tolerance=1e-8):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, tolerance)
    else:
        assert ours == (pytest.approx(theirs, tolerance, tolerance) if isinstance(theirs, float) else theirs)


def tolerance_for(name):
    return 1e-3 if name.upper().startswith(tuple(map(str.upper, SINGLE_PRECISION))) else 1e-8


@pytest.mark.parametrize(("release", "case"), CASES)
def test_a_pickle_gives_its_answers_and_can_be_kept_again(release, case):
    name, settings, form, expected = release.recorded["cases"][case].values()
    query, estimator = (
        in_form(release.recorded["query"], form),
        pickle.loads(release.files[f"pickles/{case}"]),
    )
    assert type(estimator) is getattr(milrun, name)
    assert settings.items() <= estimator.get_params().items()
    for opened in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert_same(answers(opened, query), expected, tolerance_for(name))


@pytest.mark.parametrize(
    ("release", "case"), [c for c in CASES if not c.values[1].startswith(SINGLE_PRECISION)]
)
def test_a_fresh_fit_gives_the_released_answers(release, case):
    name, settings, form, expected = release.recorded["cases"][case].values()
    estimator = getattr(milrun, name)(**settings)
    estimator.fit(in_form(release.recorded["train"], form), labels_for(18, form))
    found = answers(estimator, in_form(release.recorded["query"], form))
    if name == "DiverseDensity":  # It searches in single precision, whose rounding depends on the processor.
        assert_same(found | {"describe": ""}, expected | {"describe": ""}, 1e-3)
    else:
        assert_same(found, expected)


def test_joblib_opens_estimators_inside_scikit_learns(release):
    for name, estimator in joblib.load(io.BytesIO(release.files["wrapped.joblib"])).items():
        assert_same(
            answers(estimator, in_form(release.recorded["query"], "two")),
            release.recorded["wrapped"][name],
            tolerance_for(name),
        )


def test_an_unfitted_pickle_is_an_estimator_that_can_be_fitted(release):
    unfitted = pickle.loads(release.files["unfitted.pickle"])
    assert len(unfitted) >= 17
    for name, estimator in unfitted.items():
        assert estimator.get_params().keys() == getattr(milrun, name)().get_params().keys()
    for name in ("CitationKNN", "Auto"):
        fitted = unfitted[name].fit(in_form(release.recorded["train"], "two"), labels_for(18, "two"))
        assert len(fitted.predict(in_form(release.recorded["query"], "two"))) == 6


def test_a_new_process_needs_no_import_before_it_opens_a_pickle(release):
    Path("wrapped.joblib").write_bytes(release.files["wrapped.joblib"])
    program = (
        "import joblib, json; from sys import argv\n"
        "print(joblib.load('wrapped.joblib')['auto'].predict(json.loads(argv[1])).tolist())\n"
        "from milrun.errors import UserError; import milrun; assert UserError is milrun.UserError"
    )
    command = [sys.executable, "-W", "ignore", "-c", program, json.dumps(release.recorded["query"])]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(release.recorded["wrapped"]["auto"]["predict"])


@pytest.fixture
def study(release):
    for name, content in release.files.items():
        if name.startswith("study/"):
            path = Path(name.removeprefix("study/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return stored_runs()


def stored_runs():
    return {
        path.name: json.loads(path.read_text())["content"] for path in Path("results/runs").glob("*.json")
    }


def test_a_pickled_dataset_is_whole_and_guides_the_reading_of_new_bags(release, study):
    old, new = pickle.loads(release.files["dataset.pickle"]), milrun.load("bags.csv", group="patient")
    for data in (old, replace(old, name="copy"), pickle.loads(pickle.dumps(old))):
        assert (data.ids, data.groups, data.positive, data.task) == (new.ids, new.groups, "yes", "classes")
        assert data.packed.digest == new.packed.digest
        assert data.labels.tolist() == new.labels.tolist()
    assert len(milrun.load("test.csv", like=old).bags) == 6


def test_stored_runs_open_and_those_of_unchanged_models_are_reused(cli, release, study):
    rows = json.loads(cli("report", "--sweep", "study", "--format", "json").stdout)["rows"]
    assert len(rows) == len(study) >= 26
    cli("sweep", "study.yaml", "--jobs", "1")
    after = stored_runs()
    assert all(after[name] == run for name, run in study.items())
    assert not [
        run["model"] for name, run in after.items() if name not in study and release.computes_alike(run)
    ]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda release: release.version)
@pytest.mark.parametrize("table", ["scores", "predictions"])
def test_stored_runs_are_reported_with_the_released_columns_and_values(cli, release, study, table):
    options = ["--predictions"] if table == "predictions" else []
    today = pd.read_csv(io.StringIO(cli("report", "--sweep", "study", *options, "--format", "csv").stdout))
    released = pd.read_csv(f"reported-{table}.csv")
    assert set(released) <= set(today)
    # Intervals and tests have been corrected since.
    kept = [name for name in released if not re.search("_low|_high|^test$|^p_|below_chance", name)]
    pd.testing.assert_frame_equal(today[kept], released[kept])


def test_a_sweep_computes_what_was_stored(cli, release, study):
    Path("results").rename("released")
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace(", auto]", "]"))
    cli("sweep", "study.yaml", "--jobs", "1")
    computed = stored_runs()
    for name, run in study.items():
        if release.computes_alike(run) and run["model"] != "witness":  # It learns in single precision.
            for ours, theirs in zip(computed[name]["folds"], run["folds"], strict=True):
                assert ours["predicted"] == pytest.approx(theirs["predicted"])
                for key in ("bags", "chosen", "group_counts"):
                    assert ours[key] == theirs[key], (run["model"], key)
                tolerance = 1e-3 if run["model"] == "diverse-density" else 1e-9
                np.testing.assert_allclose(ours["scores"], theirs["scores"], atol=tolerance)


def test_every_released_flag_is_still_taken(release):
    today = interface()["commands"]
    for command, flags in release.interface["commands"].items():
        for flag, old in flags.items():
            new = today[command][flag]
            assert new["flag"] == old["flag"], (command, flag)
            assert new["multiple"] >= old["multiple"], (command, flag)
            assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), (command, flag)
        needed = {flag for flag, new in today[command].items() if new["required"]}
        assert needed <= {flag for flag, old in flags.items() if old["required"]}, command


def test_every_released_name_keeps_its_arguments_and_members(release):
    today = interface()
    for name, old in release.interface["signatures"].items():
        new = today["signatures"][name]
        positional = [argument for argument in old if argument[1] != "KEYWORD_ONLY"]
        assert new[: len(positional)] == positional, name
        assert all(argument in new for argument in old), name
        assert all(one in old for one in new if one[2] == "needed" and "VAR" not in one[1]), name
    for name, members in release.interface["members"].items():
        assert set(members) - INTERNALS <= set(today["members"][name]), name
