"""Telling a pattern from chance, by seeded shuffling. Unlike a formula, that also holds for a few bags."""

import math
from collections.abc import Callable

import numpy as np

from milrun.core.arrays import Floats, Ints

# How often one check may speak of data with no pattern. Five such checks keep the audit within 2.5%.
FALSE_ALARMS = 0.005

_MOST_SHUFFLED = 600  # Bags. So many are enough to prove any pattern that is strong enough to report.
_SHUFFLES_AT_ONCE = 200
_MOST_SHUFFLES = 20_000
_EXCEEDANCES = 8  # Shuffles are so many that this number would do as well at the edge of significance.


def is_beyond_chance(statistic: Callable[[Floats], Floats], scores: Floats, tries: int = 1) -> bool:
    """Whether shuffled rows of `scores` seldom give as large a statistic, if `tries` patterns were sought.

    The statistic takes a stack of orderings, shape (orderings, bags, scores), and gives a value for each.
    """
    level = max(FALSE_ALARMS / tries, 1 / _MOST_SHUFFLES)
    shuffles = min(math.ceil(_EXCEEDANCES / level), _MOST_SHUFFLES)
    observed, random, exceeded = statistic(scores[None])[0], np.random.default_rng(0), 0
    rows = np.tile(np.arange(len(scores)), (_SHUFFLES_AT_ONCE, 1))
    for _ in range(0, shuffles, _SHUFFLES_AT_ONCE):
        shuffled = statistic(scores[random.permuted(rows, axis=1)])
        exceeded += int((shuffled >= observed - 1e-9 * abs(observed)).sum())
        if exceeded >= level * shuffles:
            return False
    return True


def enough_bags(bags: Ints, telling: Floats) -> Ints:
    """Few enough to shuffle. A rare class or an extreme value, marked by `telling`, keeps half the places."""
    if len(bags) <= _MOST_SHUFFLED:
        return bags
    order = np.argsort(-telling[bags], kind="stable")
    half = _MOST_SHUFFLED // 2
    return bags[np.concatenate([order[:half], np.sort(order[half:])[:half]])]


def share_explained(codes: Ints, scores: Floats) -> float:
    """How much of the variance of `scores` goes if a bag's code is known: 1 for all, about 0 by chance.

    This is Kelley's epsilon squared. Codes that only one bag has earn nothing.
    """
    _, owners, counts = np.unique(codes, return_inverse=True, return_counts=True)
    total = float(scores.var(axis=0, ddof=1).sum()) if len(counts) < len(codes) else 0.0
    if total == 0:
        return 0.0
    within = float(_squares_within(owners, scores[None])[0])
    return 1 - within / (len(codes) - len(counts)) / total


def explains_beyond_chance(codes: Ints, scores: Floats, tries: int) -> bool:
    """Whether bags that share a code are more alike in `scores` than others are."""
    if len(codes) > _MOST_SHUFFLED:
        kept = _whole_sets(codes, scores)
        codes, scores = codes[kept], scores[kept]
    owners = np.unique(codes, return_inverse=True)[1]
    return is_beyond_chance(lambda stack: -_squares_within(owners, stack), scores, tries)


def _whole_sets(codes: Ints, scores: Floats) -> Ints:
    """Few enough bags to shuffle. Where most values are rare, a sample of bags would share none."""
    _, owners, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(counts) <= _MOST_SHUFFLED // 4:
        return enough_bags(np.arange(len(codes)), np.abs(scores - scores.mean(axis=0)).sum(axis=1))
    turns = np.random.default_rng(0).random(len(counts)) + (counts == 1)
    return np.argsort(turns[owners], kind="stable")[:_MOST_SHUFFLED]


def _squares_within(owners: Ints, stack: Floats) -> Floats:
    """For each ordering, the sum of squares about the means of the sets."""
    counts, centred = np.bincount(owners), stack - stack[0].mean(axis=0)
    sums = np.add.reduceat(centred[:, np.argsort(owners)], np.cumsum(counts) - counts, axis=1)
    return (centred[0] ** 2).sum() - (sums**2 / counts[:, None]).sum(axis=(1, 2))
