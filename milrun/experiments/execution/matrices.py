"""Bag-by-bag matrices in parts that are cached by content, resumed, and spread over a cluster."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags, BagSource
from milrun.core.cache import Cache, cache_key
from milrun.core.progress import progress
from milrun.core.version import __version__
from milrun.distances.measures import Measure
from milrun.experiments.execution.executors import Executor, InProcess

BLOCK_INSTANCES = 12_288  # A part then takes seconds: little to lose, and far more than it costs to send.
Part = tuple[range, range]


def blocks_of(bags: BagSource) -> list[range]:
    """Cut the bags into blocks. These depend on the data alone, so every executor computes the same parts."""
    count = -(-bags.n_instances // BLOCK_INSTANCES)
    offsets = np.append(bags.starts, bags.n_instances)
    edges = np.unique(np.searchsorted(offsets, np.linspace(0, bags.n_instances, count + 1)))
    return [range(start, stop) for start, stop in pairwise(edges.tolist())]


@dataclass(frozen=True)
class MatrixMaker:
    """Computes the matrices that a `Corpus` asks for, or takes their parts from the cache."""

    cache: Cache | None
    n_jobs: int = 1
    cluster: Executor | None = None

    def __call__(self, bags: Bags, measure: Measure) -> Floats:
        blocks = {block: bags.span(block.start, block.stop) for block in blocks_of(bags)}
        parts = list(combinations_with_replacement(blocks, 2))
        matrix = _Assembly(len(bags))

        def key(part: Part) -> str:
            return cache_key("matrix", __version__, bags.digest, measure, part)

        missing = []
        for part in parts:
            if self.cache is None or (values := self.cache.get(key(part))) is None:
                missing.append(part)
            else:
                matrix.place(part, values)
        executor, threads = (InProcess(), self.n_jobs) if self.cluster is None else (self.cluster, 1)
        calls = [(blocks[part[0]], blocks[part[1]], (measure, part, threads)) for part in missing]
        with progress(len(missing), "distances", "part") as advance:
            for position, values in executor.map(_compute, calls):
                if self.cache is not None:
                    self.cache.put(key(missing[position]), values)
                matrix.place(missing[position], values)
                advance(1)
        return matrix.values


def _compute(left: Bags, right: Bags, details: tuple[Measure, Part, int]) -> Floats:
    """Compute a part. One off the diagonal comes with its mirror image, transposed, unless they are equal."""
    measure, (rows, columns), threads = details
    if rows == columns:
        return measure.within(left, threads)
    forth, back = measure.between(left, right, threads)
    back = back.swapaxes(-1, -2)
    return forth[None] if np.array_equal(forth, back) else np.stack([forth, back])


class _Assembly:
    """A matrix that is filled part by part. The first part shows whether it has further axes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.values: Floats = np.empty(0)

    def place(self, part: Part, values: Floats) -> None:
        rows, columns = (slice(block.start, block.stop) for block in part)
        forth, back = (values, None) if rows == columns else (values[0], values[-1].swapaxes(-1, -2))
        if not self.values.size:
            self.values = np.empty((*forth.shape[:-2], self.size, self.size))
        self.values[..., rows, columns] = forth
        if back is not None:
            self.values[..., columns, rows] = back
