"""Simulated studies in which the true score is known, and two models that are tested on each."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from milrun.core.metrics import metrics_of
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Grades, Numbers, Survival, Target
from milrun.core.tasks import TargetKind
from milrun.evaluation.predictions import Predictions

# Each has a number of folds and of repeats. Sites are folds that are scored apart.
DESIGNS = {
    "test set": (1, 1),
    "5-fold": (5, 1),
    "3 x 5-fold": (5, 3),
    "leave-one-out": (None, 1),
    "3 sites": (3, 1),
}
_GRADE_CUTS = [-0.5, 0.3, 1.0]  # On the signal: four grades, with 31%, 31%, 22% and 16% of the bags.
_FIT_NOISE = 0.1  # The share of a model's error variance that changes with each repeat.


@dataclass(frozen=True)
class Study:
    kind: TargetKind
    groups: int
    sizes: str = "single"  # Bags in a group: "single" (no groups), "equal" (4) or "uneven" (4 on average).
    correlation: float = 0.0  # Of a model's errors within a group.
    shared: bool = True  # A group's bags have one target, as a patient's slides do.
    prevalence: float = 0.5  # Of the positive class, or of events.
    effect: float = 1.0  # The signal, in standard deviations of the error.
    heavy_tails: bool = False  # The errors follow Student's t on 5 degrees of freedom.

    def draw_groups(self, rng):
        sizes = {"single": 1, "equal": 4, "uneven": rng.geometric(1 / 4, self.groups)}[self.sizes]
        return np.repeat(np.arange(self.groups), sizes)

    def draw_target(self, rng, groups) -> tuple[Target, np.ndarray]:
        """Draw a target that has something to learn, and the signal that a model can see."""
        owners = groups if self.shared else np.arange(len(groups))
        signal, luck, exit_luck = rng.normal(size=(3, owners[-1] + 1))[:, owners]
        if self.kind == "classes":
            positive = signal < ndtri(self.prevalence)
            target, signal = Classes(positive.astype(np.intp), 2), positive - 0.5
        elif self.kind == "grades":
            target = Grades(np.searchsorted(_GRADE_CUTS, signal), len(_GRADE_CUTS) + 1)
        elif self.kind == "number":
            target = Numbers(signal)
        else:
            times = -np.log(ndtr(luck)) * np.exp(-1.5 * signal)
            exits = -np.log(ndtr(exit_luck)) * np.exp(2.4 * ndtri(self.prevalence))
            target = Survival(np.minimum(times, exits), times <= exits)
        return self.draw_target(rng, groups) if target.defect else (target, signal)

    def draw_errors(self, rng, groups, columns):
        common, separate = rng.normal(size=(groups[-1] + 1, columns)), rng.normal(size=(len(groups), columns))
        errors = np.sqrt(self.correlation) * common[groups] + np.sqrt(1 - self.correlation) * separate
        if self.heavy_tails:
            errors *= np.sqrt(3 / rng.chisquare(5, (len(groups), 1)))
        return errors

    def output(self, margins) -> Output:
        """Turn estimates of the signal into predictions. A grade is the one that the estimate falls in."""
        if self.kind == "classes":
            return Output.from_margins(margins)
        if self.kind == "grades":
            return Output.from_votes(np.eye(len(_GRADE_CUTS) + 1)[np.searchsorted(_GRADE_CUTS, margins)])
        return Output.from_values(margins)

    @property
    def metrics(self):
        """The metrics that are studied. Grades add only their own."""
        return [each for each in metrics_of(self.kind) if each.needs_order == (self.kind == "grades")]


def draw_folds(rng, target, groups, design):
    """Give each repeat (rows) a fold for each bag. Whole groups are dealt out in turn within strata."""
    n_folds, repeats = DESIGNS[design]
    strata = target.strata[np.searchsorted(groups, np.arange(groups[-1] + 1))]
    places = np.argsort(strata + rng.random((repeats, len(strata)))).argsort()
    return (places % (n_folds or len(strata)))[:, groups]


def assembled(study, design, target, groups, folds, output) -> Predictions:
    """Make predictions from an output for each repeat and bag, in that order."""
    repeats, bags = np.indices(folds.shape).reshape(2, -1)
    splits = (folds + (folds.max() + 1) * np.arange(len(folds))[:, None]).ravel()
    tested = np.bincount(splits)
    trained = len(groups) - tested if len(tested) > 1 else tested
    patients = None if study.sizes == "single" else groups[bags]
    return Predictions(
        bags, repeats, splits, patients, target.subset(bags), output, trained, by_fold="sites" in design
    )


def fixed_models(rng, study: Study, design: str, strengths=(1, 1)) -> list[Predictions]:
    """Make models that learn nothing: the signal, times a strength, plus errors of which they share half."""
    groups = study.draw_groups(rng)
    target, signal = study.draw_target(rng, groups)
    folds = draw_folds(rng, target, groups, design)
    errors = study.draw_errors(rng, groups, 1 + len(strengths) * (1 + len(folds))).T
    shares = np.sqrt([0.5, 0.5 - _FIT_NOISE, _FIT_NOISE])
    shrinkage, made = max(study.effect, 0.5) / (1 + study.effect**2), []
    for strength, separate in zip(strengths, np.split(errors[1:], len(strengths)), strict=True):
        margins = strength * study.effect * signal + shares[0] * errors[0] + shares[1] * separate[0]
        output = study.output(shrinkage * (margins + shares[2] * separate[1:]).ravel())
        made.append(assembled(study, design, target, groups, folds, output))
    return made


def true_scores(study: Study) -> dict[str, float]:
    """Return the scores of a fixed model of strength 1. How the bags are grouped does not change them."""
    return _true_scores(replace(study, groups=200_000, sizes="single", correlation=0.0, shared=True))


@cache
def _true_scores(study: Study) -> dict[str, float]:
    [made] = fixed_models(np.random.default_rng(0), study, "test set", [1])
    return {metric.name: made.value(metric) for metric in study.metrics}


def fitted_models(
    rng, study: Study, design: str, features: int
) -> tuple[list[Predictions], dict[str, float]]:
    """Cross-validate two ridge regressions, each on its own equally good features.

    Also give the first one's true scores: those of its fits on new bags.
    """
    groups = study.draw_groups(rng)
    target, signal = study.draw_target(rng, groups)
    folds = draw_folds(rng, target, groups, design)
    seen = study.draw_errors(rng, groups, 2 * features) + study.effect * signal[:, None] / np.sqrt(features)
    made, fits = [], []
    for inputs in np.hsplit(seen, 2):
        weights, offsets = _ridge_fits(inputs, target, folds)
        of_bag = np.arange(len(folds))[:, None], folds
        margins = np.sum(weights[of_bag] * inputs, axis=2) + offsets[of_bag]
        made.append(assembled(study, design, target, groups, folds, study.output(margins.ravel())))
        fits.append((weights[of_bag].reshape(-1, features), offsets[of_bag].ravel()))
    new_target, new_inputs = _new_bags(study, features)
    chosen = rng.integers(len(fits[0][1]), size=len(new_inputs) // 100).repeat(100)
    new = study.output(np.sum(fits[0][0][chosen] * new_inputs, axis=1) + fits[0][1][chosen])
    batches = np.arange(len(new)) // 100
    return made, {metric.name: metric.value(new_target, new, batches) for metric in study.metrics}


@cache
def _new_bags(study: Study, features: int):
    rng, groups = np.random.default_rng(1), np.arange(8000)
    target, signal = study.draw_target(rng, groups)
    return target, study.draw_errors(rng, groups, features) + study.effect * signal[:, None] / np.sqrt(
        features
    )


def _ridge_fits(inputs, target, folds):
    """Fit weights and an offset for each repeat and fold. Two classes count equally."""
    if isinstance(target, Survival):
        aim = target.events - np.argsort(np.argsort(target.times)) / len(target)
    elif isinstance(target, Grades):
        aim = np.array([-1.1, -0.1, 0.6, 1.5])[target.codes]  # About the mean signal of each grade.
    else:
        aim = target.as_y() - 0.5 if isinstance(target, Classes) else target.as_y()
    training = (folds[:, None, :] != np.arange(folds.max() + 1)[:, None]).astype(float)
    if target.kind == "classes":
        for side in (target.codes == 0, target.codes == 1):
            training[..., side] *= len(side) / 2 / training[..., side].sum(axis=2, keepdims=True).clip(1)
    padded = np.column_stack([inputs, np.ones(len(inputs))])
    weighted = padded.T * training[:, :, None, :]
    penalty = np.diag([*[5.0 * inputs.shape[1]] * inputs.shape[1], 0])
    solved = np.linalg.solve(weighted @ padded + penalty, (weighted @ aim)[..., None])[..., 0]
    return solved[..., :-1], solved[..., -1]
