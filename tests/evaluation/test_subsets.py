from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthetic_bags import fit_on, view_of

from milrun.evaluation import subsets
from milrun.evaluation.subsets import count_group_errors, random_subsets, subsets_at_most_zero
from milrun.methods.pooled.gbc import GroupClassifier
from milrun.methods.pooled.naive_bayes import NaiveBayes
from milrun.methods.pooled.nearest_neighbour import NearestNeighbour

BOUNDED = [
    GroupClassifier(),
    GroupClassifier(whiten=True, scaling="range"),
    GroupClassifier(tail="two-sided"),
    NaiveBayes(),
    NearestNeighbour(),
]


def draw(rng, counts, apart, ties=False):
    labels = np.repeat(np.arange(len(counts)), counts)
    samples = rng.normal(apart * labels[:, None], 1 + labels[:, None] / 3, (len(labels), 2))
    return (np.round(samples) * 0.3 if ties else samples)[:, None], labels


def problem(method, train, test, apart, ties=False):
    rng = np.random.default_rng(0)
    return fit_on(method, *draw(rng, train, apart, ties)), *draw(rng, test, apart, ties)


def enumerated_errors(model, samples, label, size):
    groups = samples[np.array(list(combinations(range(len(samples)), size))), 0]
    return int((model.predict(view_of(groups)).predicted != label).sum())


@pytest.mark.parametrize("method", BOUNDED)
@pytest.mark.parametrize("train", [(30, 30), (8, 60), (20, 20, 20), (5, 40, 13), (1, 9)])
@pytest.mark.parametrize(("apart", "ties"), [(0, False), (1, True), (2, False)])
def test_bounded_counts_equal_enumeration(method, train, apart, ties):
    model, samples, labels = problem(method, train, (9, 10, 8)[: len(train)], apart, ties)
    counts = count_group_errors(model, view_of(samples), labels, [1, 2, 3, 6], samples=1, seed=0)
    assert len(counts) == 4 * len(train)
    for count in counts:
        own = samples[labels == count.label]
        expected = (True, comb(len(own), count.size), enumerated_errors(model, own, count.label, count.size))
        assert (count.exact, count.groups, count.errors) == expected


@pytest.mark.parametrize("train", [(900, 900), (900, 300)])
def test_all_subsets_of_six_in_a_hundred_are_counted(train):
    model, samples, labels = problem(GroupClassifier(), train, (100, 100), 3)
    counts = count_group_errors(model, view_of(samples), labels, [6], samples=1, seed=0)
    assert [(count.groups, count.exact) for count in counts] == [(1_192_052_400, True)] * 2


def test_without_a_bound_few_subsets_are_enumerated_and_many_are_sampled():
    model, samples, labels = problem(GroupClassifier(statistic="mean"), (40, 40), (25, 3), 0.7)

    def count(seed):
        return count_group_errors(model, view_of(samples), labels, [2, 4], samples=5000, seed=seed)

    pairs, _, fours = count(0)
    assert (pairs.exact, pairs.errors) == (True, enumerated_errors(model, samples[:25], 0, 2))
    assert (fours.exact, fours.groups) == (False, 5000)
    truth = enumerated_errors(model, samples[:25], 0, 4) / comb(25, 4)
    assert stats.binomtest(fours.errors, 5000, truth).pvalue > 0.001
    assert count(0) == count(0) != count(1)


def test_too_many_suspects_are_sampled(monkeypatch):
    monkeypatch.setattr(subsets, "MAX_LISTED", 100)
    model, samples, labels = problem(GroupClassifier(), (40, 40), (25, 25), 0.7)
    counts = count_group_errors(model, view_of(samples), labels, [4], samples=200, seed=0)
    assert [(count.groups, count.exact) for count in counts] == [(200, False)] * 2


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9), st.integers(1, 9))
def test_listed_subsets_are_those_that_sum_to_at_most_zero(values, size):
    size = min(size, len(values))
    expected = [s for s in combinations(range(len(values)), size) if sum(values[i] for i in s) <= 0]
    listed = subsets_at_most_zero(np.array(values) / 4, size, len(expected))
    assert sorted(tuple(sorted(row)) for row in listed.tolist()) == expected
    assert subsets_at_most_zero(np.array(values) / 4, size, len(expected) - 1) is None


@pytest.mark.parametrize(("n", "size"), [(6, 3), (202, 201)])
def test_random_subsets_are_uniform(n, size):
    drawn = Counter(
        frozenset(row)
        for rows in random_subsets(n, size, 3000, np.random.default_rng(0))
        for row in rows.tolist()
    )
    assert {len(subset) for subset in drawn} == {size}
    assert (len(drawn), drawn.total()) == (comb(n, size), 3000)
    assert stats.chisquare(list(drawn.values())).pvalue > 0.001
