"""The members' features, which use no labels: a bag's similarities to some training bags, the landmarks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance, Measure
from milrun.methods.auto.profiles import Profiler
from milrun.methods.auto.spaces import size_limit, thinned
from milrun.methods.spread import squared_spread

MOST_INSTANCES = 6000  # In all the landmarks together.
GRAPH_GAMMAS = (1, 4, 16)
PROFILE_GAMMAS = (0.5, 2)
DISTANCE_GAMMA = 2
DISTANCES = (Distance("mean-min"), Distance("min-hausdorff"))
_BATCH = 2000  # Bags compared at once.


@dataclass(frozen=True, eq=False)
class Comparison:
    """The last two axes are (bags, landmarks)."""

    graphs: Floats  # One miGraph kernel for each gamma.
    profiles: dict[str, Floats]  # Squared distances between profiles.
    distances: dict[str, Floats]  # Squared distances between bags.


@dataclass(frozen=True, eq=False)
class Landmarks:
    limit: int  # On the size of a bag whose instances are compared in pairs.
    bags: Bags
    kernel: RbfSetKernel
    profiler: Profiler
    profiles: dict[str, Floats]

    @classmethod
    def of(cls, whole: Bags, rng: np.random.Generator) -> Landmarks:
        limit = size_limit(whole.sizes, MOST_INSTANCES)
        bags = thinned(whole, limit)
        spread = squared_spread(bags.instances)
        kernel = RbfSetKernel(tuple(gamma / spread for gamma in GRAPH_GAMMAS), "migraph")
        profiler = Profiler.learn(bags.instances, rng)
        return cls(limit, bags, kernel, profiler, profiler.profiles(whole))

    def compare(self, bags: Bags | None, n_jobs: int) -> Comparison:
        """From these bags, or from the landmarks themselves, to each landmark."""
        few = None if bags is None else thinned(bags, self.limit)

        def matrix(measure: Measure) -> Floats:
            if few is None:
                return measure.within(self.bags, n_jobs)
            return measure.between(few, self.bags, n_jobs)[0]

        profiles = self.profiles if bags is None else self.profiler.profiles(bags)
        return Comparison(
            matrix(self.kernel),
            {name: cdist(rows, self.profiles[name], "sqeuclidean") for name, rows in profiles.items()},
            {distance.name: matrix(distance) ** 2 for distance in DISTANCES},
        )


@dataclass(frozen=True, eq=False)
class Embedding:
    landmarks: Landmarks
    units: dict[str, float]  # A typical squared distance between two landmarks, of each kind.
    bases: dict[str, Floats]

    @classmethod
    def learn(
        cls, training: Bags, positions: Ints, rng: np.random.Generator, n_jobs: int
    ) -> tuple[Embedding, dict[str, Floats]]:
        """With the training bags' features. The landmarks are the bags at the ascending `positions`."""
        landmarks = Landmarks.of(training.take(positions), rng)
        own = landmarks.compare(None, n_jobs)
        units = {name: _typical(squares) for name, squares in (own.profiles | own.distances).items()}
        self = cls(landmarks, units, {name: kernel_basis(k) for name, k in _kernels(own, units).items()})
        if len(positions) == len(training):
            return self, self._features(own)
        parts = [self.features(batch, n_jobs) for batch in batches(training)]
        return self, {name: np.vstack([part.pop(name) for part in parts]) for name in list(parts[0])}

    def features(self, bags: Bags, n_jobs: int) -> dict[str, Floats]:
        """Each member's, by its name, for one of `batches`."""
        return self._features(self.landmarks.compare(bags, n_jobs))

    def _features(self, comparison: Comparison) -> dict[str, Floats]:
        kernels = _kernels(comparison, self.units)
        # These distances give no kernel, so they are features as they stand, as in MInD.
        return {name: kernels[name] @ basis for name, basis in self.bases.items()} | {
            f"{name} neighbours": np.exp(-DISTANCE_GAMMA * squares / self.units[name])
            for name, squares in comparison.distances.items()
        }


def batches(bags: Bags) -> Iterator[Bags]:
    return map(bags.take, np.split(np.arange(len(bags)), range(_BATCH, len(bags), _BATCH)))


def _kernels(comparison: Comparison, units: dict[str, float]) -> dict[str, Floats]:
    graphs = zip(GRAPH_GAMMAS, comparison.graphs, strict=True)
    return {f"miGraph kernel, gamma {gamma}": kernel for gamma, kernel in graphs} | {
        f"{name}, gamma {gamma}": np.exp(-gamma * squares / units[name])
        for name, squares in comparison.profiles.items()
        for gamma in PROFILE_GAMMAS
    }


def _typical(squares: Floats) -> float:
    return float(np.median(squares[squares > 0])) if squares.any() else 1.0


def kernel_basis(gram: Floats) -> Floats:
    """Turns kernel values against the landmarks into features whose products are the kernel (Nyström)."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-9 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])
