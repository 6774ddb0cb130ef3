import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from synthetic_bags import fit_on, lattice_bags, planted_bags, view_of

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.targets import Classes
from milrun.distances.view import Corpus
from milrun.methods.base import Training
from milrun.methods.neighbours import pruning
from milrun.methods.neighbours.pruning import instances_to_keep
from milrun.methods.neighbours.relevance import relevance
from milrun.methods.settings import build_method
from milrun.training.fitting import fit

LEARNERS = ["knn", "bayesian-knn", "citation-knn"]
REFINEMENTS = [
    {"weigh_features": True},
    {"keep_features": 0.5},
    {"prune": True},
    {"weigh_features": True, "keep_features": 0.5, "prune": True},
]


def accuracy(learner, settings, train, test):
    model = fit_on(build_method(learner, settings), *train[:2])
    return (model.predict(view_of(test[0])).predicted == test[1]).mean()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_relevance_is_the_best_auc_of_a_bag_summary(n_classes):
    bags, labels = lattice_bags(0, 30, 4), np.arange(30) % n_classes
    summaries = [np.array([summary(bag, axis=0) for bag in bags]) for summary in (np.min, np.max, np.mean)]
    expected = [
        max(
            abs(2 * roc_auc_score(labels == c, s[:, feature]) - 1)
            for s in summaries
            for c in range(n_classes)
        )
        for feature in range(4)
    ]
    np.testing.assert_allclose(
        relevance(Bags.pack(bags), Classes(labels, labels.max() + 1)), expected, atol=1e-12
    )


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("settings", [{"weigh_features": True}, {"keep_features": 0.01}])
def test_two_planted_features_are_found_among_two_hundred(learner, settings):
    train, test = planted_bags(0, 120, 200), planted_bags(1, 200, 200)
    plain = {"distance": "max-hausdorff"}  # The minimal distance would match two bags by their noise.
    assert accuracy(learner, plain, train, test) < 0.65
    assert accuracy(learner, plain | settings, train, test) > 0.95
    model = fit_on(build_method(learner, settings), *train[:2])
    assert "f0 (1.00), f1 (1.00)" in model.describe([f"f{i}" for i in range(200)], ["no", "yes"])[0]


def test_the_share_kept_is_of_the_features_that_vary():
    bags, labels, _ = planted_bags(0, 40, 100)
    bags = [np.column_stack([np.ones(len(bag)), bag]) for bag in bags]
    model = fit_on(build_method("knn", {"keep_features": 0.07}), bags, labels)
    line = model.describe([f"f{i}" for i in range(101)], ["no", "yes"])[0]
    assert line.startswith("Uses 7 of 101 features")
    assert "f1 (1.00), f2 (1.00)" in line


