"""Text tables: CSV, TSV and their kin, and UCI's .data. pandas parses all that is below the header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import median
from typing import IO, Any

import numpy as np
import pandas as pd

from milrun.data.read.frames import (
    block_rows,
    decide_decimal_mark,
    from_frames,
    named_columns,
    too_many_cells,
)
from milrun.data.read.header import HEAD_ROWS, Records, find_header
from milrun.data.read.numbers import MISSING, as_text, is_number
from milrun.data.read.reading import Reading, quoted
from milrun.data.read.table import RawColumn, RawTable
from milrun.data.read.text import check_text, checked_lines, open_text

_SPACES = " "  # Any run of spaces and tabs.
_KINDS = {",": "CSV", ";": "CSV with semicolons", "\t": "tab-separated text", "|": "text separated by |"}
_HEAD_CHARACTERS = 200_000
_CELLS_SEEN = 1000  # Of a row, in choosing the separator.
_QUOTED_CELL = re.compile(r'(?<![^\t;|, \n])"[^"]*+(?:""[^"]*+)*+"')
_PAIR = re.compile(r"\d+:[-+]?[\d.]+([eE][-+]?\d+)?")
_CLOCK = re.compile(r"\d\d?:\d\d(\.\d+)?")

_SURVEYED_AT_ONCE = 1 << 18  # Characters.
_MOST_EMPTY_SURPLUS = 100  # Cells in a row, as every other row is padded to match.
_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b'\t;|,"\n'))
_NUMBER_OUTLINE = bytes.maketrans(b"123456789E", b"000000000e")
# Before 3.1, pandas' fast parser can be off by a bit past 15 digits or with an exponent. Its exact one is
# four times slower, so it is used only for files with such numbers.
_FAST_PARSER_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def read_delimited(path: Path, reading: Reading, *, uci: bool = False) -> RawTable:
    with open_text(path, reading) as text:
        lines = _head(checked_lines(text, reading))
        separator = reading.settings["separator"] = _find_separator(lines)
        head = list(_split(lines, separator, reading))
        if not reading.options.as_text:
            _refuse_sparse_pairs(head, reading)
        # Between commas, a row may have a cell too many because a number has a decimal comma.
        names, start = find_header(head, reading, any_row_names=separator != "," or lines[-1][:1] == '"')
        columns = named_columns(names)
        if uci and not any(names) and "uci" not in reading.options.trained:
            _hint_uci_layout(columns, head[start:])
        body = _Body(separator, start, len(names), reading)
        body.survey(text, max([len(names), *map(len, head[start:])]))
        records = body.records(text) if body.has_marks else ()
        mark = decide_decimal_mark(records, start + 1, columns, reading, "," if separator == ";" else ".")
        apart = reading.options.expected_among(names) | {column.position for column in columns if column.hint}
        frames = body.frames(text, set(range(len(names))) - apart, mark)

        def reread(position: int) -> pd.Series:
            with open_text(path, reading) as again:
                blocks = body.frames(again, set(), mark, only=position)
                return pd.concat([frame[position].copy() for frame in blocks])

        kind = _KINDS.get(separator, "space-separated text")
        return from_frames(kind, frames, columns, reading, expected_rows=body.lines, reread=reread)


def read_uci(path: Path, reading: Reading) -> RawTable:
    table = read_delimited(path, reading, uci=True)
    if any(column.name for column in table.columns):
        return table
    reading.settings["uci"] = True
    if (last := len(table.columns) - 1) in table.cells:  # A record may end with a full stop.
        labels = np.array([label.removesuffix(".") for label in table.text(last)], dtype=object)
        table = replace(table, cells={**table.cells, last: labels})
    return replace(table, format="UCI .data")


def _hint_uci_layout(columns: list[RawColumn], body: Records) -> None:
    """With no header, the class is last, and a first column of text names the bags."""
    first = next((record[0].strip() for record in body if "".join(record).strip()), "")
    if not is_number(first) and first not in MISSING:
        columns[0] = columns[0]._replace(hint="bag", reason="a first column of text in a .data file")
    columns[-1] = columns[-1]._replace(hint="label", reason="the last column of a .data file")


def _head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) >= 10):
            break
    return head


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that leaves the most of the numbers whole, and then the most rows alike."""
    unquoted = _QUOTED_CELL.sub("0", "".join(lines)).replace('"', "").replace("'", "")
    rows = [row for line in unquoted.split("\n") if (row := line.rstrip("\t;|, "))] or [""]
    likely = [kind for kind in _KINDS if kind in rows[-1] or 2 * sum(kind in row for row in rows) > len(rows)]
    if not likely:
        spaced = 2 * sum(" " in row.strip() for row in rows) > len(rows)
        return _SPACES if spaced else max(_KINDS, key=unquoted.count)

    def fitness(kind: str) -> tuple[float, bool, int, int]:
        cells = (row.split(kind, _CELLS_SEEN)[:_CELLS_SEEN] for row in rows[-9:])
        numbers = median(sum(len(cell) + 1 for cell in row if is_number(cell)) for row in cells)
        counts = Counter(row.count(kind) for row in rows if kind in row)
        is_prose = kind == "," and 2 * unquoted.count(", ") > unquoted.count(",")
        return numbers, not is_prose, max(counts.values()), unquoted.count(kind)

    return max(likely, key=fitness)


def _split(
    lines: Iterable[str], separator: str, reading: Reading, rows_before: int = 0
) -> Iterator[list[str]]:
    """Give each row's cells. A quoted cell may run over several lines, and no line is taken ahead."""
    if separator == _SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    row = rows_before + 1
    try:
        for record in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield record
            row += 1
    except csv.Error as error:
        raise reading.error(
            f"a cell is far too long ({error}). Look for a quotation mark left open.", f"row {row}"
        ) from error


