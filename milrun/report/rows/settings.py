"""The columns that say which run a row is of, and the joining of columns into a table."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from milrun.report.options import Options
from milrun.report.render.table import HeadedRow, Value
from milrun.report.wording import (
    notes_on,
    run_values,
    settings_text,
    splits_text,
    target_name,
    varied_settings,
)
from milrun.store.records import Run, Sweep

# A parameter of one of these names has a prefix in every table, so that tables can be joined on it.
_ALWAYS_TAKEN = (
    "dataset", "model", "tuned", "cv", "correct", "total", "accuracy", "accuracy_low", "accuracy_high",
    "baseline_accuracy", "balanced_accuracy", "auc", "f1", "fold_mean", "fold_sd", "bags", "repeats",
    "classes", "confusion", "fit_seconds", "predict_seconds", "place", "test", "p_value", "p_holm",
    "optimistic", "one_class", "leaks", "chosen", "repeat", "fold", "bag", "label", "predicted", "score",
)  # fmt: skip


def setting_columns(sweep: Sweep, options: Options, taken: Collection[str]) -> list[HeadedRow]:
    """Give each run's data set, model and settings in the same columns. `taken` names the table's others."""
    runs = sweep.runs
    points = [run_values(run) for run in runs]
    headings = {
        name: f"param_{name}" if name in taken or name in _ALWAYS_TAKEN else name
        for name in header_of([{"distance": None}, *points])
    }
    return [
        {
            "dataset": notes_on(sweep, run.data).source or run.data.name,
            "model": options.names.get(run.model, run.model),
            **{heading: as_cell(point.get(name)) for name, heading in headings.items()},
            "tuned": run.tuned,
            "cv": splits_text(run.validation),
        }
        for run, point in zip(runs, points, strict=True)
    ]


def brief_columns(sweep: Sweep, options: Options) -> list[HeadedRow]:
    """Give each run's data set and model, and one column of the settings that tell its model's runs apart."""
    runs = sweep.runs
    points = [run_values(run) | {"cv": splits_text(run.validation), "tuned": run.tuned} for run in runs]
    varied = {
        model: varied_settings([point for run, point in zip(runs, points, strict=True) if run.model == model])
        for model in {run.model for run in runs}
    }
    return [
        {
            "dataset": notes_on(sweep, run.data).source or run.data.name,
            "model": options.name_of(run),
            "setting": settings_text(point, varied[run.model]),
        }
        for run, point in zip(runs, points, strict=True)
    ]


def study_columns(sweep: Sweep, run: Run) -> HeadedRow:
    """Give a run's target, and in a study of covariates its inputs."""
    about = notes_on(sweep, run.data)
    columns: HeadedRow = {"target": target_name(run.data, about)}
    return columns | {"inputs": run.inputs} if about.covariates else columns


def subgroup_heading(column: str, taken: Collection[str]) -> str:
    return f"by_{column}" if column in taken else column


def header_of(rows: Iterable[Collection[str]]) -> list[str]:
    """List every name that any row has, in order of first appearance."""
    return list(dict.fromkeys(name for row in rows for name in row))


def as_cell(value: Any) -> Value:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
