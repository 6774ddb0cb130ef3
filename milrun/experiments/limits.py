"""Refusing, before anything is computed, work that could not finish."""

import math
import os
from collections import defaultdict

from milrun.core.errors import UserError
from milrun.core.resources import Resources, format_bytes, memory_budget
from milrun.experiments.estimates import format_duration, matrix_seconds, memory_needed
from milrun.experiments.plan import Plan
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.problems import Problem
from milrun.methods.base import Method
from milrun.methods.registry import METHODS, method_class, takes
from milrun.store.runs import has_run

MOST_HOURS = 48.0


def by_model(runs: list[PlannedRun]) -> list[list[PlannedRun]]:
    """The runs of each model on each problem, which share their matrices."""
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.problem, run.model, run.row.permutations].append(run)
    return list(grouped.values())


def refuse_impossible(plan: Plan, resources: Resources, *, on_cluster: bool) -> None:
    """Check each model against a cohort's headers alone. What is stored already is never refused."""
    for runs in by_model(plan.runs):
        try:
            require_possible(runs, resources, on_cluster=on_cluster)
        except UserError:
            if not runs[0].problem.is_scanned:
                raise
            workspace = plan.sources.workspace
            if pending := [run for run in runs if not (workspace and has_run(workspace, run.key))]:
                require_possible(pending, resources, on_cluster=on_cluster)


def require_possible(runs: list[PlannedRun], resources: Resources, *, on_cluster: bool) -> None:
    """Check one model's runs on one problem. A cluster's cores and GPUs are not known here."""
    problem, methods = runs[0].problem, [method for run in runs for method in run.methods]
    subject = f"{runs[0].model} on {problem.name} ({problem.bags.n_instances:,} instances)"
    if not on_cluster:
        uses_gpu(methods[0], resources)
    methods[0].require_libraries()
    if (memory := memory_needed(problem.bags, methods)) > memory_budget():
        raise UserError(
            f"{subject} needs about {format_bytes(memory)} of memory; the budget is "
            f"{format_bytes(memory_budget())}. If the machine has that much, set "
            f"MILRUN_MEMORY={math.ceil(memory / 1e9)}GB. {_alternatives(problem, methods[0])}"
        )
    one_scale = all(candidate.fit_on != "train" for run in runs for candidate in run.row.candidates)
    seconds = matrix_seconds(problem.bags, problem.splits, methods, one_scale) / resources.cores
    if not on_cluster and seconds > 3600 * _most_hours():
        raise UserError(
            f"{subject} compares all pairs of instances, which would take about {format_duration(seconds)} "
            f"with --jobs {resources.cores}. To run it anyway, set MILRUN_HOURS={math.ceil(seconds / 3600)}, "
            f"or use --scheduler. {_alternatives(problem, methods[0])}"
        )


def uses_gpu(method: Method, resources: Resources) -> bool:
    """Whether the method will learn on a GPU. Asking for one that this machine lacks is an error."""
    if not method.uses_device or resources.device == "cpu":
        return False
    from milrun.methods.neural.devices import chosen_device

    return chosen_device(resources.device) == "cuda"


def _alternatives(problem: Problem, refused: Method) -> str:
    methods = {name: method_class(name)() for name in METHODS if takes(name, problem.data.task)}
    able = [
        name
        for name, method in methods.items()
        if method.streams and memory_needed(problem.bags, [method]) <= memory_budget()
    ]
    if not able:
        return "Otherwise use fewer bags, instances or features."
    filling = ", if no empty cell needs --impute" if refused.impute else ""
    return f"These models read one bag at a time, and would do{filling}: {', '.join(able)}."


def _most_hours() -> float:
    text = os.environ.get("MILRUN_HOURS", "").strip()
    try:
        return float(text) if text else MOST_HOURS
    except ValueError:
        raise UserError(f"MILRUN_HOURS is '{text}'. Give a number of hours, such as 100.") from None
