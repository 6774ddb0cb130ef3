"""ROC and precision-recall curves, with a panel for each ranking."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.metrics import METRICS
from milrun.evaluation.curves import precision_recall, roc
from milrun.evaluation.intervals import estimate
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.common import drawn_runs, footnote, line_style, positive_note
from milrun.report.plots.style import GUIDE, label, legend_below, literal, panels, paragraph
from milrun.report.scales import interval_text

_MOST_BANDS = 2  # Among more models only the best has its band, as overlapping ones cannot be read.


def roc_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    return _plot(rankings, models, _draw_roc)


def precision_recall_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    return _plot(rankings, models, _draw_precision_recall)


def _plot(
    rankings: Sequence[Ranking],
    models: Collection[str],
    draw: Callable[[Axes, Ranking, list[ScoredRun]], None],
) -> Figure | None:
    scored = [ranking for ranking in rankings if ranking.leader.scores.auc is not None]
    drawn = {ranking: rows for ranking in scored if (rows := drawn_runs(ranking, models))}
    if not drawn:
        return None
    figure, axes = panels(len(drawn), 4.5, 4.6 + 0.17 * max(map(len, drawn.values())))
    for panel, (ranking, rows) in zip(axes, drawn.items(), strict=True):
        draw(panel, ranking, rows)
        panel.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        legend_below(panel)
    explanation = positive_note(list(drawn))
    if any(len(ranking.data.classes) > 2 for ranking in drawn):
        explanation = "With more than two classes, a curve is the mean of each class against the rest."
    footnote(figure, list(drawn), [row for rows in drawn.values() for row in rows], explanation)
    return figure


def _draw_roc(panel: Axes, ranking: Ranking, rows: list[ScoredRun]) -> None:
    banded = rows if len(rows) <= _MOST_BANDS else rows[:1]
    for row in rows:
        if (curve := roc(row.predictions)) is None:
            continue
        style = line_style(ranking, row)
        panel.plot(
            curve.false_rates,
            curve.true_rates,
            label=_legend(ranking, row, "auc"),
            **style,
            **_weight(row, rows),
        )
        if row in banded:
            panel.fill_between(
                curve.band_rates, curve.low, curve.high, color=style["color"], alpha=0.15, lw=0
            )
    whose = "each curve" if len(banded) > 1 else literal(banded[0].entrant, 24)
    panel.plot([0, 1], [0, 1], label=f"chance. Shaded: the 95% band of {whose}", **GUIDE)
    label(panel, ranking.title, "false positive rate (1 - specificity)", "true positive rate (sensitivity)")


def _draw_precision_recall(panel: Axes, ranking: Ranking, rows: list[ScoredRun]) -> None:
    for row in rows:
        if (curve := precision_recall(row.predictions)) is None:
            continue
        name, style = (
            _legend(ranking, row, "average-precision"),
            line_style(ranking, row) | _weight(row, rows),
        )
        panel.step(curve.recalls, curve.precisions, where="pre", label=name, **style)
        if row is rows[-1]:
            panel.axhline(curve.chance, label=f"chance: {curve.chance:.3f}", **GUIDE)
    label(panel, ranking.title, "recall (sensitivity)", "precision")


def _weight(row: ScoredRun, rows: list[ScoredRun]) -> dict[str, Any]:
    """Make the best model's curve heavier, and lay it on top."""
    return {"linewidth": 1.9, "zorder": 3} if row is rows[0] else {"linewidth": 1.2}


def _legend(ranking: Ranking, row: ScoredRun, name: str) -> str:
    metric = METRICS[name]
    text = f"{row.name}: {metric.heading} {row.scores.values[name]:.3f}"
    if found := estimate(row.predictions, metric, ranking.options.bootstrap):
        text += f" ({interval_text(metric, found.bounds)})"
    return paragraph(text, 58)
