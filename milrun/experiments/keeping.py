"""Training a model to keep: on all the bags, with its card."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from milrun.core.duplicates import bag_marks, rounded_marks
from milrun.core.errors import UserError
from milrun.core.findings import noted
from milrun.core.patients import patient_marks
from milrun.core.version import library_versions
from milrun.core.vocabulary import PATIENT
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.name_columns import sources_in_names
from milrun.data.schema import Schema
from milrun.methods.base import Method, Training
from milrun.methods.settings import settings_of
from milrun.store.model_card import ModelCard
from milrun.store.records import in_use
from milrun.store.saved_model import SavedModel
from milrun.training.fitting import median_risk
from milrun.training.novelty import FEWEST_BAGS, TrainingRange
from milrun.training.thresholds import Threshold
from milrun.training.tuning import Trained


def keep(
    model: str, trained: Trained, training: Training, schema: Schema, labels: Sequence[Any]
) -> SavedModel:
    """Make a saved model of a fit to all these bags. `model` is the name of its method."""
    card = replace(
        card_of(model, trained.method, schema, training.metric.name),
        data=_counts(training, schema),
        covariates=list(training.view.source.bag_data),
        threshold=trained.rule.score if isinstance(trained.rule, Threshold) else None,
    )
    if trained.method.impute is not None:
        schema = schema.with_options(keep_empty=True)
    return SavedModel(card, schema, trained.scaled, list(labels), trained.rule)


def card_of(model: str, method: Method, schema: Schema, metric: str) -> ModelCard:
    settings = {name: value for name, value in settings_of(method).items() if value is not None}
    return ModelCard(
        model=model,
        task=schema.task,
        metric=metric,
        settings=in_use(settings, method.switched_off),
        versions=library_versions(),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        holds_instances=method.keeps_instances,
    )


def with_references(saved: SavedModel, training: Training) -> SavedModel:
    """Add what new bags are set against: the training bags' range, digests and median risk."""
    summaries = training.view.source.summaries
    training_range = TrainingRange.learn(training.view.under(saved.scaled.scale), training.groups)
    card = saved.card
    if training_range is None:
        text = f"With fewer than {FEWEST_BAGS} training bags, the model cannot tell if a new bag is unusual."
        card = card.adding(noted("no-range-check", text))
    return replace(
        saved,
        card=card,
        training_range=training_range,
        median_risk=median_risk(saved.scaled, training),
        training_marks=np.union1d(bag_marks(summaries), rounded_marks(summaries)),
    )


def with_origin(saved: SavedModel, data: Dataset) -> SavedModel:
    """Add the training data's name and findings, and digests of its bags' and groups' names."""
    where = [condition for condition in data.spec.where if condition not in data.schema.instance_filters]
    origin = {"name": data.name, "where": where, "fingerprint": fingerprint(data)}
    card = replace(saved.card, data=origin | saved.card.data, findings=[*data.findings, *saved.card.findings])
    groups, sources = given_groups(data), likely_sources(data)
    return replace(
        saved,
        card=card,
        id_marks=patient_marks(data.ids),
        group_marks=patient_marks(*groups) if groups else None,
        source_marks=patient_marks(*sources) if sources else None,
    )


def schema_with(fitted: Schema, data: Dataset) -> Schema:
    """The schema of a model that was fitted on this data's arrays. Its classes and any names stay its own."""
    names_differ = data.named_features and set(fitted.feature_names) != set(data.feature_names)
    if len(fitted.feature_names) != data.source.n_features or (fitted.named_features and names_differ):
        raise UserError(f"{data.name} has other features than the estimator was fitted on.")
    features = fitted if fitted.named_features else data.schema
    unused = ("covariates", "keep_empty")
    options = {name: value for name, value in data.schema.options.items() if name not in unused}
    return replace(
        data.schema,
        feature_names=features.feature_names,
        named_features=features.named_features,
        task=fitted.task,
        classes=fitted.classes,
        ordered=fitted.ordered,
        covariates={},
        options=options | dict(fitted.options),
    )


def given_groups(data: Dataset) -> list[list[str]]:
    """The columns that the user gave as each bag's source: its group, and its id if the bags were pooled."""
    return [names for names in (data.groups, data.ids if data.members else None) if names]


def likely_sources(data: Dataset) -> list[list[str]]:
    """The columns that are headed like a patient's id, and any such id within the bags' names."""
    headed = [cells for header, cells in data.bag_columns.items() if header in PATIENT]
    names = [parts[0][0] for parts in data.members] if data.members else data.ids
    return [cells for cells in (*headed, sources_in_names(names)) if any(cells)]


def _counts(training: Training, schema: Schema) -> dict[str, Any]:
    sizes = training.view.sizes
    counts = {"bags": len(sizes), "instances": int(sizes.sum()), "features": len(schema.feature_names)}
    if training.groups is not None:
        counts["groups"] = len(np.unique(training.groups))
    summary = training.target.summary(schema.classes)
    return counts | {name: value for name, value in summary.items() if value is not None}
