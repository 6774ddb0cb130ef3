"""The config that `milrun compare` writes for itself."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import DataSpec
from milrun.experiments.config.parsing import CrossValidation, shipped_configs
from milrun.experiments.config.yaml_nodes import plain_value
from milrun.methods.settings import build_method
from milrun.store.results import checked_name

BAG_MODELS = ("citation-knn", "mind", "set-kernel", "migraph", "bag-summary", "auto")
SAMPLE_MODELS = ("gbc", "naive-bayes", "nearest-neighbour")


@dataclass(frozen=True)
class Comparison:
    datasets: Sequence[DataSpec]
    models: Sequence[str]
    cv: CrossValidation
    impute: str | None
    name: str | None

    def config(self, workspace: Workspace) -> tuple[Path, str]:
        """The text, and a path for it that is free or holds that text already: an edited config is kept."""
        stem = checked_name(self.name or self._default_name())
        if stem in shipped_configs():
            raise UserError(f"'{stem}' is the name of a shipped config. Choose another --name.")
        for number in count(1):
            path = workspace.configs / (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml")
            text = self._text(path)
            if not path.exists() or path.read_bytes() == text.encode():
                break
        return path, text

    def _default_name(self) -> str:
        stems = [Path(spec.path).resolve().name.partition(".")[0] for spec in self.datasets]
        words = stems if len(stems) < 4 else [stems[0], f"and-{len(stems) - 1}-more"]
        return re.sub(r"[^\w-]+", "-", "-".join(["compare", *words]))[:48].rstrip("-")

    def _text(self, path: Path) -> str:
        lines = [
            "# Written by `milrun compare`. Edit it, then give its path to `milrun sweep`.",
            f"name: {_yaml(self.name or path.stem)}",
            "dataset:",
            *(f"  - {_yaml(_dataset(spec, path.parent))}" for spec in self.datasets),
            f"cv: {_yaml(self._cv(path.parent))}",
            *([f"impute: {self.impute}"] if self.impute else []),
            "tune: true   # Each training fold chooses among a model's lists.",
            "experiments:",
        ]
        for model in self.models:
            grid = dict(build_method(model, {}).tuning_grid)
            lines.append(f"  - model: {_yaml(model)}")
            lines += [f"    {key}: {_yaml(grid.pop(key))}" for key in ("scaling", "distance") if key in grid]
            lines += [f"    params: {_yaml(grid)}"] if grid else []
        return "\n".join(lines) + "\n"

    def _cv(self, folder: Path) -> Any:
        if self.cv.file is not None:
            return {"file": _relative(self.cv.file, folder)}
        if self.cv.test is not None:
            return {"test": _dataset(self.cv.test, folder)}
        if self.cv.folds is None:
            return "leave-one-out"
        return {"folds": self.cv.folds, "repeats": self.cv.repeats, "seed": self.cv.seed}


def _dataset(spec: DataSpec, folder: Path) -> Any:
    keys = {f.name: getattr(spec, f.name) for f in fields(spec) if getattr(spec, f.name) != f.default}
    keys.pop("keep_empty", None)
    if spec.path not in CATALOGUE:
        keys["path"] = _relative(spec.path, folder)
    if spec.labels is not None:
        keys["labels"] = _relative(spec.labels, folder)
    return keys if len(keys) > 1 else keys["path"]


def _relative(path: str, folder: Path) -> str:
    """A config's paths start from its own folder."""
    if Path(path).is_absolute():
        return path
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return f"./{relative}" if relative in CATALOGUE else relative


def _yaml(value: Any) -> str:
    """One line of YAML. PyYAML would leave bare some text, such as 09, that configs read as a number."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z./][\w./-]*", value) and plain_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False)
