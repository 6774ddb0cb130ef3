"""A key for what a data set holds, whichever way it was written down."""

import hashlib

from milrun.core.duplicates import content_digest
from milrun.data.dataset import Dataset


def fingerprint(dataset: Dataset) -> str:
    """The same for any order of bags or rows, any bag names, and any spelling of the classes.

    It changes with any value, with the order of features, and with any instance's bag or bag's class.
    """
    codes = dataset.codes.tolist() or [-1] * len(dataset.ids)
    bags = (
        f"{code} {digest}" for code, digest in zip(codes, map(content_digest, dataset.packed), strict=True)
    )
    return hashlib.sha256("\n".join(sorted(bags)).encode()).hexdigest()
