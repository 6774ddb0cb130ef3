"""Where APR and Diverse Density start to look for the concept."""

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.bags import Bags
from milrun.methods.units import typical_spread

_CANDIDATES = 1000  # Each is compared with every instance, so their number is bounded.
_BLOCK_CELLS = 2**22


def telling_instances(bags: Bags, labels: Ints) -> Ints:
    """List one row of each positive bag, in order of how well nearness to it marks a bag as positive."""
    rows = _candidates(bags, labels)
    # Single precision is faster, and rounds away the last bits that a change of units disturbs.
    values = ((bags.instances - bags.instances.mean(axis=0)) / typical_spread(bags)).astype(np.float32)
    norms = np.einsum("ij,ij->i", values, values)
    step = max(1, _BLOCK_CELLS // len(values))
    misranked = []
    for block in np.split(rows, range(step, len(rows), step)):
        # A candidate's own norm is left out, because it changes no order.
        for nearest in np.minimum.reduceat(norms - 2 * values[block] @ values.T, bags.starts, axis=1):
            negatives = np.sort(nearest[labels == 0])
            misranked.append(np.searchsorted(negatives, nearest[labels == 1], side="right").sum())
    ranked = rows[np.argsort(misranked, kind="stable")]
    return ranked[np.sort(np.unique(bags.owners[ranked], return_index=True)[1])]


def _candidates(bags: Bags, labels: Ints) -> Ints:
    """List the rows of the smallest positive bags. Each holds the concept somewhere, and these cost least."""
    positives = np.flatnonzero(labels == 1)
    positives = positives[np.argsort(bags.sizes[positives], kind="stable")]
    rows = bags.rows(positives[: 1 + np.searchsorted(bags.sizes[positives].cumsum(), _CANDIDATES)])
    return rows[:: max(1, len(rows) // _CANDIDATES)]
