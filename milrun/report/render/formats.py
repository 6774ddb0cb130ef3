"""Tables in every output format. Text is never parsed, so an id such as 007 stays as it is."""

import csv
import io
import json
import shutil
import sys
from collections.abc import Callable, Sequence
from html import escape

from milrun.core.progress import note
from milrun.report.render.escaping import for_markdown, for_spreadsheet, one_line
from milrun.report.render.latex import latex_table
from milrun.report.render.table import (
    Cell,
    Shown,
    Table,
    fitted_widths,
    numeric_columns,
    prose,
    spelt_value,
    value_of,
    words_of,
    wrapped,
)

ENDINGS = {
    "text": ".txt",
    "markdown": ".md",
    "latex": ".tex",
    "html": ".html",
    "csv": ".csv",
    "json": ".json",
}
FORMATS = tuple(ENDINGS)

_HTML_STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;margin:2rem}table{border-collapse:collapse;margin-top:1.5rem}"
    "caption{font-weight:600;text-align:left}td,th{padding:.2em .7em;border-bottom:1px solid #ccc;"
    "text-align:left}.number{text-align:right}.marked,.warning{background:#fff1d0}p{max-width:50rem}"
)


def render(table: Table, fmt: str) -> str:
    """Write the table as text that ends in a newline. CSV has the rows alone, without the notes."""
    if fmt == "csv":
        return _csv(table)
    if fmt == "json":
        return to_json(table.document())
    return render_all([table], fmt)


def render_all(tables: Sequence[Table], fmt: str) -> str:
    """Write several tables in one of the formats that people read."""
    draw = {"text": _text, "markdown": _markdown, "latex": latex_table, "html": html_table}[fmt]
    body = "\n\n".join(map(draw, tables)) + "\n"
    if fmt == "latex":
        return "% Needs \\usepackage{booktabs}\n" + body
    if fmt == "html":
        title = escape(one_line(tables[0].title))
        head = f'<meta charset="utf-8"><title>{title}</title><style>{_HTML_STYLE}</style>'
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
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def html_table(table: Table) -> str:
    """Write the table as a fragment of a page that brings its own style."""
    kinds = ["number" if numeric else "text" for numeric in numeric_columns(table)]

    def row_of(cells: Sequence[Cell], tag: str) -> str:
        marks = [" marked" if isinstance(cell, Shown) and cell.marked else "" for cell in cells]
        return "".join(
            f'<{tag} class="{kind}{mark}">{escape(words_of(cell))}</{tag}>'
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
    lines += [f'<p class="note">{html_prose(text)}</p>' for text in table.notes]
    lines += [f'<p class="warning">Warning: {html_prose(text)}</p>' for text in table.warnings]
    return "\n".join(lines)


def html_prose(text: str) -> str:
    return prose(text, escape, lambda code: f"<code>{escape(code)}</code>")


def _tabulated(
    table: Table, layout: str, escaped: Callable[[str], str], room: int | None = None
) -> list[str]:
    import tabulate

    if not table.header:
        return []
    sides = ["right" if numeric else "left" for numeric in numeric_columns(table)] if table.rows else None
    rows = [[escaped(words_of(cell)) for cell in row] for row in table.rows]
    # Rows that would overflow even so are left whole, or the terminal would break each of their lines again.
    if room and sum(widths := fitted_widths(table, room, gap=2)) + 2 * (len(widths) - 1) <= room:
        rows = [[wrapped(text, width) for text, width in zip(row, widths, strict=True)] for row in rows]
    header = [escaped(one_line(name)) for name in table.header]
    tabulate.MIN_PADDING = 0  # type: ignore[attr-defined]
    return [tabulate.tabulate(rows, header, layout, colalign=sides, disable_numparse=True)]


def _text(table: Table) -> str:
    """Write the table as plain text. Rows wrap on a terminal only, so a pipe gets each on one line."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    remarks = [wrapped(one_line(text), min(room or 110, 110), "  ") for text in table.remarks]
    parts = [one_line(table.title), *_tabulated(table, "simple", str, room), "\n".join(remarks)]
    return "\n\n".join(filter(None, parts))


def _markdown(table: Table) -> str:
    title = [f"### {for_markdown(table.title)}"] if table.title else []
    remarks = [prose(text, for_markdown, "`{}`".format) for text in table.remarks]
    return "\n\n".join([*title, *_tabulated(table, "pipe", for_markdown), *remarks])


def _csv(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        # The writer quotes a cell for a carriage return only if its own line ending holds one.
        buffer = io.StringIO()
        csv.writer(buffer).writerow(for_spreadsheet(spelt_value(value_of(cell))) for cell in cells)
        return buffer.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, [table.header, *table.rows]))
