"""How strong a pattern is, and whether it could be chance. Shuffling tells that even for a few bags."""

import math
from collections.abc import Callable

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.pairs import mean_ranks

# How often one check may speak of data with no pattern. Eight such checks keep the audit within 4%.
FALSE_ALARMS = 0.005

_MOST_SHUFFLED = 600  # Bags. So many are enough to prove any pattern that is strong enough to report.
_SHUFFLES_AT_ONCE = 200
# With many bags, a statistic that lies so many deviations beyond the first shuffles needs no more of them.
_MANY_BAGS, _FAR = 150, 7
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
        if len(scores) >= _MANY_BAGS and not exceeded and observed > shuffled.mean() + _FAR * shuffled.std():
            break
    return True


def enough_bags(bags: Ints, telling: Floats) -> Ints:
    """Choose few enough bags to shuffle. Half the places go to those with the highest `telling`."""
    if len(bags) <= _MOST_SHUFFLED:
        return bags
    order = np.argsort(-telling[bags], kind="stable")
    half = _MOST_SHUFFLED // 2
    return bags[np.concatenate([order[:half], np.sort(order[half:])[:half]])]


def ranks_beyond_chance(values: Floats, score: Floats, bags: Ints, tries: int) -> bool:
    """Whether `score` rises or falls with `values` among these bags, more than it does when shuffled."""
    bags = enough_bags(bags, np.abs(score - score.mean()))
    ranks = mean_ranks(values[bags]) - (len(bags) + 1) / 2
    return is_beyond_chance(lambda stack: np.abs(stack[:, :, 0] @ ranks), score[bags, None], tries)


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
    """Choose few enough bags to shuffle. Rare values are taken whole, or no two bags would share one."""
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


def sorted_classes(values: Floats, codes: Ints) -> Ints:
    """For each column, the class that each bag gets if the classes lie end to end in its order.

    Each class takes as many places as it has bags. Equal values get one class.
    """
    counts, ranks = np.bincount(codes), _ranks(values)
    sums = np.add.reduceat(ranks[np.argsort(codes)], np.cumsum(counts) - counts)
    order = np.argsort(sums / counts[:, None], axis=0)
    places = np.zeros(values.shape, np.intp)
    for ends in np.cumsum(counts[order], axis=0)[:-1]:
        places += ranks - 0.5 > ends
    return np.take_along_axis(order, places, axis=0)


def mean_recalls(values: Floats, codes: Ints) -> Floats:
    """For each column, the mean over the classes of the share of bags that it sorts rightly."""
    counts = np.bincount(codes)
    return (1 / (len(counts) * counts[codes])) @ (sorted_classes(values, codes) == codes[:, None])


def chance_of_classes(guesses: Ints, codes: Ints) -> float:
    """At most how likely shuffled classes are to have so few errors, in any order of the classes."""
    counts = np.bincount(codes)
    counts, bags, errors = counts[counts > 0], len(codes), int((guesses != codes).sum())
    if len(counts) < 2:
        return 1.0
    arrangements = _log_factorial(bags) - sum(map(_log_factorial, counts))
    choices = [
        _log_factorial(bags) - _log_factorial(k) - _log_factorial(bags - k) + k * math.log(len(counts) - 1)
        for k in range(errors + 1)
    ]
    return math.exp(min(0, _log_factorial(len(counts)) + np.logaddexp.reduce(choices) - arrangements))


@np.errstate(invalid="ignore", divide="ignore")
def correlations(values: Floats, numbers: Floats) -> Floats:
    """Spearman's correlation of each column with `numbers`, or 0 if it is constant or has an empty cell."""
    middle = (len(numbers) + 1) / 2
    centred = mean_ranks(numbers) - middle
    ranks = _ranks(values).T - middle
    found = ranks @ centred / np.sqrt((ranks**2).sum(axis=1) * (centred @ centred))
    return np.where(np.isfinite(found) & np.isfinite(values).all(axis=0), found, 0)


def chance_of_order(values: Floats, numbers: Floats) -> float:
    """About how likely shuffled numbers are to correlate as well, and no less than to be in perfect order."""
    strength, bags = float(correlations(values[:, None], numbers)[0]), len(numbers)
    ties = max(sum(map(_log_factorial, np.unique(side, return_counts=True)[1])) for side in (values, numbers))
    perfect = 2 * math.exp(ties - _log_factorial(bags))
    return max(perfect, max(0, 1 - strength**2) ** max(0, (bags - 2) / 2))


def spread_over(items: Ints, most: int) -> Ints:
    """Take at most `most` of the items, at even steps."""
    return items[:: max(1, math.ceil(len(items) / most))]


def _ranks(values: Floats) -> Floats:
    """`mean_ranks` of each column, all at once, as there may be thousands."""
    order = np.argsort(values, axis=0)
    ascending, places = np.take_along_axis(values, order, axis=0), np.arange(1.0, len(values) + 1)[:, None]
    steps = np.ones((len(values) + 1, values.shape[1]), bool)
    steps[1:-1] = ascending[1:] != ascending[:-1]
    firsts = np.maximum.accumulate(np.where(steps[:-1], places, 0))
    lasts = np.minimum.accumulate(np.where(steps[1:], places, np.inf)[::-1])[::-1]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (firsts + lasts) / 2, axis=0)
    return ranks


def _log_factorial(count: int) -> float:
    return math.lgamma(count + 1)
