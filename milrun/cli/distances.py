from pathlib import Path
from typing import Any

import click

from milrun.cli.options import data_options, spec_from
from milrun.cli.running import jobs_option, scheduler_option
from milrun.core.progress import note


@click.command("distances")
@click.argument("data")
@click.option(
    "--distance",
    default="min-hausdorff",
    show_default=True,
    help="One from `milrun list distances`. A directed one is from the row's bag.",
)
@click.option("--rank", type=click.IntRange(1), help="Of ranked-hausdorff: 1 is the nearest instance.")
@click.option(
    "--scaling",
    default="range",
    show_default=True,
    help="none, range, padded-range or standard; of all the bags.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .npy or .csv file.  [default: CSV on standard output]",
)
@jobs_option
@scheduler_option
@data_options
def command(data: str, out: Path | None, jobs: int, scheduler: str | None, **options: Any) -> None:
    """Write the matrix of distances between bags.

    Rows and columns are the bags in order of first appearance. Labels are not needed. Finished parts
    are cached, so an interrupted matrix resumes.

    \b
    Examples:
      milrun distances musk2 --distance max-hausdorff --scaling none --out musk2.npy
      milrun distances mydata.csv --distance ranked-hausdorff --rank 2 --out ranked.csv
    """
    import numpy as np

    from milrun.cli.outputs import refuse_overwriting
    from milrun.core.cache import Cache
    from milrun.core.errors import UserError
    from milrun.core.findings import show, unsilenced
    from milrun.core.resources import require_memory
    from milrun.core.workspace import Workspace, atomic_path, write_atomically
    from milrun.data.loading import read_unlabelled
    from milrun.distances.costs import matrix_cost
    from milrun.distances.measures import Distance
    from milrun.distances.scaling import ScalingName, fit_scale
    from milrun.experiments.execution.matrices import MatrixMaker
    from milrun.methods.settings import checked
    from milrun.report.render.formats import Table, render
    from milrun.workflows.running import cluster_at

    if out is not None and out.suffix.lower() not in (".npy", ".csv"):
        raise UserError(f"--out {out} must end in .npy or .csv.")
    measure = Distance(options["distance"], options["rank"])
    try:
        scaling = checked(ScalingName, options["scaling"])
    except UserError as error:
        raise UserError(f"--scaling: {error}") from None
    spec = spec_from(data, options)
    refuse_overwriting(out, spec)
    dataset = read_unlabelled(spec, Workspace(), jobs)
    show(unsilenced(dataset.findings, spec.silence), spec.path)
    bags, as_text = dataset.source.packed(), out is None or out.suffix.lower() == ".csv"
    needed = matrix_cost(bags.sizes, bags.n_features, measure)[1] + as_text * 100 * len(bags) ** 2
    require_memory(needed, f"The matrix of {len(bags):,} bags{' as CSV' if as_text else ''}")
    cache = Cache(Workspace().cache)
    with cluster_at(scheduler) as cluster:
        scaled = fit_scale(bags, scaling, None, options["impute"]).apply(bags)
        matrix = MatrixMaker(cache, jobs, cluster)(scaled, measure)
    cache.trim()
    if out is not None and not as_text:
        with atomic_path(out) as partial, partial.open("wb") as file:
            np.save(file, matrix)
    else:
        rows = [[bag, *row] for bag, row in zip(dataset.ids, matrix.tolist(), strict=True)]
        text = render(Table("", ["bag", *dataset.ids], rows), "csv")
        if out is None:
            click.echo(text, nl=False)
        else:
            write_atomically(out, text)
    note(f"{len(bags):,} by {len(bags):,} {measure.name} distances, with scaling {scaling}.")
