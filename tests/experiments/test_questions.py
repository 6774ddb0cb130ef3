"""Covariates, feature sets, sites, grades, many targets and permutations."""

from pathlib import Path

import numpy as np
import pytest
from clinic import instance_table, write_clinic
from sweeping import outcomes, predictions, stored_runs, study, sweep, write_config
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.core.errors import UserError
from milrun.core.targets import Classes
from milrun.core.workspace import Workspace
from milrun.distances.measures import Distance
from milrun.evaluation.splitting.drawn import drawn_folds
from milrun.evaluation.splitting.shuffling import shuffled_study
from milrun.evaluation.splitting.splits import Splits
from milrun.experiments import planned_runs
from milrun.experiments.execution import dispatch, folds
from milrun.store.results import read_sweep

CLINIC = {"labels": "clinical.csv", "group": "patient"}


@pytest.fixture(autouse=True)
def table(empty_folder):
    return write_clinic()


def save(table):
    table.to_csv("clinical.csv", index=False)


def ids_by_fold(run):
    return [{run.data.ids[bag] for bag in fold.bags} for fold in run.folds]


def codes(findings):
    return [finding.code for finding in findings]


def test_covariates_give_one_row_alone_and_two_for_each_model_which_share_their_fits(monkeypatch, table):
    table.loc[:1, ["age", "sex"]] = None
    save(table)
    fits, train = [], folds.train
    monkeypatch.setattr(folds, "train", lambda *given: fits.append(1) or train(*given))
    models = ("own_models:Centroid", "naive-bayes")
    result = study("patches.csv", models=models, covariates="age,sex", **CLINIC)
    assert [(run.model, run.inputs) for run in result.runs] == [
        ("covariates", "covariates"),
        *((model, inputs) for model in models for inputs in ("instances", "both")),
    ]
    assert len(fits) == 2 * 3
    assert outcomes(result.runs[1::2]) == outcomes(study("patches.csv", models=models, **CLINIC).runs)
    stored = result.about["patches"].covariates
    assert (stored["age"][1:3], stored["sex"][1:3]) == ([None, table.age[2]], [None, table.sex[2]])


def test_a_changed_covariate_changes_the_keys_of_the_runs_that_use_it(table):
    before = study("patches.csv", covariates="age", **CLINIC).runs
    table.loc[:1, "age"] += 1
    save(table)
    after = study("patches.csv", covariates="age", **CLINIC).runs
    assert [old.key == new.key for old, new in zip(before, after, strict=True)] == [False, True, False]


def test_feature_sets_get_the_same_folds_whatever_their_order(table):
    instance_table(table.sample(frac=1, random_state=0), seed=5, width=4).to_csv("other.csv", index=False)
    result = study("patches.csv", "other.csv", covariates="age", **CLINIC)
    assert [run.inputs for run in result.runs].count("covariates") == 1
    assert (
        len({(run.validation.digest, tuple(run.data.ids), tuple(run.data.labels)) for run in result.runs})
        == 1
    )
    assert {name: notes.same_bags_as for name, notes in result.about.items()} == dict.fromkeys(
        ["patches", "other"], "patches"
    )
    assert result.about["other"].columns["age"] == result.about["patches"].columns["age"]


def test_feature_sets_that_differ_by_a_bag_are_ranked_apart_with_a_warning(table):
    instance_table(table[1:], seed=5).to_csv("other.csv", index=False)
    notes = study("patches.csv", "other.csv", skip_unmatched=True, **CLINIC).about["other"]
    assert (notes.same_bags_as, "feature-sets" in codes(notes.findings)) == ("", True)


def test_benchmarks_that_only_number_and_sort_their_bags_alike_are_no_feature_sets():
    for name, size in (("cats.csv", 3), ("dogs.csv", 4)):
        path = write_csv(Path(name), planted_bags(size, 12, size=size)[0], np.arange(12) // 6)
        path.write_text(path.read_text().replace("\nb", "\n"))
    for paths in (("cats.csv", "dogs.csv"), ("gaussian-1", "gaussian-2")):
        assert [notes.same_bags_as for notes in study(*paths).about.values()] == ["", ""]


def test_each_site_is_held_out_in_turn_and_a_bag_with_none_takes_no_part(table):
    table.loc[:1, "site"], table.loc[2:3, "site"] = None, "a"
    save(table)
    result = study("patches.csv", folds_by="SITE", **CLINIC)
    (run,), notes = result.runs, result.about["patches"]
    assert (run.validation.kind, run.validation.column) == ("by-column", "site")
    assert run.validation.values == sorted(set(notes.columns["site"])) == list("ABC")
    assert any(finding.code == "split" and "'A' and 'a'" in finding.text for finding in notes.findings)
    assert ids_by_fold(run) == [set(table.bag[table.site.str.upper() == site]) for site in "ABC"]
    assert [fold.train_size for fold in run.folds] == [24, 22, 22]
    assert ("split-left-out" in codes(notes.findings), sum(notes.left_out.values())) == (True, 2)


def test_numbered_sites_are_held_out_in_order_and_one_that_may_be_missing_is_warned_of(table):
    table["site"] = table.site.map({"A": "10", "B": "2", "C": "unknown"}).where(table.index >= 2, "10.0")
    save(table)
    result = study("patches.csv", folds_by="site", **CLINIC)
    assert result.runs[0].validation.values == ["2", "10", "unknown"]
    assert "split-blank" in codes(result.about["patches"].findings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds_by": "sit"}, "Did you mean 'site'"),
        ({"folds_by": "site", "where": "site=A"}, "only one value"),
        ({"folds_by": "label"}, "one class|no column"),
        ({"folds_by": "site", "folds": 3}, "different splits"),
    ],
)
def test_sites_that_cannot_be_held_out_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        study("patches.csv", **CLINIC, **options)


