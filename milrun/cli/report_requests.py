"""What `milrun report` can be asked for. Each request imports only what it needs.

`fmt` is one of `formats.FORMATS`, which gives text, or a kind of image, which gives bytes.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from milrun.core.errors import UserError, suggest
from milrun.core.findings import show
from milrun.core.progress import note
from milrun.core.workspace import Workspace
from milrun.report.render.formats import FORMATS, note_remarks, render
from milrun.report.render.table import Table
from milrun.report.wording import notes_on
from milrun.store.records import Sweep
from milrun.store.results import read_sweep
from milrun.store.sweep_names import stored_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from milrun.report.options import Options


class FigureWords(NamedTuple):
    """The user's words for a figure. None keeps milrun's own, and "" leaves none."""

    title: str | None
    x: str | None
    y: str | None


def paper_table(workspace: Workspace, number: int, protocol: str, fmt: str) -> str:
    from milrun.papers.wang_zucker.tables import PaperTables

    table = PaperTables(workspace).table(number, protocol)
    if fmt == "csv":
        note_remarks(table.table(fmt))
    return table.render(fmt)


def paper_figure(workspace: Workspace, number: int, fmt: str, words: FigureWords) -> str | bytes:
    from milrun.papers.samsudin_bradley.figures import SWEEP, draw_figure, figure_table

    sweep = read_sweep(workspace, SWEEP)
    table = figure_table(sweep, number)
    if fmt not in FORMATS:
        note_remarks(replace(table, notes=[]))
        return _image(draw_figure(sweep, number), fmt, words)
    if fmt == "text":
        note(f"These are the plotted numbers. For the picture, add --out figure-{number}.png")
    return _rendered(table, fmt)


def paper_claims(workspace: Workspace, fmt: str) -> str:
    from milrun.papers.samsudin_bradley.claims import claims_table
    from milrun.papers.samsudin_bradley.figures import SWEEP

    return _rendered(claims_table(read_sweep(workspace, SWEEP)), fmt)


def find_sweep(workspace: Workspace, name: str, dataset: str | None) -> Sweep:
    """Read a sweep by its name or its config's path, and keep one data set or one of its many targets."""
    sweep = read_sweep(workspace, stored_name(workspace, name))
    if dataset is None:
        return sweep
    about = {run.data.name: notes_on(sweep, run.data) for run in sweep.runs}
    names = {data: [notes.source or data, data] for data, notes in about.items()}
    if sweep.by_target:
        names = {data: [*names[data], notes.target_name] for data, notes in about.items()}
    kept = [data for data in names if dataset in names[data]]
    if not kept:
        known = [name for its_names in names.values() for name in its_names]
        raise UserError(f"The sweep '{sweep.name}' has no data set '{dataset}'. {suggest(dataset, known)}")
    # Feature sets share one run on the covariates alone, which is listed under the first of them.
    siblings = {about[data].same_bags_as: data for data in kept}
    infos = {run.data.name: run.data for run in sweep.runs}
    runs = [
        run if run.data.name in kept else replace(run, data=infos[siblings[run.data.name]])
        for run in sweep.runs
        if run.data.name in kept or (run.inputs == "covariates" and run.data.name in siblings)
    ]
    several_targets = len({about[data].target_name for data in kept}) > 1
    return replace(sweep, runs=runs, by_target=sweep.by_target and several_targets)


def sweep_scores(workspace: Workspace, sweep: Sweep, fmt: str, options: Options) -> str:
    from milrun.report.views import sweep_document, sweep_page

    if fmt != "html":
        return sweep_document(sweep, fmt, options, details=True)
    from milrun.workflows.map_distances import FOR_A_PAGE, map_distances

    return sweep_page(sweep, options, partial(map_distances, workspace, FOR_A_PAGE))


def sweep_predictions(sweep: Sweep, fmt: str, options: Options) -> str:
    from milrun.report.rows.predictions import prediction_rows
    from milrun.report.views import sweep_findings, with_findings

    rows = prediction_rows(sweep, options, brief=fmt not in ("csv", "json"))
    return with_findings(rows, sweep_findings(sweep, options), fmt)


def sweep_methods(sweep: Sweep, fmt: str, options: Options) -> str:
    from milrun.report.comparison.scored_sweep import ScoredSweep
    from milrun.report.writeup.document import methods_document

    return methods_document(ScoredSweep(sweep, options), fmt)


def sweep_plot(
    workspace: Workspace, sweep: Sweep, fmt: str, options: Options, plot: str | None, words: FigureWords
) -> str | bytes:
    """Draw a plot. Errors by group size need no name, and can be had as numbers too."""
    from milrun.report.comparison.scored_sweep import ScoredSweep
    from milrun.report.group_size.errors import group_datasets
    from milrun.report.group_size.table import group_dataset, group_table
    from milrun.report.plots.by_name import draw_plot
    from milrun.report.views import with_findings
    from milrun.workflows.map_distances import ON_REQUEST, map_distances

    if fmt in FORMATS and plot != "group-size":
        raise UserError(f"--plot {plot} needs a file to go in. Add --out {plot}.pdf, or .png or .svg.")
    if plot is None and not group_datasets(sweep):
        raise UserError("Say what to draw, such as --plot scores. A page in .html has every plot.")
    scored = ScoredSweep(sweep, options)
    if fmt in FORMATS:
        return with_findings(group_table(sweep, group_dataset(sweep), options.title), scored.findings, fmt)
    figure = draw_plot(scored, plot or "group-size", partial(map_distances, workspace, ON_REQUEST))
    show(scored.findings)
    return _image(figure, fmt, words)


def _image(figure: Figure, kind: str, words: FigureWords) -> bytes:
    from milrun.report.plots.style import relabel
    from milrun.report.render.images import image_bytes

    relabel(figure, *words)
    return image_bytes(figure, kind)


def _rendered(table: Table, fmt: str) -> str:
    if fmt == "csv":
        note_remarks(table)
    return render(table, fmt)
