"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from milrun.core.errors import suggest
from milrun.core.shell import shell_word
from milrun.data.read.frames import decide_decimal_mark, frame_of, from_frames, named_columns
from milrun.data.read.header import HEAD_ROWS, Records, count_expected, find_header
from milrun.data.read.limits import check_shape, check_unpacked_size
from milrun.data.read.names import find_name
from milrun.data.read.numbers import as_text
from milrun.data.read.reading import Reading, listed, quoted
from milrun.data.read.table import RawTable

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"')


def read_excel(path: Path, reading: Reading) -> RawTable:
    title, records = _read_sheet(path, reading)
    reading.settings["sheet"] = title
    names, start = find_header(_spelt(records[:HEAD_ROWS]), reading)
    columns, body = named_columns(names), records[start:]
    stored_as_text = ([cell if isinstance(cell, str) else "" for cell in record] for record in body)
    decide_decimal_mark(stored_as_text, start + 1, columns, reading)
    check_shape(len(body), max(map(len, records)), reading)
    frame = frame_of(body, range(start + 1, len(records) + 1), len(names))
    kind = f"Excel workbook, sheet '{title}'"
    return from_frames(kind, [frame], columns, reading, reread=lambda position: frame.iloc[:, position])


def _spelt(records: list[list[Any]]) -> Records:
    return [[as_text(cell) for cell in record] for record in records]


def _read_sheet(path: Path, reading: Reading) -> tuple[str, list[list[Any]]]:
    openpyxl = reading.library("openpyxl")
    with reading.parsing("an Excel workbook"), zipfile.ZipFile(path) as archive:
        check_unpacked_size(sum(m.file_size for m in archive.infolist()), path.stat().st_size, reading)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = _choose_sheet(book.worksheets, reading)
            records = []
            for record in _records(sheet):
                records.append(record)
                check_shape(len(records), len(record), reading)
            # A streamed sheet does not give its merged cells, and a bag's name often spans its rows.
            for letters, top, bottom in _MERGED_DOWN.findall(archive.read(sheet._worksheet_path)):
                position = openpyxl.utils.column_index_from_string(letters.decode()) - 1
                _fill_down(records[int(top) - 1 : int(bottom)], position)
    return sheet.title, records


def _records(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut the table short.
    for cells in sheet.iter_rows():
        record = [_value(cell) for cell in cells]
        while record and record[-1] is None:
            record.pop()
        yield record


def _value(cell: Any) -> Any:
    """A whole number formatted as 000 is 007 to its owner."""
    if type(cell.value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _fill_down(records: list[list[Any]], position: int) -> None:
    if records and position < len(records[0]):
        for record in filter(None, records[1:]):
            record += [None] * (position + 1 - len(record))
            record[position] = records[0][position]


def _choose_sheet(sheets: list[Any], reading: Reading) -> Any:
    """Take the sheet that is named, or else the only one that holds a table."""
    titles, wanted, trained = (
        [sheet.title for sheet in sheets],
        reading.options.sheet,
        reading.options.trained,
    )
    if wanted is not None and (found := find_name(wanted, titles)):
        return sheets[found[0]]
    if wanted is not None and not (trained and len(sheets) == 1):  # The flag may be for the training data.
        raise reading.error(f"there is no sheet '{wanted}'. {suggest(wanted, titles)}")
    heads = {s: _spelt(list(islice(_records(s), HEAD_ROWS))) for s in sheets if s.sheet_state == "visible"}
    used = [sheet for sheet, head in heads.items() if any(head)] or sheets[:1]
    if len(used) == 1:
        return used[0]
    tables = [s for s in used if any(len(row) > 2 and count_expected(row, reading) for row in heads[s])]
    tables = tables or [s for s in used if sum(len(row) > 1 for row in heads[s]) > 1]
    tables = [sheet for sheet in tables if sheet.title == trained.get("sheet")] or tables
    if len(tables) != 1:
        raise reading.error(
            f"it has several sheets: {listed(sheet.title for sheet in used)}. Choose one, as in "
            f"--sheet {shell_word((tables or used)[0].title)} (`sheet` in a config or Python)."
        )
    reading.note("sheet", f"Of its sheets, {quoted(tables[0].title)} is read (--sheet changes that).")
    return tables[0]
