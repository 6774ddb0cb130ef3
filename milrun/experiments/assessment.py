"""A kept model's held-out scores, probability and threshold, from cross-validation of its training bags."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.metrics import METRICS
from milrun.core.outputs import Output
from milrun.core.tasks import METRIC_NAMES, Task
from milrun.evaluation.curves import brier
from milrun.evaluation.curves import calibration as calibration_bins
from milrun.evaluation.intervals import interval
from milrun.evaluation.predictions import Predictions
from milrun.methods.base import Method, Training
from milrun.store.model_card import CalibrationBin, HeldOutScore, ModelCard
from milrun.store.saved_model import SavedModel
from milrun.training.calibration import Calibration
from milrun.training.fitting import fit
from milrun.training.held_out import HeldOut, inner_splits, predict_held_out
from milrun.training.thresholds import Rule, Threshold, balanced_rule, positives_needed, sensitive_rule
from milrun.training.tuning import train

FEWEST_TO_CALIBRATE = 3  # Independent bags of each class.
FEWEST_TO_TRUST = 20
_ORDERING_METRICS = {"classes": ("auc", 0.5), "number": ("spearman", 0.0), "survival": ("c-index", 0.5)}
_NO_BETTER_THAN_CHANCE = (
    "On held-out bags this model cannot be told from chance, so do not rely on its predictions. "
    "`milrun compare` shows whether another does better."
)

RuleLearner = Callable[[HeldOut], Rule | None]


def require_two_classes(sensitivity: float | None, training: Training) -> None:
    if sensitivity is None:
        return
    if not 0 < sensitivity < 1:
        raise UserError(f"The sensitivity is {sensitivity}. Give a share between 0 and 1, such as 0.95.")
    if training.target.task != "classes" or training.n_classes != 2:
        raise UserError("A sensitivity is the share of positive bags found, so it needs two classes.")


def assessed(
    saved: SavedModel,
    chosen: Method,
    methods: Sequence[Method],
    training: Training,
    sensitivity: float | None,
) -> SavedModel:
    """`chosen` is the one of `methods` that `saved` holds."""
    splits = inner_splits(training)
    try:
        if not splits:
            raise UserError("No split leaves enough to learn from.")
        held_out = judged = predict_held_out(partial(fit, chosen), training, splits)
        if len(methods) > 1:  # The choice saw every bag, so its own scores would flatter it.
            judged = predict_held_out(lambda inner: train(methods, inner).scaled, training, splits)
    except UserError as error:
        reason = f"There are too few training bags to hold any out. {error}"
        if sensitivity is not None:
            raise UserError(f"No threshold can be learnt for the sensitivity. {reason}") from error
        return _warned(saved, f"The model has no held-out scores and no probability. {reason}")

    learn_rule: RuleLearner | None = balanced_rule if training.metric.name == "balanced-accuracy" else None
    if sensitivity is not None:
        learn_rule = partial(sensitive_rule, sensitivity=sensitivity)
        saved = _with_sensitivity(saved, held_out, sensitivity)
    predictions = _predictions(judged, learn_rule, [len(split.training.target) for split in splits])
    how = f"Held-out scores are from {len(splits)}-fold cross-validation of the training bags"
    how += ", with each group in one fold." if training.groups is not None else "."
    saved = _with_card(saved, scores=_scores(predictions, saved.card), notes=[*saved.card.notes, how])
    if learn_rule is not None:
        note = (
            "Each fold's threshold was learnt from the other folds, so it differs from the one that is kept."
        )
        saved = _with_card(saved, notes=[*saved.card.notes, note])
    elif saved.card.task == "classes" and (rare := training.classes.rare_class) is not None:
        saved = _warned(
            saved,
            f"'{saved.schema.classes[rare]}' is rare, so the model's own threshold may seldom predict it. "
            "Set the threshold with --metric balanced-accuracy, or for two classes with --sensitivity.",
        )
    if not _beats_chance(predictions, saved.card.task):
        saved = _warned(saved, _NO_BETTER_THAN_CHANCE)
    return _with_probability(saved, held_out, judged) if len(saved.schema.classes) == 2 else saved


def _beats_chance(predictions: Predictions, task: Task) -> bool:
    """By how the scores order the bags, which no threshold or rare class affects."""
    name, chance = _ORDERING_METRICS[task]
    bounds = interval(predictions, METRICS[name])
    return bounds is not None and bounds[0] > chance


def _with_sensitivity(saved: SavedModel, held_out: HeldOut, sensitivity: float) -> SavedModel:
    rule, positive = sensitive_rule(held_out, sensitivity), held_out.target.strata == 1
    if rule is None:
        raise UserError("No threshold can be learnt for the sensitivity: too few training bags are positive.")
    saved = _with_card(replace(saved, rule=rule), threshold=rule.score, sensitivity=sensitivity)
    if (count := held_out.independent(positive)) < (needed := positives_needed(sensitivity)):
        saved = _warned(
            saved,
            f"There are too few positive {held_out.units} to support a sensitivity of {sensitivity:g}: "
            f"{count}, where it takes {needed}. The threshold finds them all, but may miss more new ones.",
        )
    if (false_alarms := rule(held_out.output).predicted[~positive]).sum() > len(false_alarms) / 2:
        saved = _warned(
            saved,
            f"To reach that sensitivity, the threshold calls {false_alarms.mean():.0%} of the held-out "
            "negative bags positive. Try another model, or a lower sensitivity.",
        )
    return saved


def _with_probability(saved: SavedModel, held_out: HeldOut, judged: HeldOut) -> SavedModel:
    positive = held_out.target.strata == 1
    fewest = min(held_out.independent(positive), held_out.independent(~positive))
    scarce = f"too few {held_out.units} of one class ({fewest})"
    if fewest < FEWEST_TO_CALIBRATE:
        return _warned(saved, f"There are {scarce} to learn a probability, so the model gives none.")
    if fewest < FEWEST_TO_TRUST:
        saved = _warned(
            saved,
            f"There are {scarce} to support the probability, which is rough. It takes {FEWEST_TO_TRUST}.",
        )
    calibration, chances = Calibration.learn(held_out.output.score, positive), _cross_calibrated(judged)
    bins = calibration_bins(positive, chances)
    assert bins is not None
    briers = [
        HeldOutScore("brier", brier(positive, chances) or 0.0),
        HeldOutScore("brier_of_base_rate", float(positive.var())),
    ]
    threshold = saved.rule.score if isinstance(saved.rule, Threshold) else None
    return _with_card(
        replace(saved, calibration=calibration),
        scores=[*saved.card.scores, *briers],
        calibration=[
            CalibrationBin(*row)
            for row in zip(
                bins.probabilities.tolist(), bins.frequencies.tolist(), bins.counts.tolist(), strict=True
            )
        ],
        threshold_probability=None if threshold is None else float(calibration(np.array(threshold))),
    )


def _cross_calibrated(held_out: HeldOut) -> Floats:
    """Each bag's probability under a calibration that did not see its fold."""
    scores, positive, chances = (
        held_out.output.score,
        held_out.target.strata == 1,
        np.empty(len(held_out.folds)),
    )
    for fold in np.unique(held_out.folds):
        own = held_out.folds == fold
        chances[own] = Calibration.learn(scores[~own], positive[~own])(scores[own])
    return chances


