"""Exact distances between all pairs of bags, a tile at a time.

A float32 product screens the pairs of instances. Those that its error bound cannot rule out are measured
exactly, so no bit of the result depends on the tiles, the threads or the other bags. Ties defeat a screen,
so their two usual causes are dealt with first: see `repeats` and `lattice`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.core.bags import Bags
from milrun.core.threads import run_tasks
from milrun.distances.engine.blocks import Block, cut, strips, true_cells
from milrun.distances.engine.lattice import Lattice, lattice_of
from milrun.distances.engine.nearest import Direction, Screen, TooManyCandidates
from milrun.distances.engine.reduction import LARGEST, MEAN, SMALLEST, Reduction
from milrun.distances.engine.repeats import DistinctBlock, copy_ids
from milrun.distances.engine.screen import PlacedBlock, Placement, Precision, error_rate
from milrun.distances.exact import all_distances

TILE_ROWS = 792  # Rows that are a multiple of a large power of two collide in the cache.
_LONG_BAG = 32


def distance_matrices(
    left: Bags, right: Bags | None, reduction: Reduction, n_jobs: int
) -> tuple[Floats, Floats]:
    """Measure from left to right, and back. With no right, both results are the matrix among the left."""
    others = left if right is None else right
    forward = np.zeros((len(left), len(others)))
    if right is None:
        backward = forward
    else:
        backward = forward.T if reduction.symmetric else np.zeros((len(right), len(left)))
    if not forward.size:
        return forward, backward
    collections = (left,) if right is None else (left, right)
    lattice, tile_rows = lattice_of(*collections), _tile_rows(*collections)
    placement = lattice.placement if lattice else Placement.around(*collections)
    ids = None if lattice else copy_ids(*collections)
    placed = [
        _placed_blocks(bags, ids[k] if ids else None, placement, tile_rows, n_jobs)
        for k, bags in enumerate(collections)
    ]
    lefts, rights = placed[0], placed[-1]
    tiles = _Tiles(placement, lattice, reduction, Screen(tile_rows))

    def fill(strip: tuple[int, range]) -> None:
        ours = lefts[strip[0]]
        for theirs in (rights[index] for index in strip[1]):
            if ours is theirs and len(ours.block) == 1:
                continue
            there, back = tiles.measure(ours, theirs)
            forward[ours.block.positions[:, None], theirs.block.positions] = there
            if ours is not theirs and (right is None or not reduction.symmetric):
                backward[theirs.block.positions[:, None], ours.block.positions] = back

    run_tasks(fill, strips(len(lefts), None if right is None else len(rights)), n_jobs)
    return forward, backward


def _tile_rows(*collections: Bags) -> int:
    """Choose a larger tile for long bags, as it then has few pairs of bags to bear its fixed cost."""
    plenty = all(len(bags.instances) >= max(10 * TILE_ROWS, _LONG_BAG * len(bags)) for bags in collections)
    return 2 * TILE_ROWS if plenty else TILE_ROWS


def _placed_blocks(
    bags: Bags, ids: Ints | None, placement: Placement, tile_rows: int, n_jobs: int
) -> list[PlacedBlock]:
    # The margins assume a small error rate, which float32 loses at tens of thousands of features.
    precision: Precision = np.float32 if error_rate(bags.n_features, np.float32) < 0.005 else np.float64

    def place(block: Block) -> PlacedBlock:
        return placement.place(block if ids is None else DistinctBlock.of(block, ids), precision)

    return run_tasks(place, cut(bags, tile_rows), n_jobs)


@dataclass(frozen=True)
class _Tiles:
    placement: Placement
    lattice: Lattice | None
    reduction: Reduction
    screen: Screen

    def measure(self, left: PlacedBlock, right: PlacedBlock) -> tuple[Reals, Reals]:
        """Measure exactly from the left block's bags to the right's, and back."""
        ours, theirs, most_cells = left.block, right.block, 2 * self.screen.tile_rows**2
        if ours.n_instances == len(ours) and theirs.n_instances == len(theirs):
            distances = all_distances(ours.instances(), theirs.instances())
            return distances, distances.T
        if len(theirs) > 1 and ours.n_instances * len(theirs) > most_cells:
            return self._measure_by_halves(left, right)
        if len(ours) > 1 and theirs.n_instances * len(ours) > most_cells:
            return self._measure_by_halves(right, left)[::-1]
        if self.reduction.rank == SMALLEST and theirs.n_instances == len(theirs):
            return self.measure(right, left)[::-1]  # Towards single instances, a screen would shrink nothing.
        try:
            return self._measure_screened(left, right)
        except TooManyCandidates:
            finer = self.placement.place(ours, np.float64)
            return self._measure_screened(
                finer, finer if left is right else self.placement.place(theirs, np.float64)
            )

    def _measure_by_halves(self, huge: PlacedBlock, many: PlacedBlock) -> tuple[Reals, Reals]:
        """Measure a huge bag against each half of many bags, so that no table outgrows a tile."""
        block, middle = many.block, len(many.block) // 2
        row = block.starts[middle]
        first, second = (
            self.measure(huge, PlacedBlock(replace(block, positions=block.positions[bags]), many.table[rows]))
            for bags, rows in ((np.s_[:middle], np.s_[:row]), (np.s_[middle:], np.s_[row:]))
        )
        return np.hstack([first[0], second[0]]), np.vstack([first[1], second[1]])

    def _measure_screened(self, left: PlacedBlock, right: PlacedBlock) -> tuple[Reals, Reals]:
        """Screen, then measure. A block against itself, and the smallest distance, need one direction."""
        reduction = self.reduction
        ways = self.screen.directions(left, right, both=reduction.rank != SMALLEST and left is not right)
        if reduction.rank is MEAN:
            return reduction.combine([reduction.apply(way.source.block, self._exact(way)) for way in ways])
        # Once the estimates are combined, the direction that is plainly the smaller has nothing to measure.
        estimates = reduction.combine([reduction.apply(way.source.block, way.screened) for way in ways])
        if self.lattice:
            return self.lattice.distances(estimates[0]), self.lattice.distances(estimates[1])
        return reduction.combine([self._settle(way, estimates[k]) for k, way in enumerate(ways)])

    def _exact(self, way: Direction) -> Floats:
        return self.lattice.distances(way.screened) if self.lattice else way.exact_table()

    def _settle(self, way: Direction, estimate: Reals) -> Reals:
        """Find the exact ranked distances, from the instances whose screened value is near the estimate."""
        source, rank = way.source.block, self.reduction.rank
        margin = way.source.margin(estimate, np.minimum.outer(way.source.bag_slack, way.target.bag_slack))
        if rank == SMALLEST:
            wanted = way.screened <= source.spread(estimate + margin)
        else:
            wanted = not_below = way.screened >= source.spread(estimate - margin)
            if rank != LARGEST:
                wanted = not_below & (way.screened <= source.spread(estimate + margin))
        rows, bags = true_cells(wanted)
        distances = way.exact(rows, bags)
        if rank not in (SMALLEST, LARGEST):
            # The instances that were not measured only hold their places, below or above those that were.
            table = np.where(not_below, np.inf, 0.0)
            table[rows, bags] = distances
            return self.reduction.apply(source, table)
        settled = np.full(estimate.shape, np.inf if rank == SMALLEST else 0.0)
        extreme = np.minimum if rank == SMALLEST else np.maximum
        extreme.at(settled.reshape(-1), source.owners.take(rows) * estimate.shape[1] + bags, distances)
        return settled
