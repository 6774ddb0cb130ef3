"""A user's own estimator, named as `package.module:Class`."""

import hashlib
import inspect
import sys
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.targets import Classes
from milrun.distances.scaling import ScalingName
from milrun.distances.view import BagView
from milrun.methods.base import Method, Model, NoInstanceScoresError, Training


def is_external(model: str) -> bool:
    return ":" in model


def search_in(folder: Path) -> None:
    """Let a model's module be a plain file in this folder. Installed packages come first."""
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))


def import_estimator(target: str) -> Any:
    module, _, name = target.partition(":")
    try:
        estimator = getattr(import_module(module), name)
    except Exception as error:
        raise UserError(
            f"Cannot import the model {target} ({type(error).__name__}: {error}). Its module must be "
            "installed, or lie in the current folder or beside the config."
        ) from error
    if not callable(estimator) or (inspect.isclass(estimator) and not hasattr(estimator, "predict")):
        raise UserError(f"The model {target} must be a class with fit(bags, labels) and predict(bags).")
    return estimator


def source_digest(target: str) -> str:
    """Digest the model's module and its package's version, so that runs of older code are not reused."""
    module, package = target.partition(":")[0], target.partition(":")[0].partition(".")[0]
    estimator = import_estimator(target)
    ancestors = [base.__module__ for base in getattr(estimator, "__mro__", [estimator])]
    digest = hashlib.sha256(str(getattr(sys.modules[package], "__version__", "")).encode())
    for name in sorted({module, *(a for a in ancestors if a.partition(".")[0] == package)}):
        if file := getattr(sys.modules[name], "__file__", None):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()


@dataclass(kw_only=True, eq=False, repr=False)
class External(Method):
    """A method that fits a user's estimator.

    It gets a list of arrays, and a `y` as scikit-learn and scikit-survival take it.
    Classes are numbered from 0; of two, 1 is positive.
    """

    target: str
    params: dict[str, Any] = field(default_factory=dict)
    scaling: ScalingName = "none"

    @property
    def scores_instances(self) -> bool:  # type: ignore[override]
        return hasattr(import_estimator(self.target), "score_instances")

    def learn(self, training: Training) -> Model:
        estimator, target = import_estimator(self.target)(**self.params), training.target
        estimator.fit(_copies(training.view), target.as_y().copy())
        if isinstance(target, Classes):
            return _Classifier(self.target, estimator, np.unique(target.codes).tolist(), target.n_classes)
        return _Estimator(self.target, estimator)


def _copies(view: BagView) -> list[Floats]:
    # An estimator that edits its input must not change what other folds and models see.
    return [bag.copy() for bag in view.bags]


@dataclass(frozen=True, eq=False)
class _Estimator(Model):
    target: str
    estimator: Any

    def predict(self, query: BagView) -> Output:
        """Predict a number or a risk."""
        answers = self.estimator.predict(_copies(query))
        return Output.from_values(self._numbers(answers, len(query), "predict", "bags"))

    def score_instances(self, query: BagView) -> list[Floats]:
        if not hasattr(self.estimator, "score_instances"):
            raise NoInstanceScoresError(f"{self.target} has no method score_instances, so it")
        by_bag = list(self.estimator.score_instances(_copies(query)))
        if len(by_bag) != len(query):
            raise UserError(
                f"{self.target}.score_instances must return an array for each of the {len(query)} bags, "
                f"but returned {len(by_bag)}."
            )
        return [
            self._numbers(scores, size, "score_instances", "instances of a bag")
            for scores, size in zip(by_bag, query.sizes.tolist(), strict=True)
        ]

    def _numbers(self, answers: Any, count: int, method: str, things: str) -> Floats:
        values = np.asarray(answers).ravel()
        if len(values) != count or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise UserError(
                f"{self.target}.{method} must return a finite number for each of the {count} {things}, "
                f"but returned {len(values)} values, starting {values[:3].tolist()}."
            )
        return values.astype(np.float64)


@dataclass(frozen=True, eq=False)
class _Classifier(_Estimator):
    seen: list[int]
    n_classes: int

    def predict(self, query: BagView) -> Output:
        answers = np.asarray(self.estimator.predict(_copies(query))).ravel()
        if len(answers) != len(query) or not np.isin(answers, range(self.n_classes)).all():
            raise UserError(
                f"{self.target}.predict must return one of the labels {self.seen} for each of the "
                f"{len(query)} bags, but returned {len(answers)} values, starting {answers[:3].tolist()}."
            )
        predicted = answers.astype(np.intp)
        scores = np.eye(self.n_classes)[predicted]
        if hasattr(self.estimator, "predict_proba"):
            scores[:, self.seen] = self.estimator.predict_proba(_copies(query))
        elif hasattr(self.estimator, "decision_function") and self.n_classes == 2:
            scores = Output.from_margins(np.ravel(self.estimator.decision_function(_copies(query)))).scores
        return Output(predicted, scores)
