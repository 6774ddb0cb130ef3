"""What a model has learnt, as JSON and arrays. Reading it back runs no code that the data chooses.

A state names each class by a short word and not by its module, so moving a file breaks no saved model.
Renaming a class or a field does, unless `saved_as` keeps the name; a new field needs a default.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Class = TypeVar("Class", bound=type)
Arrays = dict[str, NDArray[Any]]

_CLASSES: dict[str, Any] = {}
_NAMES: dict[type, str] = {}


class UnsavableError(TypeError):
    """A value that JSON and arrays cannot hold, such as a user's own object."""


def saved_as(name: str) -> Callable[[Class], Class]:
    """Let a dataclass or named tuple be part of a state.

    A class whose fields hold more than predicting needs defines `to_state()` and `from_state(**parts)`.
    """

    def register(cls: Class) -> Class:
        if _CLASSES.setdefault(name, cls).__module__ != cls.__module__:
            raise TypeError(f"Two classes are saved as '{name}'.")
        _NAMES[cls] = name
        return cls

    return register


def saved(cls: Class) -> Class:
    """Let a class be part of a state, under its own name."""
    return saved_as(cls.__name__.lstrip("_"))(cls)


def encode(value: Any) -> tuple[Any, Arrays]:
    """Turn a value into a tree for JSON, and the arrays that the tree names."""
    names: dict[int, str] = {}
    arrays: Arrays = {}

    def walk(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if type(value) in _NAMES:
            return {"class": _NAMES[type(value)], "parts": {k: walk(v) for k, v in _parts(value).items()}}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
            name = names.setdefault(id(value), str(len(names)))
            arrays[name] = value
            return {"array": name}
        if isinstance(value, list):
            return [walk(item) for item in value]
        if type(value) is tuple:
            return {"tuple": [walk(item) for item in value]}
        if isinstance(value, Mapping):
            return {"mapping": [[walk(key), walk(item)] for key, item in value.items()]}
        raise UnsavableError(f"{type(value).__module__}.{type(value).__qualname__} cannot be saved.")

    return walk(value), arrays


def decode(tree: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """Undo `encode`. The modules of the tree's classes must have been imported."""
    match tree:
        case list():
            return [decode(item, arrays) for item in tree]
        case {"class": str(name), "parts": dict(parts)}:
            if name not in _CLASSES:
                raise ValueError(f"it has a part of the unknown kind {name[:40]!r}")
            build = getattr(_CLASSES[name], "from_state", _CLASSES[name])
            return build(**{key: decode(part, arrays) for key, part in parts.items()})
        case {"array": str(name)}:
            return arrays[name]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"mapping": list(pairs)}:
            return dict(decode(pairs, arrays))
        case dict():
            raise ValueError("it has a part of no known form")
    return tree


def _parts(value: Any) -> dict[str, Any]:
    if hasattr(value, "to_state"):
        return value.to_state()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
