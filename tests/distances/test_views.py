import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.distances import view as pools
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance
from milrun.distances.neighbours import kept_matrices as held
from milrun.distances.neighbours import ranking
from milrun.distances.scaling import Scale, fit_scale
from milrun.distances.view import Corpus

DISTANCES = [
    Distance("min-hausdorff"),
    Distance("directed-hausdorff"),
    Distance("max-hausdorff"),
    Distance("ranked-hausdorff", 2),
    Distance("mean-min"),
]


def with_a_private_feature(x, rng):
    x[:-1, 0] = 0.3
    return x


def with_empty_cells(x, rng):
    x = np.round(x * 2) / 10
    x[rng.uniform(size=x.shape) < 0.05] = np.nan
    return x


SHAPES = {
    "plain": lambda x, rng: x,
    "0.1 lattice": lambda x, rng: np.round(x * 2) / 10,
    "lattice offset by 1e9": lambda x, rng: np.round(x * 2) / 10 + 1e9,
    "duplicates": lambda x, rng: x[rng.integers(0, 25, len(x))],
    "outliers": lambda x, rng: x / rng.uniform(size=x.shape),
    "a feature that one bag alone varies": with_a_private_feature,
    "empty cells": with_empty_cells,
}


def make_bags(shape="plain", n_bags=30, n_features=3, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, n_bags)
    return Bags.from_sizes(SHAPES[shape](rng.normal(size=(sizes.sum(), n_features)), rng), sizes)


class CountingSource:
    def __init__(self):
        self.matrices = []

    def __call__(self, bags, measure):
        matrix = measure.within(bags)
        self.matrices.append(weakref.ref(matrix))
        return matrix

    @property
    def alive(self):
        return sum(matrix() is not None for matrix in self.matrices)


@pytest.fixture
def pairs_are_free(monkeypatch):
    monkeypatch.setattr(pools, "PAIR_ALLOWANCE", 1e9)
    monkeypatch.setattr(ranking, "_LEAST_DEPTH", 6)


def assert_as_by_definition(train, query, distance, matrix, ks):
    """`matrix` is over the bags that the views' positions refer to."""
    ours, theirs = train.positions.tolist(), query.positions.tolist()
    places, table = range(len(ours)), matrix.tolist()

    def by_distance(source, candidates):
        return sorted(candidates, key=lambda j: table[source][ours[j]])

    others = [by_distance(ours[i], [j for j in places if j != i]) for i in places]
    for k in ks:
        assert train.nearest(distance, k, query).tolist() == [by_distance(q, places)[:k] for q in theirs]
        assert train.nearest(distance, k).tolist() == [row[:k] for row in others]
        assert train.citers(distance, k, query).tolist() == [
            [sum(table[b][ours[j]] < table[b][q] for j in others[i]) < k for i, b in enumerate(ours)]
            for q in theirs
        ]


def folds(corpus, size, scaling):
    everyone = np.arange(len(corpus.bags))
    for first in range(0, len(everyone), size):
        test = everyone[first : first + size]
        train = corpus.view(np.setdiff1d(everyone, test))
        scale = train.fit_scale(scaling, "mean")
        yield train.under(scale), corpus.view(test).under(scale)


@settings(max_examples=30)
@given(
    st.sampled_from(DISTANCES),
    st.sampled_from(list(SHAPES)),
    st.sampled_from(["range", "padded-range", "standard"]),
    st.sampled_from([2, 3, 40]),
    st.sampled_from([1, 3]),
    st.sampled_from([1e9, 20]),
    st.integers(0, 999),
)
def test_folds_get_the_neighbours_of_their_own_matrix(
    pairs_are_free, monkeypatch, distance, shape, scaling, n_features, fold_size, allowance, seed
):
    monkeypatch.setattr(pools, "PAIR_ALLOWANCE", allowance)
    monkeypatch.setattr(pools, "LEAST_ALLOWANCE_SECONDS", 0)
    bags = make_bags(shape, 21, n_features, seed)
    for train, query in folds(Corpus(bags), fold_size, scaling):
        assert_as_by_definition(train, query, distance, distance.within(train.scale.apply(bags)), [1, 4])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scaling", ["range", "standard"])
def test_leave_one_out_needs_one_matrix(pairs_are_free, scaling, shape):
    bags, source, distance = make_bags(shape, 24), CountingSource(), Distance()
    scales = set()
    for train, query in folds(Corpus(bags, matrices=source), 1, scaling):
        scales.add(train.scale.key)
        assert_as_by_definition(train, query, distance, distance.within(train.scale.apply(bags)), [3])
    assert len(scales) > 1
    assert len(source.matrices) == 1


def test_a_scale_that_drops_a_varying_feature_gets_its_own_matrix(pairs_are_free):
    bags = make_bags()
    corpus, scale = Corpus(bags), Scale(np.array([0, 2]), np.ones(2))
    corpus.view().nearest(Distance(), 1)
    train, query = corpus.view(np.arange(29)).under(scale), corpus.view(np.array([29]))
    assert_as_by_definition(train, query, Distance(), Distance().within(scale.apply(bags)), [2])


