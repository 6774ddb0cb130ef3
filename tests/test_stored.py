"""Results as each format wrote them must open in every later release. Never rewrite tests/stored/."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def report(cli):
    shutil.copytree(Path(__file__).parent / "stored" / "format-1", ".", dirs_exist_ok=True)
    return lambda *options: cli("report", "--sweep", "study", *options).stdout


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_format_1_keeps_its_scores_choices_leaks_and_failures(report):
    stored = json.loads(report("--format", "json"))
    scores = [(row["model"], row["correct"], row["total"]) for row in stored["rows"]]
    assert scores == [("citation-knn", 29, 32), ("knn", 15, 16), ("gbc", 34, 48)]
    assert "references=2" in str(stored["rows"][0]["chosen"])
    assert "fit_on: all" in str(stored["rows"][1]["leaks"])
    assert any("k is 99" in warning for warning in stored["warnings"])
    assert not any("stale" in warning for warning in stored["warnings"])


def test_format_1_keeps_every_prediction(report):
    written = []
    for path in Path("results/runs").iterdir():
        run = json.loads(path.read_text())["content"]
        ids, classes = run["data"]["ids"], run["data"]["classes"]
        for fold in run["folds"]:
            for bag, predicted in zip(fold["bags"], fold["predicted"], strict=True):
                written.append((run["model"], fold["repeat"], fold["fold"], ids[bag], classes[predicted]))
    shown = [
        (row["model"], int(row["repeat"]), int(row["fold"]), row["bag"], row["predicted"])
        for row in rows(report("--predictions", "--format", "csv"))
    ]
    assert len(shown) == 96
    assert sorted(shown) == sorted(written)


def test_format_1_keeps_its_subset_counts(report):
    counts = rows(report("--plot", "group-size", "--format", "csv"))
    assert [(row["groups"], row["errors"]) for row in counts] == [("48", "14"), ("72", "12")]


def test_format_1_makes_a_page_without_its_data(report):
    Path("bags.csv").unlink()
    report("--out", "page.html")
    assert "29/32" in Path("page.html").read_text(encoding="utf-8")
