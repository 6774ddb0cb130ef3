"""A row for each prediction of each run."""

from collections.abc import Iterator

import numpy as np

from milrun.core.outputs import Output
from milrun.core.targets import Target
from milrun.report.bag_columns import column_cells
from milrun.report.comparison.subgroups import column_and_rule
from milrun.report.options import AS_STORED, Options
from milrun.report.render.table import Cell, HeadedRow, Table
from milrun.report.rows.settings import (
    brief_columns,
    header_of,
    setting_columns,
    study_columns,
    subgroup_heading,
)
from milrun.report.wording import choices, notes_on, target_name
from milrun.store.arrays import target_of
from milrun.store.records import Run, Sweep


def prediction_rows(sweep: Sweep, options: Options = AS_STORED, *, brief: bool = False) -> Table:
    """Tabulate a sweep's predictions. `brief` is for people, and leaves out columns that say nothing new."""
    targets = [target_of(run.data) for run in sweep.runs]
    names = _names(sweep.runs, targets, brief)
    studies = [study_columns(sweep, run) for run in sweep.runs]
    last = [
        name for name in header_of(studies) if not brief or len({study.get(name) for study in studies}) > 1
    ]
    if any(fold.probabilities for run in sweep.runs for fold in run.folds):
        last += _probability_names(sweep.runs[0].data.classes).values()
    settings = brief_columns(sweep, options) if brief else setting_columns(sweep, options, [*names, *last])
    rows: list[list[Cell]] = []
    by = []
    for run, target, setting, study in zip(sweep.runs, targets, settings, studies, strict=True):
        about, cells = notes_on(sweep, run.data), []
        if options.by:
            column, _ = column_and_rule(about, options.by)
            by = [subgroup_heading(column, [*setting, *names, *last])]
            cells = [column_cells(about, run.validation, column)]
        for bag, columns in _predictions(run, target):
            subgroup = (values[bag] for values in cells)
            rows.append(
                [*setting.values(), *map(columns.get, names), *subgroup, *map((columns | study).get, last)]
            )
    title = f"Predictions of {sweep.name}" if options.title is None else options.title
    directions = dict.fromkeys(
        f"For {target_name(run.data, notes_on(sweep, run.data))}, the score rises with "
        f"{target.rises_with(run.data.classes)}."
        for run, target in zip(sweep.runs, targets, strict=True)
    )
    return Table(title, [*settings[0], *names, *by, *last], rows, list(directions))


def _names(runs: list[Run], targets: list[Target], brief: bool) -> list[str]:
    roles = header_of(target.roles for target in targets)
    names = ["repeat", "fold", "bag", *(["label", "predicted"] if "label" in roles else []), "score"]
    if not brief and any(run.tuned for run in runs):
        names.append("chosen")
    if not brief or any(run.data.groups for run in runs):
        names.append("group")
    names += [role for role in roles if role != "label"]
    if "event" in roles:
        names.append("median_risk")
    each_class = header_of(run.data.classes for run in runs if not brief or len(run.data.classes) > 2)
    return [*names, *(f"score_{name}" for name in each_class)]


def _probability_names(classes: list[str]) -> dict[int, str]:
    """Name the column of each class's calibrated probability, as `predict` does."""
    if len(classes) == 2:
        return {1: "probability"}
    return {code: f"probability_{name}" for code, name in enumerate(classes)}


def _predictions(run: Run, target: Target) -> Iterator[tuple[int, HeadedRow]]:
    """Yield each tested bag's position, with the columns of its prediction."""
    data, words, truth = run.data, choices(run), target.columns(run.data.classes)
    for fold in run.folds:
        scores = Output(np.array(fold.predicted), np.array(fold.scores)).score.tolist()
        of_fold: HeadedRow = {"repeat": fold.repeat, "fold": fold.fold, "median_risk": fold.median_risk}
        of_fold["chosen"] = None if fold.chosen is None else words[fold.chosen]
        for position, (bag, predicted) in enumerate(zip(fold.bags, fold.predicted, strict=True)):
            columns = of_fold | {role: cells[bag] for role, cells in truth.items()}
            columns |= {
                "bag": data.ids[bag],
                "group": data.groups and data.groups[bag],
                "score": scores[position],
            }
            if "label" in truth:
                columns["predicted"] = data.classes[predicted] if data.classes else predicted
            columns |= {
                f"score_{name}": x for name, x in zip(data.classes, fold.scores[position], strict=False)
            }
            if fold.probabilities:
                chances = fold.probabilities[position]
                columns |= {name: chances[code] for code, name in _probability_names(data.classes).items()}
            yield bag, columns
