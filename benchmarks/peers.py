"""Other ways to the maximal Hausdorff matrix, each written as well as its library allows."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_chunked

from milrun.core.arrays import Floats
from milrun.core.bags import Bags

_PRODUCT_ROWS = 512


def cdist_loop(bags: Bags) -> Floats:
    def one_pair(left: Floats, right: Floats) -> float:
        table = cdist(left, right)
        return max(table.min(axis=0).max(), table.min(axis=1).max())

    return _upper_triangle(bags, one_pair)


def hausdorff_package(bags: Bags) -> Floats:
    from hausdorff import hausdorff_distance

    return _upper_triangle(bags, hausdorff_distance)


def chunked(bags: Bags) -> Floats:
    """Chunks of 16 MB are quicker than scikit-learn's default of 1 GB."""
    chunks = pairwise_distances_chunked(
        bags.instances,
        reduce_func=lambda chunk, _: np.minimum.reduceat(chunk, bags.starts, axis=1),
        working_memory=16 if bags.n_features < 50 else 128,
    )
    directed = np.maximum.reduceat(np.vstack(list(chunks)), bags.starts)
    return np.maximum(directed, directed.T)


def bare_product(bags: Bags) -> None:
    """The float64 products of the upper triangle, into one reused tile, with nothing read from them."""
    blocks = [bags.instances[i : i + _PRODUCT_ROWS] for i in range(0, len(bags.instances), _PRODUCT_ROWS)]
    tile = np.empty(_PRODUCT_ROWS**2)
    for first, left in enumerate(blocks):
        for right in blocks[first:]:
            np.matmul(left, right.T, out=tile[: len(left) * len(right)].reshape(len(left), len(right)))


def _upper_triangle(bags: Bags, one_pair: Callable[[Floats, Floats], float]) -> Floats:
    matrix = np.zeros((len(bags), len(bags)))
    for (i, left), (j, right) in combinations(enumerate(bags), 2):
        matrix[i, j] = matrix[j, i] = one_pair(left, right)
    return matrix
