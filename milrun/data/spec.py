"""What to read, as the command line, a config or `milrun.load` asks for it."""

import shlex
from dataclasses import dataclass
from typing import Literal

Column = str | int  # A header, or a position from 1; -1 is the last column.


@dataclass(frozen=True)
class DataSpec:
    path: str  # A catalogue name, a file or a folder.
    bag: Column | None = None
    label: Column | None = None
    group: Column | None = None
    drop: tuple[Column, ...] = ()
    positive: str | None = None
    labels: str | None = None  # The label table of a folder of bags.
    encoding: str | None = None
    keep_empty: bool = False  # Empty cells become NaN, for a model to impute.
    sheet: str | None = None  # Of a workbook.
    decimal: Literal["point", "comma"] | None = None  # Else it is told from the numbers.
    header: bool | None = None  # Whether the table has one. Else it is told from the first rows.


def option(key: str, value: object) -> str:
    """How a message offers an option, to users of the command line, a config and Python alike."""
    return f"--{key} {shlex.quote(str(value))} (`{key}` in a config or Python)"
