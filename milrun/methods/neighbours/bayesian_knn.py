"""Wang & Zucker's Bayesian-KNN."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.targets import Target
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Training
from milrun.methods.neighbours.lazy import SPACES, LazyMethod, LazyModel, count_classes, require_bags


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianKNN(LazyMethod):
    """Wang & Zucker's Bayesian-KNN: the commonest class of the training bags with the query's pattern.

    k: a bag's pattern is the count of each class among this many nearest bags.
    tie: what settles an even count or an unseen pattern: "vote" of the neighbours, "positive" or "negative".
    neighbours_from: "train", or "all" to let a sweep's test bags and their labels into the training
        bags' patterns, as the published figures need. Outside a sweep there are no such labels.
    weigh_features: weigh each feature by how well it tells the training bags' classes apart.
    keep_features: use only this share of the features, the best by that measure.
    prune: remove from positive training bags the instances that look negative.
    """

    k: Count = 2
    tie: Literal["vote", "positive", "negative"] = "vote"
    neighbours_from: Literal["train", "all"] = "train"

    tuning_grid: ClassVar = {**SPACES, "k": [2, 1, 3, 4, 5]}

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("prune") and given.get("neighbours_from") == "all":
            raise UserError("prune works on the training bags alone, so it needs neighbours_from: train.")
        return super().reconcile(given)

    def leaks(self) -> list[str]:
        if self.neighbours_from == "train":
            return []
        return ["Test bags' labels count in the training bags' patterns (neighbours_from: all)."]

    def memorise(self, training: Training) -> Model:
        require_bags("k", self.k, len(training.view) - 1)
        if self.tie != "vote" and training.n_classes > 2:
            raise UserError(
                f"tie: {self.tie} needs two classes, and there are {training.n_classes}. Use vote."
            )
        return _Patterns(self, training, count_classes(self._neighbours_labels(training), training.n_classes))

    def _neighbours_labels(self, training: Training) -> Ints:
        return training.labels[training.view.nearest(self.measure, self.k)]

    def seeing(self, all_targets: Target) -> Method:
        if self.neighbours_from == "train":
            return self
        return _SeeingTestLabels(**vars(self), all_labels=all_targets.as_y())


@dataclass(kw_only=True, eq=False, repr=False)
class _SeeingTestLabels(BayesianKNN):
    """For the published Table 5: test bags, with their labels, count as the training bags' neighbours."""

    all_labels: Ints

    def _neighbours_labels(self, training: Training) -> Ints:
        view = training.view
        everyone = view.pool.view().under(view.scale)
        return self.all_labels[everyone.nearest(self.measure, self.k)[view.positions]]


@dataclass(frozen=True, eq=False)
class _Patterns(LazyModel[BayesianKNN]):
    patterns: Ints

    def classes_sharing(self, patterns: Ints) -> Ints:
        """For each pattern, how many training bags of each class have it."""
        distinct, which = np.unique(patterns, axis=0, return_inverse=True)
        sharing = (self.training.labels[(self.patterns == pattern).all(axis=1)] for pattern in distinct)
        return np.array([np.bincount(s, minlength=self.training.n_classes) for s in sharing])[which.ravel()]

    def predict(self, query: BagView) -> Output:
        votes = self.class_counts(self.nearest(self.method.k, query))
        counts = self.classes_sharing(votes)
        preference: Ints = votes
        if self.method.tie == "vote":
            counts = np.where(counts.any(axis=1, keepdims=True), counts, votes)
        else:
            preference = np.array([0, 1] if self.method.tie == "positive" else [1, 0])
        commonest = counts == counts.max(axis=1, keepdims=True)
        return Output(np.where(commonest, preference, -1).argmax(axis=1), Output.from_votes(counts).scores)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        neighbours = self.nearest(self.method.k, query)
        counts = self.classes_sharing(self.class_counts(neighbours))
        return [
            voters + [Evidence("same pattern", code, values={"bags": n}) for code, n in enumerate(row)]
            for voters, row in zip(self.voters("neighbour", query, neighbours), counts.tolist(), strict=True)
        ]
