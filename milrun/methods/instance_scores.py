"""What the classical models' instance scores share. Memory stays bounded, however large a bag is."""

from collections.abc import Callable

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import Bags
from milrun.distances.measures import Distance
from milrun.distances.view import BagView

NEIGHBOURS = 3  # Of each side, that an instance is judged by.
_CELLS_AT_ONCE = 1 << 20


def by_instance(bags: Bags, width: int, score: Callable[[Bags], Floats]) -> list[Floats]:
    """Score each bag's instances as bags of one.

    `score` gets a batch at a time, so that a table of `width` numbers for each instance stays small.
    """
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    batches = np.split(bags.instances, range(step, len(bags.instances), step))
    return bags.split(np.concatenate([score(Bags.singletons(batch)) for batch in batches]))


def from_gaps(query: BagView, train: BagView, score: Callable[[Floats], Floats]) -> list[Floats]:
    """Score instances by `score` of their distances to each training bag, shape (instances, bags)."""
    cores = query.resources.cores
    return by_instance(
        query.bags, len(train), lambda alone: score(Distance().between(alone, train.bags, cores)[0])
    )


def leaning(gaps: Floats, side: Bools, count: int) -> Floats:
    """Say, from -1 to 1, how much nearer a row is to its nearest columns on this side than off it."""
    ours, theirs = (_sum_of_smallest(gaps[:, columns], count) for columns in (side, ~side))
    return np.divide(theirs - ours, theirs + ours, out=np.zeros(len(gaps)), where=theirs != ours)


def nearby_mean(gaps: Floats, values: Floats, count: int) -> Floats:
    """Average the columns' values. The `count` nearest weigh 1, and others less by the squared gap."""
    reach = np.partition(gaps, count - 1, axis=1)[:, count - 1, None]
    weights = np.divide(reach, gaps, out=np.ones(gaps.shape), where=gaps > reach) ** 2
    return weights @ values / weights.sum(axis=1)


def without_negative_class(scores: Floats) -> Floats:
    """Keep the column of each class, or only the positive one's if there are two."""
    return scores[:, 1:] if scores.shape[1] == 2 else scores


def _sum_of_smallest(table: Floats, count: int) -> Floats:
    return np.sort(np.partition(table, count - 1, axis=1)[:, :count], axis=1).sum(axis=1)
