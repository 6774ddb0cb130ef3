"""A range for the time that runs will take, from trial fits on growing samples of the bags."""

import math
import time
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.bags import INSTANCE_LABELS, Bags
from milrun.core.errors import UserError
from milrun.distances.costs import matrix_cost
from milrun.distances.measures import Measure
from milrun.distances.scaling import Scale
from milrun.distances.view import Pool
from milrun.experiments.estimates import SCREENED_MATRICES
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.problems import Problem
from milrun.methods.base import Method, Training
from milrun.methods.external import External
from milrun.methods.neighbours.lazy import LazyMethod
from milrun.training.held_out import INNER_FOLDS
from milrun.training.tuning import train

_FIRST_BAGS, _FIRST_SIZE = 30, 8
_LONG_ENOUGH_SECONDS = 0.2
_MOST_SAMPLE_BYTES = 50 * 10**6
_MOST_RUNS_TRIED = 30
_SLACK = 3.0  # Machines, settings and the steps that a solver needs all differ by about this factor.
_READING_SECONDS = np.array([1e-9, 15e-9])  # For each value of a bag on disk.


def seconds_range(runs: list[PlannedRun]) -> Floats | None:
    """The least and the most, on one core with nothing cached, for runs of one model on one problem."""
    problem, method = runs[0].problem, runs[0].methods[0]
    if isinstance(method, External):
        return None  # A dry run does not fit a user's model, whose cost has no known bound.
    try:
        with threadpool_limits(1):
            one_fit = _fit_seconds(problem, method)
            matrices = _matrix_seconds(runs) if method.pairwise else 0
    except UserError:  # The sample is too small for these settings.
        return None
    inner = sum(len(run.methods) for run in runs if run.tuned or run.metric == "balanced-accuracy")
    fits = len(runs) + INNER_FOLDS * inner
    # Inner fits are smaller. Settings and folds share the neighbours that one of them has found.
    least_fits = 0.3 + 0.1 * (fits - 1) if method.pairwise else 1 + 0.6 * (fits - 1)
    seconds = one_fit * np.array([least_fits, fits]) * len(problem.splits.folds) + matrices
    if method.scores_instances and INSTANCE_LABELS in problem.bags.annotation_names:
        tested = (problem.splits.assignment >= 0).sum(axis=0) @ problem.bags.sizes
        seconds += _READING_SECONDS * tested * problem.bags.n_features * len(runs)
    return seconds


def scan_seconds(problem: Problem) -> Floats:
    """Of the first pass over a cohort on disk, if that is still to come."""
    return _READING_SECONDS * sum(r.n_instances * r.n_features for r in problem.on_disk if not r.is_scanned)


@dataclass
class _Trial:
    """Fits on a sample, with the matrices that they ask for timed apart."""

    problem: Problem
    n_bags: int
    bag_size: int
    measures: list[Measure] = field(default_factory=list)
    matrix_time: float = 0.0

    def __post_init__(self) -> None:
        self.positions = _some_of_each(self.problem.data.target.strata, self.n_bags)
        sizes = np.minimum(self.problem.bags.sizes[self.positions], self.bag_size)
        if self.problem.on_disk:  # A dry run reads headers alone, so noise stands in for the instances.
            instances = np.random.default_rng(0).normal(size=(sizes.sum(), self.problem.bags.n_features))
        else:
            instances = np.concatenate([self.problem.bags[bag][: self.bag_size] for bag in self.positions])
        self.bags = Bags.from_sizes(instances.astype(np.float64, copy=False), sizes)
        self.pool = Pool(self.bags, None, self._matrix)

    def _matrix(self, bags: Bags, measure: Measure) -> Floats:
        started = time.process_time()
        matrix = measure.within(bags, 1)
        self.matrix_time += time.process_time() - started
        self.measures.append(measure)
        return matrix

    def fold(self, methods: list[Method], scales: list[Scale | None] | None = None, number: int = 0) -> float:
        """The seconds that a fold takes, beside its matrices. It tests the same share as a real one."""
        splits, n_bags = self.problem.splits, len(self.bags)
        share = len(splits.train_and_test(*splits.folds[0])[1]) / len(self.problem.bags)
        test = np.sort((evenly(n_bags, math.ceil(min(share, 0.5) * n_bags)) + number) % n_bags)
        kept = np.setdiff1d(np.arange(n_bags), test)
        target = self.problem.data.target.subset(self.positions[kept])
        started = time.process_time() - self.matrix_time
        train(methods, Training(self.pool.view(kept), target), scales).model.predict(self.pool.view(test))
        return time.process_time() - self.matrix_time - started


