"""From a config's rows to tasks: data read, splits drawn, and each task keyed by all that it depends on."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from milrun.core.arrays import Ints, digest_arrays
from milrun.core.bags import INSTANCE_LABELS, Bags, BagSource
from milrun.core.errors import UserError, suggest
from milrun.core.metrics import metric_for
from milrun.core.progress import note
from milrun.core.targets import Target
from milrun.core.workspace import Workspace
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import read_dataset, read_queries, source_files
from milrun.data.spec import DataSpec
from milrun.distances.scaling import Scale, fit_scale
from milrun.evaluation.splitting import Splits, k_fold, leave_one_out
from milrun.evaluation.subsets import counts_groups
from milrun.evaluation.supplied import read_folds, with_test_set
from milrun.experiments.config.grid import Candidate
from milrun.experiments.config.parsing import Config, CrossValidation, Row, locate_data
from milrun.methods.base import Method
from milrun.methods.external import is_external, source_digest
from milrun.methods.registry import require_task
from milrun.store.arrays import target_fields
from milrun.store.keys import problem_key, run_key
from milrun.store.records import DataInfo, DataNotes, in_use
from milrun.store.results import digest_file

MOST_SUBGROUPS = 50  # A column with more values than this is not kept for `report --by`.
PAPER_GROUP_SIZES = (1, 2, 3, 4, 5, 6)


@dataclass(frozen=True, eq=False)
class Problem:
    """A data set with its splits: all that a worker needs of them."""

    bags: BagSource
    target: Target
    groups: Ints | None
    splits: Splits
    info: DataInfo
    leaks: list[str]

    @cached_property
    def key(self) -> str:
        return problem_key(self.info, self.splits.validation)


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    model: str
    candidates: list[Candidate]
    scales: list[Scale | None]  # Per candidate: its scale, unless each fold's training bags give it.
    tuned: bool
    group_sizes: tuple[int, ...]
    group_samples: int
    leaks: list[str]
    title: str
    metric: str

    @property
    def methods(self) -> list[Method]:
        return [candidate.method for candidate in self.candidates]


@dataclass(frozen=True)
class Plan:
    config: Config
    tasks: list[tuple[Problem, Task]]
    inputs: dict[str, str]  # The user's files, with their digests.
    about: dict[str, DataNotes]


def make_plan(config: Config, workspace: Workspace) -> Plan:
    planner = _Planner(config, workspace)
    tasks = {}
    for row in config.rows:
        problem = planner.problem(row)
        task = planner.task(row, problem)
        tasks[problem.info.name, task.key] = (problem, task)
    return Plan(config, list(tasks.values()), planner.inputs, planner.about)


def split(data: Dataset, cv: CrossValidation, workspace: Workspace) -> tuple[Dataset, Splits, list[str]]:
    """The data with any test set joined to it, its splits, and how they let test bags in."""
    if cv.test is not None:
        return with_test_set(data, read_queries(cv.test, workspace, data))
    if cv.file is not None:
        return data, read_folds(Path(cv.file), data), []
    return data, leave_one_out(data) if cv.folds is None else k_fold(data, cv.folds, cv.repeats, cv.seed), []


class _Planner:
    def __init__(self, config: Config, workspace: Workspace) -> None:
        self.config, self.workspace = config, workspace
        self.inputs: dict[str, str] = {}
        self.about: dict[str, DataNotes] = {}
        self.names: dict[DataSpec, str] = {}
        self.dataset, self.split = cache(self._read), cache(self._split)
        self.scale, self.source_digest = cache(fit_scale), cache(source_digest)
        # A config that `compare` has yet to save is known by the bytes that it will have.
        saved = config.path.read_bytes() if config.path.is_file() else config.text.encode()
        self.inputs[config.path.as_posix()] = hashlib.sha256(saved).hexdigest()

    def _record(self, files: list[Path]) -> None:
        self.inputs |= {file.as_posix(): digest_file(file) for file in files}

    def _read(self, spec: DataSpec) -> Dataset:
        data = read_dataset(spec, self.workspace)
        if spec.path not in CATALOGUE:
            self._record(source_files(spec, self.workspace))
            for remark in data.notes:
                note(f"{data.name}: {remark}")
        return replace(data, name=self._unique_name(spec, data.name))

    def _unique_name(self, spec: DataSpec, name: str) -> str:
        spec = replace(spec, keep_empty=False)
        if spec not in self.names:
            numbered = (name if n == 1 else f"{name} ({n})" for n in range(1, len(self.names) + 2))
            self.names[spec] = next(n for n in numbered if n not in self.names.values())
        return self.names[spec]

    def problem(self, row: Row) -> Problem:
        with row.entries["dataset"].blamed():
            self.dataset(row.data)
        with row.entries.get("cv", row.entries["dataset"]).blamed():
            return self.split(row.data, row.cv)

    def _split(self, spec: DataSpec, cv: CrossValidation) -> Problem:
        data, splits, leaks = split(self.dataset(spec), cv, self.workspace)
        if cv.test is not None:
            self._record(source_files(cv.test, self.workspace))
        if cv.file is not None:
            self._record([Path(cv.file)])
        info = DataInfo(
            name=data.name,
            spec=asdict(spec),
            digest=data.source.digest,
            fingerprint=fingerprint(data),
            ids=data.ids,
            classes=list(data.classes),
            sizes=data.source.sizes.tolist(),
            features=data.source.n_features,
            groups=data.groups,
            plain_samples=data.plain_samples,
            instance_labels=_instance_labels_digest(data.source),
            **target_fields(data.target),
        )
        self.about[data.name] = _about(data)
        return Problem(data.source, data.target, data.group_codes, splits, info, leaks)

    def task(self, row: Row, problem: Problem) -> Task:
        with row.entries["model"].blamed():
            require_task(row.model, problem.target.task)
        with row.entries.get("metric", row.entries["model"]).blamed():
            metric = metric_for(problem.target.task, row.metric).name
        scales = [self._fixed_scale(row, candidate, problem) for candidate in row.candidates]
        leaks = problem.leaks + [leak for candidate in row.candidates for leak in _leaks(candidate)]
        sizes = _group_sizes(row, problem)
        key = run_key(
            problem=problem.key,
            model=row.model,
            revision=self.source_digest(row.model)
            if is_external(row.model)
            else row.candidates[0].method.revision,
            settings=[candidate.setting for candidate in row.candidates],
            scales=[scale.key if scale else None for scale in scales],
            tuned=row.tuned,
            subsets=(sizes, row.group_samples) if sizes else None,
            metric=metric,
        )
        leaks = list(dict.fromkeys(leaks))
        return Task(
            key,
            row.model,
            row.candidates,
            scales,
            row.tuned,
            sizes,
            row.group_samples,
            leaks,
            _title(row, problem),
            metric,
        )

    def _fixed_scale(self, row: Row, candidate: Candidate, problem: Problem) -> Scale | None:
        if candidate.fit_on == "train":
            return None
        with row.entries.get("scaling", row.entries["model"]).blamed():
            bags = (
                problem.bags.packed() if candidate.fit_on == "all" else self._reference(row, candidate.fit_on)
            )
            return self.scale(bags, candidate.method.scaling, None, candidate.method.impute)

    def _reference(self, row: Row, name: str) -> Bags:
        """Another data set's bags, with their features in this one's order."""
        path, own = locate_data(name, self.config.path), self.dataset(row.data)
        if path in CATALOGUE:
            other = self.dataset(DataSpec(path))
        elif Path(path).exists():
            spec = replace(row.data, path=path)
            other = read_queries(spec, self.workspace, own)
            self._record(source_files(spec, self.workspace))
        else:
            raise UserError(f"fit_on: '{name}' is no data set. {suggest(name, ['train', 'all', *CATALOGUE])}")
        if other.packed.n_features != own.packed.n_features:
            raise UserError(
                f"fit_on: {name} has {other.packed.n_features} features, "
                f"but {own.name} has {own.packed.n_features}."
            )
        return other.source.packed()


def _about(data: Dataset) -> DataNotes:
    few = {name: cells for name, cells in data.bag_columns.items() if len(set(cells)) <= MOST_SUBGROUPS}
    return DataNotes(list(data.skipped), list(data.warnings), few)


def _instance_labels_digest(bags: BagSource) -> str | None:
    if INSTANCE_LABELS not in bags.annotation_names:
        return None
    return digest_arrays(*(bags.annotation(INSTANCE_LABELS, bag) for bag in range(len(bags))))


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


def _group_sizes(row: Row, problem: Problem) -> tuple[int, ...]:
    if not counts_groups(row.candidates[0].method):
        return ()
    if row.group_sizes is not None and not problem.info.plain_samples:
        raise row.entries["group_sizes"].error(f"this needs plain samples, but {problem.info.name} has bags.")
    if not problem.info.plain_samples:
        return ()
    splits = problem.splits
    cells = Counter(
        (r, f, c)
        for r, folds in enumerate(splits.assignment.tolist())
        for f, c in zip(folds, problem.info.labels, strict=True)
        if f >= 0
    )
    if row.group_sizes is None and max(cells.values()) == 1:
        return ()
    if row.group_sizes is not None and row.group_sizes[0] > max(cells.values()):
        raise row.entries["group_sizes"].error(
            f"no fold has {row.group_sizes[0]} test samples of one class. "
            "Use fewer folds, as in cv: {folds: 5}."
        )
    return tuple(size for size in row.group_sizes or PAPER_GROUP_SIZES if size <= max(cells.values()))


def _title(row: Row, problem: Problem) -> str:
    if row.tuned:
        return f"{row.model} on {problem.info.name}, tuned over {len(row.candidates)} settings"
    setting = row.candidates[0].setting
    params = in_use(setting.params, row.candidates[0].method.switched_off)
    parts = [setting.distance, f"scaling={setting.scaling}", *(f"{k}={v}" for k, v in params.items())]
    return f"{row.model} on {problem.info.name} ({', '.join(filter(None, parts))})"
