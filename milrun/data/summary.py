"""What a data set holds, for a user to check before trusting a result."""

from typing import Any

import numpy as np

from milrun.core.duplicates import duplicate_sets
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    packed, columns = dataset.source.packed(), dataset.columns
    counts = np.bincount(dataset.codes, minlength=len(dataset.classes))
    varies = np.fmin.reduce(packed.instances) < np.fmax.reduce(packed.instances)
    duplicates = duplicate_sets(packed)
    conflicting = [positions for positions in duplicates if len(set(dataset.codes[positions])) > 1]
    return {
        "name": dataset.name,
        "format": dataset.format,
        "columns": {role: columns.names[p] or p + 1 for role, p in columns.roles.items()} if columns else {},
        "plain_samples": dataset.plain_samples,
        "bags": len(packed),
        "instances": len(packed.instances),
        "features": packed.n_features,
        "classes": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        "positive": dataset.positive,
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "bag_sizes": {
            "min": int(packed.sizes.min()),
            "median": float(np.median(packed.sizes)),
            "mean": float(packed.sizes.mean()),
            "max": int(packed.sizes.max()),
        },
        "feature_names": list(dataset.feature_names),
        "constant_features": [dataset.feature_names[k] for k in np.flatnonzero(~varies)],
        "empty_cells": int(np.isnan(packed.instances).sum()),
        "duplicate_bags": [[dataset.ids[k] for k in positions] for positions in duplicates],
        "conflicting_duplicates": [[dataset.ids[k] for k in positions] for positions in conflicting],
        "fingerprint": fingerprint(dataset),
        "notes": list(dataset.notes),
    }
