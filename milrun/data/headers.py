"""Which columns an option means: by header, by position, or by a shell pattern."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from milrun.data.read.names import name_key
from milrun.data.read.table import RawTable
from milrun.data.spec import Column, is_position


class SelectedColumns(NamedTuple):
    """The columns that a list of headers, positions and patterns picks out."""

    named: list[int]  # By their header or position.
    matched: list[int]  # By a pattern.
    unknown: list[str]  # The entries that pick out nothing.

    @property
    def positions(self) -> list[int]:
        return list(dict.fromkeys([*self.named, *self.matched]))


@dataclass(frozen=True)
class Headers:
    """A table's headers, with empty text for a column that has none."""

    names: Sequence[str]
    aliases: Sequence[Sequence[str]] = ()  # Each column's other names, such as a marker's channel.
    numbered: int | None = None  # How many of the columns have a number, unless all do.

    @classmethod
    def of(cls, table: RawTable) -> "Headers":
        """The headers of a table. In a file of arrays, positions count only the features' columns."""
        columns, matrix = table.columns, table.columns[0].matrix
        numbered = sum(column.matrix == matrix for column in columns) if matrix else None
        return cls([column.name for column in columns], [column.aliases for column in columns], numbered)

    @property
    def width(self) -> int:
        return len(self.names) if self.numbered is None else self.numbered

    def named(self, name: str) -> list[int]:
        """The columns with this very header, else those with it in another spelling or as an alias."""
        exact, loose, aliased = self._indexes
        return exact.get(name) or loose.get(key := name_key(name)) or aliased.get(key, [])

    def position(self, column: Column) -> int | None:
        """The position from 0, if `column` is the number of one of the columns."""
        number = int(column) if is_position(column) else 0
        return (number - 1 if number > 0 else self.width + number) if 0 < abs(number) <= self.width else None

    def find(self, column: Column) -> list[int]:
        position = self.position(column)
        return self.named(str(column)) if position is None else [position]

    def select(self, given: Iterable[Column]) -> SelectedColumns:
        """Find the columns of a list of entries. One that is a header is no pattern, whatever it contains."""
        selection = SelectedColumns([], [], [])
        for entry in split_list(given, self):
            if found := self.find(entry):
                selection.named.extend(found)
            elif found := self._matching(entry):
                selection.matched.extend(found)
            else:
                selection.unknown.append(entry)
        return selection

    def __contains__(self, name: object) -> bool:
        return bool(self.named(str(name)))

    def _matching(self, pattern: str) -> list[int]:
        """The columns that a pattern matches. Case counts, unless nothing would then match."""
        if not set(pattern) & set("*?["):
            return []
        headed = [(position, name) for position, name in enumerate(self.names) if name]
        return [position for position, name in headed if fnmatchcase(name, pattern)] or [
            position for position, name in headed if fnmatchcase(name.casefold(), pattern.casefold())
        ]

    @cached_property
    def _indexes(self) -> list[dict[str, list[int]]]:
        exact, loose, aliased = indexes = [defaultdict[str, list[int]](list) for _ in range(3)]
        for position, name in enumerate(self.names):
            if name:
                exact[name].append(position)
                loose[name_key(name)].append(position)
        for position, aliases in enumerate(self.aliases):
            for alias in aliases:
                aliased[name_key(alias)].append(position)
        return [dict(index) for index in indexes]


def split_list(given: Iterable[Column | None], whole: Container[str] = ()) -> list[str]:
    """Split each A,B into A and B, except for the entries in `whole`."""
    entries = [str(entry) for entry in given if entry is not None]
    parts = (part.strip() for entry in entries for part in ([entry] if entry in whole else entry.split(",")))
    return [part for part in parts if part]
