"""`milrun evaluate`."""

from pathlib import Path
from typing import Any

import click

from milrun.cli.options import format_option, reading_options, spec_from
from milrun.cli.running import device_option, jobs_option


@click.command("evaluate")
@click.argument("new")
@click.option(
    "--model",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE.milrun",
    help="From `milrun train`.",
)
@click.option("--metric", metavar="NAME", help="The verdict's score.  [default: the one it was trained for]")
@click.option("--name", help="The sweep that stores the result, for `milrun report --sweep NAME`.")
@format_option
@jobs_option
@device_option
@reading_options
def command(
    new: str, model: Path, metric: str | None, name: str | None, fmt: str, jobs: int, **options: Any
) -> None:
    """Score a saved model on labelled bags from elsewhere.

    Nothing is learnt: the model keeps its threshold and its calibration. NEW is read as the training data
    was. Bags with no label are left out and counted, and bags or groups that trained the model are refused.

    \b
    Examples:
      milrun evaluate outside/ --labels outside.csv --model msi.milrun
      milrun evaluate slides/ --labels clinical.csv --where site=C --model msi.milrun --name site-c
    """
    from milrun.cli.sweep_reports import print_sweep
    from milrun.core.resources import Resources
    from milrun.core.workspace import Workspace
    from milrun.workflows.evaluate import evaluate_model
    from milrun.workflows.predict import open_model

    reading, resources = spec_from(new, options).given, Resources(jobs, options["device"])
    sweep = evaluate_model(open_model(model), new, reading, resources, Workspace(), metric=metric, name=name)
    print_sweep(sweep, fmt)