def _predictions(held_out: HeldOut, learn_rule: RuleLearner | None, train_sizes: list[int]) -> Predictions:
    """Each fold's threshold is learnt from the other folds, so that it is not judged on its own bags."""
    parts = []
    for fold in np.unique(held_out.folds):
        own = held_out.folds == fold
        rule = learn_rule(held_out.subset(~own)) if learn_rule and not own.all() else None
        parts.append(rule(held_out.output.subset(own)) if rule else held_out.output.subset(own))
    return Predictions(
        bags=held_out.positions,
        repeats=np.zeros_like(held_out.folds),
        splits=held_out.folds,
        groups=held_out.groups,
        target=held_out.target,
        output=Output.join(parts),
        train_sizes=np.array(train_sizes),
    )


def _scores(predictions: Predictions, card: ModelCard) -> list[HeldOutScore]:
    wanted = {name: (predictions, name) for name in dict.fromkeys([card.metric, *METRIC_NAMES[card.task]])}
    if predictions.scores.shape[1] == 2:
        for name, code in (("sensitivity", 1), ("specificity", 0)):
            if (own := predictions.labels == code).any():
                wanted[name] = (predictions.subset(own), "accuracy")
    scores = [
        HeldOutScore(
            name.replace("-", "_"), some.value(METRICS[metric]), *interval(some, METRICS[metric]) or ()
        )
        for name, (some, metric) in wanted.items()
    ]
    return [score for score in scores if np.isfinite(score.value)]


def _with_card(saved: SavedModel, **changes: object) -> SavedModel:
    return replace(saved, card=replace(saved.card, **changes))  # type: ignore[arg-type]


def _warned(saved: SavedModel, warning: str) -> SavedModel:
    return _with_card(saved, warnings=[*saved.card.warnings, warning])
