"""Exact neighbours under a fold's scale, from the matrix of a similar scale.

The bounds settle most comparisons. The pairs of bags that they leave in doubt are measured, so the answers
are those of the fold's own matrix, ties included.
"""

from __future__ import annotations

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.bags import Bags
from milrun.distances.costs import between_seconds
from milrun.distances.measures import Distance
from milrun.distances.neighbours.bounds import DistanceBounds
from milrun.distances.neighbours.ranking import NeighbourOrder, cells, first_of_each
from milrun.distances.scaling import Scale

_QUESTION_SECONDS = 3e-4
_PAIR_SECONDS = 2e-6
_GROUP_BAGS, _GROUP_INSTANCES = 40, 400


class MatrixIsCheaper(Exception):
    """Measuring pair by pair would take more than its allowance."""


class PairDistances:
    """Distances between single pairs of bags under one scale, each measured once, within an allowance."""

    def __init__(self, bags: Bags, scale: Scale, distance: Distance, seconds: float, n_jobs: int) -> None:
        self.bags, self.scale, self.distance, self.n_jobs = bags, scale, distance, n_jobs
        self._seconds = seconds
        self._known: dict[tuple[int, int], float] = {}

    def spend(self, seconds: float) -> None:
        self._seconds -= seconds
        if self._seconds < 0:
            raise MatrixIsCheaper

    def measure(self, rows: Ints, columns: Ints, *, backward: bool = False) -> Floats:
        """Measure from each row's bag to its column's, or back. It is quickest with few distinct rows."""
        pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
        missing = np.array([pair not in self._known for pair in pairs], dtype=bool)
        if missing.any():
            self._measure_groups(rows[missing], columns[missing])
        return np.array([self._known[pair[::-1] if backward else pair] for pair in pairs])

    def _measure_groups(self, rows: Ints, columns: Ints) -> None:
        """Measure a few rows at a time against all their columns, since each call has a fixed cost."""
        sizes = self.bags.sizes
        distinct, which = np.unique(rows, return_inverse=True)
        shares = np.maximum(sizes[distinct] / _GROUP_INSTANCES, 1 / _GROUP_BAGS)
        order = np.argsort(shares, kind="stable")
        group_of = np.empty(len(distinct), np.intp)
        group_of[order] = np.cumsum(shares[order])
        by_group = np.argsort(group_of[which], kind="stable")
        groups = [
            (np.unique(rows[part], return_inverse=True), np.unique(columns[part], return_inverse=True))
            for part in np.split(by_group, np.flatnonzero(np.diff(group_of[which[by_group]])) + 1)
        ]
        width = len(self.scale.kept)
        self.spend(
            sum(between_seconds(sizes[a], sizes[b], width, self.distance) for (a, _), (b, _) in groups)
        )
        for (left, at), (right, to) in groups:
            scaled = (self.scale.apply(self.bags.take(side)) for side in (left, right))
            there, back = self.distance.between(next(scaled), next(scaled), self.n_jobs)
            ours, theirs = left[at].tolist(), right[to].tolist()
            self._known.update(zip(zip(theirs, ours, strict=True), back[to, at].tolist(), strict=True))
            self._known.update(zip(zip(ours, theirs, strict=True), there[at, to].tolist(), strict=True))


class RescaledNeighbours:
    """The neighbours among `members`, which agree on any feature that the bounds call dropped.

    All bags are positions in the corpus. No query is a member.
    """

    def __init__(
        self, known: NeighbourOrder, bounds: DistanceBounds, pairs: PairDistances, members: Ints
    ) -> None:
        self.known, self.bounds, self.pairs, self.members = known, bounds, pairs, members
        pairs.spend(_QUESTION_SECONDS)

    def nearest(self, k: int, queries: Ints | None) -> Ints:
        """Find the k nearest members to each query, or to each member. There are more than k of them."""
        rows = self.members if queries is None else queries
        order, known = self.known.nearest(rows, self.members, k + 1)
        # A query can differ on a dropped feature, and then its known distances give no lower bound.
        bounded = queries is None or not len(self.bounds.dropped)
        settled = (self.bounds.upper(known[:, :k]) < self.bounds.lower(known[:, 1:])).all(axis=1)
        doubtful = np.flatnonzero(~(settled & bounded))
        order = order[:, :k]
        if len(doubtful):
            reach = self.bounds.upper_by_pair(rows[doubtful], order[doubtful], known[doubtful, :k]).max(
                axis=1
            )
            order[doubtful], _ = self._measure_nearest(
                rows[doubtful], k, reach if bounded else reach + np.inf
            )
        return order

    def citers(self, count: int, queries: Ints) -> Bools:
        """Tell whether each query is within each member's distance to its `count`-th nearest other member."""
        bounds, members = self.bounds, self.members
        order, known = self.known.nearest(members, members, count)
        least, most = bounds.lower(known[:, -1]), bounds.upper(known[:, -1])
        if self.pairs.distance.symmetric:
            to_query = cells(self.known.matrix, queries, members)
        else:
            to_query = cells(self.known.matrix, members, queries).T
        floor = np.zeros(to_query.shape) if len(bounds.dropped) else bounds.lower(to_query)
        cited = bounds.upper(to_query) <= least
        query, member = np.nonzero(~cited & (floor <= most))
        if not len(query):
            return cited

        # For the pairs left in doubt: tighten the members' radii, then measure from member to query.
        some = np.unique(member)
        most[some] = bounds.upper_by_pair(members[some], order[some], known[some]).max(axis=1)
        doubtful = floor[query, member] <= most[member]
        query, member = query[doubtful], member[doubtful]
        self.pairs.spend(len(query) * _PAIR_SECONDS)
        distances = self.pairs.measure(queries[query], members[member], backward=True)

        # Where that distance lies between a radius's bounds, the radius itself must be measured.
        some = np.unique(member[(least[member] < distances) & (distances <= most[member])])
        if len(some):
            least[some] = self._measure_nearest(members[some], count, most[some])[1][:, -1]
        cited[query, member] = distances <= least[member]
        return cited

    def _measure_nearest(self, rows: Ints, k: int, reach: Floats) -> tuple[Ints, Floats]:
        """Find each row's k nearest members and their distances, given that all k are within its reach."""
        parts = []
        for part in self.known.within_reach(rows, self.members, self.bounds.known_reach(reach)):
            self.pairs.spend(len(part[0]) * _PAIR_SECONDS)
            parts.append(part)
        which, candidates = map(np.concatenate, zip(*parts, strict=True))
        distances = self.pairs.measure(rows[which], candidates)
        best = first_of_each(which, candidates, distances, k)
        return candidates[best], distances[best]
