"""The config that `milrun compare` writes for itself."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.parsing import shipped_configs
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.methods.external import is_external
from milrun.methods.settings import build_method, setting_names
from milrun.store.results import checked_name
from milrun.store.sweep_names import stored_manifests

_HEADING = """\
# Written by `milrun compare`. Edit it, then give its path to `milrun sweep`.
# With `tune: true`, each training fold chooses among a model's lists, if it has any.
"""


@dataclass(frozen=True)
class Comparison:
    experiments: Sequence[tuple[DataSpec, Sequence[str]]]  # Each data set, with its models.
    cv: CrossValidation
    impute: str | None
    metric: str | None
    name: str | None

    def config(self, workspace: Workspace) -> tuple[Path, str]:
        """The text, and a path that has held no other: an edited config is kept, and so is its sweep."""
        stem = checked_name(self.name or self._default_name())
        if stem in shipped_configs():
            raise UserError(f"'{stem}' is the name of a shipped config. Choose another --name.")
        ran = {manifest.source: manifest.config for manifest in stored_manifests(workspace)}
        for number in count(1):
            path = workspace.configs / (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml")
            text = self._text(path)
            if (
                path.read_bytes() == text.encode()
                if path.exists()
                else ran.get(path.as_posix(), text) == text
            ):
                break
        return path, text

    def _default_name(self) -> str:
        stems = [Path(spec.path).resolve().name.partition(".")[0] for spec, _ in self.experiments]
        words = stems if len(stems) < 4 else [stems[0], f"and-{len(stems) - 1}-more"]
        return re.sub(r"[^\w-]+", "-", "-".join(["compare", *words]))[:48].rstrip("-")

    def _text(self, path: Path) -> str:
        datasets = [(_dataset(spec, path.parent), models) for spec, models in self.experiments]
        experiments = []
        for model in dict.fromkeys(model for _, models in datasets for model in models):
            own = [dataset for dataset, models in datasets if model in models]
            experiments.append(_experiment(model) | ({"dataset": own} if len(own) < len(datasets) else {}))
        keys = {
            "name": self.name or path.stem,
            "dataset": [dataset for dataset, _ in datasets],
            "cv": self._cv(path.parent),
            "impute": self.impute,
            "metric": self.metric,
            "tune": True,
            "experiments": experiments,
        }
        given = {key: value for key, value in keys.items() if value is not None}
        style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True}
        return _HEADING + yaml.dump(given, Dumper=_ConfigDumper, width=110, **style)

    def _cv(self, folder: Path) -> Any:
        if self.cv.file is not None:
            return {"file": _relative(self.cv.file, folder)}
        if self.cv.test is not None:
            return {"test": _relative_data(self.cv.test.path, folder)}  # It is read as the data set is.
        if self.cv.test_where:
            return {"test_where": self.cv.test_where}
        if self.cv.folds is None:
            return "leave-one-out"
        return {"folds": self.cv.folds, "repeats": self.cv.repeats, "seed": self.cv.seed}


class _ConfigDumper(yaml.SafeDumper):
    """As `yaml.safe_dump`, which would leave bare some text, such as 09, that configs read as a number."""

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str) and plain_value(data) != data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="'")
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _experiment(model: str) -> dict[str, Any]:
    params: dict[str, Any] = dict(build_method(model, {}).tuning_grid)
    keys = {"model": model} | {key: params.pop(key) for key in ("scaling", "distance") if key in params}
    if not is_external(model) and "share_ties" in setting_names(model):
        params["share_ties"] = True  # So that the order of the bags in the file decides nothing.
    return keys | ({"params": params} if params else {})


def _dataset(spec: DataSpec, folder: Path) -> Any:
    keys = {f.name: getattr(spec, f.name) for f in fields(spec) if getattr(spec, f.name) != f.default}
    keys.pop("keep_empty", None)
    keys["path"] = _relative_data(spec.path, folder)
    if tables := [_relative(table, folder) for table in spec.label_tables]:
        keys["labels"] = tables if len(tables) > 1 else tables[0]
    return keys if len(keys) > 1 else keys["path"]


def _relative_data(path: str, folder: Path) -> str:
    return path if path in CATALOGUE else _relative(path, folder)


def _relative(path: str, folder: Path) -> str:
    """A config's paths start from its own folder."""
    if Path(path).is_absolute() or path.startswith("~/"):
        return path
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return f"./{relative}" if relative in CATALOGUE else relative
