import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from milrun.cli.options import data_options, format_option, read_with_notes, spec_from
from milrun.cli.running import jobs_option
from milrun.core.progress import note


@click.command("predict")
@click.argument("new")
@click.option("--train", required=True, metavar="DATA", help="The labelled bags to learn from.")
@click.option(
    "--model", default="auto", show_default=True, help="From `milrun list`, or package.module:Class."
)
@click.option("--param", "params", multiple=True, metavar="KEY=VALUE", help="A setting: `milrun list MODEL`.")
@click.option("--distance", help="Short for --param distance=...")
@click.option("--scaling", help="Short for --param scaling=...")
@click.option(
    "--tune", is_flag=True, help="Choose the other settings by cross-validation on the training bags."
)
@click.option("--explain", is_flag=True, help="Show the bags and rows behind each prediction.")
@format_option
@jobs_option
@data_options
def command(new: str, train: str, model: str, explain: bool, fmt: str, jobs: int, **options: Any) -> None:
    """Label new bags.

    NEW has the training data's features, in any order if they have names, and needs no labels. The options
    that name columns apply to both files.

    \b
    Examples:
      milrun predict new.csv --train mydata.csv --format csv > predictions.csv
      milrun predict new.csv --train musk1 --model citation-knn --param references=3 --explain
      milrun predict slides.csv --train cells.csv --model gbc --bag slide --label type
    """
    from milrun.core.cache import Cache
    from milrun.core.workspace import Workspace
    from milrun.experiments.config.parsing import model_name
    from milrun.experiments.prediction import candidate_methods, parse_params, predict
    from milrun.methods.external import search_in
    from milrun.methods.settings import settings_of
    from milrun.report.explanation import explained, verdict_table
    from milrun.report.render.formats import show
    from milrun.store.records import in_use

    search_in(Path())
    workspace, model = Workspace(), model_name(model)
    flags = {name: options[name] for name in ("distance", "scaling", "impute")}
    methods = candidate_methods(model, parse_params(model, options["params"], flags), options["tune"])
    spec = spec_from(train, options | {"impute": methods[0].impute})
    training = read_with_notes(spec, may_lack_bags=True)
    queries = read_with_notes(replace(spec, path=new, labels=None), training)
    with redirect_stdout(sys.stderr):  # A user's model may print.
        method, prediction = predict(methods, training, queries, explain, Cache(workspace.cache), jobs)
    used = in_use(settings_of(method), method.switched_off)
    settings = ", ".join(f"{name}={value}" for name, value in used.items() if value is not None)
    how = f", chosen from {len(methods)} settings" if len(methods) > 1 else ""
    note(f"Trained {model} on {len(training.ids):,} bags ({settings}{how}).")
    if explain:
        text, remarks = explained(prediction, training, queries, fmt)
        click.echo(text, nl=False)
        for remark in remarks:
            note(remark)
    else:
        show(verdict_table(prediction, training, queries), fmt)
