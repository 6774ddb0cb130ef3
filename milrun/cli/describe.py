from typing import Any

import click

from milrun.cli.options import data_options, format_option, spec_from


@click.command("describe")
@click.argument("data")
@data_options
@format_option
def command(data: str, fmt: str, **options: Any) -> None:
    """Show what is read from DATA, and how.

    DATA is a catalogue name, a file, or a folder with one file per bag.

    \b
    Examples:
      milrun describe musk1
      milrun describe conformers.csv --bag molecule --label active
      milrun describe headless.csv --label 1 --bag 2
      milrun describe slides/ --labels diagnoses.csv --format json
    """
    from milrun.core.workspace import Workspace
    from milrun.data.loading import read_dataset
    from milrun.data.summary import summarise
    from milrun.report.render.formats import Table, show, to_json

    summary = summarise(read_dataset(spec_from(data, options), Workspace()))
    if fmt == "json":
        click.echo(to_json(summary), nl=False)
        return
    warnings = []
    if summary["conflicting_duplicates"]:
        warnings.append(f"These identical bags differ in label: {_sets(summary['conflicting_duplicates'])}.")
    if summary["duplicate_bags"] and not summary["plain_samples"]:
        warnings.append("A duplicate of a test bag in training flatters a model. Remove it, or use --group.")
    show(Table(summary["name"], ["property", "value"], _rows(summary), summary["notes"], warnings), fmt)


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    from milrun.data.tables.instances import listed

    def counted(names: list[str]) -> str:
        return f"{len(names)}: {listed(names)}" if names else "none"

    rows = [("read as", summary["format"])]
    rows += [(f"{role} column", str(column)) for role, column in summary["columns"].items()]
    rows += [(key, str(summary[key])) for key in ("bags", "instances", "groups") if summary[key]]
    rows.append(("features", counted(summary["feature_names"])))
    for label, count in summary["classes"].items():
        positive = ", positive" if label == summary["positive"] else ""
        rows.append((f"class {label}", f"{count} ({count / summary['bags']:.1%}){positive}"))
    rows += [
        ("bag sizes", "{min} to {max}, median {median:g}, mean {mean:.1f}".format(**summary["bag_sizes"])),
        ("constant features", counted(summary["constant_features"])),
        ("duplicate bags", _sets(summary["duplicate_bags"]) or "none"),
    ]
    if summary["empty_cells"]:
        rows.append(("empty cells", str(summary["empty_cells"])))
    return [*rows, ("fingerprint", summary["fingerprint"][:16])]


def _sets(sets: list[list[str]]) -> str:
    from milrun.data.tables.instances import listed

    return listed((f"({listed(ids, 4)})" for ids in sets), 4)
