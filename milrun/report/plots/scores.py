"""Each model's score with its interval, beside that of a constant answer."""

from collections.abc import Collection, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.rankings import drawn_runs, footnote, line_style
from milrun.report.plots.style import GUIDE, label, literal, panels
from milrun.report.scales import axis_label, has_units, interval_text, scaled, shown

_MOST_SETTINGS = 12  # Of a lone model. Beyond that, only the best are drawn.
_LONGEST_NAME = 90
_WIDEST = 3  # An axis ends at this many times the largest error, or this far below the least R².


def scores_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    drawn = {ranking: rows for ranking in rankings if (rows := _rows(ranking, models))}
    if not drawn:
        return None
    longest = max(len(literal(row.short_name, _LONGEST_NAME)) for rows in drawn.values() for row in rows)
    width = max(7.2, 5.2 + 0.07 * longest)
    figure, axes = panels(len(drawn), width, 1.15 + 0.27 * max(map(len, drawn.values())), across=1)
    for panel, (ranking, rows) in zip(axes, drawn.items(), strict=True):
        _draw(panel, ranking, rows)
    if all(ranking.subgroup is not None for ranking in drawn):
        _align_subgroups(axes, list(drawn))
    footnote(figure, list(drawn), [row for rows in drawn.values() for row in rows])
    return figure


def _rows(ranking: Ranking, models: Collection[str]) -> list[ScoredRun]:
    rows = drawn_runs(ranking, models)
    if len(rows) == 1:
        rows = [row for row in ranking.ranked if row.model == rows[0].model][:_MOST_SETTINGS]
    if ranking.subgroup is not None:  # The config's order, which is the same in every panel.
        rows = [row for row in ranking.scored.values() if row in rows]
    return [*rows, ranking.baseline] if any(row.scores.value is not None for row in rows) else []


def _draw(panel: Axes, ranking: Ranking, rows: list[ScoredRun]) -> None:
    metric = ranking.metric
    for height, row in enumerate(rows):
        value, interval = row.scores.value, row.scores.interval if row.run else None
        text = shown(metric, value).text
        colour = line_style(ranking, row)["color"] if row.run else GUIDE["color"]
        if interval is not None:
            text += f" ({interval_text(metric, interval)})"
            ends = [scaled(metric, end) for end in interval]
            panel.plot(ends, [height, height], color=colour, linewidth=1.6, marker="|", markersize=6)
        if value is not None:
            face = colour if row.run else "white"
            panel.plot(scaled(metric, value), height, "o", color=colour, markerfacecolor=face, zorder=3)
            if row.run is None:
                panel.axvline(scaled(metric, value), **GUIDE)
        panel.text(1.02, height, text, transform=panel.get_yaxis_transform(), va="center", size=9)
    _clip_wide_intervals(panel, ranking, rows)
    panel.set_yticks(range(len(rows)), [literal(row.short_name, _LONGEST_NAME) for row in rows])
    panel.set_ylim(len(rows) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    panel.grid(axis="x", color="#e8e8e8", linewidth=0.6)
    panel.set_axisbelow(True)
    label(panel, ranking.title, f"{axis_label(metric)}, with its 95% interval")


def _clip_wide_intervals(panel: Axes, ranking: Ranking, rows: list[ScoredRun]) -> None:
    """From very few bags, an error's interval can be so wide that every score would share one pixel."""
    values = [row.scores.value for row in rows if row.scores.value is not None]
    low, high = panel.get_xlim()
    if has_units(ranking.metric) and high > _WIDEST * max(values) > 0:
        panel.set_xlim(0, _WIDEST * max(values))
    elif ranking.metric.name == "r2" and low < min(values) - _WIDEST:
        panel.set_xlim(min(values) - _WIDEST, 1.1)


def _align_subgroups(axes: list[Axes], subgroups: list[Ranking]) -> None:
    """Those of one data set get the same axis, so that the eye can compare them."""
    for key in {(subgroup.data.name, subgroup.metric) for subgroup in subgroups}:
        own = [panel for panel, s in zip(axes, subgroups, strict=True) if (s.data.name, s.metric) == key]
        lows, highs = zip(*(panel.get_xlim() for panel in own), strict=True)
        for panel in own:
            panel.set_xlim(min(lows), max(highs))
