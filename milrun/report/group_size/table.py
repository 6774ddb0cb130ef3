"""A sweep's error against group size, as a table or a plot."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from milrun.core.errors import UserError, suggest
from milrun.report.group_size.errors import BASELINES, Curve, curves_of, error_text, group_datasets
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.wording import joined, leaks_of
from milrun.store.records import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def group_table(sweep: Sweep, dataset: str, title: str | None = None) -> Table:
    """Tabulate the numbers that `draw_groups` plots. The table's notes serve as the figure's caption."""
    curves = _curves(sweep, dataset)
    header = ["method", "size", "error", "standard_error", "groups", "errors", "exact"]
    rows: list[list[Cell]] = [
        [
            *(curve.method, size, _fraction(point.error), _fraction(point.standard_error)),
            *(_count(point.groups), _count(point.errors), point.exact),
            *map(_fraction, point.interval or (None, None)),
        ]
        for curve in curves
        for size, point in curve.points.items()
    ]
    if all(point.exact for curve in curves for point in curve.points.values()):
        rows = [row[: len(header)] for row in rows]
    else:
        header += ["sampled_low", "sampled_high"]
    warnings = [*sweep.warnings, *_leaks(curves)]
    return Table(title or f"Error against group size: {dataset}", header, rows, _notes(curves), warnings)


def draw_groups(sweep: Sweep, dataset: str, title: str | None = None) -> Figure:
    from milrun.report.group_size.plot import plot_curves

    curves = _curves(sweep, dataset)
    return plot_curves(curves, title or f"Error against group size: {dataset}", _leaks(curves))


def group_dataset(sweep: Sweep) -> str:
    """Name the one data set that has errors by group size, or ask the user to pick one."""
    names = group_datasets(sweep) or [sweep.runs[0].data.name]
    if len(names) > 1:
        raise UserError(
            f"The sweep '{sweep.name}' has group sizes for {joined(names)}. Pick one with --dataset."
        )
    return names[0]


def _curves(sweep: Sweep, dataset: str) -> list[Curve]:
    if curves := curves_of(sweep, dataset):
        return list(curves.values())
    remedy = "They need gbc, naive-bayes or nearest-neighbour on plain samples, with cv: {folds: 10}."
    if known := group_datasets(sweep):
        remedy = suggest(dataset, known)
    raise UserError(f"The sweep '{sweep.name}' has no errors by group size for {dataset}. {remedy}")


def _leaks(curves: list[Curve]) -> list[str]:
    return leaks_of(curve.run for curve in curves)


def _fraction(value: float | None) -> Cell:
    return None if value is None else Shown(value, error_text(value))


def _count(value: int) -> Cell:
    digits = str(value)
    return Shown(value, f"{value:,}" if len(digits) <= 15 else f"{digits[0]}.{digits[1:3]}e{len(digits) - 1}")


def _notes(curves: list[Curve]) -> list[str]:
    points = [(size, point) for curve in curves for size, point in curve.points.items()]
    notes = [
        "A group is a subset of one class's test samples. The error is the mean over folds, with its "
        "standard error; within a fold, each class weighs as its share of the test samples. "
        "Groups and errors are summed over folds and classes."
    ]
    if any(curve.run.model in BASELINES for curve in curves):
        notes.append("A baseline sees one sample at a time, as in Samsudin & Bradley, unless it is pooled.")
    sizes = Counter(curves[0].run.data.labels).values()
    if any(curve.method == "gbc" for curve in curves) and max(sizes) > 1.5 * min(sizes):
        notes.append(
            "The classes differ in size, and gbc's F-test favours small, widely spread ones. "
            "Compare it with pooled naive-bayes, or with params: {statistic: mean}."
        )
    if all(point.exact for _, point in points):
        notes.append("Every subset was counted.")
    else:
        notes.append(
            "Every subset was counted, except in the figures marked as sampled (not exact). For those, "
            "sampled_low and sampled_high are a 95% interval for what a full count would give."
        )
    if short := [size for size, point in points if not point.complete]:
        notes.append(
            f"From size {min(short)}, a class with too few samples in a fold is left out of that fold."
        )
    splits = list(dict.fromkeys(curve.run.validation for curve in curves))
    for number, split in enumerate(splits, 1):
        parts = [
            "a fixed test set" if split.kind == "test-set" else f"{split.folds} folds",
            *([f"{split.repeats} repeats"] if split.repeats > 1 else []),
            *([f"seed {split.seed}"] if split.seed is not None else []),
        ]
        notes.append(f"Splits{f' {number}' if len(splits) > 1 else ''}: {', '.join(parts)}.")
    return notes
