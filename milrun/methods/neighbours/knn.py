"""k nearest neighbours on bags (Wang & Zucker 2000, section 2).

A bag takes the class that most of its nearest training bags have, or their mean number. Bags are as near as
a Hausdorff distance says: by default, as their closest two instances.
"""

from dataclasses import dataclass
from typing import ClassVar

from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.view import BagView
from milrun.methods.base import Count, Model, Training
from milrun.methods.neighbours.lazy import MEASURES_GRID, LazyMethod, LazyModel, require_bags


@dataclass(kw_only=True, eq=False, repr=False)
class KNN(LazyMethod):
    """The majority of the `k` nearest training bags, or their mean number. An even vote is negative.

    k: how many neighbours vote.
    weigh_features: weigh each feature by how well it orders the training bags' targets.
    keep_features: use only this share of the features, the best by that measure.
    prune: remove from positive training bags the instances that look negative.
    share_ties: equally near bags share the last places. Without it, the earlier training bag takes them.
    """

    k: Count = 3

    tuning_grid: ClassVar = {**MEASURES_GRID, "k": [3, 1, 5, 7]}

    def memorise(self, training: Training) -> Model:
        require_bags("k", self.k, len(training.view))
        return NearestBags(*self.model_fields(training), self.k)


@saved_as("NearestBags")
@dataclass(frozen=True, eq=False)
class NearestBags(LazyModel):
    k: int

    def predict(self, query: BagView) -> Output:
        return self.vote(self.nearest(self.k, query), len(query))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.voters("neighbour", query, self.nearest(self.k, query))