def test_weights_multiply_squared_differences():
    (bags, labels, _), query = planted_bags(0), planted_bags(1)[0][0]
    scores = relevance(Bags.pack(bags), Classes(labels, labels.max() + 1))
    model = fit_on(build_method("knn", {"weigh_features": True, "scaling": "none", "k": 1}), bags, labels)
    expected = cdist(query, np.vstack(bags), w=scores / scores.max()).min()
    assert model.explain(view_of([query]))[0][0].values["distance"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_pruning_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(pruning, "_BATCH_DISTANCES", 100)
    bags, labels = lattice_bags(seed, 24), np.arange(24) % 2
    expected = []
    for position, bag in enumerate(bags):
        near = np.array([cdist(bag, other).min(axis=1) for other in bags])
        sides = [(labels == label) & (np.arange(24) != position) for label in (0, 1)]
        negative, positive = (np.sort(near[side], axis=0)[:3].sum(axis=0) for side in sides)
        leaning = (negative - positive) / np.maximum(negative + positive, 1e-300)
        expected += list((leaning >= 0) | (leaning == leaning.max()) | (labels[position] == 0))
    assert not all(expected)
    assert instances_to_keep(Bags.pack(bags), labels).tolist() == expected


def test_pruning_keeps_every_planted_cause_and_removes_noise():
    bags, labels, causes = planted_bags(0, 80)
    kept = instances_to_keep(Bags.pack(bags), labels).reshape(80, 5)
    assert kept[np.arange(80), causes].all()
    assert kept[labels == 0].all()
    assert kept[labels == 1].mean() < 0.6


@pytest.mark.parametrize("learner", LEARNERS)
def test_pruning_stops_positive_bags_from_trapping_negative_ones(learner):
    def with_tight_causes(seed, n_bags):
        bags, labels, causes = planted_bags(seed, n_bags, 2)
        for bag, cause in zip(bags[1::2], causes[1::2], strict=True):
            bag[cause] = 3 + (bag[cause] - 3) / 100
        return bags, labels

    train, test = with_tight_causes(0, 100), with_tight_causes(1, 300)
    pruned, plain = (1 - accuracy(learner, {"prune": prune}, train, test) for prune in (True, False))
    assert pruned < 0.75 * plain


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("settings", REFINEMENTS)
def test_explanations_name_the_original_instances(learner, settings):
    bags, labels, causes = planted_bags(0)
    model = pickle.loads(pickle.dumps(fit_on(build_method(learner, settings), bags, labels)))
    positives = np.flatnonzero(labels)
    queries = [np.vstack([np.full(4, -9), bags[bag][causes[bag]]]) for bag in positives]
    for bag, reasons in zip(positives, model.explain(view_of(queries)), strict=True):
        first = reasons[0]
        assert (first.query_instance, first.train_bag, first.train_instance) == (1, bag, causes[bag])
        assert first.values["distance"] == 0


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("settings", REFINEMENTS)
@pytest.mark.parametrize("distance", ["min-hausdorff", "directed-hausdorff"])
def test_test_bags_in_the_same_corpus_change_nothing(learner, settings, distance):
    bags, labels = lattice_bags(0, 40, 4), np.arange(40) % 2
    bags[0][0, 0] = bags[35][0, 1] = np.nan
    method = build_method(learner, settings | {"distance": distance, "impute": "median"})

    def view(some):
        return Corpus(Bags.pack(some, allow_empty_cells=True)).view()

    everyone = view(bags)
    pooled = fit(
        method.with_test_targets(Classes(labels, 2)),
        Training(everyone.subset(np.arange(30)), Classes(labels[:30], 2)),
    )
    alone = fit(method, Training(view(bags[:30]), Classes(labels[:30], 2)))
    np.testing.assert_array_equal(
        pooled.predict(everyone.subset(np.arange(30, 40))).scores, alone.predict(view(bags[30:])).scores
    )


def test_a_pruning_is_not_reused_for_other_labels():
    bags, labels, _ = planted_bags(0)
    view, method = view_of(bags), build_method("knn", {"prune": True})
    fit(method, Training(view, Classes(labels, 2)))
    again, fresh = fit(method, Training(view, Classes(1 - labels, 2))), fit_on(method, bags, 1 - labels)
    assert again.explain(view_of(bags)) == fresh.explain(view_of(bags))


def test_nothing_is_refined_without_evidence():
    bags = lattice_bags(0, 1) * 6
    settings = {"k": 1, "weigh_features": True, "keep_features": 0.5, "prune": True, "scaling": "none"}
    model = fit_on(build_method("knn", settings), bags, [0, 0, 0, 0, 0, 1])
    features, instances = model.describe(["a", "b"], ["no", "yes"])
    assert features.startswith("Uses 2 of 2 features")
    assert instances.startswith("Pruned 0 of")


def test_pruning_refuses_what_it_cannot_mean():
    with pytest.raises(UserError, match="two classes"):
        fit_on(build_method("knn", {"prune": True}), lattice_bags(0, 9), np.arange(9) % 3)
    with pytest.raises(UserError, match="neighbours_from: train"):
        build_method("bayesian-knn", {"prune": True, "neighbours_from": "all"})
