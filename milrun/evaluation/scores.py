"""Scores of a run, from its stored predictions. Shares are fractions here; reports make them percentages.

A score is None where it is undefined, such as the AUC of bags of one class.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.core.metrics import METRICS, Metric, metric_for, metrics_of, scored_classes
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Survival
from milrun.evaluation.intervals import Estimate, estimate, score_of
from milrun.evaluation.limits import Interval
from milrun.evaluation.predictions import Predictions


@dataclass(frozen=True)
class ClassScores:
    """The scores of one class against the rest."""

    bags: int  # Distinct tested bags of the class.
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    f1: float | None
    auc: float | None


@dataclass(frozen=True)
class Scores:
    """Every score of one run, and the interval of the chosen one."""

    metric: Metric  # The chosen one.
    values: dict[str, float | None]  # Every metric that suits the target, by name.
    estimate: Estimate | None  # The chosen metric with its 95% interval.
    total: int  # Predictions, summed over the repeats, as are `correct` and `confusion`.
    bags: int  # Distinct bags tested.
    units: int  # Distinct groups tested, or with no groups the bags.
    constant: bool  # The same was predicted of every bag.
    events: int | None = None  # For survival. The bags of a group that share an event count once.
    # The remaining fields are for classes. The next three are those of the positive one of two classes,
    # or else means over the classes.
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
    def interval(self) -> Interval | None:
        return self.estimate.bounds if self.estimate else None

    @property
    def merit(self) -> float:
        """The key to rank by. Larger is better, no score is last, and rounding error breaks no tie."""
        return -math.inf if self.value is None else self.metric.merit(float(f"{self.value:.12g}"))

    @property
    def auc(self) -> float | None:
        return self.values.get("auc")


def score(predictions: Predictions, metric: Metric | None = None, bootstrap: bool = False) -> Scores:
    """Score a run by every metric of its target, and give `metric` its interval."""
    target = predictions.target
    metric = metric or metric_for(target)
    scores = Scores(
        metric=metric,
        values={each.name: _defined(score_of(predictions, each)) for each in (*metrics_of(target), metric)},
        estimate=estimate(predictions, metric, bootstrap),
        total=len(target),
        bags=len(predictions.each_bag_once),
        units=predictions.n_units,
        constant=len(np.unique(predictions.predicted)) == 1,
        events=len(np.unique(predictions.outcomes[target.events])) if isinstance(target, Survival) else None,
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
    member, called = predictions.labels == code, predictions.predicted == code
    hits, shares = int(np.sum(member & called)), predictions.scores[:, code]
    output = Output(called.astype(np.intp), np.column_stack([1 - shares, shares]))
    alone = replace(predictions, target=Classes(member.astype(np.intp), 2), output=output)
    return ClassScores(
        bags=int(member[predictions.each_bag_once].sum()),
        sensitivity=_share(hits, member.sum()),
        specificity=_share(np.sum(~member & ~called), np.sum(~member)),
        precision=_share(hits, called.sum()),
        f1=_share(2 * hits, member.sum() + called.sum()),
        auc=_defined(alone.value(METRICS["auc"])),
    )


def hamming_loss(truth: Bools, predicted: Bools) -> float:
    """Return the share of wrong answers in a table of bags (rows) by two-class targets (columns)."""
    return float(np.mean(np.asarray(truth) != np.asarray(predicted)))


def label_ranking_average_precision(truth: Bools, scores: Floats) -> float:
    """Return how far each bag's true labels outscore its false ones, in a table of bags by labels.

    Each true label earns the share of true ones among the labels that score at least as high. As in
    scikit-learn, a bag with no true label earns 1.
    """
    truth = np.asarray(truth, dtype=bool)
    precisions = np.empty(truth.shape)
    for label in range(truth.shape[1]):
        as_high = scores >= scores[:, label, None]
        precisions[:, label] = (as_high & truth).sum(axis=1) / as_high.sum(axis=1)
    counts = truth.sum(axis=1)
    return float(np.mean(np.where(counts > 0, (precisions * truth).sum(axis=1) / np.maximum(counts, 1), 1)))


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
