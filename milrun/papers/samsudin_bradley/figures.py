"""Error against group size: Samsudin & Bradley's Figures 1 to 4."""

from __future__ import annotations

from typing import TYPE_CHECKING

from milrun.core.errors import UserError
from milrun.report.group_size.errors import group_datasets
from milrun.report.group_size.table import draw_groups, group_table
from milrun.report.render.table import Table
from milrun.store.records import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SWEEP = "groups"  # The shipped config that feeds the paper's figures.
FIGURES = {1: "gaussian-1", 2: "gaussian-2", 3: "gaussian-3", 4: "iris"}
SUBJECTS = {1: "Case 1", 2: "Case 2", 3: "Case 3", 4: "Iris"}


def figure_table(sweep: Sweep, number: int) -> Table:
    """Return the numbers that are plotted in one of the paper's figures."""
    return group_table(sweep, _dataset(sweep, number), _title(number))


def draw_figure(sweep: Sweep, number: int) -> Figure:
    return draw_groups(sweep, _dataset(sweep, number), _title(number))


def _dataset(sweep: Sweep, number: int) -> str:
    if FIGURES[number] not in group_datasets(sweep):
        raise UserError(
            f"The sweep '{sweep.name}' has no errors by group size for {FIGURES[number]}. "
            f"Run `milrun sweep {SWEEP}`, with that data set in its config."
        )
    return FIGURES[number]


def _title(number: int) -> str:
    return f"Figure {number}. Error against group size: {SUBJECTS[number]}"
