"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from milrun.core.errors import suggest
from milrun.data.limits import check_shape, check_unpacked_size
from milrun.data.readers.frames import block_rows, from_frames, from_records
from milrun.data.readers.header import HEAD_ROWS, Records, find_header, marked_cells, names_wanted
from milrun.data.readers.libraries import import_extra, parsing
from milrun.data.readers.numbers import decimal_mark
from milrun.data.spec import option
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request, as_text, listed
from milrun.data.tables.names import find_name

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):\1(\d+)"')


def read_excel(path: Path, request: Request) -> InstanceTable:
    title, records = _read_sheet(path, request)
    names, start = find_header(_as_texts(records[:HEAD_ROWS]), request)
    columns = assign_roles(Columns(names), request)
    stored_as_text = (
        [cell if isinstance(cell, str) else "" for cell in record] for record in records[start:]
    )
    mark = decimal_mark(marked_cells(stored_as_text, start, columns), request)
    step = block_rows(max(map(len, records)))
    blocks = ((first, records[first : first + step]) for first in range(start, len(records), step))
    frames = (
        from_records(block, range(first + 1, first + len(block) + 1), len(names)) for first, block in blocks
    )
    return from_frames(f"Excel workbook, sheet '{title}'", frames, columns, request, mark)


def read_records(path: Path, request: Request) -> Records:
    return _as_texts(_read_sheet(path, request)[1])


def _as_texts(records: list[list[Any]]) -> Records:
    return [[as_text(cell) for cell in record] for record in records]


def _read_sheet(path: Path, request: Request) -> tuple[str, list[list[Any]]]:
    openpyxl = import_extra("openpyxl", request)
    with parsing("an Excel workbook", request), zipfile.ZipFile(path) as archive:
        check_unpacked_size(sum(m.file_size for m in archive.infolist()), path.stat().st_size, request)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = _choose_sheet(book.worksheets, request)
            records = []
            for record in _records(sheet):
                records.append(record)
                check_shape(len(records), len(record), request)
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


def _choose_sheet(sheets: list[Any], request: Request) -> Any:
    titles, wanted = [sheet.title for sheet in sheets], request.spec.sheet
    if wanted is not None and (found := find_name(wanted, titles)):
        return sheets[found[0]]
    if wanted is not None and not (request.like and len(sheets) == 1):
        raise request.error(f"there is no sheet '{wanted}'. {suggest(wanted, titles)}")
    heads = {s: _as_texts(list(islice(_records(s), HEAD_ROWS))) for s in sheets if s.sheet_state == "visible"}
    used = [sheet for sheet, head in heads.items() if any(head)] or sheets[:1]
    if len(used) == 1:
        return used[0]
    tables = [s for s in used if any(len(row) > 2 and names_wanted(row, request) for row in heads[s])]
    tables = tables or [s for s in used if sum(len(row) > 1 for row in heads[s]) > 1]
    if len(tables) != 1:
        raise request.error(
            f"it has several sheets: {listed(sheet.title for sheet in used)}. "
            f"Choose one, as in {option('sheet', (tables or used)[0].title)}."
        )
    request.note(f"Of its sheets, '{tables[0].title}' is read (--sheet changes that).")
    return tables[0]
