"""Bags that were saved twice, once in a lower precision. Their summaries show it, so none is read."""

from collections import defaultdict

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.summaries import Summaries
from milrun.data.audit.sorting import spread_over

_FEATURES_SEEN = 64
# Rounding in two steps now and then gives another value than in one, so only a few must agree exactly.
_FEATURES_MATCHED = 4


@np.errstate(over="ignore", invalid="ignore")
def rounded_copies(summaries: Summaries) -> list[list[int]]:
    """The positions of each set of bags that differ only in precision."""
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
    own, others = summaries.take(np.array([narrow])), summaries.take(bags)
    gaps = np.abs([others.lows - own.lows, others.highs - own.highs, others.means - own.means])
    return ~(gaps > error).any(axis=(0, 2))
