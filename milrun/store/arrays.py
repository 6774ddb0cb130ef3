"""Between stored records, which are plain values, and the arrays that they are scored from."""

from collections.abc import Sequence

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.outputs import Output
from milrun.core.targets import Target
from milrun.core.validation import SplitKind
from milrun.evaluation.predictions import Predictions
from milrun.store.records import DataInfo, FoldResult, Run


def target_of(data: DataInfo) -> Target:
    return Target.from_record(vars(data))


def predictions_of(run: Run) -> Predictions:
    groups = None if run.data.groups is None else np.unique(run.data.groups, return_inverse=True)[1]
    return predictions_from(run.folds, target_of(run.data), groups, run.validation.kind)


def predictions_from(
    folds: Sequence[FoldResult], target: Target, groups: Ints | None, kind: SplitKind
) -> Predictions:
    """Join the folds' predictions. `target` and `groups` have an entry for each bag of the data set."""
    folds = sorted(folds, key=lambda fold: (fold.repeat, fold.fold))
    sizes = [len(fold.bags) for fold in folds]
    bags = np.concatenate([fold.bags for fold in folds])
    return Predictions(
        bags=bags,
        repeats=np.repeat([fold.repeat - 1 for fold in folds], sizes),
        splits=np.repeat(np.arange(len(folds)), sizes),
        groups=None if groups is None else groups[bags],
        target=target.subset(bags),
        output=Output.join(Output(np.array(fold.predicted), np.array(fold.scores)) for fold in folds),
        train_sizes=np.array([fold.train_size for fold in folds]),
        by_fold=kind == "by-column",
    )
