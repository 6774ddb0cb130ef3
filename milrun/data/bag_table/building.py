"""Making the table of bags: from a file's rows, or from a cohort's files, their names and their folders."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Ints
from milrun.core.vocabulary import ID, INDEX_LEVEL, OUTCOME
from milrun.data.bag_table.bag_table import PART, BagTable, Origin, first_rows
from milrun.data.bag_table.selection import one_spelling
from milrun.data.cells import encode, same_cells, value_of_each
from milrun.data.instance_rows import InstanceRows
from milrun.data.journal import Journal
from milrun.data.name_columns import name_columns
from milrun.data.read.folders import Listing
from milrun.data.read.numbers import as_texts
from milrun.data.read.reading import quoted
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.schema import Columns
from milrun.data.spec import DataSpec, option

FOLDER_COLUMNS = ("folder", "top_folder", "middle_folder")  # The first holds the file.

_INSTANCE = " instance"  # The row of the data file that a row of the table of bags was taken from.
_MOST_FEATURES_AS_COLUMNS = 30  # More are a fingerprint or an embedding, by which nobody sorts bags.
_ROWS_SEEN = 200


def parts_of_rows(table: RawTable, position: int | None, journal: Journal) -> tuple[Ints, list[str]]:
    """Each row's bag, and the names of the bags. With no bags' column, each row is a bag."""
    if position is None:
        return np.arange(len(table)), list(map(str, range(1, len(table) + 1)))
    names, owners = encode(_role_text(table, position))
    if "" in names:
        raise table.error(
            f"the bag is empty. Fill it in, or name another column with {option('bag', 'COLUMN')}.",
            table.place(int((owners == names.index("")).argmax()), position),
        )
    names, merged = encode(one_spelling(names, "bag", journal))
    return merged[owners], names


def _role_text(table: RawTable, position: int) -> NDArray[Any]:
    """A column of names or targets. A line break there means that a quotation mark has swallowed rows."""
    cells = table.text(position)
    if broken := next((cell for cell in dict.fromkeys(cells.tolist()) if "\n" in cell), None):
        raise table.error(
            f"{quoted(broken)} runs over several lines. Close its quotation mark, or remove it.",
            table.place(int((cells == broken).argmax()), position),
        )
    return cells


def table_of_rows(instances: InstanceRows, layout: Columns, wanted: Collection[int]) -> BagTable:
    """The bags of one file, with the `wanted` columns and any other that has one value in each bag."""
    table, owners, names, bag = instances.table, instances.owners, instances.names, layout.bag
    used = np.arange(len(table))
    if instances.kept is not None:  # A bag with no instance left keeps its rows, so that it can be listed.
        used = np.flatnonzero(instances.kept | (np.bincount(owners, instances.kept) == 0)[owners])
    cells = {position: _role_text(table, position) for position in sorted(wanted) if position != bag}
    varying = [column[used] for column in cells.values() if value_of_each(owners[used], column[used]) is None]
    rows = used[first_rows(owners[used], *(encode(column)[1] for column in varying))]
    columns = {} if bag is None else {bag: np.array(names, dtype=object)[owners[rows]]}
    columns |= {position: column[rows] for position, column in cells.items()}
    steady = _steady_columns(instances, used, {*columns, *layout.roles.values()}, has_bags=bag is not None)
    columns |= {position: of_bags[owners[rows]] for position, of_bags in steady.items()}
    bags = replace(BagTable.of(names, owners[rows]), id_column=None if bag is None else layout.header(bag))
    for position, column in columns.items():
        header, place = layout.header(position), partial(table.place, position=position)
        origin = Origin(
            "data", header, table.source, _INSTANCE, place, position, table.columns[position].levels
        )
        bags = bags.with_columns({header: column}, {header: origin})
    return bags.with_columns({_INSTANCE: rows})


def table_of_files(listing: Listing, journal: Journal) -> BagTable:
    """A bag for each file, with its subfolders as columns."""
    bags = BagTable.of(listing.ids, np.arange(len(listing.files)), listing.names)
    paths = [PurePosixPath(name).parent.parts or ("",) for name in listing.names]
    depth = 0 if listing.is_list or not any(path[0] for path in paths) else max(map(len, paths))
    levels = [[path[-1], path[0], path[1] if len(path) > 1 else ""] for path in paths]
    folders = {name: [level[k] for level in levels] for k, name in enumerate(FOLDER_COLUMNS[:depth])}
    return _with_derived(bags, folders, journal)


def with_name_columns(bags: BagTable, spec: DataSpec, journal: Journal) -> BagTable:
    """Add the columns that the bags' names make, such as the patient with which each starts."""
    return _with_derived(bags, name_columns(bags.ids, spec.columns_of_bags), journal)


