"""The columns that say which run a row is of, and the joining of columns into a table."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from milrun.report.options import Options
from milrun.report.render.table import Value
from milrun.report.wording import run_values, settings_text, splits_text, varied_settings
from milrun.store.records import Run

Columns = dict[str, Value]

# A parameter of one of these names has a prefix in every table, so that tables can be joined on it.
_ALWAYS_TAKEN = (
    "dataset", "model", "tuned", "cv", "correct", "total", "accuracy", "accuracy_low", "accuracy_high",
    "baseline_accuracy", "balanced_accuracy", "auc", "f1", "fold_mean", "fold_sd", "bags", "repeats",
    "classes", "confusion", "fit_seconds", "predict_seconds", "place", "test", "p_value", "p_holm",
    "optimistic", "one_class", "leaks", "chosen", "repeat", "fold", "bag", "label", "predicted", "score",
)  # fmt: skip


def setting_columns(runs: Sequence[Run], options: Options, taken: Collection[str]) -> list[Columns]:
    """The same columns for each run. `taken` names the table's other columns."""
    points = [run_values(run) for run in runs]
    headings = {
        name: f"param_{name}" if name in taken or name in _ALWAYS_TAKEN else name
        for name in header_of([{"distance": None}, *points])
    }
    return [
        {
            "dataset": run.data.name,
            "model": options.names.get(run.model, run.model),
            **{heading: as_cell(point.get(name)) for name, heading in headings.items()},
            "tuned": run.tuned,
            "cv": splits_text(run.validation),
        }
        for run, point in zip(runs, points, strict=True)
    ]


def brief_columns(runs: Sequence[Run], options: Options) -> list[Columns]:
    """For people: one column of what tells a model's runs apart, in place of all the settings."""
    points = [run_values(run) | {"cv": splits_text(run.validation), "tuned": run.tuned} for run in runs]
    varied = {
        model: varied_settings([point for run, point in zip(runs, points, strict=True) if run.model == model])
        for model in {run.model for run in runs}
    }
    return [
        {
            "dataset": run.data.name,
            "model": options.name_of(run),
            "setting": settings_text(point, varied[run.model]),
        }
        for run, point in zip(runs, points, strict=True)
    ]


def subgroup_heading(column: str, taken: Collection[str]) -> str:
    return f"by_{column}" if column in taken else column


def header_of(rows: Iterable[Collection[str]]) -> list[str]:
    """Every name that any row has, in order of first appearance."""
    return list(dict.fromkeys(name for row in rows for name in row))


def as_cell(value: Any) -> Value:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
