import json

import pytest
from data_files import saved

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
