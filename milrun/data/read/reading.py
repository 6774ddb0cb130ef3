"""The options that readers take, and the record that each keeps of its findings and decisions."""

import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from milrun.core.errors import UserError
from milrun.core.extras import import_extra
from milrun.core.findings import Finding, noted, warned
from milrun.data.read.names import name_key

_POSITION = re.compile(r"-?[0-9]{1,9}")


class NoInstancesError(UserError):
    """The file is sound but holds no instance, as extractors leave a slide that has no tissue."""


@dataclass(frozen=True)
class ReadOptions:
    """What a reader may be told. Whatever is left as None, it tells from the file."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None  # "point" or "comma".
    header: bool | None = None
    matrix: str | None = None  # Which of an AnnData's matrices holds the features.
    compensate: bool = False
    # The headers, or positions from 1, of the columns that will be asked for as text. They point to the
    # header's row and the sheet, and their cells have no say in the decimal mark.
    expected: tuple[str | int, ...] = ()
    bag: str | int | None = None  # The column that ties rows to bags, for layouts with a value for each bag.
    as_text: bool = False  # Every column will be asked for as text, as a label table's are.
    # The `settings` of the training data's table, and its number of features. They settle what a file of
    # new bags leaves in doubt.
    trained: Mapping[str, Any] = field(default_factory=dict)
    trained_width: int | None = None

    @property
    def expected_names(self) -> set[str]:
        """The `name_key` of each expected column that is given by its header."""
        given = map(str, (*self.expected, *([] if self.bag is None else [self.bag])))
        return {name_key(name) for name in given if not _POSITION.fullmatch(name)}

    def expected_among(self, names: Sequence[str]) -> set[int]:
        """The positions, from 0, of the expected columns in a table with these headers."""
        if self.as_text:
            return set(range(len(names)))
        keys = self.expected_names
        numbers = [int(column) for column in self.expected if _POSITION.fullmatch(str(column))]
        numbered = {n - 1 if n > 0 else len(names) + n for n in numbers if 0 < abs(n) <= len(names)}
        return numbered | {p for p, name in enumerate(names) if name and name_key(name) in keys}


@dataclass(frozen=True)
class Reading:
    """One file that is being read."""

    source: str  # What messages call the file.
    options: ReadOptions = ReadOptions()
    extra: str = ""  # The extra of milrun that installs the format's libraries.
    findings: list[Finding] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # What was decided, such as the decimal mark.

    def error(self, problem: str, place: str | None = None) -> UserError:
        return UserError(f"{self.source}{f', {place}' if place else ''}: {problem}")

    def no_instances(self, problem: str = "it has no rows of data.") -> NoInstancesError:
        return NoInstancesError(f"{self.source}: {problem}")

    def note(self, code: str, text: str) -> None:
        self._add(noted(code, text))

    def warn(self, code: str, text: str) -> None:
        self._add(warned(code, text))

    def library(self, module: str) -> Any:
        """Import a library that only this format needs, or say how to install it."""
        return import_extra(module, self.extra, f"{self.source}: reading this format")

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """Turn whatever a library raises on a damaged file into one message."""
        # Bags are read in threads, and the warning filters belong to the whole process.
        alone = threading.current_thread() is threading.main_thread()
        try:
            with warnings.catch_warnings(action="ignore") if alone else nullcontext():
                yield
        except (UserError, MemoryError):
            raise
        except Exception as error:
            reason = first_line(error)
            raise self.error(
                f"it cannot be read as {kind} ({reason}). It is damaged, cut short or of another kind: "
                "copy or save it again."
            ) from error

    def _add(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)


def first_line(error: Exception) -> str:
    """A library's reason for an error, short enough to go in a sentence."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def listed(items: Iterable[object], most: int = 6) -> str:
    """Join the first few items for a message, and count the rest."""
    shown = [str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def quoted(text: str) -> str:
    """Quote a cell for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
