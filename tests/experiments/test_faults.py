"""Nothing lost, nothing stale."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from sweeping import logged_fits, outcomes, start, stored_runs, sweep, wait_until, write_config
from synthetic_bags import lattice_bags, write_csv

import milrun
from milrun.core.workspace import Workspace
from milrun.experiments.execution import matrices
from milrun.store.results import read_sweep

LAZY = "{dataset: bags.csv, model: citation-knn, params: {references: [1, 2]}, scaling: none, cv: {folds: 4}}"
SLOW = "{dataset: bags.csv, model: 'own_models:Centroid', params: {log: log}, cv: {folds: 8}}"


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), lattice_bags(0, 24), np.arange(24) % 2)


def afresh(cli, config):
    for folder in ("results", ".milrun-cache"):
        shutil.rmtree(folder, ignore_errors=True)
    return outcomes(sweep(cli, config))


def run_files():
    return sorted(Path("results/runs").glob("*.json"))


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_rerun_computes_only_what_is_missing(cli):
    sweep(cli, LAZY)
    before = {file: file.read_bytes() for file in run_files()}
    assert (
        "1 computed, 2 already stored" in cli("sweep", write_config(LAZY.replace("1, 2", "1, 2, 3"))).stdout
    )
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("fault", "jobs"), [("ctrl-c", 1), ("ctrl-c", 2), ("kill", 1), ("kill", 2), ("worker", 2)]
)
def test_an_interrupted_sweep_resumes_to_the_same_results(cli, fault, jobs):
    Path("hold").touch()
    process = start("milrun", "sweep", write_config(SLOW), "--jobs", jobs)
    wait_until(lambda: len(logged_fits()) > 3 and any(Path(".milrun-cache").glob("*.milrun")))
    workers = psutil.Process(process.pid).children()
    if fault == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(logged_fits()[-1] if fault == "worker" else process.pid, signal.SIGKILL)
    errors = process.communicate(timeout=60)[1]
    wait_until(lambda: all(map(ended, workers)))
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert fault == "kill" or "Finished work is kept" in errors

    Path("hold").unlink()
    Path("log").unlink()
    resumed = outcomes(sweep(cli, SLOW))
    assert len(logged_fits()) < 8
    assert resumed == afresh(cli, SLOW)


def test_a_disk_that_fills_at_any_write_loses_nothing(cli, monkeypatch):
    writes = []
    monkeypatch.setattr(os, "fsync", writes.append)
    expected = afresh(cli, LAZY)
    assert len(writes) >= 3
    for room in range(len(writes)):
        shutil.rmtree("results")
        shutil.rmtree(".milrun-cache", ignore_errors=True)
        free = iter(range(room))

        def sync(_file, free=free):
            if next(free, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", sync)
        assert "No space left on device" in cli("sweep", "study.yaml", fails=True).stderr
        assert list(Path().rglob("*.partial")) == []
        monkeypatch.setattr(os, "fsync", lambda _file: None)
        assert outcomes(sweep(cli, LAZY)) == expected


def test_a_long_matrix_resumes_from_its_finished_parts(cli, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_INSTANCES", 20)
    compute, computed = matrices._compute, []

    def interrupted_once(left, right, order):
        computed.append(order[1])
        if len(computed) == 4:
            raise KeyboardInterrupt
        return compute(left, right, order)

    monkeypatch.setattr(matrices, "_compute", interrupted_once)
    command = [
        "distances",
        "bags.csv",
        "--distance",
        "directed-hausdorff",
        "--scaling",
        "none",
        "--out",
        "d.npy",
    ]
    cli(*command, fails=True)
    assert not Path("d.npy").exists()
    cli(*command)
    assert len(computed) == len(set(computed)) + 1 > 5
    assert np.array_equal(
        np.load("d.npy"), milrun.bag_distances(lattice_bags(0, 24), distance="directed-hausdorff")
    )


def test_two_sweeps_can_share_a_folder(cli):
    configs = {"first": LAZY, "second": LAZY.replace("1, 2", "2, 3")}
    names = [*configs, "first"]
    paths = {name: write_config(text, name) for name, text in configs.items()}
    processes = [start("milrun", "sweep", paths[name], "--jobs", 1) for name in names]
    errors = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], errors
    together = {name: outcomes(stored_runs(name)) for name in configs}
    assert together == {name: afresh(cli, text) for name, text in configs.items()}


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-20] + b"\x40" * 20, lambda b: b""]
)
def test_a_damaged_cache_file_is_noticed_and_recomputed(cli, damage):
    expected = outcomes(sweep(cli, LAZY))
    for file in Path(".milrun-cache").glob("*.milrun"):
        file.write_bytes(damage(file.read_bytes()))
    shutil.rmtree("results")
    assert "damaged" in cli("sweep", "study.yaml").stderr
    assert outcomes(stored_runs()) == expected


@pytest.mark.parametrize("folder", ["runs", "sweeps"])
@pytest.mark.parametrize("damage", [lambda text: text[:200], lambda text: text.replace("bags", "bogs")])
def test_a_damaged_result_is_named_kept_and_made_again(cli, folder, damage):
    expected = outcomes(sweep(cli, LAZY))
    file = min(Path("results", folder).glob("*.json"))
    file.write_text(damaged := damage(file.read_text()))
    assert file.name in cli("report", "--sweep", "study", fails=True).stderr
    assert file.name in cli("sweep", "study.yaml").stderr
    assert [kept.read_text() for kept in file.parent.glob("*.damaged")] == [damaged]
    assert outcomes(stored_runs()) == expected


def test_a_newer_format_is_refused_and_left_alone(cli):
    sweep(cli, LAZY)
    file = run_files()[0]
    file.write_text(newer := json.dumps(json.loads(file.read_text()) | {"format": 99}))
    for command in (["report", "--sweep", "study"], ["sweep", "study.yaml"]):
        assert "newer milrun" in cli(*command, fails=True).stderr
    assert file.read_text() == newer


@pytest.mark.parametrize("change", ["value", "label", "order"])
def test_changed_data_never_gets_the_old_answer(cli, change):
    old = outcomes(sweep(cli, LAZY))
    bags, labels = lattice_bags(0, 24), np.arange(24) % 2
    bags[0] = bags[0] + (change == "value")
    labels[0] += change == "label"
    write_csv(Path("bags.csv"), bags[::-1] if change == "order" else bags, labels)
    assert "bags.csv has changed" in read_sweep(Workspace(), "study").warnings[0]
    new = outcomes(sweep(cli, LAZY))
    assert new != old
    assert new == afresh(cli, LAZY)


def test_a_changed_config_is_stale_until_it_is_run_and_then_lists_only_its_own_runs(cli):
    sweep(cli, LAZY)
    write_config(changed := LAZY.replace("[1, 2]", "3"))
    assert "study.yaml has changed" in read_sweep(Workspace(), "study").warnings[0]
    assert [run.settings[0].params["references"] for run in sweep(cli, changed)] == [3]


def test_an_edited_model_is_run_again():
    source = Path(__file__).parents[1].joinpath("own_models.py").read_text()
    config = write_config("{dataset: bags.csv, model: 'mine:Centroid', cv: {folds: 2}}")
    for text in (source, source.replace("argmax", "argmin  ")):
        Path("mine.py").write_text(text)
        assert (
            start("milrun", "sweep", config, "-j", 1).communicate()[0]
            == "study: 1 computed, 0 already stored\n"
        )


def test_one_failing_setting_is_reported_and_the_rest_finish(cli):
    config = """
        dataset: bags.csv
        model: [knn, own_models:Centroid]
        params: {k: [99, 1], broken: [true, false]}
        """
    errors = cli("sweep", write_config(config), "--jobs", 1, fails=True).stderr
    assert "k is 99" in errors
    assert "RuntimeError: the solver diverged" in errors
    stored = read_sweep(Workspace(), "study")
    assert [run.model for run in stored.runs] == ["knn", "own_models:Centroid"]
    assert sum(warning.startswith("Failed:") for warning in stored.warnings) == 2


def test_settings_that_fail_for_one_reason_share_a_warning(cli):
    config = (
        "{dataset: bags.csv, model: own_models:Centroid, params: {power: [1, 2, 3], broken: [true, false]}}"
    )
    assert "3 of 6 tasks failed" in cli("sweep", write_config(config), "--jobs", 1, fails=True).stderr
    [warning] = read_sweep(Workspace(), "study").warnings
    assert "and 2 more: RuntimeError: the solver diverged" in warning


def test_work_beyond_the_memory_budget_is_refused_before_it_starts(cli, monkeypatch):
    monkeypatch.setenv("MILRUN_MEMORY", "1MB")
    assert "MILRUN_MEMORY=" in cli("sweep", write_config(LAZY), fails=True).stderr
    assert not Path("results").exists()


def test_a_users_model_that_raises_is_shown_where(cli):
    config = write_config("{dataset: bags.csv, model: own_models:Centroid, params: {broken: true}}")
    errors = cli("sweep", config, "--jobs", 1, fails=True).stderr
    assert 'own_models.py", line' in errors
    assert 'raise RuntimeError("the solver diverged")' in errors
    assert "jobs.py" not in errors


def test_predictions_that_the_files_order_decided_are_warned_of(cli):
    for params, warned in (("{k: 1}", True), ("{k: 1, share_ties: true}", False)):
        sweep(cli, f"{{dataset: bags.csv, model: knn, params: {params}}}")
        assert cli("report", "--sweep", "study").stdout.count("share_ties: true") == warned


def test_a_run_from_before_instance_labels_were_read_is_reused(cli):
    bags = np.concatenate(lattice_bags(0, 24, largest=1) * 2)
    arrays = {"features": bags, "bag_ids": np.arange(48) % 24, "labels": np.arange(48) % 2}
    config = "{dataset: {path: bags.npz%s}, model: mean-linear, cv: {folds: 2}}"
    np.savez("bags.npz", **arrays)
    (old,) = sweep(cli, config % "")
    (file,) = run_files()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 1}))
    np.savez("bags.npz", **arrays, instance_labels=arrays["labels"])
    again = cli("sweep", "study.yaml")
    assert "1 already stored" in again.stdout
    assert "--instance-label" in again.stderr
    (new,) = sweep(cli, config % ", instance_label: instance_labels")
    assert new.key != old.key
    assert new.folds[0].instances
    assert sweep(cli, config % "")[0].key == new.key
