"""What `train` and `predict --train` share: their options, and the way from those to a fitted model."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from milrun.cli.options import Command, read_with_notes, spec_from
from milrun.core.progress import note
from milrun.core.tasks import ALL_METRIC_NAMES

if TYPE_CHECKING:
    from milrun.core.resources import Resources
    from milrun.data.dataset import Dataset
    from milrun.data.spec import DataSpec
    from milrun.methods.base import Method
    from milrun.store.saved_model import SavedModel

TRAINING_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "params": click.option(
        "--param", "params", multiple=True, metavar="KEY=VALUE", help="A setting: `milrun list MODEL`."
    ),
    "distance": click.option("--distance", help="Short for --param distance=..."),
    "scaling": click.option("--scaling", help="Short for --param scaling=..."),
    "tune": click.option(
        "--tune", is_flag=True, help="Choose the other settings by cross-validation on the training bags."
    ),
    "metric": click.option(
        "--metric",
        type=click.Choice(ALL_METRIC_NAMES, case_sensitive=False),
        metavar="NAME",
        help=f"What tuning and the threshold aim at: {', '.join(ALL_METRIC_NAMES)}.",
    ),
}


def training_options(command: Command) -> Command:
    for add_option in reversed(TRAINING_OPTIONS.values()):
        command = add_option(command)
    return command


class Lesson(NamedTuple):
    """A model's candidate settings, and the bags that it is to learn from."""

    model: str
    methods: list[Method]
    spec: DataSpec
    data: Dataset
    metric: str | None


def methods_from(typed: str, options: Mapping[str, Any]) -> tuple[str, list[Method]]:
    from milrun.experiments.candidates import candidate_methods, parse_params
    from milrun.experiments.config.parsing import model_name
    from milrun.methods.external import search_in

    search_in(Path())
    model = model_name(typed)
    flags = {name: options[name] for name in ("distance", "scaling", "impute")}
    methods = candidate_methods(model, parse_params(model, options["params"], flags), options["tune"])
    methods[0].require_libraries()
    return model, methods


def read_lesson(
    path: str, model: str, methods: list[Method], options: Mapping[str, Any], cores: int
) -> Lesson:
    """Everything that can be refused is, before any work."""
    from milrun.core.metrics import metric_for
    from milrun.core.resources import require_memory
    from milrun.experiments.estimates import memory_needed
    from milrun.methods.registry import require_task, takes

    spec = spec_from(path, {**options, "impute": methods[0].impute})
    data = read_with_notes(spec, may_lack_bags=True, cores=cores)
    if data.task_guessed and not takes(model, data.task):
        known, data = data.warnings, data.as_classes()
        for warning in set(data.warnings) - set(known):
            note(f"Warning: {warning}")
    require_task(model, data.task)
    metric_for(data.task, options["metric"])
    require_memory(memory_needed(data.source, methods), f"Training {model} on {len(data.ids):,} bags")
    return Lesson(model, methods, spec, data, options["metric"])


def learn(
    lesson: Lesson, resources: Resources, *, assess: bool = False, sensitivity: float | None = None
) -> SavedModel:
    from threadpoolctl import threadpool_limits

    from milrun.core.cache import Cache
    from milrun.core.workspace import Workspace
    from milrun.distances.pool import Pool
    from milrun.experiments.execution.matrices import MatrixMaker
    from milrun.experiments.keeping import keep, schema_of
    from milrun.methods.base import Training

    data, cache = lesson.data, Cache(Workspace().cache)
    view = Pool(data.source, resources, MatrixMaker(cache, resources.cores)).view()
    training = Training(view, data.target, data.group_codes, lesson.metric)
    # A user's model may print. One BLAS thread, as in a sweep, so that sums round alike.
    with redirect_stdout(sys.stderr), threadpool_limits(1):
        saved = keep(
            lesson.model,
            lesson.methods,
            training,
            schema_of(data, lesson.spec),
            assess=assess,
            sensitivity=sensitivity,
        )
    cache.trim()
    settings = ", ".join(f"{name}={value}" for name, value in saved.card.settings.items())
    how = f", chosen from {len(lesson.methods)} settings" if len(lesson.methods) > 1 else ""
    note(f"Trained {lesson.model} on {len(data.ids):,} bags ({settings}{how}).")
    return saved
