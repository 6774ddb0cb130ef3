"""`milrun describe`: what is read from some data, why, and what could mislead a model."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from milrun.cli.options import data_options, format_option, spec_from

if TYPE_CHECKING:
    from milrun.data.dataset import Dataset
    from milrun.data.spec import DataSpec

_SPREAD = "{min:g} to {max:g}, median {median:g}, mean {mean:g}"
_ROLE_HEADER = ["role", "reason", "columns"]
_MOST_COLUMNS_NAMED = 60  # Enough for a mass cytometer's panel.
_COLUMNS_IN_A_ROW = 4


@click.command("describe")
@click.argument("data")
@data_options
@format_option
def command(data: str, fmt: str, **options: Any) -> None:
    """Show what is read from DATA, and what could mislead a model.

    DATA is a catalogue name, a file, a folder with one file per bag, or a saved model. If it has no labels,
    its columns are shown before the error that asks for them.

    \b
    Examples:
      milrun describe musk1
      milrun describe conformers.csv --bag molecule --label active
      milrun describe headless.csv --label 1 --bag 2
      milrun describe slides/ --labels diagnoses.csv --format json
      milrun describe tumour.milrun
    """
    if data.lower().endswith(".milrun"):
        _describe_model(Path(data), fmt)
        return
    from milrun.core.findings import texts
    from milrun.core.resources import core_count
    from milrun.core.workspace import Workspace
    from milrun.data.journal import NoTargetError
    from milrun.data.loading import read_dataset, with_audit
    from milrun.data.summary import summarise
    from milrun.report.render.formats import render_all, show, to_json
    from milrun.report.render.table import Table

    spec = spec_from(data, options)
    try:
        dataset = with_audit(read_dataset(spec, Workspace(), core_count(-1)))
    except NoTargetError:
        if fmt == "text":
            _describe_columns(spec)
        raise
    summary = summarise(dataset)
    remarks = texts(dataset.findings, "note"), texts(dataset.findings, "warning")
    header, rows = ["property", "value"], _rows(dataset, summary)
    if fmt == "json":
        click.echo(to_json(summary), nl=False)
    elif fmt == "csv":
        show(Table(dataset.name, header, rows, *remarks), fmt)
    else:
        roles = Table("Columns", _ROLE_HEADER, _role_rows(dataset), *remarks)
        click.echo(render_all([Table(dataset.name, header, rows), roles], fmt), nl=False)


def _describe_columns(spec: DataSpec) -> None:
    """Show the columns of data that has no target yet, so that the user can name them in options."""
    from milrun.core.errors import UserError
    from milrun.core.findings import texts
    from milrun.core.workspace import Workspace
    from milrun.data.loading import read_unlabelled
    from milrun.report.render.formats import show
    from milrun.report.render.table import Table

    with suppress(UserError):
        dataset = read_unlabelled(spec, Workspace())
        remarks = texts(dataset.findings, "note"), texts(dataset.findings, "warning")
        show(Table(f"Columns of {dataset.name}", _ROLE_HEADER, _role_rows(dataset), *remarks), "text")


def _describe_model(path: Path, fmt: str) -> None:
    from milrun.report.card import print_card
    from milrun.store.saved_model import blaming, read_model

    saved = read_model(path)
    with blaming(path):
        print_card(saved.card, saved.schema, path.name, fmt)


def _rows(dataset: Dataset, summary: dict[str, Any]) -> list[tuple[str, str]]:
    noun = f"{len(dataset.target_names)} targets" if dataset.target_names else dataset.target.noun
    rows = [("read as", summary["format"]), ("to predict", noun)]
    rows += [(f"{role.replace('_', ' ')} column", str(name)) for role, name in summary["columns"].items()]
    counts = ("bags", "pooled_from", "instances", "groups")
    rows += [(key.replace("_", " "), str(summary[key])) for key in counts if summary[key]]
    rows += [("features", _counted(summary["feature_names"])), *_target_rows(dataset, summary)]
    rows += [
        ("bag sizes", "{min} to {max}, median {median:g}, mean {mean:.1f}".format(**summary["bag_sizes"])),
        ("constant features", _counted(summary["constant_features"])),
        ("duplicate bags", _sets(summary["duplicate_bags"]) or "none"),
    ]
    extras = [("positions", summary["coords"]), ("own labels", summary["instance_labels"])]
    occasional = {
        "duplicates whose labels differ": _sets(summary["conflicting_duplicates"]),
        "covariates": ", ".join(f"{name} ({kind})" for name, kind in summary["covariates"].items()),
        "unused columns": summary["unused_columns"] and _counted(summary["unused_columns"]),
        "instances have": " and ".join(name for name, present in extras if present),
        "instances kept": " and ".join(summary["instance_filters"]),
        "matrix": summary["matrix"],
        "compensation": summary["declared"].get("compensation"),
        "transform": summary["transform"],
        "neighbours": summary["neighbours"],
        "encoder": summary["declared"].get("encoder"),
        "empty cells": summary["empty_cells"],
    }
    rows += [(name, str(value)) for name, value in occasional.items() if value]
    return [*rows, ("fingerprint", summary["fingerprint"][:16])]


def _target_rows(dataset: Dataset, summary: dict[str, Any]) -> list[tuple[str, str]]:
    def share(count: int) -> str:
        return f"{count} ({count / summary['bags']:.1%})"

    each = {name: dataset.for_target(name) for name in dataset.target_names}
    rows = [(f"target {name}", one.target.describe(one.classes)) for name, one in each.items()]
    rows += [(key, _SPREAD.format(**summary[key])) for key in ("labels", "times") if key in summary]
    rows += [(key, share(summary[key])) for key in ("events", "censored") if key in summary]
    return rows + [
        (f"class {label}", share(count) + (", positive" if label == summary["positive"] else ""))
        for label, count in summary["classes"].items()
    ]


def _role_rows(dataset: Dataset) -> list[tuple[str, str, str]]:
    """List together the columns that have one role for one reason, on several lines if need be."""
    from milrun.data.read.reading import listed

    names = defaultdict(list)
    for column in sorted(dataset.schema.column_roles, key=lambda column: column.role == "ignored"):
        names[column.role, column.reason].append(column.name)
    rows = []
    for (role, reason), columns in names.items():
        step = _COLUMNS_IN_A_ROW if len(columns) <= _MOST_COLUMNS_NAMED else len(columns)
        first, *rest = (
            listed(columns[k : k + step], _COLUMNS_IN_A_ROW) for k in range(0, len(columns), step)
        )
        rows += [(role.replace("_", " "), reason, first), *(("", "", line) for line in rest)]
    return rows


def _counted(names: list[str]) -> str:
    from milrun.data.read.reading import listed

    return f"{len(names)}: {listed(names)}" if names else "none"


def _sets(sets: list[list[str]]) -> str:
    from milrun.data.read.reading import listed

    return listed((f"({listed(ids, 4)})" for ids in sets), 4)
