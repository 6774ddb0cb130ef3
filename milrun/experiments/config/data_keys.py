"""A config's keys `dataset` and `cv`, whose paths start from the config's own folder."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from annotated_types import Ge, Le

from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import Column, DataSpec, spec_from_json
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.yaml_nodes import YamlNode
from milrun.methods.base import Natural

MAX_REPEATS = 1000
_DRAWN = {"folds": Annotated[int, Ge(2)], "repeats": Annotated[int, Ge(1), Le(MAX_REPEATS)], "seed": Natural}


def data_spec(node: YamlNode, inherited: dict[str, Any]) -> DataSpec:
    types = {name: kind for name, kind in get_type_hints(DataSpec).items() if name != "keep_empty"}
    keys = node.mapping(types, required=["path"]) if node.is_mapping else {"path": node}
    given: dict[str, Any] = {}
    for name, value in keys.items():
        if name == "path":
            given[name] = locate_data(value.text(), node.file)
        elif value.is_empty or not value.raw.value:
            continue
        elif name == "labels":
            given[name] = [locate(item.text(), node.file) for item in value.axis()]
        elif types[name] == tuple[Column, ...]:
            given[name] = [_column(item) for item in value.axis()]
        elif types[name] == tuple[str, ...]:
            given[name] = [item.text() for item in value.axis()]
        elif types[name] == Column | None:
            given[name] = _column(value)
        else:
            given[name] = value.text() if types[name] == str | None else value.typed(types[name])
    return spec_from_json(inherited | given)


def cross_validation(node: YamlNode, data: DataSpec) -> CrossValidation:
    if not node.is_mapping:
        if node.text().lower() not in ("leave-one-out", "loo"):
            raise node.error(
                f"'{node.text()}' is not known. Write leave-one-out, or {{folds: 10, repeats: 1}}."
            )
        return CrossValidation()
    keys = node.mapping([field.name for field in fields(CrossValidation)])
    if len(keys) > 1 and (fixed := [name for name in keys if name not in _DRAWN]):
        raise node.error(f"`{fixed[0]}` fixes the splits, so it stands alone.")
    if "file" in keys:
        return CrossValidation(file=locate(keys["file"].text(), node.file))
    if "test" in keys:
        return CrossValidation(test=data_spec(keys["test"], vars(data)))
    if "test_where" in keys:
        return CrossValidation(test_where=tuple(item.text() for item in keys["test_where"].axis()))
    given = {name: value.typed(_DRAWN[name]) for name, value in keys.items()}
    return CrossValidation(given.pop("folds", 10), **given)


def _column(node: YamlNode) -> Column:
    """An unquoted whole number is a position."""
    return node.value() if type(node.value()) is int else node.text()


def locate_data(name: str, config: Path) -> str:
    return name if name in CATALOGUE else locate(name, config)


def locate(name: str, config: Path) -> str:
    """A path in a config, as seen from the current folder: relative if inside it, so the folder can move."""
    path = Path(os.path.abspath(config.parent / os.path.expanduser(name)))  # noqa: PTH100, PTH111 - keeps links
    located = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
    return f"./{located}" if located in CATALOGUE else located
