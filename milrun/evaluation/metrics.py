"""Scores of a run, from its stored predictions. Shares are fractions here; reports make them percentages."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.metrics import METRICS, scored_classes
from milrun.evaluation.predictions import Predictions

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Scores:
    correct: int  # Summed over the repeats, as are `total` and `confusion`.
    total: int
    bags: int  # Distinct bags tested.
    interval: tuple[float, float]  # 95%, of the accuracy.
    balanced_accuracy: float
    auc: float | None  # None if one class only was tested.
    f1: float | None  # None if no bag is, or is called, positive.
    confusion: list[list[int]]  # A row per true class, a column per predicted class.
    only_class: int | None  # Set if nothing else was ever predicted.

    @property
    def accuracy(self) -> float:
        return self.correct / self.total


def score(predictions: Predictions) -> Scores:
    """Pooled over the folds, so that a fold which lacks a class does no harm."""
    n_classes = predictions.scores.shape[1]
    confusion = np.zeros((n_classes, n_classes), dtype=np.intp)
    np.add.at(confusion, (predictions.labels, predictions.predicted), 1)
    hits, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    f1 = [2 * hits[c] / (actual[c] + called[c]) for c in scored_classes(n_classes) if actual[c] + called[c]]
    correct, total = int(hits.sum()), int(actual.sum())
    return Scores(
        correct=correct,
        total=total,
        bags=len(np.unique(predictions.bags)),
        interval=wilson_interval(correct / total, independent_bags(predictions)),
        balanced_accuracy=float(np.mean(hits[actual > 0] / actual[actual > 0])),
        auc=None if math.isnan(auc := predictions.value(METRICS["auc"])) else auc,
        f1=float(np.mean(f1)) if f1 else None,
        confusion=confusion.tolist(),
        only_class=int(called.argmax()) if called.max() == total else None,
    )


def wilson_interval(share: float, n: float) -> tuple[float, float]:
    """SciPy's takes whole counts only, and a mean over repeats is not one."""
    centre = share + _Z**2 / (2 * n)
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    shrink = 1 + _Z**2 / n
    low, high = (centre - reach) / shrink, (centre + reach) / shrink
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def independent_bags(predictions: Predictions) -> float:
    """How many independent bags the accuracy is worth: repeats add none, and a group's bags err together."""
    n_bags = len(np.unique(predictions.bags))
    if predictions.groups is None:
        return n_bags
    _, groups = np.unique(predictions.groups, return_inverse=True)
    n_groups, share = int(groups.max()) + 1, float(predictions.right.mean())
    scatter = float(np.sum(np.bincount(groups, predictions.right - share) ** 2))
    if scatter < 1e-12:
        return n_groups
    if n_groups == n_bags:
        return n_bags
    variance = n_groups / (n_groups - 1) * scatter / len(groups) ** 2
    return min(n_bags, share * (1 - share) / variance)


def roc_curve(predictions: Predictions) -> tuple[Floats, Floats] | None:
    """False and true positive rates, averaged over the repeats and `scored_classes` as the AUC is."""
    from sklearn import metrics

    curves = []
    for repeat in np.unique(predictions.repeats):
        within = predictions.repeats == repeat
        for label in scored_classes(predictions.scores.shape[1]):
            own = predictions.labels[within] == label
            if 0 < own.sum() < len(own):
                curves.append(metrics.roc_curve(own, predictions.scores[within, label])[:2])
    if not curves:
        return None
    corners = np.unique(np.concatenate([false for false, _ in curves]))
    # A curve can rise straight up at a corner, so it is read just before each and at it.
    rates = np.sort(np.concatenate([corners - 1e-12, corners]))
    heights = [np.interp(rates, false, true, left=0) for false, true in curves]
    return rates.clip(0), np.mean(heights, axis=0)
