"""Estimators to and from `.milrun` files."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from milrun.core.class_order import order_classes
from milrun.core.errors import UserError
from milrun.core.tasks import METRIC_NAMES
from milrun.data.dataset import Dataset
from milrun.estimators.base import BagEstimator
from milrun.estimators.classes import estimator_class
from milrun.methods.registry import ESTIMATORS
from milrun.store.archive import damaged
from milrun.store.saved_model import WHY_NOT_SAVED, read_working_model, write_model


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
        What it was fitted on. Arrays have no feature names, so this lets new files be matched by name.

    Examples
    --------
    >>> import milrun
    >>> data = milrun.load("musk1")
    >>> milrun.save_model(milrun.MeanLinear().fit(data.bags, data.labels), "musk.milrun")
    """
    kind = type(estimator)
    if kind.__name__ not in ESTIMATORS or kind is not estimator_class(kind.__name__):
        raise UserError(
            f"{kind.__name__} cannot be saved. {WHY_NOT_SAVED} Save one of milrun's own estimators."
        )
    check_is_fitted(estimator)
    saved = estimator._saved
    if data is not None:
        if data.source.n_features != estimator.n_features_in_:
            raise UserError(f"{data.name} has other features than the estimator was fitted on.")
        names = {name: getattr(data, name) for name in ("feature_names", "named_features", "columns")}
        saved = replace(saved, schema=replace(saved.schema, **names))
    write_model(saved, Path(path))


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
    saved = read_working_model(Path(path))
    names = {model_and_task: name for name, model_and_task in ESTIMATORS.items()}
    card = saved.card
    try:
        metric = None if card.metric == METRIC_NAMES[card.task][0] else card.metric
        estimator = estimator_class(names[card.model, card.task])(**card.settings, metric=metric)
        estimator._adopt(saved)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(Path(path), f"its card does not fit its model ({error})") from error
    counts = card.data.get("classes") or dict.fromkeys(saved.schema.classes, 1)
    if len(counts) == 2 and order_classes(list(Counter(counts).elements())) != saved.schema.classes:
        estimator.set_params(positive=saved.schema.labels[1])
    return estimator
