"""Counts and their logarithms are told apart by their values, in training and against a model."""

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of

from milrun.data.loading import as_dataset

COUNTS = np.random.default_rng(0).negative_binomial(1, 0.1, (40, 6)).astype(float)
SCALES = {"counts": COUNTS, "logged": np.log1p(COUNTS), "estimated": COUNTS * 1.37}


def read(scale, **options):
    genes = pd.DataFrame(SCALES[scale], columns=[f"g{k}" for k in range(6)])
    return as_dataset(genes.assign(bag=np.arange(40) // 10, label=np.arange(40) // 20), **options)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("transform", ["lognorm", "log1p", "arcsinh:1", None])
def test_a_transform_for_counts_warns_only_of_logarithms(scale, transform):
    is_wrong = scale == "logged" and transform in ("lognorm", "log1p")
    assert codes_of(read(scale, transform=transform), "warning") == ({"not-counts"} if is_wrong else set())


@pytest.mark.parametrize(
    ("trained", "transform", "new", "differs"),
    [
        ("counts", "lognorm", "logged", True),
        ("estimated", "lognorm", "logged", True),
        ("counts", None, "logged", True),
        ("logged", None, "counts", True),
        ("counts", "lognorm", "estimated", False),
        ("counts", "lognorm", "counts", False),
        ("logged", "log1p", "logged", False),
    ],
)
def test_new_bags_on_another_scale_are_warned_of(trained, transform, new, differs):
    schema = read(trained, transform=transform).schema
    assert ("scale-differs" in codes_of(read(new, like=schema), "warning")) == differs
    assert ("scale-differs" in codes_of(as_dataset(read(new), like=schema), "warning")) == differs


@pytest.mark.parametrize(
    ("choice", "level"),
    [
        ({"features": "g0"}, "warning"),
        ({"drop": "g[0-3]"}, "warning"),
        ({"features": "g[0-4]"}, "note"),
        ({"features": "g*"}, None),
        ({"drop": "g0"}, None),
    ],
)
def test_lognorm_says_when_its_total_is_of_few_features(choice, level):
    findings = read("counts", transform="lognorm", **choice).findings
    assert [f.level for f in findings if f.code == "partial-total"] == ([level] if level else [])
