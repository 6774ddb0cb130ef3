"""`milrun report`: its flags, and which of them go together."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from milrun.cli.options import format_option

if TYPE_CHECKING:
    from milrun.report.options import Options
    from milrun.store.records import Sweep

_PLOTS = [
    "scores", "roc", "precision-recall", "confusion", "predicted", "kaplan-meier", "calibration", "decision",
    "parameters", "map", "ranks", "group-size",
]  # fmt: skip
_IMAGES = ("png", "svg", "pdf")
_OF_A_SWEEP = (
    "predictions", "methods", "plot", "dataset", "metric", "by", "at", "intervals", "rename", "silence",
)  # fmt: skip
_NEEDS = {"protocol": "table", "models": "plot", "columns": "methods"} | dict.fromkeys(_OF_A_SWEEP, "sweep")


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
@click.option("--sweep", metavar="NAME", help="The scores of any stored sweep, comparison or evaluation.")
@click.option("--predictions", is_flag=True, help="With --sweep: a row per bag, in place of the scores.")
@click.option(
    "--methods",
    is_flag=True,
    help="With --sweep: a paragraph of methods with its references, the counts, and a table of the cohort.",
)
@click.option(
    "--plot", type=click.Choice(_PLOTS, case_sensitive=False), help="With --sweep: a plot, for --out."
)
@click.option("--dataset", metavar="NAME", help="With --sweep: this data set, or this one of many targets.")
@click.option(
    "--metric",
    metavar="NAME",
    help="With --sweep: rank and test by this one of `milrun list metrics`.  [default: the sweep's own]",
)
@click.option(
    "--by",
    metavar="COLUMN",
    help="With --sweep: score each value of a column apart. A measurement is cut at its quartiles, or where "
    "you say, as in age:50,65.",
)
@click.option(
    "--at",
    type=click.FloatRange(0, min_open=True),
    metavar="TIME",
    help="With --sweep, for survival: add the AUC for an event by this time, in the data's own unit.",
)
@click.option(
    "--intervals",
    type=click.Choice(["default", "bootstrap"], case_sensitive=False),
    default="default",
    help="With --sweep: each metric's own intervals and tests, or a seeded percentile bootstrap.",
)
@click.option("--rename", multiple=True, metavar="MODEL=NAME", help="With --sweep: what to call a model.")
@click.option(
    "--silence", multiple=True, metavar="CODE", help="With --sweep: hide a finding that you have judged."
)
@click.option("--models", multiple=True, metavar="A,B", help="With --plot: draw only these models.")
@click.option("--columns", multiple=True, metavar="A,B", help="With --methods: describe only these columns.")
@click.option("--title", metavar="TEXT", help="The title of a figure, or of a sweep's table or page.")
@click.option("--xlabel", "--x-label", metavar="TEXT", help="The label of a figure's horizontal axis.")
@click.option("--ylabel", "--y-label", metavar="TEXT", help="The label of a figure's vertical axis.")
@format_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file. Its ending gives the format; a plot's is .png, .svg or .pdf.",
)
def command(fmt: str, out: Path | None, **flags: Any) -> None:
    """Show tables, figures and pages from stored runs.

    \b
    Examples:
      milrun report --table 6
      milrun report --table 6 --protocol strict --format latex
      milrun report --figure 3 --out figure-3.pdf
      milrun report --sweep tenfold --out tenfold.html
      milrun report --sweep tenfold --predictions --format csv
      milrun report --sweep study --metric auc --by site
      milrun report --sweep study --methods
      milrun report --sweep study --plot kaplan-meier --title "" --xlabel Months --out km.pdf
    """
    from milrun.core.progress import note
    from milrun.core.workspace import write_atomically

    fmt = _format_for(out, fmt)
    _check_flags(fmt)
    content = _content(fmt, out, flags)
    if out is None:
        print(content, end="")  # Not click.echo, which would strip escape codes from a bag's name.
    else:
        write_atomically(out, content)
        note(f"Wrote {out}")


def _content(fmt: str, out: Path | None, flags: dict[str, Any]) -> str | bytes:
    from milrun.cli import report_requests
    from milrun.core.workspace import Workspace

    workspace = Workspace()
    words = report_requests.FigureWords(flags["title"], flags["xlabel"], flags["ylabel"])
    if flags["table"]:
        return report_requests.paper_table(workspace, int(flags["table"]), flags["protocol"], fmt)
    if flags["figure"]:
        return report_requests.paper_figure(workspace, int(flags["figure"]), fmt, words)
    if flags["claims"]:
        return report_requests.paper_claims(workspace, fmt)
    sweep, options = report_requests.find_sweep(workspace, flags["sweep"], flags["dataset"]), _options(flags)
    _refuse_overwriting(out, sweep)
    options.check(sweep)
    if flags["predictions"]:
        return report_requests.sweep_predictions(sweep, fmt, options)
    if flags["methods"]:
        return report_requests.sweep_methods(sweep, fmt, options)
    if flags["plot"] or fmt in _IMAGES:
        return report_requests.sweep_plot(workspace, sweep, fmt, options, flags["plot"], words)
    return report_requests.sweep_scores(workspace, sweep, fmt, options)


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _check_flags(fmt: str) -> None:
    if sum(map(_given, ("table", "figure", "claims", "sweep"))) != 1:
        raise click.UsageError("Give one of --table N, --figure N, --claims and --sweep NAME.")
    for flag, subject in _NEEDS.items():
        if _given(flag) and not _given(subject):
            raise click.UsageError(f"--{flag} goes with --{subject}.")
    if sum(map(_given, ("predictions", "methods", "plot"))) > 1:
        raise click.UsageError("Give one of --predictions, --methods and --plot.")
    if fmt in _IMAGES:
        if any(map(_given, ("table", "claims", "predictions", "methods"))):
            raise click.UsageError(f"A table cannot be written as .{fmt}. For print, use --format latex.")
    elif _given("xlabel") or _given("ylabel"):
        raise click.UsageError("Axis labels go with a figure, as in --plot roc --out roc.pdf.")
    elif _given("title") and not _given("sweep"):
        raise click.UsageError("--title goes with --sweep, or with a figure that is written by --out.")


def _options(flags: dict[str, Any]) -> Options:
    from milrun.report.options import Options

    def names_in(flag: str) -> tuple[str, ...]:
        return tuple(name.strip() for given in flags[flag] for name in given.split(",") if name.strip())

    names = {}
    for pair in flags["rename"]:
        model, _, name = (part.strip() for part in pair.partition("="))
        if not name:
            raise click.UsageError(f"--rename {pair} lacks a new name. Write it as --rename auto=Ours.")
        names[model] = name
    return Options(
        **{name: flags[name] for name in ("metric", "by", "at", "title", "silence")},
        bootstrap=flags["intervals"] == "bootstrap",
        names=names,
        models=names_in("models"),
        columns=names_in("columns"),
    )


def _format_for(out: Path | None, fmt: str) -> str:
    """Give the format that `--format` names, or else the one that the ending of `--out` implies."""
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
