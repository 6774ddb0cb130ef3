import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from milrun.core.bags import BagList, Bags
from milrun.core.errors import UserError
from milrun.core.resources import memory_budget
from milrun.data.lazy_bags import LazyBags
from milrun.distances.costs import matrix_cost
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance
from milrun.distances.public import bag_distances

BAGS = [[[0, 0], [6, 8]], [[3, 4]], [[0, 0]]]


def test_rows_are_the_first_bags_and_columns_the_others():
    assert bag_distances(BAGS, distance="directed-hausdorff").tolist() == [[0, 5, 10], [5, 0, 5], [0, 5, 0]]
    assert bag_distances(BAGS[:1], BAGS[1:], distance="mean-min", n_jobs=-1).tolist() == [[5, 2.5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bags": "musk1"}, "milrun.load"),
        ({"bags": np.zeros((3, 2))}, "2-D array"),
        ({"bags": BAGS, "other": "mean-min"}, "distance=NAME"),
        ({"bags": BAGS, "other": [[[1, 2, 3]]]}, "2 features, but other has 3"),
        ({"bags": BAGS, "other": [[[1, np.inf]]]}, r"other\[0\]\[0, 1\] is inf"),
        ({"bags": BAGS, "n_jobs": 0}, "-1 for all cores"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        bag_distances(**arguments)


@pytest.mark.parametrize(("text", "n_bytes"), [("4GB", 4e9), ("1.5 g", 1.5e9), ("512MiB", 2**29)])
def test_the_budget_is_read_from_the_environment(monkeypatch, text, n_bytes):
    monkeypatch.setenv("MILRUN_MEMORY", text)
    assert memory_budget() == n_bytes


@pytest.mark.parametrize("text", ["4", "lots", "-1GB", "0GB"])
def test_an_unclear_budget_is_refused(monkeypatch, text):
    monkeypatch.setenv("MILRUN_MEMORY", text)
    with pytest.raises(UserError, match="such as 4GB"):
        memory_budget()


def test_a_matrix_beyond_the_budget_is_refused_with_its_size(monkeypatch):
    monkeypatch.setenv("MILRUN_MEMORY", "1MB")
    with pytest.raises(UserError, match=r"1,000 bags needs about 8.0 MB.*1.0 MB.*MILRUN_MEMORY"):
        bag_distances(np.zeros((1000, 1, 1)))


@pytest.mark.parametrize("measure", [Distance("max-hausdorff"), RbfSetKernel((1.0,), "migraph")], ids=repr)
def test_large_bags_stay_within_the_estimated_memory(measure):
    sizes = [5000, 3000, *[1] * 700]
    bags = Bags.from_sizes(np.random.default_rng(0).normal(size=(sum(sizes), 2)), sizes)
    tracemalloc.start()
    measure.within(bags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix_cost(sizes, 2, measure)[1] < 8 * 5000 * 3000


def test_bags_on_disk_are_packed_within_the_budget(monkeypatch):
    arrays = list(np.random.default_rng(0).normal(size=(4, 50, 9)).astype(np.float16))
    lazy = LazyBags(BagList(arrays))
    np.testing.assert_array_equal(bag_distances(lazy, lazy.source), bag_distances(arrays))
    arrays[2][7, 1] = np.nan
    with pytest.raises(UserError, match=r"other\[2\] has an empty"):
        bag_distances(lazy[:2], lazy)
    monkeypatch.setenv("MILRUN_MEMORY", "5KB")
    with pytest.raises(UserError, match="Holding all 200 instances"):
        bag_distances(lazy)


def test_distances_import_no_heavy_library():
    code = (
        "import sys, milrun.distances.view; from milrun.distances.public import bag_distances;"
        f"bag_distances({BAGS}); sys.exit(bool({{'scipy', 'pandas', 'sklearn'}} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
