"""The figures of docs/reference/accuracy.md: held-out scores of models with their default settings."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import milrun
from milrun.core.arrays import Ints
from milrun.core.bags import INSTANCE_LABELS
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting import k_fold
from milrun.methods.registry import ESTIMATORS

_SLIDE_TARGETS: dict[str, dict[str, Any]] = {
    "label": {"label": "label"},
    "burden": {"label": "burden", "task": "number"},
    "months": {"time": "months", "event": "event"},
}


@dataclass(frozen=True)
class Study:
    name: str
    data: Dataset
    splits: list[tuple[Ints, Ints]]  # Training and test positions.
    truth: list[Any] | None = None  # Each bag's instance labels.


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--models", default="auto,witness", show_default=True)
@click.option("--targets", default=",".join(_SLIDE_TARGETS), show_default=True, help="Of a cohort.")
@click.option("--repeats", default=10, show_default=True, help="Of a benchmark's ten folds.")
def main(sources: tuple[str, ...], models: str, targets: str, repeats: int) -> None:
    """Print each score's mean over the folds, and the CPU time. Every seed is 0. A source is one of:

    \b
    - a cohort's folder, as `milrun simulate` writes it: 5 folds of patients;
    - an .npz file with features, bag_ids, and labels or time and event: its own
      `split` of train and test, or else scikit-learn's 5 shuffled stratified folds;
    - any other data, such as musk1: the ten folds of `milrun sweep accuracy`.

    \b
    Example:
      python -m benchmarks.accuracy musk1 sets/*.npz cohort/
    """
    for source in sources:
        for study in studies(source, targets.split(","), repeats):
            for model in models.split(","):
                started = time.process_time()
                figures = ", ".join(f"{name} {value:.4f}" for name, value in measure(model, study).items())
                print(f"{study.name}, {model}: {figures}; {time.process_time() - started:.0f} s", flush=True)


def studies(source: str, targets: list[str], repeats: int) -> Iterator[Study]:
    path = Path(source)
    if path.is_dir():
        for target in targets:
            data = milrun.load(
                path / "slides", labels=path / "clinical.csv", group="case_id", **_SLIDE_TARGETS[target]
            )
            apart = [np.load(file) for bag in data.ids if (file := path / "truth" / f"{bag}.npy").exists()]
            yield Study(f"{path.name} {target}", data, _folds(data, 5, 1), apart or _instance_labels(data))
    elif path.suffix == ".npz":
        yield _arrays_study(path)
    else:
        data = milrun.load(source)
        yield Study(data.name, data, _folds(data, 10, repeats))


def _arrays_study(path: Path) -> Study:
    with np.load(path) as arrays:
        data = milrun.load(path, **({"time": "time", "event": "event"} if "time" in arrays else {}))
    if "split" in data.bag_columns:
        trained = np.array(data.bag_columns["split"]) == "train"
        splits = [(np.flatnonzero(trained), np.flatnonzero(~trained))]
    else:
        splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(data.ids, data.target.strata))
    return Study(path.stem, data, splits, _instance_labels(data))


def _folds(data: Dataset, folds: int, repeats: int) -> list[tuple[Ints, Ints]]:
    splits = k_fold(data, folds, repeats, seed=0)
    return [splits.train_and_test(*fold) for fold in splits.folds]


def _instance_labels(data: Dataset) -> list[Any] | None:
    if INSTANCE_LABELS not in data.source.annotation_names:
        return None
    return [data.source.annotation(INSTANCE_LABELS, bag) for bag in range(len(data.ids))]


def measure(model: str, study: Study) -> dict[str, float]:
    data, figures = study.data, defaultdict(list)
    name = next(name for name, entry in ESTIMATORS.items() if entry == (model, data.task))
    y = data.target.as_y()
    for train, test in study.splits:
        groups, new = data.group_codes, [data.source[bag] for bag in test]
        estimator = getattr(milrun, name)().fit(
            [data.source[bag] for bag in train], y[train], None if groups is None else groups[train]
        )
        own = _scores(estimator, data.task, new, y[test])
        if study.truth and data.task == "classes":
            truth = np.concatenate([study.truth[bag] for bag in test]) == 1
            own["instance AUC"] = metrics.roc_auc_score(truth, np.concatenate(estimator.score_instances(new)))
        for figure, value in own.items():
            figures[figure].append(value)
    return {figure: float(np.mean(values)) for figure, values in figures.items()}


def _scores(estimator: Any, task: str, bags: list[Any], y: Any) -> dict[str, float]:
    if task == "survival":
        return {"C-index": estimator.score(bags, y)}
    if task == "number":
        predicted = estimator.predict(bags)
        return {"RMSE": metrics.root_mean_squared_error(y, predicted), "R²": metrics.r2_score(y, predicted)}
    shares = estimator.predict_proba(bags)
    return {
        "AUC": metrics.roc_auc_score(y, shares[:, 1]),
        "accuracy": metrics.accuracy_score(y, shares.argmax(axis=1)),
        "sensitivity": metrics.recall_score(y, shares.argmax(axis=1)),
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
