"""What a kept model learns from cross-validation of its training bags: scores, threshold and uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.findings import noted, warned
from milrun.core.metrics import Metric, metrics_of, ordering_metric
from milrun.core.outputs import Output
from milrun.core.prediction import COVERAGE
from milrun.core.targets import Classes, Numbers, Survival, Target
from milrun.evaluation import curves
from milrun.evaluation.intervals import estimate, rates
from milrun.evaluation.predictions import Predictions
from milrun.evaluation.significance import paired_test
from milrun.methods.base import Method, Model, Training
from milrun.store.model_card import CalibrationBin, HeldOutScore
from milrun.store.saved_model import SavedModel
from milrun.training.calibration import Calibration
from milrun.training.covariates import CovariateRegression
from milrun.training.fitting import fit
from milrun.training.held_out import HeldOut, InnerSplit, inner_splits, predict_held_out
from milrun.training.stacking import Stack, centring, cross_stacked
from milrun.training.thresholds import RuleLearner, Threshold, positives_needed, rule_learner, sensitive_rule
from milrun.training.tuning import train
from milrun.training.uncertainty import SurvivalCurves, conformal_margin

# Counts of independent bags: of the rarest class, with an event, or in all for a number.
_FEWEST_TO_CALIBRATE = 3
_FEWEST_TO_TRUST = 20
_SIGNIFICANT = 0.05


def check_sensitivity(sensitivity: float | None, target: Target) -> None:
    """Refuse a sensitivity that is no share, or that is asked of anything but two classes."""
    if sensitivity is None:
        return
    if not 0 < sensitivity < 1:
        raise UserError(f"The sensitivity is {sensitivity}. Give a share between 0 and 1, such as 0.95.")
    if not (isinstance(target, Classes) and target.n_classes == 2):
        raise UserError("A sensitivity is the share of positive bags found, so it needs two classes.")


def assessed(
    saved: SavedModel,
    chosen: Method,
    methods: Sequence[Method],
    training: Training,
    sensitivity: float | None,
) -> SavedModel:
    """Add all that held-out bags can tell. `chosen` is the one of `methods` that `saved` holds."""
    splits = inner_splits(training)
    try:
        if not splits:
            raise UserError("No split leaves enough to learn from.")
        held_out, parts = _held_out(saved, partial(fit, chosen), training, splits)
        judged = held_out  # Thresholds and calibration are learnt from one, and the other is scored.
        if len(methods) > 1:  # The choice saw every bag, so its own scores would flatter it.
            judged, parts = _held_out(saved, lambda inner: train(methods, inner).scaled, training, splits)
    except UserError as error:
        reason = f"There are too few training bags to hold any out. {error}"
        if sensitivity is not None:
            raise UserError(f"No threshold can be learnt for the sensitivity. {reason}") from error
        text = f"The model has no held-out scores, and cannot say how sure it is. {reason}"
        return _warned(saved, "no-held-out-scores", text)

    learn_rule = rule_learner(training.metric)
    if sensitivity is not None:
        learn_rule = partial(sensitive_rule, sensitivity=sensitivity)
        saved = _with_sensitivity(saved, held_out, sensitivity)
    predictions = _predictions(judged, learn_rule, splits)
    how = _how_scored(training, splits, parts, learn_rule)
    card = replace(saved.card, scores=_scores(predictions, training.metric))
    saved = replace(saved, card=card.adding(noted("held-out-scores", how)))
    saved = _with_doubts(saved, predictions, training.metric, has_rule=learn_rule is not None)
    match held_out.target:
        case Classes() as classes:
            return _with_probabilities(saved, classes, held_out, judged)
        case Numbers() as numbers:
            return _with_interval(saved, numbers, judged)
        case Survival() as survival:
            return _with_survival_curves(saved, survival, held_out)
    return saved


def _held_out(
    saved: SavedModel, learn: Callable[[Training], Model], training: Training, splits: list[InnerSplit]
) -> tuple[HeldOut, dict[str, HeldOut]]:
    """Cross-validate a model like `saved`. If that stacks two parts, give each part's predictions too."""
    of_instances = predict_held_out(centring(learn), training, splits)
    if saved.covariate_model is None:
        return of_instances, {}
    of_covariates = predict_held_out(partial(fit, CovariateRegression()), training, splits)
    parts = {"instances": of_instances, "covariates": of_covariates}
    return cross_stacked(list(parts.values()), training.metric), parts


