"""Giving bags their rows of a label table."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.data.spec import option
from milrun.data.tables.cells import Cells, value_of_each
from milrun.data.tables.columns import assign_roles, dropped_names, no_label_message
from milrun.data.tables.instances import Columns, Request, encode, listed, quoted
from milrun.data.tables.keys import Key, near_miss
from milrun.data.tables.label_table import LabelTable, id_key
from milrun.data.tables.names import find_name, is_counter_name, may_name_bags, name_key
from milrun.data.tables.roster import BAG_ROLES, NO_INSTANCES, Roster

Link = tuple[int, int | None]  # A bag, and one of its records or None.


def attach(own: Roster, table: LabelTable, key: Key, request: Request, files: list[str] | None) -> Roster:
    """The bags with their rows, followed by the rows that have no bag. `files` names the bags' files."""
    positions = _roles(own, table, key, request)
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
    if files is not None:  # A file's bag is called as its row calls it.
        ids = [
            own if not name or id_key(name) == own != name else name
            for own, name in zip(ids, names, strict=True)
        ]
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


def _links(table: LabelTable, key: Key, n_bags: int, request: Request) -> tuple[list[Link], list[str]]:
    """Each bag's records, and the names in the records that have no bag. Those count on from `n_bags`."""
    links: list[Link] = []
    strays: dict[str | int, int] = {}
    for record, cell in enumerate(table.column(key.position)):
        if found := key.find(cell):
            links += [(bag, record) for bag in found]
        elif not request.like:  # The table may well be that of the training bags too.
            links.append((strays.setdefault(cell or record, n_bags + len(strays)), record))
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


def _roles(own: Roster, table: LabelTable, key: Key, request: Request) -> dict[str, int]:
    """The positions of the table's columns that have a part. The data file may hold the others."""
    remembered = request.like.roles if request.like else {}
    given = {role: getattr(request.spec, role) for role in BAG_ROLES}
    given |= {role: name for role, name in remembered.items() if role in given and given[role] is None}
    spec = replace(
        request.spec, bag=None, drop=(), coords=(), instance_label=None, labels=table.sources, **given
    )
    lenient = frozenset(BAG_ROLES if request.like else ())
    reading = replace(
        request,
        spec=spec,
        source=table.title,
        like=None,
        optional=lenient,
        elsewhere=frozenset(name_key(cells.header) for cells in own.roles.values()),
        notes=[] if request.like else request.notes,
    )
    asked = {"label", *(name_key(str(column)) for column in given.values())}
    # A header may repeat, as long as nothing is taken from its columns.
    names = [n if n not in table.names[:p] or name_key(n) in asked else "" for p, n in enumerate(table.names)]
    columns = assign_roles(Columns(tuple(names), bag=key.position), reading)
    roles = {role: position for role, position in columns.roles.items() if role in BAG_ROLES}
    if key.pool is not None:
        roles.setdefault("pool", key.pool)
    if not {"label", "time"} & (roles.keys() | own.roles.keys()) and spec.time is None:
        roles |= _only_other_column(table, {key.position, *roles.values()}, reading, request)
    for position in set(roles.values()) & table.clashes.keys():
        raise reading.error(
            f"both have a column '{table.names[position]}', and they differ: {table.clashes[position]} "
            "Mend the cell, or rename one column."
        )
    used = {key.position, *roles.values()}
    if unused := [name for p, name in enumerate(table.names) if name and p not in used]:
        files = listed(Path(source).name for source in table.sources)
        request.note(f"Not learnt from, in {files}: {listed(map(quoted, unused), 12)}.")
    return roles


def _only_other_column(
    table: LabelTable, used: set[int], reading: Request, request: Request
) -> dict[str, int]:
    """Of a table with two columns, the one that does not name the bags is the label."""
    names, dropped = table.names, dropped_names(request)
    left = [
        position
        for position, name in enumerate(names)
        if position not in used and (name or not any(names)) and not is_counter_name(name)
        if name_key(name) not in dropped
    ]
    problem = no_label_message(Columns(names, bag=min(used)))
    if len(left) == 1:
        title, values = Columns(names).title(left[0]), set(table.column(left[0]))
        if not may_name_bags(names[left[0]]) or len(values) <= max(2, len(table.records) / 5):
            if request.like and not request.labelled and not _any_known(values, request.like.classes):
                return {}
            request.note(f"The labels are taken from {title} of {table.title}.")
            return {"label": left[0]}
        problem = (
            f"it has no labels, as {title} looks like names of patients. Add the table that has the labels "
            f"with a second --labels, or confirm this column with {option('label', names[left[0]])}."
        )
    if "label" in request.optional:
        return {}
    raise reading.error(problem)


def _any_known(labels: set[str], classes: tuple[str, ...]) -> bool:
    spellings = [{id_key(text).casefold() for text in texts} for texts in (labels, classes)]
    return not classes or bool(spellings[0] & spellings[1])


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
    if not len(known.differing()) and (
        odd := sum(bool(a and b) and id_key(a) != id_key(b) for a, b in pairs)
    ):
        request.warn(f"{remark} They differ for {odd:,} bags.")
    else:
        request.note(remark)
