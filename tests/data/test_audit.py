"""The audit finds each kind of leak, names what mends it, and is quiet on clean data."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.targets import Numbers, Survival
from milrun.core.workspace import Workspace
from milrun.data.audit import audit
from milrun.data.audit.chance import share_explained
from milrun.data.audit.sorting import chance_of_classes, correlations, sorted_classes
from milrun.data.bag_files import BagFile
from milrun.data.dataset import Dataset
from milrun.data.loading import read_dataset
from milrun.data.spec import DataSpec

TASKS = ["classes", "number", "survival"]
SPEC = DataSpec("")


def study(outcome, task="classes", sizes=4, columns=None, extra=None, seed=0, width=4, **fields):
    """Bags of noise. `outcome` is high for class 1, a large number or an early event."""
    random, outcome = np.random.default_rng(seed), np.asarray(outcome)
    sizes = np.broadcast_to(sizes, len(outcome))
    values = random.normal(size=(sizes.sum(), width))
    if extra is not None:
        values[:, -1] = extra(np.repeat(outcome, sizes), values[:, -1])
    codes = (outcome > 0).astype(int) if outcome.dtype.kind == "f" else outcome
    measured = {
        "classes": None,
        "number": Numbers(outcome),
        "survival": Survival(np.exp(-outcome), random.random(len(outcome)) < 0.8),
    }[task]
    return Dataset(
        "study",
        Bags.from_sizes(values, sizes),
        [f"b{k}" for k in range(len(outcome))],
        () if measured else tuple(map(str, range(codes.max() + 1))),
        np.zeros(0, int) if measured else codes,
        (*(f"x{k}" for k in range(width - 1)), "last"),
        None,
        named_features=True,
        measured=measured,
        bag_columns={name: [*map(str, cells)] for name, cells in (columns or {}).items()},
        **fields,
    )


def names(data, spec=SPEC, folds=None):
    return [text.rpartition("--silence ")[2].rstrip(".") for text in audit(data, spec, folds)]


def outcomes(count, seed=1):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("header", "spelling"), [("case_id", "{}"), ("v3", "P{:03}"), ("v3", "{}"), ("who", "{0}{0}th of May")]
)
def test_a_patients_id_is_found_whatever_it_is_called(task, header, spelling):
    patients = np.repeat(np.arange(14), 3)
    columns = {"sex": patients % 2, "weight": 60 + patients // 2, header: map(spelling.format, patients)}
    data = study(outcomes(14)[patients], task, columns=columns)
    assert names(data) == [f"groups:{header}"]
    assert f"--group {header}" in audit(data, SPEC)[0]
    assert names(replace(data, groups=[*map(str, patients)])) == []
    assert names(data, folds=patients[None] % 3) == []
    assert names(data, folds=np.arange(42)[None] % 3) == [f"groups:{header}"]
    assert names(data, replace(SPEC, silence=(f"groups:{header.upper()}",))) == []


def test_an_id_is_found_by_its_bags_features_or_by_a_few_repeats():
    patients = np.repeat(np.arange(12), 2)
    data = study([0, 1] * 12, columns={"v3": patients})
    assert names(data) == []
    data.source.instances[:] += 3 * outcomes((12, 4))[np.repeat(patients, 4)]
    assert names(replace(data, packed=Bags(data.source.instances, data.source.offsets))) == ["groups:v3"]
    barcodes = [f"TCGA-A1-{k:04}" for k in [*range(40), 3, 9]]
    assert names(study([*[0, 1] * 20, 1, 1], columns={"v3": barcodes})) == ["groups:v3"]


def test_a_telling_measurement_or_another_name_for_the_class_is_no_id():
    outcome = outcomes(90)
    assert names(study(outcome, columns={"v3": (4 * outcome + outcomes(90, seed=2)).astype(int)})) == []
    assert names(study(outcome, "number", columns={"v3": (4 * outcome).astype(int)})) == []
    assert "groups:v3" not in names(study(np.arange(48) % 12, columns={"v3": np.arange(48) % 12}))


def test_a_feature_whose_codes_give_the_class_in_no_order():
    subtypes = np.arange(48) % 4
    data = study(subtypes % 2, columns={"last": subtypes}, extra=lambda _, __: np.repeat(subtypes, 4))
    assert "--drop last" in audit(data, SPEC)[0]


def test_blanks_tie_no_bags_together():
    columns = {"patient": [f"p{k}" if k % 3 else ["", "NA"][k % 2] for k in range(30)]}
    assert names(study(outcomes(30), columns=columns)) == []


GIVEAWAYS = {
    "a copy": lambda outcome, noise: outcome > 0,
    "a copy, upside down and with noise": lambda outcome, noise: 0.2 * noise - (outcome > 0),
    "the instances' labels": lambda outcome, noise: (outcome > 0) & (np.arange(len(noise)) % 4 == 0),
    "those with noise": lambda outcome, noise: (
        ((outcome > 0) & (np.arange(len(noise)) % 4 == 0)) + noise / 99
    ),
    "a share of tumour": lambda outcome, noise: (outcome > 0) * noise**2,
    "what the label was cut from": lambda outcome, noise: outcome,
}


@pytest.mark.parametrize("count", [24, 700])
@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_feature_that_gives_the_class_away(kind, count):
    data = study(outcomes(count), extra=GIVEAWAYS[kind])
    assert names(data) == ["feature:last"]
    assert "--drop last" in audit(data, SPEC)[0]


def test_a_code_for_one_class_of_three_or_with_a_few_errors():
    codes = np.arange(60) % 3
    assert names(study(codes, extra=lambda code, _: (code + 1) % 3)) == ["feature:last"]
    assert "class '1' away" in audit(study(codes, extra=lambda code, _: code == 1), SPEC)[0]
    assert names(study(codes % 2, extra=lambda code, _: code ^ (np.arange(240) < 8))) == ["feature:last"]


@pytest.mark.parametrize("task", ["number", "survival"])
def test_a_feature_that_gives_a_number_or_a_time_away(task):
    assert names(study(outcomes(30), task, extra=lambda outcome, _: 10**outcome)) == ["feature:last"]
    assert names(study(outcomes(30), task, sizes=200, extra=lambda outcome, noise: outcome + noise)) == []


def test_a_feature_that_gives_the_event_away():
    data = study(outcomes(60), "survival")
    data.source.instances[:, -1] = np.repeat(data.target.events, 4)
    assert "gives the event away" in audit(data, SPEC)[0]


def test_honest_features_may_be_strong():
    def witnesses(outcome, noise):
        return noise + 6 * ((outcome > 0) & (np.arange(len(noise)) % 10 == 0))

    assert names(study(outcomes(60), sizes=10, extra=witnesses)) == []
    assert names(study(outcomes(60), sizes=100, extra=lambda outcome, noise: noise + 2 * (outcome > 0))) == []
    easy = study(np.arange(40) % 2)
    easy.source.instances[:] += 8 * np.repeat(easy.codes, 4)[:, None]
    assert names(easy) == []


@pytest.mark.parametrize("name", ["musk1", "musk2", "iris", "gaussian-1"])
def test_the_catalogue_is_quiet(name):
    assert audit(read_dataset(DataSpec(name), Workspace()), SPEC) == []


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("count", [40, 900])
def test_size_and_site(task, count):
    outcome = outcomes(count)
    blurred = outcome + 0.3 * outcomes(count, seed=2)
    assert names(study(outcome, task, sizes=np.clip(8 - 2 * blurred, 1, None).astype(int))) == ["size"]
    site = np.digitize(blurred, [-0.6, 0, 0.6])
    data = study(outcome, task, columns={"v3": np.array(list("ABCD"))[site], "sex": np.arange(count) % 2})
    assert names(data) == ["column:v3"]
    assert "--test-where v3=" in audit(data, SPEC)[0]
    assert names(data, folds=np.where(site == 2, 0, -1)[None]) == []
    assert names(replace(data, groups=[*map(str, site)])) == []


def test_other_outcomes_are_no_confounders():
    outcome = outcomes(60)
    assert names(study(outcome, columns={"burden": np.maximum(outcome, 0), "old_label": outcome > 0})) == []


def test_a_patients_slides_are_one_piece_of_evidence():
    patients = np.repeat(np.arange(4), 10)
    codes = patients % 2
    data = study(codes, sizes=2 + 3 * codes, columns={"site": codes}, extra=lambda code, _: code)
    assert names(data) == ["feature:last", "size", "column:site"]
    assert names(replace(data, groups=[*map(str, patients)])) == []


def test_a_few_large_groups_hide_no_leak():
    data = study(outcomes(40), extra=GIVEAWAYS["a copy"], groups=[*"AB" * 20])
    assert names(data) == ["feature:last"]


def test_a_copy_on_both_sides_of_a_split():
    data = study(np.arange(12) % 2)
    data.source.instances[28:32] = data.source.instances[4:8][::-1]
    assert "(b1, b7)" in audit(data, SPEC)[0]
    assert names(data, folds=np.arange(12)[None] % 3) == []
    assert names(data, folds=np.array([np.arange(12) % 3, np.arange(12) % 4])) == ["duplicates"]
    assert names(data, folds=np.where(np.arange(12) > 5, 0, -1)[None]) == ["duplicates"]
    assert names(replace(data, groups=[str(k % 6) for k in range(12)])) == []


def test_silence_takes_only_known_names():
    data = study(outcomes(24), extra=GIVEAWAYS["a copy"])
    assert names(data, replace(SPEC, silence=("feature",))) == []
    assert names(data, replace(SPEC, silence=("feature:x0", "size"))) == ["feature:last"]
    with pytest.raises(UserError, match="Did you mean 'feature'"):
        audit(data, replace(SPEC, silence=("features",)))


def clean_study(seed):
    random = np.random.default_rng([seed, 1])
    count, task = random.choice([6, 8, 10, 12, 16, 24, 40, 100]), TASKS[seed % 3]
    outcome = random.normal(size=count)
    if task == "classes":
        outcome = random.permutation(np.arange(count) % [2, 2, 3, 5][seed % 4] % [2, 2, 3, 2][seed % 4])
    columns = {
        "v1": random.choice(["F", "M"], count),
        "v2": random.choice(["site1", "site2", "site3", "site4"], count),
        "v3": random.integers(50, 70, count),
        "v4": random.choice(["I", "II", "IIIa", "IIIb", "IV", "NA"], count),
        "v5": [f"2021-03-{day:02}" for day in random.integers(1, 29, count)],
    }
    sizes, width = random.integers(1, 8, count), random.choice([2, 5, 100])
    data = study(outcome, task, sizes, columns, seed=seed, width=width)
    if seed % 5 == 0:
        data.source.instances[:] = data.source.instances > 0.5
    return data


def test_clean_data_is_quiet():
    assert sum(bool(audit(clean_study(seed), SPEC)) for seed in range(100)) <= 5


def test_bags_on_disk_are_not_read_again(tmp_path, monkeypatch):
    for k in range(20):
        np.save(f"s{k}.npy", np.column_stack([outcomes(5, k), np.full(5, k % 2)]))
    pd.DataFrame({"bag": [f"s{k}" for k in range(20)], "label": [0, 1] * 10}).to_csv(
        "labels.csv", index=False
    )
    data = read_dataset(DataSpec("."), Workspace())
    assert len(data.source.summaries.sizes) == 20
    monkeypatch.delattr(BagFile, "read")
    assert "--drop 2" in audit(data, SPEC)[0]


def test_the_chance_of_a_sorting_bounds_that_of_all_shuffles():
    values = np.array([0.5, 0.5, 1.25, 2.5, 2.5, 3.75, 4.5, 9.25])[:, None]
    for counts in ([4, 4], [2, 6], [2, 3, 3]):
        shuffles = [*map(np.array, set(itertools.permutations(np.repeat(range(len(counts)), counts))))]
        chances = np.array([chance_of_classes(sorted_classes(values, own)[:, 0], own) for own in shuffles])
        assert chances.min() < 1
        assert all(np.mean(chances <= level) <= level + 1e-12 for level in chances)


def test_correlations_are_spearmans_with_ties():
    values, numbers = outcomes((15, 6)).round(1) / 3, outcomes(15, seed=2).round(1)
    expected = [spearmanr(column, numbers).statistic for column in values.T]
    np.testing.assert_allclose(correlations(values, numbers), expected)


def test_the_share_explained_is_that_of_an_analysis_of_variance():
    codes, scores = np.array([4, 4, 4, 1, 1, 7, 9, 9]), outcomes((8, 1))
    within = sum(np.var(scores[codes == code]) * (codes == code).sum() for code in set(codes))
    assert math.isclose(share_explained(codes, scores), 1 - within / (8 - 4) / np.var(scores, ddof=1))
