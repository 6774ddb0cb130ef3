"""Text tables: CSV, TSV and their kin, and UCI's .data."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from milrun.data.limits import check_shape
from milrun.data.readers.chunks import Body
from milrun.data.readers.frames import from_frames
from milrun.data.readers.header import HEAD_ROWS, Records, find_header, marked_cells
from milrun.data.readers.layouts import UCI, refuse_sparse_pairs, uci_columns
from milrun.data.readers.numbers import decimal_mark
from milrun.data.readers.separators import KINDS, find_separator, split_lines
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request
from milrun.data.text import checked_lines, open_text

_HEAD_CHARACTERS = 200_000


def read_delimited(path: Path, request: Request) -> InstanceTable:
    return _read(path, request, lambda names, _body, _request: Columns(names))


def read_uci(path: Path, request: Request) -> InstanceTable:
    table = _read(path, request, uci_columns)
    if table.columns and not table.columns.named:
        table.format = UCI
        if "label" in table.texts:  # A record may end with a full stop.
            table.texts["label"] = [label.removesuffix(".") for label in table.texts["label"]]
    return table


def read_records(path: Path, request: Request) -> Records:
    with open_text(path, request) as text:
        lines = list(checked_lines(text, request))
    return list(split_lines(lines, find_separator(lines[:HEAD_ROWS]), request))


def _read(
    path: Path, request: Request, implied: Callable[[tuple[str, ...], Records, Request], Columns]
) -> InstanceTable:
    with open_text(path, request) as text:
        lines = _head(checked_lines(text, request))
        separator = find_separator(lines)
        head = list(split_lines(lines, separator, request))
        refuse_sparse_pairs(head, request)
        names, start = find_header(head, request)
        columns = assign_roles(implied(names, head[start:], request), request)
        check_shape(0, len(columns.features), request)
        text.seek(0)
        list(islice(split_lines(checked_lines(text, request), separator, request), start))  # Past the header.
        body = Body(text, separator, start, request)
        cells = marked_cells(body.records() if body.survey.has_marks else (), start, columns)
        mark = decimal_mark(cells, request, "," if separator == ";" else ".")
        width = max([len(names), *map(len, head[start:])])
        frames = body.frames(columns, mark, width)
        kind = KINDS.get(separator, "space-separated text")
        return from_frames(kind, frames, columns, request, mark, body.survey.lines)


def _head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) >= 10):
            break
    return head
