"""What milrun tells the user about their data, study or model, in a form that can be stored and silenced."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from milrun.core.codes import CODES, UNCODED
from milrun.core.errors import UserError, suggest
from milrun.core.progress import note

Level = Literal["note", "warning"]


@dataclass(frozen=True)
class Finding:
    """One thing that reading changed, or that could make a result mislead.

    Parameters
    ----------
    code : str
        The kind of finding, which `silence` takes. It stays the same when the text is reworded.
    level : {"note", "warning"}
        A note records a decision. A warning needs your judgement.
    text : str
        What was found, and the option that changes it.
    column : str
        The column that it is about, or "" if it is about none.

    Examples
    --------
    >>> from milrun.core.findings import Finding
    >>> print(Finding("size", "warning", "Larger bags are positive."))
    Warning: Larger bags are positive.
    """

    code: str
    level: Level
    text: str
    column: str = ""

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.level == "warning" else self.text

    def to_json(self) -> dict[str, str]:
        """The code, level and text, and the column if there is one."""
        return {name: value for name, value in vars(self).items() if value or name != "column"}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Finding":
        """The inverse of `to_json`."""
        return cls(fields["code"], fields["level"], fields["text"], fields.get("column", ""))


def noted(code: str, text: str, column: str = "") -> Finding:
    """Make a note, which records a decision."""
    return Finding(_declared(code), "note", text, column)


def warned(code: str, text: str, column: str = "") -> Finding:
    """Make a warning, which the user must judge."""
    return Finding(_declared(code), "warning", text, column)


def uncoded(notes: Iterable[str], warnings: Iterable[str]) -> list[Finding]:
    """Turn the bare sentences that an earlier release stored into findings."""
    return [*(noted(UNCODED, text) for text in notes), *(warned(UNCODED, text) for text in warnings)]


def texts(findings: Iterable[Finding], level: Level) -> list[str]:
    """The texts of the notes, or of the warnings, each once."""
    return list(dict.fromkeys(finding.text for finding in findings if finding.level == level))


def unsilenced(findings: Iterable[Finding], silence: Iterable[str]) -> list[Finding]:
    """Drop repeats, and the findings that `silence` names as CODE or CODE:COLUMN."""
    hidden = {pair for given in silence for pair in _silenced(str(given))}
    return [
        finding
        for finding in dict.fromkeys(findings)
        if not {(finding.code, ""), (finding.code, _letters(finding.column))} & hidden
    ]


def show(findings: Iterable[Finding], subject: str = "") -> None:
    """Print each finding once on standard error. `subject` names the data or model that they are about."""
    for finding in dict.fromkeys(findings):
        opening = "Warning: " if finding.level == "warning" else ""
        note(f"{opening}{subject}: {finding.text}" if subject else str(finding))


def _declared(code: str) -> str:
    if code not in CODES:
        raise KeyError(f"The code '{code}' is not declared in milrun/core/codes.")
    return code


def _silenced(given: str) -> list[tuple[str, str]]:
    """The (code, column) pairs in one value of --silence, which may list several codes."""
    codes, _, column = given.partition(":")
    pairs = [(code.strip().lower().replace("_", "-"), _letters(column)) for code in codes.split(",")]
    for code, _ in pairs:
        if code not in CODES:
            raise UserError(f"There is no warning '{code}' for --silence. {suggest(code, CODES)}")
    return pairs


def _letters(column: str) -> str:
    """A header without its case, spaces and punctuation, which users seldom type exactly."""
    return "".join(filter(str.isalnum, column.casefold())) or column
