"""Wang & Zucker's Citation-KNN."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.distances.view import BagView
from milrun.methods.base import Model, Natural, Training
from milrun.methods.neighbours.lazy import SPACES, LazyMethod, LazyModel, require_bags


@dataclass(kw_only=True, eq=False, repr=False)
class CitationKNN(LazyMethod):
    """Wang & Zucker's Citation-KNN: a bag's references and citers vote. An even vote is negative.

    references: how many of the query's nearest training bags vote.
    citers: a training bag votes if the query would be among this many nearest to it.
    extra_citers: if given, `citers` is `references` plus this.
    weigh_features: weigh each feature by how well it tells the training bags' classes apart.
    keep_features: use only this share of the features, the best by that measure.
    prune: remove from positive training bags the instances that look negative.
    """

    references: Natural = 2
    citers: Natural = 4
    extra_citers: Natural | None = None

    tuning_grid: ClassVar = {
        **SPACES,
        "references": [2, 1, 4],
        "citers": [4, 2, 6],
    }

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
        return _Citations(self, training)


class _Citations(LazyModel[CitationKNN]):
    def citing(self, query: BagView) -> Bools:
        return self.training.view.citers(self.method.measure, self.method.citers, query)

    def predict(self, query: BagView) -> Output:
        votes = self.class_counts(self.nearest(self.method.references, query))
        cited, citers = np.nonzero(self.citing(query))
        np.add.at(votes, (cited, self.training.labels[citers]), 1)
        return Output.from_votes(votes)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        references = self.voters("reference", query, self.nearest(self.method.references, query))
        citers = self.voters("citer", query, map(np.flatnonzero, self.citing(query)), citing=True)
        return [first + second for first, second in zip(references, citers, strict=True)]
