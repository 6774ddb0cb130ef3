"""Any target as rows of numbers to regress on, so that one learner serves all three tasks.

Two classes give one row of 0 and 1, and more classes a row each. A number is standardised. Survival gives
each bag's log-rank score: its event, 0 or 1, less the events expected of any bag followed for as long.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.folds import assign_folds
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers, Survival
from milrun.methods.base import Training
from milrun.methods.losses import Link

INNER_FOLDS = 5
_NUMBER_PRECISION = 2  # As if half of a number's variance could be explained.
_SCORE_SLOPE = 4  # Of the softmax that turns estimates into scores.
_SLOPE_PENALTY = 0.2
_LEAST_SLOPE = 0.01
_NEWTON_STEPS = 12


@dataclass(frozen=True, eq=False)
class Responses:
    """The training bags' target as rows of numbers, with the inner folds that its learners share."""

    link: Link
    values: Floats  # (responses, bags)
    groups: Ints | None  # None unless there are two or more.
    folds: Ints  # Each bag's inner fold.
    metric: str  # The name of the metric that the fit will be judged by.
    survival: tuple[Bools, Floats] | None = None  # Each bag's event, and the number expected of it.

    @classmethod
    def of(cls, training: Training, rng: np.random.Generator) -> Responses:
        target, link, survival = training.target, Link.of(training.target), None
        if isinstance(target, Classes):
            values = np.eye(target.n_classes)[-link.width :, target.codes]
        elif isinstance(target, Numbers):
            values = (target.values[None] - link.centre) / link.unit
        else:
            assert isinstance(target, Survival)
            survival = target.events, expected_events(target)
            scores = survival[0] - survival[1]
            values = scores[None] / (scores.std() or 1.0)
        groups = training.groups if training.groups is not None and np.ptp(training.groups) else None
        folds = assign_folds(target.strata, INNER_FOLDS, rng, groups)
        return cls(
            link, values, groups, np.unique(folds, return_inverse=True)[1], training.metric.name, survival
        )

    @property
    def binary(self) -> bool:
        """Whether every response is 0 or 1, as it is for any number of classes."""
        return self.link.is_log_odds

    @property
    def learns_from(self) -> Bools:
        """Whether each inner fold's fit may see each bag: shape (folds, bags)."""
        return self.folds != np.arange(self.folds.max() + 1)[:, None]

    @property
    def certainty(self) -> Floats:
        """How much of each bag's outcome is known: if censored, the share of events due by its time."""
        if self.survival is None:
            return np.ones(len(self.folds))
        events, expected = self.survival
        return np.where(events, 1, -np.expm1(-expected))

    def errors(self, estimates: Floats) -> Floats:
        """Give errors, of shape (responses, members, bags), whose squares count as the metric would."""
        weights = self.certainty[None]
        if self.metric == "balanced-accuracy":
            rates = self.values.mean(axis=1, keepdims=True)
            weights = 0.5 / np.where(self.values, rates, 1 - rates)
        return (estimates - self.values[:, None]) * np.sqrt(weights)[:, None]

    def held_out(self, by_fold: Floats) -> Floats:
        """Take each bag's entry from the fit that did not see it. `by_fold` has shape (..., folds, bags)."""
        return by_fold[..., self.folds, np.arange(len(self.folds))]

    def loss(self, margins: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Give each bag's loss, logistic or squared, and its derivative."""
        if self.binary:
            return np.logaddexp(0, margins) - values * margins, expit(margins) - values
        return _NUMBER_PRECISION * (margins - values) ** 2 / 2, _NUMBER_PRECISION * (margins - values)

    def scorers_loss(self, margins: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Give `loss`, or for survival the proportional-hazards likelihood at a fixed baseline hazard.

        A bag that was censored early then says nothing, where its log-rank score says that it is average.
        """
        if self.survival is None:
            return self.loss(margins, values)
        events, expected = self.survival
        hazards = expected * np.exp(np.minimum(margins, 30))
        return hazards - events * margins, hazards - events

    def usual_margin(self, values: Floats, seen: Bools | Floats) -> Floats:
        """Give the constant margin that fits the `seen` bags, kept finite where they are of one class."""
        total, count = (values * seen).sum(axis=-1), seen.sum(axis=-1)
        return logit((total + 0.1) / (count + 0.2)) if self.binary else total / count

    def fit_lines(self, inputs: Floats, values: Floats, seen: Bools | Floats) -> tuple[Floats, Floats]:
        """Fit a rising line from each row of `inputs` to the margins, and give the slopes and intercepts.

        `seen` weighs the bags. A weak penalty draws the slope towards 1, so that it is finite even when the
        classes do not overlap.
        """
        centres = (inputs * seen).sum(axis=-1) / seen.sum(axis=-1)
        columns = np.stack([inputs - centres[..., None], np.ones(inputs.shape)], axis=-2)
        flat = np.zeros((*centres.shape, 2))
        flat[..., 0], flat[..., 1] = _LEAST_SLOPE, self.usual_margin(values, seen)
        lines, prior, penalties = flat, np.where([True, False], 1, flat), np.array([_SLOPE_PENALTY, 0.01])
        for _ in range(_NEWTON_STEPS if self.binary else 1):
            margins = (lines[..., None] * columns).sum(axis=-2)
            curvature = expit(margins) * expit(-margins) if self.binary else _NUMBER_PRECISION
            gradient = (columns * (seen * self.loss(margins, values)[1])[..., None, :]).sum(axis=-1)
            hessian = (columns * (seen * curvature)[..., None, :]) @ columns.mT + np.diag(penalties)
            step = np.linalg.solve(hessian, (gradient + penalties * (lines - prior))[..., None])[..., 0]
            # A full step can overshoot where the logistic curve is flat.
            longest = np.abs(step).max(axis=-1, keepdims=True) if self.binary else 0
            lines = lines - step / np.maximum(longest / 2, 1)
        lines = np.where(lines[..., :1] > _LEAST_SLOPE, lines, flat)
        return lines[..., 0], lines[..., 1] - lines[..., 0] * centres


def expected_events(target: Survival) -> Floats:
    """Give Nelson and Aalen's cumulative hazard at each bag's time."""
    _, moments, leaving = np.unique(target.times, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.cumsum(np.bincount(moments, target.events) / at_risk)[moments]


def estimates_from(link: Link, margins: Floats) -> Floats:
    """Put margins on the scale of the responses. For classes, log-odds become chances."""
    if not link.is_log_odds:
        return margins
    # The logistic curve alone would round the surest bags to a tie at 0 or 1.
    return 0.98 * expit(margins) + 0.02 * (0.5 + np.arctan(margins / 10) / np.pi)


def output_from(link: Link, estimates: Floats) -> Output:
    """Predict from estimates of shape (bags, responses). Those of classes may stray outside 0 to 1."""
    if not link.is_log_odds:
        return link.output(estimates)
    support = np.hstack([1 - estimates, estimates]) if link.width == 1 else estimates
    return Output.from_votes(np.exp(_SCORE_SLOPE * (support - support.max(axis=1, keepdims=True))))
