from pathlib import Path
from typing import Any

import click

from milrun.cli.options import data_options, format_option
from milrun.cli.running import device_option, jobs_option
from milrun.cli.training import learn, methods_from, read_lesson, training_options
from milrun.core.progress import note


@click.command("train")
@click.argument("data")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="FILE.milrun to write."
)
@click.option("--model", default="auto", show_default=True, help="From `milrun list`.")
@click.option(
    "--sensitivity",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="S",
    help="Set the threshold to find this share of positive bags, such as 0.95.",
)
@training_options
@format_option
@jobs_option
@device_option
@data_options
def command(
    data: str, out: Path, model: str, sensitivity: float | None, fmt: str, jobs: int, **options: Any
) -> None:
    """Train a model on all the bags, and keep it in one file.

    Cross-validation of the training bags gives its held-out scores and, for two classes, a calibrated
    probability. The card that it prints stays in the file: `milrun describe FILE.milrun`.

    \b
    Examples:
      milrun train mydata.csv --out mine.milrun
      milrun train slides/ --labels clinical.csv --group case_id --sensitivity 0.95 --out tumour.milrun
      milrun predict new-slides/ --model tumour.milrun
    """
    from milrun.cli.writable import require_writable
    from milrun.core.resources import Resources, format_bytes
    from milrun.data.audit import audit
    from milrun.experiments.keeping import with_origin
    from milrun.report.card import print_card
    from milrun.store.saved_model import is_model_file, require_savable, write_model

    if not is_model_file(out):
        raise click.UsageError(f"--out {out} must end in .milrun.")
    model, methods = methods_from(model, options)
    require_savable(model)
    require_writable(out)
    lesson = read_lesson(data, model, methods, options, jobs)
    findings = audit(lesson.data, lesson.spec)
    for finding in findings:
        note(f"Warning: {finding}")
    saved = learn(lesson, Resources(jobs, options["device"]), assess=True, sensitivity=sensitivity)
    saved = with_origin(saved, lesson.data, [*lesson.data.warnings, *findings])
    write_model(saved, out)
    print_card(saved.card, out.name, fmt)
    note(f"Wrote {out} ({format_bytes(out.stat().st_size)}).")
