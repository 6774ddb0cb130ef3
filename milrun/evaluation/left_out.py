"""A metric of one block without each unit in turn: the values that a jackknife is made of.

Scoring the rest afresh takes time in the square of the bags, so the built-in metrics take each unit's share
out of their totals instead. A value is NaN where the rest cannot be scored.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.metrics import Metric, scored_classes
from milrun.core.pairs import count_beaten, mean_ranks, pairs_as_earlier, pairs_as_later
from milrun.core.targets import Survival
from milrun.evaluation.predictions import Predictions, mean_of_known

Shortcut = Callable[[Predictions, Ints, int], Floats]


def left_out_values(metric: Metric, block: Predictions, units: Ints, count: int) -> Floats:
    """Return the metric without each of `count` units. `units` gives each entry's."""
    if shortcut := _BY_TOTALS.get(metric.name) or _BY_TABLE.get(metric.name):
        return shortcut(block, units, count)
    rests = (block.subset(units != unit) for unit in range(count))
    return np.array([metric.value(rest.target, rest.output, rest.splits) for rest in rests])


def is_cheap(metric: Metric) -> bool:
    """Say whether leaving out every unit costs about as much as scoring once."""
    return metric.name in _BY_TOTALS


def _rest(units: Ints, count: int, values: NDArray[Any] | None = None) -> Floats:
    """Return the sum of the values, or the number of bags, outside each unit."""
    inside = np.bincount(units, values, count)
    return (inside.sum() - inside).astype(float)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _mean_of_rest(units: Ints, count: int, values: NDArray[Any]) -> Floats:
    return _ratio(_rest(units, count, values), _rest(units, count))


def _variance_of_rest(units: Ints, count: int, values: NDArray[Any]) -> Floats:
    centred = values - values.mean()
    variances = _mean_of_rest(units, count, centred**2) - _mean_of_rest(units, count, centred) ** 2
    variances[variances < 1e-12 * centred.var()] = 0  # All that is left is rounding error.
    return variances


def _against_the_rest(
    area: Callable[[Bools, Floats, Ints, int], Floats], block: Predictions, units: Ints, count: int
) -> Floats:
    masks = {code: block.labels == code for code in scored_classes(block.scores.shape[1])}
    areas = [area(mask, block.scores[:, code], units, count) for code, mask in masks.items() if mask.any()]
    return mean_of_known(np.array(areas))


def _area_under_roc(positive: Bools, scores: Floats, units: Ints, count: int) -> Floats:
    of_positives, of_negatives = units[positive], units[~positive]
    won = np.bincount(of_positives, count_beaten(scores[positive], scores[~positive]), count)
    lost = np.bincount(of_negatives, count_beaten(-scores[~positive], -scores[positive]), count)
    # A pair inside one unit is in both of those. Ranking by unit first counts such pairs, and earlier units'.
    by_unit = units * (len(scores) + 1) + mean_ranks(scores)
    earlier = np.searchsorted(np.sort(of_negatives), of_positives)
    inside = np.bincount(of_positives, count_beaten(by_unit[positive], by_unit[~positive]) - earlier, count)
    return _ratio(won.sum() - won - lost + inside, _rest(of_positives, count) * _rest(of_negatives, count))


def _rest_by_level(levels: Ints, n_levels: int, units: Ints, count: int) -> Ints:
    """Count the bags outside each unit (rows) that are at each level (columns)."""
    inside = np.bincount(units * n_levels + levels, minlength=count * n_levels).reshape(count, n_levels)
    return inside.sum(axis=0) - inside


def _area_under_precision(positive: Bools, scores: Floats, units: Ints, count: int) -> Floats:
    thresholds = np.unique(-scores[positive])
    levels, n_levels = np.searchsorted(thresholds, -scores), len(thresholds) + 1
    found = _rest_by_level(levels[positive], n_levels, units[positive], count)
    called = _rest_by_level(levels, n_levels, units, count).cumsum(axis=1)
    precisions = found.cumsum(axis=1) / np.maximum(called, 1)
    has_negatives = _rest(units[~positive], count) > 0
    return _ratio((found * precisions).sum(axis=1), found.sum(axis=1) * has_negatives)


def _squared_error(block: Predictions, units: Ints, count: int) -> Floats:
    return _mean_of_rest(units, count, (block.labels - block.predicted) ** 2)


def _rmse(block: Predictions, units: Ints, count: int) -> Floats:
    return np.sqrt(_squared_error(block, units, count))


def _mae(block: Predictions, units: Ints, count: int) -> Floats:
    return _mean_of_rest(units, count, np.abs(block.labels - block.predicted))


def _r2(block: Predictions, units: Ints, count: int) -> Floats:
    return 1 - _ratio(_squared_error(block, units, count), _variance_of_rest(units, count, block.labels))


def _kappa(block: Predictions, units: Ints, count: int) -> Floats:
    true, predicted = (_variance_of_rest(units, count, codes) for codes in (block.labels, block.predicted))
    by_chance = true + predicted + _mean_of_rest(units, count, block.labels - block.predicted) ** 2
    return 1 - _ratio(_squared_error(block, units, count), by_chance * (true > 0))


def _centred_ranks(values: Floats, units: Ints, count: int) -> Floats:
    """Rank the bags (columns) among those outside each unit (rows). Those inside get 0."""
    distinct, levels = np.unique(values, return_inverse=True)
    tied = _rest_by_level(levels, len(distinct), units, count)
    ranks = (tied.cumsum(axis=1) - (tied + tied.sum(axis=1, keepdims=True)) / 2)[:, levels]
    ranks[units, np.arange(len(units))] = 0
    return ranks


def _spearman(block: Predictions, units: Ints, count: int) -> Floats:
    true, predicted = (_centred_ranks(values, units, count) for values in (block.labels, block.predicted))
    # Any spread of ranks is at least a half, so this floor only gives a constant prediction its 0.
    spreads = np.vecdot(true, true) * np.maximum(np.vecdot(predicted, predicted), 0.25)
    return _ratio(np.vecdot(true, predicted), np.sqrt(spreads))


def _c_index(block: Predictions, units: Ints, count: int) -> Floats:
    target, risks, folds = block.target, block.predicted, block.splits
    assert isinstance(target, Survival)
    as_earlier = np.array(pairs_as_earlier(target, risks, folds))  # A row of credit, and a row of pairs.
    involved = as_earlier + pairs_as_later(target, risks, folds)
    if np.bincount(units).max() > 1:  # A pair inside one unit was counted at both of its ends.
        involved = involved - pairs_as_earlier(target, risks, folds * count + units)
    credit, pairs = as_earlier.sum(axis=1, keepdims=True) - [
        np.bincount(units, row, count) for row in involved
    ]
    return _ratio(credit, pairs)


_BY_TOTALS: dict[str, Shortcut] = {
    "auc": partial(_against_the_rest, _area_under_roc),
    "kappa": _kappa,
    "rmse": _rmse,
    "mae": _mae,
    "r2": _r2,
    "c-index": _c_index,
}
# These fill a table with a row for each unit and a column for each bag.
_BY_TABLE: dict[str, Shortcut] = {
    "average-precision": partial(_against_the_rest, _area_under_precision),
    "spearman": _spearman,
}
