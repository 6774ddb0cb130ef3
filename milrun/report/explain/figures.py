"""The plots of a population: its shares, its features, its scores and its places."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import BagSource
from milrun.core.targets import Survival
from milrun.data.dataset import Dataset
from milrun.report.explain.explanation import Explanation, percent
from milrun.report.explain.population import Population, Side
from milrun.report.placement import Overlay, Scene
from milrun.report.plots.style import COLOURS, GUIDE, label, legend_below, literal, panels
from milrun.report.wording import capitalised

_PLAIN, _TELLING = COLOURS[:2]  # The second is for telling instances, and for nothing else.
_REST = "#b4bac2"
_MOST_POINTS = 8000  # In one panel.
_MOST_BAGS = 200
_BARS = 12
_RARE = 0.1


def share_plot(explanation: Explanation, population: Population) -> Figure:
    """Each bag's share against its target, or against its prediction if it has none."""
    figure, (panel,) = panels(1, 4.8, 3.8)
    data, shares, is_labelled = explanation.data, population.shares, explanation.is_labelled
    name = data.schema.target_name or "target"
    name = name if is_labelled else f"Predicted {name}"
    dots: dict[str, Any] = {
        "s": 26 if len(shares) < 150 else 10,
        "alpha": 0.75 if len(shares) < 150 else 0.45,
        "clip_on": False,
    }
    target = data.target
    if classes := (data.classes if is_labelled else data.schema.classes):
        codes = data.codes if is_labelled else explanation.output.predicted
        jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(codes))
        panel.scatter(codes + jitter, shares, color=_PLAIN, lw=0, **dots)
        for code in np.unique(codes):
            panel.hlines(np.median(shares[codes == code]), code - 0.3, code + 0.3, color="black", lw=1.5)
        ticks = [f"{literal(text, 18)}\nn = {(codes == code).sum():,}" for code, text in enumerate(classes)]
        panel.set_xticks(range(len(classes)), ticks, rotation=90 * (len(classes) > 6))
        panel.set_xlim(-0.6, len(classes) - 0.4)
    elif is_labelled and isinstance(target, Survival):
        events = target.events
        panel.scatter(target.times[events], shares[events], color=_PLAIN, lw=0, label="event", **dots)
        panel.scatter(target.times[~events], shares[~events], fc="none", ec=_PLAIN, label="censored", **dots)
        legend_below(panel, 2)
        name = "Time"
    else:
        values = data.labels if is_labelled else explanation.output.predicted
        panel.scatter(values, shares, color=_PLAIN, lw=0, **dots)
        name = "Predicted risk" if data.schema.task == "survival" else name
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_ylim(-0.03 * (shares.max() or 1), None)
    label(panel, "", name, f"Telling {explanation.instance_noun}s")
    return figure


def effect_plot(names: Sequence[str], effects: Floats, order: Sequence[int]) -> Figure:
    figure, (panel,) = panels(1, 4.8, 3.8)
    shown = list(order[:_BARS])
    panel.barh(range(len(shown)), effects[shown], 0.7, color=_PLAIN)
    panel.set_yticks(range(len(shown)), [literal(names[k], 28) for k in shown])
    panel.set_ylim(max(len(shown), 5) - 0.4, -0.6)
    panel.axvline(0, color="black", lw=0.8)
    panel.locator_params(axis="x", nbins=6)
    label(panel, "", "Difference from the rest, in standard deviations")
    return figure


def marker_plot(explanation: Explanation, population: Population) -> Figure:
    """The two features that together best set the population apart, in a panel for each kind of bag."""
    data, profile = explanation.data, explanation.profiles[population]
    leading = profile.order[:_BARS]
    sides = [side for side in (population.controls, population.cases) if side.count]
    samples = [_sample(data.source, population, side, leading) for side in sides]
    pair = _best_pair(np.concatenate([values for values, _ in samples]), profile.effects[leading])
    figure, axes = panels(len(sides), 4.6, 4.2)
    for panel, side, (values, telling) in zip(axes, sides, samples, strict=True):
        _scatter(panel, values[:, pair], telling)
        title = f"{explanation.bag_noun}s {side.words}: a share of {percent(population.mean_share(side))}"
        label(panel, capitalised(title), *(data.feature_names[leading[k]] + _scale_of(data) for k in pair))
    for panel in axes[1:]:
        panel.update_datalim(axes[0].dataLim.get_points())
        panel.sharex(axes[0])
        panel.sharey(axes[0])
        panel.autoscale()
    keys = [Line2D([], [], color=colour, marker="o", ls="", ms=5) for colour in (_TELLING, _REST)]
    axes[0].legend(keys, ["telling", "the rest"], fontsize=8, framealpha=0.8, edgecolor="none")
    return figure


