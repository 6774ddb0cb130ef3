"""Figures against their targets, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Check:
    work: str
    figure: str
    value: float | None  # None if it could not be measured; `detail` then says why.
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> list[str]:
        value, low, high = self.value, self.at_least, self.at_most
        target = f"at least {low:g}" if low is not None else f"at most {high:g}"
        if value is None:
            return [self.work, self.figure, "", target, "not measured", self.detail]
        met = (low is None or value >= low) and (high is None or value <= high)
        return [self.work, self.figure, f"{value:.2f}", target, "met" if met else "**missed**", self.detail]


def times(first: float, second: float) -> str:
    return f"{format_seconds(first)} / {format_seconds(second)}"


def format_seconds(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 1 else 2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(tabulate(rows, header, "github", disable_numparse=True), flush=True)


def print_checks(checks: Sequence[Check]) -> None:
    print_table(
        ["Work", "Figure", "Measured", "Target", "Verdict", "From"], [check.row() for check in checks]
    )
