"""One row of a config on one problem, keyed by all that it depends on."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from milrun.core.errors import UserError
from milrun.core.metrics import is_built_in
from milrun.core.workspace import Workspace
from milrun.distances.scaling import Scale
from milrun.evaluation.subsets import counts_groups
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Row
from milrun.experiments.problems import Problem
from milrun.methods.base import Method
from milrun.store.keys import run_key
from milrun.store.records import Inputs, in_use
from milrun.store.runs import has_run, is_of_format_1
from milrun.training.covariates import CovariateRegression

PAPER_GROUP_SIZES = (1, 2, 3, 4, 5, 6)


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """A run that is still to be looked up or computed. Only its scales and keys need the instances."""

    row: Row
    problem: Problem
    metric: str
    group_sizes: tuple[int, ...]
    revision: int | str
    fixed_scale: Callable[[Candidate], Scale | None]
    workspace: Workspace | None
    inputs: Inputs = "instances"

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

    @property
    def has_users_metric(self) -> bool:
        """Whether its metric was registered by the user, and so is known to this process alone."""
        return not is_built_in(self.metric)

    @cached_property
    def scales(self) -> list[Scale | None]:
        """Each candidate's scale, or None if each fold's training bags give it."""
        return [self.fixed_scale(candidate) for candidate in self.row.candidates]

    @cached_property
    def key(self) -> str:
        problem = self.problem
        known_as = problem.key_without_instance_labels if self.predates_instance_labels else problem.key
        return self._key(known_as, self.inputs)

    @cached_property
    def fit_key(self) -> str:
        """A key that the model's runs on `instances` and on `both` share, as they do its fits."""
        return self._key(self.problem.key, "instances")

    @cached_property
    def predates_instance_labels(self) -> bool:
        """Whether it was stored by a release that did not read an array `instance_labels`."""
        problem, workspace = self.problem, self.workspace
        return (
            workspace is not None
            and problem.info.instance_labels is not None
            and problem.data.spec.instance_label is None
            and not has_run(workspace, self._key(problem.key, self.inputs))
            and is_of_format_1(workspace, self._key(problem.key_without_instance_labels, self.inputs))
        )

    @property
    def leaks(self) -> list[str]:
        """A sentence for each way in which its settings let test bags into training."""
        return list(dict.fromkeys(leak for candidate in self.row.candidates for leak in _leaks(candidate)))

    @property
    def title(self) -> str:
        first = self.row.candidates[0]
        subject = (
            f"{self.model}{' with the covariates' if self.inputs == 'both' else ''} on {self.problem.name}"
        )
        if self.tuned:
            return f"{subject}, tuned over {len(self.row.candidates)} settings"
        params = in_use(first.setting.params, first.method.switched_off)
        parts = [first.setting.distance, f"scaling={first.setting.scaling}"]
        parts += [f"{name}={value}" for name, value in params.items()]
        return f"{subject} ({', '.join(filter(None, parts))})"

    def _key(self, problem: str, inputs: Inputs) -> str:
        covariates = (inputs, self.problem.covariates_digest, CovariateRegression.revision)
        return run_key(
            problem=problem,
            model=self.model,
            revision=self.revision,
            settings=[candidate.setting for candidate in self.row.candidates],
            scales=[scale.key if scale else None for scale in self.scales],
            tuned=self.row.tuned,  # As it was asked for, even with one candidate, as format 1 has it.
            subsets=(self.group_sizes, self.row.group_samples) if self.group_sizes else None,
            # Nothing shows whether a user's metric has been redefined, so its runs are never reused.
            metric=f"{self.metric} {self.problem.token}" if self.has_users_metric else self.metric,
            covariates=None if inputs == "instances" else covariates,
            permutations=self.row.permutations,
        )


def group_sizes(row: Row, problem: Problem) -> tuple[int, ...]:
    """The sizes of the subsets of test samples whose errors are counted."""
    if not counts_groups(row.candidates[0].method):
        return ()
    if row.group_sizes is not None and not problem.data.plain_samples:
        raise UserError(f"this needs plain samples, but {problem.name} has bags.")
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
        raise UserError(
            f"no fold has {row.group_sizes[0]} test samples of one class. "
            "Use fewer folds, as in cv: {folds: 5}."
        )
    return tuple(size for size in row.group_sizes or PAPER_GROUP_SIZES if size <= largest)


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
