"""Tables in every output format. Text is never parsed, so an id such as 007 stays as it is."""

import csv
import io
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

from milrun.core.progress import note
from milrun.report.render.escaping import for_latex, for_markdown, for_spreadsheet, one_line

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

_CODE = re.compile("`((?:milrun |tune: )[^`]+)`")  # What a note tells the reader to type.
_LATEX_LINES_PER_PAGE = 36
_LATEX_SIZE_FOR_WIDTH = {66: "", 74: r"\small", 82: r"\footnotesize"}  # In characters.
_LATEX_WIDEST = 124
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
    lines += [f'<p class="note">{_html_prose(text)}</p>' for text in table.notes]
    lines += [f'<p class="warning">Warning: {_html_prose(text)}</p>' for text in table.warnings]
    return "\n".join(lines)


def _prose(text: str, plain: Callable[[str], str], code: Callable[[str], str]) -> str:
    parts = _CODE.split(one_line(text))
    return "".join(code(part) if position % 2 else plain(part) for position, part in enumerate(parts))


def _html_prose(text: str) -> str:
    return _prose(text, escape, lambda code: f"<code>{escape(code)}</code>")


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


def _fitted_widths(table: Table, room: int, gap: int) -> list[int]:
    """Each column's width in characters. If they exceed `room`, the widest columns of text give way."""
    columns = list(zip(*([_words(cell) for cell in row] for row in [table.header, *table.rows]), strict=True))
    widths = [max(map(len, column)) for column in columns]
    least = [
        width if numeric else max([len(column[0]), *(len(word) for text in column for word in text.split())])
        for column, width, numeric in zip(columns, widths, _numeric_columns(table), strict=True)
    ]
    for _ in range(min(sum(widths) + gap * (len(widths) - 1) - room, sum(widths) - sum(least))):
        widths[max((c for c, floor in enumerate(least) if widths[c] > floor), key=widths.__getitem__)] -= 1
    return widths


def _tabulated(
    table: Table, layout: str, escaped: Callable[[str], str], room: int | None = None
) -> list[str]:
    import tabulate

    if not table.header:
        return []
    sides = ["right" if numeric else "left" for numeric in _numeric_columns(table)] if table.rows else None
    rows = [[escaped(_words(cell)) for cell in row] for row in table.rows]
    # Rows that would overflow even so are left whole, or the terminal would break each of their lines again.
    if room and sum(widths := _fitted_widths(table, room, gap=2)) + 2 * (len(widths) - 1) <= room:
        rows = [[_wrapped(text, width) for text, width in zip(row, widths, strict=True)] for row in rows]
    header = [escaped(one_line(name)) for name in table.header]
    tabulate.MIN_PADDING = 0  # type: ignore[attr-defined]
    return [tabulate.tabulate(rows, header, layout, colalign=sides, disable_numparse=True)]


def _wrapped(text: str, width: int, indent: str = "") -> str:
    if len(text) <= width:
        return text
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def _text(table: Table) -> str:
    """Rows wrap on a terminal only: a pipe gets each on one line."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    remarks = [_wrapped(one_line(text), min(room or 110, 110), "  ") for text in table.remarks]
    parts = [one_line(table.title), *_tabulated(table, "simple", str, room), "\n".join(remarks)]
    return "\n\n".join(filter(None, parts))


def _markdown(table: Table) -> str:
    title = [f"### {for_markdown(table.title)}"] if table.title else []
    remarks = [_prose(text, for_markdown, "`{}`".format) for text in table.remarks]
    return "\n\n".join([*title, *_tabulated(table, "pipe", for_markdown), *remarks])


def _latex(table: Table) -> str:
    """A float per pageful of rows, as a float cannot break across pages."""
    title = for_latex(table.title)
    remarks = [
        _prose(text, for_latex, lambda code: rf"\texttt{{{for_latex(code)}}}") + r"\par"
        for text in table.remarks
    ]
    if not table.header:
        return "\n".join([rf"\paragraph{{{title}}}", *remarks])
    widths = _fitted_widths(table, _LATEX_WIDEST, gap=2)
    width = sum(widths) + 2 * (len(widths) - 1)
    size = next((size for most, size in _LATEX_SIZE_FOR_WIDTH.items() if width <= most), r"\scriptsize")
    sides = "".join("r" if numeric else "l" for numeric in _numeric_columns(table))
    (header,), *rows = [_latex_lines(row, widths) for row in [table.header, *table.rows]]
    pages: list[list[str]] = [[]]
    for lines in rows:
        if len(pages[-1]) + len(lines) > _LATEX_LINES_PER_PAGE:
            pages.append([])
        pages[-1] += lines
    floats = []
    for page in pages:
        body = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *page]
        body += [r"\bottomrule", r"\end{tabular}"]
        lines = [r"\begin{table}[htbp]", r"\centering"]
        lines += [rf"\caption{{{title}{' (continued)' * (page is not pages[0])}}}\smallskip"] if title else []
        lines += [size + r"\setlength{\tabcolsep}{4pt}"] if size else []
        # A table wider than the text spreads into both margins, and does not run off the right of the page.
        lines += [r"\makebox[\linewidth]{%", *body, "}"]
        lines += (
            [r"\par\smallskip\raggedright\footnotesize", *remarks] if page is pages[-1] and remarks else []
        )
        floats.append("\n".join([*lines, r"\end{table}"]))
    return "\n\\clearpage\n".join(floats)


def _latex_lines(row: Sequence[Cell], widths: list[int]) -> list[str]:
    cells = [_wrapped(_words(cell), width).split("\n") for cell, width in zip(row, widths, strict=True)]
    return [" & ".join(map(for_latex, line)) + r" \\" for line in zip_longest(*cells, fillvalue="")]


def _csv(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        # The writer quotes a cell for a carriage return only if its own line ending holds one.
        buffer = io.StringIO()
        csv.writer(buffer).writerow(for_spreadsheet(_spelt(_value(cell))) for cell in cells)
        return buffer.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, [table.header, *table.rows]))
