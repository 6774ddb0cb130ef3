"""Scores that say more about the splits than about the model.

Leaving a bag out tilts the training bags against it: of balanced classes, its own is always the minority,
and its number is on the far side of the training mean. A model that learns nothing else scores 0% if it
follows that tilt and 100% if it opposes it.
"""

from collections.abc import Iterable

import numpy as np

from milrun.core.metrics import METRICS, Metric, ordering_metric
from milrun.core.targets import Classes, Survival, Target
from milrun.evaluation.intervals import estimate
from milrun.evaluation.predictions import Predictions

_SURE = 0.01  # The level at which a score is surely not chance.


def far_below_chance(predictions: Predictions, metric: Metric) -> bool:
    """Say whether the model is wrong more reliably than guessing could be."""
    return _side_of_chance(predictions, metric) < 0


def spoilt_by_leaving_out(entrants: Iterable[Predictions], metric: Metric) -> bool:
    """Say whether no verdict by this metric may rest on these models' predictions of the same splits.

    If the tilt decides one model's answers, it may be deciding the others' too, in either direction.
    """
    return any(_is_tilted(made, metric) for made in entrants if made.leaves_one_out)


def _judge_of(metric: Metric, target: Target) -> Metric | None:
    """Return the metric that shows whether this one is worse than chance, whatever the classes' sizes.

    An error has none: one that is larger than the mean's only shows a poor model.
    """
    if metric.by_order:
        return ordering_metric(target)
    return METRICS["balanced-accuracy"] if isinstance(target, Classes) else None


def _side_of_chance(predictions: Predictions, metric: Metric) -> int:
    """Return 1 or -1 if a model is surely above or below chance, and 0 if that cannot be told."""
    judge = _judge_of(metric, predictions.target)
    if judge is None or (found := estimate(predictions, judge, level=_SURE)) is None:
        return 0
    chance = predictions.baseline(judge).value(judge) if judge.chance is None else judge.chance
    return int(found.low > chance) - int(found.high < chance)


def _is_tilted(predictions: Predictions, metric: Metric) -> bool:
    """Say whether a score is below chance, or above it from outputs that show no sign of the bags."""
    side = _side_of_chance(predictions, metric)
    return side < 0 or (side > 0 and (_barely_move(predictions) or _follow_the_label_alone(predictions)))


def _barely_move(predictions: Predictions) -> bool:
    """Say whether the scores span at most twice what leaving out one bag does to a share or a mean."""
    if isinstance(predictions.target, Survival):
        return False
    reach = 1 if isinstance(predictions.target, Classes) else np.ptp(predictions.labels)
    return bool(np.ptp(predictions.scores, axis=0).max() <= 2 * reach / predictions.train_sizes.min())


def _follow_the_label_alone(predictions: Predictions) -> bool:
    """Say whether all the bags of a class get the same scores, other than by a unanimous vote."""
    if not isinstance(predictions.target, Classes) or np.allclose(predictions.scores.max(axis=1), 1):
        return False
    _, first, label = np.unique(predictions.labels, return_index=True, return_inverse=True)
    return np.allclose(predictions.scores, predictions.scores[first][label], rtol=0, atol=1e-9)
