"""From text to numbers as people write them, with either decimal mark, and from typed cells to text."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.data.read.reading import Reading, ReadOptions, quoted

MISSING = frozenset({"", "?", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"})
MARKS = {"point": ".", "comma": ","}

_WORDS = {word.lower(): math.nan for word in MISSING} | {"true": 1.0, "false": 0.0}
_WORDS |= {sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")}
_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"

_PLAIN = {mark: re.compile(rf"[-+]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?") for mark in ".,"}
_GROUPED = {
    mark: re.compile(
        rf"[-+]?[1-9]\d{{0,2}}(?P<{name}>[{_OTHER_MARK[mark]}{_SPACES}])\d{{3}}"
        rf"(?:(?P={name})\d{{3}})*(?:[{mark}]\d+)?"
    )
    for name, mark in MARKS.items()
}
_ANY_NUMBER = "|".join(pattern[mark].pattern for pattern in (_PLAIN, _GROUPED) for mark in ".,")
_NUMBER = re.compile(rf"\s*(?:{_ANY_NUMBER})\s*".replace("[-+]", "[-+\N{MINUS SIGN}]"))
_WORD = re.compile(rf"\s*(?a:{'|'.join(map(re.escape, _WORDS))})\s*", re.IGNORECASE)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is about one, or over a thousand.
_ENOUGH_VOTES = 200
_MOST_NUMBERS_SEEN = 20_000


def is_number(cell: str) -> bool:
    """Say whether the text is a number under either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def count_numbers_and_texts(cells: Iterable[object]) -> tuple[int, int]:
    """Count the cells that are numbers, under either decimal mark, and those of text. Gaps are neither."""
    texts = [cell if isinstance(cell, str) else as_text(cell) for cell in cells]
    others = list(filterfalse(_NUMBER.fullmatch, texts))
    words = [_WORDS[text.strip().lower()] for text in filter(_WORD.fullmatch, others)]
    return len(texts) - len(others) + sum(not math.isnan(word) for word in words), len(others) - len(words)


def decimal_mark(cells: Iterable[tuple[str, str]], reading: Reading, usual: str = ".") -> str | None:
    """Give the mark that most of these cells leave no doubt of, or None if no number among them has one.

    Each cell comes with its place. `usual` is the mark that this kind of file tends to have.
    """
    if reading.options.decimal:
        return MARKS[reading.options.decimal]
    votes = {".": 0, ",": 0}
    unclear: dict[str, tuple[str, str]] = {}
    numbers = ((_tidy(cell), place) for cell, place in cells if is_number(cell))
    for cell, place in islice(numbers, _MOST_NUMBERS_SEEN):
        if _EITHER_WAY.fullmatch(cell):
            unclear.setdefault(cell[-4], (cell, place))
        elif "." in cell or "," in cell:
            for mark in votes:
                votes[mark] += bool(_PLAIN[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell))
        if max(votes.values()) >= _ENOUGH_VOTES:
            break
    if not any(votes.values()):
        return _mark_in_doubt(unclear, reading, usual) if unclear else None
    mark = max((usual, _OTHER_MARK[usual]), key=votes.__getitem__)
    if mark == ",":
        reading.note("decimal-comma", "Numbers are read with a decimal comma.")
    return mark


def _mark_in_doubt(unclear: dict[str, tuple[str, str]], reading: Reading, usual: str) -> str:
    """Settle numbers such as 1,234 as the training data's were, or else ask. `unclear` has one by mark."""
    if trained := reading.options.trained.get("decimal"):
        if thousands := unclear.get(_OTHER_MARK[MARKS[trained]]):
            reading.warn(
                "thousands",
                f"{quoted(thousands[0])} is read as over a thousand, as the training data had a decimal "
                f"{trained}. If that is wrong, give --decimal.",
            )
        return MARKS[trained]
    if usual == "." and "," not in unclear:
        return "."
    cell, place = next(iter(unclear.values())) if usual == "," else unclear[","]
    raise reading.error(
        f"{quoted(cell)} may have decimals or thousands. Say which mark is the decimal one with "
        "--decimal comma or --decimal point (`decimal` in a config or Python).",
        place,
    )


def parse_cells(cells: Sequence[object], mark: str, reading: Reading) -> list[float | None]:
    """Read each of a column's cells as a number: NaN if it is missing, and None if it is text."""
    texts = [_tidy(cell) if isinstance(cell, str) else str(cell).replace(".", mark) for cell in cells]
    # Among plain fractions, 1,234 may be a slip for 1.234, so it is not taken for thousands.
    fractions = [text for text in texts if mark in text]
    doubtful = not reading.options.decimal and fractions and not any(map(_GROUPED[mark].fullmatch, fractions))
    numbers: list[float | None] = []
    for text in texts:
        if _PLAIN[mark].fullmatch(text):
            numbers.append(float(text.replace(",", ".")))
        elif (grouped := _GROUPED[mark].fullmatch(text)) and not (doubtful and _EITHER_WAY.fullmatch(text)):
            reading.note(
                "thousands", f"{quoted(grouped[1])} within a number is read as separating thousands."
            )
            numbers.append(float(text.replace(grouped[1], "").replace(",", ".")))
        else:
            numbers.append(_WORDS.get(text.lower()))
    return numbers


def parse_numbers(texts: Sequence[str], source: str, decimal: str | None = None, place: str = "") -> Floats:
    """Read one column of text, such as a target's, as numbers. Any cell that is no finite number is NaN."""
    reading = Reading(source, ReadOptions(decimal=decimal))
    codes, distinct = factorize(np.array(texts, dtype=object))
    # Beside 850, 1.579 is as likely to be over a thousand, so then the user is asked.
    usual = "," if any(len(text) == 3 and text.isdecimal() for text in distinct) else "."
    mark = decimal_mark(((text, place) for text in distinct), reading, usual) or "."
    numbers = np.array(parse_cells(distinct, mark, reading), dtype=np.float64)[codes]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def without_percent_signs(cells: list[Any]) -> list[Any]:
    """If all the cells of a column that are no gaps are percentages, give the numbers before the signs."""
    filled = (text for cell in cells if (text := as_text(cell)) not in MISSING)
    if all(text.endswith("%") and is_number(text[:-1]) for text in filled):
        return [as_text(cell).removesuffix("%") for cell in cells]
    return cells


def as_text(value: Any) -> str:
    """Spell a typed cell as a person would: 7.0 is 7, a float32 has its own precision, and a gap is empty."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        if value != value:
            return ""
        is_exact = isinstance(value, float) or float(value).is_integer()
        return repr(float(value if is_exact else str(value))).removesuffix(".0")
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else str(value).strip()


def as_texts(cells: NDArray[Any], mark: str = ".") -> NDArray[Any]:
    """Spell each cell, in an array of str objects. Typed fractions get this decimal mark."""
    codes, distinct = factorize(cells)
    texts = [
        as_text(c).replace(".", mark) if isinstance(c, float | np.floating) else as_text(c) for c in distinct
    ]
    return np.array(texts, dtype=object)[codes]


def factorize(cells: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """Give each cell's position among the distinct cells, and those. The last of them stands for a gap."""
    if cells.dtype != object:
        # Cells that describe bags come in runs, and sorting one of each run is much quicker.
        starts_run = np.append(True, cells[1:] != cells[:-1])[: len(cells)]
        distinct, codes = np.unique(cells[starts_run], return_inverse=True)
        return codes[np.cumsum(starts_run) - 1], [
            *(distinct if cells.dtype.kind == "f" else distinct.tolist()),
            "",
        ]
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    return codes, [*distinct.tolist(), ""]


def _tidy(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")
