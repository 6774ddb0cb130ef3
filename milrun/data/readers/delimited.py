"""Text tables: CSV, TSV and their kin, and UCI's .data."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from milrun.data.readers.blocks import block_parser, parsed_blocks
from milrun.data.readers.frames import block_rows, from_frames
from milrun.data.readers.header import HEAD_ROWS, Records, feature_cells, find_header
from milrun.data.readers.numbers import MISSING, decimal_mark, is_number
from milrun.data.tables.columns import assign_roles
from milrun.data.tables.instances import Columns, InstanceTable, Request
from milrun.data.text import checked_lines, open_text

_KINDS = {"\t": "tab-separated text", ";": "CSV with semicolons", "|": "text separated by |", ",": "CSV"}
_UCI = "UCI .data"
_HEAD_CHARACTERS = 200_000


def read_delimited(path: Path, request: Request) -> InstanceTable:
    return _read(path, request, lambda names, _body: Columns(names))


def read_uci(path: Path, request: Request) -> InstanceTable:
    """With no header, the class is last, and a first column of text names the bags."""

    def implied(names: tuple[str, ...], body: Records) -> Columns:
        if any(names) or (request.like and request.like.format == _UCI):
            return Columns(names)
        first = next((record for record in body if "".join(record).strip()), [""])[0].strip()
        return Columns(names, bag=None if is_number(first) or first in MISSING else 0, label=len(names) - 1)

    table = _read(path, request, implied)
    if table.columns and not table.columns.named:
        table.format = _UCI
        if "label" in table.texts:  # A record may end with a full stop.
            table.texts["label"] = [label.removesuffix(".") for label in table.texts["label"]]
    return table


def read_records(path: Path, request: Request) -> Records:
    with open_text(path, request) as text:
        lines = list(checked_lines(text, request))
    return _split(lines, _separator(lines[:HEAD_ROWS]), request)[0]


def _read(
    path: Path, request: Request, implied: Callable[[tuple[str, ...], Records], Columns]
) -> InstanceTable:
    with open_text(path, request) as text:
        lines = _head(checked_lines(text, request))
        separator = _separator(lines)
        head, ends = _split(lines, separator, request)
        names, start = find_header(head, request)
        columns = assign_roles(implied(names, head[start:]), request)
        mark = decimal_mark(feature_cells(head, start, columns), request, "," if separator == ";" else ".")
        text.seek(0)
        for _ in range(ends[start - 1] if start else 0):
            text.readline()
        # The spare column is for rows that end in a separator.
        width = max([len(names), *map(len, head[start:])]) + 1
        row_length = sum(map(len, lines)) / len(lines)
        parse = block_parser(separator, mark, width, columns)
        frames = parsed_blocks(text, int(block_rows(width) * row_length), parse, start, columns, request)
        kind = _KINDS.get(separator, "space-separated text")
        with closing(frames):  # After an error too, so that its threads end here.
            return from_frames(
                kind, frames, columns, request, mark, int(1.1 * path.stat().st_size / row_length)
            )


def _head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) >= 10):
            break
    return head


def _reader(lines: list[str], separator: str) -> Any:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(lines: list[str], separator: str, request: Request) -> tuple[Records, list[int]]:
    """The records, and the line that each ends on."""
    reader, records, ends = _reader(lines, separator), [], [0]
    try:
        for record in reader:
            records.append(record)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise request.error(
            f"a cell is far too long ({error}). Look for a quotation mark left open.", f"row {ends[-1] + 1}"
        ) from error
    return records, ends[1:]


def _separator(lines: list[str]) -> str:
    """The one that gives rows of one width, and numbers in their cells. Space is the last resort."""

    def fitness(separator: str) -> float:
        try:
            records = [record for record in _reader(lines, separator) if "".join(record).strip()]
        except csv.Error:
            return 0
        widths = Counter(len(record) for record in records if len(record) > 1)
        if 2 * widths.total() <= len(records):
            return 0
        cells = [cell for record in records[-10:] for cell in record]
        # By characters, or the decimals of a;yes;0,5 would count for more than the whole number.
        numeric = sum(map(len, filter(is_number, cells))) / sum(map(len, cells))
        return max(widths.values()) / len(records) + numeric

    scores = {separator: fitness(separator) for separator in _KINDS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    last = next((line for line in reversed(lines) if line.strip()), "")
    return next((separator for separator in _KINDS if separator in last), " " if fitness(" ") else ",")
