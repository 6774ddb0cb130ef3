"""Whether a saved model's probabilities come true as often as they say, and what acting on them gains."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.arrays import Floats, Ints
from milrun.evaluation.curves import calibration, decision_curve
from milrun.evaluation.proportions import wilson_interval
from milrun.report.comparison.locked import LockedScores
from milrun.report.comparison.ranking import Ranking
from milrun.report.plots.common import footnote, positive_note
from milrun.report.plots.style import COLOURS, GUIDE, label, legend_below, literal, panels

_BAGS_A_BIN, _FEWEST_BINS, _MOST_BINS = 20, 3, 10


def calibration_plot(
    probabilities: Sequence[float] | Floats,
    frequencies: Sequence[float] | Floats,
    counts: Sequence[int] | Ints,
    title: str = "",
) -> Figure:
    """Draw bins of bags, from each one's mean stated probability, its share of positives and its size."""
    figure, (panel,) = panels(1, 4.3, 4.7)
    _draw_bins(panel, np.asarray(probabilities), np.asarray(frequencies), np.asarray(counts), title)
    return figure


def locked_calibration_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    return _plot(rankings, _draw_calibration)


def decision_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    return _plot(rankings, _draw_decision_curve)


def _plot(
    rankings: Sequence[Ranking], draw: Callable[[Axes, Ranking, LockedScores, Floats], None]
) -> Figure | None:
    drawn = [
        (ranking, scores, scores.probabilities)
        for ranking in rankings
        if (scores := ranking.locked_scores) and scores.probabilities is not None
    ]
    if not drawn:
        return None
    figure, axes = panels(len(drawn), 4.5, 4.77)
    for panel, subject in zip(axes, drawn, strict=True):
        draw(panel, *subject)
    footnote(figure, rankings, [], positive_note(rankings))
    return figure


def _draw_calibration(panel: Axes, ranking: Ranking, scores: LockedScores, probabilities: Floats) -> None:
    n_bins = min(max(len(probabilities) // _BAGS_A_BIN, _FEWEST_BINS), _MOST_BINS)
    if bins := calibration(scores.positive, probabilities, n_bins):
        _draw_bins(panel, bins.probabilities, bins.frequencies, bins.counts, ranking.title)


def _draw_bins(panel: Axes, probabilities: Floats, frequencies: Floats, counts: Ints, title: str) -> None:
    bounds = [wilson_interval(float(share), int(n)) for share, n in zip(frequencies, counts, strict=True)]
    reach = np.abs(np.reshape(bounds, (-1, 2)).T - frequencies)
    panel.plot([0, 1], [0, 1], label="perfect calibration", **GUIDE)
    panel.errorbar(
        probabilities, frequencies, reach, fmt="o-", color=COLOURS[0], markersize=5, linewidth=1.2,
        elinewidth=0.8, capsize=2, label=f"{int(counts.sum()):,} bags in bins, with 95% intervals",
    )  # fmt: skip
    panel.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    label(panel, title, "stated probability", "share that were positive")
    legend_below(panel)


def _draw_decision_curve(panel: Axes, ranking: Ranking, scores: LockedScores, probabilities: Floats) -> None:
    if (curve := decision_curve(scores.positive, probabilities)) is None:
        return
    panel.plot(
        curve.thresholds, curve.model, color=COLOURS[0], linewidth=1.9, label=literal(ranking.leader.name)
    )
    panel.plot(curve.thresholds, curve.treat_all, "--", color=COLOURS[1], linewidth=1.2, label="act on all")
    panel.axhline(0, color="#333", linewidth=1, label="act on none")
    if scores.model.threshold_probability is not None:
        panel.axvline(scores.model.threshold_probability, label="saved threshold", **GUIDE)
    most = max(float(scores.positive.mean()), 0.01)  # A perfect model's net benefit.
    panel.set(xlim=(0, 1), ylim=(-0.25 * most, 1.1 * most))
    label(
        panel, ranking.title, "probability from which one would act", "net benefit (true positives per bag)"
    )
    legend_below(panel, columns=2)
