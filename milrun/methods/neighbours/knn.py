"""The majority of the nearest bags."""

from dataclasses import dataclass
from typing import ClassVar

from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.view import BagView
from milrun.methods.base import Count, Model, Training
from milrun.methods.neighbours.lazy import SPACES, LazyMethod, LazyModel, require_bags


@dataclass(kw_only=True, eq=False, repr=False)
class KNN(LazyMethod):
    """The majority of the `k` nearest training bags. An even vote is negative.

    k: how many neighbours vote.
    weigh_features: weigh each feature by how well it tells the training bags' classes apart.
    keep_features: use only this share of the features, the best by that measure.
    prune: remove from positive training bags the instances that look negative.
    share_ties: equally near bags share the last places. Without it, the earlier training bag takes them.
    """

    k: Count = 3

    tuning_grid: ClassVar = {**SPACES, "k": [3, 1, 5, 7]}

    def memorise(self, training: Training) -> Model:
        require_bags("k", self.k, len(training.view))
        return NearestBags(*self.memory(training), self.k)


@saved_as("NearestBags")
@dataclass(frozen=True, eq=False)
class NearestBags(LazyModel):
    k: int

    def predict(self, query: BagView) -> Output:
        return self.vote(self.nearest(self.k, query), len(query))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.voters("neighbour", query, self.nearest(self.k, query))
