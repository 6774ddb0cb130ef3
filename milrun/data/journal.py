"""The record of one reading: what was decided or changed on the way, and which bags were left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.data.read.reading import listed

_MOST_LISTED = 100


class NoTargetError(UserError):
    """The data is sound, but nothing gives it a target to learn."""


@dataclass(frozen=True)
class Journal:
    """The findings that the steps of one reading collect, and the words for their messages."""

    source: str  # What messages call the data.
    trained_on: str = "the training data"  # What they call that, if these are new bags.
    for_saved_model: bool = False  # The training data is out of reach, so a remedy is to train again.
    findings: list[Finding] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # The number of bags, by reason.
    _titles: dict[str, list[str]] = field(default_factory=dict)

    def note(self, code: str, text: str, column: str = "") -> None:
        self.findings.append(noted(code, text, column))

    def warn(self, code: str, text: str, column: str = "") -> None:
        self.findings.append(warned(code, text, column))

    def leave_out(self, reason: str, titles: Sequence[str]) -> None:
        """Record bags that are not used. Those left out for one reason in several steps share one note."""
        opening, names = f"Left out: {reason} (", self._titles.setdefault(reason, [])
        names += titles
        self.left_out[reason] = len(names)
        self.findings[:] = [finding for finding in self.findings if not finding.text.startswith(opening)]
        self.note("bags-left-out", f"{opening}{len(names):,}): {listed(names, _MOST_LISTED)}.")

    def error(self, problem: str, place: str = "") -> UserError:
        return UserError(f"{self.source}{f', {place}' if place else ''}: {problem}")

    def texts_of(self, *codes: str) -> str:
        """The texts of the findings with these codes, to follow an error that they may have caused."""
        return "".join(f" {finding.text}" for finding in self.findings if finding.code in codes)
