"""Each instance's nearest instance in each bag of another block: screened for all, exact for a few."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.distances.engine.blocks import Block, true_cells
from milrun.distances.engine.screen import PlacedBlock, TileBuffer
from milrun.distances.exact import paired_distances

# Reading a tile across its rows has a cost for each bag. For short bags it is cheaper to transpose the
# tile or, with few features, to multiply again.
_FEW_FEATURES = 24
_SHORT_BAG, _LONG_BAG = 12, 48


class TooManyCandidates(Exception):
    """float32 left so many candidates that screening again in float64 is cheaper than measuring them."""


@dataclass(frozen=True, eq=False)
class Direction:
    """From the instances of one block to the bags of another."""

    source: PlacedBlock
    target: PlacedBlock
    screened: Reals  # (source rows, target bags): about the squared distance to the bag's nearest instance.
    tile: Reals | None  # (target rows, source rows), unless that is too large to hold.
    tile_rows: int
    buffer: TileBuffer  # Where there is no `tile`, for computing its pieces again.

    def exact(self, rows: Ints, bags: Ints) -> Floats:
        """Measure from each of these source rows to the nearest instance of its target bag."""
        copies = self.target.block.holds_copies_of(self.source.block)
        if copies is None:
            return self._exact(rows, bags)
        nearest, apart = np.zeros(len(rows)), np.flatnonzero(~copies.take(rows * copies.shape[1] + bags))
        nearest[apart] = self._exact(rows[apart], bags[apart])
        return nearest

    def exact_table(self) -> Floats:
        """Give all of `screened` as exact distances."""
        limits = self.screened + self.source.margin(self.screened, self.source.slack[:, None])
        copies = self.target.block.holds_copies_of(self.source.block)
        if copies is None:
            return self._exact_within(limits)
        return np.where(copies, 0.0, self._exact_within(np.where(copies, -np.inf, limits)))

    def _exact(self, rows: Ints, bags: Ints) -> Floats:
        screened = self.screened.take(rows * self.screened.shape[1] + bags)
        limits = screened + self.source.margin(screened, self.source.slack.take(rows))
        if self.tile is None or len(rows) == self.screened.size:
            table = np.full(self.screened.shape, -np.inf, limits.dtype)
            table[rows, bags] = limits
            return self._exact_within(table)[rows, bags]
        asked, others = self._candidates(self.tile, rows, bags, limits)
        self._check_crowding(len(asked), self.tile.size, len(self.source.block) * len(self.target.block))
        distances = self._measure(rows.take(asked), others)
        nearest = np.full(len(rows), np.inf)
        np.minimum.at(nearest, asked, distances)
        return nearest

    def _exact_within(self, limits: Reals) -> Floats:
        """Measure the pairs whose products are within the limits. An entry that has none is infinite."""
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
        """List the rows of `bags[i]` within `limits[i]` of `rows[i]`, as pairs (i, target row)."""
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
                yield rows, piece, self.buffer.products(self.target.table[piece], partners)

    def _check_crowding(self, candidates: int, products: int, answers: int) -> None:
        """Give up if candidates far outnumber the answers. Measuring one costs about 32 products."""
        if self.screened.dtype == np.float32 and candidates > 2 * answers + products // 32 + 1000:
            raise TooManyCandidates

    def _measure(self, rows: Ints, others: Ints) -> Floats:
        source, target = self.source.block, self.target.block
        return paired_distances(
            source.bags.instances, source.rows.take(rows), target.bags.instances, target.rows.take(others)
        )


class Screen(threading.local):
    """Multiplies blocks. What it returns holds until the same thread calls it again."""

    def __init__(self, tile_rows: int) -> None:
        self.tile_rows, self._forward, self._backward = tile_rows, TileBuffer(), TileBuffer()
        self._last: tuple[PlacedBlock, Reals] | None = None  # A left block and its partners.

    def directions(self, left: PlacedBlock, right: PlacedBlock, both: bool) -> list[Direction]:
        """Screen from left to right and, if `both`, back."""
        if len(left.table) * len(right.table) > 2 * self.tile_rows**2:
            return self._in_pieces(left, right, both)
        if self._last is None or self._last[0] is not left:
            self._last = left, left.partners()
        partners = self._last[1]
        tile = self._forward.products(right.table, partners)
        forward = self._direction(left, right, _minima(right.block, tile), tile)
        if not both:
            return [forward]
        few_features = partners.shape[1] <= _FEW_FEATURES
        if len(left.table) >= len(left.block) * (_LONG_BAG if few_features else _SHORT_BAG):
            tile = tile.T
        elif few_features:
            tile = self._backward.products(partners, right.table)
        else:
            tile = self._backward.copy(tile.T)
        return [forward, self._direction(right, left, _minima(left.block, tile), tile)]

    def _in_pieces(self, left: PlacedBlock, right: PlacedBlock, both: bool) -> list[Direction]:
        forward = np.full((len(left.table), len(right.block)), np.inf, left.table.dtype)
        backward = np.full((len(right.table), len(left.block) if both else 0), np.inf, left.table.dtype)
        for ours in left.block.pieces(self.tile_rows):
            partners = left.partners(ours)
            for theirs in right.block.pieces(self.tile_rows):
                tile = self._forward.products(right.table[theirs], partners)
                np.minimum(forward[ours], _minima(right.block, tile), out=forward[ours])
                if both:
                    np.minimum(backward[theirs], _minima(left.block, tile.T), out=backward[theirs])
        directions = [self._direction(left, right, forward, None)]
        return [*directions, self._direction(right, left, backward, None)] if both else directions

    def _direction(
        self, source: PlacedBlock, target: PlacedBlock, screened: Reals, tile: Reals | None
    ) -> Direction:
        return Direction(source, target, screened, tile, self.tile_rows, self._forward)


def _minima(target: Block, tile: Reals) -> Reals:
    """Give each target bag's smallest product, shape (source rows, target bags).

    The bits are compared as integers, which NumPy does up to five times faster. That reverses the order
    among negative products, but each of those is zero to within its error.
    """
    bits = tile.view(f"i{tile.itemsize}")
    return np.ascontiguousarray(target.reduce(np.minimum, bits).T).view(tile.dtype)
