"""Errors on a logarithmic axis that has a separate row for zero."""

import math
import textwrap
from dataclasses import dataclass
from itertools import cycle

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from milrun.report.group_size.errors import BASELINES, PAPERS_OWN, Curve, GroupError

Style = tuple[str, str, LineStyleType]

# Okabe and Ito's colours suit colour-blind readers, and the markers and dashes suit a page without colour.
_STYLES: dict[str, Style] = {
    "gbc": ("#000000", "o", "-"),
    "naive-bayes": ("#0072B2", "s", "--"),
    "nearest-neighbour": ("#D55E00", "^", ":"),
}
_MORE_STYLES: list[Style] = [
    ("#009E73", "D", "-."),
    ("#CC79A7", "v", "-"),
    ("#E69F00", "P", "--"),
    ("#56B4E9", "X", ":"),
    ("#777777", "<", "-."),
]


@dataclass(frozen=True)
class _ErrorAxis:
    """The vertical axis, whose heights are powers of ten of the error in percent."""

    bottom: float
    top: float

    @classmethod
    def around(cls, points: list[GroupError]) -> "_ErrorAxis":
        errors = [point.error for point in points if point.error > 0] or [0.01]
        errors += [limit for point in points if (limit := _upper_limit(point))]
        highest = max(*errors, *(point.error + (point.standard_error or 0) for point in points))
        bottom = math.floor(math.log10(100 * min(errors)) - 0.15)
        return cls(bottom, max(math.log10(100 * highest) + 0.1, bottom + 1))

    @property
    def gap(self) -> float:
        return 0.13 * (self.top - self.bottom)

    def height(self, error: float) -> float:
        """Place an error on the axis. One that is below the scale stops at its foot."""
        return self.bottom - self.gap if error <= 0 else max(math.log10(100 * error), self.bottom)

    def span(self, point: GroupError) -> tuple[float, float]:
        spread = point.standard_error or 0
        # With errors in one fold only, the mean and its standard error are equal but for rounding.
        low = 0 if math.isclose(point.error, spread) else point.error - spread
        return self.height(low), self.height(point.error + spread)

    def draw(self, axes: Axes) -> None:
        zero, powers = self.height(0), range(int(self.bottom), math.floor(self.top) + 1)
        named = powers[:: -math.ceil(len(powers) / 9)]
        plain = self.bottom >= -4
        labels = [f"{10.0**power:g}" if plain else f"$10^{{{power}}}$" for power in named]
        ticks = dict(zip(map(float, named), labels, strict=True))
        if len(powers) <= 2:
            ticks |= {power + math.log10(k): f"{k * 10.0**power:g}" for power in powers for k in (2, 5)}
        axes.set_yticks([zero, *ticks], ["0", *ticks.values()])
        if len(powers) <= 6:
            axes.set_yticks([power + math.log10(k) for power in powers for k in range(2, 10)], minor=True)
        axes.set_ylim(zero - self.gap / 2, self.top + self.gap / 4)
        axes.axhspan(zero - self.gap / 2, zero + self.gap / 2, color="0.94", linewidth=0, zorder=0)
        axes.grid(axis="y", color="0.88", linewidth=0.5)
        axes.set_axisbelow(True)
        axes.plot(
            [0, 0], [zero + self.gap * 0.45, zero + self.gap * 0.6], transform=axes.get_yaxis_transform(),
            marker=[(-1, -0.45), (1, 0.45)], markersize=8, markeredgewidth=0.8, linestyle="",
            color="black", clip_on=False,
        )  # fmt: skip


