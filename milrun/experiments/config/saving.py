"""Writing the config that runs a comparison again, and saving it where no other is lost."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import yaml

from milrun.core.workspace import Workspace, write_atomically
from milrun.experiments.config.parsing import Config
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.store.sweep_names import naming_lock, stored_manifests

_HEADING = """\
# Written by `milrun compare`. Edit it, then give its path to `milrun sweep`.
# With `tune: true`, each training fold chooses among a model's lists, if it has any.
"""


def config_text(keys: Mapping[str, Any]) -> str:
    """Write a config's keys as YAML, leaving out those that are None."""
    given = {key: value for key, value in keys.items() if value is not None}
    return _dumped(given, flow_style=None)


def save_config(config: Config, workspace: Workspace) -> Config:
    """Give a config its name and save it under configs/, at a path that has held no other text.

    So an edited config is kept, and so is the sweep of a config that was deleted.
    """
    with naming_lock(workspace):
        ran = {manifest.source: manifest.config for manifest in stored_manifests(workspace)}
        for number in count(1):
            path = workspace.configs / (
                f"{config.name}.yaml" if number == 1 else f"{config.name}-{number}.yaml"
            )
            name = config.name if config.named else path.stem
            text = _HEADING + _dumped({"name": name}, flow_style=False) + config.text
            if path.exists() and path.read_bytes() == text.encode():
                break
            if not path.exists() and ran.get(path.as_posix(), text) == text:
                write_atomically(path, text)
                break
    return replace(config, name=name, path=path, text=text, digest=hashlib.sha256(text.encode()).hexdigest())


def _dumped(keys: dict[str, Any], flow_style: bool | None) -> str:
    return yaml.dump(
        keys,
        Dumper=_ConfigDumper,
        width=110,
        sort_keys=False,
        default_flow_style=flow_style,
        allow_unicode=True,
    )


class _ConfigDumper(yaml.SafeDumper):
    """As `yaml.safe_dump`, which would leave bare some text, such as 09, that configs read as a number."""

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str) and plain_value(data) != data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="'")
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True
