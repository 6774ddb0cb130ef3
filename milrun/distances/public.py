"""The matrix of distances between bags, for use from Python."""

from typing import Any

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.bags import Bags, BagSource
from milrun.core.errors import UserError
from milrun.core.resources import require_memory
from milrun.data.lazy_bags import LazyBags
from milrun.distances.measures import Distance, DistanceName


def bag_distances(
    bags: Any,
    other: Any = None,
    *,
    distance: DistanceName = "min-hausdorff",
    rank: int | None = None,
    n_jobs: int = 1,
) -> Floats:
    """Give the exact distance from each bag to each other bag. Nothing is scaled, or written to disk.

    Every distance starts from the Euclidean distance of each instance to its nearest in the other bag.

    Parameters
    ----------
    bags : sequence of array-like of shape (n_instances, n_features), or a 3-D array
        The bags of the rows. Those that `milrun.load` leaves on disk are read into memory.
    other : sequence of array-like of shape (n_instances, n_features), or a 3-D array, default=None
        The bags of the columns. If None, they are `bags`.
    distance : str, default="min-hausdorff"
        How the nearest-instance distances become one number:

        - "min-hausdorff": the smallest.
        - "directed-hausdorff": the largest from the row's bag, so the matrix is not symmetric.
        - "max-hausdorff": the largest in either direction.
        - "ranked-hausdorff": the `rank`-th smallest, in the direction where that is larger.
        - "mean-min": their mean, averaged over the two directions.
    rank : int, default=None
        For "ranked-hausdorff" only: 1 is the smallest. A bag with fewer instances gives its largest.
    n_jobs : int, default=1
        The number of threads, or -1 for all cores. The result does not depend on it.

    Returns
    -------
    distances : ndarray of shape (len(bags), len(other))
        Each depends on its two bags alone, to the last bit.

    Raises
    ------
    ValueError
        If a bag is empty or has a value that is not finite, if the bags differ in their number of features,
        or if the bags or the matrix would exceed the memory budget, which `MILRUN_MEMORY` sets.

    See Also
    --------
    CitationKNN : A classifier on these distances, which scales the features first.

    Examples
    --------
    >>> from milrun import bag_distances
    >>> bags = [[[0, 0], [9, 12]], [[3, 4]]]
    >>> bag_distances(bags).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    >>> bag_distances(bags, distance="directed-hausdorff").tolist()
    [[0.0, 10.0], [5.0, 0.0]]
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
    source = bags.source if isinstance(bags, LazyBags) else bags
    if isinstance(source, BagSource):
        if not len(source):
            raise UserError(f"There are no bags in {argument}.")
        packed = source.packed()
        if not (np.isfinite(packed.instances.min()) and np.isfinite(packed.instances.max())):
            position = packed.owners[np.isfinite(packed.instances).all(axis=1).argmin()]
            raise UserError(f"{argument}[{position}] has an empty or infinite value. Fill it in first.")
        return packed
    if isinstance(bags, str | dict) or not hasattr(bags, "__iter__"):
        raise UserError(
            f"{argument} must be a list of 2-D arrays or a 3-D array, not {type(bags).__name__}. "
            "For a file, pass milrun.load(path).bags; for a distance, write distance=NAME."
        )
    try:
        return Bags.pack(bags)
    except UserError as error:
        raise UserError(str(error).replace("bags[", f"{argument}[")) from None
