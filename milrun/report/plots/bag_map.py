"""A map of the bags, drawn from distances that the caller supplies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.arrays import Floats
from milrun.report.comparison.mistakes import error_counts
from milrun.report.comparison.ranking import Ranking
from milrun.report.plots.style import COLOURS, MARKERS, label, legend_below, literal, panels

_NAMED_BAGS = 5


@dataclass(frozen=True, eq=False)
class BagDistances:
    matrix: Floats  # Between all of a data set's bags.
    description: str


DistanceSource = Callable[[Ranking], BagDistances]  # Raises a UserError if there are none to be had.


def map_plot(rankings: Sequence[Ranking], distances_for: DistanceSource) -> Figure:
    figure, axes = panels(len(rankings), 5.2, 5.2)
    for panel, ranking in zip(axes, rankings, strict=True):
        distances = distances_for(ranking)
        points, fidelity = embed(distances.matrix)
        (_draw_classes if ranking.data.classes else _draw_values)(panel, ranking, points)
        several = len(ranking.sources) > 1
        label(
            panel,
            f"{ranking.sources[ranking.data.name]}, target {ranking.target_name}"
            if several
            else ranking.title,
        )
        how = literal(distances.description)
        if fidelity is not None:
            how += f"\nDrawn and true distances correlate at {fidelity:.2f}"
        panel.set_xlabel(how, size=8)
        panel.set(xticks=[], yticks=[])
        panel.set_aspect("equal", adjustable="datalim")
    return figure


def embed(distances: Floats) -> tuple[Floats, float | None]:
    """Place points in a plane by classical scaling, and say how well their distances correlate with these."""
    from scipy.linalg import eigh
    from scipy.spatial.distance import pdist, squareform

    symmetric = (distances + distances.T) / 2
    squares = symmetric**2
    products = (squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares - squares.mean()) / 2
    values, vectors = eigh(products, subset_by_index=[len(products) - 2, len(products) - 1])
    points = vectors[:, ::-1] * np.sqrt(values[::-1].clip(0))
    true, drawn = squareform(symmetric, checks=False), pdist(points)
    return points, float(np.corrcoef(true, drawn)[0, 1]) if np.ptp(true) and np.ptp(drawn) else None


def _marker_size(points: Floats) -> int:
    return 26 if len(points) < 400 else 8


def _draw_values(panel: Axes, ranking: Ranking, points: Floats) -> None:
    """Colour each bag by its number, or by its time to the event."""
    data, size, (x, y) = ranking.data, _marker_size(points), points.T
    known = np.ones(len(points), dtype=bool) if data.events is None else np.array(data.events)
    dots = panel.scatter(x[known], y[known], s=size, c=np.array(data.values)[known], lw=0)
    name = ranking.target_name if data.events is None else "time to the event"
    bar = panel.figure.colorbar(dots, ax=panel, shrink=0.7)
    bar.set_label(literal(name), size=9)
    bar.ax.tick_params(labelsize=8)
    if not known.all():
        panel.scatter(
            x[~known], y[~known], s=size, facecolors="none", edgecolors="#999", lw=0.7, label="censored"
        )
        legend_below(panel)


def _draw_classes(panel: Axes, ranking: Ranking, points: Floats) -> None:
    data, labels = ranking.data, np.array(ranking.data.labels)
    size = _marker_size(points)
    for code, name in enumerate(data.classes):
        colour, marker = COLOURS[code % len(COLOURS)], MARKERS[code % len(MARKERS)]
        entry = literal(name, 24) if code < 12 else None
        x, y = points[labels == code].T
        panel.scatter(x, y, s=size, c=colour, marker=marker, alpha=0.75, lw=0, label=entry)
    wrong, tested = error_counts(ranking)
    if (missed := 2 * wrong > tested).any():
        ring: dict[str, Any] = {"facecolors": "none", "edgecolors": "#222", "linewidths": 0.8}
        panel.scatter(points[missed, 0], points[missed, 1], s=4 * size, label="usually misclassified", **ring)
    named: list[Floats] = []
    for bag in np.argsort(-wrong / tested.clip(1), kind="stable")[:_NAMED_BAGS]:
        apart = all(
            (abs(points[bag] - other) > np.ptp(points) * np.array([0.2, 0.04])).any() for other in named
        )
        if missed[bag] and apart:
            named.append(points[bag])
            panel.annotate(
                literal(data.ids[bag], 20), points[bag], (6, 5), textcoords="offset points", size=7.5
            )
    legend_below(panel, columns=4)
