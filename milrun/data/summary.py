"""What a data set holds, for a user to check before trusting a result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.core.bags import COORDS, INSTANCE_LABELS, BagSource
from milrun.core.duplicates import duplicate_sets
from milrun.core.targets import Numbers, Survival
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.tables.prefixes import NAME_PREFIX


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON. Bags on disk are never held all at once."""
    source, y = dataset.source, dataset.target.as_y()
    counts = np.bincount(dataset.codes, minlength=len(dataset.classes))
    varies, empty_cells = _variation(source)
    duplicates = duplicate_sets(source)
    conflicting = [same for same in duplicates if len(y) and (y[same] != y[same[0]]).any()]
    roles = _roles(dataset)
    used = {*roles.values(), *dataset.feature_names, NAME_PREFIX}
    return {
        "name": dataset.name,
        "format": dataset.format,
        "task": dataset.task,
        "columns": roles,
        "plain_samples": dataset.plain_samples,
        "bags": len(source),
        "instances": source.n_instances,
        "features": source.n_features,
        "classes": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        "positive": dataset.positive,
        **_measured(dataset.measured),
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "pooled_from": None if dataset.members is None else sum(map(len, dataset.members)),
        "bag_sizes": _spread(source.sizes),
        "feature_names": list(dataset.feature_names),
        "constant_features": [dataset.feature_names[k] for k in np.flatnonzero(~varies)],
        "unused_columns": [name for name in dataset.bag_columns if name not in used],
        "coords": COORDS in source.annotation_names,
        "instance_labels": INSTANCE_LABELS in source.annotation_names,
        "empty_cells": empty_cells,
        "duplicate_bags": [[dataset.ids[k] for k in same] for same in duplicates],
        "conflicting_duplicates": [[dataset.ids[k] for k in same] for same in conflicting],
        "fingerprint": fingerprint(dataset),
        "skipped": list(dataset.skipped),
        "notes": list(dataset.notes),
    }


def _roles(dataset: Dataset) -> dict[str, str | int]:
    """A column with no header goes by its position."""
    columns = dataset.columns
    own = {role: columns.names[p] or p + 1 for role, p in columns.roles.items()} if columns else {}
    roles = {**dataset.roles, **own}
    return {role: name for role, name in roles.items() if (role, dataset.task) != ("label", "survival")}


def _measured(target: Numbers | Survival | None) -> dict[str, Any]:
    if isinstance(target, Survival):
        events = int(target.events.sum())
        return {"times": _spread(target.times), "events": events, "censored": len(target) - events}
    return {} if target is None else {"labels": _spread(target.values)}


def _spread(values: NDArray[Any]) -> dict[str, float]:
    return {
        "min": values.min().item(),
        "median": float(np.median(values)),
        "mean": float(values.mean()),
        "max": values.max().item(),
    }


def _variation(source: BagSource) -> tuple[Bools, int]:
    """Which features vary, and the number of empty cells. Only bags that have some are read."""
    summaries, empty_cells = source.summaries, 0
    lows, highs = np.fmin.reduce(summaries.lows), np.fmax.reduce(summaries.highs)
    for position in np.flatnonzero(np.isnan(summaries.lows).any(axis=1)).tolist():
        bag = source[position]
        empty_cells += int(np.isnan(bag).sum())
        lows, highs = np.fmin(lows, np.fmin.reduce(bag)), np.fmax(highs, np.fmax.reduce(bag))
    return lows < highs, empty_cells
