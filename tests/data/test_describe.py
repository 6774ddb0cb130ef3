import json

import numpy as np
import pytest
from data_files import saved

from milrun.core.bags import BagSource

TABLE = "mol,label,x,same\na,0,1,5\na,0,2,5\nb,1,2,5\nb,1,1,5\nc,0,3,5\n"


def test_json_gives_counts_constant_features_and_duplicates(cli):
    summary = json.loads(cli("describe", saved(TABLE), "--bag", "mol", "--format", "json").stdout)
    expected = {
        "bags": 3,
        "instances": 5,
        "features": 2,
        "classes": {"0": 2, "1": 1},
        "positive": "1",
        "columns": {"bag": "mol", "label": "label"},
        "bag_sizes": {"min": 1, "median": 2, "mean": 5 / 3, "max": 2},
        "constant_features": ["same"],
        "duplicate_bags": [["a", "b"]],
        "conflicting_duplicates": [["a", "b"]],
    }
    assert {key: summary[key] for key in expected} == expected


@pytest.mark.parametrize("fmt", ["text", "markdown", "latex", "html", "csv"])
def test_every_format_names_the_positive_class_and_the_duplicates(cli, fmt):
    output = cli("describe", saved(TABLE), "--bag", "mol", "--format", fmt).stdout
    assert "positive" in output
    assert "(a, b)" in output


def test_empty_cells_are_counted_on_request(cli):
    path = saved(TABLE.replace("c,0,3,5", "c,0,3,"))
    assert "--impute" in cli("describe", path, "--bag", "mol", fails=True).stderr
    summary = json.loads(cli("describe", path, "--bag", "mol", "--impute", "mean", "--format", "json").stdout)
    assert (summary["empty_cells"], summary["constant_features"]) == (1, ["same"])


def test_json_has_the_task_the_warnings_and_what_is_left_out(cli):
    rows = [
        f"s{k},p{k // 2},{k // 2 * 1.5 + 1},{k // 2 % 2},{k}.5,7,{k * k / 8}" for k in range(24) for _ in "ab"
    ]
    path = saved("\n".join(["bag,patient,months,dead,x,y,mass", *rows, "lost,p99,,1,0.5,7,1.5"]))

    def described(*flags, fmt="json"):
        output = cli("describe", path, "--skip-unmatched", "--coords", "x,y", "--format", fmt, *flags).stdout
        return json.loads(output) if fmt == "json" else output

    survival = ("--time", "months", "--event", "dead")
    summary = described(*survival)
    expected = {
        "task": "survival",
        "events": 12,
        "censored": 12,
        "coords": True,
        "unused_columns": ["patient"],
    }
    assert {key: summary[key] for key in expected} == expected
    assert "lost" in " ".join(summary["skipped"])
    assert ["--group patient" in text for text in summary["warnings"]] == [True]
    assert described(*survival, "--silence", "groups")["warnings"] == []
    assert all(part in described(*survival, fmt="markdown") for part in ("1 to 17.5", "lost", "Warning"))
    summary = described("--label", "months", "--drop", "dead", "--pool", "patient")
    assert (summary["task"], summary["bags"], summary["pooled_from"]) == ("number", 12, 24)
    assert (summary["labels"]["max"], summary["classes"]) == (17.5, {})


def test_a_cohort_on_disk_is_described_without_holding_it(cli, monkeypatch):
    saved("bag,label\na,0\nb,1\n", "set/labels.csv")
    np.save("set/a.npy", np.array([[1, np.nan, 5], [2, 3, 5]], np.float16))
    np.save("set/b.npy", np.array([[1, 4, np.nan]], np.float16))
    monkeypatch.delattr(BagSource, "packed")
    summary = json.loads(cli("describe", "set", "--impute", "mean", "--format", "json").stdout)
    assert (summary["instances"], summary["empty_cells"], summary["constant_features"]) == (3, 2, ["f3"])
