import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.data.simulated import write_cohort
from milrun.methods.registry import METHODS


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def noisy_bags(seed, count):
    """The classes overlap, so that a probability has something to say."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3 == 0
    return [rng.normal([0.9 * label, 0, 0], 1, (4, 3)) for label in labels], labels.astype(int)


@pytest.fixture
def train(cli):
    return lambda *options, **more: cli("train", *options, "--out", "m.milrun", "-j", 1, **more)


@pytest.fixture
def predict(cli):
    def run(new, *options, **more):
        return cli("predict", new, "--model", "m.milrun", "--format", "csv", "-j", 1, *options, **more)

    return run


@pytest.mark.parametrize("model", METHODS)
def test_with_the_data_and_cache_gone_a_saved_model_gives_a_fresh_fits_scores(cli, train, predict, model):
    write_csv(Path("train.csv"), *planted_bags(0, 16)[:2])
    write_csv(Path("new.csv"), *planted_bags(1, 6)[:2])
    fresh = records(
        cli("predict", "new.csv", "--train", "train.csv", "--model", model, "--format", "csv").stdout
    )
    said = train("train.csv", "--model", model).stdout
    Path("train.csv").unlink()
    shutil.rmtree(".milrun-cache", ignore_errors=True)
    kept = records(predict("new.csv").stdout)
    assert all(0 < float(row.pop("probability")) < 1 for row in kept)
    assert kept == fresh
    if model in ("citation-knn", "set-kernel", "mean-linear", "bag-summary"):
        assert ("confidential" in " ".join(said.split())) == (model in ("citation-knn", "set-kernel"))


def test_the_probability_and_the_sensitivity_hold_on_new_bags(cli, train, predict):
    write_csv(Path("train.csv"), *noisy_bags(0, 400))
    write_csv(Path("new.csv"), *noisy_bags(1, 3000))
    train("train.csv", "--model", "mean-linear", "--sensitivity", 0.9)
    rows = records(predict("new.csv").stdout)
    chances, truth, called = (column(rows, name) for name in ("probability", "label", "predicted"))
    bins = np.array_split(np.argsort(chances), 10)
    assert np.mean([abs(chances[some].mean() - truth[some].mean()) for some in bins]) < 0.05
    assert np.mean((chances - truth) ** 2) < 0.7 * truth.var()
    assert called[truth == 1].mean() >= 0.85
    assert called[truth == 0].mean() < 0.5

    card = json.loads(cli("describe", "m.milrun", "--format", "json").stdout)
    assert (card["bags"], card["classes"], card["sensitivity"]) == (400, {"0": 266, "1": 134}, 0.9)
    assert card["scores"]["auc"]["low"] < card["scores"]["auc"]["value"] < card["scores"]["auc"]["high"]
    assert called.tolist() == (column(rows, "score") >= card["threshold"]).tolist()
    loaded, bags = milrun.load_model("m.milrun"), noisy_bags(1, 50)[0]
    assert loaded.predict_calibrated(bags) == pytest.approx(chances[:50])
    assert (
        loaded.predict(bags).tolist() == called[:50].tolist() == (loaded.decision_function(bags) > 0).tolist()
    )


def test_held_out_scores_keep_a_patient_in_one_fold(train):
    """A patient's bags are alike and say nothing of the label, so only a leak can score."""
    rng, patients = np.random.default_rng(0), np.arange(120) // 4
    bags = [rng.normal(centre, 0.01, (2, 3)) for centre in rng.normal(size=(30, 3))[patients]]
    write_csv(Path("train.csv"), bags, patients % 2, patients)

    def accuracy(*options):
        card = json.loads(train("train.csv", "--model", "knn", "--format", "json", *options).stdout)
        return card["scores"]["accuracy"]["value"], card["warnings"]

    honest, warnings = accuracy("--group", "patient", "--tune")
    assert honest < 0.7
    assert any("cannot be told from chance" in warning for warning in warnings)
    leaky, warnings = accuracy()
    assert leaky > 0.9
    assert any("--group patient" in warning for warning in warnings)


def test_too_few_bags_are_said_to_be(train, predict):
    bags, labels, _ = planted_bags(0, 12)
    write_csv(Path("train.csv"), bags, labels)
    card = json.loads(train("train.csv", "--model", "knn", "--sensitivity", 0.95, "--format", "json").stdout)
    assert "too few positive bags to support a sensitivity of 0.95" in str(card["warnings"])
    assert "support the probability" in str(card["warnings"])
    write_csv(Path("train.csv"), bags, np.arange(12) < 2)
    assert "'True' is rare" in train("train.csv", "--model", "knn").stdout
    assert "gives none" in " ".join(train("train.csv", "--model", "knn").stdout.split())
    assert {row["probability"] for row in records(predict("train.csv").stdout)} == {""}


