"""What the `auto` of 0.1.0 needs in order to predict and explain. It cannot be fitted, and must not change.

A bag is compared with some training bags, the landmarks, in several ways. Each way feeds ridge regressions
at a few penalties, and their weighted mean is each class's support.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance
from milrun.distances.view import BagView
from milrun.methods.base import Model
from milrun.methods.reasons import key_instance

_GRAPH_GAMMAS = (1, 4, 16)
_PROFILE_GAMMAS = (0.5, 2)
_DISTANCE_GAMMA = 2
_SCORE_SLOPE = 4  # Of the softmax that turns support into scores.
_BAGS_AT_ONCE = 2000
_ROWS_AT_ONCE = 1024


@saved_as("FirstAutoRanks")
@dataclass(frozen=True, eq=False)
class Ranks:
    """Each value's rank among the training instances, from 0 to 1."""

    knots: list[tuple[Floats, Floats]]  # Each feature's distinct values, and their ranks.

    def apply(self, bags: Bags) -> Bags:
        columns = zip(bags.instances.T, self.knots, strict=True)
        return Bags(np.column_stack([np.interp(column, *knots) for column, knots in columns]), bags.offsets)


@saved_as("FirstAutoProfiler")
@dataclass(frozen=True, eq=False)
class Profiler:
    """A bag as rows of numbers: its features' extremes and means, and how far it reaches in directions."""

    centre: Floats
    directions: dict[str, Floats]

    def profiles(self, bags: Bags) -> dict[str, Floats]:
        means = np.add.reduceat(bags.instances, bags.starts) / bags.sizes[:, None]
        return {"feature summaries": np.hstack([bags.lows, bags.highs, means])} | {
            f"reach along {kind} directions": self._reach(bags, directions)
            for kind, directions in self.directions.items()
        }

    def _reach(self, bags: Bags, directions: Floats) -> Floats:
        reach = np.full((len(bags), len(directions)), -np.inf)
        for first in range(0, len(bags.instances), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            owners, starts = np.unique(bags.owners[rows], return_index=True)
            along = directions @ (bags.instances[rows] - self.centre).T
            reach[owners] = np.maximum(reach[owners], np.maximum.reduceat(along, starts, axis=1).T)
        return reach


@saved_as("FirstAutoLandmarks")
@dataclass(frozen=True, eq=False)
class Landmarks:
    limit: int  # On the size of a bag whose instances are compared in pairs.
    bags: Bags
    kernel: RbfSetKernel
    profiler: Profiler
    profiles: dict[str, Floats]

    def thinned(self, bags: Bags) -> Bags:
        """Keep at most `limit` instances of each bag, evenly spaced from the central to the outlying."""
        if bags.sizes.max() <= self.limit:
            return bags
        kept = []
        for bag in bags:
            order = np.argsort(((bag - bag.mean(axis=0)) ** 2).sum(axis=1), kind="stable")
            places = np.linspace(len(bag) - 1, 0, min(len(bag), self.limit)).round().astype(np.intp)
            kept.append(bag[np.sort(order[places])])
        return Bags.from_sizes(np.concatenate(kept), np.minimum(bags.sizes, self.limit))


@saved_as("FirstAutoEmbedding")
@dataclass(frozen=True, eq=False)
class Embedding:
    landmarks: Landmarks
    units: dict[str, float]  # A typical squared distance between two landmarks, of each kind.
    bases: dict[str, Floats]  # Each turns a kernel's values against the landmarks into features.

    def features(self, bags: Bags, n_jobs: int) -> dict[str, Floats]:
        """Give each member's features, by its name."""
        from scipy.spatial.distance import cdist

        marks, few = self.landmarks, self.landmarks.thinned(bags)
        graphs = zip(_GRAPH_GAMMAS, marks.kernel.between(few, marks.bags, n_jobs)[0], strict=True)
        kernels = {f"miGraph kernel, gamma {gamma}": kernel for gamma, kernel in graphs}
        for name, rows in marks.profiler.profiles(bags).items():
            squares = cdist(rows, marks.profiles[name], "sqeuclidean")
            for gamma in _PROFILE_GAMMAS:
                kernels[f"{name}, gamma {gamma}"] = np.exp(-gamma * squares / self.units[name])
        features = {name: kernels[name] @ basis for name, basis in self.bases.items()}
        for distance in (Distance("mean-min"), Distance("min-hausdorff")):
            relative = distance.between(few, marks.bags, n_jobs)[0] ** 2 / self.units[distance.name]
            features[f"{distance.name} neighbours"] = np.exp(-_DISTANCE_GAMMA * relative)
        return features


@saved_as("FirstAutoRidges")
@dataclass(frozen=True, eq=False)
class Ridges:
    coefficients: Floats  # (penalties, features, classes)
    intercepts: Floats  # (penalties, classes)

    def predict(self, features: Floats) -> Floats:
        return features @ self.coefficients + self.intercepts[:, None]


@saved_as("FirstAuto")
@dataclass(frozen=True, eq=False)
class Ensemble(Model):
    ranks: Ranks
    embeddings: dict[str, Embedding]  # Of the features' "values", and of their "ranks".
    ridges: dict[tuple[str, str], Ridges]  # By embedding and member.
    weights: Floats  # (members, penalties)

    def support(self, bags: Bags, n_jobs: int) -> Floats:
        """Give each class's support, in shape (bags, classes)."""
        batches = np.split(np.arange(len(bags)), range(_BAGS_AT_ONCE, len(bags), _BAGS_AT_ONCE))
        return np.vstack([self._support(bags.take(batch), n_jobs) for batch in batches])

    def _support(self, bags: Bags, n_jobs: int) -> Floats:
        spaces = {"values": bags, "ranks": self.ranks.apply(bags)}
        features = {space: self.embeddings[space].features(seen, n_jobs) for space, seen in spaces.items()}
        each = [ridge.predict(features[space][name]) for (space, name), ridge in self.ridges.items()]
        return np.tensordot(self.weights, each, 2)

    def predict(self, query: BagView) -> Output:
        support = self.support(query.bags, query.resources.cores)
        return Output.from_votes(np.exp(_SCORE_SLOPE * (support - support.max(axis=1, keepdims=True))))

    def _alone(self, query: BagView) -> list[tuple[Floats, int]]:
        """Give, for each bag, the support that each of its instances would have alone, and its class."""
        alone = self.support(Bags.singletons(query.bags.instances), query.resources.cores)
        return list(zip(query.bags.split(alone), self.predict(query).predicted.tolist(), strict=True))

    def score_instances(self, query: BagView) -> list[Floats]:
        return [support[:, 1 if support.shape[1] == 2 else label] for support, label in self._alone(query)]

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return [[key_instance(support[:, label], label)] for support, label in self._alone(query)]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        shares: dict[str, float] = {}
        for (space, name), share in zip(self.ridges, self.weights.sum(axis=1).tolist(), strict=True):
            family = f"{name.partition(',')[0]}, on the features' {space}"
            shares[family] = shares.get(family, 0) + share
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        return ["Each kind of learner's share of the vote:", *(f"  {shares[k]:6.1%}  {k}" for k in ranked)]
