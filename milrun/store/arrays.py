"""Between stored records, which are plain values, and the arrays that they are scored from."""

from typing import Any

import numpy as np

from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers, Survival, Target
from milrun.evaluation.predictions import Predictions
from milrun.store.records import DataInfo, Run


def target_fields(target: Target) -> dict[str, Any]:
    """The fields of `DataInfo` that hold the target."""
    if isinstance(target, Survival):
        return {"labels": [], "values": target.times.tolist(), "events": target.events.tolist()}
    if isinstance(target, Numbers):
        return {"labels": [], "values": target.values.tolist()}
    return {"labels": target.as_y().tolist()}


def target_of(data: DataInfo) -> Target:
    if data.events is not None:
        return Survival(np.array(data.values), np.array(data.events, dtype=bool))
    if data.values is not None:
        return Numbers(np.array(data.values))
    return Classes(np.array(data.labels), len(data.classes))


def predictions_of(run: Run) -> Predictions:
    folds = sorted(run.folds, key=lambda fold: (fold.repeat, fold.fold))
    sizes = [len(fold.bags) for fold in folds]
    bags, groups = np.concatenate([fold.bags for fold in folds]), run.data.groups
    return Predictions(
        bags=bags,
        repeats=np.repeat([fold.repeat - 1 for fold in folds], sizes),
        splits=np.repeat(np.arange(len(folds)), sizes),
        groups=None if groups is None else np.unique(groups, return_inverse=True)[1][bags],
        target=target_of(run.data).subset(bags),
        output=Output.join(Output(np.array(fold.predicted), np.array(fold.scores)) for fold in folds),
        train_sizes=np.array([fold.train_size for fold in folds]),
    )
