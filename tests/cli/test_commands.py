import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sweeping import start, sweep, write_config
from synthetic_bags import lattice_bags, write_csv

from milrun.cli import COMMANDS
from milrun.experiments.execution.runner import Tally
from milrun.methods.registry import METHODS
from milrun.papers import reproduction
from milrun.workflows import running


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), lattice_bags(0, 12), np.arange(12) % 2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"  milrun {command}" in cli(command, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    script = "import sys, milrun.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "milrun.cli.compare" in loaded
    assert not {"numpy", "pandas", "yaml", "pydantic"} & set(loaded)


def test_a_mistyped_command_or_config_gets_the_nearest_name(cli):
    assert "'sweep'" in cli("swep", fails=True).stderr
    assert "'citation'" in cli("sweep", "citaton", fails=True).stderr


def test_a_shipped_config_is_found_by_its_path_outside_a_clone(cli):
    shown = cli("sweep", "configs/neighbours.yaml", "--dry-run")
    assert "Dry run of neighbours" in shown.stdout
    assert "the shipped config is used" in shown.stderr


def test_distances_scale_as_asked_and_keep_the_order_of_first_appearance(cli):
    cli(
        "distances", "bags.csv", "--distance", "directed-hausdorff", "--scaling", "standard", "--out", "d.npy"
    )
    bags = lattice_bags(0, 12)
    width = np.vstack(bags).std(axis=0)
    expected = [[cdist(a / width, b / width).min(axis=1).max() for b in bags] for a in bags]
    np.testing.assert_allclose(np.load("d.npy"), expected, rtol=1e-12)
    header, *rows = cli(
        "distances", "bags.csv", "--distance", "directed-hausdorff", "--scaling", "standard"
    ).stdout.splitlines()
    assert header == ",".join(["bag", *(f"b{i}" for i in range(12))])
    assert [[float(cell) for cell in row.split(",")[1:]] for row in rows] == np.load("d.npy").tolist()


@pytest.mark.parametrize("command", ["distances", "folds"])
def test_out_never_overwrites_the_data(cli, command):
    before = Path("bags.csv").read_text()
    assert "overwrite" in cli(command, "bags.csv", "--out", "./bags.csv", fails=True).stderr
    assert Path("bags.csv").read_text() == before


def test_a_dry_run_counts_and_estimates_and_stores_nothing(cli):
    config = write_config("{dataset: bags.csv, model: knn, params: {k: [1, 3]}}")
    shown = cli("sweep", config, "--dry-run").stdout
    assert all(
        words in shown for words in ["0 already stored, 2 to run", "Estimated time", "Estimated memory"]
    )
    assert sorted(path.name for path in Path().iterdir()) == ["bags.csv", "study.yaml"]
    sweep(cli, "{dataset: bags.csv, model: knn, params: {k: 1}}", "other")
    assert "1 already stored, 1 to run" in cli("sweep", config, "--dry-run").stdout


def test_init_keeps_an_edited_config_and_sweep_prefers_it(cli):
    cli("init")
    Path("configs/citation.yaml").write_text("{dataset: ../bags.csv, model: knn}")
    assert "Kept" in cli("init").stdout
    assert cli("sweep", "citation").stdout == "citation: 1 computed, 0 already stored\n"


def test_the_cache_can_move_and_clearing_it_touches_nothing_else(cli, monkeypatch):
    monkeypatch.setenv("MILRUN_CACHE", ".")
    cli("distances", "bags.csv", "--out", "d.npy")
    assert "1 file," in cli("cache").stdout
    cli("cache", "clear")
    assert sorted(path.name for path in Path().iterdir()) == ["bags.csv", "d.npy"]


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_reproduce_runs_every_system_of_table_7(cli, monkeypatch, flags):
    models = set()

    def record(plan, *_):
        models.update(run.model for run in plan.runs)
        return Tally(None, plan.config, 0, 0, [])

    monkeypatch.setattr(running, "run_study", record)
    monkeypatch.setattr(reproduction, "write_report", lambda _workspace: "index.html")
    cli("reproduce", *flags)
    assert models >= {"apr", "diverse-density", "relic", "multinst", "tilde", "citation-knn", "bayesian-knn"}


def test_another_folder(cli):
    Path("elsewhere").mkdir()
    cli("-C", "elsewhere", "init")
    assert Path.cwd().name == "elsewhere"
    assert Path("configs/strict.yaml").exists()


def test_list_shows_every_model_and_its_settings(cli):
    rows = json.loads(cli("list", "--format", "json").stdout)["rows"]
    assert [row["name"] for row in rows if row["kind"] == "models"] == list(METHODS)
    assert "extra_citers" in cli("list", "citation-knn").stdout


def test_output_is_utf_8_whatever_the_locale():
    Path("bags.csv").write_text("bag,label,x\nZoë,0,1\n東,1,2\n", encoding="utf-8")
    command = [
        "predict",
        "bags.csv",
        "--train",
        "bags.csv",
        "--model",
        "knn",
        "--param",
        "k=1",
        "--format",
        "csv",
    ]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "milrun", *command], env=environment)
    assert "東" in printed.decode()


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_output_that_is_cut_short_is_a_plain_error(unbuffered, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with Path("models.txt").open("w") as file:
        process = start(
            "milrun", "list", "models", "--format", "json",
            stdout=file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        )  # fmt: skip
    errors = process.communicate()[1]
    assert (process.returncode, errors.splitlines()) == (1, ["Error: [Errno 27] File too large"])
