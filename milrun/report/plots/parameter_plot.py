"""Accuracy against each swept parameter: on the test bags, or for a tuned grid in its inner folds."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.report.comparison.contests import Contest, Entrant, varied_settings
from milrun.report.plots.scores import COLOURS, MARKERS, footnote, literal, panels
from milrun.report.wording import run_values, settings_text, spelt, values_of
from milrun.store.records import Run

_MOST_LINES = 6

Cell = tuple[dict[str, Any], float]  # Settings and their accuracy.


class _Grid(NamedTuple):
    entrants: list[Entrant]
    cells: list[Cell]
    tuned: bool


def parameter_plot(contests: Sequence[Contest]) -> Figure | None:
    views = [
        (contest, grid, name, varied)
        for contest in contests
        for grid in _grids(contest)
        for varied in [varied_settings([values for values, _ in grid.cells])]
        for name in varied
    ]
    if not views:
        return None
    figure, axes = panels(len(views), 5.2, 3.6)
    for panel, (contest, grid, name, varied) in zip(axes, views, strict=True):
        _draw_parameter(panel, grid.cells, name, [other for other in varied if other != name])
        baseline = 100 * contest.baseline.scores.accuracy
        if baseline > panel.get_ylim()[0] - 5:
            panel.axhline(baseline, color="#777", linestyle=":")
        measure = "inner-fold accuracy" if grid.tuned else "accuracy"
        panel.set_ylabel(f"{measure}, % (majority class: {baseline:.1f})", size=9)
        title = f"{grid.entrants[0].model}{', while tuning,' * grid.tuned} on {contest.title}"
        panel.set_title(literal(title), size=10)
    footnote(figure, [entrant for _, grid, _, _ in views for entrant in grid.entrants])
    return figure


def _grids(contest: Contest) -> Iterator[_Grid]:
    untuned: dict[str, _Grid] = defaultdict(lambda: _Grid([], [], False))
    for entrant in contest.entrants.values():
        if entrant.run and not entrant.run.tuned:
            untuned[entrant.model].entrants.append(entrant)
            untuned[entrant.model].cells.append((run_values(entrant.run), entrant.scores.accuracy))
        elif entrant.run and (cells := _inner_cells(entrant.run)):
            yield _Grid([entrant], cells, True)
    yield from untuned.values()


def _inner_cells(run: Run) -> list[Cell]:
    """Each candidate's mean over the outer folds, if it could run in them all."""
    by_candidate = zip(*(fold.inner_scores for fold in run.folds), strict=False)
    return [
        (values_of(setting), fmean(accuracies))
        for setting, accuracies in zip(run.settings, by_candidate, strict=False)
        if None not in accuracies
    ]


def _draw_parameter(panel: Axes, cells: list[Cell], name: str, others: list[str]) -> None:
    """Values are evenly spaced, which suits grids in steps and in powers alike."""
    values = list({spelt(point.get(name)): point.get(name) for point, _ in cells}.values())
    if numeric := all(type(value) in (int, float) for value in values):
        values.sort()
    ticks = [spelt(value) for value in values]
    lines = defaultdict(list)
    for point, accuracy in cells:
        lines[settings_text(point, others)].append((ticks.index(spelt(point.get(name))), 100 * accuracy))
    if len(lines) <= _MOST_LINES:
        for (label, dots), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
            style = {"color": colour, "marker": marker, "linestyle": "-" if numeric else ":"}
            panel.plot(*zip(*sorted(dots), strict=True), label=literal(label), markersize=5, **style)  # type: ignore[arg-type]
    else:
        dots = [dot for line in lines.values() for dot in line]
        means = [fmean(y for x, y in dots if x == at) for at in range(len(ticks))]
        panel.plot(*zip(*dots, strict=True), "o", color="#999", alpha=0.5, markersize=4, label="each setting")
        panel.plot(means, "s-" if numeric else "s", color=COLOURS[0], label="mean")
    if others:
        panel.legend(fontsize=8, framealpha=0.7, edgecolor="none")
    step, crowded = math.ceil(len(ticks) / 15), sum(map(len, ticks)) > 45
    labels = [literal(tick, 24) for tick in ticks[::step]]
    panel.set_xticks(
        range(0, len(ticks), step), labels, rotation=25 * crowded, ha="right" if crowded else "center"
    )
    panel.set_xlim(-0.4, len(ticks) - 0.6)
    panel.set_xlabel(literal(name), size=9)
