import uuid
from dataclasses import replace

import numpy as np
import pytest

from milrun.core.findings import noted, warned
from milrun.core.validation import Validation
from milrun.store.records import DataInfo, DataNotes, FoldResult, Run, Setting, Sweep


@pytest.fixture(scope="session")
def make_run():
    """A stored run with the given predictions: a row of `predicted` and of `folds` per repeat."""

    def make(labels, predicted, folds=None, *, scores=None, groups=None, model="knn", data="toy", **more):
        n_bags, n_classes = len(labels), max(2, max(labels) + 1)
        predicted = np.atleast_2d(predicted)
        folds = np.broadcast_to(range(n_bags) if folds is None else folds, predicted.shape)
        scores = np.eye(n_classes)[predicted] if scores is None else np.reshape(scores, (*folds.shape, -1))
        results = []
        for repeat, row in enumerate(folds):
            for fold in range(row.max() + 1):
                bags = np.flatnonzero(row == fold)
                made = [array[repeat, bags].tolist() for array in (predicted, scores)]
                results.append(
                    FoldResult(repeat + 1, fold + 1, n_bags - len(bags), bags.tolist(), *made, 0, 0)
                )
        ids, classes = [f"b{i}" for i in range(n_bags)], list("abcdef"[:n_classes])
        labels = [int(label) for label in labels]
        info = DataInfo(data, {"path": data}, "", "", ids, classes, labels, [1] * n_bags, 1, groups, False)
        splits = Validation("k-fold", int(folds.max()) + 1, len(folds), 0, bool(groups), str(folds.tolist()))
        setting = Setting("min-hausdorff", "range", "train", more.get("params", {}))
        tuned, leaks = more.get("tuned", False), more.get("leaks", [])
        return Run(
            uuid.uuid4().hex,
            info,
            model,
            [setting],
            tuned,
            splits,
            leaks,
            results,
            {},
            "",
            reconstruction=model == "relic",
            inputs=more.get("inputs", "instances"),
        )

    return make


@pytest.fixture(scope="session")
def make_valued_run(make_run):
    """A run that predicts numbers, or with `events` the risks of survival."""

    def make(values, predicted, folds, *, events=None, metric=None, **more):
        predicted = np.atleast_2d(predicted)
        run = make_run([0] * len(values), np.zeros(predicted.shape, int), folds, scores=predicted, **more)
        known = None if events is None else [bool(event) for event in events]
        data = replace(run.data, classes=[], labels=[], values=list(map(float, values)), events=known)
        cut = None if events is None else 0.0
        results = [replace(f, predicted=[row[0] for row in f.scores], median_risk=cut) for f in run.folds]
        return replace(run, data=data, folds=results, metric=metric or ("c-index" if known else "rmse"))

    return make


@pytest.fixture(scope="session")
def study(make_run, make_valued_run):
    """A sweep of three data sets, one for each task, on which "good" is clearly better than "poor"."""
    rng = np.random.default_rng(0)
    n_bags, truth = 120, rng.normal(size=120)
    folds = [rng.permutation(60).repeat(2) % 5 for _ in range(2)]
    more = {"groups": [f"p{bag // 2}" for bag in range(n_bags)]}
    times, events = np.exp(-truth).round(2), rng.random(n_bags) < 0.7
    runs = []
    for model, noise in (("poor", 2.0), ("good", 0.3)):
        guess = truth + noise * rng.normal(size=(2, n_bags))
        chance = 1 / (1 + np.exp(1.2 - guess))
        scores = np.stack([1 - chance, chance], axis=-1)
        more["model"] = model
        classes = make_run(
            truth > 0.6, (chance > 0.5).astype(int), folds, scores=scores, data="kinds", **more
        )
        runs += [
            replace(classes, metric="auc"),
            make_valued_run(truth, guess, folds, data="amounts", **more),
            make_valued_run(times, guess, folds, events=events, data="times", **more),
        ]
    sites = {"site": ["north", "south", "south"] * 40}
    findings = [noted("split-left-out", "Skipped 2 bags: x and y."), warned("split-labels", "Labels differ.")]
    about = DataNotes(findings, sites, target_name="outcome", group_column="patient")
    return Sweep("study", "", runs, [], dict.fromkeys(["kinds", "amounts", "times"], about))
