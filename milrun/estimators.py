"""Every model as a scikit-learn classifier of bags. The algorithms are those that sweeps run."""

from __future__ import annotations

import inspect
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from milrun.bags import Bags, Floats
from milrun.distances.views import BagView, Pool
from milrun.errors import UserError
from milrun.experiments.executors import available_cores
from milrun.labels import order_classes
from milrun.methods import (
    apr,
    auto,
    bag_summary,
    bayesian_knn,
    citation_knn,
    diverse_density,
    gbc,
    knn,
    migraph,
    miles,
    mind,
    multinst,
    naive_bayes,
    nearest_neighbour,
    relic,
    set_kernel,
    tilde,
)
from milrun.methods.base import Training
from milrun.methods.fitting import fit
from milrun.methods.registry import METHODS, method_class
from milrun.methods.settings import build_method

_SHARED_HELP = """
scaling: "none", "range", "padded-range" or "standard", fitted on the training bags.
impute: "mean" or "median" fills NaN from the training bags; None refuses NaN.
positive: of two classes, the positive label. By default the larger number, the affirmative word, or else
    the rarer class in the training bags.
n_jobs: threads for distances and kernels, or -1 for all cores. None is one.

Bags are a list of arrays or DataFrames of shape (instances, features), or a 3-D array.
"""


