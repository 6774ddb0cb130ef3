"""Saving an estimator to a `.milrun` file, and loading it."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

import milrun.estimators
from milrun.core.class_order import order_classes
from milrun.core.errors import UserError
from milrun.core.metrics import metric_for
from milrun.data.dataset import Dataset
from milrun.distances.view import Corpus
from milrun.estimators.base import BagEstimator
from milrun.experiments.keeping import schema_with, with_origin, with_training_profile
from milrun.methods.base import Training
from milrun.methods.registry import ESTIMATORS
from milrun.store.saved_model import WHY_NOT_SAVED, SavedModel, blaming, read_model, write_model


def save_model(estimator: BagEstimator, path: str | os.PathLike[str], *, data: Dataset | None = None) -> None:
    """Write a fitted estimator to one file of JSON and arrays, whole or not at all.

    `milrun predict --model`, `milrun describe` and `load_model` open it, in any later release. A model
    that compares new bags with its training bags, such as `CitationKNN`, has those instances in the file.

    Parameters
    ----------
    estimator : fitted milrun estimator
        After `fit_calibrated`, its probability, threshold and held-out scores are saved too. A class of
        your own, or a pipeline, is refused: opening it would have to run your code.
    path : str or path
        The command line knows the file by the ending ".milrun".
    data : Dataset, optional
        The data whose bags `fit` was given. Arrays have no feature names or reading options, so this
        lets new files be read in the same way. A model from `train` knows all that already.

    Examples
    --------
    >>> import milrun
    >>> data = milrun.load("musk1")
    >>> milrun.save_model(milrun.MeanLinear().fit(data.bags, data.labels), "musk.milrun")
    """
    saved = saved_model_of(estimator)
    write_model(saved if data is None else _with_data(saved, data), Path(path))


def load_model(path: str | os.PathLike[str]) -> BagEstimator:
    """Open a model that `save_model` or `milrun train` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted milrun estimator
        It predicts as the saved one did. Its `card_` says what it was trained on.

    Raises
    ------
    UserError
        If the file is damaged, too large for the memory budget, or from a newer milrun.

    Examples
    --------
    >>> import milrun
    >>> data = milrun.load("musk1")
    >>> milrun.save_model(milrun.CitationKNN().fit(data.bags[1:], data.labels[1:]), "musk.milrun")
    >>> milrun.load_model("musk.milrun").predict(data.bags[:1]).tolist()
    [1]
    """
    saved = read_model(Path(path))
    with blaming(Path(path)):
        return estimator_of(saved)


def saved_model_of(estimator: BagEstimator) -> SavedModel:
    """Take what one of milrun's own estimators has learnt, and refuse any other object."""
    kind = type(estimator)
    if kind.__name__ not in ESTIMATORS or kind is not getattr(milrun.estimators, kind.__name__):
        raise UserError(f"A {kind.__name__} is none of milrun's own estimators. {WHY_NOT_SAVED}")
    check_is_fitted(estimator)
    return estimator._saved


def estimator_of(saved: SavedModel) -> BagEstimator:
    """Make the fitted estimator of a saved model, with the arguments that would fit it again."""
    card, schema = saved.card, saved.schema
    name = next(name for name, learns in ESTIMATORS.items() if learns == (card.model, card.task))
    default = metric_for("grades" if schema.ordered else card.task).name
    estimator: BagEstimator = getattr(milrun.estimators, name)(
        **card.settings, metric=None if card.metric == default else card.metric
    )
    estimator._adopt(saved)
    counts = card.data.get("classes") or dict.fromkeys(schema.classes, 1)
    if schema.ordered:
        estimator.set_params(order=list(saved.labels))
    elif len(counts) == 2 and order_classes(list(Counter(counts).elements())) != schema.classes:
        estimator.set_params(positive=saved.labels[1])
    return estimator


def _with_data(saved: SavedModel, data: Dataset) -> SavedModel:
    """Add what a Dataset knows to a model that was fitted on its arrays."""
    schema = schema_with(saved.schema, data)
    if "fingerprint" in saved.card.data:  # `train` made it, from a Dataset.
        return saved
    saved = replace(saved, schema=schema)
    counts = saved.card.data.get("bags"), saved.card.data.get("instances")
    if counts != (len(data.ids), data.source.n_instances):  # It was fitted on only some of these bags.
        return saved
    if saved.training_marks is None and schema.feature_names == data.feature_names and len(data.target):
        saved = with_training_profile(
            saved, Training(Corpus(data.source).view(), data.target, data.group_codes)
        )
    return with_origin(saved, data)
