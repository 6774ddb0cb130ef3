"""Rules that turn scores into classes in place of a model's own, learnt from held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.metrics import METRICS
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved
from milrun.core.targets import Classes
from milrun.distances.view import BagView
from milrun.methods.base import Model
from milrun.training.held_out import HeldOut

_STRENGTHS = (1.0, 0.5, 0.0)  # Of the correction for classes that get low scores.


@saved
@dataclass(frozen=True)
class Threshold:
    """Of two classes, a bag is positive from this score up."""

    score: float

    def __call__(self, output: Output) -> Output:
        return Output((output.scores[:, 1] >= self.score).astype(np.intp), output.scores)


@saved
@dataclass(frozen=True, eq=False)
class ClassWeights:
    """The class with the largest weighted score wins."""

    weights: Floats

    def __call__(self, output: Output) -> Output:
        return Output((output.scores * self.weights).argmax(axis=1), output.scores)


Rule = Threshold | ClassWeights


@saved
@dataclass(frozen=True, eq=False)
class Decided(Model):
    """A model whose scores stay as they are, while a rule makes its predictions."""

    model: Model
    rule: Rule

    def predict(self, query: BagView) -> Output:
        return self.rule(self.model.predict(query))

    def score_instances(self, query: BagView) -> list[Floats]:
        return self.model.score_instances(query)

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.model.explain(query)

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.model.describe(features, classes)


def balanced_rule(held_out: HeldOut) -> Rule | None:
    """The rule with the best held-out balanced accuracy; None if the held-out bags cannot tell."""
    target, scores = held_out.target, held_out.output.scores
    assert isinstance(target, Classes)
    if target.defect:
        return None
    if target.n_classes > 2:
        typical = np.maximum(scores.mean(axis=0), 1e-12)
        rules = [ClassWeights(typical**-strength) for strength in _STRENGTHS]
        return max(rules, key=lambda rule: held_out.value(METRICS["balanced-accuracy"], rule))
    distinct = np.unique(scores[:, 1])
    if len(distinct) < 2:
        return None
    negatives, positives = (np.sort(scores[target.codes == code, 1]) for code in (0, 1))
    # In whole numbers, so that equally good cuts tie exactly; the middle one of those is the safest.
    gains = np.searchsorted(negatives, distinct[1:]) * len(positives)
    gains -= np.searchsorted(positives, distinct[1:]) * len(negatives)
    best = np.flatnonzero(gains == gains.max())
    return Threshold(float(distinct[best[len(best) // 2] :][:2].mean()))
