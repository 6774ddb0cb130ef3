"""The flags that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset
    from milrun.data.spec import DataSpec

Command = TypeVar("Command", bound=Callable[..., Any])

_READING_OPTIONS = (
    click.option("--bag", metavar="COLUMN", help="The bags' column: its header, or its position from 1."),
    click.option("--label", metavar="COLUMN", help="The labels' column."),
    click.option(
        "--group", metavar="COLUMN", help="Keep bags that share this, such as a patient, in one fold."
    ),
    click.option(
        "--drop", metavar="COLUMN", multiple=True, help="Leave out a column. Repeat it, or give A,B."
    ),
    click.option("--positive", metavar="LABEL", help="The positive one of two classes."),
    click.option(
        "--labels", metavar="FILE", multiple=True, help="A table with a row per bag. Give two to join them."
    ),
    click.option(
        "--skip-unmatched", is_flag=True, help="Use the bags with both instances and a target; list the rest."
    ),
    click.option(
        "--where", metavar="COLUMN=VALUE", multiple=True, help="Keep these bags. Also != and A,B. Repeatable."
    ),
    click.option(
        "--pool", metavar="COLUMN", help="Make one bag of those that share this, such as a patient."
    ),
    click.option("--coords", metavar="X,Y", help="The instances' positions, which are never features."),
    click.option(
        "--instance-label", metavar="COLUMN", help="The instances' truth, used only to judge their scores."
    ),
    click.option(
        "--task", type=click.Choice(["classes", "number"]), help="What the label is, if it is unclear."
    ),
    click.option("--time", metavar="COLUMN", help="For survival: the time to the event or the last visit."),
    click.option("--event", metavar="COLUMN", help="For survival: whether the event happened."),
    click.option("--censored", metavar="COLUMN", help="In place of --event: whether it did not."),
    click.option("--silence", metavar="NAME", multiple=True, help="Hide a warning that you have judged."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if it is unclear."
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether a table has a header, if it is unclear."
    ),
)

format_option = click.option(
    "--format",
    "fmt",
    type=click.Choice(["text", "markdown", "latex", "html", "csv", "json"], case_sensitive=False),
    default="text",
    show_default=True,
    help="The form of the output.",
)


def reading_options(command: Command) -> Command:
    for add_option in reversed(_READING_OPTIONS):
        command = add_option(command)
    return command


def data_options(command: Command) -> Command:
    """The reading flags and --impute. The command takes them as `**options`, for `spec_from`."""
    add_impute = click.option(
        "--impute",
        type=click.Choice(["mean", "median"]),
        help="Fill empty cells with this statistic of the training bags.",
    )
    return reading_options(add_impute(command))


def spec_from(path: object, options: Mapping[str, Any]) -> DataSpec:
    from milrun.data.spec import DataSpec, spec_from_json

    given = {key: options[key] for key in DataSpec.__dataclass_fields__.keys() & options.keys()}
    return spec_from_json(given | {"path": str(path), "keep_empty": bool(options.get("impute"))})


def read_with_notes(
    spec: DataSpec, train: Dataset | None = None, *, may_lack_bags: bool = False, cores: int = 1
) -> Dataset:
    """Read labelled bags or, given `train`, bags to predict. Notes on how go to standard error."""
    from milrun.core.workspace import Workspace
    from milrun.data.loading import read_dataset, read_queries

    if train is None:
        dataset = read_dataset(spec, Workspace(), cores, may_lack_bags=may_lack_bags)
    else:
        dataset = read_queries(spec, Workspace(), train, cores)
    return with_notes(dataset, spec)


def with_notes(dataset: Dataset, spec: DataSpec) -> Dataset:
    from milrun.core.progress import note

    for remark in dataset.notes:
        note(f"{spec.path}: {remark}")
    for remark in dataset.skipped:
        note(f"{spec.path}: {remark}")
    for remark in dataset.warnings:
        note(f"Warning: {spec.path}: {remark}")
    return dataset
