"""Turning a model's name and settings, as a user gives them, into the methods that tuning chooses among."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from milrun.core.errors import UserError
from milrun.experiments.config.grid import tuning_candidates
from milrun.experiments.config.parsing import model_name
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.methods.base import Method
from milrun.methods.external import search_in
from milrun.methods.settings import build_method, find_setting


class Candidates(NamedTuple):
    model: str
    methods: list[Method]  # One, unless the model is tuned.


def candidates_of(
    typed: str, params: Mapping[str, Any] | Sequence[str], shorthands: Mapping[str, Any], *, tune: bool
) -> Candidates:
    """Build the method that the user named or, with `tune`, one for each setting to try.

    `params` is a mapping or KEY=VALUE texts. `shorthands` holds settings that have their own option.
    """
    if not isinstance(typed, str):
        raise UserError("Name the model, as in model='knn'. An estimator has its own `fit_calibrated`.")
    params = [params] if isinstance(params, str) else params
    search_in(Path())
    model = model_name(typed)
    settings = {name: value for name, value in shorthands.items() if value is not None}
    for key, value in params.items() if isinstance(params, Mapping) else map(_key_and_value, params):
        name = find_setting(model, key) or key
        if name in settings:
            raise UserError(f"'{name}' is given twice. Keep one.")
        settings[name] = value
    method = build_method(model, settings)
    method.require_libraries()
    methods = [candidate.method for candidate in tuning_candidates(model, settings)] if tune else [method]
    return Candidates(model, methods)


def _key_and_value(pair: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in pair.partition("="))
    if not equals or not key:
        raise UserError(f"--param {pair}: write KEY=VALUE, as in --param k=3.")
    return key, plain_value(value)