@dataclass(kw_only=True, eq=False, repr=False)
class BagClassifier(ClassifierMixin, BaseEstimator):
    """The base of milrun's estimators.

    Attributes
    ----------
    classes_ : the labels in sorted order, which is that of `predict_proba`'s columns.
    positive_ : the positive label, or None with more than two classes.
    n_features_in_ : the number of features.
    feature_names_in_ : their names, if the bags were DataFrames. New bags are then matched by name.
    """

    positive: Any = None
    n_jobs: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__:
            cls.__doc__ = f"{inspect.getdoc(cls.__bases__[-1])}{_SHARED_HELP}"

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from bags `X` and one label for each. Any inner split keeps the bags of a group together."""
        method = build_method(self._model_name(), self._changed_settings())
        bags = _as_list(X)
        labels = _one_per_bag(y, "labels", len(bags))
        check_classification_targets(labels)
        classes, which = np.unique(labels, return_inverse=True)
        names = [str(label) for label in classes]
        order = order_classes(
            [names[i] for i in which], None if self.positive is None else str(self.positive)
        )
        if len(order) < 2:
            raise UserError("The bags are all of one class, or there are none. Two classes are needed.")
        codes = np.array([order.index(name) for name in names])
        if groups is not None:
            groups = np.unique(_one_per_bag(groups, "groups", len(bags)), return_inverse=True)[1]
        columns = _column_names(bags[0])
        view = self._view(bags, columns, method.impute is not None)
        self.model_ = fit(method, Training(view, codes[which], len(classes), groups))
        self.classes_, self._codes = classes, codes
        self.positive_ = classes[codes.argmax()] if len(classes) == 2 else None
        self.n_features_in_, self._columns = view.pool.bags.n_features, columns
        return self

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if self._columns is None:
            raise AttributeError("The training bags had no feature names.")
        return np.array(self._columns, dtype=object)

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each bag."""
        query = self._query(X)
        return self._labels[self.model_.predict(query).predicted]

    def predict_proba(self, X: Any) -> Floats:
        """Shape (bags, classes): shares of the evidence, which sum to 1 but are not calibrated."""
        query = self._query(X)
        return self.model_.predict(query).scores[:, self._codes]

    def decision_function(self, X: Any) -> Floats:
        """Of two classes, a score per bag that is above zero for `classes_[1]`; else as `predict_proba`."""
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if len(self.classes_) == 2 else shares

    def explain(self, X: Any) -> list[list[dict[str, Any]]]:
        """For each bag, the reasons for its prediction. Bags and instances are positions, from 0."""
        query, labels = self._query(X), self._labels.tolist()

        def record(reason: dict[str, Any]) -> dict[str, Any]:
            values = reason.pop("values")
            label = {} if reason["label"] is None else {"label": labels[reason["label"]]}
            return {name: value for name, value in reason.items() if value is not None} | label | values

        return [[record(asdict(reason)) for reason in reasons] for reasons in self.model_.explain(query)]

    def describe(self) -> str:
        """What was learnt, such as the box or the tree. Empty for a model that only keeps its bags."""
        check_is_fitted(self)
        features = self._columns or [f"x{column}" for column in range(self.n_features_in_)]
        return "\n".join(self.model_.describe(features, [str(label) for label in self._labels]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = self.get_params().get("impute") is not None
        return tags

    @property
    def _labels(self) -> NDArray[Any]:
        """In the order of the methods' codes, where the positive class is last."""
        return self.classes_[np.argsort(self._codes)]

    def _model_name(self) -> str:
        known = {(f"milrun.methods.{e.module}", e.class_name): name for name, e in METHODS.items()}
        return next(
            known[key] for base in type(self).__mro__ if (key := (base.__module__, base.__name__)) in known
        )

    def _changed_settings(self) -> dict[str, Any]:
        """A default is left out, so that it cannot contradict another setting, as citers can extra_citers."""
        given = {field: getattr(self, field.name) for field in fields(method_class(self._model_name()))}
        return {field.name: value for field, value in given.items() if repr(value) != repr(field.default)}

    def _view(self, bags: list[Any], columns: list[str] | None, allow_nan: bool) -> BagView:
        aligned = [_aligned(bag, columns, position) for position, bag in enumerate(bags)]
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
            raise UserError(f"n_jobs is {n_jobs!r}. Give 1 or more, or -1 for all cores.")
        threads = max(1, available_cores() + 1 + n_jobs) if n_jobs < 0 else n_jobs
        return Pool(Bags.pack(aligned, allow_empty_cells=allow_nan), int(threads)).view()

    def _query(self, X: Any) -> BagView:
        check_is_fitted(self)
        query = self._view(_as_list(X), self._columns, self.model_.scale.fill is not None)
        if (found := query.pool.bags.n_features) != self.n_features_in_:
            raise UserError(
                f"These bags have {found} features, but the training bags had {self.n_features_in_}."
            )
        return query


def _as_list(bags: Any) -> list[Any]:
    if isinstance(bags, str | dict) or hasattr(bags, "columns") or not hasattr(bags, "__iter__"):
        raise UserError(
            f"Bags are a list of 2-D arrays or a 3-D array, not {type(bags).__name__}. For a file, use "
            "milrun.load(path).bags; for a DataFrame, [bag[features] for _, bag in table.groupby(column)]."
        )
    return list(bags)


def _one_per_bag(values: ArrayLike, what: str, n_bags: int) -> NDArray[Any]:
    array = column_or_1d(values, warn=True)
    if len(array) != n_bags:
        raise UserError(f"There are {n_bags} bags but {len(array)} {what}. Give one for each bag.")
    return array


def _column_names(bag: Any) -> list[str] | None:
    columns = list(getattr(bag, "columns", []))
    named = columns and all(isinstance(name, str) for name in columns)
    return columns if named and len(set(columns)) == len(columns) else None


def _aligned(bag: Any, columns: list[str] | None, position: int) -> Any:
    own = _column_names(bag)
    if columns is None or own is None or own == columns:
        return bag
    if odd := sorted(set(own) ^ set(columns)):
        verb = "lacks" if odd[0] in columns else "has the unknown"
        raise UserError(f"bags[{position}] {verb} feature '{odd[0]}'. Every bag needs the same features.")
    return bag[columns]


@dataclass(kw_only=True, eq=False, repr=False)
class KNN(BagClassifier, knn.KNN): ...


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianKNN(BagClassifier, bayesian_knn.BayesianKNN): ...


@dataclass(kw_only=True, eq=False, repr=False)
class CitationKNN(BagClassifier, citation_knn.CitationKNN): ...


@dataclass(kw_only=True, eq=False, repr=False)
class GroupClassifier(BagClassifier, gbc.GroupClassifier): ...


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(BagClassifier, naive_bayes.NaiveBayes): ...


@dataclass(kw_only=True, eq=False, repr=False)
class NearestNeighbour(BagClassifier, nearest_neighbour.NearestNeighbour): ...


@dataclass(kw_only=True, eq=False, repr=False)
class APR(BagClassifier, apr.APR): ...


@dataclass(kw_only=True, eq=False, repr=False)
class DiverseDensity(BagClassifier, diverse_density.DiverseDensity): ...


@dataclass(kw_only=True, eq=False, repr=False)
class Multinst(BagClassifier, multinst.Multinst): ...


@dataclass(kw_only=True, eq=False, repr=False)
class Relic(BagClassifier, relic.Relic): ...


@dataclass(kw_only=True, eq=False, repr=False)
class Tilde(BagClassifier, tilde.Tilde): ...


@dataclass(kw_only=True, eq=False, repr=False)
class MInD(BagClassifier, mind.MInD): ...


@dataclass(kw_only=True, eq=False, repr=False)
class SetKernel(BagClassifier, set_kernel.SetKernel): ...


@dataclass(kw_only=True, eq=False, repr=False)
class MiGraph(BagClassifier, migraph.MiGraph): ...


@dataclass(kw_only=True, eq=False, repr=False)
class MILES(BagClassifier, miles.MILES): ...


@dataclass(kw_only=True, eq=False, repr=False)
class BagSummary(BagClassifier, bag_summary.BagSummary): ...


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(BagClassifier, auto.Auto): ...
