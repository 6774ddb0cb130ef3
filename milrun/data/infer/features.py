"""Which columns are features. Text, names and other targets are not, unless --features says so."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.vocabulary import EVENT, ID, INDEX_LEVEL, LABEL, LIKELY_LABEL, METADATA, TIME, X_AXIS, Y_AXIS
from milrun.data.apply.features import Pick, may_be_feature
from milrun.data.apply.guards import FEWEST_NAMES, looks_like_bag_names
from milrun.data.cells import value_of_each
from milrun.data.headers import split_list
from milrun.data.infer.columns import is_last_attribute, no_such_column, note_if_ambiguous
from milrun.data.instances import Instances
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.numbers import MISSING, is_number
from milrun.data.read.reading import listed
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.schema import Columns
from milrun.data.spec import DataSpec, option

# Why a column is left out. Each completes "Left out, as".
TEXT, EMPTY, IDS, TARGETS = "text", "empty", "ids or row numbers", "other labels or outcomes"

_QUANTITY = re.compile(r"[^\w\s]?\s?[-+]?\d+([.,]\d+)*\s?([^\d\s_-]{0,8}|-)")
_MOST_INSTANCE_CLASSES = 20
_MOST_LEVELS = 1000
_FEWEST_TO_SUSPECT = 12  # In fewer rows, a measurement can look like a bag's number by chance.
_ROWS_SEEN = 200


@dataclass(frozen=True)
class FeatureChoice:
    picks: list[Pick]
    left_out: Mapping[int, str]  # By position, why a column that might have been a feature is none.

    @property
    def levels(self) -> dict[int, tuple[str, ...]]:
        """By position, the values of each column that is one-hot encoded."""
        levels: dict[int, tuple[str, ...]] = defaultdict(tuple)
        for position, level in self.picks:
            if position is not None and level is not None:
                levels[position] += (level,)
        return dict(levels)


def infer_features(
    instances: Instances,
    columns: Columns,
    taken: Collection[int],
    joined: Collection[str],
    spec: DataSpec,
    journal: Journal,
) -> FeatureChoice:
    """Choose among the columns that have no role and are not `taken`, as covariates and targets are.

    `joined` are the headers of the label table's columns that are in use. The file may have copies of them.
    """
    table, used = instances.table, {*columns.roles.values(), *taken}
    if spec.features:
        chosen, left_out = _named_features(instances, columns, used, spec, journal), {}
    else:
        free = [c for c in table.columns if c.position not in used and c.position not in columns.dropped]
        free = [c for c in free if may_be_feature(c) or _is_measured_last(table, c, columns, spec)]
        left_out = _no_measurements(instances, columns, free, {name_key(name) for name in joined}, spec)
        chosen = {c.position: c.levels for c in free if c.position not in left_out}
        _report_left_out(table, left_out, chosen, journal)
    if not chosen:
        raise table.error(
            "no column of numbers is left to be a feature. To learn from categories, name their columns "
            "with --features."
        )
    if encoded := [table.columns[position].title for position, levels in chosen.items() if levels]:
        journal.note("one-hot", f"One-hot encoded, as categories: {listed(encoded)}.")
    picks = [Pick(position, level) for position, levels in chosen.items() for level in levels or [None]]
    return FeatureChoice(picks, left_out)


def note_suspects(
    instances: Instances, columns: Columns, choice: FeatureChoice, spec: DataSpec, journal: Journal
) -> None:
    """Point out the features that the user may not have meant, and values that usually need a transform."""
    table = instances.table
    plain = [table.columns[p] for p, level in choice.picks if p is not None and level is None]
    guessed = [] if spec.features else [column for column in plain if column.hint != "feature"]
    axes = [next((column.name for column in guessed if column.name in axis), "") for axis in (X_AXIS, Y_AXIS)]
    if all(axes) and len(plain) > 2:
        pair = ",".join(axes)
        text = f"Used as features, but look like the instances' positions: {pair}."
        journal.note("positions-as-features", f"{text} If so, use {option('coords', pair)}, or --drop.")
    label = columns.label if columns.bag is None else None
    if numbering := [c.title for c in guessed if label is not None and _numbers_bags(table, c, label)]:
        text = f"Used as a feature, but looks like a bag's number: {listed(numbering)}."
        journal.note("suspect-feature", f"{text} If so, use --bag or --drop.")
    if spec.transform is None and table.declared.get("counts"):
        text = "The values look like raw counts, which most models learn from badly."
        journal.note("untransformed", f"{text} {option('transform', 'lognorm')} is usual, or else log1p.")
    elif spec.transform is None and table.declared.get("intensities"):
        text = "The values are raw intensities, which most models learn from badly. Try"
        journal.note(
            "untransformed", f"{text} {option('transform', 'arcsinh:150')}, or arcsinh:5 for mass cytometry."
        )


def refuse_hidden_labels(
    instances: Instances, columns: Columns, choice: FeatureChoice, spec: DataSpec, journal: Journal
) -> None:
    """Where labels are not needed, a column of them that no option names must not become a feature."""
    table = instances.table
    if not table.columns[0].matrix and not columns.named and not columns.roles and spec.header is None:
        raise table.error(
            f"there is no header row, so the columns must be given by position, as in {option('bag', 1)}. "
            "If each row is a sample and each column a feature, add --no-header."
        )
    plain = [table.columns[p] for p, level in choice.picks if p is not None and level is None]
    two_valued = []
    for column in [] if spec.features else [column for column in plain if not column.matrix]:
        values = instances.column(column.position)
        if column.name in LIKELY_LABEL and column.name not in Y_AXIS and not (values % 1 > 0).any():
            raise table.error(
                f"{column.title} looks like the labels. Set it aside with {option('label', column.name)}, or "
                "name it with --features to use it as one."
            )
        if (
            len(set(values[:_ROWS_SEEN])) <= 2
            and (of_bags := value_of_each(instances.owners, values)) is not None
        ):
            two_valued += [column.title] * (len(np.unique(of_bags)) == 2)
    journal.note("labels-unused", "There is no label column.")
    if two_valued:
        text = f"Used as a feature, but looks like the label: {listed(two_valued)}. If so, use --label."
        journal.note("suspect-feature", text)


def _named_features(
    instances: Instances, columns: Columns, used: set[int], spec: DataSpec, journal: Journal
) -> dict[int, tuple[str, ...]]:
    """By position, each column that --features picks out, with its levels if it holds categories."""
    table, headers = instances.table, instances.headers
    chosen = set()
    for entry in split_list(spec.features, headers):
        note_if_ambiguous(entry, "features", table, headers, journal)
        named, matched, unknown = headers.select([entry])
        if unknown:
            error = no_such_column(entry, "features", table, ())
            raise (
                type(error)(f"{error} A label table's column can join the features by --covariates.")
                if spec.labels
                else error
            )
        for position in used.intersection(named):
            raise table.error(
                f"{table.columns[position].title} has another role, so it cannot be a feature too."
            )
        matched = [
            position for position in matched if position not in used and position not in columns.dropped
        ]
        # A pattern reaches what the format sets aside only if it would otherwise match nothing.
        chosen |= {*named, *([p for p in matched if may_be_feature(table.columns[p])] or matched)}
    return {position: _levels(instances, table.columns[position]) for position in sorted(chosen)}


def _levels(instances: Instances, column: RawColumn) -> tuple[str, ...]:
    """The categories of a column that is mostly text. A little text among numbers is a slip to be mended."""
    if column.levels or column.kind == "number":
        return column.levels
    cells = instances.text(column.position)
    levels, counts = np.unique(
        (cells if instances.kept is None else cells[instances.kept]).astype(str), return_counts=True
    )
    filled = np.array([level not in MISSING for level in levels])
    if 2 * counts[[is_number(level) for level in levels]].sum() >= counts[filled].sum():
        return ()
    if filled.sum() > _MOST_LEVELS:
        raise instances.table.error(
            f"{column.title} has {filled.sum():,} different texts, and at most {_MOST_LEVELS:,} categories "
            "can be one-hot encoded. Leave it out of --features."
        )
    return tuple(levels[filled].tolist())


def _is_measured_last(table: RawTable, column: RawColumn, columns: Columns, spec: DataSpec) -> bool:
    """A format's last column is its label, but an ordinary one once the target is known to be elsewhere."""
    is_flat_category = (
        bool(column.levels) and table.format != "relational ARFF" and column.name not in LIKELY_LABEL
    )
    is_overruled = column.hint == "label" and columns.label != column.position and not spec.targets
    return is_overruled and (is_last_attribute(table, column.position) or is_flat_category)


