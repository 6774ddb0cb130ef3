"""The matrices that a corpus keeps in memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from milrun.core.arrays import Floats
from milrun.core.resources import memory_budget
from milrun.distances.measures import Distance, Measure
from milrun.distances.neighbours.ranking import NeighbourOrder
from milrun.distances.scaling import Scale

SMALL_BYTES = 128 * 10**6
SCALES_PER_KIND = 5  # One for each scaling that a fold can ask for, and one to spare.


@dataclass(frozen=True, eq=False)
class KeptMatrix:
    scale: Scale
    measure: Measure
    matrix: Floats

    @cached_property
    def ranking(self) -> NeighbourOrder:
        return NeighbourOrder(self.matrix)

    @property
    def kind(self) -> object:
        """Kernels count as one kind, since their widths can differ in every fold."""
        return self.measure if isinstance(self.measure, Distance) else type(self.measure)


class KeptMatrices:
    """Keeps the most recently used, within half the budget. Beyond SMALL_BYTES, only a few of each kind."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, Measure], KeptMatrix] = {}  # The least recently used first.

    def get(self, scale: Scale, measure: Measure) -> KeptMatrix | None:
        kept = self._kept.pop((scale.key, measure), None)
        if kept is not None:
            self._kept[scale.key, measure] = kept
        return kept

    def recent(self, measure: Measure) -> list[KeptMatrix]:
        return [kept for kept in list(self._kept.values()) if kept.measure == measure][-SCALES_PER_KIND:]

    def add(self, kept: KeptMatrix) -> None:
        self._kept[kept.scale.key, kept.measure] = kept

    def make_room(self, n_bytes: int) -> None:
        """Drop old matrices before a new one of this size is computed, so that both are never held."""
        limit, kinds = memory_budget() // 2, Counter[object]()
        for key, kept in reversed(list(self._kept.items())):
            kinds[kept.kind] += 1
            total = n_bytes + kept.matrix.nbytes
            if total > limit or (total > SMALL_BYTES and kinds[kept.kind] >= SCALES_PER_KIND):
                self._kept.pop(key, None)
            else:
                n_bytes = total
