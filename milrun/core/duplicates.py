"""Finding bags that hold the same instances, in any order and precision."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from milrun.core.arrays import Ints, Reals
from milrun.core.bags import BagSource, Joined
from milrun.core.summaries import Summaries

_FEWEST_TELLING_EXTREMES = 6
_VALUES_AT_ONCE = 1 << 16


def content_digest(bag: Reals) -> str:
    """A key for a bag's instances, in any order."""
    rows = np.ascontiguousarray(_canonical(bag)).view(f"V{8 * bag.shape[1]}")  # Each row as its bytes.
    return hashlib.sha256(str(bag.shape).encode() + np.sort(rows, axis=0).tobytes()).hexdigest()


def duplicate_sets(bags: BagSource) -> list[list[int]]:
    """Find the sets of equal bags. Only bags that agree in size, extremes and variances are read."""
    marks: list[int] = []
    step = max(1, _VALUES_AT_ONCE // bags.n_features)
    for first in range(0, len(bags), step):
        some = bags.summaries.take(np.arange(first, min(first + step, len(bags))))
        with np.errstate(over="ignore"):
            variances = some.variances.astype(np.float32)  # The instances' order sways the last bits.
        marks += _marks(np.column_stack([some.sizes, some.lows, some.highs, variances])).tolist()
    suspects = _alike(range(len(bags)), marks.__getitem__)
    return sorted(same for some in suspects for same in _alike(some, lambda k: content_digest(bags[k])))


def copied_bags(new: BagSource, known: BagSource) -> list[int]:
    """The positions of the new bags that equal a known one."""
    shared = (same for same in duplicate_sets(Joined(known, new)) if same[0] < len(known))
    return sorted(position - len(known) for same in shared for position in same if position >= len(known))


def bag_marks(summaries: Summaries) -> Ints:
    """A number for each bag that its copies share, and from which nothing of the bag can be had back."""
    with np.errstate(over="ignore"):
        # Single precision hides the last bits, which the instances' order sways.
        moments = np.hstack([summaries.means, summaries.variances]).astype(np.float32)
    return _marks(np.column_stack([summaries.sizes, summaries.lows, summaries.highs, moments]))


def rounded_marks(summaries: Summaries) -> Ints:
    """As `bag_marks`, but a copy that was saved in half precision shares the number too.

    Rounding keeps values in order, so such a copy has the same rounded extremes. Bags whose extremes have
    too few distinct values to tell them apart, as counts and fingerprints do, keep their `bag_marks`.
    """
    with np.errstate(over="ignore"):
        extremes = np.hstack([summaries.lows, summaries.highs]).astype(np.float32).astype(np.float16)
    fractions = np.sort(np.where(extremes != extremes.round(), extremes, 0), axis=1)
    telling = (np.diff(fractions, axis=1) > 0).sum(axis=1) >= _FEWEST_TELLING_EXTREMES
    return np.where(telling, _marks(np.column_stack([summaries.sizes, extremes])), bag_marks(summaries))


def _marks(rows: Reals) -> Ints:
    digests = b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in _canonical(rows))
    return np.frombuffer(digests, "<i8")


def _canonical(values: Reals) -> Reals:
    """Equal values get equal bytes: adding zero turns -0.0 into 0.0, and NaN has many bit patterns."""
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8")


def _alike(positions: Iterable[int], key: Callable[[int], object]) -> list[list[int]]:
    sets = defaultdict(list)
    for position in positions:
        sets[key(position)].append(position)
    return [same for same in sets.values() if len(same) > 1]
