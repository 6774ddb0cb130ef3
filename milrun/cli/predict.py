from __future__ import annotations

import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from milrun.cli.options import data_options, format_option, read_with_notes, spec_from
from milrun.cli.running import device_option, jobs_option
from milrun.cli.training import TRAINING_OPTIONS, learn, methods_from, read_lesson, training_options
from milrun.core.errors import UserError
from milrun.core.progress import note

if TYPE_CHECKING:
    from milrun.core.resources import Resources
    from milrun.data.dataset import Dataset
    from milrun.data.spec import DataSpec
    from milrun.store.saved_model import SavedModel


@click.command("predict")
@click.argument("new")
@click.option("--train", metavar="DATA", help="The labelled bags to learn from, unless the model is saved.")
@click.option(
    "--model", default="auto", show_default=True, help="FILE.milrun, one from `milrun list`, or module:Class."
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
    from milrun.store.saved_model import blaming, is_model_file

    resources = Resources(jobs, options["device"])
    if is_model_file(Path(model)):
        saved, known, queries = _from_file(new, Path(model), train, options, resources)
    elif train is None:
        raise click.UsageError("Give --train DATA to learn from, or --model FILE.milrun from `milrun train`.")
    else:
        saved, known, queries = _from_data(new, model, train, options, resources)
    with blaming(Path(model)) if train is None else nullcontext():
        _predict(saved, known, queries, resources, fmt, options)


def _predict(
    saved: SavedModel,
    known: Dataset,
    queries: Dataset,
    resources: Resources,
    fmt: str,
    options: dict[str, Any],
) -> None:
    from milrun.experiments.applying import apply_model
    from milrun.report.explanation import explained, verdict_table
    from milrun.report.instance_scores import write_instance_maps, write_instance_table
    from milrun.report.render.formats import show

    explain = options["explain"]
    with redirect_stdout(sys.stderr):  # A user's model may print.
        prediction = apply_model(
            saved, queries, resources, explain=explain, instances=_wants_instances(options)
        )
    if options["instances"]:
        write_instance_table(options["instances"], queries, prediction.instance_scores)
        note(f"Wrote {options['instances']}")
    if options["heatmaps"]:
        count = write_instance_maps(options["heatmaps"], queries, prediction.instance_scores)
        note(f"Wrote {count:,} heat maps to {options['heatmaps']}")
    verdicts = verdict_table(prediction, saved.card, known, queries)
    if explain:
        text, remarks = explained(prediction, verdicts, known, queries, fmt)
        click.echo(text, nl=False)
        for remark in remarks:
            note(remark)
    else:
        show(verdicts, fmt)


def _from_file(
    new: str, path: Path, train: str | None, options: dict[str, Any], resources: Resources
) -> tuple[SavedModel, Dataset, Dataset]:
    from milrun.experiments.keeping import reading_of
    from milrun.store.saved_model import read_working_model

    unfit = [name for name in (*TRAINING_OPTIONS, "impute", "positive", "task") if options[name]]
    if train is not None or unfit:
        flag = "train" if train is not None else unfit[0].removesuffix("s")
        raise click.UsageError(f"--{flag} is for training, and {path} is trained already. Leave it out.")
    saved = read_working_model(path)
    spec = reading_of(saved.schema, spec_from(new, options | {"impute": saved.card.settings.get("impute")}))
    known = saved.template(path.name)
    return saved, known, _read_queries(spec, known, options, resources)


def _from_data(
    new: str, typed: str, train: str, options: dict[str, Any], resources: Resources
) -> tuple[SavedModel, Dataset, Dataset]:
    from milrun.methods.base import NoInstanceScoresError

    model, methods = methods_from(typed, options)
    if _wants_instances(options) and not methods[0].scores_instances:
        raise NoInstanceScoresError(model)
    lesson = read_lesson(train, model, methods, options, resources.cores)
    _refuse_overwriting(options, lesson.spec)
    queries = _read_queries(replace(lesson.spec, path=new, where=()), lesson.data, options, resources)
    return learn(lesson, resources), lesson.data, queries


def _read_queries(spec: DataSpec, known: Dataset, options: dict[str, Any], resources: Resources) -> Dataset:
    """Refuses now what would otherwise fail after the training."""
    from milrun.core.bags import COORDS

    _refuse_overwriting(options, spec)
    queries = read_with_notes(spec, known, cores=resources.cores)
    if options["heatmaps"] and COORDS not in queries.source.annotation_names:
        raise UserError(
            f"{spec.path} gives no positions for --heatmaps. Name their columns with --coords X,Y, or save "
            "an array named coords in each bag's file. --instances writes the scores without them."
        )
    return queries


def _refuse_overwriting(options: dict[str, Any], spec: DataSpec) -> None:
    from milrun.cli.outputs import refuse_overwriting
    from milrun.cli.writable import require_writable

    if (table := options["instances"]) is not None:
        if table.suffix.lower() != ".csv":
            raise click.UsageError(f"--instances {table} must end in .csv.")
        refuse_overwriting(table, spec, flag="--instances")
        require_writable(table)


def _wants_instances(options: dict[str, Any]) -> bool:
    return bool(options["instances"] or options["heatmaps"])
