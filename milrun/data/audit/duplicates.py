"""The same bag on both sides of a split. A model is then tested on what it was taught."""

import math

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.duplicates import duplicate_sets
from milrun.data.audit.rounded_copies import rounded_copies
from milrun.data.audit.sorting import spread_over
from milrun.data.audit.study import Finding, Study
from milrun.data.tables.instances import listed

_BY_CHANCE = 0.02  # The expected number of equal pairs above which they prove nothing.
_FEATURES_SEEN = 64
_BITS_OF_A_LONG_FRACTION = 17  # Five decimals or more.
_BITS_OF_A_ROUNDED_VALUE = 8


def check(study: Study) -> list[Finding]:
    dataset = study.dataset
    rounded = _threats(study, rounded_copies(dataset.source.summaries), _BITS_OF_A_ROUNDED_VALUE)
    sets: list[list[int]] = []
    seen: set[int] = set()
    for same in rounded + _threats(study, duplicate_sets(dataset.source), math.inf):
        if not seen.issuperset(same):
            sets.append(same)
            seen.update(same)
    if not sets:
        return []
    shown = listed((f"({listed((dataset.ids[k] for k in same), 4)})" for same in sets), 4)
    y = dataset.target.as_y()
    differing = sum(bool((y[same] != y[same[0]]).any()) for same in sets) if len(y) else 0
    text = (
        f"Some bags are identical{' but for their precision' if rounded else ''}, and "
        f"{'can fall' if study.folds is None else 'are'} on both sides of a split: {shown}. "
        + (f"Sets whose labels differ: {differing:,}. " if differing else "")
        + "A copy of a test bag in training flatters a model. Remove the copies, or give them one value in "
        "a column for --group."
    )
    return [Finding("duplicates", "", text)]


def _threats(study: Study, sets: list[list[int]], most_bits_in_a_value: float) -> list[list[int]]:
    if not (parted := [same for same in sets if _can_be_parted(study, same)]):
        return []
    bits = min(_bits_in_an_instance(study), most_bits_in_a_value * study.dataset.source.n_features)
    return [same for same in parted if not _may_be_chance(study, bits, same)]


def _can_be_parted(study: Study, same: list[int]) -> bool:
    if study.folds is not None:
        return bool((study.folds[:, same] != study.folds[:, same[:1]]).any())
    groups = study.dataset.groups
    return groups is None or len({groups[k] for k in same}) > 1


def _may_be_chance(study: Study, bits: float, same: list[int]) -> bool:
    """Small bags of a few coarse features are often equal without being copies, as two of the irises are."""
    sizes = study.dataset.source.sizes
    if len(same) == len(sizes):
        return False
    size = int(sizes[same[0]])
    pairs = math.comb(study.size_counts[size], 2)
    orders = math.lgamma(size + 1) / math.log(2)
    return max(bits, size * bits - orders) < math.log2(pairs / _BY_CHANCE)


def _bits_in_an_instance(study: Study) -> float:
    """Minus the log of the chance that two instances are equal, were features independent."""
    summaries = study.dataset.source.summaries
    extremes = np.vstack([summaries.lows, summaries.highs[summaries.sizes > 1]])
    seen = extremes[:, spread_over(np.arange(extremes.shape[1]), _FEATURES_SEEN)]
    return float(np.mean([_bits(column) for column in seen.T])) * extremes.shape[1]


@np.errstate(over="ignore", invalid="ignore")
def _bits(column: Floats) -> float:
    values, counts = np.unique(column, return_counts=True)
    fine = np.abs(values - values.round(4)) > 1e-6 * np.abs(values)
    if len(values) > 4 and counts[fine].sum() > 0.9 * len(column) and counts.max() < len(column) / 2:
        return _BITS_OF_A_LONG_FRACTION
    return math.log2(len(column) * (len(column) - 1) / max(int(counts @ (counts - 1)), 1))
