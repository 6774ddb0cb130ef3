import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from milrun.core import threads
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.distances.engine import nearest
from milrun.distances.engine import tiles as engine
from milrun.distances.exact import paired_distances
from milrun.distances.measures import Distance

DISTANCES = [
    Distance("min-hausdorff"),
    Distance("directed-hausdorff"),
    Distance("max-hausdorff"),
    Distance("ranked-hausdorff", 3),
    Distance("mean-min"),
]

HAZARDS = {
    "plain": lambda x, owners, rng: x,
    "half offset by 1e8": lambda x, owners, rng: x + 1e8 * (owners % 2)[:, None],
    "all offset by 1e8": lambda x, owners, rng: x + 1e8,
    "duplicates": lambda x, owners, rng: x[rng.integers(0, min(12, len(x)), len(x))],
    "1e-6 apart": lambda x, owners, rng: x[rng.integers(0, min(5, len(x)), len(x))] + 1e-6 * x,
    "uneven features": lambda x, owners, rng: x * np.logspace(-6, 6, x.shape[1]),
    "near 1e20": lambda x, owners, rng: x * 1e20,
    "near 1e-25": lambda x, owners, rng: x * 1e-25,
    "1e20 beside 1e-25": lambda x, owners, rng: x * np.where(owners % 2, 1e20, 1e-25)[:, None],
    "outliers": lambda x, owners, rng: x / rng.uniform(size=(len(x), 1)) ** 4,
    "0.1 lattice": lambda x, owners, rng: np.round(x * 2) / 10,
    "one row in half": lambda x, owners, rng: np.where(rng.random((len(x), 1)) < 0.5, x[0], x),
    "a row to a bag": lambda x, owners, rng: x[owners],
    "copies but for a tiny feature": lambda x, owners, rng: np.c_[x[owners % 2, 1:], 1e-30 * x[:, 0]],
    "binary": lambda x, owners, rng: 1.0 * (x > 1),
    "0 or 0.1": lambda x, owners, rng: 0.1 * (x > 0),
    "binary with unequal gaps": lambda x, owners, rng: (x > 1) * np.abs(x[0]) + x[-1],
    "counts about the limit of float32": lambda x, owners, rng: (
        np.rint(x * rng.choice([40, 80, 900])) / 8 + 1e8
    ),
    "binary but for the last value": lambda x, owners, rng: (x > 0) + 1e-9 * (x == x[-1, -1]),
    "all equal": lambda x, owners, rng: np.full_like(x, 0.3),
}


def hazardous_bags(hazard, sizes, n_features, seed=0):
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return Bags.from_sizes(HAZARDS[hazard](rng.normal(size=(len(owners), n_features)), owners, rng), sizes)


def by_definition(distance, a, b):
    table = np.sqrt(np.cumsum((a[:, None] - b) ** 2, axis=2)[:, :, -1])  # Added from first to last.
    there, back = table.min(axis=1), table.min(axis=0)
    if distance.name == "ranked-hausdorff":
        return max(np.sort(near)[min(distance.rank, len(near)) - 1] for near in (there, back))
    return {
        "min-hausdorff": there.min(),
        "directed-hausdorff": there.max(),
        "max-hausdorff": max(there.max(), back.max()),
        "mean-min": (there.mean() + back.mean()) / 2,
    }[distance.name]


def brute_force(distance, left, right):
    return np.array([[by_definition(distance, a, b) for b in right] for a in left])


def assert_matches_brute_force(distance, bags, matrix):
    np.testing.assert_array_equal(matrix, brute_force(distance, bags, bags))


@pytest.mark.parametrize("hazard", HAZARDS)
@pytest.mark.parametrize("distance", DISTANCES, ids=lambda distance: distance.name)
def test_hazards_give_exact_distances_whatever_the_tiles(distance, hazard, monkeypatch):
    bags = hazardous_bags(hazard, [1, 14, 3, 3, 70, 1, 9, 14, 2, 45], 31)
    matrix = distance.within(bags)
    assert_matches_brute_force(distance, bags, matrix)
    monkeypatch.setattr(engine, "TILE_ROWS", 30)
    np.testing.assert_array_equal(distance.within(bags, n_jobs=2), matrix)


