"""The matrix of distances between bags, for use from Python."""

from typing import Any

from milrun.core.arrays import Floats
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.resources import require_memory
from milrun.distances.measures import Distance, DistanceName


def bag_distances(
    bags: Any,
    other: Any = None,
    *,
    distance: DistanceName = "min-hausdorff",
    rank: int | None = None,
    n_jobs: int = 1,
) -> Floats:
    """The exact distance from each bag to each other bag. Nothing is scaled, and nothing written to disk.

    Parameters
    ----------
    bags : list of arrays of shape (instances, features), or a 3-D array
    other : the same, optional
        The bags of the columns; by default, `bags`.
    distance : str
        "min-hausdorff", "directed-hausdorff" (from the row's bag), "max-hausdorff", "ranked-hausdorff"
        or "mean-min".
    rank : int, optional
        Which nearest-instance distance "ranked-hausdorff" takes, from 1 for the smallest.
    n_jobs : int
        Threads, or -1 for all cores. The result does not depend on it.

    Returns
    -------
    array of shape (len(bags), len(other))

    Examples
    --------
    >>> bag_distances([[[0, 0], [6, 8]], [[3, 4]]]).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    measure = Distance(distance, rank)
    left = _packed(bags, "bags")
    if other is None:
        require_memory(8 * len(left) ** 2, f"The matrix of {len(left):,} bags")
        return measure.within(left, n_jobs)
    right = _packed(other, "other")
    if right.n_features != left.n_features:
        raise UserError(f"bags have {left.n_features} features, but other has {right.n_features}.")
    n_bytes = (8 if measure.symmetric else 16) * len(left) * len(right)
    require_memory(n_bytes, f"The matrix of {len(left):,} by {len(right):,} bags")
    return measure.between(left, right, n_jobs)[0]


def _packed(bags: Any, argument: str) -> Bags:
    if isinstance(bags, Bags):
        return bags
    if isinstance(bags, str | dict) or not hasattr(bags, "__iter__"):
        raise UserError(
            f"{argument} must be a list of 2-D arrays or a 3-D array, not {type(bags).__name__}. "
            "For a file, pass milrun.load(path).bags; for a distance, write distance=NAME."
        )
    try:
        return Bags.pack(bags)
    except UserError as error:
        raise UserError(str(error).replace("bags[", f"{argument}[")) from None