def plot_curves(curves: list[Curve], title: str, warnings: list[str]) -> Figure:
    """Draw the paper's comparison in one panel, and the variants and pooled baselines in a second."""
    spare = cycle(_MORE_STYLES)
    styles = {c.method: _STYLES.get(c.method.removesuffix("-pooled")) or next(spare) for c in curves}
    papers = [curve for curve in curves if curve.method in PAPERS_OWN]
    others = [curve for curve in curves if curve.method not in BASELINES]
    panels = {"": curves}
    if len(papers) > 1 and papers[0].method == "gbc" and len(others) > 1:
        panels = {
            "(a) Against baselines that see one sample": papers,
            "(b) When every method sees the group": others,
        }
    points = [point for curve in curves for point in curve.points.values()]
    scale, sizes = _ErrorAxis.around(points), sorted({size for curve in curves for size in curve.points})
    width = 7.2 if len(panels) > 1 else 5.6
    figure = Figure(
        figsize=(width, 3.5 + 0.09 * max(map(len, panels.values()))), dpi=300, layout="constrained"
    )
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (heading, shown) in zip(row, panels.items(), strict=True):
        handles = _draw_panel(axes, shown, styles, scale, sizes)
        axes.set_title(heading, fontsize=9, loc="left")
        axes.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, fontsize=8,
            frameon=False, handlelength=2.8, columnspacing=1.2,
        )  # fmt: skip
    row[0].set_ylabel("Error (%), logarithmic above 0", fontsize=9)
    figure.suptitle(textwrap.fill(title, int(11 * width)), fontsize=10.5, parse_math=False)
    remarks = ["Mean over folds, with its standard error."]
    if all(point.standard_error is None for point in points):
        remarks = ["One test set, so no standard error."]
    exact = all(point.exact for point in points)
    remarks.append(
        "All subsets counted." if exact else "Filled markers: all subsets counted. Hollow: sampled."
    )
    if any(map(_upper_limit, points)):
        remarks.append("Arrows: no error in the sample, so a 95% upper limit.")
    remarks += [f"Warning: {warning}" for warning in warnings]
    caption = textwrap.fill(" ".join(remarks), int(17 * width))
    figure.supxlabel(caption, fontsize=7.5, color="0.3", parse_math=False)
    return figure


def _draw_panel(
    axes: Axes, curves: list[Curve], styles: dict[str, Style], scale: _ErrorAxis, sizes: list[int]
) -> list[Artist]:
    # Sizes are evenly spaced, as a user's may be 1, 10 and 100; methods are set apart, as many reach 0.
    step = min(0.11, 0.6 / len(curves))
    handles: list[Artist] = []
    lines = [curve for curve in curves if not _is_level(curve)]
    for curve in curves:
        colour, marker, dashes = styles[curve.method]
        title = curve.title.replace("$", r"\$")
        if _is_level(curve):
            axes.axhline(scale.height(curve.points[1].error), color=colour, linestyle=dashes, linewidth=1.2)
            axes.axhspan(*scale.span(curve.points[1]), color=colour, alpha=0.13, linewidth=0)
            handles.append(Line2D([], [], color=colour, linestyle=dashes, linewidth=1.2, label=title))
            continue
        shift = step * (lines.index(curve) - (len(lines) - 1) / 2)
        places = [sizes.index(size) + shift for size in curve.points]
        heights = [math.nan if _upper_limit(p) else scale.height(p.error) for p in curve.points.values()]
        axes.plot(places, heights, color=colour, linestyle=dashes, linewidth=1.1)
        for place, point in zip(places, curve.points.values(), strict=True):
            _draw_point(axes, place, point, colour, marker, scale)
        handles.append(Line2D([], [], color=colour, ls=dashes, lw=1.1, marker=marker, ms=4, label=title))
    scale.draw(axes)
    named = range(0, len(sizes), math.ceil(len(sizes) / 12))
    axes.set_xticks(named, [str(sizes[position]) for position in named])
    axes.set_xlim(-0.5, len(sizes) - 0.5)
    axes.set_xlabel("Group size", fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    return handles


def _draw_point(
    axes: Axes, place: float, point: GroupError, colour: str, marker: str, scale: _ErrorAxis
) -> None:
    limit = _upper_limit(point)
    height = scale.height(limit or point.error)
    low, high = (height - scale.gap * 0.6, height) if limit else scale.span(point)
    axes.errorbar(
        place, height, [[height - low], [high - height]] if high > low else None, uplims=bool(limit),
        color=colour, marker=marker, markersize=4, markerfacecolor=colour if point.exact else "white",
        markeredgewidth=0.8, elinewidth=0.8, capsize=2, zorder=3,
    )  # fmt: skip


def _upper_limit(point: GroupError) -> float | None:
    """Give the limit to draw for a sample with no error, which does not show that the true error is 0."""
    return point.interval[1] if point.interval and not point.errors else None


def _is_level(curve: Curve) -> bool:
    """Say whether the curve is a baseline on single samples, which is drawn as a line across all sizes."""
    return curve.run.model in BASELINES and list(curve.points) == [1]
