"""What separates a text table's cells, and its lines as lists of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from statistics import median

from milrun.data.readers.numbers import is_number
from milrun.data.tables.instances import Request

SPACES = " "  # Any run of spaces and tabs.
KINDS = {"\t": "tab-separated text", ";": "CSV with semicolons", "|": "text separated by |", ",": "CSV"}

_QUOTED_CELL = re.compile(r'(?<![^\t;|, \n])"[^"]*+(?:""[^"]*+)*+"')
_CELLS_SEEN = 1000


def find_separator(lines: list[str]) -> str:
    """The sniffer's choice among the separators that cut the fewest numbers apart, as in a;yes;0,5."""
    unquoted = _QUOTED_CELL.sub("0", "".join(lines)).replace('"', "").replace("'", "")
    rows = [row for line in unquoted.split("\n") if (row := line.rstrip("\t;|, "))] or [""]
    sample, sniffer = "\n".join(rows), csv.Sniffer()
    if not any(kind in rows[-1] or 2 * sum(kind in row for row in rows) > len(rows) for kind in KINDS):
        spaced = 2 * sum(" " in row.strip() for row in rows) > len(rows)
        return SPACES if spaced else max(",;\t|", key=unquoted.count)
    kept = {kind: median(_length_of_numbers(row, kind) for row in rows[-9:]) for kind in KINDS}
    likely = [kind for kind in KINDS if kept[kind] == max(kept.values())]
    sniffer.preferred = sorted(likely, key=sample.count, reverse=True)
    try:
        return sniffer.sniff(sample, "".join(likely)).delimiter
    except csv.Error:  # The rows differ in width, as they do under a title.
        return sniffer.preferred[0]


def split_lines(
    lines: Iterable[str], separator: str, request: Request, rows_before: int = 0
) -> Iterator[list[str]]:
    """Each row's cells. A quoted cell may run over several lines, and no line is taken before its row."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    row = rows_before + 1
    try:
        for record in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield record
            row += 1
    except csv.Error as error:
        raise request.error(
            f"a cell is far too long ({error}). Look for a quotation mark left open.", f"row {row}"
        ) from error


def _length_of_numbers(row: str, separator: str) -> int:
    return sum(len(cell) + 1 for cell in row.split(separator, _CELLS_SEEN)[:_CELLS_SEEN] if is_number(cell))
