from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from synthetic_bags import fit_on, lattice_bags, view_of

from milrun import bag_distances
from milrun.core.errors import UserError
from milrun.methods.settings import build_method

REDUCTIONS = {
    "min-hausdorff": lambda d: d.min(),
    "directed-hausdorff": lambda d: d.min(axis=1).max(),
    "max-hausdorff": lambda d: max(d.min(axis=1).max(), d.min(axis=0).max()),
}
problems = st.tuples(st.integers(0, 10**6), st.sampled_from(list(REDUCTIONS)), st.integers(2, 3))


class Plain:
    """The definitions, a bag at a time."""

    def __init__(self, seed, distance, n_classes):
        bags = lattice_bags(seed, 22)
        self.train, self.queries, self.n_classes, self.name = bags[:16], bags[16:], n_classes, distance
        self.labels = np.random.default_rng(seed).permutation(np.arange(16) % n_classes)
        self.width = np.ptp(np.vstack(self.train), axis=0)

    def distance(self, a, b):
        return REDUCTIONS[self.name](cdist(a / self.width, b / self.width))

    def nearest(self, bag, k):
        others = [i for i, other in enumerate(self.train) if other is not bag]
        return sorted(others, key=lambda i: self.distance(bag, self.train[i]))[:k]

    def citers(self, query, count):
        def nearer(bag):
            reach = self.distance(bag, query)
            return sum(self.distance(bag, other) < reach for other in self.train if other is not bag)

        return [i for i, bag in enumerate(self.train) if nearer(bag) < count]

    def counts(self, voters):
        tally = Counter(self.labels[voters].tolist())
        return [tally[code] for code in range(self.n_classes)]

    def computed(self, model, **settings):
        method = build_method(model, {"distance": self.name, **settings})
        return fit_on(method, self.train, self.labels).predict(view_of(self.queries))


@given(problems, st.integers(1, 6))
def test_knn_is_the_majority_of_the_nearest(problem, k):
    plain = Plain(*problem)
    votes = np.array([plain.counts(plain.nearest(query, k)) for query in plain.queries])
    verdicts = plain.computed("knn", k=k)
    assert verdicts.predicted.tolist() == votes.argmax(axis=1).tolist()
    assert verdicts.scores.tolist() == (votes / k).tolist()


@given(problems, st.integers(1, 4), st.sampled_from([0, 1, 2, 4, 15, 16, 30]))
def test_citation_knn_adds_references_and_citers(problem, references, citers):
    plain = Plain(*problem)
    votes = np.array(
        [plain.counts(plain.nearest(q, references) + plain.citers(q, citers)) for q in plain.queries]
    )
    verdicts = plain.computed("citation-knn", references=references, citers=citers)
    assert verdicts.predicted.tolist() == votes.argmax(axis=1).tolist()
    assert verdicts.scores.tolist() == (votes / votes.sum(axis=1, keepdims=True)).tolist()


@given(problems, st.integers(1, 5), st.sampled_from(["vote", "positive", "negative"]))
def test_bayesian_knn_takes_the_commonest_class_of_the_pattern(problem, k, tie):
    plain = Plain(*problem[:2], problem[2] if tie == "vote" else 2)
    patterns = [plain.counts(plain.nearest(bag, k)) for bag in plain.train]
    expected = []
    for query in plain.queries:
        pattern = plain.counts(plain.nearest(query, k))
        counts = plain.counts([i for i, other in enumerate(patterns) if other == pattern])
        best = [code for code, count in enumerate(counts) if count == max(counts)]
        expected.append(
            {"vote": max(best, key=pattern.__getitem__), "positive": best[-1], "negative": best[0]}[tie]
        )
    assert plain.computed("bayesian-knn", k=k, tie=tie).predicted.tolist() == expected


def test_the_distances_worked_in_section_2_of_wang_and_zucker():
    a, b, outlying = [[1], [2], [3]], [[4], [5], [6]], [[4], [5], [20]]
    assert bag_distances([a], [b, outlying], distance="max-hausdorff").tolist() == [[3, 17]]
    assert bag_distances([a, outlying], distance="directed-hausdorff").tolist() == [[0, 3], [17, 0]]
    assert bag_distances([a], [b, outlying], distance="min-hausdorff").tolist() == [[1, 1]]


def test_the_references_and_citers_of_table_2_of_wang_and_zucker():
    ranking = [
        [3, 2, 5, 4, 6],
        [1, 4, 5, 3, 6],
        [5, 1, 2, 6, 4],
        [6, 2, 1, 3, 5],
        [1, 2, 3, 6, 4],
        [4, 3, 1, 2, 5],
    ]
    # Bags whose directed distances rank as the table does. Bag i alone reaches far along axis i, so that
    # instance decides d(i, j), and bag j meets it on that axis the less the lower its rank.
    bags = [np.zeros((6, 6)) for _ in ranking]
    for i, row in enumerate(ranking):
        bags[i][i, i] = 100
        for rank, j in enumerate(row, start=1):
            bags[j - 1][i, i] = 10 - rank
    assert (np.argsort(bag_distances(bags, distance="directed-hausdorff"))[:, 1:] + 1).tolist() == ranking

    settings = {"references": 2, "citers": 2, "distance": "directed-hausdorff", "scaling": "none"}
    model = fit_on(build_method("citation-knn", settings), bags[1:], [0, 1, 0, 1, 0])
    voters = [(reason.role, reason.train_bag + 2) for reason in model.explain(view_of(bags[:1]))[0]]
    assert [bag for role, bag in voters if role == "reference"] == [3, 2]
    assert {bag for role, bag in voters if role == "citer"} == {2, 3, 5}


@pytest.mark.parametrize("model", ["knn", "citation-knn", "bayesian-knn"])
def test_a_prediction_does_not_depend_on_the_other_queries(model):
    bags = lattice_bags(3, 30)
    fitted = fit_on(build_method(model, {}), bags[:20], np.arange(20) % 2)
    together = fitted.predict(view_of(bags[20:])).scores
    assert together.tolist() == [fitted.predict(view_of([bag])).scores[0].tolist() for bag in bags[20:]]


def test_more_neighbours_than_bags_names_the_remedy():
    with pytest.raises(UserError, match=r"only 4 training bags.*--param k=4"):
        fit_on(build_method("knn", {"k": 5}), lattice_bags(0, 4), [0, 1, 0, 1])
