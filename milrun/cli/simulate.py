from pathlib import Path

import click


@click.command("simulate")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--slides", type=click.IntRange(1), default=120, show_default=True, help="How many slides.")
@click.option("--patches", type=click.IntRange(1), default=400, show_default=True, help="In a typical slide.")
@click.option("--features", type=click.IntRange(1), default=32, show_default=True, help="Of each patch.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Another gives new patients."
)
def command(folder: Path, slides: int, patches: int, features: int, seed: int) -> None:
    """Write a made-up cohort of slides to try milrun on.

    FOLDER gets slides/, with each slide's patch features, positions and true tumour patches, and
    clinical.csv, with each slide's patient, label, site, tumour burden, survival, age and stage.

    \b
    Examples:
      milrun simulate cohort
      milrun simulate new --slides 6 --seed 1
    """
    from milrun.data.simulated import write_cohort

    write_cohort(folder, slides, patches, features, seed)
    click.echo(f"Wrote {slides:,} slides to {folder / 'slides'}, and {folder / 'clinical.csv'}")
