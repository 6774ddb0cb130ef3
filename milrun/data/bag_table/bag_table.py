"""The table of bags: columns of text that remember where each of their cells came from.

Joins are pandas merges. Between them the columns are plain arrays, so that data with no label table is read
without importing pandas, which takes as long as the rest of a short command.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError
from milrun.core.vocabulary import POSSIBLE_GAP, Words
from milrun.data.cells import encode, same_cells
from milrun.data.read.names import find_name
from milrun.data.read.numbers import parse_numbers
from milrun.data.read.reading import quoted

# The table's own columns. A user's header never starts with a space.
BAG = " bag"  # A number that a bag's rows share.
NAME = " name"  # The bag's id.
PART = " part"  # The number of its file, or of its id in the data file. Pooling leaves it as it is.
PART_NAME = " part name"  # Its id before it was pooled. Only a pooled table has this.
MISMATCH = " mismatch"  # Why the bag cannot be used, as the start of a sentence; or empty text.
TITLE = " title"  # What a list of mismatches calls it.

NO_INSTANCES = -1  # The PART of a label table's row that names no bag.


@dataclass(frozen=True)
class Origin:
    """Where a column comes from: the data file, a label table, the bags' own files, or their names."""

    kind: Literal["data", "labels", "files", "names"]
    name: str  # The header as it is written there, or empty text.
    source: str  # What messages call that file.
    row_column: str = ""  # The table's own column that has each cell's row in that file.
    place: Callable[[int], str] = str  # Says where in that file the cell of such a row is.
    position: int | None = None  # Among the columns of the data file.
    levels: tuple[str, ...] = ()  # The values that the file's header allows.
    flaw: str = ""  # Why the column cannot be used, if it cannot.
    combines: tuple[str, ...] = ()  # The columns that it was made of, each filling the gaps of those before.
    hidden: bool = False  # Another file's column of the same name takes its place.


