"""No sweep or page replaces another's."""

import os
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from sweeping import stored_runs
from synthetic_bags import planted_bags, write_csv

from milrun.core import shell
from milrun.core.errors import UserError
from milrun.core.shell import shell_word
from milrun.core.workspace import Workspace
from milrun.experiments.config.parsing import Config
from milrun.experiments.config.saving import save_config
from milrun.experiments.execution import runner
from milrun.store.manifests import sweep_names
from milrun.store.sweep_names import stored_name


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("bags.csv"), *planted_bags(0, 12)[:2])


def write(folder, k, more=""):
    Path(folder).mkdir(exist_ok=True)
    path = Path(folder, "config.yaml")
    path.write_text(f"{more}dataset: ../bags.csv\nmodel: knn\nparams: {{k: {k}}}\ncv: {{folds: 2}}\n")
    return str(path)


def k_of(name):
    return stored_runs(stored_name(Workspace(), name))[0].settings[0].params["k"]


def test_configs_with_one_stem_keep_their_own_sweeps(cli):
    first, second = write("a", 1), write("b", 3)
    cli("sweep", first)
    with pytest.raises(UserError, match="has not been run"):
        k_of(second)
    assert "--sweep config-2" in cli("sweep", second).stderr
    cli("sweep", Path(write("b", 5)).absolute())
    assert [k_of(name) for name in (first, "config", second, "config-2")] == [1, 1, 5, 5]
    assert sweep_names(Workspace()) == ["config", "config-2"]


def test_a_chosen_name_goes_to_the_newcomer_and_the_other_sweep_is_kept(cli):
    first, second = write("a", 1, "name: mine\n"), write("b", 3, "name: mine\n")
    cli("sweep", first)
    assert "kept as 'mine-earlier'" in cli("sweep", second).stderr
    assert [k_of(name) for name in (first, "mine-earlier", second, "mine")] == [1, 1, 3, 3]
    cli("sweep", write("a", 5, "name: mine\n"))
    assert [k_of(name) for name in (first, "mine", second)] == [5, 5, 3]


def test_a_comparison_keeps_the_sweep_and_page_of_one_with_the_same_name(cli):
    flags = ["--folds", 2, "--repeats", 1, "--name", "mine", "-j", 1]
    cli("compare", "bags.csv", "--models", "gbc", *flags)
    page = Path("results/pages/mine.html").read_bytes()
    Path("configs/mine.yaml").unlink()
    assert "mine-earlier" in cli("compare", "bags.csv", "--models", "naive-bayes", *flags).stderr
    assert [stored_runs(name)[0].model for name in ("mine", "mine-earlier")] == ["naive-bayes", "gbc"]
    assert Path("results/pages/mine-earlier.html").read_bytes() == page


@pytest.mark.parametrize("flags", [[], ["--name", "mine"]])
def test_a_comparison_prints_its_own_runs_if_another_runs_meanwhile(cli, monkeypatch, flags):
    command = ["compare", "bags.csv", "--folds", 2, "--repeats", 1, "--format", "csv", "-j", 1, *flags]
    results_of = runner.results_of

    def after_another(*work):
        monkeypatch.setattr(runner, "results_of", results_of)
        assert "naive-bayes" in cli(*command, "--models", "naive-bayes").stdout
        return results_of(*work)

    monkeypatch.setattr(runner, "results_of", after_another)
    assert pd.read_csv(StringIO(cli(*command, "--models", "gbc").stdout))["model"].tolist() == ["gbc"]
    models = {name: stored_runs(name)[0].model for name in sweep_names(Workspace())}
    assert sorted(models.values()) == ["gbc", "naive-bayes"]
    assert all(
        model in Path(f"results/pages/{name}.html").read_text("utf-8") for name, model in models.items()
    )


def test_configs_that_are_saved_at_once_each_get_a_path():
    configs = [Config("same", False, [], f"model: {number}\n") for number in range(8)]
    with ThreadPoolExecutor(len(configs)) as threads:
        saved = list(threads.map(lambda config: save_config(config, Workspace()), configs))
    assert len({config.name for config in saved}) == len(configs)
    assert all(config.path.read_text() == config.text for config in saved)


def test_a_word_is_quoted_for_this_systems_shell(monkeypatch):
    assert [shell_word(word) for word in ("a-1", "a b")] == ["a-1", '"a b"' if os.name == "nt" else "'a b'"]
    monkeypatch.setattr(shell, "os", SimpleNamespace(name="nt"))
    assert [shell_word(word) for word in (r"C:\a.yaml", "a&b", "it's")] == [r"C:\a.yaml", '"a&b"', '"it\'s"']