def _predictions(held_out: HeldOut, learn_rule: RuleLearner | None, splits: list[InnerSplit]) -> Predictions:
    """Prepare held-out predictions for scoring. Each fold's threshold is learnt from the other folds."""
    outputs = []
    for fold in np.unique(held_out.folds):
        held = held_out.folds == fold
        rule = learn_rule(held_out.subset(~held)) if learn_rule and not held.all() else None
        outputs.append(rule(held_out.output.subset(held)) if rule else held_out.output.subset(held))
    return Predictions(
        bags=held_out.positions,
        repeats=np.zeros_like(held_out.folds),
        splits=held_out.folds,
        groups=held_out.groups,
        target=held_out.target,
        output=Output.join(outputs),
        train_sizes=np.array([len(split.training.target) for split in splits]),
    )


def _scores(predictions: Predictions, first: Metric) -> list[HeldOutScore]:
    target, scores = predictions.target, []
    for metric in dict.fromkeys([first, *metrics_of(target)]):
        found = estimate(predictions, metric)
        scores.append(HeldOutScore(metric.column, predictions.value(metric), *found.bounds if found else ()))
    if isinstance(target, Classes) and target.n_classes == 2:
        scores += [HeldOutScore(name, rate.value, *rate.bounds) for name, rate in rates(predictions).items()]
    return [score for score in scores if np.isfinite(score.value)]


def _how_scored(
    training: Training, splits: list[InnerSplit], parts: dict[str, HeldOut], learn_rule: RuleLearner | None
) -> str:
    text = f"Held-out scores are from {len(splits)}-fold cross-validation of the training bags"
    text += ", with each group in one fold." if training.groups is not None else "."
    if learn_rule is not None:
        text += " Each fold's threshold was learnt from the other folds, so it differs from the kept one."
    if parts:
        metric = ordering_metric(training.target)
        alone = " and ".join(f"the {name} {part.value(metric):.3f}" for name, part in parts.items())
        text += f" By {metric.title}, each part alone scores: {alone}."
    return text


def _with_doubts(
    saved: SavedModel, predictions: Predictions, metric: Metric, *, has_rule: bool
) -> SavedModel:
    """Warn of a class that the model may seldom predict, and of scores that could be chance."""
    target = predictions.target
    allows_for_rarity = has_rule or metric.needs_order
    if not allows_for_rarity and isinstance(target, Classes) and (rare := target.rare_class) is not None:
        saved = _warned(
            saved,
            "model-rare-class",
            f"'{saved.schema.classes[rare]}' is rare, so the model's own threshold may seldom predict it. "
            "Set the threshold with --metric balanced-accuracy, or for two classes with --sensitivity.",
        )
    # The order of the scores can beat chance where a poor threshold hides that from the chosen metric.
    if any(_beats_chance(predictions, some) for some in (ordering_metric(target), metric)):
        return saved
    return _warned(
        saved,
        "no-better-than-chance",
        "On held-out bags this model cannot be told from chance, so do not rely on its predictions. "
        "`milrun compare` shows whether another does better.",
    )


def _beats_chance(predictions: Predictions, metric: Metric) -> bool:
    against_constant = paired_test(predictions, predictions.baseline(metric), metric)
    return against_constant.lead > 0 and against_constant.p < _SIGNIFICANT


def _with_sensitivity(saved: SavedModel, held_out: HeldOut, sensitivity: float) -> SavedModel:
    rule, positive = sensitive_rule(held_out, sensitivity), held_out.target.strata == 1
    if rule is None:
        raise UserError("No threshold can be learnt for the sensitivity: too few training bags are positive.")
    saved = _with_card(replace(saved, rule=rule), threshold=rule.score, sensitivity=sensitivity)
    if (count := held_out.count_independent(positive)) < (needed := positives_needed(sensitivity)):
        saved = _warned(
            saved,
            "sensitivity-unsupported",
            f"There are too few positive {held_out.unit_name} to support a sensitivity of {sensitivity:g}: "
            f"{count}, where it takes {needed}. The threshold finds them all, but may miss more new ones.",
        )
    if (false_alarms := rule(held_out.output).predicted[~positive]).sum() > len(false_alarms) / 2:
        saved = _warned(
            saved,
            "sensitivity-costly",
            f"To reach that sensitivity, the threshold calls {false_alarms.mean():.0%} of the held-out "
            "negative bags positive. Try another model, or a lower sensitivity.",
        )
    return saved


