"""Conditions such as site=A,B or age>=65, which choose bags or instances."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import POSSIBLE_GAP
from milrun.data.cells import encode, loose_number
from milrun.data.dataset import Dataset
from milrun.data.read.names import appearance, find_name
from milrun.data.read.numbers import as_texts
from milrun.data.read.reading import listed, quoted

Cells = Sequence[str] | NDArray[Any]

_COMPARISONS: dict[str, Any] = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@dataclass(frozen=True)
class ColumnCondition:
    """One value of --where."""

    text: str
    column: str
    sign: str  # =, != or one of the comparisons.
    value: str  # With = and !=, it may list several.

    @classmethod
    def parse(cls, text: str) -> "ColumnCondition":
        """Split a condition at its first =, if it has one, so that a header or a value may hold < or >."""
        end = text.find("=") if "=" in text else max(text.rfind("<"), text.rfind(">"))
        start = end - 1 if text[end - 1 : end + 1] in ("!=", "<=", ">=") else end
        column, sign, value = text[:start].strip(), text[start : end + 1], text[end + 1 :]
        if end < 0 or not column:
            raise UserError(
                f"{quoted(text)} is no condition. Write COLUMN=VALUE, COLUMN=A,B, COLUMN!=VALUE, or a "
                "comparison in quotes, such as 'age>=65'."
            )
        if sign in _COMPARISONS and loose_number(value) is None:
            raise UserError(f"{quoted(text)} is no condition, as {sign} needs a number after it.")
        return cls(text, column, sign, value.removeprefix("=").strip())

    @property
    def negated(self) -> bool:
        return self.sign == "!="

    @property
    def compares(self) -> bool:
        return self.sign in _COMPARISONS

    def holds(self, cells: Cells) -> Bools:
        """Which cells of its column meet the condition. A cell with no value meets no comparison."""
        if self.compares:
            return _COMPARISONS[self.sign](self._numbers(cells), loose_number(self.value))
        texts, codes = encode(cells)
        chosen = set().union(*self._spellings(set(texts)).values())
        return np.array([(text in chosen) != self.negated for text in texts], dtype=bool)[codes]

    def unknown_values(self, cells: Cells, noun: str = "bag") -> str:
        """A sentence on the condition's values that no cell has, which may be mistyped; or empty text."""
        if self.compares:
            return ""
        distinct = dict.fromkeys(cells)
        unknown = [quoted(value) for value, found in self._spellings(set(distinct)).items() if not found]
        held = listed(map(quoted, distinct))
        return (
            f"No {noun} has {listed(unknown)} in column '{self.column}'. It holds {held}." if unknown else ""
        )

    def _numbers(self, cells: Cells) -> NDArray[np.float64]:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
            return cells
        texts, codes = encode(cells)
        numbers = [loose_number(text) for text in texts]
        if odd := [t for t, n in zip(texts, numbers, strict=True) if n is None and t not in POSSIBLE_GAP]:
            raise UserError(
                f"{quoted(self.text)} compares numbers, but column '{self.column}' holds "
                f"{listed(map(quoted, odd))}. Mend those cells, or list the values to keep after =."
            )
        return np.array(numbers, dtype=np.float64)[codes]

    def _spellings(self, cells: set[str]) -> dict[str, set[str]]:
        """For each value, the cells that mean it: 2 and 2.0 do, and so do Male and male."""
        values = [self.value] if self.value in cells else [value.strip() for value in self.value.split(",")]
        return {v: _alike(v, cells, _wording) or _alike(v, cells, loose_number) for v in values}


def matching(dataset: Dataset, conditions: str | Iterable[str]) -> Bools:
    """Which bags meet every condition. A column or a value that no bag has is an error."""
    kept = np.ones(len(dataset.ids), dtype=bool)
    for condition in map(ColumnCondition.parse, [conditions] if isinstance(conditions, str) else conditions):
        cells = bag_column(dataset, condition.column)[1]
        if unknown := condition.unknown_values(cells):
            raise UserError(unknown)
        kept &= condition.holds(cells)
    return kept


def bag_column(dataset: Dataset, name: str) -> tuple[str, list[str]]:
    """The header and cells of a column with one value for each bag, even if it was read as a feature."""
    headers = list(dataset.bag_columns)
    if found := find_name(name, headers):
        return headers[found[0]], dataset.bag_columns[headers[found[0]]]
    for feature in find_name(name, dataset.feature_names):
        lows, highs = dataset.source.summaries.lows[:, feature], dataset.source.summaries.highs[:, feature]
        if np.array_equal(lows, highs, equal_nan=True):
            return dataset.feature_names[feature], as_texts(lows).tolist()
    hint = suggest(name, headers) if headers else "Give a table that has it with --labels."
    raise UserError(f"There is no column '{name}' with one value for each bag. {hint}")


def _alike(value: str, cells: set[str], meaning: Callable[[str], object]) -> set[str]:
    wanted = meaning(value)
    return set() if wanted is None else {cell for cell in cells if meaning(cell) == wanted}


def _wording(cell: str) -> str:
    """A cell without its case or a final .0. Leading zeros stay, since 007 and 7 may be two patients."""
    return appearance(cell).casefold().removesuffix(".0")
