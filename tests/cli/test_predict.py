import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_bags import planted_bags, write_csv

from milrun.methods.registry import METHODS


def predict(cli, *options, new="new.csv", train="train.csv", fails=False):
    return cli("predict", new, "--train", train, "--jobs", 1, *options, fails=fails)


def records(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def shuffle_rows(path):
    """Scatters each bag's rows, and gives the lines as an editor numbers them."""
    header, *rows = path.read_text().splitlines()
    lines = [header, *np.random.default_rng(0).permutation(rows)]
    path.write_text("\n".join(lines))
    return dict(enumerate((line.split(",") for line in lines), start=1))


@pytest.fixture(autouse=True)
def data(empty_folder):
    write_csv(Path("train.csv"), *planted_bags(0, 30)[:2])
    write_csv(Path("new.csv"), *planted_bags(1, 6)[:2])


def test_explain_names_the_planted_instance_by_its_row_in_each_file(cli):
    """Only the planted instances of two bags are ever close, so they must be the pair behind the distance."""
    rng = np.random.default_rng(0)
    for name, n_bags in (("train.csv", 20), ("new.csv", 4)):
        bags = [rng.uniform(-50, 50, (5, 8)) for _ in range(n_bags)]
        for bag in bags[1::2]:
            bag[rng.integers(5)] = rng.normal(3, 0.01, 8)
        write_csv(Path(name), bags, np.arange(n_bags) % 2)
    train, new = shuffle_rows(Path("train.csv")), shuffle_rows(Path("new.csv"))
    rows = records(
        predict(cli, "--model", "citation-knn", "--scaling", "none", "--explain", "--format", "csv")
    )
    positive = [row for row in rows if row["label"] == "1" and row["class"] == "1"]
    assert {(row["bag"], row["predicted"]) for row in positive} == {("b1", "1"), ("b3", "1")}
    assert {row["role"] for row in positive} == {"reference", "citer"}
    for row in rows:
        ours, theirs = new[int(row["row"])], train[int(row["train_row"])]
        assert (ours[0], theirs[0]) == (row["bag"], row["train_bag"])
        points = np.array([ours[2:], theirs[2:]], dtype=float)
        assert np.linalg.norm(points[0] - points[1]) == pytest.approx(float(row["distance"]))
        assert row not in positive or np.abs(points - 3).max() < 0.1


@pytest.mark.parametrize("model", METHODS)
def test_every_model_predicts_and_explains(cli, model):
    answer = json.loads(predict(cli, "--model", model, "--explain", "--format", "json").stdout)
    assert [row["bag"] for row in answer["rows"]] == [f"b{i}" for i in range(6)]
    assert all(row["predicted"] in "01" and 0 <= row["score"] <= 1 for row in answer["rows"])
    assert answer["model"] or all(row["evidence"] for row in answer["rows"])


@pytest.mark.parametrize("fmt", ["text", "markdown", "latex", "html"])
def test_an_explanation_shows_the_tree_and_keeps_ids_as_text(cli, fmt):
    Path("new.csv").write_text(Path("new.csv").read_text().replace("b1,", "<i>a_b%,"))
    shown = predict(cli, "--model", "relic", "--explain", "--format", fmt).stdout
    assert "f1" in shown or "f2" in shown
    assert ("<i>a_b%" in shown) == (fmt == "text")


def test_features_are_matched_by_name_and_labels_are_optional(cli):
    options = ["--model", "knn", "--distance", "max-hausdorff", "--format", "csv"]
    labelled = records(predict(cli, *options))
    rows = [line.split(",") for line in Path("new.csv").read_text().splitlines()]
    Path("new.csv").write_text("\n".join(",".join([*row[:1:-1], row[0]]) for row in rows))
    assert [row.pop("label") for row in labelled] == [row["predicted"] for row in labelled]
    assert records(predict(cli, *options)) == labelled


def test_groups_of_samples_are_classified_from_plain_samples(cli):
    rng = np.random.default_rng(0)
    cells = [
        f"{kind},{x:.3f},{y:.3f}"
        for kind, at in (("normal", 0), ("tumour", 3))
        for x, y in rng.normal(at, 1, (40, 2))
    ]
    slides = [
        f"{slide},{x:.3f},{y:.3f}"
        for slide, at in (("s1", 3), ("s2", 0))
        for x, y in rng.normal(at, 1, (6, 2))
    ]
    Path("train.csv").write_text("\n".join(["type,size,stain", *cells]))
    Path("new.csv").write_text("\n".join(["slide,size,stain", *slides]))
    rows = records(
        predict(cli, "--model", "gbc", "--bag", "slide", "--label", "type", "--explain", "--format", "csv")
    )
    assert [(row["bag"], row["predicted"], row["class"]) for row in rows] == [
        ("s1", "tumour", "normal"), ("s1", "tumour", "tumour"),
        ("s2", "normal", "normal"), ("s2", "normal", "tumour"),
    ]  # fmt: skip
    assert {"statistic", "probability"} <= rows[0].keys()


def test_tuning_says_what_it_chose_and_keeps_what_was_given(cli):
    notes = predict(cli, "--model", "knn", "--tune", "--param", "k=1").stderr
    assert "k=1" in notes
    assert "chosen from 4 settings" in notes


def test_an_empty_cell_in_new_bags_needs_impute(cli):
    Path("new.csv").write_text("bag,f1,f2,f3,f4\nx,3,3,0.5,\n")
    assert "--impute" in predict(cli, "--model", "knn", fails=True).stderr
    assert (
        records(predict(cli, "--model", "knn", "--impute", "median", "--format", "csv"))[0]["predicted"]
        == "1"
    )


def test_predicting_training_bags_is_flagged(cli):
    assert "30 of these bags are training bags" in predict(cli, "--model", "knn", new="train.csv").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "citaton-knn"], "'citation-knn'"),
        (["--model", "citation-knn", "--param", "refrences=1"], "'references'"),
        (["--model", "knn", "--param", "k"], "KEY=VALUE"),
        (["--model", "knn", "--param", "k=1", "--param", "K=2"], "twice"),
        (["--model", "knn", "--param", "k=31"], "--param k=30"),
        (["--model", "absent:Model"], "Cannot import"),
    ],
)
def test_a_mistake_names_its_remedy(cli, options, message):
    assert message in predict(cli, *options, fails=True).stderr
