"""Weighing models' predictions by how well they do on bags that they did not see.

This is stacking (Wolpert 1992), with weights of 0 or more (Breiman 1996), fitted by the task's likelihood.
A model that only memorises its training bags gets no weight, however flexible it is. The stack of a single
model calibrates it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.metrics import Metric
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.core.targets import Grades, Target
from milrun.distances.view import BagView
from milrun.methods.base import Model, Training
from milrun.methods.losses import Link
from milrun.training.covariates import CovariateModel, likelihood_output
from milrun.training.fitting import median_risk
from milrun.training.grades import Rounding, as_positions, expected_grades
from milrun.training.held_out import HeldOut
from milrun.training.wrappers import Wrapper

_SCORE_FLOOR = 0.01  # Added to each class's score, so that a class with no vote is unlikely, not impossible.
_RIDGE_PENALTY = 0.5  # On the weights of standardised margins. It keeps them finite if no bag is wrong.
_INTERCEPT_PENALTY = 0.01  # The same for a class that no held-out bag has.


@saved
@dataclass(frozen=True, eq=False)
class Stack:
    """A weight for each part's margins, and an intercept for each margin."""

    link: Link
    weights: Floats  # (parts,)
    intercepts: Floats  # (margins,)

    @classmethod
    def learn(cls, outputs: Sequence[Output], target: Target) -> Stack:
        """Fit the weights to each part's held-out predictions of the bags whose target this is."""
        from scipy.optimize import minimize

        link, n_parts = Link.of(target), len(outputs)
        loss, margins = link.loss(target, balanced=False), _margins(link, outputs)
        centres = margins.mean(axis=1, keepdims=True)
        units = np.sqrt(((margins - centres) ** 2).mean(axis=(1, 2))).clip(1e-9)
        standardised = (margins - centres) / units[:, None, None]
        penalties = np.repeat([_RIDGE_PENALTY, _INTERCEPT_PENALTY], [n_parts, link.width])

        def objective(unknowns: Floats) -> tuple[float, Floats]:
            value, slopes = loss(np.tensordot(unknowns[:n_parts], standardised, 1) + unknowns[n_parts:])
            gradient = np.concatenate([np.tensordot(standardised, slopes, 2), slopes.sum(axis=0)])
            return value + penalties @ unknowns**2 / 2, gradient + penalties * unknowns

        bounds = [(0, None)] * n_parts + [(None, None)] * link.width
        best = minimize(objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        weights = best[:n_parts] / units
        return cls(link, weights, best[n_parts:] - weights @ centres[:, 0])

    def __call__(self, outputs: Sequence[Output]) -> Output:
        margins = np.tensordot(self.weights, _margins(self.link, outputs), 1) + self.intercepts
        return likelihood_output(self.link, margins)


@saved
@dataclass(frozen=True, eq=False)
class GradeStack:
    """Stacks the parts' positions on the scale of the grades, and rounds the result."""

    positions: Stack
    rounding: Rounding

    @property
    def weights(self) -> Floats:
        return self.positions.weights

    def __call__(self, outputs: Sequence[Output]) -> Output:
        return self.rounding(self.positions(list(map(expected_grades, outputs))).predicted)


def learn_stack(outputs: Sequence[Output], target: Target, metric: Metric) -> Stack | GradeStack:
    """Learn the kind of stack that suits the target from its parts' held-out predictions."""
    if not isinstance(target, Grades) or target.n_classes == 2:
        return Stack.learn(outputs, target)
    parts = list(map(expected_grades, outputs))
    stack = Stack.learn(parts, as_positions(target))
    return GradeStack(stack, Rounding.learn(stack(parts).predicted, target, metric))


@saved
@dataclass(frozen=True, eq=False)
class WithCovariates(Wrapper):
    """A model of the instances and a regression on the covariates, stacked in that order."""

    covariates: Model
    stack: Stack | GradeStack

    @property
    def regression(self) -> CovariateModel:
        """The regression on the covariates, which for grades lies beneath their rounding."""
        model = self.covariates.model if isinstance(self.covariates, Wrapper) else self.covariates
        assert isinstance(model, CovariateModel)
        return model

    def predict(self, query: BagView) -> Output:
        return self.stack([self.model.predict(query), self.covariates.predict(query)])

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        of_instances, of_covariates = self.stack.weights
        covariate_lines = self.covariates.describe(features, classes)
        return [
            f"The instances' score weighs {of_instances:.3g}, and the covariates' {of_covariates:.3g}.",
            *covariate_lines,
            # Both parts may say how the grades are numbered.
            *(line for line in self.model.describe(features, classes) if line not in covariate_lines),
        ]


@saved
@dataclass(frozen=True, eq=False)
class CentredRisk(Wrapper):
    """A survival model less its training bags' median risk, so that different fits' risks compare."""

    median: float

    def predict(self, query: BagView) -> Output:
        return Output.from_values(self.model.predict(query).predicted - self.median)


def centred(model: Model, training: Training) -> Model:
    """Centre a survival model's risks on the bags that it learnt from. Other models stay as they are."""
    median = median_risk(model, training)
    return model if median is None else CentredRisk(model, median)


def centring(learn: Callable[[Training], Model]) -> Callable[[Training], Model]:
    """Make `learn` give `centred` models."""
    return lambda training: centred(learn(training), training)


def cross_stacked(parts: Sequence[HeldOut], metric: Metric) -> HeldOut:
    """Stack these held-out predictions of the same bags, each fold with weights learnt from the others."""

    def stacked(fold: int) -> Output:
        held = parts[0].folds == fold
        others = held if held.all() else ~held
        outputs = [part.output.subset(others) for part in parts]
        stack = learn_stack(outputs, parts[0].target.subset(others), metric)
        return stack([part.output.subset(held) for part in parts])

    return replace(parts[0], output=Output.join(map(stacked, np.unique(parts[0].folds))))


def _margins(link: Link, outputs: Sequence[Output]) -> Floats:
    """Put each part's predictions on the link's scale, in shape (parts, bags, margins)."""
    scores = np.stack([output.scores for output in outputs])
    if link.task != "classes":
        return (scores - link.centre) / link.unit
    logarithms = np.log(scores + _SCORE_FLOOR)
    return np.diff(logarithms) if link.width == 1 else logarithms - logarithms.mean(axis=2, keepdims=True)
