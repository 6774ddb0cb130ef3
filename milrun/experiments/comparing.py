"""From the options of `compare` to a plan, with the text of a config that asks for the same runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.findings import Finding
from milrun.core.metrics import metric_named
from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec, spec_from_json
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.data_keys import cv_key, dataset_key, locate, locate_data
from milrun.experiments.config.grid import Candidate, grid_candidates
from milrun.experiments.config.parsing import Config, Row, model_name, shipped_configs
from milrun.experiments.config.saving import config_text
from milrun.experiments.default_models import default_models
from milrun.experiments.options import DRAWN_BY_DEFAULT, FIXED_SPLITS, StudyOptions
from milrun.experiments.plan import Plan, make_plan
from milrun.experiments.sources import DataOrigin, Sources
from milrun.methods.external import is_external, search_in
from milrun.methods.settings import build_method, setting_names
from milrun.store.sweep_names import portable_name

_KEYS_BESIDE_PARAMS = ("scaling", "distance")


def plan_comparison(
    data: Sequence[DataOrigin], options: StudyOptions, sources: Sources, test_set: Dataset | None = None
) -> Plan:
    """Plan to tune each model on each data set. `test_set` is `options.test`, if that has been read."""
    search_in(Path())
    origins = list(dict.fromkeys(map(_located, data)))
    name = portable_name(options.name or _default_name(origins))
    if name in shipped_configs():
        raise UserError(f"'{name}' is the name of a shipped config. Choose another --name.")
    if len(origins) > 1 and options.test:
        raise UserError("--test belongs to one data set. For several, write a config.")
    named = [model_name(model) for given in options.models for model in given.split(",") if model.strip()]
    cv = _splits(options, origins[0]) if test_set is None else CrossValidation(test=test_set)
    models: dict[DataOrigin, list[str]] = {}
    findings: dict[DataOrigin, list[Finding]] = {}
    for origin in origins:
        dataset = sources.dataset(origin, cv.test)
        models[origin], findings[origin] = (named, []) if named else default_models(dataset, options.impute)
    rows = [
        Row(origin, cv, model, _candidates(model, options), True, options.metric, options.permutations or 0)
        for model in dict.fromkeys(model for chosen in models.values() for model in chosen)
        for origin in origins
        if model in models[origin]
    ]
    plan = make_plan(Config(name, options.name is not None, rows, ""), sources, findings)
    specs = {
        _with_positive(origin, sources.dataset(origin, cv.test)): chosen
        for origin, chosen in models.items()
        if isinstance(origin, DataSpec)
    }
    if len(specs) < len(origins) or test_set is not None:  # No config can name data that is in memory.
        return plan
    return replace(plan, config=replace(plan.config, text=_text(specs, cv, options)))


def _located(origin: DataOrigin) -> DataOrigin:
    """Spell its paths as the saved config will give them."""
    if isinstance(origin, Dataset):
        return origin
    tables = [locate(table, Path()) for table in origin.label_tables]
    return spec_from_json(vars(origin) | {"path": locate_data(origin.path, Path()), "labels": tables})


def _default_name(origins: Sequence[DataOrigin]) -> str:
    paths = [origin.name if isinstance(origin, Dataset) else origin.path for origin in origins]
    stems = [Path(path).resolve().name.partition(".")[0] for path in paths]
    words = stems if len(stems) < 4 else [stems[0], f"and-{len(stems) - 1}-more"]
    return re.sub(r"[^\w-]+", "-", "-".join(["compare", *words]))[:48].rstrip("-")


def _splits(options: StudyOptions, first: DataOrigin) -> CrossValidation:
    if not any(getattr(options, name) for name in FIXED_SPLITS):
        given = {name: getattr(options, name) for name in DRAWN_BY_DEFAULT}
        drawn = DRAWN_BY_DEFAULT | {name: int(value) for name, value in given.items() if value is not None}
        return CrossValidation(drawn["folds"], drawn["repeats"], drawn["seed"])
    if options.test:
        spec = first.spec if isinstance(first, Dataset) else first
        return CrossValidation(test=replace(spec, path=locate_data(options.test, Path())))
    file = options.folds_from and locate(options.folds_from, Path())
    return CrossValidation(file=file, test_where=options.test_where, folds_by=options.folds_by)


def _grid(model: str) -> dict[str, Any]:
    """The model's own lists of settings, in the order in which a config gives them."""
    grid: dict[str, Any] = dict(build_method(model, {}).tuning_grid)
    if not is_external(model) and "share_ties" in setting_names(model):
        grid["share_ties"] = True  # So that the order of the bags in the file decides nothing.
    return {name: grid[name] for name in _KEYS_BESIDE_PARAMS if name in grid} | grid


def _candidates(model: str, options: StudyOptions) -> list[Candidate]:
    settings = _grid(model) | ({"impute": options.impute} if options.impute else {})
    axes = [
        [{name: value} for value in (values if isinstance(values, list | tuple) else [values])]
        for name, values in settings.items()
    ]
    return grid_candidates(model, axes, tune=True)


def _with_positive(spec: DataSpec, data: Dataset) -> DataSpec:
    """Record the positive class in the config, unless it was guessed: a rerun must warn of that again."""
    is_guessed = any(finding.code == "positive-guessed" for finding in data.findings)
    if spec.positive or spec.order or spec.path in CATALOGUE or is_guessed:
        return spec
    return replace(spec, positive=data.positive)


def _text(models: Mapping[DataSpec, Sequence[str]], cv: CrossValidation, options: StudyOptions) -> str:
    folder = Workspace().configs
    datasets = [(dataset_key(spec, folder), chosen) for spec, chosen in models.items()]
    experiments = []
    for model in dict.fromkeys(model for chosen in models.values() for model in chosen):
        params = _grid(model)
        keys = {"model": model} | {key: params.pop(key) for key in _KEYS_BESIDE_PARAMS if key in params}
        suited = [dataset for dataset, chosen in datasets if model in chosen]
        keys |= {"params": params} if params else {}
        experiments.append(keys | ({"dataset": suited} if len(suited) < len(datasets) else {}))
    return config_text(
        {
            "dataset": [dataset for dataset, _ in datasets],
            "cv": cv_key(cv, folder),
            "impute": options.impute,
            "metric": options.metric and metric_named(options.metric).name,
            "permutations": int(options.permutations) if options.permutations else None,
            "tune": True,
            "experiments": experiments,
        }
    )
