"""Where a table of text or a sheet starts: below any title, with or without a header."""

from collections import Counter
from itertools import pairwise, takewhile

from milrun.data.read.limits import check_width
from milrun.data.read.names import name_key
from milrun.data.read.numbers import MISSING, is_number
from milrun.data.read.reading import Reading, quoted

HEAD_ROWS = 100  # The layout is told from this many rows.

Records = list[list[str]]


def find_header(head: Records, reading: Reading, *, any_row_names: bool = False) -> tuple[list[str], int]:
    """Give each column's header, empty if it has none, and the number of records before the data.

    R gives its rows' names no cell in the header. Rising numbers are taken for such names, and with
    `any_row_names` so are any cells that never repeat.
    """
    rows = {k: cells for k, record in enumerate(head) if (cells := _trimmed(record))}
    if not rows:
        raise reading.no_instances()
    check_width(max(map(len, rows.values())), reading)
    header, start = _locate(rows, reading)
    reading.settings["header"] = header is not None
    body = [cells for k, cells in rows.items() if k >= start]
    if header is None:
        _note_title(rows, start, reading)
        return [""] * _usual_width(body), start
    names = [" ".join(name.split()) for name in rows[header]]
    names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes a header.
    if _tells_apart(upper := rows.get(header - 1, []), names):
        reading.note("two-headers", f"Headers that repeat are named after the cells above, in row {header}.")
        names = [
            f"{top}_{name}" if names.count(name) > 1 else name for top, name in zip(upper, names, strict=True)
        ]
        _note_title(rows, header - 1, reading)
    else:
        _note_title(rows, header, reading)
    if _has_row_names(names, body, any_row_names):
        reading.note("row-names", "The header is a cell short, so each row's first cell is read as its name.")
        return ["", *names], start
    return names + [""] * (min(_usual_width(body), len(head[header])) - len(names)), start


def count_expected(cells: list[str], reading: Reading) -> int:
    """Count the headers in this row that the caller expects."""
    return len(
        {name for name in reading.options.expected_names if not is_number(name)} & {*map(name_key, cells)}
    )


def _trimmed(record: list[str]) -> list[str]:
    cells = [cell.strip() for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _usual_width(body: Records) -> int:
    """Rows that end in empty cells are shorter than this, and a few broken ones may be longer."""
    widths = sorted(map(len, body))
    return widths[len(widths) * 3 // 4] if widths else 0


def _note_title(rows: dict[int, list[str]], end: int, reading: Reading) -> None:
    if titles := [k for k in rows if k < end]:
        text = quoted(" ".join(filter(None, rows[titles[0]])))
        more = f" to {titles[-1] + 1}" if len(titles) > 1 else ""
        reading.note("title-skipped", f"Skipped, as a title: row {titles[0] + 1}{more}, starting {text}.")


def _locate(rows: dict[int, list[str]], reading: Reading) -> tuple[int | None, int]:
    """Give the header's position if there is one, and that of the first row after it.

    The data starts at the first wide row that has numbers where most rows have them.
    """
    given = reading.options.header is not False if reading.options.as_text else reading.options.header
    # cBioPortal describes its columns in several rows that start with #. NumPy's single one is the header.
    comments = list(takewhile(lambda k: rows[k][0].startswith("#"), rows))
    following = rows.get(comments[-1] + 1, []) if len(comments) > 1 else []
    if following and not any(map(is_number, following)) and not count_expected(rows[comments[-1]], reading):
        rows = {k: cells for k, cells in rows.items() if k > comments[-1]}
    numbers = {k: {p for p, cell in enumerate(cells) if is_number(cell)} for k, cells in rows.items()}
    counts = Counter(p for positions in numbers.values() for p in positions)
    with_numbers = sum(map(bool, numbers.values()))
    numeric = {p for p, count in counts.items() if 2 * count > with_numbers}

    def texts(k: int) -> set[int]:
        return {p for p in numeric - numbers[k] if p < len(rows[k]) and rows[k][p] not in MISSING}

    def filled(k: int) -> int:
        return 1 + sum(map(bool, rows[k][1:]))  # pandas and R leave the first header empty.

    half = _usual_width(list(rows.values())) / 2
    data = (k for k in rows if len(numbers[k] & numeric) > len(texts(k)) and len(rows[k]) > half)
    first = next(data, max(rows) + 1)
    above = [k for k in rows if k < first and filled(k) > half]
    if given is False:
        return None, above[0] if above else first
    for candidates in (above, [k for k in rows if k == first and filled(k) > half]):
        if any((hits := {k: count_expected(rows[k], reading) for k in candidates}).values()):
            header = max(hits, key=lambda k: (hits[k], filled(k)))
            return header, header + 1
    if above:
        header = max(above, key=filled)
        header += first in rows and header + 1 in above and _tells_apart(rows[header], rows[header + 1])
        return header, header + 1
    if first not in rows:
        return min(rows), min(rows) + 1
    below = [cells for k, cells in rows.items() if k > first]
    if given or _is_counter(rows[first], below):
        return first, first + 1
    if odd := [p for p in texts(first) if counts[p] == len(below) > 2]:
        if (trained := reading.options.trained.get("header")) is not None:
            return (first, first + 1) if trained else (None, first)
        raise reading.error(
            f"{quoted(rows[first][min(odd)])} is the only text in its column, so this row may be a header "
            "or data. Say which with --header or --no-header (`header` in a config or Python).",
            f"row {first + 1}, column {min(odd) + 1}",
        )
    return None, first


def _tells_apart(upper: list[str], names: list[str]) -> bool:
    """Say whether headers repeat, but not together with the row above, as CellProfiler's objects do."""
    if len(upper) != len(names) or not all(upper) or not all(names):
        return False
    pairs = set(zip(upper, names, strict=True))
    return max(len(set(upper)), len(set(names))) < len(names) == len(pairs)


def _is_counter(cells: list[str], below: Records) -> bool:
    """Say whether a row is 0, 1, 2 and so on, as pandas heads unnamed columns. A short one may be data."""
    numbered = cells[1:] if cells[0] == "" else cells
    if numbered != [str(k) for k in range(len(numbered))] or not below:
        return False
    return cells[0] == "" or len(cells) > 4 or not any(cell.lstrip("-").isdigit() for cell in below[0])


def _has_row_names(names: list[str], body: Records, any_names: bool) -> bool:
    if len(body) < 2 or any(len(cells) != len(names) + 1 for cells in body):
        return False
    firsts = [cells[0] for cells in body]
    if any_names:
        return len(set(firsts)) == len(firsts)
    return all(map(str.isdecimal, firsts)) and all(float(a) < float(b) for a, b in pairwise(firsts))
