"""Each metric of one repeat, without each unit in turn: the values that a jackknife is made of.

A unit is a group, or else a bag. Scoring the rest afresh would take the square of the number of bags, so
each unit's share is taken out of the totals instead. A value is NaN where the rest cannot be scored.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.metrics import scored_classes
from milrun.core.pairs import mean_ranks, pairs_as_earlier, pairs_as_later
from milrun.core.targets import Survival
from milrun.evaluation.predictions import Predictions


def _rest(units: Ints, count: int, values: NDArray[Any] | None = None) -> Floats:
    """The sum of the values, or the number of bags, outside each unit."""
    own = np.bincount(units, values, count)
    return (own.sum() - own).astype(float)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _mean_of_rest(units: Ints, count: int, values: NDArray[Any]) -> Floats:
    return _ratio(_rest(units, count, values), _rest(units, count))


def _accuracy(part: Predictions, units: Ints, count: int) -> Floats:
    return _mean_of_rest(units, count, part.right)


def _balanced_accuracy(part: Predictions, units: Ints, count: int) -> Floats:
    right, classes = part.right, (part.labels == code for code in np.unique(part.labels))
    recalls = [_mean_of_rest(units[own], count, right[own]) for own in classes]
    return _mean_over_classes(recalls)


def _mean_over_classes(values: list[Floats]) -> Floats:
    """A class that lies within one unit must not hide what that unit does to the other classes."""
    if not values:
        return np.array(np.nan)
    filled = (np.where(np.isnan(own), np.nansum(own) / max(np.isfinite(own).sum(), 1), own) for own in values)
    return values[0] if len(values) == 1 else sum(filled, np.array(0.0)) / len(values)


def _against_the_rest(
    area: Callable[[Bools, Floats, Ints, int], Floats], part: Predictions, units: Ints, count: int
) -> Floats:
    masks = {code: part.labels == code for code in scored_classes(part.scores.shape[1])}
    return _mean_over_classes(
        [area(own, part.scores[:, code], units, count) for code, own in masks.items() if 0 < own.mean() < 1]
    )


def _negatives_below(positive: Bools, scores: NDArray[Any]) -> Floats:
    """For each positive, with a tie as half."""
    return mean_ranks(scores)[positive] - mean_ranks(scores[positive])


def _area_under_roc(positive: Bools, scores: Floats, units: Ints, count: int) -> Floats:
    of_positives, of_negatives = units[positive], units[~positive]
    won = np.bincount(of_positives, _negatives_below(positive, scores), count)
    lost = np.bincount(of_negatives, _negatives_below(~positive, -scores), count)
    # A pair inside one unit is in both of those. Ranking by unit first counts such pairs, and earlier units'.
    by_unit = units * (len(scores) + 1) + mean_ranks(scores)
    earlier = np.searchsorted(np.sort(of_negatives), of_positives)
    inside = np.bincount(of_positives, _negatives_below(positive, by_unit) - earlier, count)
    return _ratio(won.sum() - won - lost + inside, _rest(of_positives, count) * _rest(of_negatives, count))


def _rest_by_level(levels: Ints, n_levels: int, units: Ints, count: int) -> Ints:
    """(units, levels): how many bags outside each unit are at each level."""
    own = np.bincount(units * n_levels + levels, minlength=count * n_levels).reshape(count, n_levels)
    return own.sum(axis=0) - own


def _area_under_precision(positive: Bools, scores: Floats, units: Ints, count: int) -> Floats:
    thresholds = np.unique(-scores[positive])
    levels, n_levels = np.searchsorted(thresholds, -scores), len(thresholds) + 1
    found = _rest_by_level(levels[positive], n_levels, units[positive], count)
    called = _rest_by_level(levels, n_levels, units, count).cumsum(axis=1)
    precisions = found.cumsum(axis=1) / np.maximum(called, 1)
    return _ratio((found * precisions).sum(axis=1), found.sum(axis=1))


def _squared_error(part: Predictions, units: Ints, count: int) -> Floats:
    return _mean_of_rest(units, count, (part.labels - part.predicted) ** 2)


def _rmse(part: Predictions, units: Ints, count: int) -> Floats:
    return np.sqrt(_squared_error(part, units, count))


def _mae(part: Predictions, units: Ints, count: int) -> Floats:
    return _mean_of_rest(units, count, np.abs(part.labels - part.predicted))


def _r2(part: Predictions, units: Ints, count: int) -> Floats:
    centred = part.labels - part.labels.mean()
    variances = _mean_of_rest(units, count, centred**2) - _mean_of_rest(units, count, centred) ** 2
    variances[variances < 1e-12 * centred.var()] = 0  # All that is left is rounding error.
    return 1 - _ratio(_squared_error(part, units, count), variances)


def _centred_ranks(values: Floats, units: Ints, count: int) -> Floats:
    """(units, bags): the ranks among the bags outside each unit, and 0 for those inside."""
    distinct, levels = np.unique(values, return_inverse=True)
    tied = _rest_by_level(levels, len(distinct), units, count)
    ranks = (tied.cumsum(axis=1) - (tied + tied.sum(axis=1, keepdims=True)) / 2)[:, levels]
    ranks[units, np.arange(len(units))] = 0
    return ranks


def _spearman(part: Predictions, units: Ints, count: int) -> Floats:
    true, predicted = (_centred_ranks(values, units, count) for values in (part.labels, part.predicted))
    # Any spread of ranks is at least a half, so this floor only gives a constant prediction its 0.
    spreads = np.vecdot(true, true) * np.maximum(np.vecdot(predicted, predicted), 0.25)
    return _ratio(np.vecdot(true, predicted), np.sqrt(spreads))


def _c_index(part: Predictions, units: Ints, count: int) -> Floats:
    assert isinstance(part.target, Survival)
    target, risks, folds = part.target, part.predicted, part.splits
    earlier = np.array(pairs_as_earlier(target, risks, folds))  # A row of credit, and a row of pairs.
    involved = earlier + pairs_as_later(target, risks, folds)
    if len(np.unique(units)) < len(units):  # A pair inside one unit was counted at both of its ends.
        involved -= pairs_as_earlier(target, risks, folds * count + units)
    credit, pairs = (
        total.sum() - np.bincount(units, row, count) for total, row in zip(earlier, involved, strict=True)
    )
    return _ratio(credit, pairs)


# From one repeat's predictions, each entry's unit and the number of units.
LEFT_OUT: dict[str, Callable[[Predictions, Ints, int], Floats]] = {
    "accuracy": _accuracy,
    "balanced-accuracy": _balanced_accuracy,
    "auc": partial(_against_the_rest, _area_under_roc),
    "average-precision": partial(_against_the_rest, _area_under_precision),
    "rmse": _rmse,
    "mae": _mae,
    "r2": _r2,
    "spearman": _spearman,
    "c-index": _c_index,
}
BY_TABLE = ("average-precision", "spearman")  # These need a table of units by bags.
