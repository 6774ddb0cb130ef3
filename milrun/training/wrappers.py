"""Models that hold other models, and change what those predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Model


@dataclass(frozen=True, eq=False)
class Wrapper(ClasswiseModel):
    """A model that changes another's predictions, and passes on its instance scores and reasons."""

    model: Model

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        return self.model.score_instances_by_class(query)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.model.explain(query)

    def decided_by_order(self, query: BagView) -> int:
        return self.model.decided_by_order(query)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.model.describe(features, classes)


@saved
@dataclass(frozen=True, eq=False)
class OneAgainstRest(ClasswiseModel):
    """A two-class model for each class that has training bags."""

    models: dict[int, Model]
    n_classes: int

    def predict(self, query: BagView) -> Output:
        votes = np.zeros((len(query), self.n_classes))
        for code, model in self.models.items():
            votes[:, code] = model.predict(query).scores[:, 1]
        return Output.from_votes(votes)

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        tables = [np.zeros((size, self.n_classes)) for size in query.sizes]
        for code, model in self.models.items():
            for table, scores in zip(tables, model.score_instances(query), strict=True):
                table[:, code] = scores
        return tables

    def explain(self, query: BagView) -> list[list[Evidence]]:
        reasons = {code: model.explain(query) for code, model in self.models.items()}
        return [
            [replace(reason, label=code if reason.label == 1 else None) for reason in reasons[code][position]]
            for position, code in enumerate(self.predict(query).predicted.tolist())
        ]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = []
        for code, model in self.models.items():
            lines.append(f"{classes[code]} against the rest:")
            lines += [f"  {line}" for line in model.describe(features, ["the rest", classes[code]])]
        return lines