def place_plot(places: Sequence[tuple[Scene, Overlay, Bools]]) -> Figure:
    """Where the telling instances lie in a few images, over their tissue if it is given. y runs downwards."""
    figure, axes = panels(len(places), 2.6, 2.8, across=4)
    for panel, (scene, overlay, telling) in zip(axes, places, strict=True):
        squares = overlay.squares
        outlines = squares.corners[:, None] + squares.side * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        if overlay.overview is not None:
            width, height = overlay.size
            panel.imshow(
                overlay.overview.convert("L").convert("RGB"), extent=(0, width, 0, height), origin="lower"
            )
            fill = to_rgba_array([_TELLING], 0.3)
            panel.add_collection(
                PolyCollection(list(outlines[telling]), fc=fill, ec=_TELLING, lw=0.6, rasterized=True)
            )
        elif "patch_size" in scene.declared:
            colours = np.where(telling, _TELLING, _REST)
            panel.add_collection(PolyCollection(list(outlines), color=colours, lw=0, rasterized=True))
            panel.autoscale()
        else:
            _scatter(panel, scene.positions, telling)
        panel.set(aspect="equal", xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.8")
        panel.invert_yaxis()
        label(panel, f"{literal(scene.name, 20)}: {percent(telling.mean())}")
    return figure


def score_plot(population: Population) -> Figure:
    """The scores in each kind of bag, with the cut-off. Each bag counts equally, as it does in the rule."""
    figure, (panel,) = panels(1, 6.4, 3.0)
    edges = np.histogram_bin_edges([(bag.min(), bag.max()) for bag in population.scores], 60)
    for side, colour in ((population.controls, _REST), (population.cases, _PLAIN)):
        if bags := population.scores_of(side):
            heights = np.mean([np.histogram(bag, edges)[0] / len(bag) for bag in bags], axis=0)
            panel.stairs(heights, edges, color=colour, label=literal(capitalised(f"bags {side.words}")))
    if population.count:
        panel.axvline(population.gate.cut_off, label="Cut-off", **GUIDE)
    panel.set_yscale("log")
    label(panel, "", f"Score for {population.aim}", "Share of instances")
    legend_below(panel, 3)
    return figure


def _scale_of(data: Dataset) -> str:
    """The words that follow a feature's name on an axis, if its values are transformed."""
    transform = data.schema.options.get("transform")
    name, _, cofactor = (transform or "").partition(":")
    return f", {name}(x/{cofactor})" if cofactor else f", {name}" if name else ""


def _sample(
    source: BagSource, population: Population, side: Side, features: list[int]
) -> tuple[Floats, Bools]:
    """These features of some instances of one side's bags, and which of the instances are telling."""
    random = np.random.default_rng(0)
    bags = random.permutation(np.flatnonzero(side.mask))[:_MOST_BAGS].tolist()
    rows = {bag: random.permutation(source.sizes[bag])[: _MOST_POINTS // len(bags)] for bag in bags}
    values = np.concatenate([source[bag][rows[bag]][:, features] for bag in bags], dtype=np.float64)
    return values, np.concatenate([population.telling[bag][rows[bag]] for bag in bags])


def _best_pair(values: Floats, effects: Floats) -> list[int]:
    """The two columns of greatest Mahalanobis distance. The two largest effects may say the same."""
    correlations = pd.DataFrame(values).corr().fillna(0).to_numpy().clip(-0.99, 0.99)

    def distance(pair: tuple[int, int]) -> float:
        (first, second), r = effects[list(pair)], correlations[pair]
        return (first**2 + second**2 - 2 * r * first * second) / (1 - r**2)

    return list(max(combinations(range(len(effects)), 2), key=distance))


def _scatter(panel: Axes, points: Floats, telling: Bools) -> None:
    """A rare population goes on top, to be seen. A common one is mixed in, or it would hide the rest."""
    order = np.random.default_rng(0).permutation(len(points))
    if telling.mean() < _RARE:
        order = order[np.argsort(telling[order], kind="stable")]
    colours = to_rgba_array([_REST, _TELLING], 0.8)[telling[order].astype(int)]
    size = np.clip(12000 / len(points), 4, 16)
    # Thousands of separate shapes would slow the page.
    panel.scatter(points[order, 0], points[order, 1], s=size, c=colours, lw=0, rasterized=True)
