"""A config file, checked and unfolded into the rows that it asks for."""

import os
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from annotated_types import Ge, Le

from milrun.core.errors import UserError, suggest
from milrun.core.workspace import Workspace, shipped
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.loading import read_text
from milrun.data.spec import DataSpec
from milrun.experiments.config.grid import MAX_SETTINGS, Axes, Candidate
from milrun.experiments.config.yaml_nodes import Entry, parse
from milrun.methods.base import Count, Natural
from milrun.methods.external import is_external, search_in
from milrun.methods.settings import setting_names
from milrun.store.results import checked_name

MAX_CONFIG_BYTES = 1_000_000
MAX_REPEATS = 1000
_KEYS = [
    "dataset",
    "model",
    "distance",
    "scaling",
    "impute",
    "params",
    "tune",
    "metric",
    "cv",
    "group_sizes",
    "group_samples",
]
_COLUMN_KEYS = ("bag", "label", "group")


@dataclass(frozen=True)
class CrossValidation:
    """Leave-one-out, unless one of `folds`, `file` and `test` is given."""

    folds: int | None = None
    repeats: int = 1
    seed: int = 0
    file: str | None = None
    test: DataSpec | None = None


@dataclass(frozen=True)
class Row:
    """What becomes one stored run."""

    data: DataSpec
    cv: CrossValidation
    model: str
    candidates: list[Candidate]  # One, unless tuned.
    tuned: bool
    group_sizes: tuple[int, ...] | None
    group_samples: int
    entries: dict[str, Entry]  # To place mistakes that only the data can show.
    metric: str | None  # None for the default of the data's task.


@dataclass(frozen=True)
class Config:
    name: str
    path: Path
    text: str
    rows: list[Row]


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("configs").glob("*.yaml"))}


def find_config(name: str, workspace: Workspace) -> Path:
    """A path; else a name under configs/; else a shipped config's name."""
    own = {path.stem: path for path in sorted(workspace.configs.glob("*.yaml"))}
    if Path(name).is_file():
        return Path(name)
    known = shipped_configs() | own
    if name in known:
        return known[name]
    if Path(name).stem in known and Path(name).parent.name == "configs":
        stem = Path(name).stem
        raise UserError(
            f"There is no file {name}. Run `milrun sweep {stem}`, or `milrun init` to get a copy."
        )
    raise UserError(f"There is no config '{name}'. {suggest(Path(name).stem, known)}")


def read_config(path: Path) -> Config:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is larger than the limit for a config, 1 MB. Is it a data file?")
    return parse_config(read_text(path), path)


def parse_config(text: str, path: Path) -> Config:
    search_in(Path())
    search_in(path.parent)
    # Text copied from a web page has no-break spaces, which YAML takes for letters.
    root = parse(text.replace("\N{NO-BREAK SPACE}", " "), path)
    defaults = root.mapping(["name", "experiments", *_KEYS])
    name = defaults["name"].text() if "name" in defaults else path.stem
    with defaults.get("name", root).blamed():
        checked_name(name)
    axes = Axes()
    rows: list[Row] = []
    for experiment in defaults["experiments"].axis() if "experiments" in defaults else [root]:
        keys = defaults if experiment is root else defaults | experiment.mapping(_KEYS)
        if absent := [key for key in ("dataset", "model") if key not in keys]:
            raise experiment.error(f"'{absent[0]}' is missing. `milrun list` shows what is available.")
        rows += _unfold(keys, axes, MAX_SETTINGS - sum(len(row.candidates) for row in rows))
    axes.refuse_untaken()
    return Config(name, path, text, rows)


def _unfold(keys: dict[str, Entry], axes: Axes, room: int) -> list[Row]:
    tune = keys["tune"].typed(bool) if "tune" in keys else False
    sizes = None
    if "group_sizes" in keys:
        sizes = tuple(sorted({size.typed(Count) for size in keys["group_sizes"].axis()}))
    samples = keys["group_samples"].typed(Count) if "group_samples" in keys else 20_000
    metric = keys["metric"].text() if "metric" in keys else None
    rows = []
    for dataset, entry in product(keys["dataset"].axis(), keys["model"].axis()):
        typed = entry.text()
        with entry.blamed():
            model = model_name(typed)
        candidates = axes.candidates(model, keys, tune, keys.get("params", keys.get("distance", entry)))
        spec = _data_spec(dataset, {"keep_empty": all(c.method.impute for c in candidates)})
        for cv in keys["cv"].axis() if "cv" in keys else [None]:
            if (room := room - len(candidates)) < 0:
                raise entry.error(f"the config has more than {MAX_SETTINGS:,} settings. Split it.")
            validation = CrossValidation() if cv is None else _cross_validation(cv, spec)
            for grid in [candidates] if tune else [[candidate] for candidate in candidates]:
                rows.append(Row(spec, validation, model, grid, tune, sizes, samples, keys, metric))
    return rows


def model_name(typed: str) -> str:
    """The model's own spelling, once it is known to exist."""
    model = typed.strip() if is_external(typed) else typed.strip().lower()
    setting_names(model)
    return model


def _cross_validation(entry: Entry, data: DataSpec) -> CrossValidation:
    if not entry.is_mapping:
        if entry.text().lower() not in ("leave-one-out", "loo"):
            raise entry.error(
                f"'{entry.text()}' is not known. Write leave-one-out, or {{folds: 10, repeats: 1}}."
            )
        return CrossValidation()
    keys = entry.mapping([field.name for field in fields(CrossValidation)])
    if "file" in keys or "test" in keys:
        if len(keys) > 1:
            raise entry.error("`file` and `test` each fix the splits, so they stand alone.")
        if "file" in keys:
            return CrossValidation(file=locate(keys["file"].text(), entry.file))
        return CrossValidation(test=_data_spec(keys["test"], vars(data)))
    types = {
        "folds": Annotated[int, Ge(2)],
        "repeats": Annotated[int, Ge(1), Le(MAX_REPEATS)],
        "seed": Natural,
    }
    given = {name: value.typed(types[name]) for name, value in keys.items()}
    return CrossValidation(given.pop("folds", 10), **given)


def _data_spec(entry: Entry, inherited: dict[str, Any]) -> DataSpec:
    types = {name: kind for name, kind in get_type_hints(DataSpec).items() if name != "keep_empty"}
    keys = entry.mapping(types, required=["path"]) if entry.is_mapping else {"path": entry}
    given: dict[str, Any] = {}
    for name, value in keys.items():
        if name == "path":
            given[name] = locate_data(value.text(), entry.file)
        elif value.is_empty or not value.node.value:
            continue
        elif name == "labels":
            given[name] = locate(value.text(), entry.file)
        elif name == "drop":
            given[name] = tuple(_column(item) for item in value.axis())
        elif name in _COLUMN_KEYS:
            given[name] = _column(value)
        else:
            given[name] = value.text() if types[name] == str | None else value.typed(types[name])
    return DataSpec(**inherited | given)


def _column(entry: Entry) -> str | int:
    """An unquoted whole number is a position."""
    return entry.value() if type(entry.value()) is int else entry.text()


def locate_data(name: str, config: Path) -> str:
    return name if name in CATALOGUE else locate(name, config)


def locate(name: str, config: Path) -> str:
    """A path in a config, as seen from the current folder: relative if inside it, so the folder can move."""
    path = Path(os.path.abspath(config.parent / Path(name).expanduser()))  # noqa: PTH100 - keeps links
    located = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
    return f"./{located}" if located in CATALOGUE else located
