"""Which of a table's remaining columns become features, and whether their cells will do."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.data.broken_cells import first_broken_cell
from milrun.data.dataset import Dataset
from milrun.data.spec import option
from milrun.data.tables.guards import IDS, TARGETS, other_kinds, refuse_unnamed_bags
from milrun.data.tables.instances import Feature, InstanceTable, Request, listed, quoted
from milrun.data.tables.names import name_key

_RENAME = " To use such a column as a feature, rename it."
_REMEDIES = {
    IDS: _RENAME,
    TARGETS: f"{_RENAME} The instances' own labels can be named with --instance-label.",
}


def choose_features(table: InstanceTable, owners: Ints, request: Request) -> list[int]:
    """The positions in `table.values` of the features, in the training data's order if there is any."""
    if request.like is None:
        chosen = _measurements(table, owners, request)
    else:
        chosen = _matching(table, owners, request, request.like)
    if not chosen:
        raise request.error("no column of numbers is left to be a feature.")
    _refuse_text(table, chosen, request)
    return chosen


def feature_columns(table: InstanceTable, chosen: Iterable[int]) -> tuple[str, ...]:
    """What --drop calls each. A nominal attribute's features share one column."""
    features, headers = [table.features[k] for k in chosen], table.columns.names if table.columns else ()
    return tuple((headers[f.position] if f.one_hot else f.name) or str(f.position + 1) for f in features)


def feature_names(table: InstanceTable, chosen: Iterable[int]) -> tuple[str, ...]:
    features = [table.features[k] for k in chosen]
    if any(feature.name for feature in features):
        return tuple(feature.name or feature.title for feature in features)
    return tuple(f"f{k + 1}" for k in range(len(features)))


def _measurements(table: InstanceTable, owners: Ints, request: Request) -> list[int]:
    """Every column but those of text, ids, other targets or nothing."""
    kinds, left_out = other_kinds(table, owners, request), defaultdict(list)
    for k, kind in kinds.items():
        if (feature := table.features[k]).name or kind != "empty":
            if kind != TARGETS:
                refuse_unnamed_bags(table, k, request)
            left_out[kind].append(table.title(feature))
    chosen = [k for k in range(len(table.features)) if k not in kinds]
    named = any(feature.name for feature in table.features)
    if named and (unnamed := [table.features[k].title for k in chosen if not table.features[k].name]):
        request.caution(f"Used as features, though they have no header: {listed(unnamed)}.")
    for kind, titles in left_out.items():
        request.caution(f"Left out, as {kind}: {listed(dict.fromkeys(titles), 20)}.{_REMEDIES.get(kind, '')}")
    return chosen


def _matching(table: InstanceTable, owners: Ints, request: Request, like: Dataset) -> list[int]:
    named = any(feature.name for feature in table.features)
    exact = {feature.name or feature.title: k for k, feature in enumerate(table.features) if named}
    wanted = set(like.feature_names)
    loose = {name_key(name): k for name, k in exact.items() if name not in wanted}
    found = [exact.get(name, loose.get(name_key(name))) for name in like.feature_names]
    chosen = [k for k in found if k is not None]
    if len(set(chosen)) == len(found):
        extra = [k for k in sorted(set(range(len(table.features))) - set(chosen)) if table.features[k].name]
        for k in extra:
            refuse_unnamed_bags(table, k, request)
        if extra:
            titles = listed(table.features[k].title for k in extra)
            request.note(f"Left out, as not among the features of {like.name}: {titles}.")
        return chosen
    if exact and like.named_features:
        missing = [f"'{name}'" for name, k in zip(like.feature_names, found, strict=True) if k is None]
        remedy = "train the model again" if request.is_for_trained_model else "leave them out of both"
        raise request.error(
            f"it lacks features that {like.name} has: {listed(missing)}. Add them, or {remedy} "
            f"with {option('drop', 'COLUMN')}. Its own are {listed(exact)}."
        )
    return _by_position(table, owners, request, like)


def _by_position(table: InstanceTable, owners: Ints, request: Request, like: Dataset) -> list[int]:
    width = len(like.feature_names)
    if table.sparse:
        surplus = len(table.features) - width
        if surplus > 0:
            request.caution(f"Left out, as beyond the {width} features of {like.name}: {surplus} more.")
        table.values = np.pad(table.values, [(0, 0), (0, max(0, -surplus))])
        table.features += [Feature("", position) for position in range(len(table.features), width)]
        return list(range(width))
    chosen = _measurements(table, owners, request)
    if len(chosen) != width:
        raise request.error(
            f"it has {len(chosen)} features, but {like.name} has {width}. Name the columns that are not "
            f"features with --bag, --label or {option('drop', 'COLUMN')}."
        )
    if like.named_features or any(feature.name for feature in table.features):
        request.caution(f"Features are matched to those of {like.name} by position, as only one has names.")
    return chosen


def _refuse_text(table: InstanceTable, chosen: list[int], request: Request) -> None:
    features = [table.features[k] for k in chosen]
    if mistyped := [(f.first_text, f) for f in features if f.first_text]:
        (instance, text), feature = min(mistyped, key=lambda found: found[0][0])
        mark = "comma" if "," in text else "point"
        has_mark = re.fullmatch(r"[-+]?[\d.,]*[.,]\d+", text)
        raise request.error(
            f"{quoted(text)} is not a number. Mend the cell, or {_leaving_out(request)} with "
            f"{option('drop', feature.name or feature.position + 1)}."
            + (f" If the file's decimal mark is a {mark}, use --decimal {mark}." if has_mark else ""),
            f"{table.place(instance)}, {feature.title}",
        )


def _leaving_out(request: Request) -> str:
    return "train the model again" if request.is_for_trained_model else "leave the column out"


def check_cells(
    values: Floats, rows: Ints, features: list[Feature], table: InstanceTable, request: Request
) -> None:
    """`values` holds these features of these rows of the table."""
    if broken := first_broken_cell(values, request.spec.keep_empty, request.is_for_trained_model):
        instance, k, problem = broken
        column = features[k].name or features[k].position + 1
        raise request.error(
            f"{problem}, or {_leaving_out(request)} with --drop {column!r}.",
            f"{table.place(rows[instance])}, {features[k].title}",
        )
    if request.spec.keep_empty and (empty := np.isnan(values).sum()):
        request.note(f"Empty cells, to be filled from the training bags: {empty:,}.")
