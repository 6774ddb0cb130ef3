"""The two ways that `auto` looks at features, and how it bounds the size of what it compares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.bags import Bags

MOST_KNOTS = 2000


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each value's rank among the training instances, from 0 to 1. Equal values share their mean rank.

    Outliers and skew then count for nothing, and a feature that is nearly always the same counts for little.
    """

    knots: list[tuple[Floats, Floats]]  # Each feature's distinct values, and their ranks.

    @classmethod
    def learn(cls, instances: Floats) -> Ranks:
        knots = []
        for column in instances.T:
            values, counts = np.unique(column, return_counts=True)
            ranks = (np.cumsum(counts) - counts / 2) / len(column)
            kept = evenly(len(values), MOST_KNOTS)
            knots.append((values[kept], ranks[kept]))
        return cls(knots)

    def apply(self, bags: Bags) -> Bags:
        ranks = np.empty_like(bags.instances)
        for feature, knots in enumerate(self.knots):
            ranks[:, feature] = np.interp(bags.instances[:, feature], *knots)
        return Bags(ranks, bags.offsets)


def size_limit(sizes: Ints, total: int) -> int:
    """The largest limit on a bag's size that keeps so many bags within `total` instances; at least 1."""
    ascending = np.sort(sizes)
    before = np.cumsum(ascending) - ascending
    return max(1, int(((total - before) // np.arange(len(sizes), 0, -1)).max()))


def thinned(bags: Bags, limit: int) -> Bags:
    """At most `limit` instances of each bag, evenly spaced from its most central to its most outlying."""
    if bags.sizes.max() <= limit:
        return bags
    kept = []
    for bag in bags:
        order = np.argsort(((bag - bag.mean(axis=0)) ** 2).sum(axis=1), kind="stable")
        kept.append(bag[np.sort(order[evenly(len(bag), limit)])])
    return Bags.from_sizes(np.concatenate(kept), np.minimum(bags.sizes, limit))
