"""What every estimator does, whatever its task. The algorithms are those that sweeps run."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.resources import Resources, core_count
from milrun.core.targets import Target
from milrun.core.tasks import Task
from milrun.distances.pool import Pool
from milrun.distances.view import BagView
from milrun.estimators.inputs import as_sequence, as_source, column_names, one_per_bag
from milrun.methods.base import Method, Training
from milrun.methods.registry import method_class
from milrun.methods.settings import build_method
from milrun.training.tuning import train


class BagEstimator(BaseEstimator):
    """The base of milrun's estimators. Each holds a method, built from its arguments when it is fitted."""

    model_name: ClassVar[str]
    task: ClassVar[Task]
    metric: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from bags."""
        method, bags = self._method(), as_sequence(X)
        target = self._target(y, len(bags))
        if groups is not None:
            groups = np.unique(one_per_bag(groups, "groups", len(bags)), return_inverse=True)[1]
        self._columns = column_names(bags)
        view = self._view(bags, method)
        self.model_ = train([method], Training(view, target, groups, self.metric)).model
        self.n_features_in_, self._fitted_method = view.n_features, method
        return self

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if self._columns is None:
            raise AttributeError("The training bags had no feature names.")
        return np.array(self._columns, dtype=object)

    def score_instances(self, X: Any) -> list[Floats]:
        query = self._query(X)
        return self.model_.score_instances(query)

    def explain(self, X: Any) -> list[list[dict[str, Any]]]:
        """For each bag, the reasons for its prediction. Bags and instances are positions, from 0."""
        query, labels = self._query(X), self._labels.tolist()

        def record(reason: dict[str, Any]) -> dict[str, Any]:
            values, code = reason.pop("values"), reason["label"]
            reason["label"] = labels[code] if labels and code is not None else None
            return {name: value for name, value in reason.items() if value is not None} | values

        return [[record(asdict(reason)) for reason in reasons] for reasons in self.model_.explain(query)]

    def describe(self) -> str:
        """What was learnt, such as the box or the tree. Empty for a model that only keeps its bags."""
        check_is_fitted(self)
        features = self._columns or [f"x{column}" for column in range(self.n_features_in_)]
        return "\n".join(self.model_.describe(features, [str(label) for label in self._labels]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = self.get_params().get("impute") is not None
        tags.target_tags.required = True
        return tags

    def _target(self, y: Any, n_bags: int) -> Target:
        raise NotImplementedError

    @property
    def _labels(self) -> NDArray[Any]:
        """The classes in the order of the methods' codes, if there are any."""
        return np.empty(0)

    def _method(self) -> Method:
        """A default is left out, so that it cannot contradict another setting, as citers can extra_citers."""
        given = {field: getattr(self, field.name) for field in fields(method_class(self.model_name))}
        changed = {field.name: value for field, value in given.items() if repr(value) != repr(field.default)}
        return build_method(self.model_name, changed)

    def _view(self, bags: Any, method: Method) -> BagView:
        source = as_source(bags, self._columns, allow_nan=method.impute is not None, streaming=method.streams)
        return Pool(source, Resources(core_count(self.n_jobs), getattr(self, "device", "auto"))).view()

    def _query(self, X: Any) -> BagView:
        check_is_fitted(self)
        query = self._view(as_sequence(X), self._fitted_method)
        if query.n_features != self.n_features_in_:
            raise UserError(
                f"These bags have {query.n_features} features, "
                f"but the training bags had {self.n_features_in_}."
            )
        return query

    def _output(self, X: Any) -> Output:
        query = self._query(X)
        return self.model_.predict(query)
