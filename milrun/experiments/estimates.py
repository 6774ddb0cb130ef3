"""What work will cost, from the bags' sizes alone."""

from milrun.core.bags import BagSource
from milrun.distances.costs import matrix_cost
from milrun.evaluation.splitting import Splits
from milrun.methods.base import DistanceMethod, Method
from milrun.methods.neighbours.lazy import LazyMethod

SCREENED_MATRICES = 8  # What neighbour searches cost under leave-one-out, as the folds share one matrix.


def memory_needed(bags: BagSource, methods: list[Method]) -> int:
    """Peak bytes of one process that runs these methods on these bags."""
    fitting = max(method.working_memory(bags) for method in methods)
    if all(method.reads_one_bag_at_a_time for method in methods):
        # A few copies of the summaries, and of the largest bag as doubles.
        return fitting + 8 * bags.n_features * (16 * len(bags) + 3 * int(bags.sizes.max()))
    if not any(method.pairwise for method in methods):
        return fitting + 4 * bags.packed_bytes
    # A fold takes its slice of the matrix, and a kernel method's solver takes a copy of that.
    copies = 1 if all(isinstance(method, LazyMethod) for method in methods) else 3
    return fitting + matrix_cost(bags.sizes, bags.n_features)[1] + copies * 8 * len(bags) ** 2


def matrix_seconds(bags: BagSource, splits: Splits, methods: list[Method], one_scale: bool = False) -> float:
    """Estimate one core's time for each distance and scaling's matrix, in each fold unless one serves."""
    counts = {}
    for method in methods:
        if method.pairwise:
            count = 1 if one_scale or method.scaling == "none" else len(splits.folds)
            screened = isinstance(method, LazyMethod) and splits.kind == "leave-one-out"
            measure = method.measure if isinstance(method, DistanceMethod) else None
            counts[measure, method.scaling] = min(count, SCREENED_MATRICES) if screened else count
    return sum(n * matrix_cost(bags.sizes, bags.n_features, measure)[0] for (measure, _), n in counts.items())


def format_duration(seconds: float) -> str:
    units = ((86_400, "days"), (3600, "h"), (60, "min"))
    length, unit = next(((length, unit) for length, unit in units if seconds > 2 * length), (1, "s"))
    return f"{max(1, round(seconds / length)):,} {unit}"
