"""A sweep's scores as plots. Each function gives one figure, with a panel per contest."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from milrun.evaluation.metrics import roc_curve
from milrun.report.comparison.contests import Contest, Entrant
from milrun.report.comparison.overall import Overall
from milrun.report.render.escaping import one_line
from milrun.report.wording import OPTIMISTIC, leaks_of, p_clause

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "os^DvP*X"
_DASHES = ("-", "--", "-.")


def literal(text: str, longest: int = 60) -> str:
    """A user's text, kept from being read as a formula or as a hidden legend entry."""
    text = one_line(text)
    text = text if len(text) <= longest else text[: longest - 3] + "..."
    return " " * text.startswith("_") + text.replace("$", r"\$")


def panels(count: int, width: float, height: float, across: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure(
        figsize=(width * columns, height * rows), layout=ConstrainedLayoutEngine(hspace=0.06, wspace=0.04)
    )
    axes = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def footnote(figure: Figure, entrants: Sequence[Entrant]) -> None:
    """A figure may be printed apart from its report, so it carries its own flags."""
    flags = [OPTIMISTIC.partition(". ")[0] + "."] * any(entrant.optimistic for entrant in entrants)
    flags += leaks_of(entrant.run for entrant in entrants if entrant.run)
    if flags:
        lines = textwrap.wrap(" ".join(flags), int(16 * figure.get_figwidth()))
        figure.supxlabel(
            "\n".join(literal(line, 1000) for line in lines), size=7.5, color="#555", x=0.01, ha="left"
        )


def roc_plot(contests: Sequence[Contest]) -> Figure | None:
    """Of each model's best run."""
    scored = [contest for contest in contests if contest.leader.scores.auc is not None]
    if not scored:
        return None
    figure, axes = panels(len(scored), 5.2, 5)
    for panel, contest in zip(axes, scored, strict=True):
        panel.plot([0, 1], [0, 1], ":", color="#777")
        for position, entrant in enumerate(contest.finalists):
            if (curve := roc_curve(entrant.predictions)) is not None:
                turn, colour = divmod(position, len(COLOURS))
                label = f"{literal(entrant.name, 50)}: {entrant.scores.auc:.3f}"
                panel.plot(*curve, _DASHES[turn % len(_DASHES)], color=COLOURS[colour], label=label)
        panel.legend(loc="lower right", fontsize=8, title="AUC", title_fontsize=8, edgecolor="none")
        panel.set_xlabel("false positive rate", size=9)
        panel.set_ylabel("true positive rate", size=9)
        panel.set_title(literal(contest.title), size=10)
    footnote(figure, [entrant for contest in scored for entrant in contest.finalists])
    return figure


def rank_plot(overall: Overall | None) -> Figure | None:
    """Demsar's critical-difference diagram."""
    if overall is None or overall.ranks is None:
        return None
    ranks, critical = list(overall.mean_ranks.values()), overall.ranks.critical_difference
    n_models, bars = len(ranks), indistinct_spans(ranks, critical)
    half, top = math.ceil(n_models / 2), 0.9 + 0.35 * len(bars)
    figure, (panel,) = panels(1, 7.5, 1.7 + 0.25 * (top + half))
    for position, (name, rank) in enumerate(overall.mean_ranks.items()):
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
        f"Mean rank over {len(overall.contests)} data sets "
        f"({overall.ranks.test}, {p_clause(overall.ranks.p)})\n"
        f"A bar joins models within the critical difference, {critical:.2f}",
        size=10,
        pad=10,
    )
    footnote(
        figure, [entrant for name in overall.mean_ranks for entrant in overall.entrants[name] if entrant]
    )
    return figure


def indistinct_spans(ranks: Sequence[float], critical: float) -> list[tuple[float, float]]:
    """The longest runs of sorted ranks that lie within the critical difference."""
    spans, reached = [], 0
    for first, low in enumerate(ranks):
        last = max(position for position, rank in enumerate(ranks) if rank - low <= critical)
        if last > max(first, reached):
            spans.append((low, ranks[last]))
            reached = last
    return spans
