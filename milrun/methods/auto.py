"""Wang & Zucker's proposed union of lazy and eager learners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.bags import Bags, Floats
from milrun.distances.views import BagView
from milrun.methods.base import Evidence, Method, Model, Natural, Training, Verdicts
from milrun.methods.ensemble.ridge import Ridges, fit_ridges
from milrun.methods.ensemble.similarities import Comparison, Landmarks, Similarities, kernel_basis
from milrun.methods.ensemble.spaces import Ranks
from milrun.methods.reasons import key_instance

MOST_LANDMARKS = 400


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Method):
    """Several learners, each weighted by how well it predicts training bags that it has not seen.

    seed: of its samples.
    """

    seed: Natural = 0

    def learn(self, training: Training) -> Model:
        bags, n_jobs = training.view.bags, training.view.pool.n_jobs
        positions = np.sort(np.random.default_rng(self.seed).permutation(len(bags))[:MOST_LANDMARKS])
        ranks = Ranks.learn(bags.instances)
        spaces = [_Space.learn(seen, positions, n_jobs) for seen in (bags, ranks.apply(bags))]
        targets = np.eye(training.n_classes)[training.labels]
        groups = training.groups if training.groups is not None and np.ptp(training.groups) else None
        ridges = {
            name: fit_ridges(f, targets, groups) for name, f in _features(spaces, ranks, bags, n_jobs).items()
        }
        losses = np.array([((r.held_out - targets) ** 2).mean(axis=(1, 2)) for r in ridges.values()])
        weights = (losses.min() / losses) ** 8 if losses.min() > 0 else np.ones(losses.shape)
        return _Union(spaces, ranks, ridges, weights / weights.sum())


@dataclass(frozen=True, eq=False)
class _Space:
    similarities: Similarities
    bases: dict[str, Floats]

    @classmethod
    def learn(cls, bags: Bags, positions: np.ndarray, n_jobs: int) -> "_Space":
        landmarks = Landmarks.at(bags, positions)
        own = landmarks.compare(None, n_jobs)
        similarities = Similarities.learn(landmarks, own)
        return cls(similarities, {name: kernel_basis(k) for name, k in similarities.kernels(own).items()})

    def features(self, comparison: Comparison) -> dict[str, Floats]:
        kernels = self.similarities.kernels(comparison)
        return {name: kernels[name] @ basis for name, basis in self.bases.items()} | {
            "mean-min nearness": self.similarities.nearness(comparison)
        }


def _features(spaces: list[_Space], ranks: Ranks, bags: Bags, n_jobs: int) -> dict[str, Floats]:
    return {
        f"{name}, on {kind}": features
        for kind, space, seen in zip(("values", "ranks"), spaces, (bags, ranks.apply(bags)), strict=True)
        for name, features in space.features(space.similarities.landmarks.compare(seen, n_jobs)).items()
    }


@dataclass(frozen=True, eq=False)
class _Union(Model):
    spaces: list[_Space]
    ranks: Ranks
    ridges: dict[str, Ridges]
    weights: Floats  # (members, penalties)

    def support(self, bags: Bags, n_jobs: int) -> Floats:
        features = _features(self.spaces, self.ranks, bags, n_jobs)
        each = [features[name] @ r.coefficients + r.intercepts[:, None] for name, r in self.ridges.items()]
        return np.tensordot(self.weights, each, 2)

    def predict(self, query: BagView) -> Verdicts:
        return Verdicts.from_votes(np.exp(4 * self.support(query.bags, query.pool.n_jobs)))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        alone = self.support(Bags.singletons(query.bags.instances), query.pool.n_jobs)
        pairs = zip(
            np.split(alone, query.bags.starts[1:]), self.predict(query).predicted.tolist(), strict=True
        )
        return [[key_instance(pulls[:, label], label)] for pulls, label in pairs]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [
            f"{share:6.1%}  {name}" for name, share in zip(self.ridges, self.weights.sum(axis=1), strict=True)
        ]
