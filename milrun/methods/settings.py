"""Builds a checked method from names and values as a user gives them."""

import inspect
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from milrun.core.errors import UserError, suggest
from milrun.methods.base import Method
from milrun.methods.external import External, import_estimator, is_external
from milrun.methods.registry import method_class

PREPARATION = ("scaling", "impute")  # Applied before any model sees the bags.


def checked(annotation: Any, value: Any) -> Any:
    """Convert the value to that type, and check its bounds."""
    value = value.item() if isinstance(value, np.generic) else value
    options = (annotation, *get_args(annotation))
    words = [w for o in options if get_origin(o) is Literal for w in get_args(o) if isinstance(w, str)]
    if isinstance(value, str) and value.strip().lower() in words:
        return value.strip().lower()
    if isinstance(value, bool) and bool not in options:
        value = str(value).lower() + "."  # Pydantic would take true for the number 1.
    try:
        result = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        if words and isinstance(value, str):
            raise UserError(f"'{value.rstrip('.')}' is not known. {suggest(value, words)}") from None
        shown = "an empty value" if value is None else f"'{str(value).rstrip('.')[:60]}'"
        raise UserError(f"{error.errors()[0]['msg'].partition(',')[0]}; got {shown}.") from None
    if isinstance(result, float) and not np.isfinite(result):
        raise UserError(f"Input should be a finite number; got {result}.")
    return result


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


@cache
def setting_types(method: type[Method]) -> dict[str, Any]:
    hints = get_type_hints(method, include_extras=True)
    return {field.name: hints[field.name] for field in fields(method)}


def setting_names(model: str) -> list[str]:
    """Give the settings that a model declares."""
    if not is_external(model):
        return list(setting_types(method_class(model)))
    return [*PREPARATION, *inspect.signature(import_estimator(model)).parameters]


def find_setting(model: str, name: str) -> str | None:
    """Give the model's own spelling of a setting's name, or None if it has no such setting."""
    names = setting_names(model)
    if not is_external(model):
        return next((n for n in names if n.lower() == name.lower().replace("-", "_")), None)
    arguments = inspect.signature(import_estimator(model)).parameters.values()
    takes_any = any(a.kind is a.VAR_KEYWORD for a in arguments) and name not in ("distance", "rank")
    return name if name in names or takes_any else None


def checked_setting(model: str, name: str, value: Any) -> Any:
    if is_external(model) and name not in PREPARATION:
        return value
    return checked(setting_types(External if is_external(model) else method_class(model))[name], value)


def build_method(model: str, settings: Mapping[str, Any]) -> Method:
    """Build the named model with these settings, and its defaults for the rest."""
    given = {}
    for typed, value in settings.items():
        if (name := find_setting(model, typed)) is None:
            raise UserError(f"{model} has no setting '{typed}'. {suggest(typed, setting_names(model))}")
        try:
            given[name] = checked_setting(model, name, value)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
    if is_external(model):
        preparation = {name: given.pop(name) for name in PREPARATION if name in given}
        return External(target=model, params=given, **preparation)
    method = method_class(model)
    return method(**method.reconcile(given))


def settings_of(method: Method) -> dict[str, Any]:
    """Give every setting, with the defaults filled in."""
    if isinstance(method, External):
        return {name: getattr(method, name) for name in PREPARATION} | method.params
    return {field.name: getattr(method, field.name) for field in fields(method)}
