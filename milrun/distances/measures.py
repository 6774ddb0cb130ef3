"""The measures between two bags."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from milrun.bags import Bags, Floats

DistanceName = Literal["min-hausdorff", "directed-hausdorff", "max-hausdorff", "ranked-hausdorff", "mean-min"]


class Measure(Protocol):
    """A hashable, picklable recipe whose `repr` identifies it. Results have shape (..., bags, bags)."""

    def within(self, bags: Bags, n_jobs: int = 1) -> Floats: ...

    def between(self, left: Bags, right: Bags, n_jobs: int = 1) -> tuple[Floats, Floats]:
        """From each left bag to each right bag, and from each right bag to each left bag."""


@dataclass(frozen=True)
class Distance:
    name: DistanceName = "min-hausdorff"
    rank: int | None = None

    def within(self, bags: Bags, n_jobs: int = 1) -> Floats:
        return self.between(bags, bags)[0]

    def between(self, left: Bags, right: Bags, n_jobs: int = 1) -> tuple[Floats, Floats]:
        def one(a: Bags, b: Bags) -> Floats:
            rows = []
            for bag in a:
                near = np.sort(np.minimum.reduceat(cdist(bag, b.instances), b.starts, axis=1), axis=0)
                at = {"min-hausdorff": 0, "ranked-hausdorff": min(self.rank or 1, len(bag)) - 1}
                rows.append(near.mean(axis=0) if self.name == "mean-min" else near[at.get(self.name, -1)])
            return np.array(rows)

        ab, ba = one(left, right), one(right, left)
        if self.name == "directed-hausdorff":
            return ab, ba
        both = (ab + ba.T) / 2 if self.name == "mean-min" else np.maximum(ab, ba.T)
        return both, both.T

    def witness(self, left: Floats, right: Floats) -> tuple[int, int]:
        """The instance of each bag behind their distance; for mean-min, the closest pair."""
        raise NotImplementedError
