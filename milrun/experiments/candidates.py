"""From the settings on a command line to the methods that tuning chooses among."""

from collections.abc import Mapping, Sequence
from typing import Any

from milrun.core.errors import UserError
from milrun.experiments.config.grid import tuning_candidates
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.methods.base import Method
from milrun.methods.settings import build_method, find_setting


def parse_params(model: str, pairs: Sequence[str], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Settings from KEY=VALUE pairs, and from those flags that were given."""
    settings = {name: value for name, value in flags.items() if value is not None}
    for pair in pairs:
        typed, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not typed:
            raise UserError(f"--param {pair}: write KEY=VALUE, as in --param k=3.")
        name = find_setting(model, typed) or typed
        if name in settings:
            raise UserError(f"'{name}' is given twice. Keep one.")
        settings[name] = plain_value(value)
    return settings


def candidate_methods(model: str, settings: Mapping[str, Any], tune: bool) -> list[Method]:
    method = build_method(model, settings)
    return [candidate.method for candidate in tuning_candidates(model, dict(settings))] if tune else [method]
