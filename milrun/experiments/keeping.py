"""Training a model to keep: on all the bags, with its card."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from milrun.core.duplicates import bag_marks
from milrun.core.targets import Survival
from milrun.core.tasks import Task
from milrun.core.version import library_versions
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.spec import DataSpec
from milrun.experiments.assessment import assessed, require_two_classes
from milrun.methods.base import Method, Training
from milrun.methods.settings import settings_of
from milrun.store.model_card import ModelCard
from milrun.store.records import in_use
from milrun.store.saved_model import SavedModel, Schema
from milrun.training.fitting import median_risk
from milrun.training.novelty import TrainingRange
from milrun.training.thresholds import Threshold
from milrun.training.tuning import train

# What new bags are read with. Filters, label tables and silenced warnings belong to the training data alone.
COLUMN_OPTIONS = (
    "bag",
    "label",
    "group",
    "drop",
    "pool",
    "coords",
    "instance_label",
    "time",
    "event",
    "censored",
)
# These too, but only for a file with the same ending.
FILE_OPTIONS = ("encoding", "sheet", "decimal", "header")


def keep(
    model: str,
    methods: Sequence[Method],
    training: Training,
    schema: Schema,
    *,
    references: bool = True,
    assess: bool = False,
    sensitivity: float | None = None,
) -> SavedModel:
    """Tune among `methods`, and fit the choice on all the bags.

    `references` adds what new bags are set against: the training bags' range, marks and median risk.
    `assess` adds held-out scores, a probability, and a threshold for `sensitivity`, for five more fits.
    """
    require_two_classes(sensitivity, training)
    trained = train(methods, training)
    card = replace(
        card_of(model, trained.method, training.target.task, training.metric.name),
        data=_counts(training, schema),
        threshold=trained.rule.score if isinstance(trained.rule, Threshold) else None,
    )
    saved = SavedModel(card, schema, trained.scaled, trained.rule)
    if references:
        summaries = training.view.under(trained.scaled.scale).summaries
        training_range = TrainingRange.learn(summaries, training.groups)
        saved = replace(
            saved,
            training_range=training_range,
            median_risk=median_risk(saved.scaled, training),
            training_marks=np.sort(bag_marks(training.view.source.summaries)),
        )
    return assessed(saved, trained.method, methods, training, sensitivity) if assess else saved


def card_of(model: str, method: Method, task: Task, metric: str) -> ModelCard:
    settings = {name: value for name, value in settings_of(method).items() if value is not None}
    return ModelCard(
        model=model,
        task=task,
        metric=metric,
        settings=in_use(settings, method.switched_off),
        versions=library_versions(),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        holds_instances=method.keeps_instances,
    )


def with_origin(saved: SavedModel, data: Dataset, warnings: Sequence[str]) -> SavedModel:
    card = saved.card
    origin = {"name": data.name, "fingerprint": fingerprint(data)}
    notes, warnings = [*data.skipped, *card.notes], [*warnings, *card.warnings]
    return replace(saved, card=replace(card, data=origin | card.data, notes=notes, warnings=warnings))


def schema_of(data: Dataset, spec: DataSpec) -> Schema:
    given = {name: getattr(spec, name) for name in (*COLUMN_OPTIONS, *FILE_OPTIONS)}
    if data.task == "survival":  # It then says how the event is coded.
        given["positive"] = spec.positive
    reading = {name: value for name, value in given.items() if value not in (None, ())}
    labels = replace(data, codes=np.arange(len(data.classes))).labels.tolist() if data.classes else []
    return Schema(
        data.feature_names,
        data.named_features,
        data.classes,
        labels,
        data.columns,
        reading,
        _ending(spec),
        data.plain_samples,
    )


def reading_of(schema: Schema, given: DataSpec) -> DataSpec:
    """How to read new bags: as the training data was read, but for the options that are given."""
    names: tuple[str, ...] = (
        COLUMN_OPTIONS + FILE_OPTIONS if _ending(given) == schema.ending else COLUMN_OPTIONS
    )
    if given.event is not None or given.censored is not None:
        names = tuple(name for name in names if name not in ("event", "censored"))
    unset = [
        name for name in (*names, "positive") if name in schema.reading and getattr(given, name) in (None, ())
    ]
    return replace(given, **{name: schema.reading[name] for name in unset})


def _ending(spec: DataSpec) -> str:
    return Path(spec.path).suffix.lower()


def _counts(training: Training, schema: Schema) -> dict[str, Any]:
    target, sizes = training.target, training.view.sizes
    counts: dict[str, Any] = {
        "bags": len(sizes),
        "instances": int(sizes.sum()),
        "features": len(schema.feature_names),
    }
    if training.groups is not None:
        counts["groups"] = len(np.unique(training.groups))
    if schema.classes:
        per_class = np.bincount(training.labels, minlength=len(schema.classes)).tolist()
        counts["classes"] = dict(zip(schema.classes, per_class, strict=True))
    if len(schema.classes) == 2:
        counts["positive"] = schema.classes[1]
    if isinstance(target, Survival):
        counts["events"] = int(target.events.sum())
    return counts
