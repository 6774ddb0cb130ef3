"""Kernels between bags, on the same tiles as the distances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import frexp, isfinite
from typing import Literal, get_args

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.core.bags import Bags
from milrun.core.errors import UserError, suggest
from milrun.core.state import saved
from milrun.core.threads import run_tasks
from milrun.distances.engine.blocks import Block, central_point, cut, strips
from milrun.distances.engine.screen import PlacedBlock, Placement, TileBuffer
from milrun.distances.exact import all_distances

Weighting = Literal["uniform", "migraph"]

TILE_ROWS = 320
_LARGEST_EXPONENT = 600  # Far enough above underflow that no slow subnormal number arises.
_WORST_ERROR = 1e-7  # In an exponent, by the product's bound. The usual error is 10,000 times smaller.


@saved
@dataclass(frozen=True)
class RbfSetKernel:
    """The weighted sum of exp(-gamma |a - b|^2) over two bags' instances, normalised to a unit diagonal.

    Results have shape (gammas, bags, bags). Their bits do not depend on the threads, but the last few do
    depend on the other bags. A gamma that is 2, 4, 8 or 16 times the next smaller one is nearly free.
    """

    gammas: tuple[float, ...]
    weighting: Weighting = "uniform"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gammas", tuple(map(float, self.gammas)))
        if not self.gammas or not all(gamma > 0 and isfinite(gamma) for gamma in self.gammas):
            raise UserError(f"The kernel's gammas are {self.gammas}; give one or more positive numbers.")
        if self.weighting not in (names := get_args(Weighting)):
            raise UserError(f"There is no weighting '{self.weighting}'. {suggest(self.weighting, names)}")

    def within(self, bags: Bags, n_jobs: int = 1) -> Floats:
        blocks = self._prepare(bags, Placement(central_point(bags)), n_jobs)
        matrix = np.empty((len(self.gammas), len(bags), len(bags)))
        buffers = TileBuffer(), TileBuffer()

        def fill(strip: tuple[int, range]) -> None:
            ours = blocks[strip[0]]
            for theirs in (blocks[index] for index in strip[1]):
                sums = self._sums(ours, theirs, buffers)
                if ours is theirs:
                    sums = (sums + sums.mT) / 2
                matrix[:, ours.positions[:, None], theirs.positions] = sums
                matrix[:, theirs.positions[:, None], ours.positions] = sums.mT

        run_tasks(fill, strips(len(blocks), None), n_jobs)
        diagonal = matrix.diagonal(axis1=1, axis2=2).copy()
        return _normalised(matrix, diagonal, diagonal)

    def between(self, left: Bags, right: Bags, n_jobs: int = 1) -> tuple[Floats, Floats]:
        placement = Placement(central_point(left, right))
        lefts, rights = self._prepare(left, placement, n_jobs), self._prepare(right, placement, n_jobs)
        matrix = np.empty((len(self.gammas), len(left), len(right)))
        buffers = TileBuffer(), TileBuffer()

        def fill(strip: tuple[int, range]) -> None:
            ours = lefts[strip[0]]
            for theirs in (rights[index] for index in strip[1]):
                matrix[:, ours.positions[:, None], theirs.positions] = self._sums(ours, theirs, buffers)

        run_tasks(fill, strips(len(lefts), len(rights)), n_jobs)
        _normalised(matrix, self._self_similarities(lefts, n_jobs), self._self_similarities(rights, n_jobs))
        return matrix, matrix.mT

    def _prepare(self, bags: Bags, placement: Placement, n_jobs: int) -> list[_WeightedBlock]:
        def prepare(block: Block) -> _WeightedBlock:
            weights = migraph_weights(block) if self.weighting == "migraph" else np.ones(len(block.rows))
            return _WeightedBlock(placement.place(block, np.float64), weights)

        return run_tasks(prepare, cut(bags, TILE_ROWS), n_jobs)

    def _self_similarities(self, blocks: list[_WeightedBlock], n_jobs: int) -> Floats:
        buffers = TileBuffer(), TileBuffer()

        def with_itself(block: _WeightedBlock) -> Floats:
            return self._sums(block, block, buffers).diagonal(0, 1, 2).copy()

        sums = run_tasks(with_itself, blocks, n_jobs)
        return np.hstack(sums)[:, np.argsort(np.concatenate([block.positions for block in blocks]))]

    def _sums(
        self, left: _WeightedBlock, right: _WeightedBlock, buffers: tuple[TileBuffer, TileBuffer]
    ) -> Floats:
        sums = np.zeros((len(self.gammas), len(left.positions), len(right.positions)))
        ours, theirs = left.placed, right.placed
        trusted = max(ours.slack.max(), theirs.slack.max()) * max(self.gammas) < _WORST_ERROR
        for rows in ours.block.pieces(TILE_ROWS):
            partners = ours.partners(rows)
            for others in theirs.block.pieces(TILE_ROWS):
                if trusted:
                    squares = buffers[0].products(theirs.table[others], partners)
                else:
                    squares = all_distances(theirs.block.instances(others), ours.block.instances(rows)) ** 2
                for layer, values in self._exponentials(squares, buffers[1]):
                    by_bag = right.add_rows(values, others) * left.weights[rows]
                    sums[layer] += np.add.reduceat(by_bag, ours.block.starts, axis=1).T
        return sums

    def _exponentials(self, squares: Reals, buffer: TileBuffer) -> Iterator[tuple[int, Reals]]:
        """Yield each gamma's index and exp(-gamma * squares), in one reused array."""
        values, largest, previous = buffer.table(squares.shape, squares.dtype), squares.max(), 0.0
        for layer in np.argsort(self.gammas).tolist():
            gamma = self.gammas[layer]
            fraction, power = frexp(gamma / previous) if previous else (0, 0)
            underflows = gamma * largest > _LARGEST_EXPONENT
            # For 2, 4, 8 or 16 times the last gamma, squaring the last values is cheaper than exp.
            if fraction == 0.5 and power <= 5 and not underflows:
                for _ in range(power - 1):
                    np.square(values, out=values)
            else:
                np.multiply(squares, -gamma, out=values)
                if underflows:
                    np.maximum(values, -_LARGEST_EXPONENT, out=values)
                np.exp(values, out=values)
            previous = gamma
            yield layer, values


