"""The loss of the bags' margins for each task, and the predictions that margins stand for.

SciPy is imported on use, as every sweep imports this module and the lazy learners never need it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.targets import Classes, Numbers, Survival, Target
from milrun.core.tasks import Task

# Takes margins of shape (bags, width), and gives the loss summed over the bags, with its gradient.
Loss = Callable[[Floats], tuple[float, Floats]]


@saved
@dataclass(frozen=True)
class Link:
    """What margins mean: log-odds, a standardised number, or a log-hazard."""

    task: Task
    width: int = 1  # Margins per bag: one for each class if there are more than two.
    centre: float = 0.0  # Of a number's training values.
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target) -> Link:
        if isinstance(target, Numbers):
            return cls(target.task, 1, float(target.values.mean()), float(target.values.std()) or 1.0)
        if isinstance(target, Classes) and target.n_classes > 2:
            return cls(target.task, target.n_classes)
        return cls(target.task)

    @property
    def is_log_odds(self) -> bool:
        return self.task == "classes"

    def output(self, margins: Floats) -> Output:
        if not self.is_log_odds:
            return Output.from_values(self.centre + self.unit * margins[:, 0])
        if self.width == 1:
            return Output.from_margins(margins[:, 0])
        from scipy.special import softmax

        return Output.from_votes(softmax(margins, axis=1))

    def loss(self, target: Target, balanced: bool = True) -> Loss:
        """Give the target's loss. If `balanced`, the classes weigh alike; otherwise the bags do."""
        if isinstance(target, Classes):
            weights = target.balancing_weights if balanced else np.ones(len(target))
            return partial(_logistic if self.width == 1 else _cross_entropy, target, weights)
        if isinstance(target, Numbers):
            return partial(_squares, (target.values - self.centre) / self.unit)
        assert isinstance(target, Survival)
        return partial(_cox, target)


def _logistic(target: Classes, weights: Floats, margins: Floats) -> tuple[float, Floats]:
    from scipy.special import expit

    signs = 2.0 * target.codes - 1
    agreement = signs * margins[:, 0]
    return float(weights @ np.logaddexp(0, -agreement)), (-weights * signs * expit(-agreement))[:, None]


def _cross_entropy(target: Classes, weights: Floats, margins: Floats) -> tuple[float, Floats]:
    from scipy.special import log_softmax

    logarithms, true_cells = log_softmax(margins, axis=1), (np.arange(len(target)), target.codes)
    gradient = np.exp(logarithms)
    gradient[true_cells] -= 1
    return float(-weights @ logarithms[true_cells]), weights[:, None] * gradient


def _squares(values: Floats, margins: Floats) -> tuple[float, Floats]:
    errors = margins[:, 0] - values
    return float(errors @ errors / 2), errors[:, None]


def _cox(target: Survival, margins: Floats) -> tuple[float, Floats]:
    """Give Cox's partial likelihood: at each event, its bag's share of the hazard of all still at risk.

    Tied times share one risk set, as in Breslow's form.
    """
    order = np.argsort(target.times, kind="stable")
    times, events, risks = target.times[order], target.events[order], margins[order, 0]
    at_risk = np.logaddexp.accumulate(risks[::-1])[::-1][np.searchsorted(times, times)]
    exposure = np.logaddexp.accumulate(np.where(events, -at_risk, -np.inf))
    gradient = np.empty_like(margins)
    gradient[order, 0] = np.exp(risks + exposure[np.searchsorted(times, times, side="right") - 1]) - events
    return float((at_risk - risks)[events].sum()), gradient
