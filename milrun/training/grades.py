"""Learning ordered grades with a method that predicts numbers, or with one that tells two classes apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.targets import Grades, Numbers
from milrun.distances.view import BagView
from milrun.methods.base import Model
from milrun.training.wrappers import Wrapper

_SPREAD = 0.7  # The width, in grades, of the bell curve that shares a bag's score among nearby grades.


@saved
@dataclass(frozen=True, eq=False)
class Rounding:
    """Turns a position on the scale of the grades, which count from 0, into a grade."""

    cuts: Floats  # The position at which each grade after the first begins.

    @classmethod
    def learn(cls, positions: Floats, target: Grades, metric: Metric) -> Rounding:
        """Round to the nearest grade. For kappa, first stretch the positions to the true grades' spread.

        A regression shrinks towards the mean, so it would seldom predict the end grades, and kappa is
        highest when the predicted and the true grades have the same mean and variance.
        """
        halfway = np.arange(0.5, target.n_classes - 1, dtype=np.float64)
        if not metric.needs_order or not np.ptp(positions) or target.defect:
            return cls(halfway)
        grades = as_positions(target).values
        return cls(positions.mean() + (halfway - grades.mean()) * (positions.std() / grades.std()))

    def __call__(self, positions: Floats) -> Output:
        return Output(np.searchsorted(self.cuts, positions), _shares(positions, len(self.cuts) + 1))


@saved
@dataclass(frozen=True, eq=False)
class RoundedGrades(Wrapper):
    """A regression on the grades' positions."""

    rounding: Rounding

    def predict(self, query: BagView) -> Output:
        return self.rounding(self.model.predict(query).predicted)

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
        return Output(np.array(self.grades)[passed], _shares(expected, self.n_grades))

    def score_instances(self, query: BagView) -> list[Floats]:
        by_step = [model.score_instances(query) for model in self.models]
        return [np.sum(scores, axis=0) for scores in zip(*by_step, strict=True)]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = []
        for grade, model in zip(self.grades[1:], self.models, strict=True):
            lines.append(f"{classes[grade]} or above:")
            lines += [f"  {line}" for line in model.describe(features, ["below", classes[grade]])]
        return lines


def as_positions(target: Grades) -> Numbers:
    """Give each bag's grade as a number, counting from 0."""
    return Numbers(target.codes.astype(np.float64))


def expected_grades(output: Output) -> Output:
    """Turn each bag's scores for the grades back into one position on their scale."""
    return Output.from_values(output.scores @ np.arange(output.scores.shape[1]))


def _shares(positions: Floats, n_grades: int) -> Floats:
    """Share each bag's score among the grades, by their nearness to its position."""
    from scipy.special import softmax

    return softmax(-(((positions[:, None] - np.arange(n_grades)) / _SPREAD) ** 2) / 2, axis=1)