@dataclass(frozen=True, eq=False)
class _WeightedBlock:
    placed: PlacedBlock
    weights: Floats

    @property
    def positions(self) -> Ints:
        return self.placed.block.positions

    def add_rows(self, table: Reals, piece: slice) -> Floats:
        """Give each bag's weighted sum of its rows."""
        block = self.placed.block
        if len(block) == 1:
            return self.weights[None, piece] @ table
        sums = np.empty((len(block), table.shape[1]))
        for bags, rows, size in block.runs:
            run = table[rows].reshape(-1, size, table.shape[1])
            np.matmul(self.weights[rows].reshape(-1, 1, size), run, out=sums[bags, None])
        return sums


def migraph_weights(block: Block) -> Floats:
    """Weigh each instance by one over the count of its bag's that lie within the mean squared distance.

    It counts itself, and the mean is over all size^2 ordered pairs, as in Zhou, Sun and Li's miGraph.
    """
    counts = []
    for _, run in block.by_size(block.instances()):
        run -= run[:, :1].copy()  # Exact for equal values, however large, as subtracting the mean is not.
        run -= run.mean(axis=1, keepdims=True)
        run /= np.maximum(np.abs(run).max(axis=(1, 2), keepdims=True), np.finfo(float).tiny)
        halves = np.einsum("bif,bif->bi", run, run) / 2
        # On a lattice a pair can lie exactly at the mean; rounding must not decide whether it counts.
        reach = 2 * halves.mean(axis=1, keepdims=True) * (1 + 1e-9)
        near = np.zeros(halves.shape)
        pieces = block.pieces(TILE_ROWS) if len(block) == 1 else [slice(None)]
        for rows in pieces:
            for others in pieces:
                products = run[:, rows] @ run[:, others].mT
                products -= halves[:, None, others]
                near[:, rows] += np.count_nonzero(products >= (halves[:, rows] - reach)[..., None], axis=2)
        counts.append(near.ravel())
    return 1 / np.concatenate(counts)


def _normalised(sums: Floats, left_diagonal: Floats, right_diagonal: Floats) -> Floats:
    """Normalise in place, a few rows at a time, so that no second matrix is held."""
    for first in range(0, sums.shape[1], 64):
        rows = slice(first, first + 64)
        sums[:, rows] /= np.sqrt(left_diagonal[:, rows, None] * right_diagonal[:, None])
    return sums