def _fit_seconds(problem: Problem, method: Method) -> Floats:
    """The sample doubles until a fit is long enough to time. How the time grew says how it may go on."""
    bags, n_bags, bag_size = problem.bags, _FIRST_BAGS, _FIRST_SIZE
    work = (lambda some: some.n_instances) if method.pairwise else method.workload
    _Trial(problem, n_bags, bag_size).fold([method])  # This one pays for the imports.
    timed: list[tuple[float, float]] = []
    while True:
        trial = _Trial(problem, n_bags, bag_size)
        _ = trial.bags.summaries  # A run has them before its first fold.
        timed.append((work(trial.bags), max(trial.fold([method]), 1e-4)))
        whole = n_bags >= len(bags) and bag_size >= bags.sizes.max()
        enough = len(timed) > 2 and timed[-1][1] + trial.matrix_time > _LONG_ENOUGH_SECONDS
        if whole or enough or timed[-1][0] >= work(bags) or 2 * trial.bags.packed_bytes > _MOST_SAMPLE_BYTES:
            break
        size_matters = work(trial.bags) != work(Bags.singletons(trial.bags.instances[: len(trial.bags)]))
        bag_growth = len(bags) / n_bags
        if bag_growth <= 1 or (size_matters and bags.sizes.max() / bag_size > bag_growth):
            bag_size *= 2
        else:
            n_bags *= 2
    (earlier_work, earlier), (last_work, last) = timed[max(0, len(timed) - 3)], timed[-1]
    power = math.log(last / earlier) / math.log(last_work / earlier_work) if last_work > earlier_work else 1
    powers = np.array([np.clip(power - 0.3, 0, 1.5), np.clip(power + 0.3, 1, 2)])
    reads_bags = method.workload(bags) > len(bags)
    if method.streams and reads_bags:  # It learns from a bounded sample, so its early growth does not last.
        powers = np.array([0.2, 1.1])
    seconds = last * max(work(bags) / last_work, 1) ** powers * np.array([1 / _SLACK, _SLACK])
    if problem.on_disk and reads_bags:
        seconds[1] += _READING_SECONDS[1] * bags.n_instances * bags.n_features
    return seconds


def _matrix_seconds(runs: list[PlannedRun]) -> Floats:
    """Two folds of a small sample show which matrices are made once, and which in every fold."""
    problem, bags = runs[0].problem, runs[0].problem.bags
    trial, fixed = _Trial(problem, _FIRST_BAGS, _FIRST_SIZE), Scale.identity(bags.n_features)
    costs = []
    for number in (0, 1):
        trial.measures.clear()
        for position in evenly(len(runs), _MOST_RUNS_TRIED):
            scales = [None if each.fit_on == "train" else fixed for each in runs[position].row.candidates]
            trial.fold(runs[position].methods, scales, number)
        costs.append(sum(matrix_cost(bags.sizes, bags.n_features, own)[0] for own in trial.measures))
    # A small sample's folds can share their extremes, and so a scale, where the real ones do not.
    rescaled = any(c.fit_on == "train" and c.method.scaling != "none" for r in runs for c in r.row.candidates)
    first, later, n_later = costs[0], costs[1], len(problem.splits.folds) - 1
    least, most = first + later * n_later, first + (first if rescaled else later) * n_later
    if isinstance(
        runs[0].methods[0], LazyMethod
    ):  # Other folds' neighbours can come from the first's matrix.
        least = first
        most = min(most, SCREENED_MATRICES * first) if problem.splits.kind == "leave-one-out" else most
    return np.array([least / _SLACK, most * _SLACK])


def _some_of_each(strata: Ints, wanted: int) -> Ints:
    """About `wanted` positions, with at least three of each stratum."""
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    shares = [own[: max(3, math.ceil(wanted * len(own) / len(strata)))] for own in members]
    return np.sort(np.concatenate(shares))
