"""Neighbours that the order of the bags does not decide: equally near bags share the last places."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.distances.measures import Distance
from milrun.distances.neighbours.rescaled import MatrixIsCheaper
from milrun.distances.view import BagView


class Neighbours(NamedTuple):
    """An entry for each pair of a query and one of its neighbours."""

    queries: Ints
    bags: Ints
    shares: Floats  # 1, or less for a bag that shares a place.

    @classmethod
    def whole(cls, nearest: Ints) -> "Neighbours":
        """List the neighbours from a row of bags for each query. None shares its place."""
        queries = np.repeat(np.arange(len(nearest)), nearest.shape[1])
        return cls(queries, nearest.ravel(), np.ones(nearest.size))

    def joined(self, other: "Neighbours") -> "Neighbours":
        return Neighbours._make(map(np.concatenate, zip(self, other, strict=True)))


def nearest_sharing_ties(train: BagView, distance: Distance, k: int, query: BagView | None) -> Neighbours:
    """Find the k nearest bags. All those that are as near as the k-th share the places that are left."""
    if k == 0 or k >= len(train) - (query is None):
        return Neighbours.whole(train.nearest(distance, k, query))
    if query is not None and query.corpus is not train.corpus:
        return _shared(query.under(train.scale).pairwise(distance, train), k)
    nearest = train.nearest(distance, k + 1, query)
    tied = _equally_near(train, distance, nearest[:, -2:], query)
    whole = Neighbours.whole(nearest[:, :k])
    if not tied.any():
        return whole
    rows = np.flatnonzero(tied)
    table = (train if query is None else query.under(train.scale)).subset(rows).pairwise(distance, train)
    if query is None:
        table[np.arange(len(rows)), rows] = np.nan
    shared = _shared(table, k)
    untied = Neighbours._make(part[~tied[whole.queries]] for part in whole)
    return untied.joined(shared._replace(queries=rows[shared.queries]))


def _shared(table: Floats, k: int) -> Neighbours:
    last = np.partition(table, k - 1, axis=1)[:, k - 1, None]
    nearer, level = table < last, table == last
    share = (k - nearer.sum(axis=1)) / level.sum(axis=1)
    queries, bags = np.nonzero(nearer | level)
    return Neighbours(queries, bags, np.where(nearer[queries, bags], 1.0, share[queries]))


def _equally_near(train: BagView, distance: Distance, pairs: Ints, query: BagView | None) -> Bools:
    """Tell whether each query is equally near to its two bags, of which the second is no nearer."""
    rows, columns = (train if query is None else query).positions, train.positions[pairs]
    queries = None if query is None else rows
    with suppress(MatrixIsCheaper):
        if way := train.corpus.rescaled(train.scale, distance, train.positions, queries):
            known = way.known.matrix[rows[:, None], columns]
            tied = way.bounds.upper(known[:, 0]) >= way.bounds.lower(known[:, 1])
            tied |= query is not None and len(way.bounds.dropped) > 0
            exact = way.pairs.measure(np.repeat(rows[tied], 2), columns[tied].ravel())
            tied[tied] = exact[::2] == exact[1::2]
            return tied
    first, second = train.corpus.matrix(train.scale, distance)[rows[:, None], columns].T
    return first == second
