from __future__ import annotations

from typing import TYPE_CHECKING

import click

from milrun.cli.options import format_option

if TYPE_CHECKING:
    from milrun.report.render.formats import Table

_KINDS = ("datasets", "models", "metrics", "distances", "scalings", "configs", "sweeps")
_DISTANCES = {
    "min-hausdorff": "The closest pair of instances",
    "directed-hausdorff": "The first bag's instance that is farthest from the second bag",
    "max-hausdorff": "The larger of the two directed distances",
    "ranked-hausdorff": "The rank-th smallest distance to the other bag, in the larger direction",
    "mean-min": "The mean distance to the other bag, averaged over both directions",
}
_SCALINGS = {
    "none": "The values as they are",
    "range": "Divided by max - min",
    "padded-range": "Divided by |1.05 max - 0.95 min|",
    "standard": "Divided by the standard deviation",
}


@click.command("list")
@click.argument("what", required=False)
@format_option
def command(what: str | None, fmt: str) -> None:
    """Show the data sets, models, configs and stored sweeps.

    WHAT is datasets, models, metrics, distances, scalings, configs or sweeps; or a model, for its settings.

    \b
    Examples:
      milrun list
      milrun list citation-knn
    """
    from milrun.core.errors import UserError, suggest
    from milrun.methods.registry import METHODS
    from milrun.report.render.formats import Table, render_all, show

    if what in METHODS:
        show(_settings(what), fmt)
        return
    if what is not None and what not in _KINDS:
        raise UserError(f"There is no list of '{what}'. {suggest(what, [*_KINDS, *METHODS])}")
    found = {kind: _names(kind) for kind in ([what] if what else _KINDS)}
    if fmt in ("csv", "json"):
        rows = [[kind, *item] for kind, names in found.items() for item in names.items()]
        show(Table("Available", ["kind", "name", "description"], rows), fmt)
    else:
        tables = [
            Table("", [kind, ""], list(names.items())) for kind, names in found.items() if names or what
        ]
        click.echo(render_all(tables, fmt), nl=False)


def _names(kind: str) -> dict[str, str]:
    from milrun.core.workspace import Workspace
    from milrun.data.catalogue.entries import CATALOGUE
    from milrun.data.read.text import read_text
    from milrun.experiments.config.parsing import shipped_configs
    from milrun.methods.registry import METHODS
    from milrun.store.manifests import sweep_names

    if kind == "metrics":
        from milrun.core.metrics import METRICS

        return {name: metric.summary for name, metric in METRICS.items()}
    if kind == "configs":
        saved = {path.stem: str(path) for path in sorted(Workspace().configs.glob("*.yaml"))}
        heads = {
            name: read_text(path).splitlines()[0].lstrip("# ") for name, path in shipped_configs().items()
        }
        return heads | {name: path for name, path in saved.items() if name not in heads}
    return {
        "datasets": {name: entry.summary for name, entry in CATALOGUE.items()},
        "models": {name: entry.summary for name, entry in METHODS.items()},
        "distances": _DISTANCES,
        "scalings": _SCALINGS,
        "sweeps": {name: f"milrun report --sweep {name}" for name in sweep_names(Workspace())},
    }[kind]


def _settings(model: str) -> Table:
    import inspect

    from milrun.methods.settings import build_method, settings_of
    from milrun.report.render.formats import Table

    method = build_method(model, {})
    rows = [
        [name, "" if default is None else str(default), ", ".join(map(str, method.tuning_grid.get(name, [])))]
        for name, default in settings_of(method).items()
    ]
    paragraphs = (inspect.getdoc(method) or "").replace("\n    ", " ").splitlines()
    return Table(model, ["setting", "default", "tuned over"], rows, [line for line in paragraphs if line])
