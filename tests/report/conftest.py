import uuid

import numpy as np
import pytest

from milrun.core.validation import Validation
from milrun.store.records import DataInfo, FoldResult, Run, Setting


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
        )

    return make
