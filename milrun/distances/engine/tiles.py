"""Exact distances between all pairs of bags, a tile at a time.

A float32 product screens the pairs of instances. Those that its error bound cannot rule out are measured
exactly, so no bit of the result depends on the tiles, the threads or the other bags.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Reals
from milrun.core.bags import Bags
from milrun.core.threads import run_tasks
from milrun.distances.engine.blocks import Block, cut, strips, true_cells
from milrun.distances.engine.nearest import Nearest, TooCoarse, screen
from milrun.distances.engine.screen import Frame, Points, Precision, error_rate
from milrun.distances.exact import all_distances

TILE_ROWS = 792  # Rows that are a multiple of a large power of two collide in the cache.
_LONG_BAG = 32


@dataclass(frozen=True)
class Rule:
    """How the distances from a bag's instances to their nearest in another bag become one number."""

    rank: int | None  # The k-th smallest, the largest for -1, or the mean for None.
    symmetric: bool = True  # Then the larger of two ranked directions, or the average of two means.

    def summarise(self, source: Block, nearest: Reals) -> Reals:
        if self.rank in (1, -1):
            return source.reduce(np.minimum if self.rank == 1 else np.maximum, nearest)
        summary = np.empty((len(source), nearest.shape[1]), nearest.dtype)
        for bags, run in source.by_size(nearest):
            # Along a contiguous axis, a mean has the bits of the mean of that one bag's vector.
            values = run.transpose(0, 2, 1).copy()
            if self.rank is None:
                summary[bags] = values.mean(axis=2)
            else:
                values.sort(axis=2)
                summary[bags] = values[:, :, min(self.rank, values.shape[2]) - 1]
        return summary


def distance_matrices(left: Bags, right: Bags | None, rule: Rule, n_jobs: int) -> tuple[Floats, Floats]:
    """Left to right, and right to left. With no right, both are the matrix among the left."""
    others = left if right is None else right
    forward = np.zeros((len(left), len(others)))
    if right is None:
        backward = forward
    else:
        backward = forward.T if rule.symmetric else np.zeros((len(right), len(left)))
    if not forward.size:
        return forward, backward
    tiles = _Tiles(Frame.around(left, others), rule, _tile_rows(left, others))
    lefts = tiles.place_all(left, n_jobs)
    rights = lefts if right is None else tiles.place_all(right, n_jobs)

    def fill(strip: tuple[int, range]) -> None:
        ours = lefts[strip[0]]
        partners = ours.partners() if len(ours.table) <= 2 * tiles.rows else None
        for theirs in (rights[index] for index in strip[1]):
            if ours is theirs and len(ours.block) == 1:
                continue
            there, back = tiles.measure(ours, theirs, partners)
            forward[ours.block.positions[:, None], theirs.block.positions] = there
            if ours is not theirs and (right is None or not rule.symmetric):
                backward[theirs.block.positions[:, None], ours.block.positions] = back

    run_tasks(fill, strips(len(lefts), None if right is None else len(rights)), n_jobs)
    return forward, backward


def _tile_rows(*collections: Bags) -> int:
    """Long bags leave a tile few pairs to settle, so larger tiles spread its fixed cost better."""
    plenty = all(len(bags.instances) >= max(10 * TILE_ROWS, _LONG_BAG * len(bags)) for bags in collections)
    return 2 * TILE_ROWS if plenty else TILE_ROWS


@dataclass(frozen=True)
class _Tiles:
    frame: Frame
    rule: Rule
    rows: int

    def place_all(self, bags: Bags, n_jobs: int) -> list[Points]:
        # The margins assume a small error rate, which float32 loses at tens of thousands of features.
        precision: Precision = np.float32 if error_rate(bags.n_features, np.float32) < 0.005 else np.float64
        return run_tasks(lambda block: self.frame.place(block, precision), cut(bags, self.rows), n_jobs)

    def measure(self, left: Points, right: Points, partners: Reals | None = None) -> tuple[Floats, Floats]:
        if len(left.table) == len(left.block) and len(right.table) == len(right.block):
            distances = all_distances(left.block.instances(), right.block.instances())
            return distances, distances.T
        if len(right.block) > 1 and len(left.table) * len(right.block) > 2 * self.rows**2:
            return self._measure_by_halves(left, right)
        if len(left.block) > 1 and len(right.table) * len(left.block) > 2 * self.rows**2:
            return self._measure_by_halves(right, left)[::-1]
        if self.rule.rank == 1 and len(right.table) == len(right.block):
            return self.measure(right, left)[::-1]
        try:
            return self._measure_screened(left, right, partners)
        except TooCoarse:
            ours = self.frame.place(left.block, np.float64)
            theirs = ours if left is right else self.frame.place(right.block, np.float64)
            return self._measure_screened(ours, theirs, None)

    def _measure_by_halves(self, huge: Points, many: Points) -> tuple[Floats, Floats]:
        """Keeps the table of a huge bag's instances against many bags as small as a tile."""
        middle = len(many.block) // 2
        row = many.block.starts[middle]
        first, second = (
            self.measure(huge, Points(Block(many.block.bags, many.block.positions[bags]), many.table[rows]))
            for bags, rows in ((np.s_[:middle], np.s_[:row]), (np.s_[middle:], np.s_[row:]))
        )
        return np.hstack([first[0], second[0]]), np.vstack([first[1], second[1]])

    def _measure_screened(self, left: Points, right: Points, partners: Reals | None) -> tuple[Floats, Floats]:
        """A block against itself, and the smallest distance, need one direction only."""
        rule = self.rule
        directions = screen(left, right, partners, rule.rank != 1 and left is not right, self.rows)
        if rule.rank is None:
            means = [rule.summarise(way.source.block, way.exact_table()) for way in directions]
            average = (means[0] + means[-1].T) / 2
            return average, average.T
        estimates = [rule.summarise(way.source.block, way.screened) for way in directions]
        joined = rule.symmetric and rule.rank != 1
        if joined:
            # The direction that is plainly the smaller then has nothing to measure.
            larger = np.maximum(estimates[0], estimates[-1].T)
            estimates = [larger, larger.T]
        exact = [self._settle(way, estimate) for way, estimate in zip(directions, estimates, strict=False)]
        if not rule.symmetric:
            return exact[0], exact[-1]
        distances = np.maximum(exact[0], exact[-1].T) if joined else exact[0]
        return distances, distances.T

    def _settle(self, way: Nearest, estimate: Reals) -> Floats:
        """The exact ranked distances, from the instances whose screened value is close to the estimate."""
        source, rank = way.source.block, self.rule.rank
        margin = way.source.margin(estimate, np.minimum.outer(way.source.bag_slack, way.target.bag_slack))
        if rank == 1:
            wanted = way.screened <= source.spread(estimate + margin)
        else:
            wanted = not_below = way.screened >= source.spread(estimate - margin)
            if rank != -1:
                wanted = not_below & (way.screened <= source.spread(estimate + margin))
        rows, bags = true_cells(wanted)
        distances = way.exact(rows, bags)
        if rank not in (1, -1):
            table = np.where(not_below, np.inf, 0.0)
            table[rows, bags] = distances
            return np.asarray(self.rule.summarise(source, table), np.float64)
        settled = np.full(estimate.shape, np.inf if rank == 1 else 0.0)
        extreme = np.minimum if rank == 1 else np.maximum
        extreme.at(settled.reshape(-1), source.owners.take(rows) * estimate.shape[1] + bags, distances)
        return settled
