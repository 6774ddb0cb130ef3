from pathlib import Path
from typing import Any

import click

from milrun.cli.options import spec_from
from milrun.cli.running import jobs_option
from milrun.core.progress import note

_like_option = click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.milrun",
    help="Make features just as those that this model was trained on.",
)


@click.group("featurize")
def command() -> None:
    """Make bags from molecules or images.

    \b
    Examples:
      milrun featurize molecules assay.csv --out assay.npz
      milrun featurize images scans/ --out features/
      milrun featurize molecules new.csv --like kept.milrun --out new.npz
    """


@command.command()
@click.argument("file")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .npz to write."
)
@click.option(
    "--as",
    type=click.Choice(["fragments", "atoms", "conformers", "whole"]),
    help="What an instance is. `whole` is one fingerprint, the usual baseline.  [default: fragments]",
)
@click.option(
    "--smiles", metavar="COLUMN", help="The structures' column: its header, or its position from 1."
)
@click.option("--bag", metavar="COLUMN", help="The column that names the molecules.")
@click.option(
    "--skip-unmatched", is_flag=True, help="Leave out molecules that cannot be read, and list them."
)
@_like_option
@click.option("--bits", type=int, help="The Morgan fingerprint's length.  [default: 1024]")
@click.option("--radius", type=int, help="The Morgan fingerprint's radius, in bonds.  [default: 2]")
@click.option("--conformers", type=int, help="Conformers for each molecule.  [default: 5]")
@click.option("--seed", type=int, help="The seed of the conformers.  [default: 0]")
@click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if it is unclear.")
@jobs_option
def molecules(file: str, out: Path, smiles: str | None, like: Path | None, jobs: int, **options: Any) -> None:
    """Make a bag of each molecule in a table of SMILES or an SDF.

    The file's other columns are kept, and `scaffold` is added for --group. None of them is a feature.

    \b
    Examples:
      milrun featurize molecules assay.csv --out assay.npz
      milrun compare assay.npz --label pKi --group scaffold
    """
    from milrun.core.findings import show
    from milrun.workflows.featurizing import featurize_molecules

    settings = {name: options[name] for name in ("as", "bits", "radius", "conformers", "seed")}
    made = featurize_molecules(spec_from(file, options), out, settings, smiles=smiles, like=like, cores=jobs)
    show(made.findings, file)
    note(f"Wrote {made.bags:,} molecules, as {made.instances:,} instances, to {out}")
