"""The measures between two bags."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, Protocol, get_args

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.errors import UserError, suggest
from milrun.core.state import saved
from milrun.distances.engine.reduction import LARGEST, MEAN, SMALLEST, Reduction
from milrun.distances.engine.tiles import distance_matrices
from milrun.distances.exact import all_distances

DistanceName = Literal["min-hausdorff", "directed-hausdorff", "max-hausdorff", "ranked-hausdorff", "mean-min"]


def takes_rank(name: str) -> bool:
    return name == "ranked-hausdorff"


class Measure(Protocol):
    """A hashable, picklable recipe whose `repr` identifies it. Results have shape (..., bags, bags)."""

    def within(self, bags: Bags, n_jobs: int = 1) -> Floats: ...

    def between(self, left: Bags, right: Bags, n_jobs: int = 1) -> tuple[Floats, Floats]:
        """Measure from each left bag to each right bag, and from each right bag to each left bag."""


@saved
@dataclass(frozen=True)
class Distance:
    """A distance between bags. Its bits depend on the two bags alone."""

    name: DistanceName = "min-hausdorff"
    rank: int | None = None

    def __post_init__(self) -> None:
        names = get_args(DistanceName)
        if self.name not in names:
            raise UserError(f"There is no distance '{self.name}'. {suggest(self.name, names)}")
        if not takes_rank(self.name):
            if self.rank is not None:
                raise UserError(f"{self.name} takes no rank. Leave it out, or use ranked-hausdorff.")
        elif self.rank is None:
            raise UserError(
                "ranked-hausdorff needs a rank: 1 for a bag's nearest instance, 2 for the next. Give it as "
                "--rank 2, as rank=2 in Python, or as {name: ranked-hausdorff, rank: 2} in a config."
            )
        elif isinstance(self.rank, bool) or not isinstance(self.rank, Integral) or self.rank < 1:
            raise UserError(f"The rank is {self.rank!r}; it must be a whole number, 1 or more.")
        else:
            object.__setattr__(self, "rank", int(self.rank))  # NumPy's integers have another repr.

    @classmethod
    def from_settings(cls, name: DistanceName, rank: int | None) -> "Distance":
        """Make the distance. One that takes no rank ignores it, so a grid can try several beside one rank."""
        return cls(name, rank if takes_rank(name) else None)

    @property
    def symmetric(self) -> bool:
        return self.name != "directed-hausdorff"

    @property
    def _reduction(self) -> Reduction:
        ranks = {"min-hausdorff": SMALLEST, "ranked-hausdorff": self.rank, "mean-min": MEAN}
        return Reduction(ranks.get(self.name, LARGEST), self.symmetric)

    def within(self, bags: Bags, n_jobs: int = 1) -> Floats:
        return distance_matrices(bags, None, self._reduction, n_jobs)[0]

    def between(self, left: Bags, right: Bags, n_jobs: int = 1) -> tuple[Floats, Floats]:
        """Measure there and back. If the distance is symmetric, the second matrix is a view of the first."""
        return distance_matrices(left, right, self._reduction, n_jobs)

    def deciding_pair(self, left: Floats, right: Floats) -> tuple[int, int]:
        """Find the instance of each bag that decides their distance. For mean-min it is the closest pair."""
        rank = self._reduction.rank or SMALLEST
        distance, ours, theirs = _ranked_pair(left, right, rank)
        if self.symmetric and rank != SMALLEST:
            back, source, target = _ranked_pair(right, left, rank)
            if back > distance:
                return target, source
        return ours, theirs


def _ranked_pair(source: Floats, target: Floats, rank: int) -> tuple[float, int, int]:
    """Give one direction's distance and its two instances, the earliest on a tie."""
    whole = Bags.from_sizes(target, [len(target)])
    nearest = Distance().between(Bags.singletons(source), whole)[0][:, 0]
    distance = np.sort(nearest)[-1 if rank == LARGEST else min(rank, len(source)) - 1]
    row = int(np.argmax(nearest == distance))
    return distance, row, int(all_distances(source[row : row + 1], target).argmin())
