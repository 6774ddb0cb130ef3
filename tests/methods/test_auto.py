import numpy as np
import pytest
from sklearn.linear_model import Ridge
from synthetic_bags import fit_on, lattice_bags, planted_bags, view_of

from milrun.core.bags import Bags
from milrun.methods.auto import method as auto
from milrun.methods.auto import profiles, similarities
from milrun.methods.auto.ridge import PENALTIES, fit_ridges
from milrun.methods.auto.spaces import Ranks, size_limit, thinned


@pytest.mark.parametrize("n_groups", [None, 2, 9])
def test_held_out_predictions_equal_refitting_without_each_group(n_groups):
    rng = np.random.default_rng(0)
    features, targets = rng.integers(0, 5, (24, 6)) / 7, np.eye(3)[rng.integers(0, 3, 24)]
    groups = np.arange(24) % (n_groups or 24)
    ridges = fit_ridges(features, targets, groups if n_groups else None)
    for k, penalty in enumerate(PENALTIES * features.var(axis=0).sum()):
        np.testing.assert_allclose(
            ridges.predict(features)[k], Ridge(penalty).fit(features, targets).predict(features), atol=1e-9
        )
        for held in (groups == group for group in np.unique(groups)):
            expected = Ridge(penalty).fit(features[~held], targets[~held]).predict(features[held])
            np.testing.assert_allclose(ridges.held_out[k, held], expected, atol=1e-9)


def test_reach_is_the_largest_projection_even_across_blocks(monkeypatch):
    monkeypatch.setattr(profiles, "_BLOCK_ROWS", 3)
    bags = Bags.pack(lattice_bags(0, 12, 3, 8))
    profiler = profiles.Profiler.learn(bags.instances, np.random.default_rng(0))
    expected = [((bag - profiler.centre) @ profiler.directions["random"].T).max(axis=0) for bag in bags]
    np.testing.assert_allclose(profiler.profiles(bags)["reach along random directions"], expected, atol=1e-12)


def test_equal_values_share_a_rank_and_new_ones_are_placed_between():
    ranks = Ranks.learn(np.array([[0.1], [0.1], [0.3], [90.0]]))
    placed = ranks.apply(Bags.singletons(np.array([[0.1], [0.2], [0.3], [1e9]])))
    assert placed.instances.ravel() == pytest.approx([0.25, 0.4375, 0.625, 0.875])


def test_thinning_fills_its_budget_and_keeps_the_most_outlying_instance():
    bags = Bags.pack([np.zeros((2, 1)), np.array([[0.1]] * 20 + [[9.0]] + [[0.2]] * 20), np.ones((9, 1))])
    few = thinned(bags, size_limit(bags.sizes, 13))
    assert few.sizes.tolist() == [2, 5, 5]
    assert few[1].max() == 9


def test_a_sample_of_landmarks_in_batches_still_learns(monkeypatch):
    monkeypatch.setattr(auto, "MOST_LANDMARKS", 15)
    monkeypatch.setattr(similarities, "_BATCH", 7)
    monkeypatch.setattr(similarities, "MOST_INSTANCES", 60)
    (bags, labels, _), (new, truth, _) = planted_bags(0, 60, size=40), planted_bags(1, 30, size=40)
    assert fit_on(auto.Auto(), bags, labels).predict(view_of(new)).predicted.tolist() == truth.tolist()


def test_the_vote_goes_to_the_learners_that_suit_the_data():
    """A concept deep inside the cloud changes no summary, but brings the positive bags very close."""
    rng, labels = np.random.default_rng(0), np.arange(90) % 2
    bags = [rng.normal(size=(20, 5)) for _ in labels]
    for bag in bags[1::2]:
        bag[0] = rng.normal(0.4, 0.03, 5)
    model = fit_on(auto.Auto(), bags[:60], labels[:60])
    assert "min-hausdorff" in model.describe(list("abcde"), ["no", "yes"])[1]
    assert (model.predict(view_of(bags[60:])).predicted == labels[60:]).mean() > 0.9
