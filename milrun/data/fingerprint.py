"""A key for what a data set holds, whichever way it was written down."""

import hashlib

import numpy as np

from milrun.data.dataset import Dataset


def fingerprint(dataset: Dataset) -> str:
    """The same for any order of bags or rows, any bag names, and any spelling of the classes.

    It changes with any value, with the order of features, and with any instance's bag or bag's class.
    """
    codes = dataset.codes.tolist() or [-1] * len(dataset.ids)
    bags = []
    for bag, code in zip(dataset.packed, codes, strict=True):
        # Adding zero turns -0.0 into 0.0, and NaN has many bit patterns.
        values = np.where(np.isnan(bag), np.nan, bag + 0.0).astype("<f8")
        rows = b"".join(sorted(row.tobytes() for row in values))
        bags.append(hashlib.sha256(f"{code} {values.shape}".encode() + rows).digest())
    return hashlib.sha256(b"".join(sorted(bags))).hexdigest()
