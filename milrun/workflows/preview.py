"""What a sweep would do, without doing it. Of a cohort on disk, only the headers are read."""

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.findings import texts
from milrun.core.resources import Resources, format_bytes, memory_budget
from milrun.experiments.data_notes import findings_by_subject
from milrun.experiments.estimates import format_duration, memory_needed
from milrun.experiments.limits import by_model, require_possible
from milrun.experiments.plan import Plan
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.trials import scan_seconds, seconds_range
from milrun.report.render.formats import Cell, Shown, Table
from milrun.store.envelope import DamagedResult
from milrun.store.runs import read_run

_HEADER = ["data set", "model", "tasks", "settings", "splits", "stored", "to run", "time", "memory"]
_STARTING_SECONDS = np.array([0, 10])  # For imports, workers and the report.


def preview(plan: Plan, resources: Resources, *, on_cluster: bool) -> Table:
    rows: list[list[Cell]] = []
    warnings: list[str] = []
    untimed: dict[str, None] = {}
    scanned = {problem: problem.is_scanned for problem in plan.problems}
    total, pending, memory = 0, 0, 0
    seconds = _STARTING_SECONDS + sum(map(scan_seconds, scanned)) / np.array([resources.cores, 1])
    for runs in by_model(plan.runs):
        problem, model = runs[0].problem, runs[0].model
        todo = runs
        if scanned[problem]:
            runs = list({run.key: run for run in runs}.values())
            todo = [run for run in runs if not _stored(run, warnings)]
        counts = [len(runs), sum(len(run.methods) for run in runs), len(problem.splits.folds)]
        stored = len(runs) - len(todo) if scanned[problem] else Shown(None, "unknown")
        rows.append([problem.name, model, *counts, stored, len(todo), None, None])
        total, pending = total + len(runs), pending + len(todo)
        if not todo:
            continue
        needed = memory_needed(problem.bags, [method for run in todo for method in run.methods])
        memory, own = max(memory, needed), None
        try:
            require_possible(todo, resources, on_cluster=on_cluster)
            own = seconds_range(todo)
        except UserError as refusal:
            warnings.append(f"This would be refused: {refusal}")
        rows[-1][-2:] = [_time(own), Shown(needed, format_bytes(needed))]
        if own is None:
            untimed[model] = None
        else:  # At worst, half of what more cores could gain is lost.
            seconds += own / np.array([resources.cores, (1 + min(resources.cores, counts[2])) / 2])
    notes = [f"{total} tasks: {total - pending} already stored, {pending} to run."]
    if not all(scanned.values()):
        notes.append(
            "Only the bags' headers were read, so stored runs and the audit's warnings are not known."
        )
    if pending:
        without = f", not counting {', '.join(untimed)}" if untimed else ""
        notes += [
            f"Estimated time: {_time(seconds).text} with --jobs {resources.cores}{without}. "
            "The table's times are for one core, scaled up from small trial fits.",
            f"Estimated memory: {format_bytes(memory)} a process, "
            f"of a budget of {format_bytes(memory_budget())}.",
        ]
    audited = [problem for problem in scanned if scanned[problem]]
    for subject, findings in findings_by_subject(plan.notes_on_data(audited)).items():
        notes += [f"{subject}: {text}" for text in texts(findings, "note")]
        warnings += [f"{subject}: {text}" for text in texts(findings, "warning")]
    warnings += [*texts(plan.left_out, "warning"), *(leak for problem in audited for leak in problem.leaks)]
    warnings += [leak for run in plan.runs for leak in run.leaks]
    return Table(f"Dry run of {plan.config.name}", _HEADER, rows, notes, list(dict.fromkeys(warnings)))


def _stored(run: PlannedRun, warnings: list[str]) -> bool:
    try:
        return run.workspace is not None and read_run(run.workspace, run.key) is not None
    except DamagedResult as damaged:
        warnings.append(f"{damaged} The sweep would set it aside and make it again.")
        return False


def _time(seconds: Floats | None) -> Shown:
    """Its value, for CSV and JSON, is the middle of the range on a logarithmic scale."""
    if seconds is None:
        return Shown(None, "unknown")
    least, most = map(format_duration, seconds)
    return Shown(float(np.sqrt(seconds.prod())), f"{least if seconds[0] >= 1 else '0 s'} to {most}")
