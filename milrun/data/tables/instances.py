"""The table of instances that every reader gives, whatever the format."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Floats, Ints
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.data.schema import Columns as Columns
from milrun.data.spec import DataSpec

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset

# The parts that a column can play, besides being a feature.
ROLES = ("bag", "label", "group", "pool", "time", "event", "censored", "instance_label", "x", "y")


@dataclass(frozen=True)
class Request:
    """One file to read, and what for."""

    spec: DataSpec
    source: str  # What messages call the file.
    like: Dataset | None = None  # The training data, when these are bags to predict.
    optional: frozenset[str] = frozenset()  # Of the roles and drop: columns that the file may lack.
    uses_labels: bool = True  # If not, a label column is only set aside.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # The notes that Python users get as warnings.
    skipped: list[str] = field(default_factory=list)
    labelled: bool = False  # With `like`: these are test bags, so a fault in a target is an error.
    elsewhere: frozenset[str] = frozenset()  # The `name_key`s of the columns that another file supplies.
    joined: frozenset[str] = frozenset()  # Of those, the ones that gave the bags their names or targets.
    is_tested: Callable[[str], object] = lambda _name: False  # Whether a name is that of a test set's bag.
    cache: Cache | None = None  # For the scan of bags that stay on disk.
    cores: int = 1

    @property
    def needs_label(self) -> bool:
        """Whether this very file must have a label column."""
        return "label" not in self.optional and self.spec.time is None and not self.spec.labels

    @property
    def expects_bags(self) -> bool:
        """Whether these are new bags for a model that learnt from bags, and not from plain samples."""
        return self.like is not None and not self.like.plain_samples

    @property
    def is_for_trained_model(self) -> bool:
        """Whether the training data is out of reach, so that no option can change how it is read."""
        return self.like is not None and not self.like.ids

    def error(self, problem: str, place: str | None = None) -> UserError:
        return UserError(f"{self.source}{f', {place}' if place else ''}: {problem}")

    def note(self, remark: str) -> None:
        if remark not in self.notes:
            self.notes.append(remark)

    def caution(self, remark: str) -> None:
        """A note on what changed the data. Python users see no notes, so they get it as a warning."""
        self.note(remark)
        if remark not in self.cautions:
            self.cautions.append(remark)

    def warn(self, remark: str) -> None:
        """For what may make a result wrong. Every report repeats it, and Python users get a warning."""
        if remark not in self.warnings:
            self.warnings.append(remark)


@dataclass(frozen=True)
class Feature:
    """A column that may become a feature."""

    name: str  # Empty if the file gives none.
    position: int  # In the file, from 0.
    first_text: tuple[int, str] | None = None  # The first instance that holds no number here, and its text.
    repeats: bool = False  # Some text occurs twice, as a bag's name would.
    one_hot: bool = False

    @property
    def title(self) -> str:
        return f"column '{self.name}'" if self.name else f"column {self.position + 1}"


@dataclass(eq=False)
class InstanceTable:
    format: str
    values: Floats  # (instances, features), NaN where a cell is empty or text.
    features: list[Feature]
    rows: Ints
    texts: dict[str, Sequence[str]]  # By role, each instance's cell, where the file has the column.
    columns: Columns | None = None  # Of a format that has columns.
    sparse: bool = False  # Features beyond the last one are zero.
    locate: Callable[[int], str] | None = None  # Where an instance is, if its row does not say.
    # By header, each instance's cell of the text, nominal and unused columns that may be the same in a bag.
    others: dict[str, NDArray[Any]] = field(default_factory=dict)
    arrays: dict[str, str] = field(default_factory=dict)  # By role, the arrays' names, if it has no columns.
    coords: NDArray[Any] | None = None  # If the file keeps them as an array.
    declared: tuple[str, ...] = ()  # The classes, if the file's header lists them.

    def header(self, role: str) -> str:
        if self.columns and role in self.columns.roles:
            return self.columns.header(self.columns.roles[role])
        return self.arrays.get(role, role)

    def title(self, feature: Feature) -> str:
        """Of the feature's column, which for a nominal one has several features."""
        return self.columns.title(feature.position) if self.columns and feature.one_hot else feature.title

    def place(self, instance: int, role: str | None = None) -> str:
        place = self.locate(instance) if self.locate else f"row {self.rows[instance]}"
        if self.columns and role in self.columns.roles:
            return f"{place}, {self.columns.title(self.columns.roles[role])}"
        return f"{place}, array '{self.arrays[role]}'" if role in self.arrays else place


def encode(texts: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct texts in order of first appearance, and each text's position among them."""
    cells = list(texts)
    positions = {text: position for position, text in enumerate(dict.fromkeys(cells))}
    return list(positions), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def appearance(text: str) -> str:
    """What texts that look alike share: one can be made of other accents or spaces than another."""
    return re.sub(r"[^\S\t]", " ", unicodedata.normalize("NFC", text)).replace("\N{ZERO WIDTH SPACE}", "")


def as_text(value: Any) -> str:
    """A typed cell as a person would write it: 7.0 is 7, and a missing value is empty."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return "" if value is None else str(value).strip()


def as_texts(values: NDArray[Any]) -> list[str]:
    cells = values.tolist()
    texts = {cell: as_text(cell) for cell in set(cells)}
    return [texts[cell] for cell in cells]


def listed(items: Iterable[object], most: int = 6) -> str:
    shown = [str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def quoted(text: str) -> str:
    """A cell for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
