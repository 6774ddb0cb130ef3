"""From a config's rows to planned runs: data opened, splits made, and each row checked against its data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from milrun.core.arrays import Ints
from milrun.core.bags import INSTANCE_LABELS, Bags, BagSource
from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, noted, unsilenced, warned
from milrun.core.metrics import metric_for
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale, scale_from_summaries
from milrun.evaluation.splitting import CrossValidation
from milrun.evaluation.splitting.drawn import joint_strata
from milrun.experiments.config.data_keys import locate_data
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Config, Row
from milrun.experiments.data_notes import notes_on
from milrun.experiments.feature_sets import FeatureSets
from milrun.experiments.planned_runs import PlannedRun, group_sizes
from milrun.experiments.problems import Problem
from milrun.experiments.sources import Origin, Sources
from milrun.methods.external import is_external, source_digest
from milrun.methods.registry import require_task, takes
from milrun.store.records import DataNotes
from milrun.training.covariates import CovariateRegression, categories_new_in_tests


@dataclass(frozen=True)
class Plan:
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
        """As `about`, auditing only some problems. The known data of milrun's own configs never is."""
        by_name = defaultdict(list)
        for problem in self.problems:
            by_name[problem.name].append(problem)
        about = {}
        for name, problems in by_name.items():
            audit = [f for p in problems if p in audited and not self.config.is_shipped for f in p.audit]
            about[name] = notes_on(problems, audit, self.same_bags_as.get(name, ""))
        return about


def make_plan(
    config: Config, sources: Sources, findings: Mapping[Origin, Sequence[Finding]] | None = None
) -> Plan:
    """Plan a config's runs, reading no instance of a cohort on disk. `findings` join those of their data."""
    planner = _Planner(sources, findings or {})
    runs = [run for row in config.rows for run in planner.runs_of(row)]
    if any(run.problem.data.spec.targets for run in runs):
        order = {problem: k for k, problem in enumerate(dict.fromkeys(run.problem for run in runs))}
        runs.sort(key=lambda run: order[run.problem])
    return Plan(config, runs, sources, planner.same_bags_as(), list(dict.fromkeys(planner.left_out)))


