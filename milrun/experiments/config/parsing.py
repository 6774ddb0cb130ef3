"""A config file, checked and unfolded into the rows that it asks for."""

import hashlib
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from milrun.core.errors import UserError, suggest
from milrun.core.workspace import Workspace, shipped
from milrun.data.loading import read_text
from milrun.data.spec import DataSpec
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.data_keys import cross_validation, data_spec
from milrun.experiments.config.grid import MAX_SETTINGS, Axes, Candidate
from milrun.experiments.config.yaml_nodes import YamlNode, parse
from milrun.methods.base import Count
from milrun.methods.external import is_external, search_in
from milrun.methods.settings import setting_names
from milrun.store.results import checked_name

MAX_CONFIG_BYTES = 1_000_000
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
    nodes: dict[str, YamlNode]  # To place mistakes that only the data can show.
    metric: str | None  # None for the default of the data's task.


@dataclass(frozen=True)
class Config:
    name: str
    path: Path
    text: str
    rows: list[Row]
    named: bool  # It gives its name, and does not just take its file's.
    digest: str  # Of its file as it was read, or as `compare` will save it.

    @property
    def is_shipped(self) -> bool:
        return self.path.parent == shipped("configs")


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
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return replace(parse_config(read_text(path), path), digest=digest)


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
    return Config(name, path, text, rows, "name" in defaults, hashlib.sha256(text.encode()).hexdigest())


def _unfold(keys: dict[str, YamlNode], axes: Axes, room: int) -> list[Row]:
    tune = keys["tune"].typed(bool) if "tune" in keys else False
    sizes = None
    if "group_sizes" in keys:
        sizes = tuple(sorted({size.typed(Count) for size in keys["group_sizes"].axis()}))
    samples = keys["group_samples"].typed(Count) if "group_samples" in keys else 20_000
    metric = keys["metric"].text() if "metric" in keys else None
    rows = []
    for dataset, node in product(keys["dataset"].axis(), keys["model"].axis()):
        typed = node.text()
        with node.blamed():
            model = model_name(typed)
        candidates = axes.candidates(model, keys, tune, keys.get("params", keys.get("distance", node)))
        spec = data_spec(dataset, {"keep_empty": all(c.method.impute for c in candidates)})
        for cv in keys["cv"].axis() if "cv" in keys else [None]:
            if (room := room - len(candidates)) < 0:
                raise node.error(f"the config has more than {MAX_SETTINGS:,} settings. Split it.")
            validation = CrossValidation() if cv is None else cross_validation(cv, spec)
            for grid in [candidates] if tune else [[candidate] for candidate in candidates]:
                rows.append(Row(spec, validation, model, grid, tune, sizes, samples, keys, metric))
    return rows


def model_name(typed: str) -> str:
    """The model's own spelling, once it is known to exist."""
    model = typed.strip() if is_external(typed) else typed.strip().lower()
    setting_names(model)
    return model
