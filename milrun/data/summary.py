"""What a data set holds, for a user to check before trusting a result."""

from dataclasses import asdict
from typing import Any

import numpy as np

from milrun.core.arrays import Bools
from milrun.core.bags import COORDS, INSTANCE_LABELS, BagSource
from milrun.core.duplicates import duplicate_sets
from milrun.core.findings import texts
from milrun.core.targets import spread_of
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.name_columns import is_name_column
from milrun.data.schema import Columns


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Describe the data in plain values, ready for JSON. Bags on disk are never held all at once."""
    source, schema, y = dataset.source, dataset.schema, dataset.target.as_y()
    varies, empty_cells = _variation(source)
    duplicates = duplicate_sets(source)
    conflicting = [same for same in duplicates if len(y) and (y[same] != y[same[0]]).any()]
    roles = _roles(dataset)
    used = {
        *roles.values(),
        *dataset.feature_names,
        *(c.name for c in schema.column_roles if c.role != "ignored"),
    }
    return {
        "name": dataset.name,
        "format": dataset.format,
        "task": dataset.task,
        "target": dataset.target_name or None,
        "columns": roles,
        "plain_samples": dataset.plain_samples,
        "bags": len(source),
        "instances": source.n_instances,
        "features": source.n_features,
        "classes": {},
        "positive": None,
        **(dataset.target.summary(dataset.classes) if len(y) else {}),
        "ordered": schema.ordered,
        "targets": {name: _of_target(dataset.for_target(name)) for name in dataset.target_names},
        "covariates": dict(schema.covariates),
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "pooled_from": None if dataset.members is None else sum(map(len, dataset.members)),
        "bag_sizes": spread_of(source.sizes),
        "feature_names": list(dataset.feature_names),
        "constant_features": [dataset.feature_names[k] for k in np.flatnonzero(~varies)],
        "unused_columns": [n for n in dataset.bag_columns if n not in used and not is_name_column(n)],
        "transform": schema.options.get("transform"),
        "neighbours": schema.options.get("neighbours"),
        "matrix": schema.settings.get("matrix"),
        "instance_filters": list(schema.instance_filters),
        "declared": dict(schema.declared),
        "coords": COORDS in source.annotation_names,
        "instance_labels": INSTANCE_LABELS in source.annotation_names,
        "empty_cells": empty_cells,
        "duplicate_bags": [[dataset.ids[k] for k in same] for same in duplicates],
        "conflicting_duplicates": [[dataset.ids[k] for k in same] for same in conflicting],
        "fingerprint": fingerprint(dataset),
        "roles": list(map(asdict, schema.column_roles)),
        "skipped": list(dataset.skipped),
        "notes": list(dataset.notes),
        "warnings": texts(dataset.findings, "warning"),
        "findings": [finding.to_json() for finding in dataset.findings],
    }


def _roles(dataset: Dataset) -> dict[str, str | int]:
    """By role, its column's header. A column with no header goes by its position."""
    columns, roles = dataset.columns or Columns(()), dict[str, str | int](dataset.roles)
    for role, position in columns.roles.items():
        if roles.get(role) in (None, columns.header(position)):
            roles[role] = columns.names[position] or position + 1
    return {role: name for role, name in roles.items() if (role, dataset.task) != ("label", "survival")}


def _of_target(dataset: Dataset) -> dict[str, Any]:
    return {"task": dataset.task, "bags": len(dataset.ids), **dataset.target.summary(dataset.classes)}


def _variation(source: BagSource) -> tuple[Bools, int]:
    """Which features vary, and the number of empty cells. Only bags that have some are read."""
    summaries, empty_cells = source.summaries, 0
    lows, highs = np.fmin.reduce(summaries.lows), np.fmax.reduce(summaries.highs)
    for position in np.flatnonzero(np.isnan(summaries.lows).any(axis=1)).tolist():
        bag = source[position]
        empty_cells += int(np.isnan(bag).sum())
        lows, highs = np.fmin(lows, np.fmin.reduce(bag)), np.fmax(highs, np.fmax.reduce(bag))
    return lows < highs, empty_cells
