"""The score against each swept parameter: on the test bags, or for a tuned grid in its inner folds."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.metrics import METRICS, Metric
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.common import footnote
from milrun.report.plots.style import COLOURS, GUIDE, MARKERS, label, legend_below, literal, panels, retitle
from milrun.report.scales import axis_label, scaled
from milrun.report.wording import run_values, settings_text, spelt, values_of, varied_settings
from milrun.store.records import Run

_MOST_LINES = 6

_Trial = tuple[dict[str, Any], float]  # Settings and their score.


class _Swept(NamedTuple):
    """An entrant's settings with their scores: on the test bags, or if it was tuned in its inner folds."""

    rows: list[ScoredRun]
    trials: list[_Trial]
    metric: Metric
    tuned: bool


def parameter_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    views = [
        (ranking, grid, name)
        for ranking in rankings
        for grid in _grids(ranking, models)
        for name in varied_settings([values for values, _ in grid.trials])
    ]
    if not views:
        return None
    figure, axes = panels(len(views), 5.0, 3.7)
    if len(rankings) == 1 and len(views) > 1:
        retitle(figure, rankings[0].title)
    for panel, (ranking, grid, name) in zip(axes, views, strict=True):
        _draw_parameter(panel, grid, name)
        if not grid.tuned:
            _draw_baseline(panel, ranking)
        if panel.get_legend_handles_labels()[0]:
            slanted = panel.get_xticklabels()[0].get_rotation()
            legend_below(panel, columns=2, drop=72 if slanted else 36)
        title = (
            f"{grid.rows[0].entrant}, in the inner folds of tuning" if grid.tuned else grid.rows[0].entrant
        )
        label(
            panel,
            title if figure.get_suptitle() else f"{title}: {ranking.title}",
            name,
            axis_label(grid.metric),
        )
    footnote(figure, rankings, [row for _, grid, _ in views for row in grid.rows])
    return figure


def _draw_baseline(panel: Axes, ranking: Ranking) -> None:
    """Draw the constant answer's score if it is near. A far one would flatten the lines."""
    if (value := ranking.baseline.scores.value) is None:
        return
    height, (low, high) = scaled(ranking.metric, value), panel.get_ylim()
    if low - (high - low) / 2 < height < high + (high - low) / 2:
        panel.axhline(height, label=ranking.baseline.name, **GUIDE)


def _grids(ranking: Ranking, models: Collection[str]) -> Iterator[_Swept]:
    untuned: dict[str, _Swept] = defaultdict(lambda: _Swept([], [], ranking.metric, False))
    for row in ranking.rows:
        run = row.run
        if models and run.model not in models:
            continue
        if run.tuned and run.metric in METRICS and (trials := _inner_trials(run)):
            yield _Swept([row], trials, METRICS[run.metric], True)
        elif not run.tuned and row.scores.value is not None:
            untuned[row.entrant].rows.append(row)
            untuned[row.entrant].trials.append((run_values(run), row.scores.value))
    yield from untuned.values()


def _inner_trials(run: Run) -> list[_Trial]:
    """Give each candidate's mean over the outer folds, if it could run in them all."""
    by_candidate = zip(*(fold.inner_scores for fold in run.folds), strict=False)
    return [
        (values_of(setting), fmean(scores))
        for setting, scores in zip(run.settings, by_candidate, strict=False)
        if None not in scores
    ]


def _draw_parameter(panel: Axes, grid: _Swept, name: str) -> None:
    """Draw a parameter's values evenly spaced, which suits grids in steps and in powers alike."""
    trials = grid.trials
    others = [other for other in varied_settings([point for point, _ in trials]) if other != name]
    values = list({spelt(point.get(name)): point.get(name) for point, _ in trials}.values())
    if numeric := all(type(value) in (int, float) for value in values):
        values.sort()
    ticks = [spelt(value) for value in values]
    lines = defaultdict(list)
    for point, score in trials:
        lines[settings_text(point, others)].append(
            (ticks.index(spelt(point.get(name))), scaled(grid.metric, score))
        )
    if len(lines) <= _MOST_LINES:
        for (words, dots), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
            style = {"color": colour, "marker": marker, "linestyle": "-" if numeric else ":"}
            panel.plot(*zip(*sorted(dots), strict=True), label=literal(words, 40), markersize=5, **style)  # type: ignore[arg-type]
    else:
        dots = [dot for line in lines.values() for dot in line]
        means = [fmean(y for x, y in dots if x == at) for at in range(len(ticks))]
        panel.plot(*zip(*dots, strict=True), "o", color="#999", alpha=0.5, markersize=4, label="each setting")
        panel.plot(means, "s-" if numeric else "s", color=COLOURS[0], label="mean")
    step, crowded = math.ceil(len(ticks) / 15), sum(map(len, ticks)) > 45
    labels = [literal(tick, 24) for tick in ticks[::step]]
    panel.set_xticks(
        range(0, len(ticks), step), labels, rotation=25 if crowded else 0, ha="right" if crowded else "center"
    )
    panel.set_xlim(-0.4, len(ticks) - 0.6)
