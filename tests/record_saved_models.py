"""Writes tests/stored/models-N.zip for a new model format N: saved models, pickles, and their answers.

Run it once for each format, as `python tests/record_saved_models.py`. It never replaces a recording.
"""

import json
import pickle
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from synthetic_bags import planted_bags, write_csv

import milrun
from milrun.cli import main
from milrun.methods.registry import METHODS
from milrun.store.model_migrations import MODEL_FORMAT

SMALL = {"bag-summary": ["--param", "trees=5"], "abmil": ["--param", "hidden=8", "--param", "attention=4"]}


def commands():
    for model in METHODS:
        yield model, ["classes.csv", "--model", model, *SMALL.get(model, [])]
    yield "sensitive", ["classes.csv", "--model", "mean-linear", "--sensitivity", "0.8", "--impute", "median"]
    yield (
        "refined",
        ["classes.csv", "--model", "knn", "--param", "prune=true", "--param", "weigh_features=true"],
    )
    yield "three", ["three.csv", "--model", "set-kernel", "--metric", "balanced-accuracy"]
    for model in ("auto", "citation-knn", "mind", "miles", "bag-summary"):
        yield f"number-{model}", ["number.csv", "--model", model, *SMALL.get(model, [])]
    for model in ("auto", "mean-linear"):
        yield f"survival-{model}", ["number.csv", "--model", model, "--time", "label", "--event", "patient"]
    for model in ("mean-linear", "naive-bayes"):
        yield f"grades-{model}", ["three.csv", "--model", model, "--order", "0,1,2"]
    with_covariate = ["--model", "knn", "--covariates", "patient"]
    yield "covariates-classes", ["three-and-covariate.csv", *with_covariate]
    yield "covariates-grades", ["three-and-covariate.csv", *with_covariate, "--order", "0,1,2"]


def answers(path, new):
    """What the command line and Python say of the new bags."""
    model, bags = milrun.load_model(path), planted_bags(1, 4, 2, 3)[0]
    if model.card_.covariates:
        new = Path(new).with_suffix(".csv")
        bags = milrun.load(new, like=model)
    result = CliRunner().invoke(
        main, ["predict", str(new), "--model", str(path), "--format", "json", "-j", "1"]
    )
    assert result.exit_code == 0, result.output
    scores = model.score_instances(bags)
    return {"rows": json.loads(result.stdout)["rows"], "instances": np.concatenate(scores).tolist()}


def record(archive, folder):
    bags, labels, _ = planted_bags(0, 14, 2, 3)
    write_csv(folder / "classes.csv", bags, np.where(labels, "active", "inactive"))
    three = labels * (1 + np.arange(14) % 4 // 2)
    write_csv(folder / "three.csv", bags, three)
    write_csv(folder / "three-and-covariate.csv", bags, three, np.where(np.arange(14) % 3, "A", "B"))
    number = write_csv(folder / "number.csv", bags, labels + np.arange(14) / 20 + 0.01, np.arange(14) % 5 > 0)
    number.write_text(number.read_text().replace("pTrue", "yes").replace("pFalse", "no"))
    new = folder / "new.npy"
    np.save(new, planted_bags(1, 4, 2, 3)[0])
    archive.write(new, new.name)
    table = write_csv(folder / "new.csv", np.load(new), [0, 1, 0, 1], ["A", "B", "A", "B"])
    archive.write(table, table.name)
    expected = {}
    for name, (data, *options) in commands():
        path = folder / f"{name}.milrun"
        result = CliRunner().invoke(
            main, ["train", str(folder / data), *options, "--out", str(path), "-j", "1"]
        )
        assert result.exit_code == 0, result.output
        archive.write(path, path.name)
        expected[path.name] = answers(path, new)
    archive.writestr("sensitive.pickle", pickle.dumps(milrun.load_model(folder / "sensitive.milrun")))
    archive.writestr("answers.json", json.dumps(expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore", milrun.DataWarning)
    target = Path(__file__).parent / "stored" / f"models-{MODEL_FORMAT}.zip"
    with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive, tempfile.TemporaryDirectory() as folder:
        record(archive, Path(folder))
