"""What tasks will cost, before they run."""

import time
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from milrun.core.arrays import Ints
from milrun.core.bags import Bags, BagSource
from milrun.core.errors import UserError
from milrun.distances.costs import matrix_cost
from milrun.distances.pool import Pool
from milrun.experiments.plan import Problem, Task
from milrun.methods.base import DistanceMethod, Method, Training
from milrun.methods.external import External
from milrun.methods.neighbours.lazy import LazyMethod
from milrun.training.fitting import fit
from milrun.training.held_out import INNER_FOLDS

PILOT_BAGS = 100
PILOT_BAG_SIZE = 10
SCREENED_MATRICES = 8  # What neighbour searches cost over all folds, as they share one matrix for screening.


@dataclass(frozen=True)
class Cost:
    seconds: float | None  # On one core, with nothing cached. None if it cannot be told.
    memory: int


def memory_needed(bags: BagSource, methods: list[Method]) -> int:
    """Peak bytes of one process that runs these methods on these bags."""
    own = max(method.own_memory(bags) for method in methods)
    if all(method.reads_one_bag_at_a_time for method in methods):
        # A few copies of the summaries, and of the largest bag as doubles.
        return own + 8 * bags.n_features * (16 * len(bags) + 3 * int(bags.sizes.max()))
    if not any(method.pairwise for method in methods):
        return own + 4 * bags.packed_bytes
    # A fold takes its slice of the matrix, and a kernel method's solver takes a copy of that.
    copies = 1 if all(isinstance(method, LazyMethod) for method in methods) else 3
    return own + matrix_cost(bags.sizes, bags.n_features)[1] + copies * 8 * len(bags) ** 2


def estimate(problem: Problem, tasks: list[Task]) -> Cost:
    """For tasks of one model: a timed fit on a sample of the bags, scaled up, plus the matrices."""
    memory = memory_needed(problem.bags, [method for task in tasks for method in task.methods])
    if (one_fit := _pilot_seconds(problem, tasks[0].methods[0])) is None:
        return Cost(None, memory)
    fits = sum(1 + INNER_FOLDS * len(task.methods) * (len(task.methods) > 1) for task in tasks)
    return Cost(one_fit * fits * len(problem.splits.folds) + _matrix_seconds(problem, tasks), memory)


def _matrix_seconds(problem: Problem, tasks: list[Task]) -> float:
    counts = {}
    for task in tasks:
        for method, scale in zip(task.methods, task.scales, strict=True):
            if not method.pairwise:
                continue
            count = 1 if scale or method.scaling == "none" else len(problem.splits.folds)
            measure = method.measure if isinstance(method, DistanceMethod) else None
            screened = isinstance(method, LazyMethod) and problem.splits.kind == "leave-one-out"
            counts[measure, method.scaling, scale] = min(count, SCREENED_MATRICES) if screened else count
    bags = problem.bags
    return sum(n * matrix_cost(bags.sizes, bags.n_features, key[0])[0] for key, n in counts.items())


def _pilot_seconds(problem: Problem, method: Method) -> float | None:
    if isinstance(method, External):
        return None  # A dry run does not fit a user's model, whose cost has no known bound.
    positions = _some_of_each_class(problem.target.strata)
    sample = Bags.pack([problem.bags[i][:PILOT_BAG_SIZE] for i in positions], allow_empty_cells=True)
    view = Pool(sample).view()
    training = Training(view, problem.target.subset(positions))
    try:
        with threadpool_limits(1):
            for _ in range(2):  # The first pays for imports and matrices.
                started = time.process_time()
                fit(method, training).predict(view.subset(np.arange(0, len(view), 10)))
    except UserError:
        return None
    return (time.process_time() - started) * method.workload(problem.bags) / method.workload(sample)


def _some_of_each_class(labels: Ints) -> Ints:
    classes = np.unique(labels)
    share = max(2, PILOT_BAGS // len(classes))
    return np.sort(np.concatenate([np.flatnonzero(labels == code)[:share] for code in classes]))
