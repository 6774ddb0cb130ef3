"""What to read, as the command line, a config or `milrun.load` asks for it."""

from dataclasses import dataclass

Column = str | int  # A header, or a position from 1.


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
