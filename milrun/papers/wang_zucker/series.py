"""Finding a table's runs in a sweep whose config a user may have edited."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from milrun.report.wording import counted, differing, joined, leaks_of, run_values, settings_text, splits_text
from milrun.store.records import Run, Sweep, in_use

_PAPER_NAMES = {"min-hausdorff": "minHD", "directed-hausdorff": "maxHD", "max-hausdorff": "maxHD"}
_PAPER_EXTRA_CITERS = 2


@dataclass(frozen=True)
class Series:
    """Untuned runs of one model that differ in one parameter only: a row of a table."""

    dataset: str
    values: dict[str, Any]  # The settings that they share.
    splits: str
    runs: dict[int, Run] = field(default_factory=dict, compare=False)

    @property
    def distance(self) -> str:
        return _PAPER_NAMES.get(self.values["distance"], self.values["distance"])


def series_of(sweep: Sweep, model: str, axis: str) -> list[Series]:
    """Return a model's series along one parameter, with those that have the paper's C = R + 2 first."""
    found: list[Series] = []
    for run in sweep.runs:
        if run.model != model or run.tuned:
            continue
        values = run_values(run)
        position = values.pop(axis)
        if "extra_citers" in values or values.get("citers") == position + _PAPER_EXTRA_CITERS:
            values["extra_citers"] = values.pop("citers") - position
        series = Series(run.data.name, values, splits_text(run.validation))
        if series not in found:
            found.append(series)
        found[found.index(series)].runs.setdefault(position, run)
    return sorted(found, key=lambda series: series.values.get("extra_citers") != _PAPER_EXTRA_CITERS)


def paper_series(found: list[Series], dataset: str, distance: str) -> Series | None:
    return next(
        (series for series in found if (series.dataset, series.distance) == (dataset, distance)), None
    )


def settings_notes(rows: Sequence[tuple[str, Series]]) -> list[str]:
    """State the stored settings: first those that all rows share, then those that differ."""
    if not rows:
        return []
    points = [{"cv": series.splits} | series.values for _, series in rows]
    varied = differing(points)
    switched_off = next(iter(rows[0][1].runs.values())).switched_off
    shared = settings_text(
        points[0], [name for name in in_use(points[0], switched_off) if name not in varied]
    )
    alike = defaultdict(list)
    for (name, _), point in zip(rows, points, strict=True):
        alike[settings_text(point, varied)].append(name)
    differences = [f"{joined(names, None)}: {text}." for text, names in alike.items() if text]
    return [f"Settings: {shared}." if shared else "Settings:", *differences]


def warnings_of(sweep: Sweep, shown: Iterable[Series]) -> list[str]:
    return [*sweep.warnings, *leaks_of(run for series in shown for run in series.runs.values())]


def gap_notes(sweep: Sweep, model: str, shown: Iterable[Series], unmeasured: bool) -> list[str]:
    """Tell of cells that the sweep has no run for, and of runs that the table has no cell for."""
    left_out = sum(run.model == model for run in sweep.runs) - sum(len(series.runs) for series in shown)
    notes = []
    if unmeasured:
        notes.append(
            f"A cell with no measured figure has no run in the sweep. Add its setting to the config if it is "
            f"not there, and run `milrun sweep {sweep.name}`."
        )
    if left_out:
        notes.append(
            f"Not shown: {counted(left_out, 'run')}. `milrun report --sweep {sweep.name}` has them all."
        )
    return notes
