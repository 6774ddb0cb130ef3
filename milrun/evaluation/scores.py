"""Scores of a run, from its stored predictions. Shares are fractions here; reports make them percentages.

A score is None where it is undefined, such as the AUC of bags of one class.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from milrun.core.metrics import METRICS, Metric, metric_for, scored_classes
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Survival
from milrun.core.tasks import METRIC_NAMES
from milrun.evaluation.intervals import Interval, interval
from milrun.evaluation.predictions import Predictions


@dataclass(frozen=True)
class ClassScores:
    """Of one class against the rest."""

    bags: int  # Distinct tested bags of the class.
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    f1: float | None
    auc: float | None
    average_precision: float | None


@dataclass(frozen=True)
class Scores:
    metric: Metric  # The chosen one.
    values: dict[str, float | None]  # Every metric of the task, by name.
    interval: Interval | None  # 95%, of the chosen metric.
    total: int  # Predictions, summed over the repeats, as are `correct` and `confusion`.
    bags: int  # Distinct bags tested.
    constant: bool  # The same was predicted of every bag.
    events: int | None = None  # Of survival: distinct bags with an event.
    # The rest are for classes. Of two, the next three are the positive class's; of more, the mean.
    sensitivity: float | None = None
    specificity: float | None = None
    f1: float | None = None
    correct: int = 0
    confusion: list[list[int]] = field(default_factory=list)  # Rows are true classes, columns predicted.
    classes: list[ClassScores] = field(default_factory=list)
    only_class: int | None = None  # Set if nothing else was ever predicted.

    @property
    def value(self) -> float | None:
        return self.values[self.metric.name]

    @property
    def merit(self) -> float:
        """To rank by: larger is better, an undefined score is last, and rounding error breaks no tie."""
        return -math.inf if self.value is None else self.metric.merit(float(f"{self.value:.12g}"))

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def balanced_accuracy(self) -> float | None:
        return self.values.get("balanced-accuracy")

    @property
    def auc(self) -> float | None:
        return self.values.get("auc")


def score(predictions: Predictions, metric: Metric | None = None) -> Scores:
    """Pooled over the folds, so that a fold which lacks a class does no harm."""
    target, once = predictions.target, predictions.each_bag_once
    metric = metric or metric_for(target.task)
    scores = Scores(
        metric=metric,
        values={name: _defined(predictions.value(METRICS[name])) for name in METRIC_NAMES[target.task]},
        interval=interval(predictions, metric),
        total=len(target),
        bags=len(once),
        constant=len(np.unique(predictions.predicted)) == 1,
        events=int(target.events[once].sum()) if isinstance(target, Survival) else None,
    )
    return _with_classes(scores, predictions) if isinstance(target, Classes) else scores


def _with_classes(scores: Scores, predictions: Predictions) -> Scores:
    n_classes = predictions.scores.shape[1]
    confusion = np.zeros((n_classes, n_classes), dtype=np.intp)
    np.add.at(confusion, (predictions.labels, predictions.predicted), 1)
    classes = [_class_scores(predictions, code) for code in range(n_classes)]
    scored = [classes[code] for code in scored_classes(n_classes)]
    return replace(
        scores,
        sensitivity=_mean([each.sensitivity for each in scored]),
        specificity=_mean([each.specificity for each in scored]),
        f1=_mean([each.f1 for each in scored]),
        correct=int(confusion.trace()),
        confusion=confusion.tolist(),
        classes=classes,
        only_class=int(predictions.predicted[0]) if scores.constant else None,
    )


def _class_scores(predictions: Predictions, code: int) -> ClassScores:
    own, called = predictions.labels == code, predictions.predicted == code
    hits, shares = int(np.sum(own & called)), predictions.scores[:, code]
    output = Output(called.astype(np.intp), np.column_stack([1 - shares, shares]))
    alone = replace(predictions, target=Classes(own.astype(np.intp), 2), output=output)
    return ClassScores(
        bags=int(own[predictions.each_bag_once].sum()),
        sensitivity=_share(hits, own.sum()),
        specificity=_share(np.sum(~own & ~called), np.sum(~own)),
        precision=_share(hits, called.sum()),
        f1=_share(2 * hits, own.sum() + called.sum()),
        auc=_defined(alone.value(METRICS["auc"])),
        average_precision=_defined(alone.value(METRICS["average-precision"])),
    )


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
