"""The body of a text table: a quick survey of its lines, then pandas' reader, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import pandas as pd

from milrun.data.readers.frames import block_rows
from milrun.data.readers.header import too_many_cells
from milrun.data.readers.numbers import MISSING
from milrun.data.readers.separators import SPACES, split_lines
from milrun.data.tables.instances import Columns, Request, as_text
from milrun.data.text import check_text, checked_lines

_SURVEYED_AT_ONCE = 1 << 18  # Characters.
_MOST_EMPTY_SURPLUS = 100  # Cells in a row, as every other row is padded to match.
_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b'\t;|,"\n'))
_NUMBER_OUTLINE = bytes.maketrans(b"123456789E", b"000000000e")
# Before 3.1, pandas' fast parser can be off by a bit past 15 digits or with an exponent. Its exact one is
# four times slower, so it is used only for files with such numbers.
_FAST_PARSER_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


@dataclass
class Survey:
    lines: int = 0
    widths: set[int] = field(default_factory=set)  # Of lines, in cells, as if nothing were quoted.
    has_odd_quotes: bool = False  # On some line, so a row may run over several.
    has_marks: bool = False  # A cell may hold a decimal point or comma.
    needs_exact_parser: bool = False


class Body:
    """The rows below the header. `text` is at the first of them, and `rows_before` are above it."""

    def __init__(self, text: IO[str], separator: str, rows_before: int, request: Request) -> None:
        self.text, self.separator, self.rows_before, self.request = text, separator, rows_before, request
        self._start = text.tell()
        self.survey = self._survey()

    def records(self) -> Iterator[list[str]]:
        self.text.seek(self._start)
        lines = chain(iter(self.text.readline, ""), ["\n"])  # An open quotation mark takes in the last.
        return split_lines(lines, self.separator, self.request, self.rows_before)

    def frames(self, columns: Columns, mark: str, width: int) -> Iterator[pd.DataFrame]:
        """With at least `width` columns, and the file's row numbers as the index."""
        widths = self.survey.widths
        if not widths:
            return
        ragged = widths != {width}
        # pandas drops surplus cells unseen if their row starts a chunk, so doubtful rows are checked first.
        if max(widths) > width or self.survey.has_odd_quotes:
            width = self._checked_width(len(columns.names), width)
        self.text.seek(self._start)
        numeric = set(columns.features) - set(columns.nominal)
        options: dict[str, Any] = {"float_precision": "round_trip"} if self.survey.needs_exact_parser else {}
        try:
            with pd.read_csv(
                _LineByLine(self.text) if ragged else self.text,
                chunksize=block_rows(width),
                sep=r"\s+" if self.separator == SPACES else self.separator,
                decimal=mark,
                header=None,
                names=range(width),
                index_col=False,
                dtype={position: object for position in range(width) if position not in numeric},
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
            self._checked_width(len(columns.names), width)
            raise self.request.error(
                f"it cannot be read as a table ({as_text(error)}). Save it again."
            ) from error

    def _survey(self) -> Survey:
        """This also meets a file's limits and its encoding's errors, before the slow work."""
        survey, separator = Survey(), self.separator
        while block := self.text.read(_SURVEYED_AT_ONCE):
            block = check_text(block, self.request) + next(checked_lines(self.text, self.request), "")
            raw = block.removesuffix("\n").encode()
            lines = raw.translate(None, _ALL_BUT_PUNCTUATION).split(b"\n")
            survey.lines += len(lines)
            if separator == SPACES:
                survey.widths |= {len(line.split()) for line in raw.split(b"\n")}
            else:
                survey.widths |= {line.count(separator.encode()) + 1 for line in set(lines)}
            if has_quotes := '"' in block:
                survey.has_odd_quotes |= any(line.count(b'"') % 2 for line in set(lines))
            survey.has_marks |= "." in block or ("," in block and (separator != "," or has_quotes))
            if not (_FAST_PARSER_IS_EXACT or survey.needs_exact_parser):
                outline = raw.translate(_NUMBER_OUTLINE, b"." if separator == "," else b".,")
                survey.needs_exact_parser = b"0" * 16 in outline or (b"e" in outline and b"0e" in outline)
        return survey

    def _checked_width(self, width: int, usual: int) -> int:
        """The most cells in a row. Those past `width` must be empty, and each quotation mark closed."""
        widest, row, record = usual, 0, [""]
        for row, record in enumerate(self.records(), self.rows_before + 1):
            if len(record) > width:
                if "".join(record[width:]).strip() or len(record) > usual + _MOST_EMPTY_SURPLUS:
                    raise too_many_cells(row, width, self.request)
                widest = max(widest, len(record))
        if record:
            raise self.request.error("a quotation mark is never closed. Close or remove it.", f"row {row}")
        return widest


class _LineByLine:
    """Given more than a line at a time, pandas 2 can overrun its buffer as it pads short and blank rows."""

    def __init__(self, text: IO[str]) -> None:
        self.read, self._text = text.readline, text

    def __iter__(self) -> Iterator[str]:
        return iter(self._text)
