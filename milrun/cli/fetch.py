from typing import Any

import click

from milrun.cli.options import reading_options, spec_from


@click.command("fetch")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--upstream", is_flag=True, help="Download it from its home, even if it is shipped.")
@click.option("--from", "source", metavar="FILE_OR_URL", help="Take it from here: a data file, .zip or .Z.")
@reading_options
def command(names: tuple[str, ...], upstream: bool, source: str | None, **options: Any) -> None:
    """Put a verified data set under data/.

    A copy passes if it holds the true values, bags and labels, in any format and row order.
    `milrun list` shows the names.

    \b
    Examples:
      milrun fetch musk1 musk2                  shipped: needs no network
      milrun fetch elephant fox tiger           downloaded
      milrun fetch musk1 --upstream             from the UCI repository
      milrun fetch musk1 --from clean1.data.Z
    """
    from milrun.core.workspace import Workspace
    from milrun.data.catalogue.fetching import check_name, fetch

    if source is not None and (upstream or len(names) > 1):
        raise click.UsageError("--from takes one data set from one place: give one NAME, and no --upstream.")
    for name in names:
        check_name(name)
    spec = None if source is None else spec_from(source, options)
    for name in names:
        click.echo(f"{name}: verified, in {fetch(name, Workspace(), source=spec, upstream=upstream)}")
