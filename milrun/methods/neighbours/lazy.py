"""What Wang & Zucker's three learners share: they keep the training bags, and neighbours vote."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Gt, Le

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.targets import Classes, Numbers
from milrun.distances.measures import Distance
from milrun.distances.ties import Neighbours, nearest_sharing_ties
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, DistanceMethod, Model, Training
from milrun.methods.instance_scores import NEIGHBOURS, from_gaps, leaning, nearby_mean, without_negative_class
from milrun.methods.neighbours.pruning import learn_pruned
from milrun.methods.neighbours.relevance import WithFeatures, refine_scale, relevance
from milrun.methods.reasons import about_training_bag

Share = Annotated[float, Gt(0), Le(1)]
# The part of the tuning grid that the three learners have in common.
MEASURES_GRID = {"scaling": ["range", "standard"], "distance": ["min-hausdorff", "mean-min"]}


@dataclass(kw_only=True, eq=False, repr=False)
class LazyMethod(DistanceMethod):
    weigh_features: bool = False
    keep_features: Share = 1.0
    prune: bool = False
    share_ties: bool | None = None  # Off is None, which is no part of a run's key.

    keeps_instances = True
    scores_instances = True
    switched_off: ClassVar = {"weigh_features": False, "keep_features": 1, "prune": False}

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        return super().reconcile(given | {"share_ties": given.get("share_ties") or None})

    def learn(self, training: Training) -> Model:
        if not self.weigh_features and self.keep_features == 1:
            return self._learn_instances(training)
        view = training.view
        scores = relevance(view.bags, training.target)
        scale = refine_scale(view.scale, scores, self.weigh_features, self.keep_features)
        model = self._learn_instances(training.under(scale))
        return WithFeatures(scale, model, scores[np.isin(view.scale.kept, scale.kept)])

    def _learn_instances(self, training: Training) -> Model:
        return learn_pruned(self.memorise, training) if self.prune else self.memorise(training)

    @abstractmethod
    def memorise(self, training: Training) -> Model:
        """Make the model from bags whose features and instances have been refined."""

    def model_fields(self, training: Training) -> tuple[BagView, Classes | Numbers, Distance, bool]:
        """Give the fields that every `LazyModel` starts with."""
        assert isinstance(training.target, Classes | Numbers)
        return training.view, training.target, self.measure, bool(self.share_ties)


@dataclass(frozen=True, eq=False)
class LazyModel(ClasswiseModel):
    train: BagView
    target: Classes | Numbers
    measure: Distance
    share_ties: bool

    def nearest(self, k: int, query: BagView | None) -> Neighbours:
        """Find each query's `k` neighbours or, with no query, each training bag's among the others."""
        if self.share_ties:
            return nearest_sharing_ties(self.train, self.measure, k, query)
        return Neighbours.whole(self.train.nearest(self.measure, k, query))

    def tally(self, voters: Neighbours, n_queries: int) -> Floats:
        """Count each query's votes for each class."""
        assert isinstance(self.target, Classes)
        width = self.target.n_classes
        cells = voters.queries * width + self.target.codes[voters.bags]
        votes = np.bincount(cells, voters.shares, n_queries * width).astype(np.float64)
        # Rounded, so that shares which add up to an even vote do so in any order.
        return votes.reshape(-1, width).round(9)

    def vote(self, voters: Neighbours, n_queries: int) -> Output:
        """Predict the class with most votes, or the voters' mean number. With no voter, all bags count."""
        if isinstance(self.target, Classes):
            return Output.from_votes(self.tally(voters, n_queries))
        values = self.target.values
        sums = np.bincount(voters.queries, voters.shares * values[voters.bags], n_queries)
        totals = np.bincount(voters.queries, voters.shares, n_queries)
        means = np.divide(sums, totals, out=np.full(n_queries, values.mean()), where=totals > 0)
        return Output.from_values(means)

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Score how much nearer an instance is to the class's bags than to others, or their mean number.

        The vote of a few neighbours would be too coarse: most instances would tie.
        """
        target = self.target
        if isinstance(target, Numbers):
            count = min(NEIGHBOURS, len(target))
            return from_gaps(query, self.train, lambda gaps: nearby_mean(gaps, target.values, count)[:, None])
        return from_gaps(query, self.train, lambda gaps: without_negative_class(_leanings(target, gaps)))

    def sharing_ties(self) -> Self:
        return replace(self, share_ties=True)

    def decided_by_order(self, query: BagView) -> int:
        if self.share_ties:
            return 0
        ordered, shared = (model.predict(query).predicted for model in (self, self.sharing_ties()))
        rounding = 1e-9 * np.abs(self.target.values).max() if isinstance(self.target, Numbers) else 0
        return int((np.abs(ordered - shared) > rounding).sum())

    def voters(
        self, role: str, query: BagView, voters: Neighbours, *, citing: bool = False
    ) -> list[list[Evidence]]:
        """Give each query's voters, nearest first, with the pair of instances behind each distance.

        A citer ranks by its own distance to the query, which differs if the measure is directed.
        """
        train, measure = self.train, self.measure
        distances = train.pairwise(measure, query).T if citing else query.pairwise(measure, train)
        reasons: list[list[Evidence]] = [[] for _ in range(len(query))]
        for position, voter, share in zip(*(part.tolist() for part in voters), strict=True):
            asked, known = query.bags[position], train.bags[voter]
            pair = (
                measure.deciding_pair(known, asked)[::-1] if citing else measure.deciding_pair(asked, known)
            )
            values = {"distance": float(distances[position, voter])} | ({"share": share} if share < 1 else {})
            reasons[position].append(about_training_bag(role, self.target, voter, values, pair))
        return [sorted(found, key=lambda reason: reason.values["distance"]) for found in reasons]


def _leanings(target: Classes, gaps: Floats) -> Floats:
    """Score instances for each class. A class that has no training bag gets the lowest score."""
    table = np.full((len(gaps), target.n_classes), -1.0)
    for code in np.unique(target.codes).tolist():
        side = target.codes == code
        table[:, code] = leaning(gaps, side, min(NEIGHBOURS, side.sum(), (~side).sum()))
    return table


def require_bags(setting: str, wanted: int, available: int) -> None:
    if wanted > available:
        raise UserError(
            f"{setting} is {wanted}, but only {available} training bags can be neighbours. "
            f"Lower it, as in --param {setting}={available} or params: {{{setting}: {available}}}."
        )
