import base64
import csv
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from synthetic_bags import planted_bags, write_csv

from milrun.report.plots import bag_map
from milrun.workflows import map_distances

MISLABELLED = ["<script>", "=1+1", "a_b%", "$x^$"]
CONFIG = """
name: mine
dataset: bags.csv
cv: {folds: 3, repeats: 2}
distance: mean-min
params: {k: [1, 3]}
experiments: [{model: knn}, {model: bayesian-knn, tune: true}]
"""


@pytest.fixture(scope="module")
def computed(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("sweep")
    bags, labels, _ = planted_bags(0, 36)
    labels[:4] ^= 1
    text = write_csv(folder / "bags.csv", bags, np.array(["-1", "+1"])[labels]).read_text()
    for position, name in enumerate(MISLABELLED):
        text = text.replace(f"\nb{position},", f"\n{name},")
    (folder / "bags.csv").write_text(text)
    (folder / "config.yaml").write_text(CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cli("sweep", "config.yaml", "--jobs", 1)
    return folder


@pytest.fixture
def report(computed, cli):
    shutil.copytree(computed, ".", dirs_exist_ok=True)
    return lambda *flags, fails=False: cli("report", "--sweep", "mine", *flags, fails=fails)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_a_row_per_setting_agrees_with_a_row_per_prediction(report):
    scores, predictions = (
        rows_of(report("--format", "csv")),
        rows_of(report("--predictions", "--format", "csv")),
    )
    assert [(row["model"], row["distance"], row["k"]) for row in scores] == [
        ("knn", "mean-min", "1"), ("knn", "mean-min", "3"), ("bayesian-knn", "mean-min", "tuned"),
    ]  # fmt: skip
    for row in scores:
        own = [made for made in predictions if (made["model"], made["k"]) == (row["model"], row["k"])]
        correct = sum(made["label"] == made["predicted"] for made in own)
        assert (int(row["correct"]), int(row["total"]), len(own)) == (correct, 72, 72)
        assert (float(row["accuracy"]), float(row["baseline_accuracy"])) == (100 * correct / 72, 50)
    assert all((float(made["score"]) > 0.5) == (made["predicted"] == "+1") for made in predictions[:144])
    assert {made["chosen"] for made in predictions[144:]} <= {"k=1", "k=3"}
    assert "of 6 folds" in scores[2]["chosen"]


def test_ids_and_labels_are_as_the_user_wrote_them(report):
    in_csv = rows_of(report("--predictions", "--format", "csv"))
    in_json = json.loads(report("--predictions", "--format", "json").stdout)["rows"]
    assert {"<script>", "'=1+1", "a_b%"} <= {row["bag"] for row in in_csv}
    assert {row["label"] for row in in_csv} == {"-1", "+1"}
    assert set(MISLABELLED) <= {row["bag"] for row in in_json}
    assert r"a\_b\%" in report("--predictions", "--format", "latex").stdout


def test_the_page_is_whole_inert_and_finds_the_mislabelled_bags(report):
    report("--out", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "<script" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    pictures = dict(re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page))
    assert list(pictures) == [
        "Scores", "ROC curves", "Precision-recall curves", "Map of the bags",
        "The score against each swept parameter",
    ]  # fmt: skip
    assert page.index('class="lead"') < page.index('alt="Scores"') < page.index("<table")
    assert page.index("<details>") < page.index('alt="The score against each')
    for picture in pictures.values():
        assert not any(
            "script" in node.tag for node in ElementTree.fromstring(base64.b64decode(picture)).iter()
        )
    worst = re.findall(r'<tr><td class="text">([^<]*)', page.partition("most often misclassified")[2])[:4]
    assert set(worst) == {"&lt;script&gt;", *MISLABELLED[1:]}
    for words in ("majority class", "choices of tuning", "fingerprint", "name: mine"):
        assert words in page


@pytest.mark.parametrize("fault", ["changed", "no longer be read", "too large"])
def test_the_map_is_left_out_with_the_reason(report, fault, monkeypatch):
    data = Path("bags.csv")
    if fault == "changed":
        data.write_text(data.read_text().replace(",0.", ",1.", 1))
    elif fault == "too large":
        monkeypatch.setattr(map_distances, "ON_REQUEST", replace(map_distances.ON_REQUEST, file_bytes=100))
    else:
        data.unlink()
    assert re.search(
        f"no map of bags: .*{fault}", report("--plot", "map", "--out", "m.png", fails=True).stderr
    )


def test_stale_results_say_so(report):
    Path("bags.csv").write_text("bag,label,x\n")
    assert "stale" in report("--format", "csv").stderr
    assert "stale" in report("--predictions", "--format", "csv").stderr
    assert "There is no map" in report("--format", "html").stdout


def test_the_map_recovers_points_in_a_plane():
    points = np.random.default_rng(0).normal(size=(12, 2))
    found, fidelity = bag_map.embed(squareform(pdist(points)))
    assert pdist(found) == pytest.approx(pdist(points))
    assert fidelity == pytest.approx(1)


def test_a_sweep_is_found_by_its_config_and_a_plot_goes_in_a_file(report, cli):
    cli("report", "--sweep", "config.yaml", "--plot", "roc", "--out", "plots/roc.PDF")
    assert Path("plots/roc.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--out bags.csv", "would overwrite the data"),
        ("--out scores.docx", "no known ending"),
        ("--out scores.png", "--plot"),
        ("--out scores.png --format csv", "different things"),
        ("--plot roc", "--out roc.pdf"),
        ("--plot ranks --out ranks.png", "two or more data sets"),
        ("--plot group-size", "plain samples"),
        ("--dataset bag", "Did you mean 'bags'?"),
        ("--table 6", "Give one of"),
        ("--protocol strict", "goes with --table"),
    ],
)
def test_mistakes_name_the_remedy(report, flags, words):
    assert words in report(*flags.split(), fails=True).stderr


def test_error_against_group_size_on_a_users_samples(cli):
    values = np.random.default_rng(0).normal(size=(36, 2)) + np.arange(36)[:, None] % 3
    Path("cells.csv").write_text(
        "label,x,y\n" + "".join(f"c{i % 3},{x},{y}\n" for i, (x, y) in enumerate(values))
    )
    Path("cells.yaml").write_text("{dataset: cells.csv, model: gbc, cv: {folds: 3}, group_sizes: [1, 2]}")
    cli("sweep", "cells.yaml", "--jobs", 1)
    rows = rows_of(cli("report", "--sweep", "cells", "--plot", "group-size", "--format", "csv"))
    assert [(row["size"], row["groups"]) for row in rows] == [("1", "36"), ("2", "54")]
    text = cli("report", "--sweep", "cells").stdout
    assert "Error against group size" in text
    assert "called c2" in text
    cli("report", "--sweep", "cells", "--out", "sizes.svg")
    assert "Group size" in Path("sizes.svg").read_text("utf-8")
