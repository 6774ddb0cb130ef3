"""Finding the columns that had a role in training among new bags, wherever they now are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from milrun.core.errors import suggest
from milrun.core.vocabulary import COUNTER, INSTANCE_LABEL, POSSIBLE_GAP
from milrun.data.bag_table.building import FOLDER_COLUMNS
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.bag_table.selection import cells_in, usable
from milrun.data.bag_table.table import BagTable
from milrun.data.cells import label_key
from milrun.data.headers import Headers, is_position, split_list
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, ROLES, Columns, Schema
from milrun.data.spec import Column, DataSpec, flag, option

# By role, the header of its column in the table of bags.
BagRoles = Mapping[str, str]


def given_columns(spec: DataSpec, headers: Headers) -> dict[str, Column]:
    """By role, the column of the data file that an option names.

    Beside a label table, the position of a fact about whole bags counts in that table.
    """
    given = {role: column for role in ROLES if (column := getattr(spec, role, None)) is not None}
    axes = split_list(spec.coords, headers)
    if len(axes) == 1:
        axes = [f"{axes[0]}[0]", f"{axes[0]}[1]"]
    given |= dict(zip("xy", axes, strict=False))
    return {
        r: column
        for r, column in given.items()
        if not (spec.labels and r in BAG_ROLES and is_position(column))
    }


def usual_columns(role: str, table: RawTable, headers: Headers) -> list[int]:
    """The columns that have a role with no option: by the format's own layout, or by their usual header."""
    hinted = [column.position for column in table.columns if column.hint == role]
    if role == "instance_label":
        return hinted + [
            c.position for c in table.columns if c.hint != "feature" and c.name in INSTANCE_LABEL
        ]
    usual = {"bag": "bag", "label": "label", "x": "coords[0]", "y": "coords[1]"}.get(role)
    return hinted + [p for p in (headers.named(usual) if usual else []) if table.columns[p].hint != "feature"]


def find_columns(schema: Schema, table: RawTable, spec: DataSpec, *, one_bag_each: bool) -> Columns:
    """Give each column of the new bags' file the role that it had in training, or that an option gives it."""
    headers, trained = Headers.of(table), schema.columns
    moved = _moved_columns(trained, table) if trained else {}
    roles: dict[str, int] = {}
    for role in [role for role in ROLES if not (one_bag_each and role in BAG_ROLES)]:
        taken = {p for other, p in roles.items() if other == "bag" and role == "label"}
        found = (p for p in _candidates(role, schema, table, headers, spec, moved) if p not in taken)
        if (position := next(found, None)) is not None:
            roles[role] = position
    # A position that served the training file means the same column here, wherever that now is.
    drops = [
        d
        for d in split_list(spec.drop, headers)
        if not trained or _position(d, trained) not in trained.dropped
    ]
    dropped = {
        *headers.select(drops).positions,
        *(moved[p] for p in (trained.dropped if trained else ()) if p in moved),
    }
    names = list(headers.names)
    if trained and not any(names):  # Covariates and categories are known by their headers in training.
        for position in {*trained.dropped, *trained.nominal} & moved.keys():
            names[moved[position]] = trained.header(position)
    return Columns(tuple(names), dropped=frozenset(dropped), **roles)


def find_bag_roles(
    schema: Schema,
    bags: BagTable,
    labels: LabelTable | None,
    columns: Columns | None,
    spec: DataSpec,
    journal: Journal,
) -> dict[str, str]:
    """Find the new bags' target, group and pool. Any of them may be absent."""
    roles = {}
    for role in BAG_ROLES:
        given, remembered = getattr(spec, role), schema.roles.get(role)
        if schema.columns and role in schema.columns.roles and not schema.columns.named:
            remembered = None  # It went by its position, which `find_columns` has followed.
        if role in ("event", "censored") and (spec.event, spec.censored) != (None, None):
            remembered = remembered if given is not None else None
        # A label table may well be the training bags', so the file's own column comes first.
        found = [bags.header_at(columns.roles.get(role)) if columns else None]
        found += [
            column_for(column, role, bags, labels) for column in (given, remembered) if column is not None
        ]
        if header := next(filter(None, found), None):
            roles[role] = header
        if given not in (None, schema.options.get(role)) and not is_position(given) and not any(found[1:2]):
            hint = suggest(given, bags.bag_columns())
            journal.note(
                "option-unused", f"There is no column '{given}', so {flag(role)} is not used. {hint}"
            )
    if bags.set_column is not None:
        roles.setdefault("pool", bags.set_column)
    if schema.task != "survival" and "label" not in roles:
        others = _other_label_columns(bags, labels, roles, spec)
        if header := next((header for header in others if _may_be_labels(header, schema, bags)), None):
            roles["label"] = header
    _note_other_label(schema, bags, roles, spec, journal)
    return roles


