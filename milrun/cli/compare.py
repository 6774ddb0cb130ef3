from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from milrun.cli.options import data_options, format_option, spec_from
from milrun.cli.running import cluster_at, dry_run_option, jobs_option, refuse_failures, scheduler_option
from milrun.core.progress import note

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("compare")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--models",
    multiple=True,
    metavar="A,B",
    help="Names from `milrun list`, or package.module:Class.  [default: citation-knn, mind, set-kernel, "
    "migraph, bag-summary, auto; for plain samples gbc, naive-bayes, nearest-neighbour]",
)
@click.option("--folds", type=click.IntRange(2), default=10, show_default=True, help="Folds in each repeat.")
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, show_default=True, help="Reshufflings.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the folds.")
@click.option("--leave-one-out", is_flag=True, help="Test one bag, or one group, at a time.")
@click.option("--folds-from", type=_FILE, help="Take the folds from a table like `milrun folds` writes.")
@click.option("--test", metavar="DATA", help="Train on all of DATA, and test on these bags.")
@click.option("--name", help="What to store the comparison as.  [default: compare- and the data's name]")
@format_option
@jobs_option
@scheduler_option
@dry_run_option
@data_options
def command(data: tuple[str, ...], fmt: str, jobs: int, scheduler: str | None, **options: Any) -> None:
    """Find which model is better on your data, and whether that is noise.

    Every model is tuned inside each training fold and tested on the same folds. The config that ran is
    saved under configs/, to be edited and run with `milrun sweep`.

    \b
    Examples:
      milrun compare mydata.csv
      milrun compare slides.csv --bag slide --label diagnosis --group patient
      milrun compare musk1 musk2 --models citation-knn,auto --repeats 10
    """
    from milrun.cli.preview import preview
    from milrun.cli.sweep_reports import render_comparison, write_sweep_page
    from milrun.core.workspace import Workspace, write_atomically
    from milrun.experiments.config.parsing import parse_config
    from milrun.experiments.execution.runner import run_plan
    from milrun.experiments.plan import make_plan
    from milrun.report.render.formats import show
    from milrun.store.results import read_sweep

    workspace = Workspace()
    path, text = _comparison(data, options).config(workspace)
    plan = make_plan(parse_config(text, path), workspace)
    if options["dry_run"]:
        show(preview(plan, workspace, jobs), fmt)
        return
    with cluster_at(scheduler) as cluster:
        write_atomically(path, text)
        tally = run_plan(plan, workspace, jobs, cluster)
    if tally.computed or tally.reused:
        sweep = read_sweep(workspace, plan.config.name)
        click.echo(render_comparison(sweep, fmt), nl=False)
        note(f"\nThe full report is {write_sweep_page(workspace, sweep)}")
    note(f"The config is saved; edit it and rerun with: milrun sweep {shlex.quote(path.as_posix())}")
    refuse_failures(tally)


def _comparison(paths: tuple[str, ...], options: dict[str, Any]) -> Any:
    from milrun.core.workspace import Workspace
    from milrun.data.catalogue.entries import CATALOGUE
    from milrun.data.loading import read_dataset
    from milrun.experiments.config.comparison import BAG_MODELS, SAMPLE_MODELS, Comparison
    from milrun.experiments.config.parsing import CrossValidation, model_name
    from milrun.experiments.plan import split
    from milrun.methods.external import search_in

    _refuse_mixed_splits(len(paths))
    search_in(Path())
    models = [model_name(name) for names in options["models"] for name in names.split(",") if name.strip()]
    specs, plain = [spec_from(path, options) for path in dict.fromkeys(paths)], True
    cv = CrossValidation(file=options["folds_from"])
    if options["test"]:
        cv = CrossValidation(test=replace(specs[0], path=options["test"]))
    elif not (options["leave_one_out"] or options["folds_from"]):
        cv = CrossValidation(options["folds"], options["repeats"], options["seed"])
    for position, spec in enumerate(specs):
        # Tried here first, so that a mistake is not blamed on a config that the user has never seen.
        dataset = read_dataset(spec, Workspace())
        split(dataset, cv, Workspace())
        plain &= dataset.plain_samples
        if spec.path not in CATALOGUE:
            specs[position] = replace(spec, positive=dataset.positive)
    chosen = list(dict.fromkeys(models)) or (SAMPLE_MODELS if plain else BAG_MODELS)
    return Comparison(specs, chosen, cv, options["impute"], options["name"])


def _refuse_mixed_splits(n_datasets: int) -> None:
    source = click.get_current_context().get_parameter_source
    fixed, shuffled = (
        [f"--{name.replace('_', '-')}" for name in names if source(name) is not ParameterSource.DEFAULT]
        for names in (("leave_one_out", "folds_from", "test"), ("folds", "repeats", "seed"))
    )
    if fixed and len(given := fixed + shuffled) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} ask for different splits. Give one of them.")
    if n_datasets > 1 and fixed and fixed != ["--leave-one-out"]:
        raise click.UsageError(f"{fixed[0]} belongs to one data set. For several, write a config.")
