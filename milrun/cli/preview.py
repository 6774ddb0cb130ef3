"""What a sweep would do, without doing it."""

from collections import defaultdict

from milrun.core.resources import format_bytes, memory_budget
from milrun.core.workspace import Workspace
from milrun.experiments.estimates import estimate
from milrun.experiments.plan import Plan, Problem, Task
from milrun.report.render.formats import Cell, Shown, Table
from milrun.store.envelope import DamagedResult
from milrun.store.results import read_run

_HEADER = ["data set", "model", "tasks", "settings", "splits", "stored", "to run", "time", "memory"]


def preview(plan: Plan, workspace: Workspace, n_jobs: int) -> Table:
    batches: dict[tuple[Problem, str], list[Task]] = defaultdict(list)
    for problem, task in plan.tasks:
        batches[problem, task.model].append(task)
    rows: list[list[Cell]] = []
    warnings: list[str] = []
    untimed: dict[str, None] = {}
    pending, seconds, memory = 0, 0.0, 0
    for (problem, model), tasks in batches.items():
        todo = [task for task in tasks if not _stored(workspace, task, warnings)]
        counts = [len(tasks), sum(len(task.candidates) for task in tasks), len(problem.splits.folds)]
        rows.append([problem.info.name, model, *counts, len(tasks) - len(todo), len(todo), None, None])
        if todo:
            cost = estimate(problem, todo)
            rows[-1][-2:] = [_time(cost.seconds), Shown(cost.memory, format_bytes(cost.memory))]
            pending += len(todo)
            seconds += cost.seconds or 0
            memory = max(memory, cost.memory)
            untimed |= {model: None} if cost.seconds is None else {}
    notes = [f"{len(plan.tasks)} tasks: {len(plan.tasks) - pending} already stored, {pending} to run."]
    if pending:
        without = f", not counting {', '.join(untimed)}" if untimed else ""
        notes += [
            f"Estimated time: {_time(seconds / n_jobs).text} with --jobs {n_jobs}{without}. "
            "The table's times are for one core, scaled up from a small trial fit, and rough.",
            f"Estimated memory: {format_bytes(memory)} a process, "
            f"of a budget of {format_bytes(memory_budget())}.",
        ]
    if memory > memory_budget():
        warnings.append("This exceeds the memory budget, so the sweep would be refused. See MILRUN_MEMORY.")
    warnings += dict.fromkeys(leak for _, task in plan.tasks for leak in task.leaks)
    return Table(f"Dry run of {plan.config.name}", _HEADER, rows, notes, warnings)


def _stored(workspace: Workspace, task: Task, warnings: list[str]) -> bool:
    try:
        return read_run(workspace, task.key) is not None
    except DamagedResult as damaged:
        warnings.append(f"{damaged} The sweep would set it aside and make it again.")
        return False


def _time(seconds: float | None) -> Shown:
    if seconds is None:
        return Shown(None, "unknown")
    length, unit = (3600, "h") if seconds > 7200 else (60, "min") if seconds > 120 else (1, "s")
    return Shown(seconds, f"{max(1, round(seconds / length)):,} {unit}")
