"""Numbers as people write them: with a decimal point or comma, and perhaps separated thousands."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from milrun.data.tables.instances import Request, quoted

MISSING = frozenset({"", "?", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"})
_WORDS = {word.lower(): math.nan for word in MISSING} | {"true": 1.0, "false": 0.0}
_WORDS |= {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")}
_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"

_PLAIN = {mark: re.compile(rf"[-+]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(\1\d{{3}})*([{mark}]\d+)?")
    for mark, other in _OTHER_MARK.items()
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is about one, or over a thousand.
_ENOUGH_VOTES = 200
_MOST_NUMBERS_SEEN = 20_000


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    cell = _tidy(cell)
    return any(pattern[mark].fullmatch(cell) for pattern in (_PLAIN, _GROUPED) for mark in ".,")


def decimal_mark(cells: Iterable[tuple[str, str]], request: Request, usual: str = ".") -> str:
    """The mark that most of these cells, each given with its place, leave no doubt of."""
    if request.spec.decimal:
        return "," if request.spec.decimal == "comma" else "."
    votes, unclear = {".": 0, ",": 0}, None
    numbers = ((_tidy(cell), place) for cell, place in cells if is_number(cell))
    for cell, place in islice(numbers, _MOST_NUMBERS_SEEN):
        if _EITHER_WAY.fullmatch(cell):
            # A point is taken for a decimal point, unless the file is of a kind that has decimal commas.
            unclear = unclear or ((cell, place) if "," in cell or usual == "," else None)
        elif "." in cell or "," in cell:
            for mark in votes:
                votes[mark] += bool(_PLAIN[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell))
        if max(votes.values()) >= _ENOUGH_VOTES:
            break
    if unclear and not any(votes.values()):
        raise request.error(
            f"{quoted(unclear[0])} may have decimals or thousands. Say which mark is the decimal one with "
            "--decimal comma or --decimal point (`decimal` in a config or Python).",
            unclear[1],
        )
    mark = max((usual, _OTHER_MARK[usual]), key=votes.__getitem__)
    if mark == "," and votes[mark]:
        request.note("Numbers are read with a decimal comma.")
    return mark


def parse_column(cells: Sequence[object], mark: str, request: Request) -> list[float | None]:
    """Each of a column's cells as a number: NaN if it is missing, and None if it is text."""
    texts = [_tidy(cell) if isinstance(cell, str) else str(cell).replace(".", mark) for cell in cells]
    # Among plain fractions, 1,234 may be a slip for 1.234, so it is not taken for thousands.
    fractions = [text for text in texts if mark in text]
    doubtful = not request.spec.decimal and fractions and not any(map(_GROUPED[mark].fullmatch, fractions))
    numbers: list[float | None] = []
    for text in texts:
        if _PLAIN[mark].fullmatch(text):
            numbers.append(float(text.replace(",", ".")))
        elif (grouped := _GROUPED[mark].fullmatch(text)) and not (doubtful and _EITHER_WAY.fullmatch(text)):
            request.note(f"{quoted(grouped[1])} within a number is read as separating thousands.")
            numbers.append(float(text.replace(grouped[1], "").replace(",", ".")))
        else:
            numbers.append(_WORDS.get(text.lower()))
    return numbers


def _tidy(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")
