"""How well sorting bags by one value recovers their target, and how likely that is by chance."""

import math

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.metrics import mean_ranks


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
    """Spearman's, of each column. 0 where either is constant or has an empty cell."""
    middle = (len(numbers) + 1) / 2
    own = mean_ranks(numbers) - middle
    ranks = _ranks(values).T - middle
    found = ranks @ own / np.sqrt((ranks**2).sum(axis=1) * (own @ own))
    return np.where(np.isfinite(found) & np.isfinite(values).all(axis=0), found, 0)


def chance_of_order(values: Floats, numbers: Floats) -> float:
    """About how likely shuffled numbers are to correlate as well, and no less than to be in perfect order."""
    strength, bags = float(correlations(values[:, None], numbers)[0]), len(numbers)
    ties = max(sum(map(_log_factorial, np.unique(own, return_counts=True)[1])) for own in (values, numbers))
    perfect = 2 * math.exp(ties - _log_factorial(bags))
    return max(perfect, max(0, 1 - strength**2) ** max(0, (bags - 2) / 2))


def spread_over(items: Ints, most: int) -> Ints:
    """At even steps."""
    return items[:: math.ceil(len(items) / most)]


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
