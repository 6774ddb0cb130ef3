"""What every estimator does, whatever its task. The algorithms are those that sweeps run."""

from __future__ import annotations

import warnings
from dataclasses import asdict, fields
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from milrun.core.arrays import Floats
from milrun.core.errors import DataWarning, UserError
from milrun.core.outputs import Output
from milrun.core.resources import Resources, core_count
from milrun.core.targets import Target
from milrun.core.tasks import METRIC_NAMES, Task
from milrun.data.dataset import Dataset
from milrun.distances.pool import Pool
from milrun.distances.view import BagView
from milrun.estimators.inputs import as_sequence, as_source, column_names, one_per_bag
from milrun.experiments.keeping import FILE_OPTIONS, card_of, keep
from milrun.methods.base import Method, Model, Training
from milrun.methods.registry import method_class
from milrun.methods.settings import build_method
from milrun.store.model_card import ModelCard
from milrun.store.saved_model import SavedModel, Schema, from_state, to_state


class BagEstimator(BaseEstimator):
    """The base of milrun's estimators. Each holds a method, built from its arguments when it is fitted."""

    model_name: ClassVar[str]
    task: ClassVar[Task]
    metric: str | None = None
    n_jobs: int | None = None
    _saved: SavedModel

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from bags.

        Parameters
        ----------
        X : list of arrays or DataFrames of shape (instances, features), or a 3-D array
            `Dataset.bags` of a large folder is read one bag at a time, if the model can do that.
        y : array-like of shape (bags,)
            Labels or numbers. For survival, a structured array of the event and the time.
        groups : array-like of shape (bags,), optional
            Such as each bag's patient. Any inner split keeps the bags of a group together.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups, assess=False)

    def fit_calibrated(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, *, sensitivity: float | None = None
    ) -> Self:
        """Learn as `milrun train` does, which takes five more fits.

        The scores are those of `fit`. Besides, `card_` gets held-out scores, two classes get
        `predict_calibrated`, and predicting warns of bags that lie far outside the training data.

        Parameters
        ----------
        X, y, groups
            As for `fit`.
        sensitivity : float, optional
            Of two classes, the share of positive bags that `predict` is to find, such as 0.95.

        Returns
        -------
        self
        """
        self._fit(X, y, groups, assess=True, sensitivity=sensitivity)
        for warning in self.card_.warnings:
            warnings.warn(warning, DataWarning, stacklevel=2)
        return self

    @property
    def card_(self) -> ModelCard:
        return self._saved.card

    @property
    def model_(self) -> Model:
        return self._saved.model

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if self._columns is None:
            raise AttributeError("The training bags had no feature names.")
        return np.array(self._columns, dtype=object)

    def score_instances(self, X: Any) -> list[Floats]:
        """A 1-D array for each bag, with a score for each of its instances.

        A score rises with the evidence for the positive class, the larger number or the earlier event;
        with more classes, for the bag's predicted one. Scores compare across bags.
        """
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
        return "_saved" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """What was learnt goes as a saved model's JSON and arrays, which name no module."""
        return vars(self) | {"_saved": to_state(self._saved) if "_saved" in vars(self) else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_saved" not in state:
            state = import_module("milrun.compat.pickles").upgraded_state(state)
        self.__dict__.update(
            {name: value for name, value in state.items() if name not in ("_saved", "model_")}
        )
        if state.get("_saved") is not None:
            self._saved = from_state(*state["_saved"])
        elif "model_" in state:
            card = card_of(self.model_name, self._method(), self.task, METRIC_NAMES[self.task][0])
            schema = _schema(self._columns, self.n_features_in_, self._labels.tolist())
            self._saved = SavedModel(card, schema, state["model_"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = self.get_params().get("impute") is not None
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: Any, groups: Any, *, assess: bool, sensitivity: float | None = None) -> Self:
        method, bags = self._method(), as_sequence(X)
        method.require_libraries()
        self.__dict__.pop("_saved", None)  # A fit that fails must not leave the last model under new labels.
        target = self._target(y, len(bags))
        if groups is not None:
            groups = np.unique(one_per_bag(groups, "groups", len(bags)), return_inverse=True)[1]
        self._columns = column_names(bags)
        view = self._view(bags, allow_nan=method.impute is not None, kept=method.keeps_instances)
        self.n_features_in_ = view.n_features
        schema = _schema(self._columns, view.n_features, self._labels.tolist())
        training = Training(view, target, groups, self.metric)
        self._saved = keep(
            self.model_name,
            [method],
            training,
            schema,
            references=assess,
            assess=assess,
            sensitivity=sensitivity,
        )
        return self

    def _adopt(self, saved: SavedModel) -> None:
        """Become the fitted estimator that a file holds."""
        names = list(saved.schema.feature_names)
        self._saved, self.n_features_in_ = saved, len(names)
        self._columns = names if saved.schema.named_features else None

    def _template(self) -> Dataset:
        """For `load(like=...)`: the training data's features and classes."""
        check_is_fitted(self)
        return self._saved.template(type(self).__name__)

    def _reading(self) -> dict[str, Any]:
        """For `load(like=...)`: the options that named the training data's columns."""
        return {name: value for name, value in self._saved.schema.reading.items() if name not in FILE_OPTIONS}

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

    def _view(self, bags: Any, *, allow_nan: bool, kept: bool = False) -> BagView:
        packed = kept or not method_class(self.model_name).streams
        source = as_source(bags, self._columns, allow_nan=allow_nan, packed=packed)
        return Pool(source, Resources(core_count(self.n_jobs), getattr(self, "device", "auto"))).view()

    def _query(self, X: Any) -> BagView:
        check_is_fitted(self)
        query = self._view(as_sequence(X), allow_nan=self._saved.scaled.scale.fill is not None)
        if (found := query.n_features) != self.n_features_in_:
            raise UserError(
                f"These bags have {found} features, but the training bags had {self.n_features_in_}."
            )
        for warning in self._saved.range_warnings(query, [f"bags[{k}]" for k in range(len(query))]):
            warnings.warn(warning, DataWarning, stacklevel=4)
        return query

    def _output(self, X: Any) -> Output:
        query = self._query(X)
        return self.model_.predict(query)


def _schema(columns: list[str] | None, width: int, labels: list[Any]) -> Schema:
    names = tuple(columns or (f"f{k + 1}" for k in range(width)))
    return Schema(names, columns is not None, tuple(map(str, labels)), labels)
