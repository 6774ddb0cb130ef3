"""RELIC and TILDE, against plain versions of their steps."""

import numpy as np
import pytest
from scipy.stats import entropy
from synthetic_bags import fit_on, lattice_bags, view_of

from milrun.methods.trees.relic import Relic
from milrun.methods.trees.tilde import Tilde, discretise
from milrun.methods.trees.tree import Condition, Node, prune


def remaining_entropy(parts, weights):
    return sum(
        weights[parts == part].sum() * entropy(weights[parts == part].sum(axis=0), base=2)
        for part in np.unique(parts)
    )


@pytest.mark.parametrize("seed", range(10))
def test_relics_first_question_has_the_highest_gain(seed):
    bags = lattice_bags(seed, 30, 3)
    labels = np.array([bag[:, 1].max() > 0.6 for bag in bags]) ^ (np.arange(30) < 4)
    weights = np.eye(2)[labels.astype(int)]

    def answers(feature, above, cut):
        return np.array([((bag[:, feature] > cut) == above).any() for bag in bags])

    splits = [answers(k, above, cut / 16) for k in range(3) for above in (0, 1) for cut in range(1, 16, 2)]
    least = min(remaining_entropy(yes, weights) for yes in splits if 2 <= yes.sum() <= 28)
    (asked,) = fit_on(Relic(criterion="gain"), bags, labels).model.nodes[0].question
    assert remaining_entropy(answers(asked.feature, asked.above, asked.lower), weights) == pytest.approx(
        least
    )


def test_gain_ratio_prefers_the_purer_split_among_those_of_above_average_gain():
    total, branches = np.array([10.0, 10.0]), np.array([[8.0, 2], [4, 0], [5, 4], [2, 0]])
    assert Relic(criterion="gain").best_split(branches, total) == 0
    assert Relic(criterion="gain-ratio").best_split(branches, total) == 1


@pytest.mark.parametrize("seed", range(10))
def test_discretising_equals_trying_every_cut_each_round(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 12, 60) / 7, np.eye(2)[rng.integers(0, 2, 60)] * rng.random((60, 1))
    cuts = []
    for _ in range(3):
        scores = {
            cut: remaining_entropy(np.searchsorted(sorted([*cuts, cut]), values), weights)
            for cut in np.unique(values)[:-1]
        }
        cuts.append(min(scores, key=scores.get))
    assert [lower for lower, _ in discretise(values, weights, 3)] == sorted(cuts)


@pytest.mark.parametrize(("yes", "no", "kept"), [([15, 0], [0, 1], 3), ([8, 1], [7, 0], 1)])
def test_pruning_keeps_a_split_only_if_it_lowers_the_pessimistic_error(yes, no, kept):
    # At 25%, the leaf's estimate is 2.55, and the splits' are 1.32 + 0.75 and 2.45 + 1.26.
    root = Node(np.array([15.0, 1.0]), (Condition(0, True, 0.0, 1.0),), 1, 2)
    assert len(prune([root, Node(np.array(yes, float)), Node(np.array(no, float))], 0.25)) == kept


def test_only_tilde_can_ask_two_things_of_one_instance():
    together, apart = np.array([[0.9, 0.9], [0.1, 0.1]]), np.array([[0.9, 0.1], [0.1, 0.9]])
    bags, labels = [together] * 6 + [apart] * 4 + [np.array([[0.1, 0.1]])] * 4, [1] * 6 + [0] * 8
    tilde, relic = (fit_on(method, bags, labels) for method in (Tilde(), Relic()))
    assert tilde.predict(view_of([together, apart])).predicted.tolist() == [1, 0]
    assert relic.predict(view_of([together, apart])).predicted.tolist() == [1, 1]
    assert "some instance has a > 0.5 and b <= 0.5?" in tilde.describe("ab", ["no", "yes"])[1]


def test_an_even_vote_of_instances_is_positive():
    bags = [np.array([[label + 0.1], [label + 0.2]]) for label in [0, 1] * 5]
    model = fit_on(Relic(mode="vote"), bags, [0, 1] * 5)
    assert model.predict(view_of([[[0.1], [1.1]], [[0.1], [0.2], [1.1]]])).predicted.tolist() == [1, 0]
