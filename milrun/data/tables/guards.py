"""Telling measurements from the columns that must never be learnt from: text, ids and other targets."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.core.errors import UserError
from milrun.data.readers.numbers import is_number
from milrun.data.spec import option
from milrun.data.tables.cells import value_of_each
from milrun.data.tables.instances import Feature, InstanceTable, Request, encode
from milrun.data.tables.names import (
    is_event_name,
    is_id_name,
    is_label_name,
    is_level_name,
    is_time_name,
    may_name_bags,
    name_key,
)

IDS = "ids or row numbers"
TARGETS = "other labels or outcomes"
_QUANTITY = re.compile(r"[^\w\s]?\s?[-+]?\d+([.,]\d+)*\s?([^\d\s_-]{0,8}|-)")
_FEWEST_NAMES = 6  # Fewer values are categories.
_MOST_INSTANCE_CLASSES = 20


def other_kinds(table: InstanceTable, owners: Ints, request: Request) -> dict[int, str]:
    """What each of the table's features is, if it is no measurement."""
    named = any(feature.name for feature in table.features)
    nominal_ids = _nominal_ids(table, owners)
    targets = _other_targets(table, owners, request) if named else set()
    kinds = {}
    for k, feature in enumerate(table.features):
        if feature.one_hot:
            kind = IDS if feature.position in nominal_ids else None
        else:
            kind = _other_kind(feature, table.values[:, k], owners, named)
        if kind := kind or (TARGETS if k in targets else None):
            kinds[k] = kind
    return kinds


def needs_values(name: str) -> bool:
    """Whether a column under this header may turn out to be no measurement."""
    return any(test(name) for test in (is_id_name, is_level_name, is_label_name, is_time_name, is_event_name))


def refuse_unnamed_bags(table: InstanceTable, k: int, request: Request) -> None:
    """Rows that share a name are probably a bag, so they are not quietly read as plain samples."""
    feature = table.features[k]
    if "bag" in table.texts:
        return
    cells = table.others.get(feature.name, table.values[:, k])
    if request.expects_bags and (cells == cells[0]).all():  # Such as the patient of one new bag.
        return
    if table.columns and feature.one_hot:
        name = table.columns.names[feature.position]
        if name in table.others and looks_like_bag_names(table.others[name], table.texts.get("label")):
            raise unnamed_bags(table.title(feature), name, request)
        return
    numbers = table.values[~np.isnan(table.values[:, k]), k]
    if feature.repeats or (may_name_bags(feature.name) and len(np.unique(numbers)) < len(numbers)):
        raise unnamed_bags(feature.title, feature.name or feature.position + 1, request)


def unnamed_bags(title: str, column: str | int, request: Request) -> UserError:
    return request.error(
        f"no column is headed 'bag', but {title} looks like the names of bags. If it is, say so "
        f"with {option('bag', column)}. If each row is a sample of its own, use {option('drop', column)}."
    )


def looks_like_bag_names(cells: NDArray[Any], labels: Sequence[str] | None) -> bool:
    """Whatever their header: many values that repeat, each with one label or in one run of rows."""
    names, codes = encode(cells.tolist())
    if not _FEWEST_NAMES <= len(names) < len(cells):
        return False
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == len(names)
    return in_runs or (labels is not None and value_of_each(codes, encode(labels)[1]) is not None)


def _other_kind(feature: Feature, column: Floats, owners: Ints, named: bool) -> str | None:
    if np.isnan(column[0]) and np.isnan(column).all():
        if feature.first_text is None:
            return "empty" if named else None
        # "1.5 mg" is a measurement to mend, which must not vanish as if it were a comment.
        text = feature.first_text[1]
        is_quantity = _QUANTITY.fullmatch(text) or is_number(text)
        return None if is_quantity and not is_id_name(feature.name) else "text"
    saved_index = named and not feature.name and feature.position == 0
    if saved_index or is_id_name(feature.name) or (is_level_name(feature.name) and _is_index(column, owners)):
        return None if (column % 1 > 0).any() else IDS
    return None


def _is_index(column: Floats, owners: Ints) -> bool:
    """Whether it tells apart all the rows, or all the bags, or counts each bag's rows."""
    of_bag = value_of_each(owners, column)
    distinct = column if of_bag is None else of_bag
    order = np.lexsort((column, owners))
    steps = np.diff(column[order])[np.diff(owners[order]) == 0]
    return len(np.unique(distinct)) == len(distinct) or (len(steps) > 0 and bool((steps == 1).all()))


def _nominal_ids(table: InstanceTable, owners: Ints) -> set[int]:
    """The nominal columns that name rows, bags or patients. One-hot, they give away labels."""
    found = set()
    for position in table.columns.nominal if table.columns else ():
        cells = table.others.get(table.columns.header(position)) if table.columns else None
        if cells is None or value_of_each(owners, cells) is None:
            continue
        unique = len(set(cells)) == len(cells) >= 2 * _FEWEST_NAMES
        if unique or looks_like_bag_names(cells, table.texts.get("label")):
            found.add(position)
    return found


def _other_targets(table: InstanceTable, owners: Ints, request: Request) -> set[int]:
    """Features that are named like a label, or like the time and event of survival, and hold such values."""
    if not request.uses_labels and "label" not in table.texts:
        return set()
    headers = [
        table.columns.names[f.position] if table.columns and f.one_hot else f.name for f in table.features
    ]
    found, times, events = set(), set(), set()
    for k, header in enumerate(headers):
        if name_key(header) in request.joined and value_of_each(owners, table.values[:, k]) is not None:
            found.add(k)
        if not (is_label_name(header) or is_time_name(header) or is_event_name(header)):
            continue
        column = table.values[:, k]
        of_bag, distinct = value_of_each(owners, column) is not None, np.unique(column)
        if is_label_name(header):
            if of_bag or (len(distinct) <= _MOST_INSTANCE_CLASSES and not (distinct % 1 > 0).any()):
                found.add(k)
        elif of_bag and is_event_name(header) and np.isfinite(distinct).sum() <= 2:
            events.add(k)
        elif of_bag and is_time_name(header):
            times.add(k)
    # Alone, a column named time or status may well be a measurement.
    elsewhere = [*map(table.header, table.texts), *table.others]
    has_time = times or request.spec.time is not None or any(map(is_time_name, elsewhere))
    has_event = events or request.spec.time is not None or any(map(is_event_name, elsewhere))
    return found | times | events if has_time and has_event else found
