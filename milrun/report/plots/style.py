"""What all plots share: colours, panels, titles and legends."""

import math
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from milrun.report.render.escaping import one_line

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9")
MARKERS = "os^DvP*X"
GUIDE: dict[str, Any] = {"color": "#777", "linestyle": ":", "linewidth": 1}  # For chance, or for equality.
_TITLE_LETTERS_AN_INCH = 11


def literal(text: str, longest: int = 60) -> str:
    """Shorten a user's text, and keep it from being read as a formula or as a hidden legend entry."""
    text = one_line(text)
    text = text if len(text) <= longest else text[: longest - 3] + "..."
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")


def paragraph(text: str, width: int) -> str:
    """Wrap the whole of a user's text on lines of this many letters."""
    return "\n".join(literal(line, width) for line in textwrap.wrap(one_line(text), width))


def panels(count: int, width: float, height: float, across: int = 2) -> tuple[Figure, list[Axes]]:
    """Make a figure of panels, each of this width and height in inches, with its labels and legend."""
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure(
        figsize=(width * columns, height * rows), layout=ConstrainedLayoutEngine(hspace=0.06, wspace=0.06)
    )
    axes = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def label(panel: Axes, title: str, x: str = "", y: str = "") -> None:
    panel.set_title(paragraph(title, _title_width(panel)), size=10)
    panel.set_xlabel(literal(x), size=9)
    panel.set_ylabel(literal(y), size=9)


def _title_width(panel: Axes) -> int:
    spec = panel.get_subplotspec()
    columns = spec.get_gridspec().ncols if spec else 1
    return int(_TITLE_LETTERS_AN_INCH * panel.figure.bbox.width / panel.figure.dpi / columns)


def retitle(figure: Figure, title: str) -> None:
    """Replace a lone panel's title, or else head the figure. An empty title leaves none."""
    titled = [panel for panel in figure.axes if panel.get_title()]
    text = paragraph(title, int(_TITLE_LETTERS_AN_INCH * figure.get_figwidth()))
    if len(titled) == 1 and not figure.get_suptitle():
        titled[0].set_title(text, size=10)
    else:
        figure.suptitle(text, size=11)


def relabel(figure: Figure, title: str | None, x: str | None, y: str | None) -> None:
    """Put the user's words in place of a figure's title and axis labels. None keeps what is there."""
    if title is not None:
        retitle(figure, title)
    for panel in (axes for axes in figure.axes if axes.get_label() != "<colorbar>"):
        if x is not None:
            panel.set_xlabel(paragraph(x, _title_width(panel)), size=9)
        if y is not None:
            panel.set_ylabel(paragraph(y, _title_width(panel)), size=9)


def legend_below(panel: Axes, columns: int = 1, drop: float = 36) -> None:
    """Put the legend `drop` points below the axis, where it can cover nothing."""
    below = offset_copy(panel.transAxes, panel.figure, y=-drop, units="points")  # type: ignore[arg-type]
    panel.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=columns, fontsize=8,
        frameon=False, borderaxespad=0, columnspacing=1.2,
    )  # fmt: skip
