"""The matrices that a pool keeps in memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from milrun.core.arrays import Floats
from milrun.core.resources import memory_budget
from milrun.distances.measures import Distance, Measure
from milrun.distances.neighbours.ranking import Ranking
from milrun.distances.scaling import Scale

SMALL_BYTES = 128 * 10**6
SCALES_PER_KIND = 5  # One for each scaling that a fold can ask for, and one to spare.


@dataclass(frozen=True, eq=False)
class Held:
    scale: Scale
    measure: Measure
    matrix: Floats

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.matrix)

    @property
    def kind(self) -> object:
        """Kernels count as one kind, since their widths can differ in every fold."""
        return self.measure if isinstance(self.measure, Distance) else type(self.measure)


class HeldMatrices:
    """The most recently used: all that fit in SMALL_BYTES, or else a few of each kind, in half the budget."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, Measure], Held] = {}  # The least recently used first.

    def get(self, scale: Scale, measure: Measure) -> Held | None:
        held = self._held.pop((scale.key, measure), None)
        if held is not None:
            self._held[scale.key, measure] = held
        return held

    def recent(self, measure: Measure) -> list[Held]:
        return [held for held in list(self._held.values()) if held.measure == measure][-SCALES_PER_KIND:]

    def add(self, held: Held) -> None:
        self._held[held.scale.key, held.measure] = held

    def make_room(self, n_bytes: int) -> None:
        """Call it before computing a matrix, so that the old are gone by the time the new one is filled."""
        limit, kinds = memory_budget() // 2, Counter[object]()
        for key, held in reversed(list(self._held.items())):
            kinds[held.kind] += 1
            total = n_bytes + held.matrix.nbytes
            if total > limit or (total > SMALL_BYTES and kinds[held.kind] >= SCALES_PER_KIND):
                self._held.pop(key, None)
            else:
                n_bytes = total
