"""The members that use no labels: a bag's similarities to some training bags, the landmarks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from milrun.bags import Bags, Floats, Ints
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance, Measure
from milrun.methods.bag_summary import summarise
from milrun.methods.ensemble.spaces import size_limit, thinned
from milrun.methods.spread import squared_spread

MOST_INSTANCES = 6000  # In all the landmarks together.
GRAPH_GAMMAS = (1, 4, 16)
SUMMARY_GAMMAS = (0.5, 2)
DISTANCE_GAMMA = 2


@dataclass(frozen=True, eq=False)
class Landmarks:
    positions: Ints  # Among the training bags.
    limit: int  # On the size of a bag whose instances are compared.
    bags: Bags
    summaries: Floats
    kernel: RbfSetKernel

    @classmethod
    def at(cls, training: Bags, positions: Ints) -> Landmarks:
        whole = training.take(positions)
        limit = size_limit(whole.sizes, MOST_INSTANCES)
        bags = thinned(whole, limit)
        spread = squared_spread(bags.instances)
        kernel = RbfSetKernel(tuple(gamma / spread for gamma in GRAPH_GAMMAS), "migraph")
        return cls(positions, limit, bags, summarise(whole), kernel)

    def compare(self, bags: Bags | None, n_jobs: int) -> Comparison:
        """From these bags, or from the landmarks themselves, to each landmark."""
        few = None if bags is None else thinned(bags, self.limit)

        def matrix(measure: Measure) -> Floats:
            return (
                measure.within(self.bags, n_jobs)
                if few is None
                else measure.between(few, self.bags, n_jobs)[0]
            )

        summaries = self.summaries if bags is None else summarise(bags)
        return Comparison(
            matrix(self.kernel), cdist(summaries, self.summaries, "sqeuclidean"), matrix(Distance("mean-min"))
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """The last two axes are (bags, landmarks)."""

    graphs: Floats  # One miGraph kernel for each gamma.
    summaries: Floats  # Squared distances between the bags' summaries.
    distances: Floats


@dataclass(frozen=True, eq=False)
class Similarities:
    landmarks: Landmarks
    summary_unit: float
    distance_unit: float

    @classmethod
    def learn(cls, landmarks: Landmarks, own: Comparison) -> Similarities:
        return cls(landmarks, _typical(own.summaries), _typical(own.distances**2))

    def kernels(self, comparison: Comparison) -> dict[str, Floats]:
        graphs = zip(GRAPH_GAMMAS, comparison.graphs, strict=True)
        return {f"miGraph kernel, gamma {gamma}": kernel for gamma, kernel in graphs} | {
            f"summary kernel, gamma {gamma}": np.exp(-gamma * comparison.summaries / self.summary_unit)
            for gamma in SUMMARY_GAMMAS
        }

    def nearness(self, comparison: Comparison) -> Floats:
        """Mean-min is no kernel, so these are features as they stand, as in MInD."""
        return np.exp(-DISTANCE_GAMMA * comparison.distances**2 / self.distance_unit)


def _typical(squares: Floats) -> float:
    return float(np.median(squares[squares > 0])) if squares.any() else 1.0


def kernel_basis(gram: Floats) -> Floats:
    """Turns kernel values against the landmarks into features whose products are the kernel (Nyström)."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-9 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])