@pytest.mark.parametrize("fmt", ["text", "markdown", "latex", "html", "csv"])
def test_the_card_comes_in_every_format(cli, train, fmt):
    bags, labels = noisy_bags(0, 30)
    write_csv(Path("train.csv"), bags, np.where(labels, "<b>&ill", "well"))
    train("train.csv", "--model", "mean-linear", "--metric", "balanced-accuracy")
    card = cli("describe", "m.milrun", "--format", fmt).stdout
    assert all(words in card for words in ("fingerprint", "brier", "specificity", "for balanced", "numpy"))
    assert ("<b>&ill" in card) == (fmt in ("text", "csv"))


def test_column_names_are_remembered_features_match_by_name_and_where_is_forgotten(train, predict):
    rows = [f"m{k},{k % 2},{'AB'[k > 15]},{k % 2 + k / 50},{k % 3},9" for k in range(20)]
    Path("train.csv").write_text("\n".join(["name,active,site,size,charge,junk", *rows]))
    Path("new.csv").write_text("charge,size,name,site\n1,1.3,x,B\n1,0.1,y,B\n2,0.2,y,B")
    options = ["--bag", "name", "--label", "active", "--drop", "junk", "--where", "site=A"]
    train("train.csv", "--model", "mean-linear", *options)
    assert [(row["bag"], row["predicted"]) for row in records(predict("new.csv").stdout)] == [
        ("x", "1"),
        ("y", "0"),
    ]
    Path("new.csv").write_text("charge,mass,name\n1,1.3,x")
    assert "'size'" in predict("new.csv", fails=True).stderr


@pytest.fixture
def cohort():
    write_cohort(Path("old"), slides=40, patches=30, features=6)
    write_cohort(Path("new"), slides=3, patches=30, features=6, seed=1)
    return ["old/slides", "--labels", "old/clinical.csv", "--model", "mean-linear"]


def test_a_folder_gets_instance_scores_heat_maps_and_a_warning_for_another_scanner(train, predict, cohort):
    train(*cohort, "--group", "case_id")
    result = predict("new/slides", "--instances", "patches.csv", "--heatmaps", "maps")
    assert "far outside" not in result.stderr
    slide = sorted(Path("new/slides").iterdir())[0]
    arrays = dict(np.load(slide))
    own = [row for row in records(Path("patches.csv").read_text()) if row["bag"] == slide.stem]
    assert column(own, "instance").tolist() == list(range(len(arrays["coords"])))
    assert [[int(row["x"]), int(row["y"])] for row in own] == arrays["coords"].tolist()
    assert column(own, "score") == pytest.approx(
        milrun.load_model("m.milrun").score_instances([arrays["features"]])[0]
    )
    assert len(json.loads(Path(f"maps/{slide.stem}.geojson").read_text())["features"]) == len(own)
    assert len(list(Path("maps").glob("*.png"))) == 3

    np.savez(slide, **arrays | {"features": arrays["features"] + 4})
    assert f"far outside the training data: {slide.stem}" in predict("new/slides").stderr


def test_pooling_is_remembered_and_each_slide_gets_its_own_map(train, predict, cohort):
    train(*cohort, "--pool", "case_id", "--time", "months", "--event", "event")
    table = records(Path("new/clinical.csv").read_text())
    rows = records(predict("new/slides", "--labels", "new/clinical.csv", "--heatmaps", "maps").stdout)
    assert [row["bag"] for row in rows] == list(dict.fromkeys(row["case_id"] for row in table))
    assert {row["risk"] for row in rows} <= {"high", "low"}
    assert {path.stem for path in Path("maps").iterdir()} == {row["slide_id"] for row in table}


def test_a_number_is_predicted_and_a_model_of_classes_alone_says_so(train, predict, cohort):
    number = [*cohort, "--label", "burden", "--task", "number"]
    assert "rmse" in train(*number).stdout
    rows = records(predict("new/slides").stdout)
    assert list(rows[0]) == ["bag", "predicted", "score", "low", "high", "unusual"]
    assert "does not predict a number" in train(*number, "--model", "apr", fails=True).stderr
    assert "two classes" in train(*number, "--sensitivity", 0.9, fails=True).stderr


def test_mistakes_are_named_and_leave_no_file(cli, train, predict):
    write_csv(Path("train.csv"), *planted_bags(0, 12)[:2])
    assert "runs no code" in train("train.csv", "--model", "own_models:Centroid", fails=True).stderr
    assert "There is no file m.milrun" in predict("train.csv", fails=True).stderr
    assert "must end in .milrun" in cli("train", "train.csv", "--out", "train.csv", fails=True).stderr
    assert "--train DATA" in cli("predict", "train.csv", fails=True).stderr
    train("train.csv", "--model", "mean-linear")
    assert "--param is for training" in predict("train.csv", "--param", "C=2", fails=True).stderr
    assert "no positions" in predict("train.csv", "--heatmaps", "maps", fails=True).stderr
    assert "12 of these bags are training bags" in predict("train.csv").stderr
    assert "overwrite" in predict("train.csv", "--instances", "train.csv", fails=True).stderr
    assert not Path("maps").exists()
