import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.distances import kernels
from milrun.distances.kernels import RbfSetKernel

GAMMAS = (0.4, 0.1, 1.6, 0.7, 500.0)


def brute_force(bags, gamma, weighting):
    def weights(bag):
        squares = cdist(bag, bag, "sqeuclidean")
        near = (squares <= squares.mean() * (1 + 1e-9)).sum(axis=1)
        return 1 / near if weighting == "migraph" else np.ones(len(bag))

    weighted = [(bag, weights(bag)) for bag in bags]
    sums = np.array(
        [[u @ np.exp(-gamma * cdist(a, b, "sqeuclidean")) @ v for b, v in weighted] for a, u in weighted]
    )
    return sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))


@given(
    st.sampled_from(["uniform", "migraph"]),
    st.lists(st.sampled_from([1, 2, 3, 3, 8, 21]), min_size=2, max_size=7),
    st.sampled_from([(0, 0), (1e8, 1e8), (0, 1e8)]),
    st.sampled_from([6, 320]),
    st.integers(0, 999),
)
def test_the_kernel_equals_its_definition(monkeypatch, weighting, sizes, offsets, tile, seed):
    monkeypatch.setattr(kernels, "TILE_ROWS", tile)
    rng = np.random.default_rng(seed)
    bags = Bags.pack([rng.integers(0, 9, (size, 3)) / 8 + offsets[i % 2] for i, size in enumerate(sizes)])
    kernel = RbfSetKernel(GAMMAS, weighting)
    expected = np.array([brute_force(bags, gamma, weighting) for gamma in GAMMAS])

    matrix = kernel.within(bags)
    np.testing.assert_allclose(matrix, expected, atol=1e-11)
    np.testing.assert_array_equal(matrix, matrix.mT)
    np.testing.assert_array_equal(matrix.diagonal(axis1=1, axis2=2), 1)
    np.testing.assert_array_equal(kernel.within(bags, n_jobs=2), matrix)

    some = rng.permutation(len(bags))[:3]
    there, back = kernel.between(bags.take(some), bags)
    np.testing.assert_allclose(there, expected[:, some], atol=1e-11)
    np.testing.assert_allclose(back, expected[:, :, some], atol=1e-11)


@pytest.mark.parametrize("unit", [1e-25, 1e20])
def test_units_cancel_against_gamma(unit):
    instances = np.random.default_rng(0).normal(size=(20, 3))
    plain, scaled = (
        RbfSetKernel((0.5 / factor**2,), "migraph").within(Bags.from_sizes(instances * factor, [9, 1, 10]))
        for factor in (1, unit)
    )
    np.testing.assert_allclose(scaled, plain, rtol=1e-10)


@pytest.mark.parametrize("arguments", [((),), ((0.0,),), ((np.nan,),), ((1.0,), "mi-graph")])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(UserError):
        RbfSetKernel(*arguments)
