"""Estimators to and from `.milrun` files."""

import os
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from milrun.core.errors import UserError
from milrun.core.tasks import METRIC_NAMES
from milrun.estimators.base import BagEstimator
from milrun.estimators.classes import estimator_class
from milrun.methods.registry import ESTIMATORS
from milrun.store.archive import damaged
from milrun.store.saved_model import WHY_NOT_SAVED, read_working_model, write_model


def save_model(estimator: BagEstimator, path: str | os.PathLike[str]) -> None:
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
    write_model(estimator._saved, Path(path))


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
    if len(saved.schema.labels) == 2:
        estimator.set_params(positive=saved.schema.labels[1])
    return estimator