class _Planner:
    """Rows that name the same data and splits get the same objects, and so share their work."""

    def __init__(self, sources: Sources, findings: Mapping[Origin, Sequence[Finding]]) -> None:
        self.sources, self.findings = sources, findings
        self.left_out: list[Finding] = []
        self.feature_sets = FeatureSets()
        self.names: dict[object, str] = {}
        self.families: dict[object, dict[str, None]] = defaultdict(dict)  # Names that share their bags.
        self.covariate_runs: set[object] = set()
        self.by_target, self.problem = cache(self._by_target), cache(self._problem)
        self.as_classes, self.scale, self.source_digest = (
            cache(_as_classes),
            cache(_scale_of),
            cache(source_digest),
        )

    def runs_of(self, row: Row) -> list[PlannedRun]:
        """Of several targets, one that cannot be studied is left out with a warning, unless none can be."""
        with row.blamed("dataset"):
            whole = self.sources.dataset(row.data, row.cv.test)
        runs, refusals = [], {}
        for target, data in self.by_target(whole).items():
            try:
                runs += self._runs_on(row, whole, data)
            except UserError as refusal:
                refusals[target] = refusal
        if not runs:
            raise next(iter(refusals.values()))
        left_out = [warned("target-left-out", f"Left out '{t}': {why}", t) for t, why in refusals.items()]
        self.left_out += unsilenced(left_out, whole.spec.silence)
        return runs

    def same_bags_as(self) -> dict[str, str]:
        families = [list(names) for names in self.families.values() if len(names) > 1]
        return {name: names[0] for names in families for name in names}

    def _by_target(self, whole: Dataset) -> dict[str, Dataset]:
        return {name: whole.for_target(name) for name in whole.target_names} or {"": whole}

    def _runs_on(self, row: Row, whole: Dataset, data: Dataset) -> list[PlannedRun]:
        """The row's run; and with covariates also that of both, after that of the covariates alone."""
        if data.task_guessed and not takes(row.model, data.task):
            data = self.as_classes(data)
        with row.blamed("model"):
            require_task(row.model, data.task)
        with row.blamed("metric", "model"):
            metric = metric_for(data.target, row.metric).name
        with row.blamed("cv", "dataset"):
            problem = self.problem(row.data, whole, data, row.cv)
        for candidate in row.candidates:
            self._scaled_on(row, problem, candidate)  # So that a dry run finds a mistake in `fit_on` too.
        with row.blamed("group_sizes"):
            sizes = group_sizes(row, problem)
        revision = (
            self.source_digest(row.model) if is_external(row.model) else row.candidates[0].method.revision
        )
        scale = partial(self._fixed_scale, row, problem)
        run = PlannedRun(row, problem, metric, sizes, revision, scale, self.sources.workspace)
        if not problem.bags.bag_data:
            return [run]
        both = replace(run, inputs="both", group_sizes=())
        family = self.feature_sets.aligned(data).first
        question = (
            family,
            problem.splits.validation.digest,
            problem.covariates_digest,
            metric,
            row.permutations,
        )
        if question in self.covariate_runs:
            return [run, both]
        self.covariate_runs.add(question)
        alone = replace(row, model="covariates", candidates=[Candidate(CovariateRegression())], tuned=False)
        return [
            replace(both, row=alone, inputs="covariates", revision=CovariateRegression.revision),
            run,
            both,
        ]

    def _problem(self, origin: Origin, whole: Dataset, data: Dataset, cv: CrossValidation) -> Problem:
        aligned = self.feature_sets.aligned(data)
        parts = self.sources.split(aligned.data, cv, self._shared_strata(whole, aligned.data))
        source = self._unique_name(origin, data, cv)
        name = f"{source}: {data.target_name}" if whole.target_names else source
        self.families[aligned.first, tuple(parts.data.ids), parts.data.target.as_y().tobytes()][name] = None
        # How a catalogue's data set is read is not its user's business.
        findings = [
            f
            for f in data.findings
            if f.level == "warning" or data.spec.path not in CATALOGUE or data.left_out
        ]
        findings += [*aligned.findings, *parts.findings, *self.findings.get(origin, ())]
        if covariates := parts.data.source.bag_data:
            sides = [parts.splits.train_and_test(*fold) for fold in parts.splits.folds]
            findings += categories_new_in_tests(covariates, sides)
        return Problem(
            name, source, parts.data, parts.splits, tuple(findings), parts.unused, cv.test is not None
        )

    def _shared_strata(self, whole: Dataset, data: Dataset) -> Ints | None:
        """Targets that the same bags have get the same folds, which are stratified by all of them."""
        if not whole.target_names:
            return None
        others = (self.feature_sets.aligned(other).data for other in self.by_target(whole).values())
        return joint_strata([other.target for other in others if other.ids == data.ids])

    def _unique_name(self, origin: Origin, data: Dataset, cv: CrossValidation) -> str:
        # Covariates are stored by this name, and other splits may use other bags.
        identity = (
            origin.without(["keep_empty"]) if isinstance(origin, DataSpec) else origin,
            data.spec.task,
            cv if data.spec.covariates else None,
        )
        if identity not in self.names:
            numbered = (data.name if n == 1 else f"{data.name} ({n})" for n in range(1, len(self.names) + 2))
            self.names[identity] = next(name for name in numbered if name not in self.names.values())
        return self.names[identity]

    def _fixed_scale(self, row: Row, problem: Problem, candidate: Candidate) -> Scale | None:
        if (bags := self._scaled_on(row, problem, candidate)) is None:
            return None
        method = candidate.method
        with row.blamed("scaling", "model"):
            return self.scale(bags, method.scaling, method.impute, method.reads_one_bag_at_a_time)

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


def _as_classes(data: Dataset) -> Dataset:
    """Labels that only look like a number stay classes for a model that takes no other target."""
    return replace(data.as_classes(), spec=replace(data.spec, task="classes"))


def _scale_of(bags: BagSource, scaling: ScalingName, impute: Imputation | None, streams: bool) -> Scale:
    if streams and not isinstance(bags, Bags):
        return scale_from_summaries(bags.summaries, scaling)
    return fit_scale(bags.packed(), scaling, None, impute)
