"""Fitting an estimator in each of a study's splits. It needs only public names, so any release can run it.

As a script it reads a pickled estimator's name and study, and prints the figures as JSON.
"""

import json
import pickle
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from sklearn import metrics
from threadpoolctl import threadpool_limits

import milrun

SECONDS = "CPU seconds"


class Study(TypedDict):
    name: str
    task: str
    bags: list[Any]
    y: Any  # With several labels for each bag, a column for each.
    groups: Any
    splits: list[tuple[Any, Any]]  # Training and test positions.
    truth: list[Any] | None  # Each bag's instance labels.


def measure(estimator: str, study: Study) -> dict[str, float]:
    """Give each figure's mean over the splits. The time is that of fitting and predicting."""
    figures, bags, groups = defaultdict(list), study["bags"], study["groups"]
    for train, test in study["splits"]:
        known, new, started = [bags[k] for k in train], [bags[k] for k in test], time.process_time()
        fits = [
            getattr(milrun, estimator)().fit(known, y, None if groups is None else groups[train])
            for y in study["y"][train].reshape(len(train), -1).T
        ]
        found = _scores(fits, study["task"], new, study["y"][test])
        found[SECONDS] = time.process_time() - started
        if study["truth"] and study["task"] == "classes":
            truth = np.concatenate([study["truth"][bag] for bag in test]) == 1
            found["instance AUC"] = metrics.roc_auc_score(truth, np.concatenate(fits[0].score_instances(new)))
        for figure, value in found.items():
            figures[figure].append(value)
    return {figure: float(np.mean(values)) for figure, values in figures.items()}


def _scores(fits: list[Any], task: str, bags: list[Any], y: Any) -> dict[str, float]:
    """The first score is the main one."""
    if len(fits) > 1:
        shares = np.column_stack([fit.predict_proba(bags)[:, 1] for fit in fits])
        return {"label-ranking average precision": metrics.label_ranking_average_precision_score(y, shares)}
    if task == "survival":
        return {"C-index": fits[0].score(bags, y)}
    if task == "number":
        predicted = fits[0].predict(bags)
        return {"RMSE": metrics.root_mean_squared_error(y, predicted), "R²": metrics.r2_score(y, predicted)}
    shares = fits[0].predict_proba(bags)
    return {
        "AUC": np.mean([metrics.roc_auc_score(y == code, shares[:, code]) for code in np.unique(y)]),
        "accuracy": metrics.accuracy_score(y, shares.argmax(axis=1)),
    }


def warm_up() -> None:
    """Import what a first fit would, so that no split is charged for it."""
    milrun.AutoRegressor().fit(np.arange(20.0).reshape(10, 2, 1), np.arange(10.0))


if __name__ == "__main__":
    with threadpool_limits(1):
        warm_up()
        print(json.dumps(measure(*pickle.loads(Path(sys.argv[1]).read_bytes()))))
