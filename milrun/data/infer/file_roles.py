"""Which columns of the data file name the bags, hold the labels, and so on."""

from collections import Counter
from collections.abc import Collection

from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import BAG_NAME, LIKELY_LABEL
from milrun.data.apply.annotations import telling_labels, unclear_labels
from milrun.data.apply.gathering import Gathered
from milrun.data.apply.option_columns import given_columns, several_headed, usual_columns
from milrun.data.headers import Headers, split_list
from milrun.data.journal import Journal, NoTargetError
from milrun.data.read.names import find_name, name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.schema import BAG_ROLES, ROLES, Columns, Schema, option_for
from milrun.data.spec import Column, DataSpec, flag, is_position, option


def infer_columns(
    table: RawTable,
    spec: DataSpec,
    elsewhere: Headers,
    optional: Collection[str],
    journal: Journal,
    *,
    one_bag_each: bool,
) -> Columns:
    """Give each role to the column that an option names, or else to the one that usually has it.

    `elsewhere` are the headers of the label tables, which may have what this file lacks. The options in
    `optional` may name a column that is nowhere. If the table holds a cohort's files, with `one_bag_each`,
    the facts about whole bags are looked for later, among the columns that have one value in each file.
    """
    headers = Headers.of(table)
    given = given_columns(spec, headers)
    if spec.coords and len(split_list(spec.coords, headers)) > 2:
        raise table.error(f"--coords takes two columns, as in {option('coords', 'x,y')}.")
    if one_bag_each:
        given = {role: column for role, column in given.items() if role not in ("bag", *BAG_ROLES)}
    dropped = _dropped(table, headers, spec, elsewhere, "drop" in optional, journal)
    _refuse_equal_headers(table, headers, dropped)
    roles = {}
    for role, column in given.items():
        if (position := _given_column(column, role, table, headers, journal)) is not None:
            roles[role] = position
        elif role in optional:
            journal.note("option-unused", f"There is no column '{column}', so {flag(role)} is not used here.")
        elif role not in BAG_ROLES and not (role == "bag" and str(column) in elsewhere):
            raise no_such_column(column, role, table, elsewhere.names)
    spoken_for = {*dropped, *headers.select([*spec.features, *spec.targets, *spec.covariates]).named}
    for role in ROLES:
        if role not in roles and (role == "bag" or getattr(spec, role, None) is None):
            taken = {p for other, p in roles.items() if {role, other} != {"label", "instance_label"}}
            free = [p for p in usual_columns(role, table, headers) if p not in taken and p not in spoken_for]
            if (position := _usual_column(role, free, table, spec)) is not None:
                roles[role] = position
    if "bag" not in roles and not one_bag_each:
        used = {*roles.values(), *dropped, *headers.select(spec.features).named}
        roles |= _bags_as_in_label_table(table, headers, elsewhere, used, journal)
    for first, second in (("bag", "label"), ("x", "y")):
        if first in roles and roles[first] == roles.get(second):
            raise table.error(
                f"{table.columns[roles[first]].title} cannot be both the {first} and the {second}."
            )
    if one_bag_each and "label" in roles:
        dropped.add(roles.pop("label"))
    return Columns(tuple(headers.names), dropped=frozenset(dropped), **roles)  # type: ignore[arg-type]


def refuse_single_bag(table: RawTable) -> None:
    """Nothing can be learnt from a file that its format makes one bag."""
    if len(described := [quoted(column.name) for column in table.columns if column.hint == "aside"]) > 1:
        raise table.error(
            f"it has no column 'bag', so it would be one bag. Name each instance's bag with "
            f"{option('bag', 'COLUMN')}. Beside the features it has {listed(described, 12)}."
        )
    raise NoTargetError(
        f"{table.source}: it holds one bag, and learning needs several. Give the folder that has a file for "
        f"each bag, and a table of their labels with {option('labels', 'FILE')}. If it holds several, use "
        "--bag."
    )


def refuse_unclear_instance_labels(data: Gathered, schema: Schema, spec: DataSpec, journal: Journal) -> None:
    """Refuse instances' labels that an option names but that cannot be used. Others would only go unused."""
    if spec.instance_label is not None and (position := data.columns.instance_label) is not None:
        held = data.instances.distinct(position)
        if telling_labels(held, schema.classes) is None:
            raise journal.error(unclear_labels(data.columns.header(position), held))