def _with_probabilities(saved: SavedModel, target: Classes, held_out: HeldOut, judged: HeldOut) -> SavedModel:
    """Calibrate on `held_out`, and put on the card how well that works on `judged`."""
    counts = [held_out.count_independent(target.codes == code) for code in range(target.n_classes)]
    # Of many classes, a tiny one only gets a tiny probability. The others can still be calibrated.
    if (runner_up := sorted(counts)[-2]) < _FEWEST_TO_CALIBRATE:
        return _lacking(saved, runner_up, f"{held_out.unit_name} of one class", "probability")
    saved = _if_rough(saved, min(counts), f"{held_out.unit_name} of one class", "probability")
    if target.n_classes > 2:
        return replace(saved, calibration=Stack.learn([held_out.output], target))

    positive = target.codes == 1
    calibration, chances = Calibration.learn(held_out.output.score, positive), _cross_calibrated(judged)
    bins = curves.calibration(positive, chances)
    assert bins is not None
    columns = (bins.probabilities.tolist(), bins.frequencies.tolist(), bins.counts.tolist())
    briers = [
        HeldOutScore("brier", curves.brier(positive, chances) or 0.0),
        HeldOutScore("brier_of_base_rate", float(positive.var())),
    ]
    threshold = saved.rule.score if isinstance(saved.rule, Threshold) else None
    return _with_card(
        replace(saved, calibration=calibration),
        scores=[*saved.card.scores, *briers],
        calibration=[CalibrationBin(*row) for row in zip(*columns, strict=True)],
        threshold_probability=None if threshold is None else float(calibration(np.array(threshold))),
    )


def _cross_calibrated(held_out: HeldOut) -> Floats:
    """Give each bag's probability under a calibration that did not see its fold."""
    scores, positive = held_out.output.score, held_out.target.strata == 1
    chances = np.empty(len(scores))
    for fold in np.unique(held_out.folds):
        held = held_out.folds == fold
        chances[held] = Calibration.learn(scores[~held], positive[~held])(scores[held])
    return chances


def _with_interval(saved: SavedModel, target: Numbers, judged: HeldOut) -> SavedModel:
    margin, what = conformal_margin(target.values - judged.output.predicted), f"{COVERAGE:.0%} interval"
    if margin is None:
        return _lacking(saved, len(target), "bags", what)
    count = judged.count_independent(np.ones(len(target), dtype=bool))
    return _with_card(_if_rough(saved, count, judged.unit_name, what), error_margin=margin)


def _with_survival_curves(saved: SavedModel, target: Survival, held_out: HeldOut) -> SavedModel:
    count, counted = held_out.count_independent(target.events), f"{held_out.unit_name} with an event"
    if count < _FEWEST_TO_CALIBRATE:
        return _lacking(saved, count, counted, "survival curve")
    # The held-out risks were centred. A stack's are centred already.
    offset = (saved.median_risk or 0.0) if saved.covariate_model is None else 0.0
    survival_curves = SurvivalCurves.learn(held_out.output.predicted, target, offset)
    return replace(_if_rough(saved, count, counted, "survival curve"), survival_curves=survival_curves)


def _lacking(saved: SavedModel, count: int, counted: str, what: str) -> SavedModel:
    text = f"There are too few {counted} ({count}) to learn a {what}, so the model gives none."
    return _warned(saved, "rough-uncertainty", text)


def _if_rough(saved: SavedModel, count: int, counted: str, what: str) -> SavedModel:
    if count >= _FEWEST_TO_TRUST:
        return saved
    text = f"There are too few {counted} ({count}) to support the {what}, which is rough."
    return _warned(saved, "rough-uncertainty", f"{text} It takes {_FEWEST_TO_TRUST}.")


def _with_card(saved: SavedModel, **changes: Any) -> SavedModel:
    return replace(saved, card=replace(saved.card, **changes))


def _warned(saved: SavedModel, code: str, text: str) -> SavedModel:
    return replace(saved, card=saved.card.adding(warned(code, text)))
