"""What `milrun report` can be asked for. Each subject imports only what it needs.

`fmt` is one of `formats.FORMATS`, which gives text, or a kind of image, which gives bytes.
"""

from dataclasses import replace
from functools import partial

from milrun.core.errors import UserError, suggest
from milrun.core.progress import note
from milrun.core.workspace import Workspace
from milrun.report.options import Options
from milrun.report.render.formats import FORMATS, Table, note_remarks, render
from milrun.store.records import Sweep
from milrun.store.results import read_sweep
from milrun.store.sweep_names import stored_name


def paper_table(workspace: Workspace, number: int, protocol: str, fmt: str) -> str | bytes:
    from milrun.papers.wang_zucker.tables import PaperTables

    table = PaperTables(workspace).table(number, protocol)
    if fmt == "csv":
        note_remarks(table.table(fmt))
    return table.render(fmt)


def paper_figure(workspace: Workspace, number: int, fmt: str) -> str | bytes:
    from milrun.papers.samsudin_bradley.figures import SWEEP, draw_figure, figure_table

    sweep = read_sweep(workspace, SWEEP)
    table = figure_table(sweep, number)
    if fmt in FORMATS:
        if fmt == "text":
            note(f"These are the plotted numbers. For the picture, add --out figure-{number}.png")
        return _rendered(table, fmt)
    from milrun.report.render.images import image_bytes

    note_remarks(replace(table, notes=[]))
    return image_bytes(draw_figure(sweep, number), fmt)


def paper_claims(workspace: Workspace, fmt: str) -> str | bytes:
    from milrun.papers.samsudin_bradley.claims import claims_table
    from milrun.papers.samsudin_bradley.figures import SWEEP

    return _rendered(claims_table(read_sweep(workspace, SWEEP)), fmt)


def find_sweep(workspace: Workspace, name: str, dataset: str | None) -> Sweep:
    """By its name, or by the path of the config that it ran."""
    name = stored_name(workspace, name)
    sweep = read_sweep(workspace, name)
    runs = [run for run in sweep.runs if dataset in (None, run.data.name)]
    if not runs:
        known = [run.data.name for run in sweep.runs]
        raise UserError(f"The sweep '{name}' has no data set '{dataset}'. {suggest(dataset, known)}")
    return replace(sweep, runs=runs)


def sweep_report(
    workspace: Workspace, sweep: Sweep, fmt: str, options: Options, *, predictions: bool, plot: str | None
) -> str | bytes:
    from milrun.cli.sweep_reports import render_comparison
    from milrun.report.rows.predictions import prediction_rows

    options.check(sweep)
    if predictions:
        return _rendered(prediction_rows(sweep, options, brief=fmt not in ("csv", "json")), fmt)
    if fmt in FORMATS and plot is None:
        return render_comparison(sweep, fmt, details=True, workspace=workspace, options=options)
    return _sweep_plot(workspace, sweep, fmt, options, plot)


def _sweep_plot(
    workspace: Workspace, sweep: Sweep, fmt: str, options: Options, plot: str | None
) -> str | bytes:
    from milrun.cli.map_distances import ON_REQUEST, map_distances
    from milrun.report.comparison.cautions import all_warnings, data_notes
    from milrun.report.comparison.ranking import rankings_of
    from milrun.report.group_size.errors import group_datasets
    from milrun.report.group_size.table import group_dataset, group_table
    from milrun.report.plots.by_name import draw_plot
    from milrun.report.render.images import image_bytes

    if fmt in FORMATS and plot != "group-size":
        raise UserError(f"--plot {plot} needs a file to go in. Add --out {plot}.pdf, or .png or .svg.")
    if plot is None and not group_datasets(sweep):
        raise UserError("Say what to draw, such as --plot scores. A page in .html has every plot.")
    notes, warnings = data_notes(sweep), all_warnings(sweep, rankings_of(sweep, options))
    if fmt in FORMATS:
        table = group_table(sweep, group_dataset(sweep), options.title)
        return _rendered(replace(table, notes=[*table.notes, *notes], warnings=warnings), fmt)
    figure = draw_plot(sweep, plot or "group-size", options, partial(map_distances, workspace, ON_REQUEST))
    note_remarks(Table("", [], [], notes, warnings))
    return image_bytes(figure, fmt)


def _rendered(table: Table, fmt: str) -> str:
    if fmt == "csv":
        note_remarks(table)
    return render(table, fmt)
