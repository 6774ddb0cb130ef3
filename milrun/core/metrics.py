"""The value of each metric. Written on NumPy, since importing scikit-learn outlasts a whole sweep of Musk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError, suggest
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers, Survival, Target
from milrun.core.tasks import ALL_METRIC_NAMES, METRIC_NAMES, TASK_NOUNS, Task

_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    compute: Callable[..., float]
    greater_is_better: bool = True
    within_folds: bool = False  # Outputs of different fits are never compared with each other.

    def value(self, target: Target, output: Output, folds: Ints | None = None) -> float:
        """Pooled over the bags; NaN where it is undefined. `folds` says which fit predicted each bag."""
        if not len(target):
            return np.nan
        return self.compute(target, output, folds) if self.within_folds else self.compute(target, output)

    def merit(self, value: Any) -> Any:
        """The value, signed so that larger is better."""
        return value if self.greater_is_better else -value


def mean_ranks(values: Floats) -> Floats:
    """From 1. Equal values share their mean rank."""
    ascending = np.sort(values)
    return (np.searchsorted(ascending, values) + np.searchsorted(ascending, values, side="right") + 1) / 2


def scored_classes(n_classes: int) -> range:
    """Those that are taken against the rest: the positive one of two, or else each."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def area_under_roc(positive: Bools, scores: Floats) -> float:
    """The chance that a positive outscores a negative, with a tie as half (Mann and Whitney)."""
    count = int(positive.sum())
    return float((mean_ranks(scores)[positive].mean() - (count + 1) / 2) / (len(scores) - count))


def area_under_precision(positive: Bools, scores: Floats) -> float:
    """The mean, over the positives, of the precision at a threshold that just takes each one in."""
    own = np.sort(scores[positive])
    found, called = len(own) - np.searchsorted(own, own), len(scores) - np.searchsorted(np.sort(scores), own)
    return float(np.mean(found / called))


def _against_the_rest(area: Callable[[Bools, Floats], float], target: Classes, output: Output) -> float:
    masks = {code: target.codes == code for code in scored_classes(target.n_classes)}
    areas = [area(own, output.scores[:, code]) for code, own in masks.items() if 0 < own.sum() < len(own)]
    return float(np.mean(areas)) if areas else np.nan


def _auc(target: Classes, output: Output) -> float:
    return _against_the_rest(area_under_roc, target, output)


def _average_precision(target: Classes, output: Output) -> float:
    return _against_the_rest(area_under_precision, target, output)


def _accuracy(target: Classes, output: Output) -> float:
    return float(np.mean(target.codes == output.predicted))


def _balanced_accuracy(target: Classes, output: Output) -> float:
    counts, hits = np.bincount(target.codes), np.bincount(target.codes, target.codes == output.predicted)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))


def _rmse(target: Numbers, output: Output) -> float:
    return float(np.sqrt(np.mean((target.values - output.predicted) ** 2)))


def _mae(target: Numbers, output: Output) -> float:
    return float(np.mean(np.abs(target.values - output.predicted)))


def _r2(target: Numbers, output: Output) -> float:
    return np.nan if target.defect else 1 - _rmse(target, output) ** 2 / float(target.values.var())


def _spearman(target: Numbers, output: Output) -> float:
    """A constant prediction orders nothing, and gets 0."""
    if target.defect:
        return np.nan
    if not np.ptp(output.predicted):
        return 0.0
    return float(np.corrcoef(mean_ranks(target.values), mean_ranks(output.predicted))[0, 1])


def compared_pairs(target: Survival, risks: Floats) -> Iterator[tuple[Ints, Bools, Floats]]:
    """Harrell's pairs, a few rows at a time: some bags with an event, and each against every bag.

    A pair is comparable if one has its event before the other's time, or at the time that the other is
    censored. Its credit is 1 if that one has the higher risk, and a half for equal risks.
    """
    with_event = np.flatnonzero(target.events)
    step = max(1, _PAIRS_AT_ONCE // max(len(risks), 1))
    for first in range(0, len(with_event), step):
        earlier = with_event[first : first + step]
        times, own = target.times[earlier, None], risks[earlier, None]
        comparable = (target.times > times) | ((target.times == times) & ~target.events)
        halves = (comparable & (risks < own)).view(np.int8) + (comparable & (risks <= own))
        yield earlier, comparable, halves / 2


def concordance(target: Survival, risks: Floats) -> tuple[float, int]:
    """The credit of all comparable pairs, and their number."""
    right, pairs = 0.0, 0
    for _, comparable, credit in compared_pairs(target, risks):
        right += float(credit.sum())
        pairs += int(np.count_nonzero(comparable))
    return right, pairs


def _c_index(target: Survival, output: Output, folds: Ints | None) -> float:
    folds = np.zeros(len(target), dtype=np.intp) if folds is None else folds
    counts = [concordance(target.subset(folds == f), output.predicted[folds == f]) for f in np.unique(folds)]
    right, pairs = np.sum(counts, axis=0)
    return float(right / pairs) if pairs else np.nan


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", _accuracy),
        Metric("balanced-accuracy", "balanced accuracy", _balanced_accuracy),
        Metric("auc", "AUC", _auc),
        Metric("average-precision", "average precision", _average_precision),
        Metric("rmse", "RMSE", _rmse, greater_is_better=False),
        Metric("mae", "MAE", _mae, greater_is_better=False),
        Metric("r2", "R²", _r2),
        Metric("spearman", "Spearman's correlation", _spearman),
        Metric("c-index", "C-index", _c_index, within_folds=True),
    )
}


def metric_for(task: Task, name: str | None = None) -> Metric:
    """The named metric if it suits the task, or with no name the task's default."""
    valid = METRIC_NAMES[task]
    name = valid[0] if name is None else name.strip().lower().replace("_", "-")
    if name not in ALL_METRIC_NAMES:
        raise UserError(f"There is no metric '{name}'. {suggest(name, valid)}")
    if name not in valid:
        raise UserError(
            f"The metric {name} does not score {TASK_NOUNS[task]}, which is this data's target. "
            f"Choose from: {', '.join(valid)}."
        )
    return METRICS[name]
