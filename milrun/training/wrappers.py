"""Models that hold other models, and change what those predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from milrun.core.arrays import Floats
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Model

_GRADE_SPREAD = 0.7  # The width, in grades, of the bell curve that shares a score among nearby grades.


@dataclass(frozen=True, eq=False)
class Wrapper(Model):
    """A model that changes another's predictions, and passes on its instance scores and reasons."""

    model: Model

    def score_instances(self, query: BagView) -> list[Floats]:
        return self.model.score_instances(query)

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


@saved
@dataclass(frozen=True, eq=False)
class RoundedGrades(Wrapper):
    """A regression on the grades' positions, which predicts the nearest grade."""

    n_grades: int

    def predict(self, query: BagView) -> Output:
        return graded(self.model.predict(query).predicted, self.n_grades)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = self.model.describe(features, ())
        return [f"The grades count from 0: {', '.join(classes)}.", *lines] if lines else []


@saved
@dataclass(frozen=True, eq=False)
class GradeSteps(Model):
    """A two-class model for each step from one grade to the next (Frank and Hall 2001).

    A bag's grade is the lowest one, plus the steps that it is predicted to pass.
    """

    models: list[Model]  # Each tells the grades above its step from those below.
    grades: list[int]  # Those that have training bags: one more than there are steps.
    n_grades: int

    def predict(self, query: BagView) -> Output:
        outputs = [model.predict(query) for model in self.models]
        expected = self.grades[0] + np.diff(self.grades) @ [output.score for output in outputs]
        passed = np.sum([output.predicted for output in outputs], axis=0)
        return Output(np.array(self.grades)[passed], graded(expected, self.n_grades).scores)

    def score_instances(self, query: BagView) -> list[Floats]:
        by_step = [model.score_instances(query) for model in self.models]
        return [np.sum(scores, axis=0) for scores in zip(*by_step, strict=True)]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = []
        for grade, model in zip(self.grades[1:], self.models, strict=True):
            lines.append(f"{classes[grade]} or above:")
            lines += [f"  {line}" for line in model.describe(features, ["below", classes[grade]])]
        return lines


def graded(positions: Floats, n_grades: int) -> Output:
    """Share each bag's score among the grades, by their nearness to its position on their scale."""
    gaps = (positions[:, None] - np.arange(n_grades)) / _GRADE_SPREAD
    return Output.from_votes(softmax(-(gaps**2) / 2, axis=1))
