"""Which columns are features. Text, names and other targets are not, unless --features says so."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.vocabulary import EVENT, ID, INDEX_LEVEL, LABEL, LIKELY_LABEL, METADATA, OUTCOME, TIME
from milrun.data.apply.feature_matching import is_saved_index, may_be_feature
from milrun.data.apply.feature_values import Pick
from milrun.data.apply.gathering import Gathered
from milrun.data.apply.guards import FEWEST_NAMES, looks_like_bag_names, refuse_unnamed_bags, structures_hint
from milrun.data.cells import value_of_each
from milrun.data.headers import split_list
from milrun.data.infer.file_roles import is_last_attribute, no_such_column, note_if_ambiguous
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.numbers import MISSING, is_number
from milrun.data.read.reading import listed
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.spec import DataSpec, option

# Why a column is left out. Each completes "Left out, as".
_TEXT, _EMPTY, _IDS, _TARGETS = "text", "empty", "ids or row numbers", "other labels or outcomes"

_QUANTITY = re.compile(r"[^\w\s]?\s?[-+]?\d+([.,]\d+)*\s?([^\d\s_-]{0,8}|-)")
_MOST_INSTANCE_CLASSES = 20
_MOST_LEVELS = 1000


@dataclass(frozen=True)
class FeatureChoice:
    levels: Mapping[int, tuple[str, ...]]  # By position, each chosen column, with any categories that it has.
    left_out: Mapping[int, str]  # By position, why a column that might have been a feature is none.

    @cached_property
    def picks(self) -> list[Pick]:
        return [
            Pick(position, level) for position, levels in self.levels.items() for level in levels or [None]
        ]


def infer_features(
    data: Gathered, others: Collection[str], spec: DataSpec, journal: Journal
) -> FeatureChoice:
    """Choose among the columns that have no role. `others` are the headers of the covariates and targets."""
    table, columns, origins = data.table, data.columns, data.bags.origins
    # A column of a label table may have a copy in the data, which is no feature either.
    in_use = {name_key(origins[h].name) for h in (*data.bags.headers_in_use, *others) if h in origins}
    taken = {o.position for o in origins.values() if o.position is not None and name_key(o.name) in in_use}
    used = {*columns.roles.values(), *taken}
    if spec.features:
        choice = FeatureChoice(_named_features(data, used, spec, journal), {})
    else:
        free = [c for c in table.columns if c.position not in used and c.position not in columns.dropped]
        free = [c for c in free if may_be_feature(c) or _is_overruled_label(table, c, spec)]
        left_out = _no_measurements(data, free, in_use, spec)
        choice = FeatureChoice({c.position: c.levels for c in free if c.position not in left_out}, left_out)
    if data.bags.id_column is None:
        outcomes = (position for position, why in choice.left_out.items() if why == _TARGETS)
        refuse_unnamed_bags(table, columns, {*used, *outcomes, *choice.levels})
        text = "There is no bag column, so each row is a sample of its own."
        journal.note("plain-samples", text + structures_hint(table))
    if not choice.levels:
        remedy = "To learn from categories, name their columns with --features."
        raise table.error(f"no column of numbers is left to be a feature.{structures_hint(table)} {remedy}")
    _report(table, choice, journal)
    return choice


def _named_features(
    data: Gathered, used: set[int], spec: DataSpec, journal: Journal
) -> dict[int, tuple[str, ...]]:
    table, headers, chosen = data.table, data.instances.headers, set()
    for entry in split_list(spec.features, headers):
        note_if_ambiguous(entry, "features", table, headers, journal)
        named, matched, unknown = headers.select([entry])
        if unknown and data.bags.find(entry):
            remedy = f"To learn from it, use {option('covariates', entry)}."
            raise table.error(f"column '{entry}' describes whole bags, so it is no feature. {remedy}")
        if unknown:
            raise no_such_column(entry, "features", table, ())
        if both := used.intersection(named):
            title = table.columns[min(both)].title
            raise table.error(f"{title} has another role, so it cannot be a feature too.")
        matched = [p for p in matched if p not in used and p not in data.columns.dropped]
        # A pattern reaches what the format sets aside only if it would otherwise match nothing.
        chosen |= {*named, *([p for p in matched if may_be_feature(table.columns[p])] or matched)}
    return {position: _levels(data.instances, table.columns[position]) for position in sorted(chosen)}


def _levels(instances: InstanceRows, column: RawColumn) -> tuple[str, ...]:
    """The categories of a column that is mostly text. A little text among numbers is a slip to be mended."""
    if column.levels or column.kind == "number":
        return column.levels
    cells = instances.text(column.position)[slice(None) if instances.kept is None else instances.kept]
    counts = Counter(cell for cell in cells if cell not in MISSING)
    if 2 * sum(count for cell, count in counts.items() if is_number(cell)) >= counts.total():
        return ()
    if len(counts) > _MOST_LEVELS:
        raise instances.table.error(
            f"{column.title} has {len(counts):,} different texts, and at most {_MOST_LEVELS:,} categories "
            "can be one-hot encoded. Leave it out of --features."
        )
    return tuple(sorted(counts))


def _is_overruled_label(table: RawTable, column: RawColumn, spec: DataSpec) -> bool:
    """A format's last column is its label, but an ordinary one once the target is known to be elsewhere."""
    is_category = (
        bool(column.levels) and table.format != "relational ARFF" and column.name not in LIKELY_LABEL
    )
    return column.hint == "label" and not spec.targets and (is_last_attribute(column) or is_category)


