"""From a config's rows to planned runs: data opened, splits made, and each row checked against its data."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from milrun.core.bags import Bags, BagSource
from milrun.core.errors import UserError, suggest
from milrun.core.metrics import metric_for
from milrun.core.progress import note
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.distances.scaling import Imputation, Scale, ScalingName, fit_scale, scale_from_summaries
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.data_keys import locate_data
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Config, Row
from milrun.experiments.planned_runs import PlannedRun, group_sizes
from milrun.experiments.problems import Problem
from milrun.experiments.sources import Sources
from milrun.methods.external import is_external, source_digest
from milrun.methods.registry import require_task


@dataclass(frozen=True)
class Plan:
    config: Config
    runs: list[PlannedRun]
    sources: Sources
    notes: dict[str, list[str]] = field(default_factory=dict)  # More to store, by a data set's path.

    @property
    def problems(self) -> list[Problem]:
        return list(dict.fromkeys(run.problem for run in self.runs))


def make_plan(config: Config, sources: Sources) -> Plan:
    """Reads no instance of a cohort on disk."""
    planner = _Planner(config, sources)
    return Plan(config, [planner.run(row) for row in config.rows], sources)


class _Planner:
    def __init__(self, config: Config, sources: Sources) -> None:
        self.config, self.sources = config, sources
        self.names: dict[DataSpec, str] = {}
        self.said: set[str] = set()
        self.problem, self.scale = cache(self._problem), cache(_scale_of_all)
        self.source_digest = cache(source_digest)

    def run(self, row: Row) -> PlannedRun:
        with row.nodes["dataset"].blamed():
            spec, data = self.sources.dataset_for(row.model, row.data, row.cv.test)
        with row.nodes["model"].blamed():
            require_task(row.model, data.task)
        with row.nodes.get("metric", row.nodes["model"]).blamed():
            metric = metric_for(data.task, row.metric).name
        with row.nodes.get("cv", row.nodes["dataset"]).blamed():
            problem = self.problem(spec, data, row.cv)
        for candidate in row.candidates:
            self._scaled_on(row, problem, candidate)  # So that a dry run finds a mistake in `fit_on` too.
        return PlannedRun(
            row,
            problem,
            metric,
            group_sizes(row, problem),
            self.source_digest(row.model) if is_external(row.model) else row.candidates[0].method.revision,
            partial(self._fixed_scale, row, problem),
            self.sources.workspace,
        )

    def _problem(self, spec: DataSpec, data: Dataset, cv: CrossValidation) -> Problem:
        name, own = self._unique_name(spec, data.name), spec.path not in CATALOGUE
        parts = self.sources.split(spec, data, cv)
        notes = (*parts.data.skipped, *parts.notes)
        for remark in (*(data.notes if own else ()), *notes):
            if (line := f"{name}: {remark}") not in self.said:
                self.said.add(line)
                note(line)
        return Problem(name, spec, cv, parts.data, parts.splits, notes)

    def _unique_name(self, spec: DataSpec, name: str) -> str:
        spec = replace(spec, keep_empty=False)
        if spec not in self.names:
            numbered = (name if n == 1 else f"{name} ({n})" for n in range(1, len(self.names) + 2))
            self.names[spec] = next(n for n in numbered if n not in self.names.values())
        return self.names[spec]

    def _fixed_scale(self, row: Row, problem: Problem, candidate: Candidate) -> Scale | None:
        if (bags := self._scaled_on(row, problem, candidate)) is None:
            return None
        method = candidate.method
        with row.nodes.get("scaling", row.nodes["model"]).blamed():
            return self.scale(bags, method.scaling, method.impute, method.reads_one_bag_at_a_time)

    def _scaled_on(self, row: Row, problem: Problem, candidate: Candidate) -> BagSource | None:
        """The bags that `fit_on` names, with their features in the problem's order."""
        name = candidate.fit_on
        if name in ("train", "all"):
            return problem.bags if name == "all" else None
        path, own = locate_data(name, self.config.path), self.sources.dataset(row.data, row.cv.test)
        with row.nodes.get("scaling", row.nodes["model"]).blamed():
            if path in CATALOGUE:
                other = self.sources.dataset(DataSpec(path)).source
            elif Path(path).exists():
                other = self.sources.like(replace(row.data, path=path), own).source
            else:
                hint = suggest(name, ["train", "all", *CATALOGUE])
                raise UserError(f"fit_on: '{name}' is no data set. {hint}")
            if other.n_features != own.source.n_features:
                raise UserError(
                    f"fit_on: {name} has {other.n_features} features, "
                    f"but {own.name} has {own.source.n_features}."
                )
        return other


def _scale_of_all(bags: BagSource, scaling: ScalingName, impute: Imputation | None, streams: bool) -> Scale:
    if streams and not isinstance(bags, Bags):
        return scale_from_summaries(bags.summaries, scaling)
    return fit_scale(bags.packed(), scaling, None, impute)
