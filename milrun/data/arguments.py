"""From a Python caller's arguments to a spec: a path, a table in memory, or a Dataset to be read again."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from milrun.core.errors import UserError, suggest
from milrun.data.dataset import Dataset
from milrun.data.schema import Schema
from milrun.data.spec import OPTIONS, DataSpec, spec_from_json

InMemory = dict[str, Any]  # The DataFrames and the AnnData that names in a spec stand for.


def spec_of(data: Any, options: Mapping[str, Any]) -> tuple[DataSpec, InMemory]:
    """Make the spec of these arguments, in which each object in memory has a name."""
    if unknown := [name for name in options if name not in OPTIONS]:
        raise TypeError(f"There is no reading option '{unknown[0]}'. {suggest(unknown[0], OPTIONS)}")
    in_memory = {}

    def name_of(given: Any, name: str) -> str:
        if isinstance(given, str | os.PathLike):
            return os.fspath(given)
        is_frame = hasattr(given, "iloc") and hasattr(given, "columns")
        if not is_frame and not (given is data and hasattr(given, "obs_names")):
            raise UserError(f"{name.capitalize()} must be a path or a DataFrame, not {type(given).__name__}.")
        in_memory[name] = given
        return name

    given = options.get("labels")
    tables = given if isinstance(given, list | tuple) else [] if given is None else [given]
    names = ["the label table"] if len(tables) == 1 else [f"label table {k + 1}" for k in range(len(tables))]
    labels = [name_of(table, name) for table, name in zip(tables, names, strict=True)]
    path = data.spec.path if isinstance(data, Dataset) else name_of(data, "the data")
    return spec_from_json({**options, "path": path, "labels": labels}), in_memory


def is_read_like(data: Dataset, schema: Schema) -> bool:
    """Whether a data set has the features, classes and covariates that the schema would give it."""
    if data.provenance is not None:
        same_scale = len({data.schema.value_scale, schema.value_scale} - {None}) < 2
        same_choices = _shaping_choices(data.schema) == _shaping_choices(schema)
        return same_choices and same_scale and not data.target_names
    # It cannot be read again, so only its shape can be checked.
    same_features = data.source.n_features == len(schema.feature_names)
    if data.named_features and schema.named_features:
        same_features = data.feature_names == schema.feature_names
    same_target = not len(data.target) or (data.task, data.classes) == (schema.task, schema.classes)
    return same_features and same_target and schema.covariates.keys() <= data.source.bag_data.keys()


def spec_for_rereading(
    data: Dataset, added: DataSpec, in_memory: InMemory, like: Schema | None
) -> tuple[DataSpec, InMemory]:
    """The spec that a data set was read with, and the `added` options. A schema overrules some of its own."""
    if data.provenance is None:
        how = "with these options" if like is None else "as the model's training data was"
        raise UserError(f"{data.name} cannot be read again {how}. Give its file or its table instead.")
    spec = data.spec
    if like is not None:
        spec = spec.without(["transform", "neighbours", "matrix", "compensate"])
        spec = spec.without(["positive"]) if like.classes else spec
    return replace(spec, **added.given), {**data.provenance.in_memory, **in_memory}


def same_bags(read: Dataset, before: Dataset) -> Dataset:
    """Of a data set that was read again, keep only the bags that had been taken from it."""
    if before.provenance is None or before.provenance.is_whole:
        return read
    positions = {name: position for position, name in enumerate(read.ids)}
    if not (kept := [positions[name] for name in before.ids if name in positions]):
        raise UserError(
            f"{before.name} is a part of its file, which now gives other bags. Give the file itself."
        )
    return read.take(np.array(kept))


def _shaping_choices(schema: Schema) -> tuple[object, ...]:
    """The parts of a schema that decide what bags and targets come of a file."""
    features = schema.feature_names, schema.options.get("transform"), schema.instance_filters, schema.declared
    target = schema.task, schema.classes, schema.merged, schema.ordered
    return features, target, schema.covariates, schema.pool is None