def with_ids_as_column(bags: BagTable, journal: Journal) -> BagTable:
    """Where no table has a column of them, the files' names are the column `bag`."""
    return replace(_with_derived(bags, {"bag": bags.ids}, journal), id_column="bag")


def with_file_columns(
    bags: BagTable, instances: InstanceRows, layout: Columns, wanted: Collection[int], journal: Journal
) -> BagTable:
    """Add the columns that have one value in each of a cohort's files, such as its patient."""
    assert instances.files is not None
    table, parts = instances.table, bags.cells(PART)
    found = {position: value_of_each(instances.all_owners, instances.text(position)) for position in wanted}
    if not instances.on_disk:
        known = {*wanted, *layout.roles.values()}
        found |= _steady_columns(instances, np.arange(len(table)), known, has_bags=True)
    positions = {table.columns[position].name: position for position in found}
    columns = {name: cells for name, p in positions.items() if name and (cells := found[p]) is not None}
    constants = instances.files.constants
    for name in dict.fromkeys(name for of_file in constants for name in of_file):
        columns[name] = np.array([of_file.get(name, "") for of_file in constants], dtype=object)
    for name, cells in columns.items():
        header = f"{name} (in the files)" if bags.find(name) else name
        origin = Origin("files", name, journal.source, position=positions.get(name), hidden=header != name)
        bags = bags.with_columns({header: cells[parts]}, {header: origin})
    return bags


def _with_derived(bags: BagTable, columns: Mapping[str, list[str]], journal: Journal) -> BagTable:
    """Add a cell for each bag to columns that the data does not have already."""
    for name, cells in columns.items():
        if not bags.find(name):
            column = np.array(cells, dtype=object)[bags.owners]
            bags = bags.with_columns({name: column}, {name: Origin("names", name, journal.source)})
    return bags


def _steady_columns(
    instances: InstanceRows, used: Ints, known: set[int], *, has_bags: bool
) -> dict[int, NDArray[Any]]:
    """Each part's text in the columns that have one value in every part, among the `used` rows."""
    table, owners, columns = instances.table, instances.owners[used], {}
    others = [c for c in table.columns if c.position not in known and c.hint not in ("x", "y")]
    for position in _steady_numbers(table, others, used, owners, has_bags):
        numbers = value_of_each(owners, table.numbers([position], used)[:, 0])
        if numbers is not None and position in table.cells:  # The reader has kept its spelling.
            columns[position] = value_of_each(owners, table.text(position)[used])
        elif numbers is not None:
            columns[position] = as_texts(numbers)
    for column in others:
        is_mixed = column.kind == "mixed" and column.position in table.cells
        if column.kind == "text" or column.levels or is_mixed:
            columns[column.position] = value_of_each(owners, table.text(column.position)[used])
    return {p: cells for p, cells in sorted(columns.items()) if cells is not None and cells[owners].any()}


def _steady_numbers(
    table: RawTable, columns: list[RawColumn], used: Ints, owners: Ints, has_bags: bool
) -> list[int]:
    """The columns of numbers that do not change within the first bags. A site may be coded so."""
    numeric = [c for c in columns if c.name and c.kind == "number" and not c.levels and c.hint != "feature"]
    pairs = np.flatnonzero(np.diff(owners) == 0)[:_ROWS_SEEN]  # The next row is of the same bag.
    these, following = (table.numbers([c.position for c in numeric], used[pairs + step]) for step in (0, 1))
    steady = [numeric[k] for k in np.flatnonzero(same_cells(these, following).all(axis=0))]
    described = list(filter(_describes, steady))
    are_few = has_bags and len(steady) - len(described) <= _MOST_FEATURES_AS_COLUMNS
    return [column.position for column in (steady if are_few else described)]


def _describes(column: RawColumn) -> bool:
    """Whether the format or the header sets a column apart from the measurements."""
    return column.hint not in ("", "feature") or column.name in ID | OUTCOME | INDEX_LEVEL
