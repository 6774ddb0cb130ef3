"""Choosing among settings with the training bags alone, then fitting the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from milrun.core.errors import UserError
from milrun.distances.scaling import Scale
from milrun.methods.base import Method, Model, Training
from milrun.methods.scaled import Scaled
from milrun.training.covariates import CovariateRegression
from milrun.training.fitting import fit, scale_for
from milrun.training.held_out import inner_splits, predict_held_out
from milrun.training.stacking import WithCovariates, centred, centring, learn_stack
from milrun.training.thresholds import Decided, Rule, rule_learner


@dataclass(frozen=True, eq=False)
class Trained:
    """A fit to all the training bags, and how its settings were chosen."""

    method: Method
    scaled: Scaled
    rule: Rule | None  # What makes the predictions from the scores, if not the model itself.
    chosen: int  # The method's position among the candidates.
    inner_scores: list[float | None]  # Of each candidate, if there were several; None if it could not run.

    @property
    def model(self) -> Model:
        return self.scaled if self.rule is None else Decided(self.scaled, self.rule)


def train(
    methods: Sequence[Method],
    training: Training,
    scales: Sequence[Scale | None] | None = None,
) -> Trained:
    """Fit the method with the best metric in inner cross-validation, or the first of those that tie.

    `scales` overrides the scale that each would learn. Inner folds keep the scale of all the training bags,
    so they share one matrix and no test bag gets in. Under balanced accuracy the threshold is learnt too.
    """
    metric, learn_rule = training.metric, rule_learner(training.metric)
    candidates = [
        (method, scale or scale_for(method, training.view))
        for method, scale in zip(methods, scales or [None] * len(methods), strict=True)
    ]
    splits = inner_splits(training) if len(methods) > 1 or learn_rule else []
    if not splits and len(methods) > 1:
        raise UserError("There are too few training bags or groups to tune on. Turn tuning off.")

    trials, refusals = {}, []
    for position, (method, scale) in enumerate(candidates if splits else []):
        try:
            trials[position] = predict_held_out(partial(fit, method, scale=scale), training, splits)
        except UserError as refusal:  # Such as more neighbours than an inner fold has bags.
            refusals.append(refusal)
    if refusals and not trials and len(methods) > 1:
        raise refusals[0]

    rules = {k: learn_rule(trial) if learn_rule else None for k, trial in trials.items()}
    values = {k: trial.value(metric, rules[k]) for k, trial in trials.items()}
    chosen = max(values, key=lambda k: np.nan_to_num(metric.merit(values[k]), nan=-np.inf), default=0)
    model = fit(methods[chosen], training, candidates[chosen][1])
    scores = [_rounded(values.get(k, np.nan)) for k in range(len(methods))] if len(methods) > 1 else []
    return Trained(methods[chosen], model, rules.get(chosen), chosen, scores)


def add_covariates(trained: Trained, training: Training) -> Trained:
    """Stack what `train` made of these bags with a regression on their covariates.

    The weights come from both parts' predictions in inner cross-validation, which takes five more fits.
    """
    if not (splits := inner_splits(training)):
        raise UserError(
            "There are too few training bags or groups to weigh the instances and the covariates."
        )
    scale = trained.scaled.scale
    parts = [
        predict_held_out(centring(partial(fit, trained.method, scale=scale)), training, splits),
        predict_held_out(partial(fit, CovariateRegression()), training, splits),
    ]
    outputs = [part.output for part in parts]
    stack = learn_stack(outputs, parts[0].target, training.metric)
    of_instances = centred(trained.scaled.model, training.under(scale))
    both = WithCovariates(of_instances, fit(CovariateRegression(), training).model, stack)
    learn_rule = rule_learner(training.metric)
    rule = learn_rule(replace(parts[0], output=stack(outputs))) if learn_rule else None
    return replace(trained, scaled=Scaled(scale, both), rule=rule)


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.4g}")
