"""An estimator class for each model and task, with the method's settings as its arguments."""

from dataclasses import field, fields, make_dataclass
from functools import cache
from typing import Any

from milrun.estimators.base import BagEstimator
from milrun.estimators.tasks import BagClassifier, BagRegressor, BagSurvival
from milrun.methods.registry import ESTIMATORS, method_class

_BASES = {base.task: base for base in (BagClassifier, BagRegressor, BagSurvival)}


@cache
def estimator_class(name: str) -> type[BagEstimator]:
    model, task = ESTIMATORS[name]
    method = method_class(model)
    arguments: list[Any] = [(own.name, own.type, field(default=own.default)) for own in fields(method)]
    shared = [*(["positive"] if task == "classes" else []), "metric", "n_jobs"]
    arguments += [(own, Any, field(default=None)) for own in shared]
    namespace = {"model_name": model, "__doc__": f"{method.__doc__}\nscaling:"}
    cls = make_dataclass(
        name, arguments, bases=(_BASES[task],), namespace=namespace, kw_only=True, eq=False, repr=False
    )
    cls.__module__ = "milrun.estimators"
    return cls
