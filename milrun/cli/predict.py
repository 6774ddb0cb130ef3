"""`milrun predict`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from milrun.cli.featurize import slide_mpp_option
from milrun.cli.options import data_options, format_option, spec_from
from milrun.cli.running import device_option, jobs_option
from milrun.cli.train import TRAINING_OPTIONS, candidates_from, note_training, training_options
from milrun.core.progress import note

if TYPE_CHECKING:
    from milrun.core.prediction import Prediction
    from milrun.core.resources import Resources
    from milrun.data.dataset import Dataset
    from milrun.store.saved_model import SavedModel


@click.command("predict")
@click.argument("new")
@click.option("--train", metavar="DATA", help="The labelled bags to learn from, unless the model is saved.")
@click.option(
    "--model", default="auto", show_default=True, help="FILE.milrun, one from `milrun list`, or module:Class."
)
@click.option(
    "--at",
    type=click.FloatRange(0),
    metavar="TIME",
    help="For a saved survival model: add each bag's chance of no event by this time.",
)
@click.option("--explain", is_flag=True, help="Show the bags and rows behind each prediction.")
@click.option(
    "--instances",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each instance's score to this CSV.",
)
@click.option(
    "--heatmaps",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a picture and a GeoJSON file of each bag's scores here.",
)
@click.option(
    "--images",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The slides or images that the features came from. Heat maps are drawn over them.",
)
@slide_mpp_option
@training_options
@format_option
@jobs_option
@device_option
@data_options
def command(new: str, train: str | None, model: str, fmt: str, jobs: int, **options: Any) -> None:
    """Predict new bags, with a saved model or one trained now.

    NEW has the training data's features, in any order if they have names, and needs no labels. With
    --train, the options that name columns apply to both. A saved model remembers them.

    \b
    Examples:
      milrun predict new-slides/ --model tumour.milrun --instances patches.csv --heatmaps maps/
      milrun predict new.csv --train mydata.csv --format csv > predictions.csv
      milrun predict new.csv --train musk1 --model citation-knn --param references=3 --explain
      milrun predict slides.csv --train cells.csv --model gbc --bag slide --label type
    """
    from milrun.core.resources import Resources
    from milrun.store.saved_model import is_model_file

    _check_outputs(options, [new] if train is None else [new, train])
    resources = Resources(jobs, options["device"])
    if is_model_file(Path(model)):
        _with_saved_model(new, Path(model), train, fmt, resources, options)
    elif train is not None:
        _with_fresh_model(new, model, train, fmt, resources, options)
    else:
        raise click.UsageError("Give --train DATA to learn from, or --model FILE.milrun from `milrun train`.")


def _with_saved_model(
    new: str, path: Path, train: str | None, fmt: str, resources: Resources, options: Mapping[str, Any]
) -> None:
    from milrun.core.workspace import Workspace
    from milrun.experiments.applying import require_survival_curves
    from milrun.store.saved_model import blaming
    from milrun.workflows.predict import open_model

    given = {"train": train} | {name: options[name] for name in (*TRAINING_OPTIONS, "impute")}
    if flag := next((name for name, value in given.items() if value), None):
        raise click.UsageError(f"--{flag} is for training, and {path} is trained already. Leave it out.")
    opened = open_model(path)
    require_survival_curves(opened.saved, options["at"])
    bags = opened.read(new, Workspace(), resources.cores, spec_from(new, options).given)
    _announce(bags, new, options)
    with blaming(path):
        prediction, text, remarks = _predict(opened.saved, bags, None, fmt, resources, options)
    _write(bags, prediction, text, remarks, options)


def _with_fresh_model(
    new: str, model: str, train: str, fmt: str, resources: Resources, options: Mapping[str, Any]
) -> None:
    from milrun.core.cache import Cache
    from milrun.core.findings import show
    from milrun.core.workspace import Workspace
    from milrun.methods.base import NoInstanceScoresError
    from milrun.workflows.predict import read_beside
    from milrun.workflows.train import read_training_data, train_model

    if options["at"] is not None:
        raise click.UsageError("--at needs a saved model, which `milrun train` makes.")
    candidates, workspace = candidates_from(model, options), Workspace()
    if _wants_instances(options) and not candidates.methods[0].scores_instances:
        raise NoInstanceScoresError(candidates.model)
    known = read_training_data(train, candidates, workspace, resources.cores, spec_from(train, options).given)
    show(known.findings, train)
    bags = read_beside(known, new, workspace, resources.cores)
    _announce(bags, new, options)
    saved = train_model(known, candidates, resources, Cache(workspace.cache), metric=options["metric"])
    note_training(saved.card, candidates)
    prediction, text, remarks = _predict(saved, bags, known, fmt, resources, options)
    _write(bags, prediction, text, remarks, options)


def _predict(
    saved: SavedModel,
    bags: Dataset,
    train: Dataset | None,
    fmt: str,
    resources: Resources,
    options: Mapping[str, Any],
) -> tuple[Prediction, str, list[str]]:
    """Return the prediction, the text to print, and the remarks for which its format has no place."""
    from milrun.experiments.applying import apply_model
    from milrun.report.new_bags import predictions_document, predictions_table

    explain = options["explain"]
    with redirect_stdout(sys.stderr):  # A user's model may print.
        prediction = apply_model(
            saved, bags, resources, at=options["at"], explain=explain, instances=_wants_instances(options)
        )
    table = predictions_table(saved.card, prediction, bags, kept=train is None)
    return prediction, *predictions_document(table, prediction, bags, fmt, explain=explain, train=train)


def _write(
    bags: Dataset, prediction: Prediction, text: str, remarks: list[str], options: Mapping[str, Any]
) -> None:
    _write_instances(bags, prediction, options)
    sys.stdout.write(text)
    for remark in remarks:
        note(remark)


def _write_instances(bags: Dataset, prediction: Prediction, options: Mapping[str, Any]) -> None:
    from milrun.core.findings import show
    from milrun.report.instance_scores import write_instance_maps, write_instance_table
    from milrun.report.wording import counted

    scores, by_class = prediction.instance_scores, prediction.instance_scores_by_class or None
    if table := options["instances"]:
        write_instance_table(table, bags, scores, by_class)
        note(f"Wrote {table}")
    if folder := options["heatmaps"]:
        images, slide_mpp, predicted = options["images"], options["slide_mpp"], prediction.output.predicted
        maps = write_instance_maps(folder, bags, scores, by_class, images, slide_mpp, predicted)
        show(maps.findings)
        note(f"Wrote {counted(maps.count, 'heat map')} to {folder}")


def _check_outputs(options: Mapping[str, Any], inputs: list[str]) -> None:
    from milrun.cli.outputs import refuse_overwriting, require_writable

    if (options["images"] or options["slide_mpp"]) and not options["heatmaps"]:
        raise click.UsageError("--images and --slide-mpp are for drawing heat maps. Add --heatmaps DIR.")
    if (table := options["instances"]) is not None:
        if table.suffix.lower() != ".csv":
            raise click.UsageError(f"--instances {table} must end in .csv.")
        refuse_overwriting(table, *(spec_from(path, options) for path in inputs), flag="--instances")
        require_writable(table)


def _announce(bags: Dataset, path: str, options: Mapping[str, Any]) -> None:
    """Say how the new bags were read, and refuse now what would otherwise fail after the work."""
    from milrun.core.findings import show
    from milrun.workflows.predict import require_positions

    show(bags.findings, path)
    if options["heatmaps"]:
        require_positions(bags, path)


def _wants_instances(options: Mapping[str, Any]) -> bool:
    return bool(options["instances"] or options["heatmaps"])
