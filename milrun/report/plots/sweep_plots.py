"""One of a sweep's plots by name, for a file of its own."""

from matplotlib.figure import Figure

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.report.comparison.contests import contests_of
from milrun.report.comparison.group_errors import group_datasets
from milrun.report.comparison.group_table import draw_groups
from milrun.report.comparison.overall import overall_of
from milrun.report.plots.parameter_plot import parameter_plot
from milrun.report.plots.scores import rank_plot, roc_plot
from milrun.report.wording import listed
from milrun.store.records import Sweep

_NEEDS = {
    "parameters": "a grid: a list of values for a setting",
    "roc": "test bags of two or more classes",
    "ranks": "two or more models on two or more data sets",
}


def draw_plot(sweep: Sweep, name: str, workspace: Workspace) -> Figure:
    if name == "group-size":
        return draw_groups(sweep, group_dataset(sweep))
    contests = contests_of(sweep)
    if name == "map":
        from milrun.report.plots.bag_map import map_plot

        return map_plot(contests, workspace)
    if name == "ranks":
        figure = rank_plot(overall_of(contests))
    else:
        figure = {"parameters": parameter_plot, "roc": roc_plot}[name](contests)
    if figure is None:
        raise UserError(
            f"The sweep '{sweep.name}' has nothing for --plot {name}, which needs {_NEEDS[name]}."
        )
    return figure


def group_dataset(sweep: Sweep) -> str:
    """The one data set to plot against group size."""
    names = group_datasets(sweep) or [sweep.runs[0].data.name]
    if len(names) > 1:
        raise UserError(
            f"The sweep '{sweep.name}' has group sizes for {listed(names)}. Pick one with --dataset."
        )
    return names[0]