def _no_measurements(
    instances: Instances, columns: Columns, free: list[RawColumn], joined: set[str], spec: DataSpec
) -> dict[int, str]:
    doubtful = [column for column in free if column.hint != "feature"]
    named = any(column.name for column in free)
    why = {c.position: _why_no_measurement(instances, c, columns, named) for c in doubtful}
    has_target = (
        columns.label is not None or spec.time is not None or spec.labels or instances.files or spec.targets
    )
    targets = (
        _other_targets(instances, [c for c in doubtful if not why[c.position]], joined, spec)
        if has_target
        else ()
    )
    return {p: reason or TARGETS for p, reason in why.items() if reason or p in targets}


def _why_no_measurement(instances: Instances, column: RawColumn, columns: Columns, named: bool) -> str | None:
    table, position, owners = instances.table, column.position, instances.owners
    if column.name in METADATA:
        return IDS
    if column.levels:  # One-hot, the names of rows, bags or patients would give the labels away.
        cells = table.text(position)
        labels = None if columns.label is None else table.text(columns.label)
        are_names = len(set(cells)) == len(cells) >= 2 * FEWEST_NAMES or looks_like_bag_names(cells, labels)
        return IDS if column.name in ID or (are_names and value_of_each(owners, cells) is not None) else None
    if column.kind == "text" and (stray := table.first_text(position)):
        # "1.5 mg" is a measurement to mend, which must not vanish as if it were a comment.
        is_quantity = _QUANTITY.fullmatch(stray[1]) or is_number(stray[1])
        return None if is_quantity and column.name not in ID else TEXT
    is_saved_index = named and not column.name and position == 0
    if is_saved_index or column.name in ID or column.name in INDEX_LEVEL:
        values = table.numbers([position])[:, 0]
        if not (values % 1 > 0).any() and (column.name not in INDEX_LEVEL or _is_index(values, owners)):
            return IDS
    if named and not instances.on_disk and np.isnan(table.numbers([position], np.zeros(1, np.intp))).all():
        return (
            EMPTY if not table.first_text(position) and np.isnan(instances.column(position)).all() else None
        )
    return None


