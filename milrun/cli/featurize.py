from pathlib import Path
from typing import Any

import click

from milrun.cli.options import spec_from
from milrun.cli.running import device_option, jobs_option
from milrun.core.errors import UserError
from milrun.core.progress import note

slide_mpp_option = click.option(
    "--slide-mpp",
    type=click.FloatRange(0, 1000, min_open=True),
    metavar="MPP",
    help="Microns per pixel of slides that declare none. It also converts positions in micrometres.",
)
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
      milrun featurize molecules new.csv --like saved.milrun --out new.npz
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
@click.option(
    "--average", is_flag=True, help="Merge the rows of one structure, and take the mean of their numbers."
)
@_like_option
@click.option("--bits", type=int, help="The Morgan fingerprint's length.  [default: 1024]")
@click.option("--radius", type=int, help="The Morgan fingerprint's radius, in bonds.  [default: 2]")
@click.option("--conformers", type=int, help="Conformers for each molecule.  [default: 5]")
@click.option("--seed", type=int, help="The seed of the conformers.  [default: 0]")
@click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@jobs_option
def molecules(file: str, out: Path, jobs: int, **options: Any) -> None:
    """Make a bag of each molecule in a table of SMILES or an SDF.

    The file's other columns are kept, and `scaffold` is added for --group. None of them is a feature.

    \b
    Examples:
      milrun featurize molecules assay.csv --out assay.npz
      milrun compare assay.npz --label pKi --group scaffold
    """
    from milrun.core.findings import show
    from milrun.report.wording import counted
    from milrun.workflows.featurize import featurize_molecules

    settings = {name: options[name] for name in ("as", "bits", "radius", "conformers", "seed")}
    how = {name: options[name] for name in ("smiles", "like", "average")}
    made = featurize_molecules(spec_from(file, options), out, settings, cores=jobs, **how)
    show(made.findings, file)
    note(f"Wrote {counted(made.bags, 'molecule')}, as {counted(made.instances, 'instance')}, to {out}")


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write."
)
@click.option(
    "--encoder", metavar="NAME", help="A Hugging Face name, or a folder.  [default: facebook/dinov2-small]"
)
@click.option("--tile", type=int, metavar="PIXELS", help="A tile's side.  [default: 256]")
@click.option("--mpp", type=float, help="Microns per pixel of the tiles of whole slides.  [default: 0.5]")
@click.option(
    "--tissue", type=float, metavar="SHARE", help="The least share of tissue in a tile.  [default: 0.25]"
)
@click.option(
    "--per-folder", is_flag=True, default=None, help="Each subfolder is a bag, and each image an instance."
)
@click.option(
    "--skip-unmatched", is_flag=True, help="With --per-folder, leave out images that cannot be read."
)
@slide_mpp_option
@_like_option
@jobs_option
@device_option
def images(folder: Path, out: Path, jobs: int, device: Any, **options: Any) -> None:
    """Make a bag of tissue tiles of each slide or image in DIR.

    Each bag becomes an .h5 file, with a thumbnail of its tiles for checking. A plain image is tiled at its
    own resolution. The same command resumes a run that was stopped.

    \b
    Examples:
      milrun featurize images scans/ --out features/
      milrun featurize images smears/ --per-folder --out features/
      milrun compare features/ --labels labels.csv
    """
    from milrun.core.findings import show
    from milrun.core.resources import Resources
    from milrun.report.wording import counted
    from milrun.workflows.featurize import featurize_images

    settings = {name: options.pop(name) for name in ("encoder", "tile", "mpp", "tissue", "per_folder")}
    made = featurize_images(folder, out, settings, Resources(jobs, device), **options)
    show(made.findings, str(folder))
    earlier = f" Already there: {counted(made.reused, 'bag')}." if made.reused else ""
    note(
        f"Wrote {counted(made.bags, 'bag')}, of {counted(made.instances, 'tile')} in all, to {out}.{earlier}"
    )
    if made.failures:
        total = made.bags + made.reused + len(made.failures)
        raise UserError(
            "\n  ".join([f"{len(made.failures):,} of {counted(total, 'bag')} failed:", *made.failures])
        )
