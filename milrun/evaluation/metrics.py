"""Scores of a run, from its stored predictions. Shares are fractions here; reports make them percentages."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from milrun.bags import Bools, Floats, Ints
from milrun.store.records import Run

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, eq=False)
class Predictions:
    """An entry per tested bag and repeat. Runs with the same splits list theirs in the same order."""

    bags: Ints
    repeats: Ints  # From 0.
    splits: Ints  # From 0, counting on through the repeats.
    groups: Ints | None
    labels: Ints
    predicted: Ints
    scores: Floats  # (entries, classes)
    train_sizes: Ints  # One per split.

    @classmethod
    def of(cls, run: Run) -> "Predictions":
        folds = sorted(run.folds, key=lambda fold: (fold.repeat, fold.fold))
        sizes = [len(fold.bags) for fold in folds]
        bags = np.array([bag for fold in folds for bag in fold.bags])
        groups = run.data.groups
        return cls(
            bags=bags,
            repeats=np.repeat([fold.repeat - 1 for fold in folds], sizes),
            splits=np.repeat(np.arange(len(folds)), sizes),
            groups=None if groups is None else np.unique(groups, return_inverse=True)[1][bags],
            labels=np.array(run.data.labels)[bags],
            predicted=np.array([label for fold in folds for label in fold.predicted]),
            scores=np.array([scores for fold in folds for scores in fold.scores]),
            train_sizes=np.array([fold.train_size for fold in folds]),
        )

    @property
    def right(self) -> Bools:
        return self.labels == self.predicted

    @property
    def fold_accuracies(self) -> Floats:
        return np.bincount(self.splits, self.right) / np.bincount(self.splits)

    def of_majority(self) -> "Predictions":
        """Always the commonest class of the tested bags: the best that a constant can do.

        Each training fold's own majority would score 0 under leave-one-out on balanced classes.
        """
        commonest = np.bincount(self.labels).argmax()
        constant = np.full_like(self.scores, 1 / self.scores.shape[1])
        return replace(self, predicted=np.full_like(self.predicted, commonest), scores=constant)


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
        auc=_auc(predictions),
        f1=float(np.mean(f1)) if f1 else None,
        confusion=confusion.tolist(),
        only_class=int(called.argmax()) if called.max() == total else None,
    )


def scored_classes(n_classes: int) -> range:
    """Those that F1 and AUC take against the rest: the positive one of two, or else each."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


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


def _auc(predictions: Predictions) -> float | None:
    """The mean over repeats of Mann and Whitney's statistic, which is the area under the ROC curve."""
    from scipy.stats import rankdata

    areas = []
    for repeat in np.unique(predictions.repeats):
        within = predictions.repeats == repeat
        labels, ranks = predictions.labels[within], rankdata(predictions.scores[within], axis=0)
        for label in scored_classes(ranks.shape[1]):
            own = ranks[labels == label, label]
            if 0 < len(own) < len(labels):
                areas.append((own.mean() - (len(own) + 1) / 2) / (len(labels) - len(own)))
    return float(np.mean(areas)) if areas else None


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
