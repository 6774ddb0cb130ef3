"""The time that runs will take, from running one of their folds on growing samples of the bags."""

import math
import time

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Floats, Ints, evenly
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.distances.costs import matrix_cost
from milrun.distances.measures import Measure
from milrun.distances.scaling import Scale
from milrun.distances.view import Corpus
from milrun.evaluation.splitting import NEVER_TESTED, Splits
from milrun.experiments.estimates import SCREENED_MATRICES
from milrun.experiments.execution.folds import FitRequest, FoldRunner
from milrun.experiments.planned_runs import PlannedRun
from milrun.experiments.problems import Problem
from milrun.methods.external import External
from milrun.methods.neighbours.lazy import LazyMethod

_FIRST_BAGS, _FIRST_SIZE = 30, 8
_LONG_ENOUGH_SECONDS = 1.0
_MOST_SAMPLE_BYTES = 50 * 10**6
_MOST_RUNS_TRIED = 30
_READING_SECONDS = 5e-9  # For each value of a bag on disk.


def estimated_seconds(runs: list[PlannedRun]) -> float | None:
    """Estimate the time of one model's runs on one problem, on one core and with nothing cached."""
    if isinstance(runs[0].methods[0], External):
        return None  # A dry run does not fit a user's model, whose cost has no known bound.
    try:
        with threadpool_limits(1):
            matrices = _matrix_seconds(runs)  # This also pays for the imports.
            folds = _fold_seconds(runs) * len(runs[0].problem.splits.folds)
    except UserError:  # The sample is too small for these settings.
        return None
    return (matrices + folds) * (1 + runs[0].row.permutations)


def scan_seconds(problem: Problem) -> float:
    """Estimate the time of the first pass over a cohort on disk, if that is still to come."""
    return _READING_SECONDS * sum(r.n_instances * r.n_features for r in problem.on_disk if not r.is_scanned)


class _Trial:
    """Some of the runs on a sample of the bags. The matrices that they ask for are timed apart."""

    def __init__(self, runs: list[PlannedRun], n_bags: int, bag_size: int) -> None:
        self.problem = problem = runs[0].problem
        positions = _some_of_each(problem.data.target.strata, n_bags)
        sizes = np.minimum(problem.bags.sizes[positions], bag_size)
        if problem.on_disk:  # A dry run reads headers alone, so noise stands in for the instances.
            instances = np.random.default_rng(0).normal(size=(sizes.sum(), problem.bags.n_features))
        else:
            instances = np.concatenate([problem.bags[bag][:bag_size] for bag in positions], dtype=np.float64)
        self.bags = Bags.from_sizes(instances, sizes).with_bag_data(problem.bags.bag_data_at(positions))
        self.target = problem.data.target.subset(positions)
        self.corpus = Corpus(self.bags, None, self._matrix)
        self.requests = [_request(runs[position]) for position in evenly(len(runs), _MOST_RUNS_TRIED)]
        self.measures: list[Measure] = []
        self.matrix_seconds = 0.0

    def run_fold(self, number: int = 0) -> float:
        """Run a fold that tests the same share as a real one, and give its seconds without its matrices."""
        splits, n_bags = self.problem.splits, len(self.bags)
        share = min(0.5, len(splits.train_and_test(*splits.folds[0])[1]) / len(self.problem.bags))
        assignment = np.full((1, n_bags), NEVER_TESTED)
        assignment[0, (evenly(n_bags, math.ceil(share * n_bags)) + number) % n_bags] = 0
        runner = FoldRunner(self.corpus, self.target, None, Splits("test-set", assignment, False), (0, 0))
        self.measures, self.matrix_seconds, started = [], 0.0, time.process_time()
        for request in self.requests:
            runner.run(request, in_detail=False)
        return time.process_time() - started - self.matrix_seconds

    def _matrix(self, bags: Bags, measure: Measure) -> Floats:
        started = time.process_time()
        matrix = measure.within(bags, 1)
        self.matrix_seconds += time.process_time() - started
        self.measures.append(measure)
        return matrix


def _request(run: PlannedRun) -> FitRequest:
    """Stand in for a run, whose real keys and fixed scale would need all its instances."""
    fixed = Scale.identity(run.problem.bags.n_features)
    scales = [None if candidate.fit_on == "train" else fixed for candidate in run.row.candidates]
    return FitRequest("", str(id(run.row)), run.inputs, run.methods, scales, run.metric, (), 0)


def _fold_seconds(runs: list[PlannedRun]) -> float:
    """Grow the sample until a fold is long enough to time, and follow the line through the last two."""
    bags, method = runs[0].problem.bags, runs[0].methods[0]
    n_bags, bag_size, timed = _FIRST_BAGS, _FIRST_SIZE, [(0.0, 0.0)]
    while True:
        trial = _Trial(runs, n_bags, bag_size)
        timed.append((method.workload(trial.bags), trial.run_fold()))
        is_long = len(timed) > 2 and timed[-1][1] + trial.matrix_seconds > _LONG_ENOUGH_SECONDS
        if (
            is_long
            or timed[-1][0] >= method.workload(bags)
            or 4 * trial.bags.packed_bytes > _MOST_SAMPLE_BYTES
        ):
            break
        n_bags, bag_size = 2 * n_bags, bag_size * (2 if method.workload(bags) > len(bags) else 1)
    (earlier_work, earlier), (work, seconds) = timed[-2:]
    # Noise in so short a timing must not flatten the line.
    slope = max((seconds - earlier) / max(work - earlier_work, 1), seconds / work / 4)
    return (seconds + slope * max(method.workload(bags) - work, 0)) * len(runs) / len(trial.requests)


def _matrix_seconds(runs: list[PlannedRun]) -> float:
    """Two folds of a small sample show which matrices are made once, and which in every fold."""
    problem, trial, costs = runs[0].problem, _Trial(runs, _FIRST_BAGS, _FIRST_SIZE), []
    for number in (0, 1):
        trial.run_fold(number)
        costs.append(
            sum(matrix_cost(problem.bags.sizes, problem.bags.n_features, m)[0] for m in trial.measures)
        )
    seconds = costs[0] + costs[1] * (len(problem.splits.folds) - 1)
    is_screened = isinstance(runs[0].methods[0], LazyMethod) and problem.splits.kind == "leave-one-out"
    return min(seconds, SCREENED_MATRICES * costs[0]) if is_screened else seconds


def _some_of_each(strata: Ints, wanted: int) -> Ints:
    """About `wanted` positions, with at least three of each stratum."""
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    shares = [bags[: max(3, math.ceil(wanted * len(bags) / len(strata)))] for bags in members]
    return np.sort(np.concatenate(shares))
