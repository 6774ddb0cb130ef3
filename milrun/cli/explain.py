from pathlib import Path
from typing import Any

import click

from milrun.cli.featurize import slide_mpp_option
from milrun.cli.options import format_option, reading_options, spec_from
from milrun.cli.running import device_option, jobs_option
from milrun.core.progress import note


@click.command("explain")
@click.argument("data")
@click.option(
    "--model",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.milrun",
    help="A model that `milrun train` saved.",
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), metavar="PAGE.html", help="Write the page here."
)
@click.option(
    "--for",
    "towards",
    metavar="CLASS",
    help="The class to explain, or `high` or `low`. By default the positive class, each of several, or high.",
)
@click.option("--by", metavar="COLUMN", help="Sum up the telling instances by this, such as the cell type.")
@click.option(
    "--images",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="The slides or images that the features came from, to show the tiles.",
)
@slide_mpp_option
@format_option
@jobs_option
@device_option
@reading_options
def command(data: str, model: Path, out: Path | None, fmt: str, jobs: int, **options: Any) -> None:
    """Show the instances that a model finds telling.

    The page gives their share of each bag, the features that set them apart, and the best of them: tiles,
    drawn fragments, or a scatter of two markers. Give the bags' labels if you have them.

    \b
    Examples:
      milrun explain tubes/ --labels sheet.csv --model saved.milrun --out why.html
      milrun explain features/ --model saved.milrun --images scans/ --out why.html
      milrun explain atlas.h5ad --model saved.milrun --by cell_type --format json
    """
    from milrun.cli.outputs import require_writable
    from milrun.core.findings import show, unsilenced
    from milrun.core.resources import Resources
    from milrun.core.workspace import write_atomically
    from milrun.report.explain.page import explanation_page
    from milrun.report.explain.tables import explanation_text
    from milrun.report.placement import ImageFolder
    from milrun.workflows.explain import explain

    if out is not None:
        if out.suffix.lower() not in (".html", ".htm"):
            raise click.UsageError(f"--out {out} must end in .html. Other formats go to standard output.")
        require_writable(out)
    spec, resources = spec_from(data, options), Resources(jobs, options["device"])
    images = ImageFolder(options["images"], options["slide_mpp"])
    explanation, findings = explain(spec, model, resources, towards=options["towards"], by=options["by"])
    show(findings, data)
    page = explanation_page(explanation, images, findings) if out or fmt == "html" else ""
    show(unsilenced(images.findings(), spec.silence))
    click.echo(page if fmt == "html" else explanation_text(explanation, fmt, findings), nl=False)
    if out is not None:
        write_atomically(out, page)
        note(f"Wrote {out}")
