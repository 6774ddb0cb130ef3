"""`milrun train`, and the options that `milrun predict --train` shares with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from milrun.cli.options import Command, data_options, format_option, spec_from
from milrun.cli.running import device_option, jobs_option
from milrun.core.progress import note

if TYPE_CHECKING:
    from milrun.experiments.candidates import Candidates
    from milrun.store.model_card import ModelCard

TRAINING_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "param": click.option(
        "--param", multiple=True, metavar="KEY=VALUE", help="A setting: `milrun list MODEL`."
    ),
    "distance": click.option("--distance", help="Short for --param distance=..."),
    "scaling": click.option("--scaling", help="Short for --param scaling=..."),
    "tune": click.option(
        "--tune", is_flag=True, help="Choose the other settings by cross-validation on the training bags."
    ),
    "metric": click.option(
        "--metric",
        metavar="NAME",
        help="What tuning and the threshold aim at: one of `milrun list metrics`, such as auc.",
    ),
}


def training_options(command: Command) -> Command:
    for add_option in reversed(TRAINING_OPTIONS.values()):
        command = add_option(command)
    return command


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
    """Train a model on all the bags, and save it in one file.

    Cross-validation of the training bags gives its held-out scores, and teaches it how sure each
    prediction is. The card that it prints stays in the file: `milrun describe FILE.milrun`.

    \b
    Examples:
      milrun train mydata.csv --out mine.milrun
      milrun train slides/ --labels clinical.csv --group case_id --sensitivity 0.95 --out tumour.milrun
      milrun predict new-slides/ --model tumour.milrun
    """
    from milrun.cli.outputs import require_writable
    from milrun.core.cache import Cache
    from milrun.core.findings import show
    from milrun.core.resources import Resources, format_bytes
    from milrun.core.workspace import Workspace
    from milrun.data.loading import with_audit
    from milrun.report.card import print_card
    from milrun.store.saved_model import is_model_file, require_savable, write_model
    from milrun.workflows.train import read_training_data, train_model

    if not is_model_file(out):
        raise click.UsageError(f"--out {out} must end in .milrun.")
    candidates, workspace = candidates_from(model, options), Workspace()
    require_savable(candidates.model)
    require_writable(out)
    bags = with_audit(read_training_data(data, candidates, workspace, jobs, spec_from(data, options).given))
    show(bags.findings, data)
    saved = train_model(
        bags,
        candidates,
        Resources(jobs, options["device"]),
        Cache(workspace.cache),
        metric=options["metric"],
        assess=True,
        sensitivity=sensitivity,
    )
    note_training(saved.card, candidates)
    write_model(saved, out)
    print_card(saved.card, saved.schema, out.name, fmt, already_shown=bags.findings)
    note(f"Wrote {out} ({format_bytes(out.stat().st_size)}).")


def candidates_from(model: str, options: Mapping[str, Any]) -> Candidates:
    from milrun.experiments.candidates import candidates_of

    shorthands = {name: options[name] for name in ("distance", "scaling", "impute")}
    return candidates_of(model, options["param"], shorthands, tune=options["tune"])


def note_training(card: ModelCard, candidates: Candidates) -> None:
    settings = ", ".join(f"{name}={value}" for name, value in card.settings.items())
    how = f", chosen from {len(candidates.methods)} settings" if len(candidates.methods) > 1 else ""
    note(f"Trained {card.model} on {card.data['bags']:,} bags ({settings}{how}).")
