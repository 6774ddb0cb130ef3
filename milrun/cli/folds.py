from pathlib import Path
from typing import Any

import click

from milrun.cli.options import data_options, spec_from
from milrun.cli.running import study_options


@click.command("folds")
@click.argument("data")
@study_options("folds", "repeats", "seed", folds=10, repeats=1, seed=0)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write the CSV to this file.")
@data_options
def command(data: str, folds: int, repeats: int, seed: int, out: Path | None, **options: Any) -> None:
    """Export the folds that a sweep would use, as CSV.

    Another tool can then be tested on the same folds. A config takes such a table as cv: {file: folds.csv},
    and `milrun compare` as --folds-from.

    \b
    Examples:
      milrun folds musk1 --repeats 10 --out folds.csv
      milrun folds slides.csv --group patient --folds 5
    """
    from milrun.cli.outputs import refuse_overwriting
    from milrun.core.findings import show, unsilenced
    from milrun.core.workspace import Workspace, write_atomically
    from milrun.data.loading import read_dataset
    from milrun.report.render.formats import render
    from milrun.workflows.exports import fold_table

    spec = spec_from(data, options)
    refuse_overwriting(out, spec)
    dataset = read_dataset(spec, Workspace())
    show(unsilenced(dataset.findings, spec.silence), spec.path)
    text = render(fold_table(dataset, folds, repeats, seed), "csv")
    if out is None:
        click.echo(text, nl=False)
    else:
        write_atomically(out, text)
