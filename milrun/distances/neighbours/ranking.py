"""Neighbours from a whole corpus's matrix, for any subset of its bags. The earlier bag wins a tie."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints

_CELLS_AT_ONCE = 1 << 19
_CELLS_WORTH_PARTITIONING = 4000
_LEAST_DEPTH = 24


def cells(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """Copy these rows and columns of the last two axes."""
    if 8 * len(columns) > matrix.shape[-1] and len(rows) * matrix.shape[-1] <= _CELLS_AT_ONCE:
        return matrix.take(rows, axis=-2).take(columns, axis=-1)
    return matrix[..., rows[:, None], columns]


def smallest(table: Floats, k: int) -> Ints:
    """Give the columns of each row's k smallest values, in order. NaN counts as the largest."""
    if table.size < _CELLS_WORTH_PARTITIONING or not 0 < 4 * k < table.shape[1]:
        return np.argsort(table, axis=1, kind="stable")[:, :k]
    columns = np.empty((len(table), k), np.intp)
    for part in _parts(len(table), table.shape[1]):
        values = table[part]
        low = np.flatnonzero(values <= np.partition(values, k - 1, axis=1)[:, k - 1, None])
        rows, candidates = np.divmod(low, values.shape[1])
        columns[part] = candidates[first_of_each(rows, candidates, values[rows, candidates], k)]
    return columns


def first_of_each(rows: Ints, columns: Ints, values: Floats, k: int) -> Ints:
    """Find each row's k smallest entries of a sparse table, in shape (rows, k). Each row has k or more."""
    counts = np.bincount(rows)
    return np.lexsort((columns, values, rows))[(np.cumsum(counts) - counts)[:, None] + np.arange(k)]


class NeighbourOrder:
    """Each bag's first few neighbours in the corpus. A subset's are found by skipping those outside it.

    `rows` and `members` are positions in the corpus, and `members` ascend. No bag is its own neighbour.
    """

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self._lists: tuple[Ints, Floats] = (np.empty((len(matrix), 0), np.intp), np.empty((len(matrix), 0)))

    def nearest(self, rows: Ints, members: Ints, k: int) -> tuple[Ints, Floats]:
        """Give each row's k nearest members, as positions in the corpus, and its distances to them."""
        size = len(self.matrix)
        if 4 * len(members) < size:
            return self._scan(rows, members, k)
        # Look deep enough that k members are likely among the neighbours. Rows with fewer are scanned.
        depth = min(k + size - len(members), 2 * k * size // len(members) + 8, size - 1)
        order, distances = self._ranked(depth)
        order, distances = order[rows, :depth], distances[rows, :depth]
        inside = self.mask(members)[order]
        counts = inside.cumsum(axis=1)
        short = np.flatnonzero(counts[:, -1] < k)
        inside &= counts <= k
        inside[short] = np.arange(depth) < k
        order, distances = order[inside].reshape(-1, k), distances[inside].reshape(-1, k)
        if len(short):
            order[short], distances[short] = self._scan(rows[short], members, k)
        return order, distances

    def within_reach(self, rows: Ints, members: Ints, reach: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Yield, in parts, the pairs (index into `rows`, member) that are within the row's reach."""
        order, distances = self._ranked(1)
        order, distances = order[rows], distances[rows]
        listed = distances[:, -1] > reach
        which, places = np.nonzero(
            (distances <= reach[:, None]) & listed[:, None] & self.mask(members)[order]
        )
        yield which, order[which, places]
        beyond = np.flatnonzero(~listed)
        for part in _parts(len(beyond), len(members)):
            some = beyond[part]
            which, places = np.nonzero(self._to_others(rows[some], members) <= reach[some, None])
            yield some[which], members[places]

    def mask(self, members: Ints) -> Bools:
        mask = np.zeros(len(self.matrix), dtype=bool)
        mask[members] = True
        return mask

    def _ranked(self, depth: int) -> tuple[Ints, Floats]:
        lists = self._lists
        if lists[0].shape[1] < depth:
            everyone = np.arange(len(self.matrix))
            depth = min(max(depth, 2 * lists[0].shape[1], _LEAST_DEPTH), len(everyone) - 1)
            self._lists = lists = self._scan(everyone, everyone, depth)
        return lists

    def _scan(self, rows: Ints, members: Ints, k: int) -> tuple[Ints, Floats]:
        order, distances = np.empty((len(rows), k), np.intp), np.empty((len(rows), k))
        for part in _parts(len(rows), len(self.matrix)):
            table = self._to_others(rows[part], members)
            places = smallest(table, k)
            order[part], distances[part] = members[places], np.take_along_axis(table, places, axis=1)
        return order, distances

    def _to_others(self, rows: Ints, members: Ints) -> Floats:
        table = self.matrix[rows] if len(members) == len(self.matrix) else cells(self.matrix, rows, members)
        places = np.minimum(np.searchsorted(members, rows), len(members) - 1)
        itself = np.flatnonzero(members[places] == rows)
        table[itself, places[itself]] = np.nan
        return table


def _parts(n_rows: int, n_columns: int) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // n_columns)
    return (slice(first, first + step) for first in range(0, n_rows, step))
