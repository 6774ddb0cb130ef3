"""A key for what a data set holds, whichever way it was written down."""

import hashlib

from milrun.core.duplicates import content_digest
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset
from milrun.data.sparse_bags import SparseBags

_MOST_BYTES_TO_SORT = 64 * 10**6


def fingerprint(dataset: Dataset) -> str:
    """The same for any order of bags or rows, any bag names, and any spelling of the classes.

    It changes with any value, with the order of features, and with any instance's bag or bag's target.
    Large data on disk or in a sparse matrix is not read for it, so there the order and precision of a bag's
    rows count too.
    """
    source = dataset.source
    is_unpacked = any(isinstance(root, BagFiles | SparseBags) for root in source.roots())
    is_large = is_unpacked and source.packed_bytes > _MOST_BYTES_TO_SORT
    keys = source.bag_keys if is_large else map(content_digest, source)
    targets = dataset.target.as_y().tolist() or [-1] * len(dataset.ids)
    bags = (f"{target} {key}" for target, key in zip(targets, keys, strict=True))
    return hashlib.sha256("\n".join(sorted(bags)).encode()).hexdigest()
