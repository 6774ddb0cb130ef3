"""Training a model to keep: on all the bags, with its card."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from milrun.core.duplicates import bag_marks, rounded_marks
from milrun.core.errors import UserError
from milrun.core.findings import noted
from milrun.core.version import library_versions
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.schema import Schema
from milrun.experiments.training_overlap import with_name_marks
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
    """Start a card with what is known before any bag is seen."""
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


def with_training_profile(saved: SavedModel, training: Training) -> SavedModel:
    """Add what new bags are compared with: the training bags' range, digests and median risk."""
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
    return with_name_marks(replace(saved, card=card), data)


def schema_with(fitted: Schema, data: Dataset) -> Schema:
    """Add how this data was read to the schema of a model that was fitted on its arrays.

    The model keeps its classes, and any feature names that it learnt from DataFrames.
    """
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


def _counts(training: Training, schema: Schema) -> dict[str, Any]:
    sizes = training.view.sizes
    counts = {"bags": len(sizes), "instances": int(sizes.sum()), "features": len(schema.feature_names)}
    if training.groups is not None:
        counts["groups"] = len(np.unique(training.groups))
    summary = training.target.summary(schema.classes)
    return counts | {name: value for name, value in summary.items() if value is not None}
