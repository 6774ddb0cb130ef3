"""The figures of docs/reference/accuracy.md: held-out scores of models with their default settings."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import milrun
from benchmarks.held_out import Study, measure, warm_up
from benchmarks.timing import MILRUN
from milrun.core.arrays import Ints
from milrun.core.bags import INSTANCE_LABELS
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting import k_fold
from milrun.methods.registry import ESTIMATORS

Splits = list[tuple[Ints, Ints]]

_SURVIVAL: dict[str, Any] = {"time": "time", "event": "event"}
_SLIDE_TARGETS: dict[str, dict[str, Any]] = {
    "label": {"label": "label"},
    "burden": {"label": "burden", "task": "number"},
    "months": {"time": "months", "event": "event"},
}


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--models", default="auto,mean-linear", show_default=True)
@click.option("--targets", default=",".join(_SLIDE_TARGETS), show_default=True, help="Of simulated slides.")
@click.option("--repeats", default=10, show_default=True, help="Of a benchmark's ten folds.")
def main(sources: tuple[str, ...], models: str, targets: str, repeats: int) -> None:
    """Print each score's mean over the splits, and the CPU time of one. Every seed is 0. A source is one of:

    \b
    - a folder with bags.npz and labels.csv. The target is `label`, or `time` and
      `event`, or else every column of 0 and 1;
    - a .csv file of molecules, with `smiles` and `label`, taken as fragments;
    - an .npz file with features, bag_ids, and labels or time and event;
    - simulated slides, as `milrun simulate` writes them: 5 folds of patients;
    - any other data, such as musk1: the ten folds of `milrun sweep accuracy`.

    The first three use their own columns `split`, `split_0`... or `fold` if they have them, and otherwise
    scikit-learn's 5 shuffled stratified folds.

    \b
    Example:
      python -m benchmarks.accuracy musk1 sets/*.npz cohorts/*
    """
    warm_up()
    for source in sources:
        for study in studies(source, targets.split(","), repeats):
            for model in models.split(","):
                figures = measure(estimator_name(model, study), study).items()
                shown = ", ".join(f"{name} {value:.4f}" for name, value in figures)
                print(f"{study['name']}, {model}: {shown}", flush=True)


def estimator_name(model: str, study: Study) -> str:
    return next(name for name, entry in ESTIMATORS.items() if entry == (model, study["task"]))


def studies(source: str, targets: list[str], repeats: int) -> Iterator[Study]:
    path = Path(source)
    if (path / "bags.npz").exists():
        yield cohort_study(path)
    elif path.is_dir():
        for target in targets:
            data = milrun.load(
                path / "slides", labels=path / "clinical.csv", group="case_id", **_SLIDE_TARGETS[target]
            )
            study = _study(f"{path.name} {target}", data, _folds(data, 5, 1))
            apart = [np.load(file) for bag in data.ids if (file := path / "truth" / f"{bag}.npy").exists()]
            study["truth"] = apart or study["truth"]
            yield study
    elif path.suffix == ".csv":
        yield molecules_study(path)
    elif path.suffix == ".npz":
        with np.load(path) as arrays:
            data = milrun.load(path, **(_SURVIVAL if "time" in arrays else {}))
        yield _study(path.stem, data, _given_splits(data))
    else:
        data = milrun.load(source)
        yield _study(data.name, data, _folds(data, 10, repeats))


def cohort_study(folder: Path) -> Study:
    table = pd.read_csv(folder / "labels.csv", dtype={"bag": str}).set_index("bag")
    many = [] if {"label", "time"} & set(table) else [c for c in table if table[c].isin([0, 1]).all()]
    target = {"label": "label"} if "label" in table else {"label": many[0]} if many else _SURVIVAL
    group: dict[str, Any] = {"group": "patient"} if "patient" in table else {}
    data = milrun.load(folder / "bags.npz", labels=folder / "labels.csv", **target, **group)
    study = _study(folder.name, data, _given_splits(data))
    if many:
        study["y"] = table.loc[list(data.ids), many].to_numpy()
    return study


def molecules_study(path: Path) -> Study:
    with TemporaryDirectory() as folder:
        bags = f"{folder}/bags.npz"
        subprocess.run(
            [*MILRUN, "featurize", "molecules", path, "--out", bags], check=True, capture_output=True
        )
        data = milrun.load(bags, label="label")
        return _study(path.stem, data, _given_splits(data))


def _study(name: str, data: Dataset, splits: Splits) -> Study:
    source, truth = data.source, None
    if INSTANCE_LABELS in source.annotation_names:
        truth = [source.annotation(INSTANCE_LABELS, bag) for bag in range(len(source))]
    y, groups = data.target.as_y(), data.group_codes
    return Study(name=name, task=data.task, bags=list(source), y=y, groups=groups, splits=splits, truth=truth)


def _given_splits(data: Dataset) -> Splits:
    """Validation bags are trained on, as no model here needs them."""
    columns = {name: np.array(values) for name, values in data.bag_columns.items()}
    sides = [values for name, values in columns.items() if name.partition("_")[0] == "split"]
    if sides:
        return [(np.flatnonzero(np.isin(s, ["train", "val"])), np.flatnonzero(s == "test")) for s in sides]
    if (folds := columns.get("fold")) is not None:
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    return list(StratifiedKFold(5, shuffle=True, random_state=0).split(data.ids, data.target.strata))


def _folds(data: Dataset, folds: int, repeats: int) -> Splits:
    splits = k_fold(data, folds, repeats, seed=0)
    return [splits.train_and_test(*fold) for fold in splits.folds]


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
