"""What milrun exports for other tools: a study's folds, and the distances between bags."""

from milrun.core.arrays import Floats
from milrun.core.cache import Cache
from milrun.core.errors import UserError
from milrun.core.resources import require_memory
from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.distances.costs import matrix_cost
from milrun.distances.measures import Distance
from milrun.distances.scaling import Imputation, ScalingName, fit_scale
from milrun.evaluation.splitting import k_fold
from milrun.experiments.execution.matrices import MatrixMaker
from milrun.report.render.table import Cell, Table
from milrun.workflows.running import cluster_at

_BYTES_IN_A_CELL = 100  # A number takes about this much on its way into a CSV.


def fold_table(data: Dataset, folds: int, repeats: int, seed: int) -> Table:
    """List each bag's fold in each repeat, as a study would draw them. Both count from 1."""
    if data.target_names:
        raise UserError("Targets that different bags have get different folds. Name one with --label.")
    rows: list[list[Cell]] = [
        [bag, fold + 1, repeat + 1]
        for repeat, assignment in enumerate(k_fold(data, folds, repeats, seed).assignment.tolist())
        for bag, fold in zip(data.ids, assignment, strict=True)
    ]
    return Table("", ["bag", "fold", "repeat"], rows)


def distance_matrix(
    data: Dataset,
    distance: Distance,
    scaling: ScalingName,
    impute: Imputation | None,
    *,
    workspace: Workspace,
    cores: int,
    scheduler: str | None,
    for_csv: bool,
) -> Floats:
    """Measure from each bag to each, under the scale of them all. A matrix `for_csv` needs more memory."""
    bags, cache = data.source.packed(), Cache(workspace.cache)
    text_bytes = _BYTES_IN_A_CELL * len(bags) ** 2 if for_csv else 0
    needed = matrix_cost(bags.sizes, bags.n_features, distance)[1] + text_bytes
    require_memory(needed, f"The matrix of {len(bags):,} bags{' as CSV' if for_csv else ''}")
    with cluster_at(scheduler) as cluster:
        scaled = fit_scale(bags, scaling, None, impute).apply(bags)
        matrix = MatrixMaker(cache, cores, cluster)(scaled, distance)
    cache.trim()
    return matrix


def distance_table(data: Dataset, matrix: Floats) -> Table:
    """Head the matrix's rows and columns with the bags' names."""
    rows = [[bag, *row] for bag, row in zip(data.ids, matrix.tolist(), strict=True)]
    return Table("", ["bag", *data.ids], rows)
