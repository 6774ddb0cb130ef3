from dataclasses import replace

import numpy as np
import pytest

from milrun.core.outputs import Output
from milrun.core.targets import Classes, Grades, Numbers, Survival
from milrun.evaluation.predictions import Predictions


@pytest.fixture(scope="session")
def predictions_from():
    """A row of `folds` for each repeat, and an output for each repeat and bag. With no folds, a test set."""

    def make(target, output, folds=None, groups=None, by_fold=False):
        n_bags = len(target)
        folds = np.atleast_2d(np.zeros(n_bags, dtype=int) if folds is None else folds)
        repeats, bags = np.indices(folds.shape).reshape(2, -1)
        splits = folds.ravel() + repeats * (folds.max() + 1)
        trained = n_bags - np.bincount(splits) if splits.any() else np.array([n_bags])
        groups = None if groups is None else np.asarray(groups)[bags]
        made = Predictions(bags, repeats, splits, groups, target.subset(bags), output, trained)
        in_order = made.subset(np.argsort(splits, kind="stable"))  # As stored runs list them.
        return replace(in_order, whole=None, by_fold=by_fold)

    return make


@pytest.fixture(scope="session")
def tied(predictions_from):
    """A fair model's predictions, with many ties among the scores and the targets."""

    def make(kind, n_bags=40, *, n_folds=1, repeats=1, groups=None, n_classes=2, seed=0, by_fold=False):
        rng, model = np.random.default_rng(0), np.random.default_rng(seed + 1)
        if kind in ("classes", "grades"):
            target = (Classes if kind == "classes" else Grades)(
                rng.permutation(n_bags) % n_classes, n_classes
            )
            votes = model.integers(1, 5, (repeats, n_bags, n_classes)) + 1.3 * np.eye(n_classes)[target.codes]
            output = Output.from_votes(votes.reshape(-1, n_classes))
        else:
            values = rng.integers(1, 12, n_bags) * 0.7
            target = Numbers(values) if kind == "number" else Survival(8 - values, rng.random(n_bags) < 0.7)
            output = Output.from_values(
                np.round(values + model.normal(0, 1.5, (repeats, n_bags))).ravel() * 0.9
            )
        units = np.arange(n_bags) if groups is None else np.asarray(groups)
        folds = [rng.permutation(units.max() + 1)[units] % n_folds for _ in range(repeats)]
        return predictions_from(target, output, folds, groups, by_fold)

    return make
