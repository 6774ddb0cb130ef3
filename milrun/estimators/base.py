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
from milrun.core.bags import BagSource
from milrun.core.errors import DataWarning, UserError
from milrun.core.findings import texts
from milrun.core.metrics import metric_for
from milrun.core.outputs import Output
from milrun.core.resources import Resources, core_count
from milrun.core.targets import Classes, Target
from milrun.core.tasks import Task
from milrun.data.dataset import Dataset
from milrun.data.schema import Schema
from milrun.distances.view import BagView, Corpus
from milrun.estimators.inputs import as_group_codes, as_sequence, as_source, column_names
from milrun.experiments.applying import read_as_trained
from milrun.experiments.assessment import assessed, check_sensitivity
from milrun.experiments.keeping import card_of, keep, with_training_profile
from milrun.methods.base import Method, Model, Training
from milrun.methods.registry import method_class
from milrun.methods.settings import build_method
from milrun.store.model_card import ModelCard
from milrun.store.saved_model import SavedModel, pack_model, unpack_model
from milrun.training.tuning import train


class BagEstimator(BaseEstimator):
    """The base of milrun's estimators. Each holds a method, built from its arguments when it is fitted.

    The methods that predict also take a `Dataset`, which brings any covariates.
    """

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
            Where each bag came from, such as its donor. Any inner split keeps the bags of a group together.
            Bags whose group is None or NaN count as one group.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups, assess=False)

    def fit_calibrated(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, *, sensitivity: float | None = None
    ) -> Self:
        """Learn as `milrun train` does, which takes five more fits.

        The scores are those of `fit`. Besides, `card_` gets held-out scores, predicting warns of bags that
        lie far outside the training data, and the model learns how sure it is: see `predict_calibrated`,
        `predict_interval` or `predict_survival`.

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
        """The model's settings, its training data's counts, and any held-out scores and findings."""
        check_is_fitted(self)
        return self._saved.card

    @property
    def schema_(self) -> Schema:
        """How the training data was read, which `load(..., like=model)` repeats."""
        check_is_fitted(self)
        return self._saved.schema

    @property
    def model_(self) -> Model:
        """What the method has learnt."""
        check_is_fitted(self)
        return self._saved.model

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if self._columns is None:
            raise AttributeError("The training bags had no feature names.")
        return np.array(self._columns, dtype=object)

    def score_instances(self, X: Any) -> list[Floats]:
        """Score each instance. The answer has a 1-D array for each bag.

        A score rises with the evidence for the positive class, the larger number or the earlier event;
        with more classes, for the bag's predicted one. Scores compare across bags.
        """
        query = self._query(X)
        return self.model_.score_instances(query)

    def explain(self, X: Any) -> list[list[dict[str, Any]]]:
        """Give the reasons for each bag's prediction. Bags and instances are positions, from 0."""
        query, labels = self._query(X), self._labels.tolist()

        def record(reason: dict[str, Any]) -> dict[str, Any]:
            values, code = reason.pop("values"), reason["label"]
            reason["label"] = labels[code] if labels and code is not None else None
            return {name: value for name, value in reason.items() if value is not None} | values

        return [[record(asdict(reason)) for reason in reasons] for reasons in self.model_.explain(query)]

    def describe(self) -> str:
        """Describe what was learnt, such as a box or a tree. A model that only keeps its bags gives ""."""
        check_is_fitted(self)
        features = self._columns or [f"x{column}" for column in range(self.n_features_in_)]
        return "\n".join(self.model_.describe(features, [str(label) for label in self._labels]))

    def __sklearn_is_fitted__(self) -> bool:
        return "_saved" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle what was learnt as a saved model's JSON and arrays, which name no module."""
        return vars(self) | {"_saved": pack_model(self._saved) if "_saved" in vars(self) else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_saved" not in state:  # The pickle is from a release that had no saved models.
            state = import_module("milrun.compat.pickles").upgraded_state(state)
        self.__dict__.update(
            {name: value for name, value in state.items() if name not in ("_saved", "model_")}
        )
        if state.get("_saved") is not None:
            self._saved = unpack_model(*state["_saved"])
        elif "model_" in state:
            schema = self._schema_of_arrays(ordered=False)
            card = card_of(self.model_name, self._method(), schema, metric_for(self.task).name)
            self._saved = SavedModel(card, schema, state["model_"], self._labels.tolist())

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
        check_sensitivity(sensitivity, target)
        if groups is not None:
            groups = as_group_codes(groups, len(bags))
        self._columns = column_names(bags)
        view = self._view(
            self._source(bags, allow_nan=method.impute is not None, kept=method.keeps_instances)
        )
        self.n_features_in_ = view.n_features
        schema = self._schema_of_arrays(ordered=isinstance(target, Classes) and target.ordered)
        training = Training(view, target, groups, metric_for(target, self.metric).name)
        saved = keep(self.model_name, train([method], training), training, schema, self._labels.tolist())
        if assess:
            saved = assessed(with_training_profile(saved, training), method, [method], training, sensitivity)
        self._saved = saved
        return self

    def _schema_of_arrays(self, *, ordered: bool) -> Schema:
        names = tuple(self._columns or (f"f{k + 1}" for k in range(self.n_features_in_)))
        return Schema(names, self._columns is not None, self.task, tuple(map(str, self._labels)), ordered)

    def _adopt(self, saved: SavedModel) -> None:
        """Become the fitted estimator that a file holds."""
        names = list(saved.schema.feature_names)
        self._saved, self.n_features_in_ = saved, len(names)
        self._columns = names if saved.schema.named_features else None

    def _target(self, y: Any, n_bags: int) -> Target:
        """Check `y`, and put it in the form that methods learn from."""
        raise NotImplementedError

    @property
    def _labels(self) -> NDArray[Any]:
        """The classes in the order of the methods' codes, if there are any."""
        return np.empty(0)

    def _method(self) -> Method:
        """Build the method from the changed arguments only, since a default may contradict one of those."""
        given = {field: getattr(self, field.name) for field in fields(method_class(self.model_name))}
        changed = {field.name: value for field, value in given.items() if repr(value) != repr(field.default)}
        return build_method(self.model_name, changed)

    def _source(self, bags: Any, *, allow_nan: bool, kept: bool = False) -> BagSource:
        """Check the bags, and copy them if the model keeps them or needs them in one array."""
        packed = kept or not method_class(self.model_name).streams
        return as_source(bags, self._columns, allow_nan=allow_nan, packed=packed)

    def _view(self, source: BagSource) -> BagView:
        return Corpus(source, Resources(core_count(self.n_jobs), getattr(self, "device", "auto"))).view()

    def _query(self, X: Any) -> BagView:
        """Check new bags against the training bags, and warn of unusual ones."""
        check_is_fitted(self)
        saved = self._saved
        if isinstance(X, Dataset):
            X = read_as_trained(saved, X, trained_on=type(self).__name__)
        bags = X.bags if isinstance(X, Dataset) else as_sequence(X)
        source = self._source(bags, allow_nan=saved.scaled.scale.fill is not None)
        if (found := source.n_features) != self.n_features_in_:
            raise UserError(
                f"These bags have {found} features, but the training bags had {self.n_features_in_}."
            )
        query = self._view(source.with_bag_data(X.source.bag_data) if isinstance(X, Dataset) else source)
        novelty, regression = saved.novelty(query), saved.covariate_model
        findings = novelty.findings([f"bags[{k}]" for k in range(len(query))]) if novelty else []
        if regression and (covariates := query.source.bag_data):
            findings += regression.findings(covariates)
        for warning in texts(findings, "warning"):
            warnings.warn(warning, DataWarning, stacklevel=4)
        return query

    def _output(self, X: Any) -> Output:
        query = self._query(X)
        return self.model_.predict(query)
