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
    from milrun.core.errors import UserError
    from milrun.core.findings import show, unsilenced
    from milrun.core.workspace import Workspace, atomic_path, write_atomically
    from milrun.data.loading import read_unlabelled
    from milrun.distances.measures import Distance
    from milrun.distances.scaling import ScalingName
    from milrun.methods.settings import checked
    from milrun.report.render.formats import render
    from milrun.workflows.exports import distance_matrix, distance_table

    ending = ".csv" if out is None else out.suffix.lower()
    if ending not in (".npy", ".csv"):
        raise UserError(f"--out {out} must end in .npy or .csv.")
    distance = Distance(options["distance"], options["rank"])
    try:
        scaling = checked(ScalingName, options["scaling"])
    except UserError as error:
        raise UserError(f"--scaling: {error}") from None
    spec, workspace = spec_from(data, options), Workspace()
    refuse_overwriting(out, spec)
    dataset = read_unlabelled(spec, workspace, jobs)
    show(unsilenced(dataset.findings, spec.silence), spec.path)
    matrix = distance_matrix(
        dataset,
        distance,
        scaling,
        options["impute"],
        workspace=workspace,
        cores=jobs,
        scheduler=scheduler,
        for_csv=ending == ".csv",
    )
    if out is None:
        click.echo(render(distance_table(dataset, matrix), "csv"), nl=False)
    elif ending == ".csv":
        write_atomically(out, render(distance_table(dataset, matrix), "csv"))
    else:
        with atomic_path(out) as partial, partial.open("wb") as file:
            np.save(file, matrix)
    note(f"{len(matrix):,} by {len(matrix):,} {distance.name} distances, with scaling {scaling}.")
