"""Running a config in the current folder, and reading what it stored."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

from milrun.core.resources import Resources
from milrun.core.workspace import Workspace
from milrun.data.spec import spec_from_json
from milrun.experiments.comparing import plan_comparison
from milrun.experiments.options import FIXED_SPLITS, STUDY_OPTIONS, StudyOptions
from milrun.experiments.sources import Sources
from milrun.store.results import read_sweep
from milrun.workflows.running import run_study


def write_config(text, name="study"):
    path = Path(f"{name}.yaml")
    path.write_text(dedent(text))
    return path


def stored_runs(name="study", folder="."):
    return read_sweep(Workspace(Path(folder)), name).runs


def sweep(cli, text, name="study"):
    cli("sweep", write_config(text, name), "--jobs", 1)
    return stored_runs(name)


def predictions(run):
    """(predicted, scores) by (repeat, bag)."""
    return {
        (fold.repeat, bag): (predicted, scores)
        for fold in run.folds
        for bag, predicted, scores in zip(fold.bags, fold.predicted, fold.scores, strict=True)
    }


def accuracy(run):
    hits = [predicted == run.data.labels[bag] for (_, bag), (predicted, _) in predictions(run).items()]
    return sum(hits) / len(hits)


def outcomes(runs):
    """All that must be equal between two ways of running one sweep: everything but the times."""
    return [(run.key, predictions(run), [fold.chosen for fold in run.folds]) for run in runs]


def start(*command, cwd=".", **options):
    """A process of its own that can import the tests' models."""
    tests = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tests), str(tests.parent)])}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Tests that run in a shell's background inherit an ignored Ctrl-C, and would pass that on.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    command = [sys.executable, "-m", *map(str, command)]
    return subprocess.Popen(command, cwd=cwd, env=environment, start_new_session=True, **streams | options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def logged_fits():
    """The process of each fit that own_models.Centroid has begun."""
    return [int(pid) for pid in Path("log").read_text().split()] if Path("log").exists() else []


def study(*paths, workspace=None, **given):
    """The sweep of a comparison, with no report. It has two folds of a quick model unless told otherwise."""
    drawn = {} if any(map(given.get, FIXED_SPLITS)) else {"folds": 2, "repeats": 1}
    asked = (
        {"models": ("own_models:Centroid",)} | drawn | {k: v for k, v in given.items() if k in STUDY_OPTIONS}
    )
    reading = {k: v for k, v in given.items() if k not in STUDY_OPTIONS} | {"keep_empty": "impute" in given}
    specs = [spec_from_json(reading | {"path": path}) for path in paths]
    tally = run_study(plan_comparison(specs, StudyOptions(**asked), Sources(workspace)), Resources())
    assert tally.failures == []
    return tally.sweep
