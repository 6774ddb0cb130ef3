"""The same bag on both sides of a split. A model is then tested on what it was taught."""

import math
from collections import defaultdict

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.duplicates import duplicate_sets
from milrun.core.findings import Finding, warned
from milrun.core.summaries import Summaries
from milrun.data.audit.audited import Audited
from milrun.data.audit.chance import spread_over
from milrun.data.read.reading import listed

_BY_CHANCE = 0.02  # The expected number of equal pairs above which they prove nothing.
_FEATURES_SEEN = 64
# Rounding in two steps now and then gives another value than in one, so only a few must agree exactly.
_FEATURES_MATCHED = 4
_BITS_OF_A_LONG_FRACTION = 17  # Five decimals or more.
_BITS_OF_A_ROUNDED_VALUE = 8


def check(audited: Audited) -> list[Finding]:
    """Warn of copies that a split could part, unless such bags are often equal by chance."""
    dataset = audited.dataset
    rounded = _threats(audited, _rounded_copies(dataset.source.summaries), _BITS_OF_A_ROUNDED_VALUE)
    sets: list[list[int]] = []
    seen: set[int] = set()
    for same in rounded + _threats(audited, duplicate_sets(dataset.source), math.inf):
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
        f"{'can fall' if audited.folds is None else 'are'} on both sides of a split: {shown}. "
        + (f"Sets whose labels differ: {differing:,}. " if differing else "")
        + "A copy of a test bag in training flatters a model. Remove the copies, or give them one value in "
        "a column for --group."
    )
    return [warned("duplicates", text)]


def _threats(audited: Audited, sets: list[list[int]], most_bits_in_a_value: float) -> list[list[int]]:
    if not (parted := [same for same in sets if audited.can_part_bags(same)]):
        return []
    bits = min(_bits_in_an_instance(audited), most_bits_in_a_value * audited.dataset.source.n_features)
    return [same for same in parted if not _may_be_chance(audited, bits, same)]


def _may_be_chance(audited: Audited, bits: float, same: list[int]) -> bool:
    """Small bags of a few coarse features are often equal without being copies, as two of the irises are."""
    sizes = audited.dataset.source.sizes
    if len(same) == len(sizes):
        return False
    size = int(sizes[same[0]])
    pairs = math.comb(audited.size_counts[size], 2)
    orders = math.lgamma(size + 1) / math.log(2)
    return max(bits, size * bits - orders) < math.log2(pairs / _BY_CHANCE)


def _bits_in_an_instance(audited: Audited) -> float:
    """Minus the log of the chance that two instances are equal, were features independent."""
    summaries = audited.dataset.source.summaries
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


@np.errstate(over="ignore", invalid="ignore")
def _rounded_copies(summaries: Summaries) -> list[list[int]]:
    """Find the sets of bags that differ only in precision. Their summaries show it, so none is read."""
    seen = spread_over(np.arange(summaries.lows.shape[1]), _FEATURES_SEEN)
    extremes = np.stack([summaries.lows[:, seen], summaries.highs[:, seen]], axis=1)
    sets: list[list[int]] = []
    for precision in (np.float16, np.float32):
        rounded = extremes.astype(precision).astype(np.float64) + 0.0  # Adding zero turns -0.0 into 0.0.
        is_narrow = ((rounded == extremes) | np.isnan(extremes)).all(axis=(1, 2))
        if is_narrow.all() or not is_narrow.any():
            continue
        variety = np.array([len(np.unique(highs)) for highs in rounded[:, 1].T])
        keys = rounded[:, :, np.argsort(-variety)[:_FEATURES_MATCHED]]
        suspects = defaultdict(list)
        for bag, (size, key) in enumerate(zip(summaries.sizes.tolist(), keys, strict=True)):
            suspects[size, key.tobytes()].append(bag)
        for bags in (np.array(bags) for bags in suspects.values() if len(bags) > 1):
            while is_narrow[bags].any() and not is_narrow[bags].all():
                same = _are_close(summaries, bags, bags[is_narrow[bags]][0], np.finfo(precision))
                if not is_narrow[bags[same]].all():
                    sets.append(bags[same].tolist())
                bags = bags[~same]
    return sets


def _are_close(summaries: Summaries, bags: Ints, narrow: int, precision: np.finfo) -> Bools:
    largest = np.maximum(np.abs(summaries.lows[narrow]), np.abs(summaries.highs[narrow]))
    error = float(precision.eps) * largest + float(precision.smallest_subnormal)
    copy, others = summaries.take(np.array([narrow])), summaries.take(bags)
    gaps = np.abs([others.lows - copy.lows, others.highs - copy.highs, others.means - copy.means])
    return ~(gaps > error).any(axis=(0, 2))
