"""A key for what a data set holds, whichever way it was written down."""

import hashlib

import numpy as np

from milrun.bags import Bags
from milrun.data.dataset import Dataset


def fingerprint(dataset: Dataset) -> str:
    """The same for any order of bags or rows, any bag names, and any spelling of the classes.

    It changes with any value, with the order of features, and with any instance's bag or bag's class.
    """
    codes = dataset.codes.tolist() or [-1] * len(dataset.ids)
    bags = (f"{code} {digest}" for code, digest in zip(codes, bag_digests(dataset.packed), strict=True))
    return hashlib.sha256("\n".join(sorted(bags)).encode()).hexdigest()


def bag_digests(bags: Bags) -> list[str]:
    """A key for each bag's instances, in any order."""
    digests = []
    for bag in bags:
        # Adding zero turns -0.0 into 0.0, and NaN has many bit patterns.
        values = np.where(np.isnan(bag), np.nan, bag + 0.0).astype("<f8")
        rows = b"".join(sorted(row.tobytes() for row in values))
        digests.append(hashlib.sha256(str(values.shape).encode() + rows).hexdigest())
    return digests
