"""One row of a config on its problem, keyed by all that it depends on."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from milrun.core.workspace import Workspace
from milrun.distances.scaling import Scale
from milrun.evaluation.subsets import counts_groups
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Row
from milrun.experiments.problems import Problem
from milrun.methods.base import Method
from milrun.store.keys import run_key
from milrun.store.records import in_use
from milrun.store.runs import has_run

PAPER_GROUP_SIZES = (1, 2, 3, 4, 5, 6)


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """`scales` and `key` need the instances; all else is known from a cohort's headers."""

    row: Row
    problem: Problem
    metric: str
    group_sizes: tuple[int, ...]
    revision: int | str
    fixed_scale: Callable[[Candidate], Scale | None]
    workspace: Workspace

    @property
    def model(self) -> str:
        return self.row.model

    @property
    def methods(self) -> list[Method]:
        return [candidate.method for candidate in self.row.candidates]

    @property
    def tuned(self) -> bool:
        """Whether there is anything to choose among."""
        return self.row.tuned and len(self.row.candidates) > 1

    @cached_property
    def scales(self) -> list[Scale | None]:
        """For each candidate: its scale, unless each fold's training bags give it."""
        return [self.fixed_scale(candidate) for candidate in self.row.candidates]

    @cached_property
    def key(self) -> str:
        problem = self.problem
        return self._key(
            problem.key_without_instance_labels if self.predates_instance_labels else problem.key
        )

    @cached_property
    def predates_instance_labels(self) -> bool:
        """Whether it was stored before an array `instance_labels`, which nobody asked for, was read."""
        problem = self.problem
        return (
            problem.info.instance_labels is not None
            and problem.spec.instance_label is None
            and not has_run(self.workspace, self._key(problem.key))
            and has_run(self.workspace, self._key(problem.key_without_instance_labels))
        )

    def _key(self, problem: str) -> str:
        return run_key(
            problem=problem,
            model=self.model,
            revision=self.revision,
            settings=[candidate.setting for candidate in self.row.candidates],
            scales=[scale.key if scale else None for scale in self.scales],
            tuned=self.row.tuned,  # As it was asked for, even with one candidate, as format 1 has it.
            subsets=(self.group_sizes, self.row.group_samples) if self.group_sizes else None,
            metric=self.metric,
        )

    @property
    def leaks(self) -> list[str]:
        """Of its settings. The problem has its own."""
        return list(dict.fromkeys(leak for candidate in self.row.candidates for leak in _leaks(candidate)))

    @property
    def title(self) -> str:
        first = self.row.candidates[0]
        if self.tuned:
            return f"{self.model} on {self.problem.name}, tuned over {len(self.row.candidates)} settings"
        params = in_use(first.setting.params, first.method.switched_off)
        parts = [first.setting.distance, f"scaling={first.setting.scaling}"]
        parts += [f"{name}={value}" for name, value in params.items()]
        return f"{self.model} on {self.problem.name} ({', '.join(filter(None, parts))})"


def _leaks(candidate: Candidate) -> list[str]:
    leaks = candidate.method.leaks()
    if candidate.fit_on == "all":
        return ["The scaling was fitted on all bags, test bags included (fit_on: all).", *leaks]
    if candidate.fit_on != "train":
        return [
            f"The scaling was fitted on {candidate.fit_on}, so it saw any test bag which that set holds.",
            *leaks,
        ]
    return leaks


def group_sizes(row: Row, problem: Problem) -> tuple[int, ...]:
    """The sizes of the subsets of test samples whose errors are counted."""
    if not counts_groups(row.candidates[0].method):
        return ()
    if row.group_sizes is not None and not problem.data.plain_samples:
        raise row.nodes["group_sizes"].error(f"this needs plain samples, but {problem.name} has bags.")
    if not problem.data.plain_samples:
        return ()
    cells = Counter(
        (repeat, fold, code)
        for repeat, folds in enumerate(problem.splits.assignment.tolist())
        for fold, code in zip(folds, problem.data.codes.tolist(), strict=True)
        if fold >= 0
    )
    largest = max(cells.values())
    if row.group_sizes is None and largest == 1:
        return ()
    if row.group_sizes is not None and row.group_sizes[0] > largest:
        raise row.nodes["group_sizes"].error(
            f"no fold has {row.group_sizes[0]} test samples of one class. "
            "Use fewer folds, as in cv: {folds: 5}."
        )
    return tuple(size for size in row.group_sizes or PAPER_GROUP_SIZES if size <= largest)
