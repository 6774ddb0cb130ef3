"""A table, and what every format needs to know of its cells."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from milrun.report.render.escaping import one_line

if TYPE_CHECKING:
    import pandas as pd

Value = str | int | float | bool | None

_CODE = re.compile("`((?:milrun |tune: |cv: |--)[^`]+)`")  # What a note tells the reader to type.


@dataclass(frozen=True)
class Shown:
    """A figure that people read as `text`, and that CSV and JSON give as `value`."""

    value: Value
    text: str
    marked: bool = False  # Highlighted in HTML.


Cell = Value | Shown
HeadedRow = dict[str, Cell]  # A row or a part of one, by its columns' headings.


@dataclass(frozen=True)
class Table:
    """Rows under a title, with notes and warnings below. One with no header shows as a titled paragraph."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def records(self) -> list[dict[str, Value]]:
        return [dict(zip(self.header, map(value_of, row), strict=True)) for row in self.rows]

    def frame(self) -> pd.DataFrame:
        """Give the rows as a DataFrame, in which an empty cell is NaN."""
        import pandas as pd

        rows = [[math.nan if value is None else value for value in map(value_of, row)] for row in self.rows]
        return pd.DataFrame(rows, columns=list(self.header))

    def document(self) -> dict[str, object]:
        remarks = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return {"title": self.title, "rows": self.records(), **remarks}

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]


def filled_table(title: str, rows: Sequence[HeadedRow], notes: Sequence[str]) -> Table:
    """Make a table of the columns that some row fills, in the order of the fullest row."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    header = [name for name in names if any(row.get(name, "") != "" for row in rows)]
    return Table(title, header, [[row.get(name, "") for name in header] for row in rows], notes)


def value_of(cell: Cell) -> Value:
    value = cell.value if isinstance(cell, Shown) else cell
    if hasattr(value, "item"):  # A NumPy scalar.
        value = value.item()  # type: ignore[union-attr]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def words_of(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return one_line(cell.text if isinstance(cell, Shown) else spelt_value(value_of(cell)))


def spelt_value(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def numeric_columns(table: Table) -> list[bool]:
    def numeric(cell: Cell) -> bool:
        return isinstance(cell, Shown) or cell == "" or not isinstance(value_of(cell), str | bool)

    return [all(numeric(row[column]) for row in table.rows) for column in range(len(table.header))]


def fitted_widths(table: Table, room: int, gap: int) -> list[int]:
    """Give each column's width in characters. If they exceed `room`, the widest columns of text narrow."""
    columns = list(
        zip(*([words_of(cell) for cell in row] for row in [table.header, *table.rows]), strict=True)
    )
    widths = [max(map(len, column)) for column in columns]
    least = [
        width if numeric else max([len(column[0]), *(len(word) for text in column for word in text.split())])
        for column, width, numeric in zip(columns, widths, numeric_columns(table), strict=True)
    ]
    for _ in range(min(sum(widths) + gap * (len(widths) - 1) - room, sum(widths) - sum(least))):
        widths[max((c for c, floor in enumerate(least) if widths[c] > floor), key=widths.__getitem__)] -= 1
    return widths


def wrapped(text: str, width: int, indent: str = "") -> str:
    if len(text) <= width:
        return text
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def prose(text: str, plain: Callable[[str], str], code: Callable[[str], str]) -> str:
    """Write a note, with `code` applied to the commands that it quotes and `plain` to its other words."""
    parts = _CODE.split(one_line(text))
    return "".join(code(part) if position % 2 else plain(part) for position, part in enumerate(parts))