@dataclass(frozen=True, eq=False)
class BagTable:
    """A bag has one row, or several if its instances, its rows in a label table or its parts differ.

    The bags are in the order of their first rows.
    """

    columns: Mapping[str, NDArray[Any]]  # By header, a cell for each row.
    origins: Mapping[str, Origin]  # By header, for all but the table's own columns.
    roles: Mapping[str, str] = field(default_factory=dict)  # The header of the label, the group and so on.
    id_column: str | None = None  # The header of the bags' names, if they have one.
    key_column: str | None = None  # The label table's column by which its rows were matched.
    set_column: str | None = None  # One that was given as the bags' column, but names sets of files.
    join_hint: str = ""  # How the rows were matched, for an error.

    @classmethod
    def of(cls, names: Sequence[str], parts: Ints, titles: Sequence[str] | None = None) -> BagTable:
        """A table with no columns yet, and a row for each entry of `parts`."""
        texts = {NAME: names, TITLE: titles or names, MISMATCH: [""] * len(names)}
        columns = {key: np.array(cells, dtype=object)[parts] for key, cells in texts.items()}
        return cls(columns | {BAG: parts, PART: parts}, {})

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def n_rows(self) -> int:
        return len(self.cells(BAG))

    @cached_property
    def owners(self) -> Ints:
        """Each row's bag, counted from 0."""
        rank = np.empty(self.cells(BAG).max() + 1, dtype=np.intp)
        rank[self.cells(BAG)[self.firsts]] = np.arange(len(self))
        return rank[self.cells(BAG)]

    @cached_property
    def firsts(self) -> Ints:
        """Each bag's first row."""
        return first_rows(self.cells(BAG))

    @cached_property
    def ids(self) -> list[str]:
        return self.cells(NAME)[self.firsts].tolist()

    @property
    def is_pooled(self) -> bool:
        return PART_NAME in self.columns

    def parts(self) -> tuple[Ints, list[str], Ints]:
        """The number, the id and the bag of each part, with the parts of one bag next to each other."""
        rows = first_rows(self.cells(PART))
        rows = rows[np.argsort(self.owners[rows], kind="stable")]
        return (
            self.cells(PART)[rows],
            self.cells(PART_NAME if self.is_pooled else NAME)[rows].tolist(),
            self.owners[rows],
        )

    def cells(self, header: str) -> NDArray[Any]:
        return self.columns[header]

    def holding(self, header: str, words: Words) -> Bools:
        """Which rows hold one of these words in a column."""
        texts, codes = encode(self.cells(header))
        return np.array([text in words for text in texts], dtype=bool)[codes]

    def usable(self, header: str) -> str:
        """Give the header back, unless two label tables disagree in its column."""
        if flaw := self.origins[header].flaw:
            raise UserError(flaw)
        return header

    @property
    def headers_in_use(self) -> set[str]:
        """Those of the columns that name the bags or have a role."""
        parts = (part for header in self.roles.values() for part in self.origins[header].combines)
        return {*filter(None, (self.id_column, self.key_column)), *self.roles.values(), *parts}

    def with_roles(self, roles: Mapping[str, str]) -> BagTable:
        """Give columns these roles. A header A,B stands for each row's first of them that is filled in."""
        table = self
        for header in set(roles.values()) - self.origins.keys():
            *earlier, last = parts = tuple(header.split(","))
            cells = self.cells(last)
            for part in reversed(earlier):
                cells = np.where(self.holding(part, POSSIBLE_GAP), cells, self.cells(part))
            origin = replace(self.origins[parts[0]], name=header, position=None, combines=parts, hidden=True)
            table = table.with_columns({header: cells}, {header: origin})
        return replace(table, roles={**self.roles, **roles})

    def without_role(self, role: str) -> BagTable:
        return replace(self, roles={other: header for other, header in self.roles.items() if other != role})

    def find(self, name: str, *kinds: str) -> list[str]:
        """The headers of the columns with this name, among those of these kinds of origin or else all."""
        headers = [
            h for h, origin in self.origins.items() if (origin.kind in kinds if kinds else not origin.hidden)
        ]
        return [headers[k] for k in find_name(name, [self.origins[h].name for h in headers])]

    def header_at(self, position: int | None) -> str | None:
        """The header of a column of the data file, if the table has it."""
        found = (
            h for h, origin in self.origins.items() if position is not None and origin.position == position
        )
        return next(found, None)

    def bag_columns(self) -> dict[str, list[str]]:
        """Each column that has one value for each bag."""
        shown = [h for h, origin in self.origins.items() if not origin.hidden and not origin.flaw]
        columns = {header: self.cells(header) for header in shown}
        return {
            h: cells[self.firsts].tolist() for h, cells in columns.items() if not len(self.differing(cells))
        }

    def with_columns(
        self, columns: Mapping[str, NDArray[Any]], origins: Mapping[str, Origin] = {}
    ) -> BagTable:
        """Add columns or replace some. The table's own have no origins."""
        return replace(self, columns={**self.columns, **columns}, origins={**self.origins, **origins})

    def keep(self, rows: Bools | Ints) -> BagTable:
        """The table of the rows that are marked, or that are at these positions."""
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, columns={header: cells[rows] for header, cells in self.columns.items()})

    def any_row(self, marked: Bools) -> Bools:
        """For each row, whether some row of its bag is marked."""
        return (np.bincount(self.owners, marked) > 0)[self.owners]

    def differing(self, values: NDArray[Any]) -> Ints:
        """The rows whose value is not that of their bag's first row."""
        if len(self) == len(values):
            return np.empty(0, dtype=np.intp)
        return np.flatnonzero(~same_cells(values, values[self.firsts][self.owners]))

    def one_each(self, header: str, values: NDArray[Any], noun: str, remedy: str) -> NDArray[Any]:
        """Each bag's one value, from the values that a column's cells mean. Two in a bag are an error."""
        if len(odd := self.differing(values)):
            raise self.conflict(header, int(odd[0]), noun, remedy)
        return values[self.firsts]

    def numbers(self, header: str, decimal: str | None) -> Floats:
        """Each row's cell as a number, or NaN."""
        return parse_numbers(
            self.cells(header).tolist(), self.origins[header].source, decimal, f"column '{header}'"
        )

    def locate(self, header: str, row: int) -> str:
        """The file and the place of a cell."""
        origin = self.origins[header]
        number = self.cells(origin.row_column)[row] if origin.row_column else np.nan
        place = f"bag {quoted(self.cells(NAME)[row])}" if np.isnan(number) else origin.place(int(number))
        return f"{origin.source}, {place}"

    def error(self, header: str, rows: Bools, problem: str) -> UserError:
        """An error at the first of these rows. Where `problem` says {cell}, it shows that cell."""
        row = int(rows.argmax())
        shown = problem.replace("{cell}", quoted(self.cells(header)[row]))
        return UserError(f"{self.locate(header, row)}: {shown}")

    def conflict(self, header: str, row: int, noun: str, remedy: str) -> UserError:
        """The error for a row that differs from its bag's first."""
        cells, first = self.cells(header), int(self.firsts[self.owners[row]])
        there = self.locate(header, first).removeprefix(f"{self.origins[header].source}, ")
        return UserError(
            f"{self.locate(header, row)}: bag {quoted(self.cells(NAME)[row])} has the {noun} "
            f"{quoted(cells[row])} here, but is also in {there} with {quoted(cells[first])}. {remedy}"
        )


def first_rows(*codes: Ints) -> Ints:
    """The first row with each combination of these codes, in the order of the rows."""
    combined = codes[0] if len(codes) == 1 else np.column_stack(codes)
    return np.sort(np.unique(combined, axis=0, return_index=True)[1])