def _is_index(values: Floats, owners: Ints) -> bool:
    """Whether a column tells apart all the rows, or all the bags, or counts each bag's rows."""
    of_bags = value_of_each(owners, values)
    distinct = values if of_bags is None else of_bags
    order = np.lexsort((values, owners))
    steps = np.diff(values[order])[np.diff(owners[order]) == 0]
    return len(np.unique(distinct)) == len(distinct) or (len(steps) > 0 and bool((steps == 1).all()))


def _other_targets(instances: Instances, free: list[RawColumn], joined: set[str], spec: DataSpec) -> set[int]:
    """The columns that are headed like a label, a time or an event, and hold such values."""
    table, found, times, events = instances.table, set(), set(), set()
    for column in free:
        if column.name not in LABEL | TIME | EVENT and name_key(column.name) not in joined:
            continue
        values = table.text(column.position) if column.levels else table.numbers([column.position])[:, 0]
        distinct = set(column.levels) or np.unique(values[~np.isnan(values)])
        of_bags = value_of_each(instances.owners, values) is not None
        few_whole = column.levels or (
            len(distinct) <= _MOST_INSTANCE_CLASSES and not any(v % 1 for v in distinct)
        )
        if (of_bags and name_key(column.name) in joined) or (column.name in LABEL and (of_bags or few_whole)):
            found.add(column.position)
        elif of_bags and column.name in EVENT and (column.levels or len(distinct) <= 2):
            events.add(column.position)
        elif of_bags and column.name in TIME:
            times.add(column.position)
    # Alone, a column headed time or status may well be a measurement.
    candidates = {column.position for column in free}
    others = [c.name for c in table.columns if c.position not in candidates and c.hint != "feature"]
    has_time = times or spec.time is not None or any(name in TIME for name in others)
    has_event = events or spec.time is not None or any(name in EVENT for name in others)
    return found | times | events if has_time and has_event else found


def _report_left_out(
    table: RawTable, left_out: Mapping[int, str], chosen: Collection[int], journal: Journal
) -> None:
    unnamed = [table.columns[position].title for position in chosen if not table.columns[position].name]
    if unnamed and any(table.columns[position].name for position in (*chosen, *left_out)):
        journal.note("features-unnamed", f"Used as features, though they have no header: {listed(unnamed)}.")
    titles = defaultdict(list)
    for position, why in left_out.items():
        if table.columns[position].name or why != EMPTY:
            titles[why].append(table.columns[position].title)
    for why, found in titles.items():
        remedy = "" if why == EMPTY else " To learn from such a column, name it with --features."
        remedy += " The instances' own labels can be named with --instance-label." if why == TARGETS else ""
        journal.note("columns-left-out", f"Left out, as {why}: {listed(found, 20)}.{remedy}")


def _numbers_bags(table: RawTable, column: RawColumn, label: int) -> bool:
    """Whether a column of plain samples has a whole number of its own for each run of rows with one label."""
    head = table.numbers([column.position], np.arange(min(len(table), _ROWS_SEEN)))[:, 0]
    if (
        len(table) < _FEWEST_TO_SUSPECT
        or (head % 1 != 0).any()
        or not np.diff(head).size > np.count_nonzero(np.diff(head))
    ):
        return False
    values = table.numbers([column.position])[:, 0]
    runs = np.concatenate([[0], np.cumsum(np.diff(values) != 0)])
    return 1 < runs[-1] + 1 == len(np.unique(values)) and value_of_each(runs, table.text(label)) is not None
