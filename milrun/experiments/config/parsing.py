"""A config file, checked and unfolded into the rows that it asks for."""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError, suggest
from milrun.core.progress import note
from milrun.core.shell import shell_word
from milrun.core.workspace import Workspace, shipped
from milrun.data.dataset import Dataset
from milrun.data.read.text import read_text
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.data_keys import read_cv_key, read_dataset_key, read_options, read_study_option
from milrun.experiments.config.grid import MAX_SETTINGS, Axes, Candidate
from milrun.experiments.config.keys import CONFIG_KEYS, EXPERIMENT_KEYS, QUESTION_KEYS
from milrun.experiments.config.yaml_nodes import YamlNode, parse
from milrun.methods.base import Count
from milrun.methods.external import is_external, search_in
from milrun.methods.settings import setting_names
from milrun.store.sweep_names import portable_name

MAX_CONFIG_BYTES = 1_000_000


@dataclass(frozen=True)
class Row:
    """One model, with one setting or a grid to tune over, on one data set's splits."""

    data: DataSpec | Dataset
    cv: CrossValidation
    model: str
    candidates: list[Candidate]  # One, unless tuned.
    tuned: bool
    metric: str | None = None  # None for the default of the data's task.
    permutations: int = 0
    group_sizes: tuple[int, ...] | None = None
    group_samples: int = 20_000
    nodes: dict[str, YamlNode] = field(default_factory=dict)  # Its keys in a config, if it came from one.

    def blamed(self, *keys: str) -> AbstractContextManager[None]:
        """Give a UserError the place in the config of the first of these keys that the row has."""
        return next((self.nodes[key].blamed() for key in keys if key in self.nodes), nullcontext())


@dataclass(frozen=True)
class Config:
    """What a sweep is to run."""

    name: str
    named: bool  # The user chose the name, which was not just taken from a file's.
    rows: list[Row]
    text: str  # "" if no config can ask for these rows, as when their data is in memory.
    path: Path | None = None  # None until it is saved.
    digest: str = ""  # Of its file.

    @property
    def is_shipped(self) -> bool:
        return self.path is not None and self.path.parent == shipped("configs")


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("configs").glob("*.yaml"))}


def find_config(name: str, workspace: Workspace) -> Path:
    """Find a config by its path; else by its name under configs/; else among the shipped ones."""
    path = Path(name)
    if path.is_file():
        return path
    known = shipped_configs() | {file.stem: file for file in sorted(workspace.configs.glob("*.yaml"))}
    if name in known:
        return known[name]
    if path == Path("configs", f"{path.stem}.yaml") and path.stem in shipped_configs():
        note(f"There is no file {name}, so the shipped config is used. `milrun init` makes a copy to edit.")
        return shipped_configs()[path.stem]
    raise UserError(f"There is no config '{name}'. {suggest(path.stem, known)}")


def read_config(path: Path) -> Config:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is larger than the limit for a config, 1 MB. Is it a data file?")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return replace(parse_config(read_text(path), path), digest=digest)


def parse_config(text: str, path: Path) -> Config:
    search_in(Path())
    search_in(path.parent)
    # Text copied from a web page has no-break spaces, which YAML takes for letters.
    root = parse(text.replace("\N{NO-BREAK SPACE}", " "), path)
    defaults = root.mapping(CONFIG_KEYS)
    name = defaults["name"].text() if "name" in defaults else path.stem
    with defaults.get("name", root).blamed():
        portable_name(name)
    axes = Axes()
    rows: list[Row] = []
    for experiment in defaults["experiments"].axis() if "experiments" in defaults else [root]:
        keys = defaults if experiment is root else defaults | experiment.mapping(EXPERIMENT_KEYS)
        if absent := [key for key in ("dataset", "model") if key not in keys]:
            raise experiment.error(f"'{absent[0]}' is missing. `milrun list` shows what is available.")
        rows += _unfold(keys, axes, MAX_SETTINGS - sum(len(row.candidates) for row in rows))
    axes.refuse_untaken()
    return Config(name, "name" in defaults, rows, text, path)


def model_name(typed: str) -> str:
    """The model's own spelling, once it is known to exist."""
    if typed.strip().lower().endswith(".milrun"):
        raise UserError(
            f"'{typed}' is a saved model, which is not trained again. To score it on labelled bags, run: "
            f"milrun evaluate DATA --model {shell_word(typed)}"
        )
    model = typed.strip() if is_external(typed) else typed.strip().lower()
    setting_names(model)
    return model


def _unfold(keys: dict[str, YamlNode], axes: Axes, room: int) -> list[Row]:
    """One experiment's rows, which may hold at most `room` settings."""
    tune = keys["tune"].typed(bool) if "tune" in keys else False
    questions = read_options({name: keys[name] for name in QUESTION_KEYS if name in keys})
    shared = _shared_by_rows(keys)
    rows = []
    for dataset, node in product(keys["dataset"].axis(), keys["model"].axis()):
        typed = node.text()
        with node.blamed():
            model = model_name(typed)
        candidates = axes.candidates(model, keys, tune, keys.get("params", keys.get("distance", node)))
        spec = read_dataset_key(dataset, questions | {"keep_empty": all(c.method.impute for c in candidates)})
        for cv in keys["cv"].axis() if "cv" in keys else [None]:
            if (room := room - len(candidates)) < 0:
                raise node.error(f"the config has more than {MAX_SETTINGS:,} settings. Split it.")
            splits = CrossValidation() if cv is None else read_cv_key(cv, spec)
            for grid in [candidates] if tune else [[candidate] for candidate in candidates]:
                rows.append(Row(spec, splits, model, grid, tune, **shared))
    return rows


def _shared_by_rows(keys: dict[str, YamlNode]) -> dict[str, Any]:
    """The fields of `Row` that an experiment's keys give once, and that are no axis of its grid."""
    fields: dict[str, Any] = {"nodes": keys}
    if "metric" in keys:
        fields["metric"] = keys["metric"].text()
    if "permutations" in keys:
        fields["permutations"] = read_study_option("permutations", keys["permutations"])
    if "group_sizes" in keys:
        fields["group_sizes"] = tuple(sorted({size.typed(Count) for size in keys["group_sizes"].axis()}))
    if "group_samples" in keys:
        fields["group_samples"] = keys["group_samples"].typed(Count)
    return fields
