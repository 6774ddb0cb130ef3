"""Rules that turn scores into classes in place of a model's own, learnt from held-out predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.metrics import Metric, metric_named
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.targets import Classes
from milrun.distances.view import BagView
from milrun.training.held_out import HeldOut
from milrun.training.wrappers import Wrapper

_STRENGTHS = (1.0, 0.5, 0.0)  # Of the correction for classes that get low scores.
_SHORTFALL = 0.25  # The chance that a threshold finds less than the sensitivity asked.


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
RuleLearner = Callable[[HeldOut], Rule | None]


@saved
@dataclass(frozen=True, eq=False)
class Decided(Wrapper):
    """A model whose scores stay as they are, while a rule makes its predictions."""

    rule: Rule

    def predict(self, query: BagView) -> Output:
        return self.rule(self.model.predict(query))


def rule_learner(metric: Metric) -> RuleLearner | None:
    """Choose how to learn the rule that suits this metric. The answer is None if no rule is needed."""
    return balanced_rule if metric.name == "balanced-accuracy" else None


def balanced_rule(held_out: HeldOut) -> Rule | None:
    """Find the rule with the best held-out balanced accuracy, or None if the held-out bags cannot tell."""
    target, scores = held_out.target, held_out.output.scores
    assert isinstance(target, Classes)
    if target.defect:
        return None
    if target.n_classes > 2:
        typical = np.maximum(scores.mean(axis=0), 1e-12)
        rules = [ClassWeights(typical**-strength) for strength in _STRENGTHS]
        return max(rules, key=lambda rule: held_out.value(metric_named("balanced-accuracy"), rule))
    distinct = np.unique(scores[:, 1])
    if len(distinct) < 2:
        return None
    negatives, positives = (np.sort(scores[target.codes == code, 1]) for code in (0, 1))
    # The gains are whole numbers, so that equally good cuts tie exactly. The middle one of those is safest.
    gains = np.searchsorted(negatives, distinct[1:]) * len(positives)
    gains -= np.searchsorted(positives, distinct[1:]) * len(negatives)
    best = np.flatnonzero(gains == gains.max())
    return Threshold(float(distinct[best[len(best) // 2] :][:2].mean()))


def sensitive_rule(held_out: HeldOut, sensitivity: float) -> Threshold | None:
    """Choose the highest threshold that finds this share of new positives, at three chances in four.

    Aiming at the share itself would fall short of it half the time. The answer is None if no held-out bag
    is positive.
    """
    from scipy.special import bdtr

    scores, positive = held_out.output.scores[:, 1], held_out.target.strata == 1
    positives = np.sort(scores[positive])
    if not len(positives):
        return None
    # The lowest m + 1 of n independent positives all fall below the wanted quantile unless at most m do.
    count = held_out.count_independent(positive)
    risks = bdtr(np.arange(count), count, 1 - sensitivity)
    missed = max(0, int((risks <= _SHORTFALL).sum()) - 1) * len(positives) // count
    # Lowering it halfway to the next negative finds more, and costs no held-out negative.
    below = scores[~positive & (scores < positives[missed])]
    return Threshold(float((positives[missed] + below.max()) / 2 if len(below) else positives[missed]))


def positives_needed(sensitivity: float) -> int:
    """Count the fewest independent positives with which `sensitive_rule` keeps its promise."""
    return math.ceil(math.log(_SHORTFALL) / math.log(sensitivity))
