"""An estimator for each task: its `y`, and its predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from milrun.core.arrays import Floats
from milrun.core.class_order import order_classes
from milrun.core.errors import UserError
from milrun.core.metrics import METRICS
from milrun.core.targets import Classes, Numbers, Survival
from milrun.estimators.base import BagEstimator
from milrun.estimators.inputs import as_numbers, as_survival, one_per_bag
from milrun.store.saved_model import SavedModel
from milrun.training.thresholds import Threshold

_TIE_BREAK = 1e-9


class BagClassifier(ClassifierMixin, BagEstimator):
    task = "classes"
    positive: Any = None

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each bag."""
        predicted = self._output(X).predicted
        return self._labels[predicted]

    def predict_proba(self, X: Any) -> Floats:
        """Shape (bags, classes): shares of the evidence, which sum to 1 but are not calibrated.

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
        """Of two classes, the chance that each bag is `positive_`. It needs `fit_calibrated`."""
        scores = self._output(X).score
        if self._saved.calibration is None:
            raise UserError(
                "This model has no probability. fit_calibrated learns one for two classes, given enough bags."
            )
        return self._saved.calibration(scores)

    def decision_function(self, X: Any) -> Floats:
        """Of two classes, a score per bag that is above zero for `classes_[1]`; else as `predict_proba`."""
        shares = self.predict_proba(X)
        if len(self.classes_) > 2:
            return shares
        threshold = self._saved.rule.score if isinstance(self._saved.rule, Threshold) else 0.5
        return shares[:, 1] - shares[:, 0] - (2 * threshold - 1) * (1 if self._codes[1] else -1)

    def _adopt(self, saved: SavedModel) -> None:
        super()._adopt(saved)
        labels = np.array(saved.schema.labels)
        self._codes = np.argsort(labels)
        self.classes_, self.positive_ = labels[self._codes], labels[1] if len(labels) == 2 else None

    def _target(self, y: Any, n_bags: int) -> Classes:
        if getattr(getattr(y, "dtype", None), "names", None):
            raise UserError("y has events and times, not classes. Use an estimator such as AutoSurvival.")
        labels = one_per_bag(y, "labels", n_bags)
        check_classification_targets(labels)
        classes, which = np.unique(labels, return_inverse=True)
        names = [str(label) for label in classes]
        order = order_classes(
            [names[i] for i in which], None if self.positive is None else str(self.positive)
        )
        if len(order) < 2:
            raise UserError("The bags are all of one class, or there are none. Two classes are needed.")
        self.classes_, self._codes = classes, np.array([order.index(name) for name in names])
        self.positive_ = classes[self._codes.argmax()] if len(classes) == 2 else None
        return Classes(self._codes[which], len(classes))

    @property
    def _labels(self) -> NDArray[Any]:
        return self.classes_[np.argsort(self._codes)]


class BagRegressor(RegressorMixin, BagEstimator):
    task = "number"

    def predict(self, X: Any) -> Floats:
        """A number for each bag."""
        return self._output(X).predicted

    def _target(self, y: Any, n_bags: int) -> Numbers:
        return as_numbers(y, n_bags)


class BagSurvival(BagEstimator):
    task = "survival"

    def predict(self, X: Any) -> Floats:
        """A risk for each bag: the higher, the earlier the event. Only risks of one fit compare."""
        return self._output(X).predicted

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """Harrell's C-index of the risks of these bags. A pipeline passes `sample_weight`, as None."""
        if sample_weight is not None:
            raise UserError("The C-index takes no sample weights.")
        output = self._output(X)
        return METRICS["c-index"].value(as_survival(y, len(output)), output)

    def _target(self, y: Any, n_bags: int) -> Survival:
        return as_survival(y, n_bags)
