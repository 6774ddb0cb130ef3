"""From a config's rows to planned runs, each checked against its data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from milrun.core.bags import INSTANCE_LABELS, Bags, BagSource
from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, noted, unsilenced, warned
from milrun.core.metrics import metric_for
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale, scale_from_summaries
from milrun.experiments.config.data_keys import locate_data
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Config, Row
from milrun.experiments.data_notes import notes_on
from milrun.experiments.planned_runs import PlannedRun, group_sizes
from milrun.experiments.problem_maker import ProblemMaker
from milrun.experiments.problems import Problem
from milrun.experiments.sources import DataOrigin, Sources
from milrun.methods.external import is_external, source_digest
from milrun.methods.registry import require_task, takes
from milrun.store.records import DataNotes
from milrun.training.covariates import CovariateRegression


@dataclass(frozen=True)
class Plan:
    """The runs that a config asks for, and what is known of them before any is fitted."""

    config: Config
    runs: list[PlannedRun]
    sources: Sources
    same_bags_as: Mapping[str, str]  # For each feature set's name, that of the first with its bags.
    left_out: list[Finding]  # On the targets that could not be studied.

    @property
    def problems(self) -> list[Problem]:
        return list(dict.fromkeys(run.problem for run in self.runs))

    @cached_property
    def about(self) -> dict[str, DataNotes]:
        """What is known of each data set, by name. This reads a cohort on disk, for the audit."""
        return self.notes_on_data(audited=self.problems)

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings on the whole sweep. This too reads a cohort on disk."""
        if not any(run.predates_instance_labels and run.methods[0].scores_instances for run in self.runs):
            return self.left_out
        text = (
            "Some runs were stored without the instances' labels, and are reused. For their instance_auc, "
            f"give --instance-label {INSTANCE_LABELS} (`instance_label` in a config)."
        )
        return [*self.left_out, noted("no-instance-auc", text)]

    def notes_on_data(self, audited: Sequence[Problem]) -> dict[str, DataNotes]:
        """Describe each data set, auditing only these problems, and none of a shipped config."""
        by_name = defaultdict(list)
        for problem in self.problems:
            by_name[problem.name].append(problem)
        about = {}
        for name, problems in by_name.items():
            checked = [] if self.config.is_shipped else [p for p in problems if p in audited]
            audit = [finding for problem in checked for finding in problem.audit]
            about[name] = notes_on(problems, audit, self.same_bags_as.get(name, ""))
        return about


def make_plan(
    config: Config, sources: Sources, findings: Mapping[DataOrigin, Sequence[Finding]] | None = None
) -> Plan:
    """Plan a config's runs, reading no instance of a cohort on disk. `findings` join those of their data."""
    problems = ProblemMaker(sources, findings or {})
    planner = _Planner(sources, problems)
    runs = [run for row in config.rows for run in planner.runs_of(row)]
    if any(run.problem.data.spec.targets for run in runs):  # Each target's runs are then listed together.
        order = {problem: k for k, problem in enumerate(dict.fromkeys(run.problem for run in runs))}
        runs.sort(key=lambda run: order[run.problem])
    return Plan(config, runs, sources, problems.same_bags_as(), list(dict.fromkeys(planner.left_out)))


class _Planner:
    """Turns rows into runs. It fits each fixed scale once, and plans each run on covariates alone once."""

    def __init__(self, sources: Sources, problems: ProblemMaker) -> None:
        self.sources, self.problems = sources, problems
        self.left_out: list[Finding] = []
        self.covariates_planned: set[object] = set()
        self.scale_of, self.source_digest = cache(_scale_of), cache(source_digest)

    def runs_of(self, row: Row) -> list[PlannedRun]:
        """Of several targets, one that cannot be studied is left out with a warning, unless none can be."""
        with row.blamed("dataset"):
            whole = self.sources.dataset(row.data, row.cv.test)
        runs, refusals = [], {}
        for target, data in self.problems.by_target(whole).items():
            try:
                runs += self._with_covariates(self._run(row, data))
            except UserError as refusal:
                refusals[target] = refusal
        if not runs:
            raise next(iter(refusals.values()))
        left_out = [warned("target-left-out", f"'{t}' is left out. {why}", t) for t, why in refusals.items()]
        self.left_out += unsilenced(left_out, whole.spec.silence)
        return runs

    def _run(self, row: Row, data: Dataset) -> PlannedRun:
        if data.task_guessed and not takes(row.model, data.task):
            data = self.problems.as_classes(data)
        with row.blamed("model"):
            require_task(row.model, data.task)
        with row.blamed("metric", "model"):
            metric = metric_for(data.target, row.metric).name
        with row.blamed("cv", "dataset"):
            problem = self.problems.problem(row.data, data, row.cv)
        for candidate in row.candidates:
            self._scaled_on(row, problem, candidate)  # So that a dry run finds a mistake in `fit_on` too.
        with row.blamed("group_sizes"):
            sizes = group_sizes(row, problem)
        revision = (
            self.source_digest(row.model) if is_external(row.model) else row.candidates[0].method.revision
        )
        scale = partial(self._fixed_scale, row, problem)
        return PlannedRun(row, problem, metric, sizes, revision, scale, self.sources.workspace)

    def _with_covariates(self, run: PlannedRun) -> list[PlannedRun]:
        """If there are covariates, add the run on both, and once for all models the run on them alone."""
        problem, row = run.problem, run.row
        if not problem.bags.bag_data:
            return [run]
        both = replace(run, inputs="both", group_sizes=())
        asked = (problem.splits.validation.digest, problem.covariates_digest, run.metric, row.permutations)
        if (question := (self.problems.family_of(problem), asked)) in self.covariates_planned:
            return [run, both]
        self.covariates_planned.add(question)
        alone = replace(row, model="covariates", candidates=[Candidate(CovariateRegression())], tuned=False)
        on_covariates = replace(both, row=alone, inputs="covariates", revision=CovariateRegression.revision)
        return [on_covariates, run, both]

    def _fixed_scale(self, row: Row, problem: Problem, candidate: Candidate) -> Scale | None:
        if (bags := self._scaled_on(row, problem, candidate)) is None:
            return None
        method = candidate.method
        with row.blamed("scaling", "model"):
            return self.scale_of(bags, method.scaling, method.impute, method.reads_one_bag_at_a_time)

    def _scaled_on(self, row: Row, problem: Problem, candidate: Candidate) -> BagSource | None:
        """The bags that `fit_on` names, with their features in the problem's order."""
        name, data = candidate.fit_on, problem.data
        if name in ("train", "all"):
            return problem.bags if name == "all" else None
        path = locate_data(name, row.nodes["model"].file.parent)
        with row.blamed("scaling", "model"):
            if path in CATALOGUE:
                other = self.sources.dataset(DataSpec(path)).source
            elif Path(path).exists():
                other = self.sources.like(replace(data.spec, path=path), data).source
            else:
                hint = suggest(name, ["train", "all", *CATALOGUE])
                raise UserError(f"fit_on: '{name}' is no data set. {hint}")
            if other.n_features != problem.bags.n_features:
                raise UserError(
                    f"fit_on: {name} has {other.n_features} features, "
                    f"but {data.name} has {problem.bags.n_features}."
                )
        return other


def _scale_of(bags: BagSource, scaling: ScalingName, impute: Imputation | None, streams: bool) -> Scale:
    if streams and not isinstance(bags, Bags):
        return scale_from_summaries(bags.summaries, scaling)
    return fit_scale(bags.packed(), scaling, None, impute)
