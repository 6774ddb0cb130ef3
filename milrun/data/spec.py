"""The reading options. Each is declared here once, and flags and config keys follow from it.

`load` writes them out again for editors and type checkers, and a test keeps the two alike.
"""

# ruff: noqa: RUF009 - `_option` only calls dataclasses.field.

import re
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, get_args, get_origin

from milrun.core.shell import shell_word

Column = str | int  # A header, or a position from 1; -1 is the last column.


def _option(metavar: str, text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text})


@dataclass(frozen=True)
class DataSpec:
    """What to read, and the options that overrule milrun's guesses about it."""

    path: str  # A catalogue name, a file or a folder.
    bag: Column | None = _option("COLUMN", "The bags' column: its header, or its position from 1.")
    label: Column | None = _option("COLUMN", "The labels' column.")
    group: Column | None = _option("COLUMN", "Keep bags that share this, such as a patient, in one fold.")
    drop: tuple[Column, ...] = _option(
        "A,B", "Columns that are no features. Patterns such as 'id*' work.", ()
    )
    positive: str | None = _option(
        "LABEL", "The positive class, against all others. For survival, the value that means yes."
    )
    labels: str | tuple[str, ...] | None = _option(
        "FILE", "A table with a row per bag. Give two to join them."
    )
    encoding: str | None = _option("NAME", "A text file's encoding, such as cp1252.")
    keep_empty: bool = _option("", "Read empty cells as NaN, for an estimator with `impute`.", False)
    sheet: str | None = _option("NAME", "The sheet of a workbook.")
    decimal: Literal["point", "comma"] | None = _option("", "The decimal mark, if it is unclear.")
    header: bool | None = _option("", "Whether a table has a header, if it is unclear.")
    skip_unmatched: bool = _option("", "Use the bags with both instances and a target; list the rest.", False)
    where: tuple[str, ...] = _option(
        "CONDITION", "Keep the bags, or instances, that meet it: site=A,B or site!=C or 'age>=65'.", ()
    )
    pool: Column | None = _option("COLUMN", "Make one bag of those that share this, such as a patient.")
    coords: tuple[Column, ...] = _option("X,Y", "The instances' positions, which are never features.", ())
    instance_label: Column | None = _option(
        "COLUMN", "The instances' truth, used only to judge their scores."
    )
    task: Literal["classes", "number"] | None = _option("", "What the label is, if it is unclear.")
    time: Column | None = _option(
        "COLUMN", "For survival: the time to the event or the last visit. Of A,B, the first that is filled."
    )
    event: Column | None = _option("COLUMN", "For survival: whether the event happened.")
    censored: Column | None = _option("COLUMN", "For survival, the opposite coding: whether it did not.")
    silence: tuple[str, ...] = _option("CODE", "Hide a finding that you have judged.", ())
    features: tuple[Column, ...] = _option(
        "A,B", "Exactly these columns are features. Patterns such as 'CD*' work; text is one-hot encoded.", ()
    )
    classes: tuple[str, ...] = _option(
        "A,B", "Exactly these classes, as spelt. Other labels are missing.", ()
    )
    order: tuple[str, ...] = _option("A,B,C", "The classes are ordered grades, from the lowest up.", ())
    targets: tuple[Column, ...] = _option(
        "A,B", "Several labels' columns, or a pattern: a study for each.", ()
    )
    covariates: tuple[Column, ...] = _option(
        "A,B", "Columns with one value per bag, such as age, to which the instances should add.", ()
    )
    matrix: str | None = _option("NAME", "The matrix of an AnnData: X, raw, a layer, or a key of obsm.")
    compensate: bool = _option("", "Apply each .fcs file's spillover matrix.", False)
    transform: str | None = _option("NAME", "Transform the features: arcsinh:COFACTOR, log1p or lognorm.")
    neighbours: int | None = _option("K", "Add to each instance the mean features of its K nearest.")

    def without(self, names: Iterable[str]) -> "DataSpec":
        """The same spec with these options not given."""
        return replace(self, **{name: OPTIONS[name].default for name in names})

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: value for name in OPTIONS if (value := getattr(self, name)) != OPTIONS[name].default}

    @property
    def columns_of_bags(self) -> list[str]:
        """The columns that the options name for facts about whole bags, with each A,B also split."""
        single = (self.label, self.group, self.pool, self.time, self.event, self.censored)
        compared = (re.split(r"[<>!]?=" if "=" in text else "[<>]", text)[0] for text in self.where)
        given = [str(c) for c in (*single, *self.targets, *self.covariates, *compared) if c is not None]
        return list(dict.fromkeys(part.strip() for text in given for part in (text, *text.split(","))))

    @property
    def label_tables(self) -> tuple[str, ...]:
        return (self.labels,) if isinstance(self.labels, str) else self.labels or ()


class Option(NamedTuple):
    """One reading option, as flags, config keys and the manual need it."""

    name: str
    type: Any
    default: Any
    metavar: str
    help: str

    @property
    def takes_several(self) -> bool:
        return any(get_origin(kind) is tuple for kind in (self.type, *get_args(self.type)))

    @property
    def choices(self) -> tuple[str, ...]:
        return next((get_args(kind) for kind in get_args(self.type) if get_origin(kind) is Literal), ())


OPTIONS = {
    declared.name: Option(declared.name, declared.type, declared.default, **declared.metadata)
    for declared in fields(DataSpec)
    if declared.default is not MISSING
}


def spec_from_json(values: Mapping[str, Any]) -> DataSpec:
    """Make a spec from stored values, flags or arguments, where one value may stand for a list of one."""
    given = dict(values)
    for name in (name for name in OPTIONS if OPTIONS[name].takes_several):
        value: Any = given.get(name)
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        several = value if is_list else () if value is None else (value,)
        takes_positions = OPTIONS[name].type == tuple[Column, ...]
        given[name] = tuple(item if takes_positions and type(item) is int else str(item) for item in several)
    if len(given["labels"]) < 2:
        given["labels"] = next(iter(given["labels"]), None)
    if given.get("positive") is not None:
        given["positive"] = str(given["positive"])
    return DataSpec(**given)


def is_position(column: Column | None) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,9}", str(column)))


def option(key: str, value: object) -> str:
    """How a message offers an option, to users of the command line, a config and Python alike."""
    given = "" if value is True else f" {shell_word(value)}"
    return f"{flag(key)}{given} (`{key}` in a config or Python)"


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