def _no_measurements(
    data: Gathered, free: list[RawColumn], in_use: set[str], spec: DataSpec
) -> dict[int, str]:
    """By position, why a column is no measurement. What the format calls one is one, whatever its header."""
    named, doubtful = any(column.name for column in free), [c for c in free if c.hint != "feature"]
    why = {column.position: _why_no_measurement(data, column, named) for column in doubtful}
    has_target = data.may_have_target or spec.targets
    targets = _other_targets(data, [c for c in doubtful if not why[c.position]], in_use) if has_target else ()
    return {position: reason or _TARGETS for position, reason in why.items() if reason or position in targets}


def _why_no_measurement(data: Gathered, column: RawColumn, among_names: bool) -> str | None:
    table, position, owners = data.table, column.position, data.instances.owners
    if column.name in METADATA:
        return _IDS
    if column.levels:  # One-hot, the names of rows, bags or patients would give the labels away.
        cells, label = table.text(position), data.columns.label
        are_unique = len(set(cells)) == len(cells) >= 2 * FEWEST_NAMES
        are_names = are_unique or looks_like_bag_names(cells, None if label is None else table.text(label))
        return _IDS if column.name in ID or (are_names and value_of_each(owners, cells) is not None) else None
    if column.kind == "text" and (stray := table.first_text(position)):
        # "1.5 mg" is a measurement to mend, which must not vanish as if it were a comment.
        is_quantity = _QUANTITY.fullmatch(stray[1]) or is_number(stray[1])
        return None if is_quantity and column.name not in ID else _TEXT
    if is_saved_index(column, among_names) or column.name in ID or column.name in INDEX_LEVEL:
        values = table.numbers([position])[:, 0]
        if not (values % 1 > 0).any() and (column.name not in INDEX_LEVEL or _is_index(values, owners)):
            return _IDS
    return _EMPTY if among_names and not data.instances.on_disk and _is_empty(table, position) else None


def _is_empty(table: RawTable, position: int) -> bool:
    """Whether a column has only gaps. Its first cell usually settles that."""
    starts_with_gap = np.isnan(table.numbers([position], np.zeros(1, np.intp))).all()
    return bool(
        starts_with_gap and not table.first_text(position) and np.isnan(table.numbers([position])).all()
    )


def _is_index(values: Floats, owners: Ints) -> bool:
    """Whether a column tells apart all the rows, or all the bags, or counts each bag's rows."""
    of_bags = value_of_each(owners, values)
    distinct = values if of_bags is None else of_bags
    order = np.lexsort((values, owners))
    steps = np.diff(values[order])[np.diff(owners[order]) == 0]
    return len(np.unique(distinct)) == len(distinct) or (len(steps) > 0 and bool((steps == 1).all()))


def _other_targets(data: Gathered, free: list[RawColumn], in_use: set[str]) -> set[int]:
    """The columns that are headed like a label, a time or an event, and hold such values."""
    table, found, times, events = data.table, set(), set(), set()
    for column in (column for column in free if column.name in OUTCOME or name_key(column.name) in in_use):
        values = table.text(column.position) if column.levels else table.numbers([column.position])[:, 0]
        distinct = [] if column.levels else np.unique(values[~np.isnan(values)]).tolist()
        of_bags = value_of_each(data.instances.owners, values) is not None
        are_classes = len(distinct) <= _MOST_INSTANCE_CLASSES and not any(value % 1 for value in distinct)
        is_copy = of_bags and name_key(column.name) in in_use
        if is_copy or (column.name in LABEL and (of_bags or are_classes)):
            found.add(column.position)
        elif of_bags and column.name in EVENT and len(distinct) <= 2:
            events.add(column.position)
        elif of_bags and column.name in TIME:
            times.add(column.position)
    # Alone, a column headed time or status may well be a measurement.
    candidates, is_survival = {column.position for column in free}, "time" in data.bags.roles
    others = [c.name for c in table.columns if c.position not in candidates and c.hint != "feature"]
    has_time = times or is_survival or any(name in TIME for name in others)
    has_event = events or is_survival or any(name in EVENT for name in others)
    return found | times | events if has_time and has_event else found


def _report(table: RawTable, choice: FeatureChoice, journal: Journal) -> None:
    columns = table.columns
    if encoded := [columns[position].title for position, levels in choice.levels.items() if levels]:
        journal.note("one-hot", f"One-hot encoded, as categories: {listed(encoded)}.")
    unnamed = [columns[position].title for position in choice.levels if not columns[position].name]
    if unnamed and any(columns[position].name for position in (*choice.levels, *choice.left_out)):
        journal.note("features-unnamed", f"Used as features, though they have no header: {listed(unnamed)}.")
    titles = defaultdict(list)
    for position, why in choice.left_out.items():
        if columns[position].name or why != _EMPTY:
            titles[why].append(columns[position].title)
    for why, found in titles.items():
        remedy = "" if why == _EMPTY else " To learn from such a column, name it with --features."
        remedy += " The instances' own labels can be named with --instance-label." if why == _TARGETS else ""
        journal.note("columns-left-out", f"Left out, as {why}: {listed(found, 20)}.{remedy}")
