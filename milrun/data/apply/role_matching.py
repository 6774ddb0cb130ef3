"""Finding, among new bags' columns, the one that had each role in training."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from milrun.core.errors import suggest
from milrun.data.apply.option_columns import column_for, given_columns, spare_columns, usual_columns
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.bag_table.building import FOLDER_COLUMNS
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.cells import label_key
from milrun.data.headers import Headers, split_list
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, ROLES, Columns, Schema
from milrun.data.spec import DataSpec, flag, is_position

_OPPOSITES = {"event": "censored", "censored": "event"}
_MADE_UP_HEADER = re.compile(r"column \d+")


def find_columns(
    schema: Schema, table: RawTable, spec: DataSpec, journal: Journal, *, one_bag_each: bool
) -> Columns:
    """Give each column of the new bags' file the role that it had in training, or that an option gives it.

    If the table holds a cohort's files, with `one_bag_each`, facts about whole bags are left for later.
    """
    headers, trained = Headers.of(table), schema.columns or Columns(())
    moved = _moved_columns(trained, table, headers)
    roles: dict[str, int] = {}
    for role in ROLES:
        if one_bag_each and role in BAG_ROLES:
            continue
        for position in _candidates(role, schema, table, headers, spec, moved):
            if role != "label" or position != roles.get("bag"):
                roles[role] = position
                break
    name = headers.names[roles["bag"]] if "bag" in roles and not one_bag_each else ""
    if name and spec.bag is not None and not is_position(spec.bag) and str(spec.bag) not in headers:
        journal.note(
            "column-chosen", f"There is no column '{spec.bag}', so the bags are named in '{name}'.", name
        )
    # A position that served the training file means the same column here, wherever that now is.
    drops = [
        d for d in split_list(spec.drop, headers) if Headers(trained.names).position(d) not in trained.dropped
    ]
    dropped = {*headers.select(drops).positions, *(moved[p] for p in trained.dropped if p in moved)}
    names = list(headers.names)
    if not any(names):  # Covariates and categories are found by their headers, so they get the training ones.
        for position in {*trained.dropped, *trained.nominal} & moved.keys():
            names[moved[position]] = trained.header(position)
    return Columns(tuple(names), dropped=frozenset(dropped), **roles)  # type: ignore[arg-type]


def find_bag_roles(
    schema: Schema,
    bags: BagTable,
    labels: LabelTable | None,
    columns: Columns,
    spec: DataSpec,
    journal: Journal,
) -> BagTable:
    """Find the new bags' target, group and pool. Any of them may be absent."""
    roles = {}
    for role in BAG_ROLES:
        given, remembered = getattr(spec, role), schema.roles.get(role, "")
        is_replaced = role in _OPPOSITES and given is None and getattr(spec, _OPPOSITES[role]) is not None
        named = None if given is None else column_for(given, role, bags, labels)
        # A label table may well be the training bags', so the file's own column comes first.
        header = bags.header_at(columns.roles.get(role)) or named
        if header is None and remembered and not _MADE_UP_HEADER.fullmatch(remembered):
            header = column_for(remembered, role, bags, labels)
        if header is not None and not is_replaced:
            roles[role] = header
        if named is None and given not in (None, schema.options.get(role)) and not is_position(given):
            hint = suggest(given, bags.bag_columns())
            journal.note(
                "option-unused", f"There is no column '{given}', so {flag(role)} is not used. {hint}"
            )
    bags = bags.with_roles(roles)
    if schema.task == "survival" or "label" in roles:
        return bags
    header = _other_label(schema, bags, labels, spec)
    return bags.with_roles({"label": header}) if header else bags


def note_other_target(schema: Schema, bags: BagTable, labelled: bool, journal: Journal) -> None:
    """Say if the target comes from another header than in training. That is a warning for a test set."""
    for role in ("time", "event", "censored") if schema.task == "survival" else ("label",):
        trained = schema.roles.get(role) or schema.roles.get(_OPPOSITES.get(role, ""), "")
        found = bags.origins[bags.roles[role]].name if role in bags.roles else ""
        names = {name_key(name).removesuffix("s") for name in (trained, found)}
        if len(names) == 2 and all(names) and not any(map(_MADE_UP_HEADER.fullmatch, names)):
            text = (
                f"The model learnt from column '{trained}', and these bags' {role} is taken from '{found}'."
            )
            if labelled and "label" not in names:
                journal.warn("target-differs", f"{text} Check that both mean the same.", found)
            else:
                journal.note("target-differs", text, found)


def _candidates(
    role: str, schema: Schema, table: RawTable, headers: Headers, spec: DataSpec, moved: Mapping[int, int]
) -> Iterator[int]:
    """Where a role's column may be, the likeliest first.

    That is the column which an option names, the one with the training header, the usual one, and last the
    one in the training column's place. A position that served the training file counts only in that last way.
    """
    trained, given = schema.columns or Columns(()), given_columns(spec, headers).get(role)
    remembered = given_columns(replace(spec, **schema.options), headers).get(role)
    as_trained = trained.roles.get(role, -1)
    served_training = is_position(given) and (
        str(given) == str(remembered) or Headers(trained.names).position(str(given)) == as_trained
    )
    if given is not None and not served_training:
        yield from headers.find(given)
    yield from headers.named(schema.roles.get(role, ""))
    features = set(map(name_key, schema.feature_names)) if schema.named_features else set()
    if any(headers.names) or not moved:  # Otherwise the table's width has shown which columns it has.
        yield from (
            p for p in usual_columns(role, table, headers) if name_key(headers.names[p]) not in features
        )
    if as_trained in moved:
        yield moved[as_trained]
    elif role == "bag" and served_training and not moved and headers.width > len(schema.read_features):
        yield from (p for p in headers.find(str(given)) if name_key(headers.names[p]) not in features)


def _moved_columns(trained: Columns, table: RawTable, headers: Headers) -> dict[int, int]:
    """Where each of the training file's columns is in a new file, which may lack all but the features."""
    if trained.named and any(headers.names):
        return {p: found[0] for p, name in enumerate(trained.names) if (found := headers.named(name))}
    if table.columns[0].matrix:
        return {}
    # With no headers to match, the file's width tells which of these sets of columns it leaves out.
    target = {trained.label, trained.time, trained.event, trained.censored, trained.instance_label}
    aside = target | {trained.group, trained.pool, *trained.dropped} - {trained.bag}
    positions = aside | {trained.x, trained.y}
    for lacking in (set(), target, aside, positions, positions | {trained.bag}):
        kept = [position for position in range(len(trained.names)) if position not in lacking]
        if len(kept) == len(headers.names):
            return {position: place for place, position in enumerate(kept)}
    return {}


def _other_label(schema: Schema, bags: BagTable, labels: LabelTable | None, spec: DataSpec) -> str | None:
    """Under another header than the usual one, only the training classes show that a column holds labels."""
    known = set(map(label_key, schema.labels))

    def held(header: str) -> set[float | str]:
        return set(map(label_key, set(bags.cells(header))))

    spare = spare_columns(bags, labels, spec)
    only = [header for header in spare if len(spare) == 1 and (not known or held(header) & known)]
    folders = [h for h in FOLDER_COLUMNS if labels is None and h in bags.origins and held(h) <= known]
    return next(iter([*bags.find("label"), *only, *folders, *bags.find("labels", "files")]), None)
