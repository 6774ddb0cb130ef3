import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from milrun.core.errors import UserError
from milrun.core.metrics import METRICS, Metric, metric_for, metrics_of, register_metric
from milrun.core.pairs import pairs_as_earlier, pairs_as_later
from milrun.core.state import decode, encode
from milrun.core.targets import KINDS, Classes, Grades, Numbers, Survival, Target
from milrun.evaluation import resampling

CODES, VALUES = np.array([1, 0, 1, 2]), np.array([0.5, 2.5, 1.5, 9.5])
TARGETS = [Classes(CODES, 3), Grades(CODES, 3), Numbers(VALUES), Survival(VALUES, CODES == 1)]


@pytest.mark.parametrize("target", TARGETS, ids=KINDS)
def test_a_target_keeps_its_kind_when_it_is_stored_split_or_joined(target):
    halves = target.subset(np.arange(2)), target.subset(np.arange(4) >= 2)
    recorded = Target.from_record(json.loads(json.dumps(target.record())) | {"classes": ["a", "b", "c"]})
    for copy in (recorded, decode(*encode(target)), halves[0].followed_by(halves[1])):
        assert type(copy) is type(target) is KINDS[target.kind]
        assert copy.record() == target.record() and copy.as_y().dtype == target.as_y().dtype
    assert tuple(target.columns()) == target.roles


def test_a_target_describes_itself_and_its_baseline():
    _, grades, numbers, lives = TARGETS
    names = ["low", "mid", "high"]
    assert grades.describe(names) == "1 of 'low', 2 of 'mid' and 1 of 'high'"
    assert grades.columns(names) == {"label": ["mid", "low", "mid", "high"]}
    assert lives.describe() == "times from 0.5 to 9.5, with 2 events"
    assert METRICS["accuracy"].guess(grades, names) == "always answering 'mid'"
    assert METRICS["kappa"].guess(grades, names) == "chance"
    assert METRICS["mae"].baseline(numbers).name == "always the median"


@pytest.mark.parametrize("target", TARGETS, ids=KINDS)
def test_a_declared_chance_level_is_what_the_baseline_scores(target):
    for metric in metrics_of(target):
        value = metric.value(target, metric.baseline(target).output)
        assert metric.bounds[0] <= value <= metric.bounds[1]
        assert metric.chance in (None, pytest.approx(value))


def test_a_callers_y_is_checked():
    assert Survival.from_y(TARGETS[3].as_y()).record() == TARGETS[3].record()
    with pytest.raises(UserError, match=r"y\[1\] is nan"):
        Numbers.from_y([1, np.nan])
    with pytest.raises(UserError, match="structured array"):
        Survival.from_y(VALUES)


def test_metrics_are_found_in_any_spelling_for_the_targets_that_they_suit():
    assert [metric_for(kind).name for kind in KINDS] == ["accuracy", "kappa", "rmse", "c-index"]
    assert metric_for("grades", " Balanced_Accuracy") is METRICS["balanced-accuracy"]
    for name, remedy in {"kappa": "--order", "rmse": "Choose from: accuracy", "aux": "mean 'auc'"}.items():
        with pytest.raises(UserError, match=remedy):
            metric_for("classes", name)


@pytest.mark.parametrize("seed", range(10))
def test_harrells_pairs_equal_comparing_every_two_bags(seed):
    rng, size = np.random.default_rng(seed), 1 + 9 * seed
    times, risks, blocks = rng.integers(0, [[6], [3 + 4 * seed], [3]], (3, size))
    lives = Survival(times * 0.3, rng.random(size) < 0.1 + seed / 10)
    outlived = (times[:, None] < times) | ((times[:, None] == times) & ~lives.events)
    comparable = lives.events[:, None] & outlived & (blocks[:, None] == blocks)
    credit = comparable * (np.sign(risks[:, None] - risks) + 1) / 2
    for count, axis in ((pairs_as_earlier, 1), (pairs_as_later, 0)):
        np.testing.assert_array_equal(
            count(lives, risks * 0.7, blocks), [credit.sum(axis), comparable.sum(axis)]
        )


@pytest.fixture
def mcc(monkeypatch):
    """Matthews' correlation, added from outside in one definition."""

    def correlation(target, output):
        spread = target.codes.std() * output.predicted.std()
        return np.cov(target.codes, output.predicted, ddof=0)[0, 1] / spread if spread else 0.0

    monkeypatch.setattr(resampling, "RESAMPLES", 200)
    yield register_metric(Metric("mcc", "Matthews' correlation", correlation))
    del METRICS["mcc"]


@pytest.fixture
def bags():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    rows = [
        f"b{bag},{'ill' if labels[bag] else 'healthy'},{rng.normal(1.2 * labels[bag])},{rng.normal()}"
        for bag in np.arange(180) // 3
    ]
    Path("bags.csv").write_text("\n".join(["bag,label,size,shade", *rows]))
    return "bags.csv"


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_a_metric_from_outside_gets_its_ranking_interval_and_test(cli, mcc, bags):
    study = ["--models", "mean-linear,knn", "--folds", 3, "--repeats", 1, "--jobs", 1, "--name", "study"]
    assert mcc.title in cli("compare", bags, "--metric", "mcc", *study).stdout
    rows = rows_of(cli("report", "--sweep", "study", "--format", "csv"))
    predictions = rows_of(cli("report", "--sweep", "study", "--format", "csv", "--predictions"))
    for row in rows:
        pairs = [(each["label"], each["predicted"]) for each in predictions if each["model"] == row["model"]]
        assert float(row["mcc"]) == pytest.approx(matthews_corrcoef(*zip(*pairs, strict=True)))
        assert float(row["mcc_low"]) < float(row["mcc"]) < float(row["mcc_high"])
    first, second = sorted(rows, key=lambda row: -float(row["mcc"]))
    assert (first["place"], second["place"], first["ranked_by"]) == ("1", "2", "mcc")
    assert second["test"] == "percentile bootstrap test, with Nadeau & Bengio's factor"
    assert 0 < float(second["p_value"]) <= 1


@pytest.mark.parametrize(("typed", "column"), [("mcc", "mcc"), ("balanced_accuracy", "balanced_accuracy")])
def test_train_takes_any_metric(cli, mcc, bags, typed, column):
    cli("train", bags, "--model", "mean-linear", "--metric", typed, "--jobs", 1, "--out", "kept.milrun")
    held_out = json.loads(cli("describe", "kept.milrun", "--format", "json").stdout)["scores"][column]
    assert held_out["low"] < held_out["value"] < held_out["high"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"name": "auc"}, "built in"), ({"name": "My metric"}, "lower case"), ({"task": "numbers"}, "'number'")],
)
def test_a_faulty_metric_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        register_metric(Metric(**{"name": "mine", "title": "mine", "compute": len} | changes))
