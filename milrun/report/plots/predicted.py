"""Predicted numbers against the true ones, with a panel for each model."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milrun.core.metrics import METRICS
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_run import ScoredRun
from milrun.report.plots.rankings import column_title, drawn_runs, footnote, head_panels, line_style
from milrun.report.plots.style import GUIDE, label, panels
from milrun.report.scales import heading, shown

_MANY_BAGS = 1000  # More are drawn as a picture within a vector file, which stays small.


def predicted_plot(rankings: Sequence[Ranking], models: Collection[str] = ()) -> Figure | None:
    drawn = [(r, row) for r in rankings if r.data.task == "number" for row in drawn_runs(r, models)]
    if not drawn:
        return None
    figure, axes = panels(len(drawn), 3.4, 3.7, across=2 if len(drawn) == 4 else 3)
    for panel, title, (ranking, row) in zip(axes, head_panels(figure, drawn), drawn, strict=True):
        _draw(panel, ranking, row)
        panel.update_datalim([(end, end) for end in _span(ranking, models)])
        panel.autoscale_view()
        name = column_title(ranking, "label", "value")
        scores = ", ".join(
            f"{heading(METRICS[metric])} {shown(METRICS[metric], row.scores.values[metric]).text}"
            for metric in dict.fromkeys([ranking.metric.name, "rmse", "r2"])
        )
        label(panel, title, f"true {name}", f"predicted {name}")
        panel.set_title(f"{panel.get_title()}\n{scores}", size=9.5)
    explanation = ""
    if any(ranking.validation.repeats > 1 for ranking, _ in drawn):
        explanation = "A point is a bag's first held-out prediction. The scores are means over all repeats."
    footnote(figure, [ranking for ranking, _ in drawn], [row for _, row in drawn], explanation)
    return figure


def _span(ranking: Ranking, models: Collection[str]) -> tuple[float, float]:
    """Both axes of every model's panel have the same range."""
    made = [row.predictions for row in drawn_runs(ranking, models)]
    values = np.concatenate([made[0].labels, *(own.predicted[own.each_bag_once] for own in made)])
    return float(values.min()), float(values.max())


def _draw(panel: Axes, ranking: Ranking, row: ScoredRun) -> None:
    """A mean over the repeats would look better than any one fit is."""
    once = row.predictions.subset(row.predictions.each_bag_once)
    many = len(once.bags) > _MANY_BAGS
    panel.scatter(
        once.labels, once.predicted, s=5 if many else 14, alpha=0.35 if many else 0.65, linewidths=0,
        color=line_style(ranking, row)["color"], rasterized=many,
    )  # fmt: skip
    panel.axline((once.labels[0], once.labels[0]), slope=1, **GUIDE)
    panel.locator_params(nbins=5)