def column_for(given: Column, role: str, bags: BagTable, labels: LabelTable | None) -> str | None:
    """The header of the column that an option names. A label table's comes before any other."""
    found = [] if labels is None else labels.written.find(given)
    if labels is not None and len(found) > 1:
        raise labels.error(
            f"columns {listed(p + 1 for p in found)} are all headed '{given}'. "
            f"Choose one with {option(role, found[0] + 1)}."
        )
    if labels is not None and found:
        return usable(bags, labels.headers[found[0]])
    if role == "time" and not bags.find(str(given)) and len(parts := split_list([given])) > 1:
        headers = [column_for(part, role, bags, labels) for part in parts]
        return ",".join(filter(None, headers)) if all(headers) else None
    return next(iter(bags.find(str(given))), None)


def with_one_time_column(bags: BagTable, roles: BagRoles) -> BagTable:
    """If --time names several columns, add one with each row's first time that is filled in."""
    if (header := roles.get("time")) is None or header in bags.origins:
        return bags
    *earlier, last = header.split(",")
    times = bags.cells(last)
    for part in reversed(earlier):
        times = np.where(cells_in(bags, part, POSSIBLE_GAP), times, bags.cells(part))
    return bags.with_columns(
        {header: times}, {header: replace(bags.origins[earlier[0]], name=header, position=None)}
    )


def spare_columns(bags: BagTable, labels: LabelTable | None, roles: BagRoles, spec: DataSpec) -> list[str]:
    """The label table's columns that have no use yet, and are neither dropped nor a saved index."""
    if labels is None:
        return []
    given = labels.written.select([*spec.drop, *spec.covariates]).positions
    used = {bags.key_column, *roles.values(), *(labels.headers[position] for position in given)}
    return [
        h for h, origin in labels.origins.items() if h not in used and not origin.hidden and h not in COUNTER
    ]


def _candidates(
    role: str, schema: Schema, table: RawTable, headers: Headers, spec: DataSpec, moved: Mapping[int, int]
) -> Iterator[int]:
    """Where a role's column may be, the likeliest first."""
    trained, given = schema.columns, given_columns(spec, headers).get(role)
    as_trained = trained.roles.get(role) if trained else None
    remembered = (
        given_columns(replace(spec, **schema.options), headers).get(role) if role in schema.roles else None
    )
    served_training = is_position(given) and (
        str(given) == str(remembered) or (trained is not None and _position(given, trained) == as_trained)
    )
    if given is not None and not served_training:
        yield from headers.find(given)
    if role in schema.roles:
        yield from headers.named(schema.roles[role])
    features = set(map(name_key, schema.feature_names)) if schema.named_features else set()
    usual = [p for p in usual_columns(role, table, headers) if name_key(headers.names[p]) not in features]
    # With no header, the last column of a .data file is the class only if the width leaves room for one.
    yield from usual if any(headers.names) or not moved else []
    if as_trained in moved:
        yield moved[as_trained]
    elif role == "bag" and served_training and not moved and headers.width > len(schema.read_features):
        yield from (p for p in headers.find(str(given)) if name_key(headers.names[p]) not in features)


def _position(column: Column | None, trained: Columns) -> int | None:
    return None if column is None else Headers(trained.names).position(column)


def _moved_columns(trained: Columns, table: RawTable) -> dict[int, int]:
    """Where each of the training file's columns is in a new file, which may lack all but the features."""
    headers = Headers.of(table)
    if trained.named and any(headers.names):
        return {
            p: found[0] for p, name in enumerate(trained.names) if name and (found := headers.named(name))
        }
    if table.columns[0].matrix:
        return {}
    target = {trained.label, trained.time, trained.event, trained.censored, trained.instance_label}
    aside = target | {trained.group, trained.pool, *trained.dropped} - {trained.bag}
    positions = aside | {trained.x, trained.y}
    for lacking in (set(), target, aside, positions, positions | {trained.bag}):
        kept = [position for position in range(len(trained.names)) if position not in lacking]
        if len(kept) == len(headers.names):
            return {position: place for place, position in enumerate(kept)}
    return {}


def _other_label_columns(
    bags: BagTable, labels: LabelTable | None, roles: BagRoles, spec: DataSpec
) -> list[str]:
    spare = spare_columns(bags, labels, roles, spec)
    folders = [] if labels else [header for header in FOLDER_COLUMNS if header in bags.origins]
    return [*bags.find("label"), *(spare if len(spare) == 1 else []), *folders, *bags.find("labels", "files")]


def _note_other_label(
    schema: Schema, bags: BagTable, roles: BagRoles, spec: DataSpec, journal: Journal
) -> None:
    """Another column than the training data's may hold another target."""
    label, trained = roles.get("label"), schema.roles.get("label")
    if not label or not trained or schema.task == "survival" or spec.label != schema.options.get("label"):
        return
    found, wanted = (name_key(name).removesuffix("s") for name in (bags.origins[label].name, trained))
    if found not in ("", wanted) and not re.fullmatch(r"column \d+", wanted):
        text = f"There is no column '{trained}', so the labels are taken from '{label}'."
        journal.note("column-chosen", text, label)


def _may_be_labels(header: str, schema: Schema, bags: BagTable) -> bool:
    """Under another header than the usual one, only the training classes show that a column holds labels."""
    if name_key(header) in ("label", "labels"):
        return True
    known, held = ({label_key(text) for text in texts} for texts in (schema.labels, set(bags.cells(header))))
    return held <= known if header in FOLDER_COLUMNS else not known or bool(held & known)
