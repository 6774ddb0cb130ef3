from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from milrun.cli.options import format_option
from milrun.core.tasks import ALL_METRIC_NAMES

if TYPE_CHECKING:
    from milrun.report.options import Options
    from milrun.store.records import Sweep

_PLOTS = [
    "scores", "roc", "precision-recall", "predicted", "kaplan-meier",
    "parameters", "map", "ranks", "group-size",
]  # fmt: skip
_IMAGES = ("png", "svg", "pdf")
_NEEDS = {"protocol": "table", "models": "plot"} | dict.fromkeys(
    ("predictions", "plot", "dataset", "metric", "by", "title", "rename"), "sweep"
)


@click.command("report")
@click.option(
    "--table", type=click.Choice(["1", "4", "5", "6", "7", "8"]), help="One of Wang & Zucker's tables."
)
@click.option(
    "--protocol",
    type=click.Choice(["published", "strict"], case_sensitive=False),
    default="published",
    show_default=True,
    help="The settings that give the paper's table, or leak-free ones.",
)
@click.option(
    "--figure", type=click.Choice(["1", "2", "3", "4"]), help="One of Samsudin & Bradley's figures."
)
@click.option("--claims", is_flag=True, help="A verdict on each of Samsudin & Bradley's claims.")
@click.option("--sweep", metavar="NAME", help="The scores of any stored sweep or comparison.")
@click.option("--predictions", is_flag=True, help="With --sweep: a row per bag, in place of the scores.")
@click.option(
    "--plot", type=click.Choice(_PLOTS, case_sensitive=False), help="With --sweep: a plot, for --out."
)
@click.option("--dataset", metavar="NAME", help="With --sweep: this data set alone.")
@click.option(
    "--metric",
    metavar="NAME",
    help=f"With --sweep: rank and test by {', '.join(ALL_METRIC_NAMES)}.  [default: the sweep's own]",
)
@click.option("--by", metavar="COLUMN", help="With --sweep: score each site, or other subgroup, apart.")
@click.option("--title", metavar="TEXT", help="With --sweep: the title of the table, plot or page.")
@click.option("--rename", multiple=True, metavar="MODEL=NAME", help="With --sweep: what to call a model.")
@click.option("--models", multiple=True, metavar="A,B", help="With --plot: draw only these models.")
@format_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file. Its ending gives the format; a plot's is .png, .svg or .pdf.",
)
def command(
    table: str | None,
    protocol: str,
    figure: str | None,
    claims: bool,
    sweep: str | None,
    predictions: bool,
    plot: str | None,
    dataset: str | None,
    fmt: str,
    out: Path | None,
    **shown_as: Any,
) -> None:
    """Show tables, figures and pages from stored runs.

    \b
    Examples:
      milrun report --table 6
      milrun report --table 6 --protocol strict --format latex
      milrun report --figure 3 --out figure-3.pdf
      milrun report --sweep tenfold --out tenfold.html
      milrun report --sweep tenfold --predictions --format csv
      milrun report --sweep tenfold --plot roc --out roc.pdf
      milrun report --sweep study --metric auc --by site
      milrun report --sweep study --plot scores --rename auto=Ours --title "" --out scores.svg
    """
    from milrun.cli import report_requests
    from milrun.core.progress import note
    from milrun.core.workspace import Workspace, write_atomically

    _check_flags()
    workspace, fmt = Workspace(), _format_for(out, fmt)
    if fmt in _IMAGES and (table or claims or predictions):
        raise click.UsageError(f"A table cannot be written as .{fmt}. For print, use --format latex.")
    if table:
        content = report_requests.paper_table(workspace, int(table), protocol, fmt)
    elif figure:
        content = report_requests.paper_figure(workspace, int(figure), fmt)
    elif claims:
        content = report_requests.paper_claims(workspace, fmt)
    else:
        stored = report_requests.find_sweep(workspace, sweep or "", dataset)
        _refuse_overwriting(out, stored)
        content = report_requests.sweep_report(
            workspace, stored, fmt, _options(**shown_as), predictions=predictions, plot=plot
        )
    if out is None:
        print(content, end="")  # Not click.echo, which would strip escape codes from a bag's name.
    else:
        write_atomically(out, content)
        note(f"Wrote {out}")


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _check_flags() -> None:
    if sum(map(_given, ("table", "figure", "claims", "sweep"))) != 1:
        raise click.UsageError("Give one of --table N, --figure N, --claims and --sweep NAME.")
    for flag, subject in _NEEDS.items():
        if _given(flag) and not _given(subject):
            raise click.UsageError(f"--{flag} goes with --{subject}.")
    if _given("predictions") and _given("plot"):
        raise click.UsageError("Give one of --predictions and --plot.")


def _options(
    metric: str | None, by: str | None, title: str | None, rename: tuple[str, ...], models: tuple[str, ...]
) -> Options:
    from milrun.report.options import Options

    names = {}
    for pair in rename:
        model, _, name = (part.strip() for part in pair.partition("="))
        if not name:
            raise click.UsageError(f"--rename {pair} lacks a new name. Write it as --rename auto=Ours.")
        names[model] = name
    drawn = tuple(name.strip() for given in models for name in given.split(",") if name.strip())
    return Options(metric and metric.strip().lower().replace("_", "-"), by, title, names, drawn)


def _format_for(out: Path | None, fmt: str) -> str:
    from milrun.report.render.formats import ENDINGS

    if out is None:
        return fmt
    by_ending = {ending: name for name, ending in ENDINGS.items()} | {f".{kind}": kind for kind in _IMAGES}
    implied = by_ending.get(out.suffix.lower())
    if _given("fmt"):
        if implied in _IMAGES:
            raise click.UsageError(
                f"--format {fmt} and --out {out} ask for different things. Give one of them."
            )
        return fmt
    if implied is None:
        raise click.UsageError(
            f"--out {out} has no known ending. Use {', '.join(by_ending)}, or give --format."
        )
    return implied


def _refuse_overwriting(out: Path | None, sweep: Sweep) -> None:
    if out is not None and out.exists():
        from milrun.cli.outputs import refuse_overwriting
        from milrun.data.spec import spec_from_json

        refuse_overwriting(out, *{spec_from_json(run.data.spec) for run in sweep.runs})
