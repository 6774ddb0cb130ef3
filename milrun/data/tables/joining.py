"""Giving bags their rows of a label table."""

from dataclasses import replace

import numpy as np

from milrun.data.tables.cells import Cells, value_of_each
from milrun.data.tables.instances import Columns, Request, encode, listed, quoted
from milrun.data.tables.keys import Key, near_miss
from milrun.data.tables.label_table import LabelTable, id_key
from milrun.data.tables.names import find_name
from milrun.data.tables.roster import NO_INSTANCES, Roster
from milrun.data.tables.table_roles import table_roles

Link = tuple[int, int | None]  # A bag, and one of its records or None.


def attach(own: Roster, table: LabelTable, key: Key, request: Request, files: list[str] | None) -> Roster:
    """The bags with their rows, followed by the rows that have no bag. `files` names the bags' files."""
    positions = table_roles(own, table, key, request)
    links, strays = _links(table, key, len(own.ids), request)
    total, header = len(own.ids) + len(strays), table.names[key.position]
    owners = np.array([bag for bag, _ in links])

    def cells(position: int) -> Cells:
        def locate(cell: int) -> tuple[str, str]:
            bag, record = links[cell]
            if record is None:
                return table.title, f"bag {quoted(own.ids[bag])}"
            source, row = table.locate(record, position)
            return source, f"row {row}, {Columns(table.names).title(position)}"

        texts = ("" if record is None else table.records[record][position] for _, record in links)
        return Cells(table.names[position] or f"column {position + 1}", *encode(texts), owners, locate)

    every = [cells(position) for position in range(len(table.names))]
    names = every[key.position].of_bags()
    ids = own.ids + names[len(own.ids) :]
    if files is not None:
        ids = [_id_of_file(stem, name) for stem, name in zip(ids, names, strict=True)]
    columns = {
        column.header: column.of_bags()
        for position, column in enumerate(every)
        if (table.names[position] or not any(table.names))
        and position not in table.clashes
        and value_of_each(owners, column.codes) is not None
    }
    for name, values in own.columns.items():
        if not find_name(name, list(columns)) or request.like:
            columns[name] = values + [""] * len(strays)
    roles = {role: every[position] for role, position in positions.items()}
    for role, known in own.roles.items():
        if role in roles and not request.like:
            _compare(known, roles[role], request)
        else:
            roles[role] = _extended(known, len(own.ids), total)
    unmatched = _unmatched(links, table, key, positions, files or own.ids, bool(files), request)
    hint = f"Names are taken from {Columns(table.names).title(key.position)} (--bag changes that)."
    lost = [own.ids[bag] for bag, record in links if record is None]
    roster = Roster(
        ids,
        np.concatenate([own.origins, np.full(len(strays), NO_INSTANCES)]),
        roles,
        columns,
        unmatched,
        own.id_column or header or None,
        hint + near_miss(strays, lost),
        header,
    )
    if files is None:
        return roster
    # Files are in the order of their rows, whichever table was given first.
    home = table.homes[key.position]
    rows = [None if record is None else table.rows[record][home] for _, record in links]
    return roster.take(np.argsort([rows[k] or np.inf for k in every[0].firsts], kind="stable"))


def _id_of_file(stem: str, cell: str) -> str:
    """As the table has it, unless it has none or wrote 101 as 101.0."""
    return cell if cell and id_key(cell) != stem else stem


def _links(table: LabelTable, key: Key, n_bags: int, request: Request) -> tuple[list[Link], list[str]]:
    """Each bag's records, and the names in the records that have no bag. Those count on from `n_bags`."""
    links: list[Link] = []
    strays: dict[str | int, int] = {}
    for record, cell in enumerate(table.column(key.position)):
        if found := key.find(cell):
            links += [(bag, record) for bag in found]
        # With new bags, the table may well be that of the training bags too.
        elif not request.like and not request.is_tested(cell):
            links.append((strays.setdefault(cell or record, n_bags + len(strays)), record))
    if both := [
        quoted(cell) for cell in set(table.column(key.position)) if request.is_tested(cell) and key.find(cell)
    ]:
        request.warn(
            f"Bags here and in the test set have the same names: {listed(sorted(both))}. "
            f"Unless the test set has labels of its own, one row of {table.title} labels both."
        )
    linked = {bag for bag, _ in links}
    links += [(bag, None) for bag in range(n_bags) if bag not in linked]
    return links, [name if isinstance(name, str) else "" for name in strays]


def _unmatched(
    links: list[Link],
    table: LabelTable,
    key: Key,
    positions: dict[str, int],
    names: list[str],
    are_files: bool,
    request: Request,
) -> dict[int, tuple[str, str]]:
    bags, instances = ("Files", "file") if are_files else ("Bags", "instances")
    targets = [positions[role] for role in ("label", "time") if role in positions]
    home = table.homes[targets[-1]] if targets else None
    unmatched = {}
    for bag, record in reversed(links):
        if record is None:
            unmatched[bag] = f"{bags} with no row in {table.sources[table.homes[key.position]]}", names[bag]
        elif bag >= len(names):
            source, row = table.locate(record, key.position)
            cell = table.records[record][key.position] or next(filter(None, table.records[record]))
            unmatched[bag] = f"Rows of {source} with no {instances}", f"{quoted(cell)} (row {row})"
        elif home is not None and table.rows[record][home] is None and not table.records[record][targets[-1]]:
            unmatched[bag] = f"{bags} with no row in {table.sources[home]}", names[bag]
    return unmatched


def _extended(cells: Cells, n_bags: int, total: int) -> Cells:
    """With an empty cell for each row that has no bag."""
    if total == n_bags:
        return cells
    longer = replace(
        cells,
        texts=[*cells.texts, ""],
        codes=np.concatenate([cells.codes, np.full(total - n_bags, len(cells.texts))]),
        owners=np.concatenate([cells.owners, np.arange(n_bags, total)]),
    )
    return longer.respelt(longer.texts)


def _compare(known: Cells, given: Cells, request: Request) -> None:
    """The data file and the label table both have the column."""
    remark = f"Column '{known.header}' is not used, as the label table has one."
    pairs = zip(known.of_bags(), given.of_bags(), strict=False)
    odd = sum(bool(a and b) and id_key(a) != id_key(b) for a, b in pairs)
    if odd and not len(known.differing()):
        request.warn(f"{remark} They differ for {odd:,} bags.")
    else:
        request.note(remark)
