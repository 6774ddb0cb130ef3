"""A table whose every cell holds a measured and a published figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from milrun.report.render.formats import render, to_json
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.wording import OPTIMISTIC
from milrun.store.records import Run


@dataclass(frozen=True)
class Pair:
    """One cell: the measured figure beside the published one."""

    measured: float | None  # Rounded as the paper rounds. Counts are ints.
    published: float | None
    optimistic: bool = False
    counts: dict[str, int] = field(default_factory=dict)  # An accuracy's `correct` and `total`.

    @classmethod
    def accuracy(cls, run: Run | None, published: float | None, optimistic: bool = False) -> "Pair":
        if run is None:
            return cls(None, published)
        labels = run.data.labels
        right = [labels[b] == p for fold in run.folds for b, p in zip(fold.bags, fold.predicted, strict=True)]
        counts = {"correct": sum(right), "total": len(right)}
        return cls(round(100 * sum(right) / len(right), 1), published, optimistic, counts)

    @property
    def difference(self) -> float | None:
        if self.measured is None or self.published is None:
            return None
        return round(self.measured - self.published, 1)

    @property
    def shown(self) -> Shown:
        # The marks lead, so that the figures line up in a column that is set flush right.
        marks = ("†" if self.optimistic else "") + ("*" if self.difference else "")
        text = f"{marks} {_figure(self.measured)} ({_figure(self.published)})".lstrip()
        return Shown(self.measured, text, marked=bool(self.difference))


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value)


@dataclass(frozen=True)
class PaperRow:
    stub: Sequence[str]  # The cells on the left, which name the row.
    pairs: Sequence[Pair]
    remarks: Sequence[str] = ()
    supplement: bool = False  # It is not one of the paper's rows, and JSON keeps it apart from them.


@dataclass(frozen=True)
class PaperTable:
    title: str
    stub_header: Sequence[str]
    columns: Sequence[str]
    rows: Sequence[PaperRow]
    notes: Sequence[str]
    warnings: Sequence[str]
    remark_header: Sequence[str] = ()
    panel_width: int | None = None  # If the paper prints several tables side by side: the columns of each.

    @property
    def tally(self) -> tuple[int, int]:
        """The number of measured cells that equal the paper's, and the number that have both figures."""
        differences = [pair.difference for row in self.rows if not row.supplement for pair in row.pairs]
        return differences.count(0), len(differences) - differences.count(None)

    def table(self, fmt: str = "text") -> Table:
        """Lay the table out for a format. In CSV, each cell becomes three columns of plain numbers."""
        split = fmt == "csv"
        endings = ["", " published", " difference"] if split else [""]
        header = [*self.stub_header, *(c + end for c in self.columns for end in endings), *self.remark_header]
        rows: list[list[Cell]] = []
        for row in self.rows:
            parts = [[p.measured, p.published, p.difference] if split else [p.shown] for p in row.pairs]
            rows.append([*row.stub, *(cell for part in parts for cell in part), *row.remarks])
        title = self.title
        if fmt == "latex":  # LaTeX numbers its tables itself.
            number, subject = title.split(". ", 1)
            title = f"{subject}; Wang & Zucker's {number}"
        return Table(title, header, rows, [*self._legend(marks=not split), *self.notes], self.warnings)

    def render(self, fmt: str) -> str:
        if fmt != "json":
            return render(self.table(fmt), fmt)
        document = {"title": self.title, "cells": self._cells(supplement=False)}
        if extra := self._cells(supplement=True):
            document["other_cells"] = extra
        remarks = {"notes": [*self._legend(marks=False), *self.notes], "warnings": list(self.warnings)}
        return to_json(document | remarks)

    def _legend(self, marks: bool) -> list[str]:
        equal, compared = self.tally
        pairs = [pair for row in self.rows for pair in row.pairs]
        key = "Each cell is measured (published)"
        if any(pair.difference for pair in pairs):
            key += "; * marks a difference"
        tally = f"{equal} of {compared} cells equal the paper's."
        notes = [f"{key}. {tally}" if marks else tally]
        if any(pair.optimistic for pair in pairs):
            notes.append(f"† {OPTIMISTIC}" if marks else OPTIMISTIC)
        return notes

    def _cells(self, supplement: bool) -> list[dict[str, Any]]:
        width = self.panel_width or len(self.columns)
        remark_keys = [name.replace(" ", "_") for name in self.remark_header]
        return [
            {
                "row": " ".join(row.stub),
                "column": column,
                "measured": pair.measured,
                "published": pair.published,
            }
            | pair.counts
            | ({"optimistic": True} if pair.optimistic else {})
            | dict(zip(remark_keys, row.remarks, strict=True))
            for start in range(0, len(self.columns), width)
            for row in self.rows
            if row.supplement == supplement
            for column, pair in list(zip(self.columns, row.pairs, strict=True))[start : start + width]
        ]
