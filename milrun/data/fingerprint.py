"""A key for what a data set holds, whichever way it was written down."""

import hashlib

from milrun.core.duplicates import content_digest
from milrun.data.bag_files import BagFiles
from milrun.data.dataset import Dataset

_MOST_BYTES_TO_SORT = 64 * 10**6


def fingerprint(dataset: Dataset) -> str:
    """The same for any order of bags or rows, any bag names, and any spelling of the classes.

    It changes with any value, with the order of features, and with any instance's bag or bag's target.
    A large cohort on disk is not read for it, so there the order and precision of a bag's rows count too.
    """
    source = dataset.source
    on_disk = any(isinstance(root, BagFiles) for root in source.roots())
    is_large = on_disk and source.packed_bytes > _MOST_BYTES_TO_SORT
    keys = source.bag_keys if is_large else map(content_digest, source)
    targets = dataset.target.as_y().tolist() or [-1] * len(dataset.ids)
    bags = (f"{target} {key}" for target, key in zip(targets, keys, strict=True))
    return hashlib.sha256("\n".join(sorted(bags)).encode()).hexdigest()
