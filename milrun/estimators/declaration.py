"""Declaring an estimator: its constructor from its fields, and its docstring from its method's."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

from milrun.core.metrics import is_built_in, metrics_of
from milrun.core.tasks import Task
from milrun.estimators.base import BagEstimator
from milrun.methods.base import Method
from milrun.methods.registry import method_class

Estimator = TypeVar("Estimator", bound=BagEstimator)

_FACTS = ("tuning_grid", "revision", "pairwise", "two_classes_only")  # The method's, readable on the class.
_SETTING = re.compile(r"^(\w+): (.*(?:\n {4}.*)*)", re.MULTILINE)  # As a method's docstring describes one.

_SHARED = {
    "scaling": "What each feature is divided by, as learnt from the training bags.",
    "impute": "Fills NaN with this statistic of the training bags. None refuses NaN.",
    "distance": "How far apart two bags are. See `bag_distances`.",
    "rank": 'Which nearest-instance distance "ranked-hausdorff" takes, from 1 for the smallest.',
    "positive": "Of two classes, the positive label. By default the larger number, the word for yes, the "
    "one that does not mean healthy, or else the rarer class in the training bags.",
    "order": "The labels from the lowest grade to the highest, if the classes are ordered.",
    "n_jobs": "Threads to use, or -1 for all cores. None is one.",
    "device": 'Where the network runs. "auto" takes a GPU if there is one.',
}

_ATTRIBUTES = """\
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of str
    Their names, if the bags were DataFrames. New bags are then matched by name.
card_ : object
    The model's card: its settings, its data's counts, and any held-out scores and findings.
schema_ : object
    How the training data was read, which `load(..., like=model)` repeats."""

_CLASS_ATTRIBUTES = """\
classes_ : ndarray
    The labels in sorted order, which is that of `predict_proba`'s columns.
positive_ : label or None
    The positive label of two. Unless the model says otherwise, a tie goes to the negative class, or of
    more to the first.
"""

_EXAMPLES = {
    "classes": """\
>>> y = np.arange(40) % 2
>>> bags = [rng.normal(5 * label, 1, size=(6, 2)) for label in y]
>>> milrun.{name}().fit(bags[2:], y[2:]).predict(bags[:2]).tolist()
[0, 1]""",
    "number": """\
>>> y = rng.uniform(0, 10, size=50)
>>> bags = [rng.normal(number, 1, size=(6, 2)) for number in y]
>>> milrun.{name}().fit(bags[10:], y[10:]).score(bags[:10], y[:10]) > 0.7
True""",
    "survival": """\
>>> y = np.empty(50, dtype=[("event", bool), ("time", float)])
>>> y["event"], y["time"] = rng.random(50) < 0.8, rng.uniform(0, 10, size=50)
>>> bags = [rng.normal(time, 1, size=(6, 2)) for time in y["time"]]
>>> milrun.{name}().fit(bags[10:], y[10:]).score(bags[:10], y[:10]) > 0.7
True""",
}

_PREDICTS = {
    "classes": "It predicts a class for each bag.",
    "number": "It predicts a number for each bag.",
    "survival": "It predicts a risk for each bag, from times with right censoring.",
}


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(model: str) -> Callable[[type[Estimator]], type[Estimator]]:
    """Make a class the estimator of the named model. Its fields become its keyword arguments."""

    def declare(cls: type[Estimator]) -> type[Estimator]:
        cls, method = dataclass(kw_only=True, eq=False, repr=False)(cls), method_class(model)
        cls.model_name, cls.__doc__ = model, _docstring(cls, method)
        for fact in _FACTS:
            setattr(cls, fact, getattr(method, fact))
        return cls

    return declare


def _docstring(cls: Any, method: type[Method]) -> str:
    """Write an estimator's docstring in scikit-learn's form, from its fields, so that it cannot go stale."""
    name, task = cls.__name__, cls.task
    meanings = _SHARED | {"metric": _metric_meaning(task)}
    for ancestor in reversed(method.__mro__):
        meanings |= dict(_SETTING.findall(inspect.cleandoc(ancestor.__doc__ or "")))
    parameters = [
        f"{field.name} : {_type_words(field.type)}, default={field.default!r}\n"
        + _paragraph(meanings[field.name])
        for field in fields(cls)
    ]
    opening = _SETTING.sub("", inspect.cleandoc(method.__doc__ or "")).strip()
    example = (
        ">>> import milrun\n>>> import numpy as np\n>>> rng = np.random.default_rng(0)\n" + _EXAMPLES[task]
    )
    sections = {
        "Parameters": "\n".join(parameters),
        "Attributes": _CLASS_ATTRIBUTES + _ATTRIBUTES if task == "classes" else _ATTRIBUTES,
        "Examples": example.replace("{name}", name),
    }
    titled = (f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items())
    return "\n\n".join([opening, _PREDICTS[task], *titled]) + "\n"


def _metric_meaning(task: Task) -> str:
    threshold = ' Under "balanced-accuracy" the threshold is learnt too.' if task == "classes" else ""
    default, *others = (f'"{each.name}"' for each in metrics_of(task) if is_built_in(each.name))
    return f"What the fit will be judged by: {', '.join([f'{default} (the default)', *others])}.{threshold}"


def _paragraph(words: str) -> str:
    return textwrap.indent(textwrap.fill(" ".join(f"{words[0].upper()}{words[1:]}".split()), 96), "    ")


def _type_words(kind: Any) -> str:
    if get_origin(kind) is Sequence:
        return "list"
    if get_origin(kind) is Literal:
        return "{" + ", ".join(map(repr, get_args(kind))) + "}"
    if get_args(kind):
        return " or ".join(map(_type_words, get_args(kind)))
    return "None" if kind is type(None) else kind.__name__
