"""Finding the column that an option names, and among new bags the one that had a role in training."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from milrun.core.errors import suggest
from milrun.core.vocabulary import COUNTER, INSTANCE_LABEL
from milrun.data.bag_table.building import FOLDER_COLUMNS
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.bag_table.table import BagTable
from milrun.data.cells import label_key
from milrun.data.headers import Headers, split_list
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, ROLES, Columns, Schema
from milrun.data.spec import Column, DataSpec, flag, is_position, option

_USUAL_HEADERS = {"bag": "bag", "label": "label", "x": "coords[0]", "y": "coords[1]"}
_OPPOSITES = {"event": "censored", "censored": "event"}
_MADE_UP_HEADER = re.compile(r"column \d+")


def given_columns(spec: DataSpec, headers: Headers) -> dict[str, Column]:
    """By role, the column of the data file that an option names.

    Beside a label table, the position of a fact about whole bags counts in that table.
    """
    given = {role: column for role in ROLES if (column := getattr(spec, role, None)) is not None}
    if len(axes := split_list(spec.coords, headers)) == 1:  # One array of pairs is read as two columns.
        axes = [f"{axes[0]}[0]", f"{axes[0]}[1]"]
    given |= dict(zip("xy", axes, strict=False))
    return {
        role: c for role, c in given.items() if not (spec.labels and role in BAG_ROLES and is_position(c))
    }


def usual_columns(role: str, table: RawTable, headers: Headers) -> list[int]:
    """The columns that have a role with no option: by the format's own layout, or by their usual header."""
    headed = headers.named(_USUAL_HEADERS.get(role, ""))
    if role == "instance_label":
        headed = [c.position for c in table.columns if c.hint != "feature" and c.name in INSTANCE_LABEL]
    hinted = [column.position for column in table.columns if column.hint == role]
    return hinted + [position for position in headed if table.columns[position].hint not in ("feature", role)]


def column_for(given: Column, role: str, bags: BagTable, labels: LabelTable | None) -> str | None:
    """The header, in the table of bags, of the column that an option names. A label table's comes first."""
    if labels is not None and (found := labels.written.find(given)):
        if len(found) > 1:
            raise labels.error(
                f"columns {listed(p + 1 for p in found)} are all headed '{given}'. "
                f"Choose one with {option(role, found[0] + 1)}."
            )
        return bags.usable(labels.headers[found[0]])
    if role == "time" and not bags.find(str(given)) and len(parts := split_list([given])) > 1:
        headers = [column_for(part, role, bags, labels) for part in parts]
        return ",".join(filter(None, headers)) if all(headers) else None
    return next(iter(bags.find(str(given))), None)


def spare_columns(bags: BagTable, labels: LabelTable | None, spec: DataSpec) -> list[str]:
    """The label table's columns that have no use yet, and are neither dropped nor a saved index."""
    if labels is None:
        return []
    given = labels.written.select([*spec.drop, *spec.covariates]).positions
    used = {bags.key_column, *bags.roles.values(), *(labels.headers[position] for position in given)}
    return [
        h for h, origin in labels.origins.items() if h not in used and not origin.hidden and h not in COUNTER
    ]


def find_columns(
    schema: Schema, table: RawTable, spec: DataSpec, journal: Journal, *, one_bag_each: bool
) -> Columns:
    """Give each column of the new bags' file the role that it had in training, or that an option gives it.

    If the table holds a cohort's files, with `one_bag_each`, facts about whole bags are left for later.
    """
    headers, trained = Headers.of(table), schema.columns or Columns(())
    moved = _moved_columns(trained, table, headers)
    roles: dict[str, int] = {}
    for role in (role for role in ROLES if not (one_bag_each and role in BAG_ROLES)):
        found = _candidates(role, schema, table, headers, spec, moved)
        if (
            position := next((p for p in found if role != "label" or p != roles.get("bag")), None)
        ) is not None:
            roles[role] = position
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
    for position in () if any(names) else {*trained.dropped, *trained.nominal} & moved.keys():
        names[moved[position]] = trained.header(position)  # Covariates and categories go by these headers.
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
    if (
        schema.task != "survival"
        and "label" not in roles
        and (header := _other_label(schema, bags, labels, spec))
    ):
        return bags.with_roles({"label": header})
    return bags


def note_other_target(schema: Schema, bags: BagTable, labelled: bool, journal: Journal) -> None:
    """Another column than the training data's may hold another target, unless either is just `label`."""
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
    """Where a role's column may be, the likeliest first."""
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
    target = {trained.label, trained.time, trained.event, trained.censored, trained.instance_label}
    aside = target | {trained.group, trained.pool, *trained.dropped} - {trained.bag}
    positions = aside | {trained.x, trained.y}
    for lacking in (
        () if table.columns[0].matrix else (set(), target, aside, positions, positions | {trained.bag})
    ):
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
