"""Sweeps of bags that stay on disk."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sweeping import outcomes, stored_runs, sweep, write_config

from milrun.cli import sweep_reports
from milrun.core import stamps
from milrun.core.resources import cgroup_limits
from milrun.core.stamps import Stamp
from milrun.core.workspace import Workspace
from milrun.data.bag_files import FEATURES, BagFile
from milrun.data.simulated import write_cohort
from milrun.experiments import default_models, sources
from milrun.store import inputs
from milrun.store.arrays import target_of
from milrun.store.envelope import seal, unseal
from milrun.store.results import read_sweep

DATA = "{path: cohort/slides, labels: cohort/clinical.csv, group: case_id}"
STUDY = f"{{dataset: {DATA}, model: mean-linear, cv: {{folds: 2}}}}"
COMPARE = ["compare", "cohort/slides", "--labels", "cohort/clinical.csv", "-j", 1]


@pytest.fixture(autouse=True)
def cohort(empty_folder, monkeypatch):
    monkeypatch.setattr(sweep_reports, "sweep_page", lambda *_, **__: "")  # Drawing is slow.
    write_cohort(Path("cohort"), slides=30, patches=20, features=4)
    time.sleep(0.03)  # A file's stamp is trusted only once the clock has ticked.


@pytest.fixture
def reads(monkeypatch):
    """The name of each file whose features are read, or that is hashed."""
    names, read, hashed = [], BagFile.read, inputs._hashed

    def counted(file, name):
        names.extend([file.path.name] if name == FEATURES else [])
        return read(file, name)

    monkeypatch.setattr(BagFile, "read", counted)
    monkeypatch.setattr(inputs, "_hashed", lambda file: names.append(file.name) or hashed(file))
    monkeypatch.setattr(inputs, "_WORTH_CACHING_BYTES", 0)
    return names


def slides_in(names):
    return [name for name in names if name.endswith(".npz")]


def warnings():
    return " ".join(read_sweep(Workspace(), "study").warnings)


def test_an_unchanged_cohort_is_not_read_or_hashed_again(cli, reads):
    sweep(cli, STUDY)
    assert len(set(slides_in(reads))) == 30
    reads.clear()
    assert "1 already stored" in cli("sweep", "study.yaml").stdout
    shutil.rmtree(".milrun-cache")
    assert (warnings(), slides_in(reads)) == ("", [])


def test_a_manifest_without_stamps_is_checked_by_its_digests_once(cli, reads):
    sweep(cli, STUDY)
    path = Path("results/sweeps/study.json")
    seal(path, {key: value for key, value in unseal(path).items() if key != "stamps"})
    shutil.rmtree(".milrun-cache")
    reads.clear()
    assert warnings() == warnings() == ""
    assert len(slides_in(reads)) == 30


def test_a_changed_or_vanished_slide_is_noticed_and_a_touched_one_is_not(cli):
    before = outcomes(sweep(cli, STUDY))
    slide = min(Path("cohort/slides").iterdir())
    slide.touch()
    assert warnings() == ""
    stat, arrays = slide.stat(), dict(np.load(slide))
    np.savez(slide, **arrays | {"features": arrays["features"] + 1})
    os.utime(slide, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert f"{slide.name} has changed" in warnings()
    assert outcomes(sweep(cli, STUDY)) != before
    slide.unlink()
    assert f"{slide.name} is gone" in warnings()


def test_a_file_replaced_while_it_is_read_makes_the_sweep_stale(cli, monkeypatch):
    read, table = sources.read_dataset, Path("cohort/clinical.csv")

    def read_and_replace(*arguments, **options):
        data = read(*arguments, **options)
        table.write_text(table.read_text().replace("tumour", "normal", 1) + "\n")
        return data

    monkeypatch.setattr(sources, "read_dataset", read_and_replace)
    assert "changed while it was being read" in cli("sweep", write_config(STUDY), "-j", 1).stderr
    assert "clinical.csv has changed" in warnings()


def test_a_twin_file_with_the_same_size_and_times_has_another_stamp():
    stat = {"st_size": 3, "st_mtime_ns": 5, "st_ctime_ns": 5}
    first, second = (SimpleNamespace(stat=lambda k=k: SimpleNamespace(**stat, st_ino=k)) for k in (1, 2))
    assert Stamp.of(first) != Stamp.of(second)


def test_on_windows_a_file_that_was_just_written_to_is_not_trusted(monkeypatch):
    created, now = time.time_ns() - 10**11 + 1, time.time_ns() | 1
    file = SimpleNamespace(
        stat=lambda: SimpleNamespace(st_size=3, st_mtime_ns=now, st_ctime_ns=created, st_ino=1)
    )
    monkeypatch.setattr(stamps, "os", SimpleNamespace(name="nt"))
    monkeypatch.setattr(stamps, "time", SimpleNamespace(time_ns=lambda: now + 1000))
    assert not Stamp.of(file).settled


def test_a_dry_run_and_a_refusal_read_headers_alone(cli, reads, monkeypatch):
    shown = cli(*COMPARE, "--models", "mean-linear,knn", "--dry-run").stdout
    assert "unknown" in shown
    monkeypatch.setenv("MILRUN_MEMORY", "20MB")
    refusal = cli(*COMPARE, "--models", "mean-linear,knn", fails=True).stderr
    assert all(words in refusal for words in ["knn on slides", "MB of memory", "would do", "mean-linear"])
    monkeypatch.setenv("MILRUN_MEMORY", "1GB")
    monkeypatch.setenv("MILRUN_HOURS", "1e-9")
    assert "MILRUN_HOURS=1" in cli(*COMPARE, "--models", "knn", fails=True).stderr
    assert (reads, list(Path().iterdir())) == ([], [Path("cohort")])


def test_default_models_suit_the_task_and_the_size(cli, monkeypatch):
    monkeypatch.setattr(default_models, "BAG_MODELS", ("citation-knn", "gbc", "mean-linear"))
    monkeypatch.setenv("MILRUN_MEMORY", "20MB")
    cli(*COMPARE, "--label", "burden", "--task", "number", "--folds", 2, "--repeats", 1)
    stored = read_sweep(Workspace(), "compare-slides")
    assert [(run.model, run.metric) for run in stored.runs] == [("mean-linear", "rmse")]
    too_large, unable = (f.text for f in stored.about["slides"].findings if f.code == "models-left-out")
    assert "gbc, as they do not predict a number" in unable
    assert "citation-knn (30.1 MB)" in too_large


def test_a_site_is_held_out_and_the_data_is_read_once(cli, monkeypatch):
    read, specs = sources.read_dataset, []
    monkeypatch.setattr(sources, "read_dataset", lambda *a, **k: specs.append(a) or read(*a, **k))
    flags = ["--group", "case_id", "--models", "mean-linear", "--metric", "AUC", "--device", "cpu"]
    cli(*COMPARE, *flags, "--test-where", "site=B,C")
    stored = read_sweep(Workspace(), "compare-slides")
    ((fold,),), sites = [run.folds for run in stored.runs], stored.about["slides"].columns["site"]
    assert fold.bags == [bag for bag, site in enumerate(sites) if site != "A"]
    assert (fold.train_size, stored.runs[0].metric, len(specs)) == (sites.count("A"), "auc", 1)
    assert "1 already stored" in cli("sweep", "configs/compare-slides.yaml").stdout
    assert "left to train on" in cli(*COMPARE, *flags, "--test-where", "site=A,B,C", fails=True).stderr
    crossed = ["--group", "site", "--test-where", "slide_id=P0-001a"]
    assert "both sides" in cli(*COMPARE, *crossed, fails=True).stderr


def test_survival_of_pooled_patients_is_refused_by_a_model_before_anything_runs(cli):
    flags = ["--pool", "case_id", "--time", "months", "--event", "event", "--folds", 2, "--repeats", 1]
    assert "does not predict survival" in cli(*COMPARE, *flags, "--models", "knn", fails=True).stderr
    assert "c-index" in cli(*COMPARE, *flags, "--metric", "auc", fails=True).stderr
    assert not Path("configs").exists()
    cli(*COMPARE, *flags, "--models", "mean-linear")
    (run,) = stored_runs("compare-slides")
    assert (run.metric, target_of(run.data).task) == ("c-index", "survival")
    assert sorted(cli("folds", *COMPARE[1:4], *flags).stdout.split()[1:]) == sorted(
        f"{run.data.ids[bag]},{fold.fold},1" for fold in run.folds for bag in fold.bags
    )


@pytest.mark.parametrize("table", ["shared", "own"])
def test_either_label_table_labels_a_test_folder(cli, table):
    header, *rows = Path("cohort/clinical.csv").read_text().splitlines()
    outside = [row for row in rows if ",C," in row]
    Path("outside").mkdir()
    for row in outside:
        shutil.move(f"cohort/slides/{row.partition(',')[0]}.npz", "outside")
    if table == "own":
        Path("outside/labels.csv").write_text("\n".join([header, *outside]))
        Path("cohort/clinical.csv").write_text("\n".join([header, *(r for r in rows if r not in outside)]))
    cli(*COMPARE, "--group", "case_id", "--models", "mean-linear", "--test", "outside")
    (run,) = stored_runs("compare-slides")
    tested = {run.data.ids[bag]: run.data.classes[run.data.labels[bag]] for bag in run.folds[0].bags}
    assert tested == {row.split(",")[0]: row.split(",")[header.split(",").index("label")] for row in outside}


def test_a_memory_limit_anywhere_above_the_process_counts(tmp_path):
    limits = {"slurm/memory.max": "max", "slurm/job/memory.max": "4000", "slurm/job/step/memory.max": "max"}
    for name, text in (
        limits | {"memory/old/memory.limit_in_bytes": "3000", "other/memory.max": "1"}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    Path("cgroup").write_text("0::/slurm/job/step\n5:cpu:/other\n4:memory:/old/hidden\n")
    assert cgroup_limits(Path("cgroup"), tmp_path) == [4000, 3000]
