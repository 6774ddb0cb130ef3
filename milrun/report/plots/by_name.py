"""A sweep's plots by name."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from milrun.core.errors import UserError
from milrun.report.comparison.ranking import Ranking
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.group_size.table import draw_groups, group_dataset
from milrun.report.plots.bag_map import DistanceSource, map_plot
from milrun.report.plots.calibration import decision_plot, locked_calibration_plot
from milrun.report.plots.critical_difference import rank_plot
from milrun.report.plots.curves import precision_recall_plot, roc_plot
from milrun.report.plots.parameters import parameter_plot
from milrun.report.plots.predicted import confusion_plot, predicted_plot
from milrun.report.plots.scores import scores_plot, subgroups_plot, targets_plot
from milrun.report.plots.survival import survival_plot
from milrun.report.wording import joined


class Plot(NamedTuple):
    """A plot of held-out predictions. A page has each one that suits its target."""

    draw: Callable[[Sequence[Ranking], Collection[str]], Figure | None]  # It gives None if it does not suit.
    needs: str
    title: str
    caption: str


_CLASSES, _LOCKED = "test bags of two or more classes", "a saved model of two classes, from `milrun evaluate`"

PREDICTION_PLOTS = {
    "confusion": Plot(
        confusion_plot,
        "3 to 12 classes",
        "Predicted against true",
        "The shade is the share of a true class.",
    ),
    "roc": Plot(roc_plot, _CLASSES, "ROC curves", "A curve is averaged over any repeats."),
    "calibration": Plot(
        locked_calibration_plot,
        _LOCKED,
        "Calibration",
        "On the dotted line, a probability means what it says.",
    ),
    "decision": Plot(
        decision_plot,
        _LOCKED,
        "Decision curve",
        "The model is worth using at the probabilities where its curve is above both others.",
    ),
    "precision-recall": Plot(
        precision_recall_plot, _CLASSES, "Precision-recall curves", "AP is the average precision."
    ),
    "predicted": Plot(
        predicted_plot,
        "a number as the target",
        "Predicted against true",
        "On the dotted line, a prediction is exact.",
    ),
    "kaplan-meier": Plot(
        survival_plot,
        "survival as the target",
        "Kaplan-Meier curves by predicted risk",
        "Each risk is held out.",
    ),
}
_NEEDS = {name: plot.needs for name, plot in PREDICTION_PLOTS.items()} | {
    "scores": "a metric that the test bags define",
    "parameters": "a grid: a list of values for a setting",
    "ranks": "two or more models on two or more data sets",
}
_BY_SUBGROUP = ["scores", *PREDICTION_PLOTS]
_OF_MODELS = [*_BY_SUBGROUP, "parameters"]


def draw_plot(scored: ScoredSweep, name: str, distances_for: DistanceSource) -> Figure:
    """Draw one plot of a sweep, or say what it lacks for that."""
    if scored.options.by and name not in _BY_SUBGROUP:
        raise UserError(f"--by does not go with --plot {name}. It goes with {joined(_BY_SUBGROUP, None)}.")
    if scored.options.models and name not in _OF_MODELS:
        raise UserError(f"--models does not go with --plot {name}. It goes with {joined(_OF_MODELS, None)}.")
    if (figure := _draw(scored, name, distances_for)) is None:
        raise UserError(
            f"The sweep '{scored.sweep.name}' has nothing for --plot {name}, which needs {_NEEDS[name]}."
        )
    return figure


def _draw(scored: ScoredSweep, name: str, distances_for: DistanceSource) -> Figure | None:
    rankings, models = scored.rankings, scored.options.models
    all_subgroups = list(scored.subgroups.values()) if scored.options.by else []
    match name:
        case "group-size":
            return draw_groups(scored.sweep, group_dataset(scored.sweep))
        case "map":
            return map_plot(rankings, distances_for)
        case "ranks":
            return rank_plot(scored.across_data)
        case "parameters":
            return parameter_plot(rankings, models)
        case "scores" if all_subgroups:
            return subgroups_plot(all_subgroups, models)
        case "scores" if scored.across_targets:
            return targets_plot(scored.across_targets, models)
        case "scores":
            return scores_plot(rankings, models)
    parts = [part for subgroups in all_subgroups for part in subgroups.parts]
    return PREDICTION_PLOTS[name].draw(parts or rankings, models)
