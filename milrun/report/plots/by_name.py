"""One of a sweep's plots by name, for a file of its own."""

from matplotlib.figure import Figure

from milrun.core.errors import UserError
from milrun.report.comparison.across_data import across_data
from milrun.report.comparison.ranking import rankings_of
from milrun.report.comparison.subgroups import subgroups_of
from milrun.report.group_size.table import draw_groups, group_dataset
from milrun.report.options import Options
from milrun.report.plots.bag_map import DistanceSource, map_plot
from milrun.report.plots.curves import precision_recall_plot, roc_plot
from milrun.report.plots.parameters import parameter_plot
from milrun.report.plots.predicted import predicted_plot
from milrun.report.plots.ranks import rank_plot
from milrun.report.plots.scores import scores_plot
from milrun.report.plots.style import retitle
from milrun.report.plots.survival import survival_plot
from milrun.report.wording import listed
from milrun.store.records import Sweep

_OF_MODELS = {
    "scores": scores_plot,
    "roc": roc_plot,
    "precision-recall": precision_recall_plot,
    "predicted": predicted_plot,
    "kaplan-meier": survival_plot,
    "parameters": parameter_plot,
}
_BY_SUBGROUP = [name for name in _OF_MODELS if name != "parameters"]
_NEEDS = {
    "scores": "a metric that the test bags define",
    "roc": "test bags of two or more classes",
    "precision-recall": "test bags of two or more classes",
    "predicted": "a number as the target",
    "kaplan-meier": "survival as the target",
    "parameters": "a grid: a list of values for a setting",
    "ranks": "two or more models on two or more data sets",
}


def draw_plot(sweep: Sweep, name: str, options: Options, distances_for: DistanceSource) -> Figure:
    if options.by and name not in _BY_SUBGROUP:
        raise UserError(f"--by does not go with --plot {name}. It goes with {listed(_BY_SUBGROUP)}.")
    if options.models and name not in _OF_MODELS:
        raise UserError(f"--models does not go with --plot {name}. It goes with {listed(list(_OF_MODELS))}.")
    figure = _draw(sweep, name, options, distances_for)
    if figure is None:
        raise UserError(
            f"The sweep '{sweep.name}' has nothing for --plot {name}, which needs {_NEEDS[name]}."
        )
    if options.title is not None:
        retitle(figure, options.title)
    return figure


def _draw(sweep: Sweep, name: str, options: Options, distances_for: DistanceSource) -> Figure | None:
    if name == "group-size":
        return draw_groups(sweep, group_dataset(sweep))
    rankings = rankings_of(sweep, options)
    if name == "map":
        return map_plot(rankings, distances_for)
    if name == "ranks":
        return rank_plot(across_data(rankings))
    if options.by:
        rankings = [part for ranking in rankings for part in subgroups_of(sweep, ranking, options.by)]
    return _OF_MODELS[name](rankings, options.models)
