"""Scores with their intervals, beside a constant answer's: of each model, subgroup or target."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.metrics import Metric
from milrun.report.comparison.across_targets import AcrossTargets
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import Scored, ScoredRun
from milrun.report.comparison.subgroups import Subgroups
from milrun.report.plots.common import best_runs, drawn_runs, footnote, line_style, positive_note
from milrun.report.plots.style import GUIDE, label, legend_below, literal, panels
from milrun.report.scales import axis_label, interval_text, p_clause, scaled, shown

_MOST_SETTINGS = 12  # Of a lone model. Beyond that, only the best are drawn.
_LONGEST_NAME = 90
_WIDEST = 3  # An axis reaches this many times the worst error, or this far below the worst other score.


class _Line(NamedTuple):
    """One score, at a height of its own."""

    name: str  # Written on the left.
    ranking: Ranking
    row: Scored
    remark: str = ""  # Written on the right, after the score.


class _Panel(NamedTuple):
    title: str
    bands: list[list[_Line]]  # The lines of a band share a ranking, and so its constant answer's score.

    @property
    def lines(self) -> list[_Line]:
        return [line for band in self.bands for line in band]


def scores_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    """Draw a panel for each ranking, with a line for each entrant, or for each setting of a lone one."""
    drawn = []
    for ranking in rankings:
        rows = best_runs(ranking, models)
        if len(rows) == 1:
            rows = [row for row in ranking.ranked if row.entrant == rows[0].entrant][:_MOST_SETTINGS]
        if any(row.scores.value is not None for row in rows):
            lines = [_Line(row.name, ranking, row) for row in (*rows, ranking.baseline)]
            drawn.append(_Panel(ranking.title, [lines]))
    return _plot(drawn)


def subgroups_plot(all_subgroups: Sequence[Subgroups], models: Collection[str] = ()) -> Figure | None:
    """Draw a panel for each ranking, with a band for each subgroup that has a score and one for all bags."""
    drawn = []
    for subgroups in all_subgroups:
        whole = subgroups.whole
        positions = sorted(whole.rows.index(row) for row in drawn_runs(whole, models))
        named = [(part.subgroup or "(blank)", part) for part in subgroups.parts]
        named.append(("mean" if whole.validation.column else "all", whole))
        bands = [
            _band(f"{name} ({part.baseline.scores.bags:,})", part, [part.rows[at] for at in positions])
            for name, part in named
            if part.leader.scores.value is not None
        ]
        if positions and bands:
            drawn.append(_Panel(f"{whole.title}: by {subgroups.column}", bands))
    return _plot(drawn, "The numbers of bags are in brackets. A dotted line is a constant answer's score.")


def targets_plot(across: AcrossTargets, models: Collection[str] = ()) -> Figure | None:
    """Draw a panel for each metric, with a band for each target."""
    by_metric: dict[Metric, list[list[_Line]]] = {}
    for ranking in across.rankings:
        rows = sorted(best_runs(ranking, models), key=ranking.rows.index)
        band = _band(across.name_of(ranking), ranking, rows)
        remarks = [
            p_clause(across.discoveries[row].q, "q") if row in across.discoveries else "" for row in rows
        ]
        if band:
            band = [line._replace(remark=remark) for line, remark in zip(band, remarks, strict=True)]
            by_metric.setdefault(ranking.metric, []).append(band)
    drawn = [_Panel(across.title, bands) for bands in by_metric.values()]
    return _plot(drawn, "A dotted line is a constant answer's score, and q is from the test against it.")


def _band(name: str, ranking: Ranking, rows: list[ScoredRun]) -> list[_Line]:
    return [_Line("" if position else name, ranking, row) for position, row in enumerate(rows)]


def _plot(drawn: list[_Panel], explanation: str = "") -> Figure | None:
    if not drawn:
        return None
    lines = [line for panel in drawn for line in panel.lines]
    width = max(7.2, 5.2 + 0.07 * max(len(literal(line.name, _LONGEST_NAME) + line.remark) for line in lines))
    height = max(1.15 + 0.27 * len(p.lines) if len(p.bands) == 1 else 1.6 + 0.2 * len(p.lines) for p in drawn)
    figure, axes = panels(len(drawn), width, height, across=1)
    for axis, panel in zip(axes, drawn, strict=True):
        _draw_panel(axis, panel)
    rankings = list(dict.fromkeys(line.ranking for line in lines))
    rows = [line.row for line in lines if isinstance(line.row, ScoredRun)]
    footnote(figure, rankings, rows, f"{explanation} {positive_note(rankings)}".strip())
    return figure


def _draw_panel(axis: Axes, panel: _Panel) -> None:
    lines, top = panel.lines, 0
    metric = lines[0].ranking.metric
    for number, band in enumerate(panel.bands):
        extent = (top - 0.5, top + len(band) - 0.5)
        if (chance := band[0].ranking.baseline.scores.value) is not None:
            axis.plot([scaled(metric, chance)] * 2, extent, **GUIDE)
        if number % 2:
            axis.axhspan(*extent, color="#f2f2f2", linewidth=0, zorder=0)
        top += len(band)
    dots = {line.row.name: _draw_line(axis, height, line) for height, line in enumerate(lines)}
    _clip_wide_intervals(axis, metric, [line.row for line in lines])
    axis.set_yticks(range(len(lines)), [literal(line.name, _LONGEST_NAME) for line in lines])
    axis.set_ylim(len(lines) - 0.5, -0.5)
    axis.tick_params(axis="y", length=0)
    axis.spines["left"].set_visible(False)
    axis.grid(axis="x", color="#e8e8e8", linewidth=0.6)
    axis.set_axisbelow(True)
    label(axis, panel.title, f"{axis_label(metric)}, with its 95% interval")
    if any(line.name != line.row.name for line in lines):
        for name, colour in dots.items():
            axis.plot([], [], "o", color=colour, label=literal(name))
        legend_below(axis, columns=3)


def _draw_line(axis: Axes, height: int, line: _Line) -> str:
    """Draw a score and its interval, write them beside the axis, and return their colour."""
    metric, row = line.ranking.metric, line.row
    text, colour, face = shown(metric, row.scores.value).text, GUIDE["color"], "white"
    if isinstance(row, ScoredRun):
        colour = face = line_style(line.ranking, row)["color"]
        if bounds := row.scores.interval:
            text += f" ({interval_text(metric, bounds)})"
            ends = [scaled(metric, end) for end in bounds]
            axis.plot(ends, [height, height], color=colour, linewidth=1.6, marker="|", markersize=6)
    if row.scores.value is not None:
        axis.plot(scaled(metric, row.scores.value), height, "o", color=colour, markerfacecolor=face, zorder=3)
    text = ", ".join(filter(None, [text, line.remark]))
    axis.text(1.02, height, text, transform=axis.get_yaxis_transform(), va="center", size=9)
    return str(colour)


def _clip_wide_intervals(axis: Axes, metric: Metric, rows: list[Scored]) -> None:
    """Cut the axis short where a few bags give an interval so wide that all scores would share a pixel."""
    values = [row.scores.value for row in rows if row.scores.value is not None]
    if not values or metric.unit == "percent":
        return
    low, high = axis.get_xlim()
    if metric.unit == "target" and metric.bounds[0] == 0 and high > _WIDEST * max(values) > 0:
        axis.set_xlim(0, _WIDEST * max(values))
    elif metric.bounds[1] == 1 and low < min(values) - _WIDEST:
        axis.set_xlim(min(values) - _WIDEST, 1.1)
