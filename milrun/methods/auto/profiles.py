"""A bag as a row of numbers, from all its instances, at a cost linear in their number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.methods.trees.bag_summary import summary_table

DIRECTIONS = 1000  # Of each kind.
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Profiler:
    """How far a bag reaches along many directions shows one odd instance, however many others it has."""

    centre: Floats
    directions: dict[str, Floats]

    @classmethod
    def learn(cls, instances: Floats, rng: np.random.Generator) -> Profiler:
        first, second = instances[rng.integers(len(instances), size=(2, DIRECTIONS))]
        kinds = {"random": rng.normal(size=first.shape), "instance-to-instance": first - second}
        return cls(instances.mean(axis=0), {kind: _unit_rows(rows) for kind, rows in kinds.items()})

    def profiles(self, bags: Bags) -> dict[str, Floats]:
        return {"feature summaries": summary_table(bags.summaries)} | {
            f"reach along {kind} directions": self._reach(bags, directions)
            for kind, directions in self.directions.items()
        }

    def _reach(self, bags: Bags, directions: Floats) -> Floats:
        reach = np.full((len(bags), len(directions)), -np.inf)
        for first in range(0, len(bags.instances), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            owners, starts = np.unique(bags.owners[rows], return_index=True)
            farthest = np.maximum.reduceat(
                directions @ (bags.instances[rows] - self.centre).T, starts, axis=1
            )
            reach[owners] = np.maximum(reach[owners], farthest.T)
        return reach


def _unit_rows(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
