"""The table that every reader gives: a row for each instance, and columns that have no roles yet."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.errors import UserError
from milrun.core.findings import Finding
from milrun.core.resources import memory_budget
from milrun.data.read.limits import check_memory, check_shape
from milrun.data.read.names import name_key
from milrun.data.read.numbers import (
    MARKS,
    MISSING,
    as_text,
    as_texts,
    count_numbers_and_texts,
    decimal_mark,
    factorize,
    parse_cells,
    without_percent_signs,
)
from milrun.data.read.reading import Reading
from milrun.data.sparse_bags import SparseBags

Kind = Literal["number", "mixed", "text"]  # A column with nothing but gaps counts as one of numbers.
# What a format says of a column. A "feature" is a measurement whatever its name. A column that is set
# "aside" is no measurement, but may describe the instances or their bags.
Hint = Literal["", "feature", "aside", "bag", "label", "instance_label", "instance_name", "x", "y"]

_MOST_BYTES_MADE_DENSE = 500 * 10**6


class RawColumn(NamedTuple):
    """One column, with all that the file itself says of it."""

    name: str  # Empty if the file gives none.
    position: int  # From 0.
    kind: Kind = "number"
    hint: Hint = ""
    reason: str = ""  # Why the format gives that hint, as a phrase.
    levels: tuple[str, ...] = ()  # The values that the file's header allows.
    matrix: str = ""  # The name of the array that it is one of the columns of.
    aliases: tuple[str, ...] = ()  # Its other names, such as the channel that measures a marker.
    is_array: bool = False  # It is an array beside the features, and so is none of them.

    @property
    def title(self) -> str:
        """What messages call it."""
        if not self.name:
            return f"column {self.position + 1}"
        return f"{'array' if self.is_array else 'column'} '{self.name}'"


@dataclass(eq=False)
class RawTable:
    """A file's cells. Plain numbers lie in one matrix, and every other column is an array of its own."""

    format: str
    reading: Reading
    columns: tuple[RawColumn, ...]
    rows: Ints  # Each row's number in the file.
    matrix: Any  # Dense, or SciPy's CSR. NaN stands for a gap or for text.
    slots: Mapping[int, int]  # By position, where a column is in the matrix.
    cells: Mapping[int, NDArray[Any]] = field(default_factory=dict)  # By position, the other columns.
    # Gives a column of the matrix as the file has it, where a double could lose a digit or a leading zero.
    reread: Callable[[int], NDArray[Any]] | None = None
    # By position, the first row of a column of the matrix that holds text, and that text.
    stray_texts: Mapping[int, tuple[int, str]] = field(default_factory=dict)
    locate: Callable[[int], str] | None = None  # Says where a row is, if its number does not.
    declared: dict[str, Any] = field(default_factory=dict)  # See `declarations`.
    one_bag: bool = False  # Unless a column names bags, the file is one bag, and not so many samples.
    open_ended: bool = False  # The format leaves out the last features if they are zero.
    # By name, the arrays that have no value for each row or bag, with a sentence that says so.
    unfitting: Mapping[str, str] = field(default_factory=dict)
    _parsed: dict[int, tuple[Ints, list[Any], list[float | None]]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def source(self) -> str:
        return self.reading.source

    @property
    def findings(self) -> list[Finding]:
        """What the reader found. Asking for a column's numbers can add to it."""
        return self.reading.findings

    @property
    def settings(self) -> dict[str, Any]:
        """What the reader decided, as plain JSON, to pass back as `ReadOptions.trained`."""
        return self.reading.settings

    def error(self, problem: str, place: str | None = None) -> UserError:
        return self.reading.error(problem, place)

    def place(self, row: int, position: int | None = None) -> str:
        """Say where a row, or one of its cells, is in the file."""
        place = self.locate(row) if self.locate else f"row {self.rows[row]}"
        return place if position is None else f"{place}, {self.columns[position].title}"

    def numbers(self, positions: Sequence[int], rows: Ints | None = None) -> Floats:
        """Give these columns as doubles, with NaN for a gap or text. The result may be the table's own."""
        if rows is not None and _is_everything(rows, len(self)):
            rows = None
        check_shape(len(self if rows is None else rows), len(positions), self.reading)
        inside = [k for k, position in enumerate(positions) if position in self.slots]
        if inside and len(inside) == len(positions):
            return self._from_matrix(positions, rows)
        values = np.empty((len(self if rows is None else rows), len(positions)))
        if inside:
            values[:, inside] = self._from_matrix([positions[k] for k in inside], rows)
        for k, position in enumerate(positions):
            if position not in self.slots:
                values[:, k] = self._from_cells(position)[slice(None) if rows is None else rows]
        return values

    def text(self, position: int) -> NDArray[Any]:
        """Give a column as the file spells it, with "" for a gap. Typed numbers get the user's mark."""
        if position in self.cells:
            cells = self.cells[position]
        else:
            cells = self.reread(position) if self.reread else self.numbers([position])[:, 0]
        return as_texts(cells, MARKS[self.reading.options.decimal or "point"])

    def first_text(self, position: int) -> tuple[int, str] | None:
        """Give the first row of a column that holds neither a number nor a gap, and its text."""
        if position in self.slots:
            return self.stray_texts.get(position)
        if (cells := self.cells[position]).dtype.kind in "biuf":
            return None
        if self.columns[position].kind == "text" and kind_of(cells[:1]) == "text":
            return 0, as_text(cells[0])  # This saves parsing a million names.
        codes, distinct, numbers = self._parse(position)
        is_stray = np.array([number is None for number in numbers])[codes]
        return (row := int(is_stray.argmax()), as_text(distinct[codes[row]])) if is_stray.any() else None

    def bags(
        self,
        positions: Sequence[int],
        rows: Ints,
        sizes: Ints,
        annotations: Mapping[str, NDArray[Any]] | None = None,
    ) -> BagSource:
        """Make bags of these features. `rows` runs through the bags, which have these sizes.

        A sparse matrix that is too large to be made dense all at once stays sparse.
        """
        is_large = 8 * len(rows) * len(positions) > min(_MOST_BYTES_MADE_DENSE, memory_budget() // 4)
        if not (is_large and _is_sparse(self.matrix) and all(p in self.slots for p in positions)):
            return Bags.from_sizes(self.numbers(positions, rows), sizes, annotations)
        matrix = self._selected([self.slots[position] for position in positions], None)
        check_memory(4 * int(sizes.max()) * len(positions), "the largest bag, once dense,", self.reading)
        return SparseBags(matrix, rows, np.concatenate([[0], np.cumsum(sizes)]), annotations or {})

    def _from_matrix(self, positions: Sequence[int], rows: Ints | None) -> Floats:
        values = self._selected([self.slots[position] for position in positions], rows)
        with np.errstate(invalid="ignore", over="ignore"):
            values = values.astype(np.float64, copy=False)
        return values.toarray() if _is_sparse(values) else values

    def _selected(self, slots: list[int], rows: Ints | None) -> Any:
        matrix = self.matrix if _is_sparse(self.matrix) else np.asarray(self.matrix)
        if _is_everything(slots, matrix.shape[1]):
            return matrix if rows is None else matrix[rows]
        if _is_sparse(matrix):
            return matrix[:, slots] if rows is None else matrix[:, slots][rows]
        return matrix.take(slots, axis=1) if rows is None else matrix[rows[:, None], slots]

    def _from_cells(self, position: int) -> Floats:
        if (cells := self.cells[position]).dtype.kind in "biuf":
            return np.asarray(cells, np.float64)
        codes, _, numbers = self._parse(position)
        return np.array(numbers, dtype=np.float64)[codes]

    def _parse(self, position: int) -> tuple[Ints, list[Any], list[float | None]]:
        """Give each row's code, the distinct cells, and each of those as a number."""
        if position not in self._parsed:
            codes, distinct = factorize(np.asarray(self.cells[position]))
            bare = without_percent_signs(distinct)
            if bare is not distinct and any(bare) and not set(bare) <= MISSING:
                self.reading.note("percentages", "Percentages are read as the numbers before their signs.")
            placed = ((cell, self.columns[position].title) for cell in bare if isinstance(cell, str))
            mark = MARKS.get(self.settings.get("decimal", "")) or decimal_mark(placed, self.reading) or "."
            self._parsed[position] = codes, distinct, parse_cells(bare, mark, self.reading)
        return self._parsed[position]


def kind_of(cells: NDArray[Any]) -> Kind:
    """Say whether a column holds numbers, text or both."""
    if cells.dtype.kind in "biuf":
        return "number"
    numbers, texts = count_numbers_and_texts(without_percent_signs(factorize(cells)[1]))
    return "number" if not texts else "mixed" if numbers else "text"


def match_columns(
    names: Sequence[str], columns: Sequence[RawColumn], *, by_alias: bool = True
) -> list[int | None]:
    """Find the position of the column that has each name. No column is taken for two names.

    An exact name comes first, then another case or spacing, then a marker's other punctuation, as HLADR for
    HLA-DR, and last an alias. A spelling that fits two columns or two names matches none.
    """
    rounds: list[tuple[Callable[[str], str], Callable[[RawColumn], Sequence[str]]]] = [
        (str, lambda column: [column.name]),
        (name_key, lambda column: [column.name]),
        (_unpunctuated, lambda column: [column.name] if column.aliases else []),
        (name_key, lambda column: column.aliases if by_alias else []),
    ]
    found: list[int | None] = [None] * len(names)
    for key_of, spellings in rounds:
        wanted: dict[str, list[int]] = {}
        for k, name in enumerate(names):
            if name and found[k] is None:
                wanted.setdefault(key_of(name), []).append(k)
        if not wanted:
            break
        offered: dict[str, set[int]] = {}
        taken = set(found)
        for column in columns:
            for spelling in spellings(column) if column.position not in taken else ():
                offered.setdefault(key_of(spelling), set()).add(column.position)
        for key, (k, *rivals) in wanted.items():
            if not rivals and len(fitting := offered.get(key, set()) - taken) == 1:
                found[k] = fitting.pop()
                taken.add(found[k])
    return found


def _unpunctuated(name: str) -> str:
    return re.sub(r"(?<=\w)[-/ ](?=\w)", "", name_key(name))


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "toarray")


def _is_everything(chosen: Sequence[int] | Ints, count: int) -> bool:
    return len(chosen) == count and np.array_equal(chosen, np.arange(count))
