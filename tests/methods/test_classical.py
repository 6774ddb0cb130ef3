"""MInD, the kernel methods, MILES and the bag summary, against scikit-learn on plainly built features."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC
from synthetic_bags import fit_on, lattice_bags, view_of

from milrun.core.bags import Bags
from milrun.methods.kernels.migraph import MiGraph
from milrun.methods.kernels.miles import best_similarities, even_sample
from milrun.methods.kernels.mind import MInD
from milrun.methods.kernels.set_kernel import SetKernel
from milrun.methods.trees.bag_summary import BagSummary, summary_table

BAGS, LABELS = lattice_bags(3, 40, 3, 5), (np.arange(30) % 3 == 0).astype(int)


def margins_of(method):
    scores = fit_on(method, BAGS[:30], LABELS).predict(view_of(BAGS[30:])).scores[:, 1]
    return np.tan((scores - 0.5) * np.pi)


def test_mind_is_a_linear_svm_on_mean_min_distances():
    def mean_min(a, b):
        return (cdist(a, b).min(axis=1).mean() + cdist(a, b).min(axis=0).mean()) / 2

    features = np.array([[mean_min(a, b) for b in BAGS[:30]] for a in BAGS])
    features /= np.sqrt(features[:30].var(axis=0).sum())
    svm = SVC(kernel="linear", C=10, class_weight="balanced").fit(features[:30], LABELS)
    assert margins_of(MInD(scaling="none")) == pytest.approx(svm.decision_function(features[30:]), abs=0.01)


@pytest.mark.parametrize("method", [SetKernel, MiGraph])
def test_the_kernel_methods_are_svms_on_the_normalised_sum(method):
    pooled = np.vstack(BAGS[:30])
    gamma = 2 / 2 ** np.round(np.log2(cdist(pooled, pooled, "sqeuclidean").mean()))

    def weights(bag):
        squares = cdist(bag, bag, "sqeuclidean")
        return 1 / (squares <= squares.mean()).sum(axis=1) if method is MiGraph else np.ones(len(bag))

    sums = np.array(
        [[weights(a) @ np.exp(-gamma * cdist(a, b, "sqeuclidean")) @ weights(b) for b in BAGS] for a in BAGS]
    )
    kernel = sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))
    svm = SVC(kernel="precomputed", C=10, class_weight="balanced").fit(kernel[:30, :30], LABELS)
    expected = svm.decision_function(kernel[30:, :30])
    assert margins_of(method(scaling="none")) == pytest.approx(expected, abs=0.01)


def test_miles_embeds_a_bag_by_its_best_match_to_each_prototype():
    prototypes = np.vstack(BAGS[:5])
    expected = [np.exp(-0.7 * cdist(bag, prototypes, "sqeuclidean")).max(axis=0) for bag in BAGS]
    np.testing.assert_allclose(best_similarities(Bags.pack(BAGS), prototypes, 0.7), expected)


def test_a_large_bag_does_not_crowd_the_others_out_of_a_sample():
    bags = Bags.pack([np.zeros((size, 1)) for size in (500, 1, 3, 9)])
    rows = even_sample(bags, 14, np.random.default_rng(0))
    assert len(set(rows)) == 14
    assert np.bincount(bags.owners[rows]).tolist() == [5, 1, 3, 5]


def test_a_summary_is_the_minima_maxima_and_means():
    expected = [[*bag.min(axis=0), *bag.max(axis=0), *bag.mean(axis=0)] for bag in BAGS]
    np.testing.assert_allclose(summary_table(Bags.pack(BAGS).summaries), expected)


def test_a_forests_pulls_add_up_to_its_score_less_the_prior():
    forest = fit_on(BagSummary(scaling="none", trees=10), BAGS[:30], LABELS).model.forest
    table = summary_table(Bags.pack(BAGS[30:]).summaries)
    assert forest.pulls(table, np.ones(10, int)).sum(axis=1) + 0.5 == pytest.approx(
        forest.predict(table)[:, 1]
    )