@given(
    st.sampled_from(DISTANCES),
    st.integers(1, 40),
    st.sampled_from(["ascending", "drawn with repeats"]),
    st.sampled_from([10, 10**6]),
    st.integers(0, 999),
)
def test_any_subsets_and_any_counts(monkeypatch, distance, size, order, cells, seed):
    monkeypatch.setattr(ranking, "_CELLS_AT_ONCE", 10 * cells)
    monkeypatch.setattr(ranking, "_CELLS_WORTH_PARTITIONING", cells)
    monkeypatch.setattr(ranking, "_LEAST_DEPTH", 2)
    bags, rng = make_bags("0.1 lattice", 40, 2, seed), np.random.default_rng(seed)
    corpus = Corpus(bags)
    positions = np.sort(rng.permutation(40)[:size]) if order == "ascending" else rng.integers(0, 40, size)
    query = corpus.view(np.sort(rng.permutation(40)[:5]))
    assert_as_by_definition(
        corpus.view(positions), query, distance, distance.within(bags), [2, 0, 12, 1, size]
    )


def test_a_bag_whose_neighbours_are_all_left_out_looks_further():
    values = np.concatenate([np.arange(30) / 10, 50 + np.arange(30) / 10])
    bags = Bags.singletons(values[:, None])
    corpus = Corpus(bags)
    train = corpus.view(np.array([0, *range(30, 60)]))
    assert_as_by_definition(train, corpus.view(np.array([5])), Distance(), Distance().within(bags), [2])


@pytest.mark.parametrize("distance", DISTANCES, ids=lambda distance: distance.name)
def test_queries_from_another_pool_get_the_same_answers(distance):
    bags = make_bags("0.1 lattice")
    scale, corpus = fit_scale(bags, "range"), Corpus(bags)
    train, query = corpus.view(np.arange(22)).under(scale), corpus.view(np.arange(22, 30))
    strangers = Corpus(query.bags).view()
    for view in (train, train.subset(np.arange(3, 15))):
        np.testing.assert_array_equal(view.nearest(distance, 3, strangers), view.nearest(distance, 3, query))
        np.testing.assert_array_equal(view.citers(distance, 3, strangers), view.citers(distance, 3, query))
        np.testing.assert_array_equal(view.pairwise(distance, strangers), view.pairwise(distance, query))


@pytest.mark.parametrize("measure", [Distance("mean-min"), RbfSetKernel((0.5, 1))])
def test_training_and_test_views_share_one_matrix_for_each_scale(measure):
    bags, source = make_bags(), CountingSource()
    for train, query in folds(Corpus(bags, matrices=source), 10, "standard"):
        np.testing.assert_allclose(train.pairwise(measure), measure.within(train.bags))
        np.testing.assert_allclose(query.pairwise(measure, train), measure.between(query.bags, train.bags)[0])
    assert len(source.matrices) == 3


def test_changing_an_answer_does_not_change_the_next():
    corpus, distance = Corpus(make_bags()), Distance()
    view, query = corpus.view(np.arange(25)), corpus.view(np.arange(25, 30))
    for ask in (
        lambda: view.nearest(distance, 2),
        lambda: view.citers(distance, 2, query),
        lambda: view.pairwise(distance),
    ):
        before = ask().copy()
        ask()[:] = 0
        np.testing.assert_array_equal(ask(), before)


def test_matrices_are_held_within_half_the_budget(monkeypatch):
    monkeypatch.setenv("MILRUN_MEMORY", "50KB")
    source = CountingSource()
    for train, _ in folds(Corpus(make_bags(), matrices=source), 3, "standard"):
        train.pairwise(Distance())
    assert (len(source.matrices), source.alive) == (10, 25_000 // (8 * 30**2))


def test_large_matrices_are_held_a_few_of_each_kind(monkeypatch):
    monkeypatch.setattr(held, "SMALL_BYTES", 0)
    source = CountingSource()
    for train, _ in folds(Corpus(make_bags(), matrices=source), 3, "standard"):
        for distance in DISTANCES[:2]:
            train.pairwise(distance)
            train.under(Scale.identity(3)).pairwise(distance)
    assert len(source.matrices) == 2 * 11
    assert source.alive <= 2 * held.SCALES_PER_KIND


def test_a_matrix_beyond_the_budget_is_refused(monkeypatch):
    monkeypatch.setenv("MILRUN_MEMORY", "5KB")
    with pytest.raises(UserError, match=r"matrix of 30 bags needs about 7\.2 KB.*MILRUN_MEMORY"):
        Corpus(make_bags()).view().nearest(Distance(), 1)


def test_a_pickled_view_leaves_its_matrices_and_answers_behind():
    view = Corpus(make_bags(), matrices=lambda bags, measure: measure.within(bags)).view()
    view = view.under(view.fit_scale("range"))
    size, nearest = len(pickle.dumps(view)), view.nearest(Distance(), 3)
    assert len(pickle.dumps(view)) < size + 200
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(view)).nearest(Distance(), 3), nearest)
