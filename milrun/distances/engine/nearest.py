"""Each instance's nearest instance in each bag of another block: screened for all, exact for a few."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.distances.engine.blocks import Block, true_cells
from milrun.distances.engine.screen import Points
from milrun.distances.exact import paired_distances

# Reading a tile across its rows has a cost for each bag. For short bags it is cheaper to transpose the
# tile or, with few features, to multiply again.
_FEW_FEATURES = 24
_SHORT_BAG, _LONG_BAG = 12, 48


class TooCoarse(Exception):
    """float32 left so many candidates that screening again in float64 is cheaper than measuring them."""


@dataclass(frozen=True, eq=False)
class Nearest:
    """One direction between two blocks."""

    source: Points
    target: Points
    screened: Reals  # (source rows, target bags): about the squared distance to the bag's nearest instance.
    tile: Reals | None  # (target rows, source rows), unless that is too large to hold.
    tile_rows: int

    def exact(self, rows: Ints, bags: Ints) -> Floats:
        """The distance from each of these source rows to the nearest instance of its target bag."""
        screened = self.screened.take(rows * self.screened.shape[1] + bags)
        limits = screened + self.source.margin(screened, self.source.slack.take(rows))
        if self.tile is None or len(rows) == self.screened.size:
            table = np.full(self.screened.shape, -np.inf, limits.dtype)
            table[rows, bags] = limits
            return self.exact_table(table)[rows, bags]
        asked, others = self._candidates(self.tile, rows, bags, limits)
        self._check_crowding(len(asked), self.tile.size, len(self.source.block) * len(self.target.block))
        distances = self._measure(rows.take(asked), others)
        nearest = np.full(len(rows), np.inf)
        np.minimum.at(nearest, asked, distances)
        return nearest

    def exact_table(self, limits: Reals | None = None) -> Floats:
        """All of `screened` as exact distances, or only where the limit on the products is finite."""
        if limits is None:
            limits = self.screened + self.source.margin(self.screened, self.source.slack[:, None])
        target = self.target.block
        nearest = np.full(limits.shape, np.inf)
        for rows, piece, tile in self._tiles(np.flatnonzero((limits > -np.inf).any(axis=1))):
            if tile.flags.c_contiguous:
                close = tile <= target.spread(np.ascontiguousarray(limits[rows].T))
                others, ours = true_cells(close)
            else:
                close = np.repeat(limits[rows], target.sizes, axis=1) >= tile.T
                ours, others = true_cells(close)
            self._check_crowding(len(ours), tile.size, len(rows) * len(target))
            ours, others = rows[ours], others + piece.start
            cells = ours * len(target) + target.owners[others]
            np.minimum.at(nearest.reshape(-1), cells, self._measure(ours, others))
        return nearest

    def _candidates(self, tile: Reals, rows: Ints, bags: Ints, limits: Reals) -> tuple[Ints, Ints]:
        """Each pair of a question and a row of its bag whose product is within the question's limit."""
        target, products = self.target.block, tile.ravel("K")
        down, across = (stride // tile.itemsize for stride in tile.strides)
        if len(target.runs) == 1:
            size = target.runs[0][2]
            firsts = bags * size
            cells = (firsts * down + rows * across)[None] + (np.arange(size) * down)[:, None]
            steps, asked = true_cells(products.take(cells) <= limits)
            return asked, firsts.take(asked) + steps
        sizes = target.sizes[bags]
        asked = np.repeat(np.arange(len(rows)), sizes)
        others = np.arange(len(asked)) + (target.starts[bags] - np.cumsum(sizes) + sizes).take(asked)
        close = np.flatnonzero(
            products.take(others * down + (rows * across).take(asked)) <= limits.take(asked)
        )
        return asked.take(close), others.take(close)

    def _tiles(self, wanted: Ints) -> Iterator[tuple[Ints, slice, Reals]]:
        if self.tile is not None:
            yield np.arange(len(self.screened)), slice(0, len(self.tile)), self.tile
            return
        for first in range(0, len(wanted), self.tile_rows):
            rows = wanted[first : first + self.tile_rows]
            partners = self.source.partners(rows)
            for piece in self.target.block.pieces(self.tile_rows):
                yield rows, piece, self.target.table[piece] @ partners.T

    def _check_crowding(self, candidates: int, products: int, answers: int) -> None:
        if self.screened.dtype == np.float32 and candidates > 2 * answers + products // 32 + 1000:
            raise TooCoarse

    def _measure(self, rows: Ints, others: Ints) -> Floats:
        source, target = self.source.block, self.target.block
        return paired_distances(
            source.bags.instances, source.rows.take(rows), target.bags.instances, target.rows.take(others)
        )


def screen(left: Points, right: Points, partners: Reals | None, both: bool, tile_rows: int) -> list[Nearest]:
    """From left to right and, if `both`, back. `partners` are the left's, if the caller keeps them."""
    if len(left.table) * len(right.table) > 2 * tile_rows**2:
        return _screen_in_pieces(left, right, both, tile_rows)
    partners = left.partners() if partners is None else partners
    tile = right.table @ partners.T
    directions = [Nearest(left, right, _minima(right.block, tile), tile, tile_rows)]
    if both:
        few_features = partners.shape[1] <= _FEW_FEATURES
        if len(left.table) >= len(left.block) * (_LONG_BAG if few_features else _SHORT_BAG):
            tile = tile.T
        else:
            tile = partners @ right.table.T if few_features else np.ascontiguousarray(tile.T)
        directions.append(Nearest(right, left, _minima(left.block, tile), tile, tile_rows))
    return directions


def _screen_in_pieces(left: Points, right: Points, both: bool, tile_rows: int) -> list[Nearest]:
    forward = np.full((len(left.table), len(right.block)), np.inf, left.table.dtype)
    backward = np.full((len(right.table), len(left.block) if both else 0), np.inf, left.table.dtype)
    for ours in left.block.pieces(tile_rows):
        partners = left.partners(ours)
        for theirs in right.block.pieces(tile_rows):
            tile = right.table[theirs] @ partners.T
            np.minimum(forward[ours], _minima(right.block, tile), out=forward[ours])
            if both:
                np.minimum(backward[theirs], _minima(left.block, tile.T), out=backward[theirs])
    directions = [
        Nearest(left, right, forward, None, tile_rows),
        Nearest(right, left, backward, None, tile_rows),
    ]
    return directions[: 1 + both]


def _minima(target: Block, tile: Reals) -> Reals:
    """Compares the products' bits as integers, which NumPy does up to five times faster.

    That reverses the order among negative products, but each of those is zero to within its error.
    """
    bits = tile.view(f"i{tile.itemsize}")
    return np.ascontiguousarray(target.reduce(np.minimum, bits).T).view(tile.dtype)
