"""Kaplan-Meier curves of the bags with high and low predicted risk, with a panel for each model."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from milrun.core.arrays import Floats
from milrun.core.targets import Survival
from milrun.evaluation.curves import at_risk, kaplan_meier, risk_groups
from milrun.evaluation.limits import LEVEL
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.common import drawn_runs, footnote, head_panels
from milrun.report.plots.style import COLOURS, label, panels
from milrun.report.scales import p_clause
from milrun.report.wording import column_named

_EXPLANATION = (
    "High risk (the solid line) is above the median risk of the fold's training bags. Bands are 95% "
    "intervals, and ticks mark censoring."
)
_DASHES = ("--", "-")  # Low risk, then high: for print without colour.
_FIRST_ROW, _ROW_HEIGHT = 42, 12  # Of the numbers at risk: in points below the axis.


def survival_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    drawn = [(r, row) for r in rankings for row in drawn_runs(r, models) if _cuts(row) is not None]
    if not drawn:
        return None
    figure, axes = panels(3, 3.7, 3.9, across=3) if len(drawn) == 3 else panels(len(drawn), 4.8, 4.1)
    for panel, title, (ranking, row) in zip(axes, head_panels(figure, drawn), drawn, strict=True):
        cuts = _cuts(row)
        assert cuts is not None
        groups = risk_groups(row.predictions, cuts)
        last = float(np.max([*groups.low.times, *groups.high.times])) or 1.0
        ticks = np.array(
            [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, last) if tick <= last]
        )
        _write_below(panel, 0, "at risk", None, "#333")
        for line, (name, target) in enumerate({"low risk": groups.low, "high risk": groups.high}.items()):
            _draw_curve(panel, target, COLOURS[line], _DASHES[line])
            _write_below(panel, line + 1, name, None, COLOURS[line])
            for tick, count in zip(ticks, at_risk(target, ticks), strict=True):
                _write_below(panel, line + 1, str(count), tick, COLOURS[line])
        test = groups.test
        result = "no log-rank test" if test is None else f"log-rank {p_clause(test.p)}"
        if test and test.excess < 0 and test.p < LEVEL:
            result += ", the wrong way round"
        label(
            panel,
            title,
            column_named(ranking.data, "time") or "time",
            "share without the event",
        )
        panel.set_title(f"{panel.get_title()}\n{result}", size=10)
        panel.set(xticks=ticks, xlim=(-0.03 * last, 1.03 * last), ylim=(0, 1.03))
    explanation = _EXPLANATION
    if any(row.predictions.cross_validated for _, row in drawn):
        explanation += " The log-rank test is corrected for the folds' shared training bags."
    if any(ranking.data.groups or ranking.validation.repeats > 1 for ranking, _ in drawn):
        explanation += " Each bag or group counts once, on the side of most of its predictions."
    footnote(figure, [ranking for ranking, _ in drawn], [row for _, row in drawn], explanation)
    return figure


def _cuts(row: ScoredRun) -> Floats | None:
    """Give the risk that parts high from low in each split, in the order of `Predictions.splits`."""
    if any(fold.median_risk is None for fold in row.run.folds):
        return None
    return np.array([fold.median_risk for fold in sorted(row.run.folds, key=lambda f: (f.repeat, f.fold))])


def _draw_curve(panel: Axes, target: Survival, colour: str, dashes: str) -> None:
    if (curve := kaplan_meier(target)) is None:
        return
    panel.step(curve.times, curve.surviving, where="post", color=colour, linestyle=dashes, linewidth=1.5)
    panel.fill_between(curve.times, curve.low, curve.high, step="post", color=colour, alpha=0.13, linewidth=0)
    censored = curve.censored > 0
    panel.plot(curve.times[censored], curve.surviving[censored], "|", color=colour, markersize=5, mew=0.8)


def _write_below(panel: Axes, line: int, text: str, time: float | None, colour: str) -> None:
    """Write a cell of the table under the axis. The rows' names, which have no time, serve as the legend."""
    panel.annotate(
        text, (time or 0, 0), (-14 if time is None else 0, -_FIRST_ROW - line * _ROW_HEIGHT),
        xycoords=panel.get_xaxis_transform(), textcoords="offset points", size=8, color=colour,
        ha="right" if time is None else "center", annotation_clip=False,
    )  # fmt: skip
