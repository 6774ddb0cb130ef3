"""The one way a method is fitted, for sweeps, predictions, estimators and ensembles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Evidence, Output
from milrun.core.state import saved
from milrun.core.targets import Classes, Survival
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import Method, Model, Training
from milrun.methods.scaled import Scaled


def scale_for(method: Method, view: BagView) -> Scale:
    if method.reads_one_bag_at_a_time:
        return view.fit_scale_streaming(method.scaling)
    return view.fit_scale(method.scaling, method.impute)


def fit(method: Method, training: Training, scale: Scale | None = None) -> Scaled:
    """Scale the bags, as learnt from them unless `scale` is given, and learn."""
    target = training.target
    if target.defect:
        raise UserError(f"The training bags {target.defect}, so there is nothing to learn. Use more bags.")
    scale = scale or scale_for(method, training.view)
    training = training.under(scale)
    if not (isinstance(target, Classes) and target.n_classes > 2 and method.two_classes_only):
        return Scaled(scale, method.learn(training))
    models = {
        code: method.learn(replace(training, target=Classes((target.codes == code).astype(np.intp), 2)))
        for code in np.unique(target.codes).tolist()
    }
    return Scaled(scale, OneAgainstRest(models, target.n_classes))


def median_risk(model: Model, training: Training) -> float | None:
    """For survival, the training bags' median risk, which parts high risk from low."""
    if not isinstance(training.target, Survival):
        return None
    return float(np.median(model.predict(training.view).predicted))


@saved
@dataclass(frozen=True, eq=False)
class OneAgainstRest(Model):
    models: dict[int, Model]
    n_classes: int

    def predict(self, query: BagView) -> Output:
        votes = np.zeros((len(query), self.n_classes))
        for code, model in self.models.items():
            votes[:, code] = model.predict(query).scores[:, 1]
        return Output.from_votes(votes)

    def score_instances(self, query: BagView) -> list[Floats]:
        predicted = self.predict(query).predicted
        scores: dict[int, Floats] = {}
        for code in np.unique(predicted).tolist():
            bags = np.flatnonzero(predicted == code)
            scores |= dict(
                zip(bags.tolist(), self.models[code].score_instances(query.subset(bags)), strict=True)
            )
        return [scores[bag] for bag in range(len(query))]

    def explain(self, query: BagView) -> list[list[Evidence]]:
        reasons = {code: model.explain(query) for code, model in self.models.items()}
        return [
            [replace(reason, label=code if reason.label == 1 else None) for reason in reasons[code][position]]
            for position, code in enumerate(self.predict(query).predicted.tolist())
        ]

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = []
        for code, model in self.models.items():
            lines.append(f"{classes[code]} against the rest:")
            lines += [f"  {line}" for line in model.describe(features, ["the rest", classes[code]])]
        return lines
