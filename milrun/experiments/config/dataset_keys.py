"""A config's key `dataset`, whose paths start from the config's own folder."""

import os
from pathlib import Path
from typing import Any

from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import OPTIONS, Column, DataSpec, Option, spec_from_json
from milrun.experiments.config.yaml_nodes import YamlNode

# A config fills empty cells with its key `impute`, from which `keep_empty` follows.
DATASET_KEYS = {"path": "A catalogue name, a file or a folder."} | {
    name: option.help for name, option in OPTIONS.items() if name != "keep_empty"
}


def data_spec(node: YamlNode, inherited: dict[str, Any]) -> DataSpec:
    """Read a name, a path, or a mapping of reading options. It overrides the `inherited` options."""
    keys = dict(node.mapping(DATASET_KEYS, required=["path"])) if node.is_mapping else {"path": node}
    path = locate_data(keys.pop("path").text(), node.file)
    given = {
        name: _value(value, OPTIONS[name])
        for name, value in keys.items()
        if not value.is_empty and value.raw.value
    }
    return spec_from_json(inherited | given | {"path": path})


def locate_data(name: str, config: Path) -> str:
    return name if name in CATALOGUE else locate(name, config)


def locate(name: str, config: Path) -> str:
    """A path in a config, as seen from the current folder: relative if inside it, so the folder can move."""
    path = Path(os.path.abspath(config.parent / os.path.expanduser(name)))  # noqa: PTH100, PTH111 - keeps links
    located = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
    return f"./{located}" if located in CATALOGUE else located


def _value(node: YamlNode, option: Option) -> Any:
    if option.name == "labels":
        return [locate(item.text(), node.file) for item in node.axis()]
    if option.type == tuple[Column, ...]:
        return [_column(item) for item in node.axis()]
    if option.type == tuple[str, ...]:
        return [item.text() for item in node.axis()]
    if option.type == Column | None:
        return _column(node)
    return node.text() if option.type == str | None else node.typed(option.type)


def _column(node: YamlNode) -> Column:
    """An unquoted whole number is a position."""
    return node.value() if type(node.value()) is int else node.text()
