"""The one way a method is fitted, for sweeps, predictions and estimators."""

from dataclasses import replace

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.errors import UserError
from milrun.core.targets import Classes, Grades, Survival
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Method, Model, Training
from milrun.methods.registry import METHODS
from milrun.methods.scaled import Scaled
from milrun.training.covariates import CovariateRegression
from milrun.training.grades import GradeSteps, RoundedGrades, Rounding, as_positions
from milrun.training.wrappers import OneAgainstRest


def scale_for(method: Method, view: BagView) -> Scale:
    """Learn the scale that the method asks for from these bags."""
    if method.reads_one_bag_at_a_time:
        return view.fit_scale_streaming(method.scaling)
    return view.fit_scale(method.scaling, method.impute)


def fit(method: Method, training: Training, scale: Scale | None = None) -> Scaled:
    """Scale the bags, as learnt from them unless `scale` is given, and learn."""
    if defect := training.target.defect:
        raise UserError(f"The training bags {defect}, so there is nothing to learn. Use more bags.")
    scale = scale or scale_for(method, training.view)
    return Scaled(scale, _learn(method, training.under(scale)))


def median_risk(model: Model, training: Training) -> float | None:
    """Find the training bags' median risk, which parts high risk from low. Other tasks have none."""
    if not isinstance(training.target, Survival):
        return None
    return float(np.median(model.predict(training.view).predicted))


def _learn(method: Method, training: Training) -> Model:
    """Reduce grades, and many classes, to a task that the method takes."""
    target = training.target
    if not isinstance(target, Classes):
        return method.learn(training)

    def learn_two(positive: Bools) -> Model:
        metric = None if training.metric.needs_order else training.metric_name
        return method.learn(
            replace(training, target=Classes(positive.astype(np.intp), 2), metric_name=metric)
        )

    present = np.unique(target.codes).tolist()
    if isinstance(target, Grades):
        if target.n_classes == 2:
            return learn_two(target.codes == 1)
        if _predicts_numbers(method):
            model = method.learn(replace(training, target=as_positions(target), metric_name=None))
            positions = model.predict(training.view).predicted
            return RoundedGrades(model, Rounding.learn(positions, target, training.metric))
        steps = [learn_two(target.codes >= grade) for grade in present[1:]]
        return GradeSteps(steps, present, target.n_classes)
    if target.n_classes > 2 and method.two_classes_only:
        return OneAgainstRest({code: learn_two(target.codes == code) for code in present}, target.n_classes)
    return method.learn(training)


def _predicts_numbers(method: Method) -> bool:
    """Tell whether a method can regress. A user's own model may be a classifier, so it is given classes."""
    regressors = {entry.class_name for entry in METHODS.values() if "number" in entry.tasks}
    return type(method).__name__ in regressors or isinstance(method, CovariateRegression)
