"""What is too large is refused before the work."""

import gzip

import numpy as np
import pytest
from data_files import CLEAN, refusal, saved
from scipy.io import savemat

from milrun.data.read import limits


def test_a_file_over_the_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", len(CLEAN) - 10)
    assert "over the limit" in refusal(saved(CLEAN))


def test_files_that_unpack_to_too_much(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 10**6)
    saved(gzip.compress(CLEAN.encode() + b"a,no,0,0\n" * 10**6), "big.csv.gz")
    np.savez_compressed("big.npz", features=np.zeros((10**6, 1)))
    savemat("big.mat", {"features": np.zeros((10**6, 1))}, do_compression=True)
    for name in ("big.csv.gz", "big.npz", "big.mat"):
        assert "unpacks to more than" in refusal(name)


@pytest.mark.parametrize(
    ("name", "text"),
    [("wide.svm", "0:0:1 99999999999:1\n"), ("wide.csv", "bag,label" + ",x" * 110_000 + "\n")],
    ids=["svm", "csv"],
)
def test_too_many_features(name, text):
    assert "over the limit of 100,000" in refusal(saved(text, name))


def test_a_small_sparse_file_of_too_many_values():
    assert "over the limit" in refusal(saved("0:0:1 100000:1\n" * 41_000, "sparse.svm"))


def test_an_endless_line():
    assert "a line is over the limit" in refusal(saved("1" * (limits.MAX_LINE + 1)))


def test_an_array_that_claims_more_than_its_file_holds():
    with saved("", "claim.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    assert "too short" in refusal("claim.npy")
