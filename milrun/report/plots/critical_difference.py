"""The critical-difference diagram of models' mean ranks across data sets."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure

from milrun.report.comparison.across_data import AcrossData
from milrun.report.plots.common import footnote
from milrun.report.plots.style import COLOURS, literal, panels
from milrun.report.scales import p_clause
from milrun.report.wording import joined


def rank_plot(across: AcrossData | None) -> Figure | None:
    """Draw Demšar's critical-difference diagram."""
    if across is None or across.ranks is None:
        return None
    ranks, critical = list(across.mean_ranks.values()), across.ranks.critical_difference
    n_models, bars = len(ranks), indistinct_spans(ranks, critical)
    half, top = math.ceil(n_models / 2), 0.9 + 0.35 * len(bars)
    figure, (panel,) = panels(1, 7.5, 1.7 + 0.25 * (top + half))
    for position, (name, rank) in enumerate(across.mean_ranks.items()):
        left = position < half
        depth, edge = top + (position if left else n_models - 1 - position), 0.95 if left else n_models + 0.05
        panel.plot([rank, rank, edge], [0, depth, depth], color="#333", linewidth=0.9, clip_on=False)
        label, side = f"{literal(name, 36)}, {rank:.2f}", "right" if left else "left"
        panel.text(edge - 0.015 * n_models * (1 if left else -1), depth, label, ha=side, va="center", size=9)
    for position, (low, high) in enumerate(bars):
        panel.plot([low, high], [0.5 + 0.35 * position] * 2, color=COLOURS[0], linewidth=4, clip_on=False)
    panel.set(xlim=(1, n_models), ylim=(top + half - 0.5, 0), xticks=range(1, n_models + 1), yticks=[])
    panel.spines[["left", "bottom"]].set_visible(False)
    panel.spines["top"].set_visible(True)
    panel.xaxis.tick_top()
    panel.set_title(
        f"Mean rank over {len(across.rankings)} data sets "
        f"({across.ranks.procedure.name}, {p_clause(across.ranks.p)})\n"
        f"A bar joins models within the critical difference, {critical:.2f}",
        size=10,
        pad=10,
    )
    rows = [row for name in across.mean_ranks for row in across.best_runs[name] if row]
    studies = [f"{ranking.source} (target {ranking.target_name})" for ranking in across.rankings]
    footnote(figure, across.rankings, rows, f"The data sets are {joined(studies)}.")
    return figure


def indistinct_spans(ranks: Sequence[float], critical: float) -> list[tuple[float, float]]:
    """Find the longest runs of sorted ranks that lie within the critical difference."""
    spans, reached = [], 0
    for first, low in enumerate(ranks):
        last = max(position for position, rank in enumerate(ranks) if rank - low <= critical)
        if last > max(first, reached):
            spans.append((low, ranks[last]))
            reached = last
    return spans