def no_such_column(column: Column, role: str, table: RawTable, elsewhere: Collection[str]) -> UserError:
    """The error for an option that names a column which neither the data nor a label table has."""
    key, headers = option_for(role), Headers.of(table)
    name = str(column).removesuffix("[0]") if key == "coords" else str(column)
    if found := find_name(name, list(table.unfitting)):
        return table.error(list(table.unfitting.values())[found[0]])
    if key == "coords" and name in headers:
        return table.error(f"--coords takes two columns, as in {option('coords', 'x,y')}.")
    if is_position(column):
        return table.error(
            f"{flag(key)} is {column}, but the columns are numbered from 1 to {headers.width}."
        )
    # The columns of a wide matrix would only hide the few that can be meant.
    named = [c.name for c in table.columns if c.name and (not c.matrix or key in ("drop", "features"))]
    if known := list(dict.fromkeys([*filter(None, elsewhere), *named])):
        return table.error(f"there is no column '{name}' for {flag(key)}. {suggest(name, known)}")
    if table.columns[0].matrix and key not in ("drop", "features"):
        return table.error(
            f"there is no array '{name}' for {flag(key)}. Give a table that has it with --labels."
        )
    return table.error(
        f"there is no header, so no column '{name}'. Give its position, as in {option(key, 1)}."
    )


def note_if_ambiguous(column: Column, key: str, table: RawTable, headers: Headers, journal: Journal) -> None:
    """A number is a position, even where some other column has it as its header."""
    position, by_name = headers.position(column), headers.named(str(column))
    if position is not None and by_name and by_name != [position]:
        text = f"{flag(key)} {column} is read as a position, so it means {table.columns[position].title}."
        journal.note("number-as-position", text)


def _given_column(
    column: Column, role: str, table: RawTable, headers: Headers, journal: Journal
) -> int | None:
    hinted = [c.position for c in table.columns if c.hint == "label"]
    if role == "label" and str(column) == "-1" and table.format == "relational ARFF" and hinted:
        return hinted[-1]  # The relation's members come after the last attribute.
    note_if_ambiguous(column, option_for(role), table, headers, journal)
    if len(found := headers.find(column)) > 1:
        raise table.error(several_headed(column, found, role))
    return found[0] if found else None


def _usual_column(role: str, free: list[int], table: RawTable, spec: DataSpec) -> int | None:
    """The first of the `free` columns, unless it is a label that may well not be the one that is meant."""
    if role == "label" and free:
        is_one_of_several = sum(table.columns[position].hint == "label" for position in free) > 1
        is_overruled = (spec.time is not None or spec.labels) and is_last_attribute(table.columns[free[0]])
        if is_one_of_several or is_overruled or spec.targets:
            return None
    return next(iter(free), None)


def is_last_attribute(column: RawColumn) -> bool:
    """Whether a column of numbers is the label only because it comes last in its file."""
    is_headed_so = column.is_array or name_key(column.name) in ("label", "class")
    return column.hint == "label" and not column.levels and not is_headed_so


def _bags_as_in_label_table(
    table: RawTable, headers: Headers, elsewhere: Headers, taken: set[int], journal: Journal
) -> dict[str, int]:
    """The one column that the file shares with the label table names the bags."""
    shared = [p for name in filter(None, elsewhere.names) for p in headers.named(name) if p not in taken]
    shared = [p for p in dict.fromkeys(shared) if table.columns[p].hint != "feature"]
    likely = [position for position in shared if headers.names[position] in BAG_NAME] or shared
    if len(likely) != 1 or headers.names[likely[0]] in LIKELY_LABEL:
        return {}
    column = table.columns[likely[0]]
    journal.note(
        "column-chosen", f"The bags are named in {column.title}, as in the label table.", column.name
    )
    return {"bag": column.position}


def _dropped(
    table: RawTable, headers: Headers, spec: DataSpec, elsewhere: Headers, optional: bool, journal: Journal
) -> set[int]:
    """The positions that --drop picks out, but for those that --features names and only a pattern drops."""
    # An array of pairs, such as positions, is read as the two columns NAME[0] and NAME[1].
    pairs = [
        f"{name}[{axis}]" for name in split_list(spec.drop) for axis in (0, 1) if f"{name}[1]" in headers
    ]
    selection = headers.select([*spec.drop, *pairs])
    for entry in split_list(spec.drop, headers):
        note_if_ambiguous(entry, "drop", table, headers, journal)
    for entry in selection.unknown:
        is_known = f"{entry}[1]" in pairs or find_name(entry, list(table.unfitting))
        if is_known or (not is_position(entry) and elsewhere.select([entry]).positions):
            continue
        if not optional:
            raise no_such_column(entry, "drop", table, elsewhere.names)
        journal.note("option-unused", f"There is no column '{entry}', so --drop is not used here.")
    features = set(headers.select(spec.features).named)
    if both := features.intersection(selection.named):
        title = table.columns[min(both)].title
        raise table.error(f"{title} is named by both --features and --drop. Choose one.")
    return set(selection.positions) - features


def _refuse_equal_headers(table: RawTable, headers: Headers, dropped: set[int]) -> None:
    kept = Counter(name for position, name in enumerate(headers.names) if name and position not in dropped)
    if name := next((name for name, count in kept.items() if count > 1), None):
        positions = [position + 1 for position in headers.named(name)]
        raise table.error(
            f"columns {listed(positions)} are all headed '{name}'. "
            f"Rename one, or leave it out with {option('drop', positions[-1])}."
        )
