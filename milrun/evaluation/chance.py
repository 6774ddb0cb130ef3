"""Scores that say more about the splits than about the model.

Leaving a bag out tilts the training bags against it: of balanced classes, its own is always the minority,
and its number is on the far side of the training mean. A model that learns nothing else scores 0% if it
follows that tilt and 100% if it opposes it.
"""

from collections.abc import Iterable

import numpy as np

from milrun.core.metrics import METRICS, Metric
from milrun.core.targets import Classes, Survival
from milrun.core.tasks import METRIC_NAMES
from milrun.evaluation.intervals import chance_level, interval
from milrun.evaluation.predictions import Predictions

_SURE = 0.99
# For each metric that can be worse than chance, the one with a known value at chance that shows it.
# An error that is larger than the mean's only shows a poor model.
_JUDGED_BY = {
    "accuracy": "balanced-accuracy",
    "balanced-accuracy": "balanced-accuracy",
    "auc": "auc",
    "average-precision": "auc",
    "spearman": "spearman",
    "c-index": "c-index",
}


def far_below_chance(predictions: Predictions, metric: Metric | None = None) -> bool:
    """Whether the model is wrong more reliably than guessing could be: by this metric, or else by any."""
    names = METRIC_NAMES[predictions.target.task] if metric is None else [metric.name]
    judges = {_JUDGED_BY[name] for name in names if name in _JUDGED_BY}
    return any(_side_of_chance(predictions, METRICS[name]) < 0 for name in judges)


def spoilt_by_leaving_out(entrants: Iterable[Predictions], metric: Metric) -> bool:
    """Whether no verdict by this metric may rest on these models' predictions of the same splits.

    If the tilt decides one model's answers, it may be deciding the others' too, in either direction.
    """
    return metric.name in _JUDGED_BY and any(
        made.leaves_one_out and (far_below_chance(made, metric) or _opposes_the_tilt(made, metric))
        for made in entrants
    )


def _side_of_chance(predictions: Predictions, metric: Metric) -> int:
    """1 or -1 if the score is surely above or below chance, and 0 if it could be chance."""
    bounds = interval(predictions, metric, _SURE)
    if bounds is None:
        return 0
    chance = chance_level(predictions, metric)
    return int(bounds[0] > chance) - int(bounds[1] < chance)


def _opposes_the_tilt(predictions: Predictions, metric: Metric) -> bool:
    """A good score from outputs that show no sign of the bags themselves."""
    if not (_barely_move(predictions) or _follow_the_label_alone(predictions)):
        return False
    return _side_of_chance(predictions, METRICS[_JUDGED_BY[metric.name]]) > 0


def _barely_move(predictions: Predictions) -> bool:
    """No more than twice as far as leaving out one bag moves a class's share, or the mean."""
    if isinstance(predictions.target, Survival):
        return False
    reach = 1 if isinstance(predictions.target, Classes) else np.ptp(predictions.labels)
    return bool(np.ptp(predictions.scores, axis=0).max() <= 2 * reach / predictions.train_sizes.min())


def _follow_the_label_alone(predictions: Predictions) -> bool:
    """Each class's bags all get the same scores. A unanimous vote does that honestly."""
    if not isinstance(predictions.target, Classes) or np.allclose(predictions.scores.max(axis=1), 1):
        return False
    _, first, label = np.unique(predictions.labels, return_index=True, return_inverse=True)
    return np.allclose(predictions.scores, predictions.scores[first][label], rtol=0, atol=1e-9)
