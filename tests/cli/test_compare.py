from pathlib import Path

import numpy as np
import pytest
from sweeping import stored_runs
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.core.workspace import Workspace
from milrun.experiments import default_models
from milrun.experiments.default_models import BAG_MODELS, SAMPLE_MODELS
from milrun.experiments.execution import jobs
from milrun.experiments.execution.folds import FoldRunner
from milrun.store.arrays import target_of
from milrun.store.results import read_sweep

QUICK = ["--folds", 3, "--repeats", 1, "--jobs", 1]


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), *planted_bags(0, 24)[:2])


def test_the_default_models_are_tuned_on_shared_folds_and_the_saved_config_is_what_ran(cli):
    shown = cli("compare", "bags.csv", *QUICK).stdout
    runs = stored_runs("compare-bags")
    assert [(run.model, run.leaks) for run in runs] == [(m, []) for m in BAG_MODELS]
    tuned = {run.model: run.tuned for run in runs}
    assert (tuned["citation-knn"], tuned["bag-summary"]) == (True, False)
    assert all(setting.params["share_ties"] for setting in runs[0].settings)
    assert len({run.validation.digest for run in runs}) == 1
    assert all(name in shown for name in [*tuned, "majority"])
    assert f"0 computed, {len(runs)} already stored" in cli("sweep", "configs/compare-bags.yaml").stdout
    assert "stale" not in cli("report", "--sweep", "compare-bags").output


def test_plain_samples_get_the_models_for_samples(cli):
    cli("compare", "iris", *QUICK)
    assert tuple(run.model for run in stored_runs("compare-iris")) == SAMPLE_MODELS


def test_an_edited_config_is_never_overwritten(cli):
    command = ["compare", "bags.csv", "--models", "knn", "--name", "mine", *QUICK]
    cli(*command)
    cli(*command)
    saved = Path("configs/mine.yaml")
    assert list(saved.parent.iterdir()) == [saved]
    saved.write_text(edited := saved.read_text() + "# my note\n")
    assert "configs/mine-2.yaml" in cli(*command).stderr
    assert saved.read_text() == edited


def test_awkward_names_and_flags_survive_the_saved_config(cli):
    bags, labels, _ = planted_bags(0, 24)
    path = write_csv(Path("my data: #1.csv"), bags, np.where(labels, "09", "no"), np.arange(24) // 2)
    path.write_text(path.read_text().replace("bag,label,patient,f1", "null,a: b,patient,'f1'", 1))
    flags = ["--bag", "null", "--label", "a: b", "--group", "3", "--drop", "'f1'", "--positive", "09"]
    cli("compare", path, *flags, "--models", "knn,own_models:Centroid", "--name", "007", *QUICK)
    knn, users = stored_runs("007")
    assert (knn.data.classes, knn.data.features, knn.validation.grouped) == (["no", "09"], 3, True)
    assert users.model == "own_models:Centroid"


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (["--leave-one-out"], "leave-one-out"),
        (["--folds-from", "f.csv"], "file"),
        (["--test", "t.csv"], "test-set"),
    ],
)
def test_other_splits(cli, flags, kind):
    write_csv(Path("t.csv"), *planted_bags(1, 8)[:2])
    cli("folds", "bags.csv", "--folds", 3, "--out", "f.csv")
    cli("compare", "bags.csv", "--models", "knn,gbc", "--jobs", 1, *flags)
    assert {run.validation.kind for run in stored_runs("compare-bags")} == {kind}
    assert "different splits" in cli("compare", "bags.csv", *flags, "--folds", 3, fails=True).stderr


def test_a_mistake_saves_no_config(cli):
    assert "'set-kernel'" in cli("compare", "bags.csv", "--models", "knn,setkernel", fails=True).stderr
    assert "shipped config" in cli("compare", "bags.csv", "--name", "citation", fails=True).stderr
    assert not Path("configs").exists()


def test_a_guessed_number_stays_classes_for_a_model_that_takes_only_those(cli):
    write_csv(Path("potency.csv"), planted_bags(0, 24)[0], np.arange(24) // 2 / 4)
    assert "used as 12 classes" in cli("compare", "potency.csv", "--models", "mean-linear,gbc", *QUICK).stderr
    assert [target_of(run.data).task for run in stored_runs("compare-potency")] == ["number", "classes"]
    flags = ["--models", "gbc", "--task", "number"]
    assert "does not predict a number" in cli("compare", "potency.csv", *flags, fails=True).stderr


def test_findings_are_stored_and_shown_once_before_any_fit(cli, monkeypatch):
    bags = planted_bags(0, 24)[0]
    write_csv(Path("rare.csv"), [*bags, *bags[:6]], (np.arange(30) % 10 == 0).astype(int))
    monkeypatch.setattr(jobs, "FoldRunner", lambda *given: print("A fold begins.") or FoldRunner(*given))
    shown = cli("compare", "rare.csv", "--models", "own_models:Centroid", *QUICK)
    about = read_sweep(Workspace(), "compare-rare").about["rare"]
    (copies,) = (finding.text for finding in about.findings if finding.code == "duplicates")
    assert shown.stderr.index(copies) < shown.stderr.index("A fold begins.")
    assert " ".join(shown.output.split()).count(copies) == 1
    assert copies in " ".join(cli("report", "--sweep", "compare-rare").stdout.split())
    assert about.schema["classes"] == ["0", "1"]


def test_large_data_gets_the_models_whose_time_grows_in_step(cli, monkeypatch):
    monkeypatch.setattr(default_models, "MOST_BAGS_OF_SMALL_DATA", 23)
    chosen, (finding,) = default_models.default_models(milrun.load("bags.csv"), None)
    assert {"mean-linear", "auto"} <= set(chosen) < set(BAG_MODELS)
    assert finding.code == "models-left-out"
    assert [model for model in BAG_MODELS if model not in finding.text] == chosen


@pytest.mark.parametrize("name", ["musk1", "musk2"])
def test_the_classic_sets_get_every_default_model(name):
    assert default_models.default_models(milrun.load(name), None) == (list(BAG_MODELS), [])


@pytest.mark.parametrize("name", ["con", "NUL", "com1", "aux.2"])
def test_a_name_that_windows_reserves_is_refused(cli, name):
    assert "Windows reserves" in cli("compare", "bags.csv", "--name", name, fails=True).stderr
