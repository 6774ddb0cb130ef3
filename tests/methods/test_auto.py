import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from synthetic_bags import fit_on, lattice_bags, planted_bags, view_of

from milrun.core.bags import Bags
from milrun.core.metrics import area_under_roc
from milrun.distances.kernels import RbfSetKernel
from milrun.distances.measures import Distance
from milrun.methods.auto import landmarks, members, similarities
from milrun.methods.auto.method import Auto
from milrun.methods.auto.ridge import PENALTIES, fit_ridges
from milrun.methods.linear.witness.spaces import size_limit


@pytest.mark.parametrize("owned", [False, True])
@pytest.mark.parametrize("n_groups", [None, 2, 9])
def test_held_out_predictions_equal_refitting_without_each_group_and_its_columns(n_groups, owned):
    rng = np.random.default_rng(0)
    features, targets = rng.integers(0, 5, (24, 6)) / 7, np.eye(3)[rng.integers(0, 3, 24)]
    groups, owners = np.arange(24) % (n_groups or 24), np.array([0, 3, 4, 9, 18, 23])
    fits = fit_ridges(features, targets, groups if n_groups else None, owners if owned else None)
    for k, penalty in enumerate(PENALTIES * features.var(axis=0).sum()):
        expected = Ridge(penalty).fit(features, targets).predict(features)
        np.testing.assert_allclose(features @ fits.coefficients[k] + fits.intercepts[k], expected, atol=1e-9)
        for held in (groups == group for group in np.unique(groups)):
            left = features[:, ~held[owners]] if owned else features
            expected = Ridge(penalty).fit(left[~held], targets[~held]).predict(left[held])
            np.testing.assert_allclose(fits.held_out[k, held], expected, atol=1e-9)


def test_a_comparison_holds_the_kernels_and_distances_that_it_names(monkeypatch):
    monkeypatch.setattr(landmarks, "_ROWS_AT_ONCE", 9)
    bags = [bag.astype(np.float32) for bag in lattice_bags(0, 12, 3, 8)]
    (known, own), new = landmarks.LandmarkBags.of(bags[:7], np.random.default_rng(0)), bags[7:]
    found = known.compare(new)
    np.testing.assert_allclose(own, known.compare(bags[:7]), atol=1e-4)

    kernel = RbfSetKernel(tuple(gamma / known.spread for gamma in landmarks.GRAPH_GAMMAS), "migraph")
    np.testing.assert_allclose(found[:3], kernel.between(Bags.pack(new), Bags.pack(bags[:7]))[0], atol=1e-5)
    reach = np.array([(bag @ np.vsplit(known.directions, 2)[0].T).max(axis=0) for bag in bags])
    np.testing.assert_allclose(found[4], cdist(reach[7:], reach[:7], "sqeuclidean"), rtol=1e-4)
    for row, name in enumerate(landmarks.DISTANCES, 6):
        expected = Distance(name).between(Bags.pack(new), Bags.pack(bags[:7]))[0]
        np.testing.assert_allclose(found[row], expected**2, atol=1e-5)


def test_thinning_fills_its_budget_and_keeps_the_most_outlying_instance():
    bags = [np.zeros((2, 1)), np.array([[0.1]] * 20 + [[9.0]] + [[0.2]] * 20), np.ones((9, 1))]
    few = [landmarks.thinned(bag, size_limit(np.array([2, 41, 9]), 13)) for bag in bags]
    assert [len(bag) for bag in few] == [2, 5, 5]
    assert few[1].max() == 9


def test_similarities_to_a_sample_of_thinned_landmarks_still_learn(monkeypatch):
    monkeypatch.setattr(members, "MOST_LANDMARKS", 15)
    monkeypatch.setattr(similarities, "MOST_VALUES", 1000)
    monkeypatch.setattr(landmarks, "MOST_INSTANCES", 60)
    (bags, labels, _), (new, truth, _) = planted_bags(0, 60, size=40), planted_bags(1, 30, size=40)
    model = fit_on(Auto(), bags, labels)
    votes = np.ravel([model.model.voters[0].vote(view_of(new).under(model.scale), k) for k in range(30)])
    assert area_under_roc(truth == 1, votes) > 0.95
    assert model.predict(view_of(new)).predicted.tolist() == truth.tolist()


def test_the_vote_goes_to_the_learners_that_suit_the_data():
    """A concept deep inside the cloud changes no summary, but brings the positive bags very close."""
    rng, labels = np.random.default_rng(0), np.arange(90) % 2
    bags = [rng.normal(size=(20, 5)) for _ in labels]
    for bag in bags[1::2]:
        bag[0] = rng.normal(0.4, 0.03, 5)
    model = fit_on(Auto(), bags[:60], labels[:60])
    favourites = "".join(model.describe(list("abcde"), ["no", "yes"])[1:3])
    assert "kernel scorers" in favourites
    assert not any(name in favourites for name in ("summaries", "reach", "on the mean"))
    assert (model.predict(view_of(bags[60:])).predicted == labels[60:]).mean() > 0.9
