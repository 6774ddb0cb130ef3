"""Where a table starts: below any title, with or without a header."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from milrun.data.readers.numbers import MISSING, is_number
from milrun.data.tables.instances import Columns, Request, quoted
from milrun.data.tables.names import name_key

HEAD_ROWS = 100  # The layout is told from this many rows.

Records = list[list[str]]


def find_header(head: Records, request: Request) -> tuple[tuple[str, ...], int]:
    """Each column's header, empty if it has none, and how many of these records come before the data."""
    rows = {k: cells for k, record in enumerate(head) if (cells := _trimmed(record))}
    if not rows:
        raise request.error("it has no rows of data.")
    header, start = _locate(rows, request)
    if titles := [k for k in rows if k < (start if header is None else header)]:
        text = quoted(" ".join(filter(None, rows[titles[0]])))
        more = f" to {titles[-1] + 1}" if len(titles) > 1 else ""
        request.note(f"Skipped, as a title: row {titles[0] + 1}{more}, starting {text}.")
    body = [cells for k, cells in rows.items() if k >= start]
    if header is None:
        return ("",) * _usual_width(body), start
    names = [" ".join(name.split()) for name in rows[header]]
    names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes a header.
    if _has_row_names(names, body):
        return ("", *names), start
    return (*names, *[""] * (min(_usual_width(body), len(head[header])) - len(names))), start


def marked_cells(body: Iterable[list[str]], rows_before: int, columns: Columns) -> Iterator[tuple[str, str]]:
    """The cells that should be numbers and hold a point or a comma, each with its place."""
    features = columns.features
    for row, record in enumerate(body, rows_before + 1):
        if features and _has_mark("".join(record[features[0] : features[-1] + 1])):
            marked = (p for p in features if p < len(record) and _has_mark(record[p]))
            yield from ((record[p], f"row {row}, {columns.title(p)}") for p in marked)


def text_rows(records: Records, request: Request) -> tuple[tuple[str, ...], list[int], Records]:
    """The headers, and the number and the cells of each row that is not empty."""
    names, start = find_header(records[:HEAD_ROWS], request)
    rows = {k + 1: cells for k, record in enumerate(records) if k >= start and (cells := _trimmed(record))}
    for row, cells in rows.items():
        if len(cells) > len(names):
            raise too_many_cells(row, len(names), request)
    return names, list(rows), [cells + [""] * (len(names) - len(cells)) for cells in rows.values()]


def names_wanted(cells: list[str], request: Request) -> int:
    """How many headers of a bag or label column this row has."""
    given = (name_key(column) for column in (request.spec.bag, request.spec.label) if isinstance(column, str))
    return len({"bag", "label", *(name for name in given if not is_number(name))} & set(map(name_key, cells)))


def too_many_cells(row: int, width: int, request: Request) -> Exception:
    return request.error(
        f"it has more cells than the table's {width} columns. Remove the surplus, give every column a "
        "header, or put quotes round a cell that holds the separator.",
        f"row {row}",
    )


def _has_mark(text: str) -> bool:
    return "." in text or "," in text


def _trimmed(record: list[str]) -> list[str]:
    cells = [cell.strip() for cell in record]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _usual_width(body: Records) -> int:
    """Rows that end in empty cells are shorter, and a few broken ones may be longer."""
    widths = sorted(map(len, body))
    return widths[len(widths) * 3 // 4] if widths else 0


def _locate(rows: dict[int, list[str]], request: Request) -> tuple[int | None, int]:
    """The header's position if there is one, and that of the first row after it."""
    spec = request.spec
    numbers = {k: {p for p, cell in enumerate(cells) if is_number(cell)} for k, cells in rows.items()}
    counts = Counter(p for positions in numbers.values() for p in positions)
    with_numbers = sum(map(bool, numbers.values()))
    numeric = {p for p, count in counts.items() if 2 * count > with_numbers}

    def texts(k: int) -> set[int]:
        return {p for p in numeric - numbers[k] if p < len(rows[k]) and rows[k][p] not in MISSING}

    def filled(k: int) -> int:
        return sum(map(bool, rows[k]))

    half = _usual_width(list(rows.values())) / 2
    data = (k for k in rows if len(numbers[k] & numeric) > len(texts(k)) and len(rows[k]) > half)
    first = next(data, max(rows) + 1)
    above = [k for k in rows if k < first and filled(k) > half]
    if spec.header is False:
        return None, above[0] if above else first
    for candidates in ([k for k in rows if k < first], [k for k in rows if k == first]):
        hits = {k: names_wanted(rows[k], request) for k in candidates if filled(k) > half}
        if any(hits.values()):
            header = max(hits, key=lambda k: (hits[k], filled(k)))
            return header, header + 1
    if above:
        header = max(above, key=filled)
        return header, header + 1
    if first not in rows:
        return min(rows), min(rows) + 1
    below = [cells for k, cells in rows.items() if k > first]
    if spec.header or _is_counter(rows[first], below):
        return first, first + 1
    if odd := [p for p in texts(first) if counts[p] == len(below) > 2]:
        raise request.error(
            f"{quoted(rows[first][min(odd)])} is the only text in its column, so this row may be a header "
            "or data. Say which with --header or --no-header (`header` in a config or Python).",
            f"row {first + 1}, column {min(odd) + 1}",
        )
    return None, first


def _is_counter(cells: list[str], below: Records) -> bool:
    """0, 1, 2 and so on, which pandas writes for columns with no names. A short one may well be data."""
    numbered = cells[1:] if cells[0] == "" else cells
    if numbered != [str(k) for k in range(len(numbered))] or not below:
        return False
    return cells[0] == "" or len(cells) > 4 or not any(cell.lstrip("-").isdigit() for cell in below[0])


def _has_row_names(names: list[str], body: Records) -> bool:
    """R's write.table gives its row numbers no header cell."""
    if len(body) < 2 or any(len(cells) != len(names) + 1 or not cells[0].isdecimal() for cells in body):
        return False
    return all(float(a[0]) < float(b[0]) for a, b in pairwise(body))
