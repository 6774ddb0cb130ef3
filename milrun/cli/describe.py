from typing import Any

import click

from milrun.cli.options import data_options, format_option, spec_from
from milrun.core.tasks import TASK_NOUNS


@click.command("describe")
@click.argument("data")
@data_options
@format_option
def command(data: str, fmt: str, **options: Any) -> None:
    """Show what is read from DATA, and what could mislead a model.

    DATA is a catalogue name, a file, a folder with one file per bag, or a saved model.

    \b
    Examples:
      milrun describe musk1
      milrun describe conformers.csv --bag molecule --label active
      milrun describe headless.csv --label 1 --bag 2
      milrun describe slides/ --labels diagnoses.csv --format json
      milrun describe tumour.milrun
    """
    if data.lower().endswith(".milrun"):
        from milrun.cli.model_card import show_card

        show_card(data, fmt)
        return
    from milrun.core.resources import core_count
    from milrun.core.workspace import Workspace
    from milrun.data.audit import audit
    from milrun.data.loading import read_dataset
    from milrun.data.summary import summarise
    from milrun.report.render.formats import Table, show, to_json

    spec = spec_from(data, options)
    dataset = read_dataset(spec, Workspace(), core_count(-1))
    warnings = [*dataset.warnings, *audit(dataset, spec)]
    summary = summarise(dataset) | {"warnings": warnings}
    if fmt == "json":
        click.echo(to_json(summary), nl=False)
        return
    notes = [note for note in dict.fromkeys([*dataset.notes, *dataset.skipped]) if note not in warnings]
    show(Table(dataset.name, ["property", "value"], _rows(summary), notes, warnings), fmt)


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("read as", summary["format"]), ("to predict", TASK_NOUNS[summary["task"]])]
    rows += [(f"{role.replace('_', ' ')} column", str(name)) for role, name in summary["columns"].items()]
    counts = ("bags", "pooled_from", "instances", "groups")
    rows += [(key.replace("_", " "), str(summary[key])) for key in counts if summary[key]]
    rows += [("features", _counted(summary["feature_names"])), *_target_rows(summary)]
    rows += [
        ("bag sizes", "{min} to {max}, median {median:g}, mean {mean:.1f}".format(**summary["bag_sizes"])),
        ("constant features", _counted(summary["constant_features"])),
        ("duplicate bags", _sets(summary["duplicate_bags"]) or "none"),
    ]
    extras = [("positions", summary["coords"]), ("own labels", summary["instance_labels"])]
    occasional = {
        "duplicates whose labels differ": _sets(summary["conflicting_duplicates"]),
        "unused columns": summary["unused_columns"] and _counted(summary["unused_columns"]),
        "instances have": " and ".join(name for name, present in extras if present),
        "empty cells": summary["empty_cells"],
    }
    rows += [(name, str(value)) for name, value in occasional.items() if value]
    return [*rows, ("fingerprint", summary["fingerprint"][:16])]


def _target_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    def share(count: int) -> str:
        return f"{count} ({count / summary['bags']:.1%})"

    spread = "{min:g} to {max:g}, median {median:g}, mean {mean:g}"
    if summary["task"] == "number":
        return [("labels", spread.format(**summary["labels"]))]
    if summary["task"] == "survival":
        counts = [(key, share(summary[key])) for key in ("events", "censored")]
        return [("times", spread.format(**summary["times"])), *counts]
    return [
        (f"class {label}", share(count) + (", positive" if label == summary["positive"] else ""))
        for label, count in summary["classes"].items()
    ]


def _counted(names: list[str]) -> str:
    from milrun.data.tables.instances import listed

    return f"{len(names)}: {listed(names)}" if names else "none"


def _sets(sets: list[list[str]]) -> str:
    from milrun.data.tables.instances import listed

    return listed((f"({listed(ids, 4)})" for ids in sets), 4)
