"""A column that says something of bags, wherever it is kept: in the data file or in a label table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.class_order import as_number
from milrun.core.errors import UserError
from milrun.data.readers.numbers import decimal_mark, parse_column
from milrun.data.tables.instances import Request, encode, quoted

_NO_VALUE = re.compile(
    r"\??|\[(not \w+|unknown|discrepancy|pending|completed)\]|'--|#(value!|div/0!|ref!|name\?|num!)"
)
_LIKELY_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "<na>"}
_PERHAPS_NO_VALUE = re.compile(
    r"not[ _](available|reported|applicable|evaluated|evaluable|known|performed|done|tested|assessed"
    r"|determined)|unknown|missing|n\.a\.?|-+|\.|\N{EM DASH}"
)


@dataclass(frozen=True, eq=False)
class Cells:
    """A bag has a cell for each of its instances, or for each of its rows in a table; at least one."""

    header: str
    texts: list[str]  # The distinct ones.
    codes: Ints  # Each cell's position in `texts`.
    owners: Ints  # Each cell's bag.
    locate: Callable[[int], tuple[str, str]]  # A cell's file, and its place there.
    declared: tuple[str, ...] = ()  # The values that the file's header allows.
    of_instances: bool = False

    def regrouped(self, new_owners: Ints) -> Cells:
        """With bag i becoming `new_owners[i]`, or left out where that is -1."""
        kept = np.flatnonzero(new_owners[self.owners] >= 0)
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return replace(
            self,
            texts=[self.texts[code] for code in used],
            codes=codes,
            owners=new_owners[self.owners[kept]],
            locate=lambda cell: self.locate(int(kept[cell])),
        )

    def respelt(self, spellings: Iterable[str]) -> Cells:
        """With another spelling for each of `texts`. Those that become equal are merged."""
        texts, recoded = encode(spellings)
        return replace(self, texts=texts, codes=recoded[self.codes])

    @cached_property
    def firsts(self) -> Ints:
        """Each bag's first cell."""
        return np.unique(self.owners, return_index=True)[1]

    def text(self, cell: int) -> str:
        return self.texts[self.codes[cell]]

    def first_with(self, chosen: Sequence[bool] | Bools) -> int:
        """The first cell whose text is chosen."""
        return int(np.asarray(chosen)[self.codes].argmax())

    def differing(self, meanings: np.ndarray | None = None) -> Ints:
        """The cells that differ from their bag's first: in text, or in the meaning given for each text."""
        values = self.codes if meanings is None else meanings[self.codes]
        return np.flatnonzero(values != values[self.firsts][self.owners])

    def of_bags(self) -> list[str]:
        """Each bag's first text."""
        return [self.texts[code] for code in self.codes[self.firsts].tolist()]

    def error(self, problem: str, cell: int) -> UserError:
        source, place = self.locate(cell)
        return UserError(f"{source}{f', {place}' if place else ''}: {problem}")

    def conflict(self, cell: int, ids: Sequence[str], noun: str, remedy: str) -> UserError:
        """For a cell that differs from its bag's first."""
        bag = self.owners[cell]
        first = int(self.firsts[bag])
        return self.error(
            f"bag {quoted(ids[bag])} has the {noun} {quoted(self.text(cell))} here, but is also in "
            f"{self.locate(first)[1]} with {quoted(self.text(first))}. {remedy}",
            cell,
        )

    def numbers(self, request: Request) -> Floats:
        """Each of `texts` as a number, or NaN. The decimal mark is told as for features."""
        placed = ((text, f"column '{self.header}'") for text in self.texts)
        reading = replace(request, source=self.locate(0)[0])
        # Beside 850, 1.579 is as likely to be over a thousand, so then it is asked about.
        usual = "," if any(len(text) == 3 and text.isdecimal() for text in self.texts) else "."
        parsed = parse_column(self.texts, decimal_mark(placed, reading, usual), reading)
        numbers = np.array(parsed, dtype=np.float64)
        return np.where(np.isfinite(numbers), numbers, np.nan)


def means_nothing(text: str) -> bool:
    """Whether the cell is empty, or holds a mark such as [Not Available] that can be nothing else."""
    return bool(_NO_VALUE.fullmatch(text.casefold()))


def likely_means_nothing(text: str) -> bool:
    """NA can also be North America."""
    return means_nothing(text) or text.casefold() in _LIKELY_NO_VALUE


def may_mean_nothing(text: str) -> bool:
    return likely_means_nothing(text) or bool(_PERHAPS_NO_VALUE.fullmatch(text.casefold()))


def loose_number(text: str) -> float | None:
    """With either decimal mark."""
    return as_number(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def value_of_each(owners: Ints, column: np.ndarray) -> np.ndarray | None:
    """Each bag's value of a column with one for each instance, or None if it varies within a bag."""
    of_bag = np.empty(owners.max() + 1, dtype=column.dtype)
    of_bag[owners] = column
    spread = of_bag[owners]
    both_nan = (spread != spread) & (column != column)
    return of_bag if ((spread == column) | both_nan).all() else None
