"""Citation-KNN (Wang & Zucker 2000).

A bag's nearest training bags, its references, can mislead: positive bags are full of negative instances. So
the training bags that would count it among their own nearest, its citers, vote as well.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved_as
from milrun.distances.ties import Neighbours
from milrun.distances.view import BagView
from milrun.methods.base import Model, Natural, Training
from milrun.methods.neighbours.lazy import MEASURES_GRID, LazyMethod, LazyModel, require_bags


@dataclass(kw_only=True, eq=False, repr=False)
class CitationKNN(LazyMethod):
    """Wang & Zucker's Citation-KNN: a bag's references and citers vote. An even vote is negative.

    For a number, they average theirs. A bag that is both counts twice.

    references: how many of the query's nearest training bags vote.
    citers: a training bag votes if the query would be among this many nearest to it.
    extra_citers: if given, `citers` is `references` plus this.
    weigh_features: weigh each feature by how well it orders the training bags' targets.
    keep_features: use only this share of the features, the best by that measure.
    prune: remove from positive training bags the instances that look negative.
    share_ties: equally near bags share the last places. Without it, the earlier training bag takes them.
    """

    references: Natural = 2
    citers: Natural = 4
    extra_citers: Natural | None = None

    tuning_grid: ClassVar = {**MEASURES_GRID, "references": [2, 1, 4], "citers": [4, 2, 6]}

    @classmethod
    def reconcile(cls, given: dict[str, Any]) -> dict[str, Any]:
        references = given.get("references", cls.references)
        if given.get("extra_citers") is not None:
            citers = references + given["extra_citers"]
            if given.get("citers", citers) != citers:
                raise UserError("citers and extra_citers say different things. Give one of them.")
            given = given | {"citers": citers}
        if references == 0 and given.get("citers") == 0:
            raise UserError("references and citers are both 0, so no bag would vote. Raise one of them.")
        return super().reconcile(given)

    def memorise(self, training: Training) -> Model:
        require_bags("references", self.references, len(training.view))
        return Citations(*self.model_fields(training), self.references, self.citers)


@saved_as("Citations")
@dataclass(frozen=True, eq=False)
class Citations(LazyModel):
    references: int
    citers: int

    def citing(self, query: BagView) -> Neighbours:
        """Find each query's citers. A tie counts in its favour, so the bags' order never decides."""
        queries, bags = np.nonzero(self.train.citers(self.measure, self.citers, query))
        return Neighbours(queries, bags, np.ones(len(bags)))

    def predict(self, query: BagView) -> Output:
        return self.vote(self.nearest(self.references, query).joined(self.citing(query)), len(query))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        references = self.voters("reference", query, self.nearest(self.references, query))
        citers = self.voters("citer", query, self.citing(query), citing=True)
        return [first + second for first, second in zip(references, citers, strict=True)]
