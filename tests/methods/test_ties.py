"""Sharing ties: the mean vote over all orders of the training bags."""

from itertools import permutations

import numpy as np
import pytest
from synthetic_bags import fit_on, view_of

from milrun.core.targets import Classes
from milrun.distances import view as views
from milrun.experiments.config.grid import Candidate
from milrun.methods.base import Training
from milrun.methods.settings import build_method
from milrun.training.fitting import fit

VOTERS = ["knn", "citation-knn", "bayesian-knn", "nearest-neighbour"]


def coarse_bags(seed, n_bags, largest=2):
    rng = np.random.default_rng(seed)
    return [rng.integers(0, 3, (rng.integers(1, largest + 1), 2)) / 4 for _ in range(n_bags)]


@pytest.mark.parametrize("name", ["knn", "citation-knn", "nearest-neighbour"])
def test_a_shared_vote_is_the_mean_over_all_orders(name):
    bags, labels, query = coarse_bags(0, 5, 1), np.array([0, 1, 0, 1, 1]), view_of(coarse_bags(1, 12))
    plain = [
        fit_on(build_method(name, {}), [bags[i] for i in order], labels[list(order)]).predict(query).scores
        for order in permutations(range(5))
    ]
    shared = fit_on(build_method(name, {"share_ties": True}), bags, labels).predict(query)
    assert np.ptp(plain, axis=0).any()
    np.testing.assert_allclose(shared.scores, np.mean(plain, axis=0), atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", VOTERS)
def test_order_decides_nothing_and_is_counted_where_it_does(name, n_classes):
    bags, query = coarse_bags(2, 30), view_of(coarse_bags(3, 40))
    labels = np.array([int(bag.sum() * 4) % n_classes for bag in bags])
    outputs = []
    for order in (np.argsort(labels), np.argsort(-labels)):
        reordered = [bags[i] for i in order], labels[order]
        plain, shared = (fit_on(build_method(name, {"share_ties": on}), *reordered) for on in (False, True))
        outputs.append(shared.predict(query))
        changed = (plain.predict(query).predicted != outputs[-1].predicted).sum()
        assert plain.decided_by_order(query) == changed > 0
        assert shared.decided_by_order(query) == 0
    assert outputs[0].predicted.tolist() == outputs[1].predicted.tolist()
    np.testing.assert_allclose(outputs[0].scores, outputs[1].scores)


@pytest.mark.parametrize("distance", ["min-hausdorff", "directed-hausdorff"])
@pytest.mark.parametrize("name", VOTERS[:3])
def test_folds_of_one_corpus_share_ties_as_a_fresh_fit_does(name, distance, monkeypatch):
    monkeypatch.setattr(views, "PAIR_ALLOWANCE", 1e6)  # So that folds borrow another scale's matrix.
    bags, labels = coarse_bags(4, 24), np.arange(24) % 2
    method = build_method(name, {"share_ties": True, "scaling": "standard", "distance": distance})
    everyone = view_of(bags)
    for held in range(24):
        kept = np.delete(np.arange(24), held)
        model = fit(method, Training(everyone.subset(kept), Classes(labels[kept], 2)))
        fresh = fit_on(method, [bags[i] for i in kept], labels[kept]).predict(view_of([bags[held]]))
        assert model.predict(everyone.subset([held])).scores.tolist() == fresh.scores.tolist()


@pytest.mark.parametrize("name", VOTERS)
def test_the_setting_is_in_a_runs_key_only_when_on(name):
    off, on = (Candidate(build_method(name, {"share_ties": on})).setting for on in (False, True))
    assert "share_ties" not in off.params
    assert on.params["share_ties"] is True
