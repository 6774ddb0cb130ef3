"""Wang & Zucker's proposed union of lazy and eager learners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags, BagSource
from milrun.core.outputs import Evidence, Output
from milrun.distances.view import BagView
from milrun.methods.auto.ridge import Ridges, fit_ridges
from milrun.methods.auto.similarities import Embedding, batches
from milrun.methods.auto.spaces import Ranks
from milrun.methods.base import Method, Model, Natural, Training
from milrun.methods.reasons import key_instance

MOST_LANDMARKS = 400
SHARPNESS = 8  # A learner with 9% more held-out error than the best has half its weight.
_SCORE_SLOPE = 4  # Of the softmax that turns support into scores.


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Method):
    """Learners on bag distances, kernels and summaries, each weighted by its error on held-out training bags.

    seed: of the random directions, and of the sample of bags that a large training set is compared with.
    """

    seed: Natural = 0

    def learn(self, training: Training) -> Model:
        bags, rng = training.view.bags, np.random.default_rng(self.seed)
        landmarks = np.sort(rng.permutation(len(bags))[:MOST_LANDMARKS])
        ranks = Ranks.learn(bags.instances)
        targets = np.eye(training.n_classes)[training.labels]
        groups = training.groups if training.groups is not None and np.ptp(training.groups) else None
        embeddings, ridges = {}, {}
        for space, seen in _spaces(bags, ranks).items():
            embeddings[space], features = Embedding.learn(seen, landmarks, rng, training.view.pool.n_jobs)
            for name in list(features):
                ridges[space, name] = fit_ridges(features.pop(name), targets, groups)
        errors = np.array([((ridge.held_out - targets) ** 2).mean(axis=(1, 2)) for ridge in ridges.values()])
        weights = (errors.min() / errors) ** SHARPNESS if errors.min() > 0 else np.ones(errors.shape)
        return _Union(ranks, embeddings, ridges, weights / weights.sum())

    def own_memory(self, bags: BagSource) -> int:
        """Each member has a feature per landmark, and one batch's comparisons are held beside them."""
        return 8 * min(len(bags), MOST_LANDMARKS) * (12 * len(bags) + 20_000) + 2 * bags.packed_bytes


def _spaces(bags: Bags, ranks: Ranks) -> dict[str, Bags]:
    return {"values": bags, "ranks": ranks.apply(bags)}


@dataclass(frozen=True, eq=False)
class _Union(Model):
    ranks: Ranks
    embeddings: dict[str, Embedding]
    ridges: dict[tuple[str, str], Ridges]  # By space and member.
    weights: Floats  # (members, penalties)

    def support(self, bags: Bags, n_jobs: int) -> Floats:
        """Each class's weighted mean regression: shape (bags, classes)."""
        return np.vstack([self._support(batch, n_jobs) for batch in batches(bags)])

    def _support(self, bags: Bags, n_jobs: int) -> Floats:
        spaces = _spaces(bags, self.ranks)
        features = {space: self.embeddings[space].features(seen, n_jobs) for space, seen in spaces.items()}
        each = [ridge.predict(features[space][name]) for (space, name), ridge in self.ridges.items()]
        return np.tensordot(self.weights, each, 2)

    def predict(self, query: BagView) -> Output:
        support = self.support(query.bags, query.pool.n_jobs)
        return Output.from_votes(np.exp(_SCORE_SLOPE * (support - support.max(axis=1, keepdims=True))))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        """An instance's pull is the support that it would have as a bag of its own."""
        alone = self.support(Bags.singletons(query.bags.instances), query.pool.n_jobs)
        by_bag, predicted = np.split(alone, query.bags.starts[1:]), self.predict(query).predicted.tolist()
        return [
            [key_instance(pulls[:, label], label)] for pulls, label in zip(by_bag, predicted, strict=True)
        ]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        shares: dict[str, float] = {}
        for (space, name), share in zip(self.ridges, self.weights.sum(axis=1).tolist(), strict=True):
            family = f"{name.partition(',')[0]}, on the features' {space}"
            shares[family] = shares.get(family, 0) + share
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        return ["Each kind of learner's share of the vote:", *(f"  {shares[k]:6.1%}  {k}" for k in ranked)]
