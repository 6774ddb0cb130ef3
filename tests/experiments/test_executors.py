"""Processes and a real Dask cluster on loopback give what one process gives."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from sweeping import logged_fits, outcomes, start, stored_runs, sweep, wait_until, write_config
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.core.bags import Bags
from milrun.data.simulated import write_cohort
from milrun.experiments.execution import cluster, dispatch, matrices
from milrun.experiments.execution.executors import Processes
from milrun.methods.linear.mean_linear import MeanLinear
from milrun.methods.neural import devices

MIXED = """
    dataset: bags.csv
    cv: {folds: 3}
    experiments:
      - {model: citation-knn, params: {references: [1, 2]}, distance: [mean-min, directed-hausdorff]}
      - {model: [knn, set-kernel], tune: true}
      - {model: relic}
    """


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), *planted_bags(0, 24)[:2])


def slow_config(folder):
    return f"dataset: bags.csv\nmodel: own_models:Centroid\nparams: {{log: {folder}/log}}\ncv: {{folds: 8}}"


def forget():
    for folder in ("results", ".milrun-cache"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def dask(folder, *arguments):
    """In a folder of its own, so that it shares no file with the driver."""
    folder.mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = start(
        "dask",
        *arguments,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        cwd=folder,
        **quiet,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(folder, address):
    return dask(folder, "worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder)


@contextmanager
def scheduler(folder, n_workers):
    distributed = pytest.importorskip("distributed")
    found = folder / "scheduler.json"
    folder.mkdir()
    (folder / "milrun.py").write_text("raise ImportError('a scheduler needs no milrun')")
    with ExitStack() as stack:
        stack.enter_context(dask(folder, "scheduler", "--port", 0, "--scheduler-file", found))
        wait_until(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        address = json.loads(found.read_text())["address"]
        for number in range(n_workers):
            stack.enter_context(worker(folder / f"worker{number}", address))
        with distributed.Client(address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == n_workers)
        yield address


def test_processes_give_the_same_results(cli):
    expected = outcomes(sweep(cli, MIXED))
    forget()
    cli("sweep", "study.yaml", "--jobs", 2)
    assert outcomes(stored_runs()) == expected


def test_processes_map_the_instances_from_one_file():
    def file_of(bags, _number):
        return bags.instances.base.filename

    bags = Bags.singletons(np.zeros((10_000, 8)))
    assert len({file for _, file in Processes(2).map(file_of, [(bags, k) for k in range(4)])}) == 1


def test_a_model_on_a_gpu_gets_one_process(cli, monkeypatch):
    monkeypatch.setattr(MeanLinear, "uses_device", True)
    monkeypatch.setattr(devices, "chosen_device", lambda _device: "cuda")
    monkeypatch.setattr(dispatch, "Processes", None)
    config = write_config("{dataset: bags.csv, model: mean-linear, cv: {folds: 2}}")
    assert "1 computed" in cli("sweep", config, "--jobs", 2).stdout


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(cli, tmp_path, monkeypatch):
    slow = slow_config(tmp_path)
    expected, expected_slow = outcomes(sweep(cli, MIXED)), outcomes(sweep(cli, slow, "slow"))
    forget()
    Path("log").unlink()
    with scheduler(tmp_path / "cluster", 2) as address:
        cli("sweep", "study.yaml", "--scheduler", address)
        assert outcomes(stored_runs()) == expected

        with monkeypatch.context() as patch:
            patch.setattr(matrices, "BLOCK_INSTANCES", 40)
            patch.setattr(cluster, "TASKS_IN_FLIGHT", 2)
            cli(
                "distances",
                "bags.csv",
                "--distance",
                "directed-hausdorff",
                "--scaling",
                "none",
                "--out",
                "d.npy",
                "--scheduler",
                address,
            )
        assert np.array_equal(
            np.load("d.npy"), milrun.bag_distances(planted_bags(0, 24)[0], distance="directed-hausdorff")
        )

        Path("hold").touch()
        driver = start("milrun", "sweep", "slow.yaml", "--scheduler", address)
        wait_until(lambda: len(logged_fits()) > 3 and len(set(logged_fits())) == 2)
        assert driver.pid not in logged_fits()
        os.kill(logged_fits()[-1], signal.SIGKILL)
        Path("hold").unlink()
        errors = driver.communicate(timeout=120)[1]
        assert driver.returncode == 0, errors
        assert len(logged_fits()) > 8
        assert outcomes(stored_runs("slow")) == expected_slow

        forget()
        monkeypatch.setattr(cluster, "__version__", "0.0.1")
        assert (
            "Install the same version"
            in cli("sweep", "study.yaml", "--scheduler", address, fails=True).stderr
        )
        assert not Path("results").exists()
    assert [file for name in ("*.milrun", "results") for file in (tmp_path / "cluster").rglob(name)] == []


def test_workers_get_paths_or_bags_and_stale_code_or_a_dead_scheduler_is_refused(cli, tmp_path, monkeypatch):
    write_cohort(Path("cohort"), slides=12, patches=20, features=4)
    data = "dataset: {path: cohort/slides, labels: cohort/clinical.csv%s}\ncv: {folds: 2}\nmodel: "
    survival = data % ", time: months, event: event" + "mean-linear"
    expected = sweep(cli, survival)
    assert expected[0].folds[0].instances

    def on_cluster(config, **options):
        forget()
        return cli("sweep", write_config(config), "--scheduler", address, **options).stderr

    with scheduler(tmp_path / "cluster", 1) as address:
        assert "sent to them" not in on_cluster(survival)
        assert outcomes(stored_runs()) == outcomes(expected)
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_sees", lambda _files: False)
            assert "sent to them" in on_cluster(survival)
            assert outcomes(stored_runs()) == outcomes(expected)
            assert stored_runs()[0].folds[0].instances == expected[0].folds[0].instances
            patch.setattr(cluster, "memory_budget", lambda: 1000)
            assert "at the same path" in on_cluster(survival, fails=True)
            patch.setattr(MeanLinear, "revision", MeanLinear.revision + 1)
            assert "another revision of mean-linear" in on_cluster(survival, fails=True)

        source = Path(__file__).parents[1].joinpath("own_models.py").read_text()
        copies = [Path("shared_model.py"), tmp_path / "cluster" / "worker0" / "shared_model.py"]
        copies[0].write_text(source)
        assert "cannot run shared_model" in on_cluster(data % "" + "shared_model:Centroid", fails=True)
        copies[1].write_text(source)
        on_cluster(data % "" + "shared_model:Centroid")
        for copy in copies:  # The worker keeps the module that it has imported.
            copy.write_text(source.replace("argmax", "argmin"))
        assert "another copy" in on_cluster(data % "" + "shared_model:Centroid", fails=True)
        assert not Path("results").exists()

        Path("hold").touch()
        driver = start("milrun", "sweep", write_config(slow_config(tmp_path)), "--scheduler", address)
        wait_until(lambda: len(logged_fits()) > 3)
        next(child for child in psutil.Process().children() if "scheduler" in child.cmdline()).kill()
        errors = driver.communicate(timeout=120)[1]
    assert "lost its scheduler" in errors
    assert "Traceback" not in errors


def test_a_scheduler_with_no_worker_or_one_without_milrun_is_an_error(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    with scheduler(tmp_path / "cluster", 0) as address:
        command = ["sweep", write_config(MIXED), "--scheduler", address]
        assert "dask worker" in cli(*command, fails=True).stderr
        monkeypatch.setattr(cluster, "WORKER_SECONDS", 120)
        with worker(tmp_path / "cluster", address):  # In the scheduler's folder, milrun cannot be imported.
            assert "has no milrun" in cli(*command, fails=True).stderr


def test_an_unreachable_scheduler_is_an_error(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        errors = cli("sweep", write_config(MIXED), "--scheduler", address, fails=True).stderr
    assert f"Cannot reach a Dask scheduler at {address}" in errors
