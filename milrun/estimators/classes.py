"""An estimator class for each model and task, with the method's settings as its arguments."""

from dataclasses import field, fields, make_dataclass
from functools import cache
from typing import Any, Literal

from milrun.core.resources import Device
from milrun.core.tasks import METRIC_NAMES
from milrun.estimators.base import BagEstimator
from milrun.estimators.docstrings import docstring
from milrun.estimators.tasks import BagClassifier, BagRegressor, BagSurvival
from milrun.methods.registry import ESTIMATORS, method_class
from milrun.methods.settings import setting_types

_FACTS = ("tuning_grid", "revision", "pairwise", "two_classes_only")  # Readable on the class too.
_BASES = {base.task: base for base in (BagClassifier, BagRegressor, BagSurvival)}


@cache
def estimator_class(name: str) -> type[BagEstimator]:
    model, task = ESTIMATORS[name]
    method = method_class(model)
    types = setting_types(method)
    arguments: dict[str, tuple[Any, Any]] = {
        own.name: (types[own.name], own.default) for own in fields(method)
    }
    if task == "classes":
        arguments["positive"] = (str | int | bool | None, None)
    arguments |= {"metric": (Literal[METRIC_NAMES[task]] | None, None), "n_jobs": (int | None, None)}
    if method.uses_device:
        arguments["device"] = (Device, "auto")
    facts = {fact: getattr(method, fact) for fact in _FACTS}
    cls = make_dataclass(
        name,
        [(argument, kind, field(default=default)) for argument, (kind, default) in arguments.items()],
        bases=(_BASES[task],),
        namespace=facts | {"model_name": model, "__doc__": docstring(name, method, task, arguments)},
        kw_only=True,
        eq=False,
        repr=False,
    )
    cls.__module__ = "milrun.estimators"  # Where pickles look for it, wherever this file may move.
    return cls
