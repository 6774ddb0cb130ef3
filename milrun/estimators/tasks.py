"""An estimator for each task: its `y`, and its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from milrun.core.arrays import Floats
from milrun.core.class_order import order_classes
from milrun.core.errors import UserError
from milrun.core.metrics import metric_for
from milrun.core.targets import Classes, Grades, Numbers, Survival
from milrun.estimators.base import BagEstimator
from milrun.estimators.inputs import as_numbers, as_survival, one_per_bag
from milrun.store.saved_model import SavedModel
from milrun.training.thresholds import Threshold

Label = str | int | float | bool

_TIE_BREAK = 1e-9


class BagClassifier(ClassifierMixin, BagEstimator):
    """The base of the estimators that predict a class or a grade."""

    task = "classes"
    positive: Any = None
    order: Sequence[Any] | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a label for each bag."""
        predicted = self._output(X).predicted
        return self._labels[predicted]

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's share of the evidence, in shape (bags, classes). The shares are not calibrated.

        A tie is broken by 1e-9 in favour of the class that `predict` gives.
        """
        output = self._output(X)
        shares, winners = output.scores[:, self._codes], np.argsort(self._codes)[output.predicted]
        leaders = shares.argmax(axis=1)
        lead = shares.max(axis=1) - shares[np.arange(len(shares)), winners]
        tied = np.flatnonzero((leaders != winners) & (lead < _TIE_BREAK / 2))
        shares[tied, winners[tied]] += _TIE_BREAK / 2
        shares[tied, leaders[tied]] -= _TIE_BREAK / 2
        return shares

    def predict_calibrated(self, X: Any) -> Floats:
        """Give the calibrated chance that each bag is `positive_`. It needs `fit_calibrated`.

        With more than two classes the shape is (bags, classes), in the order of `classes_`.
        """
        output = self._output(X)
        if (chances := self._saved.probabilities(output)) is None:
            raise UserError("This model has no probability. fit_calibrated learns one, given enough bags.")
        return chances[:, 1] if len(self.classes_) == 2 else chances[:, self._codes]

    def decision_function(self, X: Any) -> Floats:
        """Score each bag, above zero for `classes_[1]`. With more classes, this is `predict_proba`."""
        shares = self.predict_proba(X)
        if len(self.classes_) > 2:
            return shares
        threshold = self._saved.rule.score if isinstance(self._saved.rule, Threshold) else 0.5
        return shares[:, 1] - shares[:, 0] - (2 * threshold - 1) * (1 if self._codes[1] else -1)

    def _adopt(self, saved: SavedModel) -> None:
        super()._adopt(saved)
        labels = np.array(saved.labels)
        self._codes = np.argsort(labels)
        self.classes_, self.positive_ = labels[self._codes], labels[1] if len(labels) == 2 else None

    def _target(self, y: Any, n_bags: int) -> Classes:
        if getattr(getattr(y, "dtype", None), "names", None):
            raise UserError("y has events and times, not classes. Use an estimator such as AutoSurvival.")
        labels = one_per_bag(y, "labels", n_bags)
        check_classification_targets(labels)
        classes, which = np.unique(labels, return_inverse=True)
        names = [str(label) for label in classes]
        if len(names) < 2:
            raise UserError("The bags are all of one class, or there are none. Two classes are needed.")
        ranked = self._ranked([names[k] for k in which], self._named_classes(classes))
        self.classes_, self._codes = classes, np.array([ranked.index(name) for name in names])
        self.positive_ = classes[self._codes.argmax()] if len(classes) == 2 else None
        return (Classes if self.order is None else Grades)(self._codes[which], len(classes))

    def _named_classes(self, classes: NDArray[Any]) -> list[str]:
        """Spell the labels in `order` or `positive` as `y` does, so that 1 also names 1.0 and True."""
        if self.order is None:
            given = [] if self.positive is None else [self.positive]
        elif self.positive is None:
            given = self.order.split(",") if isinstance(self.order, str) else list(self.order)
        else:
            raise UserError("Give `order` or `positive`, not both. Of two grades, the higher is positive.")
        spellings = dict(zip(classes.tolist(), map(str, classes), strict=True))
        return [spellings.get(label, str(label)) for label in given]

    def _ranked(self, labels: list[str], named: list[str]) -> Sequence[str]:
        """Put these bags' classes in the order of their codes: by grade, or with the positive one last."""
        present = set(labels)
        if named and not present & set(named) and "0" in present:
            raise UserError(
                f"y has the labels {sorted(present)}, and not {named}. cross_val_predict and "
                "VotingClassifier number the sorted labels from 0: give `positive` or `order` as those."
            )
        if self.order is None:
            return order_classes(labels, *named)
        if unknown := sorted(present - set(named)):
            raise UserError(f"y has the label '{unknown[0]}', which is not in order={named}.")
        return [name for name in dict.fromkeys(named) if name in present]

    @property
    def _labels(self) -> NDArray[Any]:
        return self.classes_[np.argsort(self._codes)]


class BagRegressor(RegressorMixin, BagEstimator):
    """The base of the estimators that predict a number."""

    task = "number"

    def predict(self, X: Any) -> Floats:
        """Predict a number for each bag."""
        return self._output(X).predicted

    def predict_interval(self, X: Any) -> Floats:
        """Give the ends of each bag's 90% interval, in shape (bags, 2). It needs `fit_calibrated`."""
        output = self._output(X)
        if (intervals := self._saved.intervals(output)) is None:
            raise UserError("This model has no interval. fit_calibrated learns one, given enough bags.")
        return intervals

    def _target(self, y: Any, n_bags: int) -> Numbers:
        return as_numbers(y, n_bags)


class BagSurvival(BagEstimator):
    """The base of the estimators that predict a risk, from times with right censoring."""

    task = "survival"

    def predict(self, X: Any) -> Floats:
        """Predict a risk for each bag: the higher, the earlier the event. Only risks of one fit compare."""
        return self._output(X).predicted

    def predict_survival(self, X: Any, at: float) -> Floats:
        """Give each bag's chance of no event by the time `at`. It needs `fit_calibrated`."""
        risks = self._output(X).predicted
        if (curves := self._saved.survival_curves) is None:
            raise UserError(
                "This model has no survival curves. fit_calibrated learns them, given enough events."
            )
        return curves(risks, at)

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """Give Harrell's C-index of these bags' risks. A pipeline passes `sample_weight`, as None."""
        if sample_weight is not None:
            raise UserError("The C-index takes no sample weights.")
        output = self._output(X)
        return metric_for(self.task).value(as_survival(y, len(output)), output)

    def _target(self, y: Any, n_bags: int) -> Survival:
        return as_survival(y, n_bags)