def _refuse_sparse_pairs(head: Records, reading: Reading) -> None:
    """Cells such as 3:0.5 would be taken for text, and left out or made classes."""
    rows = [cells for record in head if (cells := " ".join(record[-8:]).split()) and cells[0][0] != "#"]
    ends = [list(takewhile(_PAIR.fullmatch, reversed(cells))) for cells in rows]
    ends = [[] if all(map(_CLOCK.fullmatch, pairs)) else pairs for pairs in ends]
    fewest = 1 if ends and ends[0] else 3  # Under a header, a column or two of them may be ratios.
    if 2 * len(sparse := [pairs for pairs in ends if len(pairs) >= fewest]) > len(rows):
        raise reading.error(
            f"its features are index:value cells, such as {quoted(sparse[0][-1])}, which a table cannot "
            "have. Give each feature a column, or save it with the ending .svm and lines of the form "
            "`instance:bag:label index:value index:value`."
        )


@dataclass
class _Body:
    """The rows below the header, and what a quick survey of their lines shows."""

    separator: str
    rows_before: int
    n_columns: int
    reading: Reading
    lines: int = 0
    widths: set[int] = field(default_factory=set)  # Of the lines, in cells, as if nothing were quoted.
    width: int = 0  # The most cells in a row, with any empty ones past the table's columns.
    has_marks: bool = False  # A cell may hold a decimal point or comma.
    needs_exact_parser: bool = False

    def survey(self, text: IO[str], usual_width: int) -> None:
        """Pass over the lines, which also meets the file's limits and encoding before the slow work."""
        self._rewind(text)
        separator, has_odd_quotes = self.separator, False
        while block := text.read(_SURVEYED_AT_ONCE):
            block = check_text(block, self.reading) + next(checked_lines(text, self.reading), "")
            raw = block.removesuffix("\n").encode()
            lines = raw.translate(None, _ALL_BUT_PUNCTUATION).split(b"\n")
            self.lines += len(lines)
            if separator == _SPACES:
                self.widths |= {len(line.split()) for line in raw.split(b"\n")}
            else:
                self.widths |= {line.count(separator.encode()) + 1 for line in set(lines)}
            if has_quotes := '"' in block:
                has_odd_quotes |= any(line.count(b'"') % 2 for line in set(lines))
            self.has_marks |= "." in block or ("," in block and (separator != "," or has_quotes))
            if not (_FAST_PARSER_IS_EXACT or self.needs_exact_parser):
                outline = raw.translate(_NUMBER_OUTLINE, b"." if separator == "," else b".,")
                self.needs_exact_parser = b"0" * 16 in outline or (b"e" in outline and b"0e" in outline)
        self.width = usual_width
        # pandas drops surplus cells unseen if their row starts a chunk, so doubtful rows are checked first.
        if max(self.widths, default=0) > usual_width or has_odd_quotes:
            self._check_rows(text)

    def records(self, text: IO[str]) -> Iterator[list[str]]:
        self._rewind(text)
        lines = chain(iter(text.readline, ""), ["\n"])  # An open quotation mark takes in the last one.
        return _split(lines, self.separator, self.reading, self.rows_before)

    def frames(
        self, text: IO[str], numeric: set[int], mark: str, only: int | None = None
    ) -> Iterator[pd.DataFrame]:
        """Give blocks of rows, indexed by their numbers in the file. Only `numeric` columns are parsed.

        If `only` one column is needed, the blocks may lack the others.
        """
        if not self.widths:
            return
        self._rewind(text)
        options: dict[str, Any] = {"float_precision": "round_trip"} if self.needs_exact_parser else {}
        is_even = self.widths == {self.width}
        if only is not None and is_even:
            options["usecols"] = [only]
        try:
            with pd.read_csv(
                text if is_even else _LineByLine(text),
                chunksize=block_rows(self.width),
                sep=r"\s+" if self.separator == _SPACES else self.separator,
                decimal=mark,
                header=None,
                names=range(self.width),
                index_col=False,
                dtype={position: object for position in range(self.width) if position not in numeric},
                na_values=dict.fromkeys(numeric, MISSING),
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                **options,
            ) as chunks:
                for frame in chunks:
                    frame.index += self.rows_before + 1
                    yield frame
        except pd.errors.ParserError as error:
            self._check_rows(text)
            raise self.reading.error(
                f"it cannot be read as a table ({as_text(error)}). Save it again."
            ) from error

    def _rewind(self, text: IO[str]) -> None:
        text.seek(0)
        list(
            islice(_split(checked_lines(text, self.reading), self.separator, self.reading), self.rows_before)
        )

    def _check_rows(self, text: IO[str]) -> None:
        """Require that cells past the table's columns are empty, and that each quotation mark is closed."""
        usual, row, record = self.width, 0, [""]
        for row, record in enumerate(self.records(text), self.rows_before + 1):
            if len(record) > self.n_columns:
                if "".join(record[self.n_columns :]).strip() or len(record) > usual + _MOST_EMPTY_SURPLUS:
                    raise too_many_cells(row, self.n_columns, self.reading)
                self.width = max(self.width, len(record))
        if record:
            raise self.reading.error("a quotation mark is never closed. Close or remove it.", f"row {row}")


class _LineByLine:
    """Given more than a line at a time, pandas 2 can overrun its buffer as it pads short and blank rows."""

    def __init__(self, text: IO[str]) -> None:
        self.read, self._text = text.readline, text

    def __iter__(self) -> Iterator[str]:
        return iter(self._text)
