"""A row for each prediction of each run."""

from collections.abc import Iterator

from milrun.report.comparison.cautions import all_warnings, data_notes
from milrun.report.comparison.ranking import rankings_of
from milrun.report.comparison.subgroups import column_values
from milrun.report.options import AS_STORED, Options
from milrun.report.render.table import Cell, Table
from milrun.report.rows.settings import Columns, brief_columns, header_of, setting_columns, subgroup_heading
from milrun.report.wording import choices
from milrun.store.records import DataInfo, FoldResult, Run, Sweep


def prediction_rows(sweep: Sweep, options: Options = AS_STORED, *, brief: bool = False) -> Table:
    """`brief` is for people, and leaves out the columns that would say nothing new."""
    names = _names(sweep.runs, brief)
    settings = brief_columns(sweep.runs, options) if brief else setting_columns(sweep.runs, options, names)
    by = [subgroup_heading(options.by, [*settings[0], *names])] if options.by else []
    rows: list[list[Cell]] = []
    for run, setting in zip(sweep.runs, settings, strict=True):
        subgroups = column_values(sweep, run.data, options.by) if options.by else None
        for bag, columns in _predictions(run):
            rows.append(
                [*setting.values(), *map(columns.get, names), *([subgroups[bag]] if subgroups else [])]
            )
    title = f"Predictions of {sweep.name}" if options.title is None else options.title
    warnings = all_warnings(sweep, rankings_of(sweep, options))
    return Table(title, [*settings[0], *names, *by], rows, data_notes(sweep), warnings)


def _names(runs: list[Run], brief: bool) -> list[str]:
    tasks = {run.data.task for run in runs}
    names = ["repeat", "fold", "bag"]
    if tasks != {"survival"}:
        names += ["label", "predicted"]
    names.append("score")
    if not brief and any(run.tuned for run in runs):
        names.append("chosen")
    if not brief or any(run.data.groups for run in runs):
        names.append("group")
    if "survival" in tasks:
        names += ["time", "event", "median_risk"]
    each_class = header_of(run.data.classes for run in runs if not brief or len(run.data.classes) > 2)
    return [*names, *(f"score_{name}" for name in each_class)]


def _predictions(run: Run) -> Iterator[tuple[int, Columns]]:
    data, words = run.data, choices(run)
    for fold in run.folds:
        chosen = None if fold.chosen is None else words[fold.chosen]
        for position, bag in enumerate(fold.bags):
            group = data.groups[bag] if data.groups else None
            place: Columns = {"repeat": fold.repeat, "fold": fold.fold, "bag": data.ids[bag], "group": group}
            yield bag, place | {"chosen": chosen} | _outcome(data, fold, position)


def _outcome(data: DataInfo, fold: FoldResult, position: int) -> Columns:
    bag, predicted, scores = fold.bags[position], fold.predicted[position], fold.scores[position]
    if data.values is None:
        return {
            "label": data.classes[data.labels[bag]],
            "predicted": data.classes[predicted],
            "score": scores[1 if len(data.classes) == 2 else predicted],
            **{f"score_{name}": score for name, score in zip(data.classes, scores, strict=True)},
        }
    if data.events is None:
        return {"label": data.values[bag], "predicted": predicted, "score": predicted}
    outcome: Columns = {"time": data.values[bag], "event": int(data.events[bag])}
    return outcome | {"score": predicted, "median_risk": fold.median_risk}
