"""Other people's files give their known answers."""

import csv
import json

import pytest
from data_files import codes_of, content_of, refusal, saved

from milrun.data.loading import load

NO_HEADER = {"label": 1, "bag": 2}


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("uci/clean1.data", {}, (92, 47, 476, 166)),
        ("csv/mil_musk1.csv", NO_HEADER, (92, 47, 476, 166)),
        ("arff/musk1.arff", {}, (92, 47, 476, 166)),
        ("arff/eastWest.arff", {}, (20, 10, 213, 24)),
        ("arff/mutagenesis-atoms.arff", {}, (188, 125, 1618, 10)),
        ("arff/miml_toy.arff", {"label": "label2"}, (2, 1, 5, 3)),
        ("mat/elephant_100x100_matlab.mat", {}, (200, 100, 1391, 230)),
        ("mat/fox_100x100_matlab.mat", {}, (200, 100, 1320, 230)),
        ("mat/tiger_100x100_matlab.mat", {}, (200, 100, 1220, 230)),
        ("mat/minns_musk1.mat", {}, (92, 47, 476, 166)),
        ("svm/musk1norm.svm", {}, (92, 47, 476, 166)),
    ],
)
def test_bags_positives_instances_and_features(samples, file, options, expected):
    data = load(samples / file, **options)
    assert (len(data.ids), data.codes.sum(), *data.packed.instances.shape) == expected


def test_one_of_several_labels_must_be_chosen(samples):
    assert "--label label1" in refusal(samples / "arff/miml_toy.arff")


@pytest.mark.parametrize(
    ("name", "file", "is_true"),
    [
        ("musk1", "uci/clean1.data", True),
        ("musk1", "csv/mil_musk1.csv", True),
        ("musk1", "arff/musk1.arff", True),
        ("musk1", "mat/minns_musk1.mat", True),
        ("musk1", "svm/musk1norm.svm", False),
        ("iris", "uci/bezdekIris.data", True),
        ("iris", "uci/iris.data", False),
        ("iris", "uci/bezdekIris-altered.data", False),
        ("fox", "mat/tiger_100x100_matlab.mat", False),
    ],
)
def test_only_true_copies_are_fetched(cli, samples, name, file, is_true):
    result = cli("fetch", name, "--from", samples / file, fails=not is_true)
    assert ("fails verification" in result.stderr) != is_true


@pytest.mark.parametrize("name", ["elephant", "fox", "tiger"])
def test_a_fetched_set_equals_its_file(cli, samples, name):
    file = samples / f"mat/{name}_100x100_matlab.mat"
    cli("fetch", name, "--from", file)
    assert content_of(load(name)) == content_of(load(file))
    assert codes_of(load(name)) <= codes_of(load(file))  # The file has an unused comment besides.


@pytest.mark.parametrize(
    ("file", "options"), [("uci/clean1.data", {}), ("csv/mil_musk1.csv", NO_HEADER), ("arff/musk1.arff", {})]
)
def test_musk1_in_any_format_gives_the_published_85_of_92(cli, samples, file, options):
    config = {
        "dataset": {"path": str(samples / file), **options},
        "model": "citation-knn",
        "cv": "leave-one-out",
        "scaling": {"method": "padded-range", "fit_on": "all"},
        "params": {"references": 2, "citers": 4},
    }
    cli("sweep", saved(json.dumps(config), "musk.yaml"), "--jobs", 1)
    header, row = cli("report", "--sweep", "musk", "--format", "csv").stdout.splitlines()[:2]
    scores = next(csv.DictReader([header, row]))
    assert (scores["correct"], scores["total"]) == ("85", "92")
