"""What a sweep would do, without doing it. Of a cohort on disk, only the headers are read."""

from milrun.core.errors import UserError
from milrun.core.findings import texts
from milrun.core.resources import Resources, format_bytes, memory_budget
from milrun.experiments.data_notes import findings_by_subject
from milrun.experiments.estimates import format_duration, memory_needed
from milrun.experiments.limits import by_model, require_possible
from milrun.experiments.plan import Plan
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.trials import estimated_seconds, scan_seconds
from milrun.report.render.table import Cell, Shown, Table
from milrun.store.envelope import DamagedResult
from milrun.store.runs import read_run

_HEADER = ["data set", "model", "tasks", "settings", "splits", "stored", "to run", "time", "memory"]
_STARTING_SECONDS = 3  # For imports, workers and the report.


def preview(plan: Plan, resources: Resources, *, on_cluster: bool) -> Table:
    """Give a row for each model on each data set, with the totals and the data's findings beneath."""
    rows: list[list[Cell]] = []
    warnings: list[str] = []
    untimed: dict[str, None] = {}
    scanned = [problem for problem in plan.problems if problem.is_scanned]
    total, pending, memory = 0, 0, 0
    seconds = _STARTING_SECONDS + sum(map(scan_seconds, plan.problems)) / resources.cores
    for runs in by_model(plan.runs):
        problem, model, todo = runs[0].problem, runs[0].model, runs
        if problem in scanned:
            runs = list({run.key: run for run in runs}.values())
            todo = [run for run in runs if not _is_stored(run, warnings)]
        counts = [len(runs), sum(len(run.methods) for run in runs), len(problem.splits.folds)]
        stored = len(runs) - len(todo) if problem in scanned else Shown(None, "unknown")
        rows.append([problem.name, model, *counts, stored, len(todo), None, None])
        total, pending = total + len(runs), pending + len(todo)
        if not todo:
            continue
        needed = memory_needed(problem.bags, [method for run in todo for method in run.methods])
        memory, estimate = max(memory, needed), _estimate(todo, resources, on_cluster, warnings)
        time = Shown(None, "unknown") if estimate is None else Shown(estimate, format_duration(estimate))
        rows[-1][-2:] = [time, Shown(needed, format_bytes(needed))]
        if estimate is None:
            untimed[model] = None
        else:
            seconds += estimate / min(resources.cores, len(problem.splits.folds) + runs[0].row.permutations)

    notes = [f"{total} tasks: {total - pending} already stored, {pending} to run."]
    if len(scanned) < len(plan.problems):
        notes.append(
            "Only the bags' headers were read, so stored runs and the audit's warnings are not known."
        )
    if pending:
        without = f", not counting {', '.join(untimed)}" if untimed else ""
        notes += [
            f"Estimated time: {format_duration(seconds)} with --jobs {resources.cores}{without}. The table's "
            "times are for one core. They are scaled up from small trials, so allow a factor of three or so.",
            f"Estimated memory: {format_bytes(memory)} a process, "
            f"of a budget of {format_bytes(memory_budget())}.",
        ]
    for subject, findings in findings_by_subject(plan.notes_on_data(audited=scanned)).items():
        notes += [f"{subject}: {text}" for text in texts(findings, "note")]
        warnings += [f"{subject}: {text}" for text in texts(findings, "warning")]
    warnings += texts(plan.left_out, "warning")
    warnings += [leak for problem in scanned for leak in problem.leaks]
    warnings += [leak for run in plan.runs for leak in run.leaks]
    return Table(f"Dry run of {plan.config.name}", _HEADER, rows, notes, list(dict.fromkeys(warnings)))


def _estimate(
    runs: list[PlannedRun], resources: Resources, on_cluster: bool, warnings: list[str]
) -> float | None:
    try:
        require_possible(runs, resources, on_cluster=on_cluster)
    except UserError as refusal:
        warnings.append(f"This would be refused: {refusal}")
        return None
    return estimated_seconds(runs)


def _is_stored(run: PlannedRun, warnings: list[str]) -> bool:
    try:
        return run.workspace is not None and read_run(run.workspace, run.key) is not None
    except DamagedResult as damaged:
        warnings.append(f"{damaged} The sweep would set it aside and make it again.")
        return False
