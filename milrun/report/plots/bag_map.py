"""A map of the bags by their distances. The one part of a report that reads the data again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import read_dataset
from milrun.data.spec import DataSpec
from milrun.distances.measures import Distance
from milrun.distances.scaling import fit_scale
from milrun.report.comparison.contests import Contest
from milrun.report.comparison.mistakes import error_counts
from milrun.report.plots.scores import COLOURS, MARKERS, literal, panels
from milrun.store.records import DataInfo, Setting

MOST_BAGS = 3000
MOST_PRODUCTS = 10**11  # Pairs of instances times features: some seconds of work.
_NAMED_BAGS = 5
_DEFAULT = Setting("mean-min", "range", "train", {})


class NoMap(UserError):
    def __init__(self, data: DataInfo, reason: str) -> None:
        super().__init__(f"There is no map of {data.name}: {reason}")


def map_plot(contests: Sequence[Contest], workspace: Workspace) -> Figure:
    figure, axes = panels(len(contests), 5.2, 5)
    for panel, contest in zip(axes, contests, strict=True):
        setting = _setting(contest)
        points, fidelity = embed(_distances(_reload(contest, workspace), setting))
        _draw(panel, contest, points)
        how = f"{setting.distance}, scaling={setting.scaling}"
        how += "" if fidelity is None else f"\nDrawn and true distances correlate at {fidelity:.2f}"
        panel.set_title(literal(contest.title), size=10)
        panel.set_xlabel(how, size=8)
    return figure


def embed(distances: Floats) -> tuple[Floats, float | None]:
    """Classical scaling: points in a plane, and how well their distances correlate with the given ones."""
    from scipy.linalg import eigh
    from scipy.spatial.distance import pdist, squareform

    symmetric = (distances + distances.T) / 2
    squares = symmetric**2
    products = (squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares - squares.mean()) / 2
    values, vectors = eigh(products, subset_by_index=[len(products) - 2, len(products) - 1])
    points = vectors[:, ::-1] * np.sqrt(values[::-1].clip(0))
    true, drawn = squareform(symmetric, checks=False), pdist(points)
    return points, float(np.corrcoef(true, drawn)[0, 1]) if np.ptp(true) and np.ptp(drawn) else None


def _setting(contest: Contest) -> Setting:
    """That of the best run with a distance; if it was tuned, its commonest choice."""
    for entrant in contest.ranked:
        if entrant.run and entrant.run.settings[0].distance:
            return entrant.run.settings[
                np.bincount([fold.chosen or 0 for fold in entrant.run.folds]).argmax()
            ]
    return _DEFAULT


def spec_of(data: DataInfo) -> DataSpec:
    return replace(DataSpec(**data.spec), drop=tuple(data.spec.get("drop", ())))


def _reload(contest: Contest, workspace: Workspace) -> Bags:
    data = contest.data
    if len(data.ids) > MOST_BAGS or sum(data.sizes) ** 2 * data.features > MOST_PRODUCTS:
        raise NoMap(data, "it is too large to draw quickly. `milrun distances` writes its matrix.")
    spec = spec_of(data)
    try:
        dataset = read_dataset(spec, workspace)
    except (UserError, OSError) as error:
        raise NoMap(data, f"it can no longer be read. {error}") from error
    if dataset.packed.digest == data.digest:
        return dataset.source.packed()
    if contest.validation.kind == "test-set" and len(dataset.ids) < len(data.ids):
        raise NoMap(data, "its test bags came from another file.")
    raise NoMap(data, f"{spec.path} has changed since the sweep ran.")


def _distances(bags: Bags, setting: Setting) -> Floats:
    choice: dict[str, Any] = {"name": setting.distance, "scaling": setting.scaling}
    scale = fit_scale(bags, choice["scaling"], impute=setting.params.get("impute", "median"))
    return Distance(choice["name"], setting.params.get("rank")).within(scale.apply(bags))


def _draw(panel: Axes, contest: Contest, points: Floats) -> None:
    data, labels = contest.data, np.array(contest.data.labels)
    size = 26 if len(labels) < 400 else 8
    for code, name in enumerate(data.classes):
        colour, marker = COLOURS[code % len(COLOURS)], MARKERS[code % len(MARKERS)]
        label = literal(name, 24) if code < 12 else None
        x, y = points[labels == code].T
        panel.scatter(x, y, s=size, c=colour, marker=marker, alpha=0.75, lw=0, label=label)
    wrong, tested = error_counts(contest)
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
    panel.legend(fontsize=8, framealpha=0.8)
    panel.set(xticks=[], yticks=[])
    panel.set_aspect("equal", adjustable="datalim")
