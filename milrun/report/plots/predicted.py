"""Predicted numbers or classes against the true ones, with a panel for each model."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.metrics import METRICS
from milrun.core.targets import Numbers
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.common import drawn_runs, footnote, head_panels, line_style
from milrun.report.plots.style import GUIDE, label, literal, panels
from milrun.report.scales import shown

_MOST_CLASSES = 12  # The counts of more would not be legible.
_MANY_BAGS = 1000  # More are drawn as a picture within a vector file, which stays small.


def predicted_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    drawn = [(r, row) for r in rankings if isinstance(r.target, Numbers) for row in drawn_runs(r, models)]
    if not drawn:
        return None
    figure, axes = panels(len(drawn), 3.4, 3.7, across=2 if len(drawn) == 4 else 3)
    for panel, title, (ranking, row) in zip(axes, head_panels(figure, drawn), drawn, strict=True):
        _draw(panel, ranking, row)
        panel.update_datalim([(end, end) for end in _span(ranking, models)])
        panel.autoscale_view()
        name = ranking.target_name
        scores = ", ".join(
            f"{METRICS[metric].heading} {shown(METRICS[metric], row.scores.values[metric]).text}"
            for metric in dict.fromkeys([ranking.metric.name, "rmse", "r2"])
        )
        label(panel, title, f"true {name}", f"predicted {name}")
        panel.set_title(f"{panel.get_title()}\n{scores}", size=9.5)
    explanation = ""
    if any(ranking.validation.repeats > 1 for ranking, _ in drawn):
        explanation = "A point is a bag's first held-out prediction. The scores are means over all repeats."
    footnote(figure, [ranking for ranking, _ in drawn], [row for _, row in drawn], explanation)
    return figure


def confusion_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    suitable = [ranking for ranking in rankings if 2 < len(ranking.data.classes) <= _MOST_CLASSES]
    drawn = [(ranking, row) for ranking in suitable for row in drawn_runs(ranking, models)]
    if not drawn:
        return None
    side = 2.6 + 0.27 * max(len(ranking.data.classes) for ranking in suitable)
    figure, axes = panels(len(drawn), side, side + 0.3, across=2 if len(drawn) == 4 else 3)
    for panel, title, (ranking, row) in zip(axes, head_panels(figure, drawn), drawn, strict=True):
        counts, names = np.array(row.scores.confusion), [literal(name, 16) for name in ranking.data.classes]
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        panel.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        for (true, called), count in np.ndenumerate(counts):
            colour = "white" if shares[true, called] > 0.6 else "black"
            panel.text(called + 0.5, true + 0.5, str(count), ha="center", va="center", size=9, color=colour)
        middles, crowded = np.arange(len(names)) + 0.5, len(names) * max(map(len, names)) > 30
        panel.set_xticks(middles, names, rotation=35 if crowded else 0, ha="right" if crowded else "center")
        panel.set_yticks(middles, names)
        panel.invert_yaxis()
        label(panel, title, f"predicted {ranking.target_name}", f"true {ranking.target_name}")
    repeated = any(ranking.validation.repeats > 1 for ranking in suitable)
    footnote(
        figure, suitable, [row for _, row in drawn], "The counts add up the repeats." if repeated else ""
    )
    return figure


def _span(ranking: Ranking, models: Collection[str]) -> tuple[float, float]:
    """Give the range that both axes of every model's panel share."""
    made = [row.predictions for row in drawn_runs(ranking, models)]
    values = np.concatenate([made[0].labels, *(each.predicted[each.each_bag_once] for each in made)])
    return float(values.min()), float(values.max())


def _draw(panel: Axes, ranking: Ranking, row: ScoredRun) -> None:
    """Draw each bag's first prediction, as a mean over the repeats would look better than any fit is."""
    once = row.predictions.subset(row.predictions.each_bag_once)
    many = len(once.bags) > _MANY_BAGS
    panel.scatter(
        once.labels, once.predicted, s=5 if many else 14, alpha=0.35 if many else 0.65, linewidths=0,
        color=line_style(ranking, row)["color"], rasterized=many,
    )  # fmt: skip
    panel.axline((once.labels[0], once.labels[0]), slope=1, **GUIDE)
    panel.locator_params(nbins=5)