def test_grades_are_stored_in_their_order_and_judged_by_kappa():
    options = {"models": ("mean-linear",), "label": "grade", "workspace": Workspace(), **CLINIC}
    (run,) = study("patches.csv", order="low,mid,high", **options).runs
    assert (run.data.classes, run.data.ordered, run.metric) == (["low", "mid", "high"], True, "kappa")
    assert stored_runs("compare-patches")[0].data.ordered


def test_each_target_is_studied_on_the_bags_that_have_it_and_the_same_bags_share_folds(table):
    table["tp53_mut"] = table.kras_mut.where(table.index >= 4)
    table["rare_mut"] = (table.patient == "p0").astype(int)
    save(table)
    result = study("patches.csv", targets="*_mut", **CLINIC)
    kras, braf, tp53 = result.runs
    assert [notes.target_name for notes in result.about.values()] == ["kras_mut", "braf_mut", "tp53_mut"]
    assert (result.by_target, codes(result.findings)) == (True, ["target-left-out"])
    assert ids_by_fold(kras) == ids_by_fold(braf)
    assert ["shared-folds" in codes(notes.findings) for notes in result.about.values()] == [True, True, False]
    assert (tp53.data.ids, kras.data.labels) == (table.bag[4:].tolist(), table.kras_mut.tolist())
    assert all(
        {run.data.labels[bag] for bag in fold.bags} == {0, 1} for run in result.runs for fold in run.folds
    )


def test_a_sweeps_notes_name_the_target_of_each_reading_of_a_file(cli, table):
    table.loc[:1, "braf_mut"] = None
    save(table)
    config = """
        dataset:
          - &kras {path: patches.csv, labels: clinical.csv, group: patient, label: kras_mut}
          - {<<: *kras, label: braf_mut, skip_unmatched: true}
        cv: {folds: 2}
        model: own_models:Centroid
        """
    said = cli("sweep", write_config(config), "--jobs", 1).stderr
    assert "patches: braf_mut: Left out" in said
    assert "(2)" not in said.replace("missing (2)", "")


def test_targets_share_their_matrices_also_when_they_lack_the_same_bags(monkeypatch, table):
    table.loc[:1, ["kras_mut", "braf_mut", "label"]], table.loc[2:3, "site"] = None, None
    save(table)
    computed, within = [], Distance.within
    monkeypatch.setattr(Distance, "within", lambda *given: computed.append(1) or within(*given))
    counts = []
    for targets in ("dead,kras_mut", "dead,kras_mut,braf_mut,label"):
        computed.clear()
        study("patches.csv", models=("mind",), targets=targets, folds_by="site", **CLINIC)
        counts.append(len(computed))
    assert counts[0] == counts[1] > 0


def test_a_config_asks_the_same_questions_as_the_flags(cli):
    flags = {"covariates": "age", "targets": "*_mut", "folds_by": "site", "permutations": 2}
    expected = study("patches.csv", workspace=Workspace(), **flags, **CLINIC).runs
    assert "0 computed, 6 already stored" in cli("sweep", "configs/compare-patches.yaml").stdout
    config = """
        dataset: {path: patches.csv, labels: clinical.csv, group: patient}
        covariates: [age]
        targets: '*_mut'
        cv: {folds_by: site}
        permutations: 2
        model: own_models:Centroid
        tune: true
        """
    assert sweep(cli, config) == [*read_sweep(Workspace(), "compare-patches").runs]
    assert outcomes(stored_runs()) == outcomes(expected)


def test_shuffled_targets_score_at_chance_and_leave_the_real_predictions_alone():
    (plain,), (run,) = (study("patches.csv", metric="auc", permutations=n, **CLINIC).runs for n in (0, 30))
    assert predictions(run) == predictions(plain)
    assert len(set(run.permuted)) > 10
    assert np.mean(run.permuted) == pytest.approx(0.5, abs=0.1)
    assert study("patches.csv", metric="auc", permutations=5, **CLINIC).runs[0].permuted == run.permuted[:5]


def test_a_users_metric_runs_here_whatever_the_cores_and_is_never_reused(monkeypatch):
    monkeypatch.setattr(dispatch, "Processes", None)
    monkeypatch.setattr(planned_runs, "is_built_in", lambda name: False)
    options = {"models": "naive-bayes", "folds": 2, "repeats": 1, "jobs": 2, "name": "mine", **CLINIC}
    for count in (1, 2):
        milrun.compare("patches.csv", **options)
        assert len(list(Path("results/runs").iterdir())) == count


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffle_moves_targets_between_whole_patients_and_draws_the_folds_again(seed):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(0, 20, 50), return_inverse=True)[1]
    of_patient = rng.permutation(groups.max() + 1) % 3
    target = Classes(of_patient[groups], 3)
    shuffled, splits = shuffled_study(target, groups, drawn_folds(target.strata, groups, 3, 2, 7), seed)
    moved = dict(zip(groups, shuffled.codes, strict=True))
    assert [moved[group] for group in groups] == shuffled.codes.tolist() != target.codes.tolist()
    assert sorted(moved.values()) == sorted(of_patient)
    assert np.array_equal(splits.assignment, drawn_folds(shuffled.strata, groups, 3, 2, 7).assignment)


def test_a_shuffle_keeps_each_sites_targets_and_each_pair_of_a_patient():
    groups, sites = np.arange(40) // 2, np.arange(40) // 20
    target = Classes(np.arange(40) % 2 + 2 * sites, 4)
    shuffled, _ = shuffled_study(target, groups, Splits("by-column", sites[None], True), 0)
    assert not np.array_equal(shuffled.codes, target.codes)
    assert np.array_equal(np.sort(shuffled.codes.reshape(-1, 2)).ravel(), target.codes)
