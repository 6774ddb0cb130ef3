"""Tables in every output format. Text is never parsed, so an id such as 007 stays as it is."""

import csv
import io
import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from milrun.progress import note
from milrun.report.escaping import for_latex, for_markdown, for_spreadsheet, one_line

ENDINGS = {
    "text": ".txt",
    "markdown": ".md",
    "latex": ".tex",
    "html": ".html",
    "csv": ".csv",
    "json": ".json",
}
FORMATS = tuple(ENDINGS)

Value = str | int | float | bool | None

_LATEX_ROWS_PER_PAGE = 42
_LATEX_SIZE_FOR_WIDTH = {72: "", 82: r"\small", 92: r"\footnotesize", 104: r"\scriptsize"}
_HTML_STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;margin:2rem}table{border-collapse:collapse;margin-top:1.5rem}"
    "caption{font-weight:600;text-align:left}td,th{padding:.2em .7em;border-bottom:1px solid #ccc;"
    "text-align:left}.number{text-align:right}.marked,.warning{background:#fff1d0}p{max-width:50rem}"
)


@dataclass(frozen=True)
class Shown:
    """A figure that people read as `text`, and that CSV and JSON give as `value`."""

    value: Value
    text: str
    marked: bool = False  # Highlighted in HTML.


Cell = Value | Shown


@dataclass(frozen=True)
class Table:
    """With no header, only the title and the notes show."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def records(self) -> list[dict[str, Value]]:
        return [dict(zip(self.header, map(_value, row), strict=True)) for row in self.rows]

    def document(self) -> dict[str, object]:
        remarks = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return {"title": self.title, "rows": self.records(), **remarks}

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]


def render(table: Table, fmt: str) -> str:
    """The table as text that ends in a newline. CSV has the rows alone: `show` gives its notes too."""
    if fmt == "csv":
        return _csv(table)
    if fmt == "json":
        return to_json(table.document())
    return render_all([table], fmt)


def render_all(tables: Sequence[Table], fmt: str) -> str:
    """Several tables, in one of the formats that people read."""
    draw = {"text": _text, "markdown": _markdown, "latex": _latex, "html": html_table}[fmt]
    body = "\n\n".join(map(draw, tables)) + "\n"
    if fmt == "latex":
        return "% Needs \\usepackage{booktabs}\n" + body
    if fmt == "html":
        head = f'<meta charset="utf-8"><title>{escape(tables[0].title)}</title><style>{_HTML_STYLE}</style>'
        return f'<!doctype html>\n<html lang="en">\n<head>{head}</head>\n<body>\n{body}</body>\n</html>\n'
    return body


def show(table: Table, fmt: str) -> None:
    """Print the table. The notes of a CSV go to standard error, which leaves the output a clean table."""
    sys.stdout.write(render(table, fmt))
    if fmt == "csv":
        note_remarks(table)


def note_remarks(table: Table) -> None:
    for remark in table.remarks:
        note(one_line(remark))


def to_json(document: object) -> str:
    import json

    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def html_table(table: Table) -> str:
    """A fragment for a page that brings its own style."""
    kinds = ["number" if numeric else "text" for numeric in _numeric_columns(table)]

    def row_of(cells: Sequence[Cell], tag: str) -> str:
        marks = [" marked" if isinstance(cell, Shown) and cell.marked else "" for cell in cells]
        return "".join(
            f'<{tag} class="{kind}{mark}">{escape(_words(cell))}</{tag}>'
            for cell, kind, mark in zip(cells, kinds, marks, strict=True)
        )

    title = escape(one_line(table.title))
    lines = [f"<h3>{title}</h3>"]
    if table.header:
        lines = [
            '<div class="table"><table>' + (f"<caption>{title}</caption>" if title else ""),
            f"<thead><tr>{row_of(table.header, 'th')}</tr></thead><tbody>",
            *(f"<tr>{row_of(row, 'td')}</tr>" for row in table.rows),
            "</tbody></table></div>",
        ]
    lines += [f'<p class="note">{escape(one_line(text))}</p>' for text in table.notes]
    lines += [f'<p class="warning">Warning: {escape(one_line(text))}</p>' for text in table.warnings]
    return "\n".join(lines)


def _value(cell: Cell) -> Value:
    value = cell.value if isinstance(cell, Shown) else cell
    if hasattr(value, "item"):  # A NumPy scalar.
        value = value.item()  # type: ignore[union-attr]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _words(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return one_line(cell.text if isinstance(cell, Shown) else _spelt(_value(cell)))


def _spelt(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def _numeric_columns(table: Table) -> list[bool]:
    def numeric(cell: Cell) -> bool:
        return isinstance(cell, Shown) or cell == "" or not isinstance(_value(cell), str | bool)

    return [all(numeric(row[column]) for row in table.rows) for column in range(len(table.header))]


def _tabulated(table: Table, layout: str, escaped: Callable[[str], str]) -> list[str]:
    from tabulate import tabulate

    if not table.header:
        return []
    sides = ["right" if numeric else "left" for numeric in _numeric_columns(table)] if table.rows else None
    rows = [[escaped(_words(cell)) for cell in row] for row in table.rows]
    header = [escaped(one_line(name)) for name in table.header]
    return [tabulate(rows, header, layout, colalign=sides, disable_numparse=True)]


def _text(table: Table) -> str:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 110
    remarks = [
        textwrap.fill(
            one_line(text), width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
        for text in table.remarks
    ]
    return "\n\n".join(
        filter(None, [one_line(table.title), *_tabulated(table, "simple", str), "\n".join(remarks)])
    )


def _markdown(table: Table) -> str:
    title = [f"### {for_markdown(table.title)}"] if table.title else []
    return "\n\n".join([*title, *_tabulated(table, "pipe", for_markdown), *map(for_markdown, table.remarks)])


def _latex(table: Table) -> str:
    """A float per pageful of rows, as a float cannot break across pages."""
    title, remarks = for_latex(table.title), [for_latex(text) + r"\par" for text in table.remarks]
    if not table.header:
        return "\n".join([rf"\paragraph{{{title}}}", *remarks])
    words = [[_words(cell) for cell in row] for row in [table.header, *table.rows]]
    width = sum(max(map(len, column)) + 2 for column in zip(*words, strict=True))
    size = next((size for most, size in _LATEX_SIZE_FOR_WIDTH.items() if width <= most), r"\tiny")
    sides = "".join("r" if numeric else "l" for numeric in _numeric_columns(table))
    header, *rows = [" & ".join(map(for_latex, row)) + r" \\" for row in words]
    floats = []
    for start in range(0, max(len(rows), 1), _LATEX_ROWS_PER_PAGE):
        end = start + _LATEX_ROWS_PER_PAGE
        lines = [r"\begin{table}[htbp]", r"\centering"]
        lines += [rf"\caption{{{title}{' (continued)' if start else ''}}}\smallskip"] if title else []
        lines += [size + r"\setlength{\tabcolsep}{4pt}"] if size else []
        lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows[start:end]]
        lines += [r"\bottomrule", r"\end{tabular}"]
        lines += (
            [r"\par\smallskip\raggedright\footnotesize", *remarks] if end >= len(rows) and remarks else []
        )
        floats.append("\n".join([*lines, r"\end{table}"]))
    return "\n\\clearpage\n".join(floats)


def _csv(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        # The writer quotes a cell for a carriage return only if its own line ending holds one.
        buffer = io.StringIO()
        csv.writer(buffer).writerow(for_spreadsheet(_spelt(_value(cell))) for cell in cells)
        return buffer.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, [table.header, *table.rows]))
