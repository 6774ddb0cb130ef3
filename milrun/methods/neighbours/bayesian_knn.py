"""Bayesian-KNN (Wang & Zucker 2000).

The majority of a bag's neighbours is not always the best guess: negative bags are often nearest to positive
ones. So it counts, among the training bags, which class goes with each mixture of neighbours.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Target
from milrun.distances.view import BagView
from milrun.methods.base import Count, Method, Model, Training
from milrun.methods.neighbours.lazy import MEASURES_GRID, LazyMethod, LazyModel, require_bags

Tie = Literal["vote", "positive", "negative"]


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
    share_ties: equally near bags share the last places. Without it, the earlier training bag takes them.
    """

    k: Count = 2
    tie: Tie = "vote"
    neighbours_from: Literal["train", "all"] = "train"

    tuning_grid: ClassVar = {**MEASURES_GRID, "k": [2, 1, 3, 4, 5]}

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
        return self._with_patterns(training)

    def _with_patterns(self, training: Training) -> "NeighbourPatterns":
        shared = bool(self.share_ties)
        empty = NeighbourPatterns(
            training.view, training.classes, self.measure, shared, self.k, self.tie, np.empty(0)
        )
        return empty.filled()

    def with_test_targets(self, all_targets: Target) -> Method:
        if self.neighbours_from == "train":
            return self
        return _SeeingTestLabels(**vars(self), all_targets=all_targets)


@dataclass(kw_only=True, eq=False, repr=False)
class _SeeingTestLabels(BayesianKNN):
    """For the published Table 5: test bags, with their labels, count as the training bags' neighbours."""

    all_targets: Target

    def _with_patterns(self, training: Training) -> "NeighbourPatterns":
        view = training.view
        everyone = super()._with_patterns(Training(view.corpus.view().under(view.scale), self.all_targets))
        patterns = everyone.patterns[view.positions]
        return replace(everyone, train=view, target=training.classes, patterns=patterns, saw_test_bags=True)


@saved_as("NeighbourPatterns")
@dataclass(frozen=True, eq=False)
class NeighbourPatterns(LazyModel):
    target: Classes
    k: int
    tie: Tie
    patterns: Floats  # Of each training bag: how many of its neighbours are of each class.
    saw_test_bags: bool = False

    def filled(self) -> Self:
        """Copy the model, with the patterns that the training bags have among themselves."""
        return replace(self, patterns=self.tally(self.nearest(self.k, None), len(self.train)))

    def sharing_ties(self) -> Self:
        shared = super().sharing_ties()
        return shared if self.saw_test_bags else shared.filled()

    def classes_sharing(self, votes: Floats) -> Floats:
        """Count, for each query's votes, the training bags of each class that have that pattern.

        Shared ties give patterns with fractions. A bag then counts in part, the less the more it differs,
        and not at all if it differs by a whole vote.
        """
        distinct, which = np.unique(votes, axis=0, return_inverse=True)
        matches = (np.maximum(1 - np.abs(self.patterns - pattern), 0).prod(axis=1) for pattern in distinct)
        counts = np.array([np.bincount(self.target.codes, match, self.target.n_classes) for match in matches])
        return counts.astype(np.float64).round(9)[which.ravel()]

    def predict(self, query: BagView) -> Output:
        votes = self.tally(self.nearest(self.k, query), len(query))
        counts, preference = self.classes_sharing(votes), votes
        if self.tie == "vote":
            counts = np.where(counts.any(axis=1, keepdims=True), counts, votes)
        else:
            preference = np.array([0, 1] if self.tie == "positive" else [1, 0])
        commonest = counts == counts.max(axis=1, keepdims=True)
        return Output(np.where(commonest, preference, -1).argmax(axis=1), Output.from_votes(counts).scores)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        neighbours = self.nearest(self.k, query)
        counts = self.classes_sharing(self.tally(neighbours, len(query)))
        counts = counts if self.share_ties else counts.astype(np.intp)
        return [
            voters + [Evidence("same pattern", code, values={"bags": n}) for code, n in enumerate(row)]
            for voters, row in zip(self.voters("neighbour", query, neighbours), counts.tolist(), strict=True)
        ]