@given(
    st.sampled_from(DISTANCES),
    st.sampled_from(list(HAZARDS)),
    st.lists(st.sampled_from([1, 1, 1, 2, 3, 9, 26]), min_size=2, max_size=12),
    st.sampled_from([1, 2, 9, 40]),
    st.sampled_from([3, 8, 32, 768]),
    st.integers(0, 999),
)
def test_any_subsets_get_the_bits_of_the_whole_matrix(
    monkeypatch, distance, hazard, sizes, width, tile, seed
):
    bags = hazardous_bags(hazard, sizes, width, seed)
    monkeypatch.setattr(engine, "TILE_ROWS", 768)
    matrix = distance.within(bags)
    assert_matches_brute_force(distance, bags, matrix)
    rng = np.random.default_rng(seed)
    left, right = (rng.permutation(len(bags))[: rng.integers(1, len(bags) + 1)] for _ in range(2))
    monkeypatch.setattr(engine, "TILE_ROWS", tile)
    there, back = distance.between(bags.take(left), bags.take(right))
    np.testing.assert_array_equal(there, matrix[np.ix_(left, right)])
    np.testing.assert_array_equal(back, matrix[np.ix_(right, left)])


def test_squares_are_added_from_the_first_feature_to_the_last():
    bags = hazardous_bags("0.1 lattice", [1] * 6 + [2] * 6, 40)
    squares = np.cumsum((bags.instances[:, None] - bags.instances) ** 2, axis=2)[:, :, -1]
    expected = np.minimum.reduceat(np.minimum.reduceat(np.sqrt(squares), bags.starts), bags.starts, axis=1)
    np.testing.assert_array_equal(Distance().within(bags), expected)
    for last in (1, 11):
        assert Distance().between(bags.take([0]), bags.take([last]))[0] == expected[0, last]


@pytest.mark.parametrize("hazard", ["one row in half", "duplicates", "binary", "0 or 0.1"])
@pytest.mark.parametrize("distance", DISTANCES, ids=lambda distance: distance.name)
def test_ties_are_exact_to_the_bit_and_few_are_measured(distance, hazard, monkeypatch):
    def counted(left, rows, right, others):
        measured.append(len(rows))
        return paired_distances(left, rows, right, others)

    measured, bags = [], hazardous_bags(hazard, [40, 40, 33, 50, 40], 12)
    monkeypatch.setattr(nearest, "paired_distances", counted)
    assert_matches_brute_force(distance, bags, distance.within(bags))
    assert sum(measured) <= len(bags.instances) * (len(bags) if distance.name == "mean-min" else 1)


@pytest.mark.parametrize("distance", DISTANCES, ids=lambda distance: distance.name)
@pytest.mark.parametrize("hazard", ["0.1 lattice", "duplicates", "binary"])
def test_a_huge_bag_among_many_single_instances(distance, hazard, monkeypatch):
    monkeypatch.setattr(engine, "TILE_ROWS", 16)
    bags = hazardous_bags(hazard, [300] + [1] * 18, 3)
    assert_matches_brute_force(distance, bags, distance.within(bags))


@pytest.mark.parametrize("factor", [2.0**600, 2.0**-600])
@pytest.mark.parametrize("sizes", [[1, 1, 1], [1, 4, 6]])
def test_values_whose_squares_leave_float64(factor, sizes):
    bags = hazardous_bags("plain", sizes, 4)
    distance = Distance("max-hausdorff")
    matrix = distance.within(Bags(bags.instances * factor, bags.offsets))
    np.testing.assert_allclose(matrix / factor, brute_force(distance, bags, bags), rtol=1e-14)


@given(st.sampled_from(DISTANCES), st.integers(1, 7), st.integers(1, 7), st.integers(0, 999))
def test_the_witnesses_are_as_far_apart_as_their_bags(distance, ours, theirs, seed):
    left, right = hazardous_bags("0.1 lattice", [ours, theirs], 3, seed)
    row, column = distance.deciding_pair(left, right)
    expected = by_definition(Distance() if distance.name == "mean-min" else distance, left, right)
    assert cdist(left, right)[row, column] == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("name", "rank", "message"),
    [
        ("min-hausdorf", None, "Did you mean 'min-hausdorff'"),
        ("ranked-hausdorff", None, "needs a rank"),
        ("ranked-hausdorff", 0, "1 or more"),
        ("ranked-hausdorff", 1.5, "whole number"),
        ("mean-min", 2, "takes no rank"),
    ],
)
def test_bad_names_and_ranks_are_refused(name, rank, message):
    with pytest.raises(UserError, match=message):
        Distance(name, rank)


def test_blas_has_one_thread_inside_tasks_and_gets_its_own_back():
    def blas_threads():
        return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

    if not blas_threads():
        pytest.skip("this BLAS has no thread control")
    seen = []
    with threadpool_limits(2):
        before = blas_threads()
        threads.run_tasks(lambda _: seen.append(min(blas_threads())), [0], n_jobs=1)
        assert (seen, blas_threads()) == ([1], before)
