"""The one way a method is fitted, for sweeps, predictions, estimators and ensembles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milrun.distances.scaling import Scale
from milrun.distances.views import BagView
from milrun.errors import UserError
from milrun.methods.base import Evidence, Method, Model, Training, Verdicts


@dataclass(frozen=True, eq=False)
class Fitted(Model):
    """A model with its scale, so it takes queries under any scale."""

    scale: Scale
    model: Model

    def predict(self, query: BagView) -> Verdicts:
        return self.model.predict(query.under(self.scale))

    def explain(self, query: BagView) -> list[list[Evidence]]:
        return self.model.explain(query.under(self.scale))

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        return self.model.describe(features, classes)


def fit(method: Method, training: Training, scale: Scale | None = None) -> Fitted:
    """Scale the bags, as learnt from them unless `scale` is given, and learn."""
    present = np.flatnonzero(np.bincount(training.labels))
    if len(present) < 2:
        raise UserError(
            "The training bags are all of one class. Each class needs bags in more than one fold."
        )
    if scale is None:
        scale = training.view.fit_scale(method.scaling, method.impute)
    training = training.under(scale)
    if not method.leaks():
        training = replace(training, pool_labels=None)
    if training.n_classes == 2 or not method.two_classes_only:
        return Fitted(scale, method.learn(training))
    models = {
        int(code): method.learn(
            replace(training, labels=(training.labels == code).astype(np.intp), n_classes=2)
        )
        for code in present
    }
    return Fitted(scale, OneAgainstRest(models, training.n_classes))


@dataclass(frozen=True, eq=False)
class OneAgainstRest(Model):
    models: dict[int, Model]
    n_classes: int

    def predict(self, query: BagView) -> Verdicts:
        votes = np.zeros((len(query), self.n_classes))
        for code, model in self.models.items():
            votes[:, code] = model.predict(query).scores[:, 1]
        return Verdicts.from_votes(votes)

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
