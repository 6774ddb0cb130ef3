"""A model together with the scale that it was learnt under."""

from collections.abc import Sequence
from dataclasses import dataclass

from milrun.core.arrays import Floats
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Model


@saved
@dataclass(frozen=True, eq=False)
class Scaled(Model):
    """A model with its scale, so it takes queries under any scale."""

    scale: Scale
    model: Model

    def predict(self, query: BagView) -> Output:
        return self.model.predict(query.under(self.scale))

    def score_instances(self, query: BagView) -> list[Floats]:
        return self.model.score_instances(query.under(self.scale))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        return self.model.score_instances_by_class(query.under(self.scale))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.model.explain(query.under(self.scale))

    def decided_by_order(self, query: BagView) -> int:
        return self.model.decided_by_order(query.under(self.scale))

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.model.describe(features, classes)
