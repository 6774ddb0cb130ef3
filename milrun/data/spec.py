"""What to read, as the command line, a config or `milrun.load` asks for it."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Column = str | int  # A header, or a position from 1; -1 is the last column.

# The fields that take one value or several.
LIST_FIELDS = ("drop", "where", "coords", "silence")


@dataclass(frozen=True)
class DataSpec:
    path: str  # A catalogue name, a file or a folder.
    bag: Column | None = None
    label: Column | None = None
    group: Column | None = None
    drop: tuple[Column, ...] = ()
    positive: str | None = None
    labels: str | tuple[str, ...] | None = None  # A label table, or several to join. See `label_tables`.
    encoding: str | None = None
    keep_empty: bool = False  # Empty cells become NaN, for a model to impute.
    sheet: str | None = None  # Of a workbook.
    decimal: Literal["point", "comma"] | None = None  # Else it is told from the numbers.
    header: bool | None = None  # Whether the table has one. Else it is told from the first rows.
    skip_unmatched: bool = False  # Leave out the bags that lack instances or a target.
    where: tuple[str, ...] = ()  # Conditions such as "site=A,B", which a bag must all meet.
    pool: Column | None = None  # Bags that share this become one.
    coords: tuple[Column, ...] = ()  # Two columns, ("X,Y",), or one array of two columns.
    instance_label: Column | None = None
    task: Literal["classes", "number"] | None = None  # Else it is told from the labels.
    time: Column | None = None
    event: Column | None = None
    censored: Column | None = None  # The opposite coding of `event`.
    silence: tuple[str, ...] = ()  # Names of the audit's warnings that the user has judged.

    def without(self, names: Iterable[str]) -> "DataSpec":
        """With these options not given."""
        return replace(self, **{name: getattr(DataSpec, name) for name in names})

    @property
    def label_tables(self) -> tuple[str, ...]:
        return (self.labels,) if isinstance(self.labels, str) else self.labels or ()


def spec_from_json(fields: Mapping[str, Any]) -> DataSpec:
    """From a stored spec, flags or arguments, where several values may be a list and one may stand alone."""
    given = dict(fields)
    for name in (*LIST_FIELDS, "labels"):
        value = given.get(name)
        given[name] = () if value is None else (value,) if isinstance(value, str | int) else tuple(value)
    if len(given["labels"]) < 2:
        given["labels"] = next(iter(given["labels"]), None)
    return DataSpec(**given)


def option(key: str, value: object) -> str:
    """How a message offers an option, to users of the command line, a config and Python alike."""
    given = "" if value is True else f" {shlex.quote(str(value))}"
    return f"{flag(key)}{given} (`{key}` in a config or Python)"


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
