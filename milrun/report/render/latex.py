"""A table for LaTeX, with booktabs."""

from collections.abc import Sequence
from itertools import zip_longest

from milrun.report.render.escaping import for_latex
from milrun.report.render.table import Cell, Table, fitted_widths, numeric_columns, prose, words_of, wrapped

_LINES_PER_PAGE = 36
_SIZE_FOR_WIDTH = {66: "", 74: r"\small", 82: r"\footnotesize"}  # In characters.
_WIDEST = 124
_ONE_OF_TWO_COLUMNS = 40  # A wider table is a `table*`, which spans both columns of a paper that has two.


def latex_table(table: Table) -> str:
    """Write a float for each pageful of rows, as a float cannot break across pages."""
    title = for_latex(table.title)
    remarks = [
        prose(text, for_latex, lambda code: rf"\texttt{{{for_latex(code)}}}") + r"\par"
        for text in table.remarks
    ]
    if not table.header:
        return "\n".join([rf"\paragraph{{{title}}}", *remarks])
    widths = fitted_widths(table, _WIDEST, gap=2)
    width = sum(widths) + 2 * (len(widths) - 1)
    size = next((size for most, size in _SIZE_FOR_WIDTH.items() if width <= most), r"\scriptsize")
    sides = "".join("r" if numeric else "l" for numeric in numeric_columns(table))
    (header,), *rows = [_lines(row, widths) for row in [table.header, *table.rows]]
    pages: list[list[str]] = [[]]
    for lines in rows:
        if len(pages[-1]) + len(lines) > _LINES_PER_PAGE:
            pages.append([])
        pages[-1] += lines
    floats, environment = [], "table*" if width > _ONE_OF_TWO_COLUMNS else "table"
    for page in pages:
        body = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *page]
        body += [r"\bottomrule", r"\end{tabular}"]
        lines = [rf"\begin{{{environment}}}[htbp]", r"\centering"]
        if title:
            caption = title if page is pages[0] else f"{title} (continued)"
            lines.append(rf"\caption{{{caption}}}\smallskip")
        if size:
            lines.append(size + r"\setlength{\tabcolsep}{4pt}")
        # A table wider than the text spreads into both margins, and does not run off the right of the page.
        lines += [r"\makebox[\linewidth]{%", *body, "}"]
        if page is pages[-1] and remarks:
            lines += [r"\par\smallskip\raggedright\footnotesize", *remarks]
        floats.append("\n".join([*lines, rf"\end{{{environment}}}"]))
    return "\n\\clearpage\n".join(floats)


def _lines(row: Sequence[Cell], widths: list[int]) -> list[str]:
    cells = [wrapped(words_of(cell), width).split("\n") for cell, width in zip(row, widths, strict=True)]
    return [" & ".join(map(for_latex, line)) + r" \\" for line in zip_longest(*cells, fillvalue="")]
