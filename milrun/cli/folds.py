from pathlib import Path
from typing import Any

import click

from milrun.cli.options import data_options, read_with_notes, spec_from


@click.command("folds")
@click.argument("data")
@click.option("--folds", type=click.IntRange(2), default=10, show_default=True, help="Folds in each repeat.")
@click.option("--repeats", type=click.IntRange(1, 1000), default=1, show_default=True, help="Reshufflings.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the folds.")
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
    from milrun.core.workspace import write_atomically
    from milrun.evaluation.splitting import k_fold
    from milrun.report.render.formats import Table, render

    spec = spec_from(data, options)
    refuse_overwriting(out, spec)
    dataset = read_with_notes(spec)
    rows: list[list[str | int]] = [
        [bag, fold + 1, repeat + 1]
        for repeat, assignment in enumerate(k_fold(dataset, folds, repeats, seed).assignment.tolist())
        for bag, fold in zip(dataset.ids, assignment, strict=True)
    ]
    text = render(Table("", ["bag", "fold", "repeat"], rows), "csv")
    if out is None:
        click.echo(text, nl=False)
    else:
        write_atomically(out, text)
