"""The classical models' instance scores: on planted data, and against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from synthetic_bags import fit_on, lattice_bags, planted_bags, view_of

from milrun.core.errors import UserError
from milrun.methods import instance_scores
from milrun.methods.settings import build_method
from milrun.methods.trees import bag_summary

LAZY = ["knn", "bayesian-knn", "citation-knn"]
CASES = [
    *((name, {"distance": "max-hausdorff"}) for name in LAZY),
    *(
        (name, {})
        for name in ["gbc", "naive-bayes", "nearest-neighbour", "apr", "multinst", "relic", "tilde"]
    ),
    *((name, {}) for name in ["mind", "set-kernel", "migraph", "miles"]),
    ("diverse-density", {"n_starts": 2}),
    ("bag-summary", {"trees": 30}),
    ("knn", {"distance": "max-hausdorff", "prune": True, "weigh_features": True}),
]
BAGS, LABELS, QUERIES = lattice_bags(5, 24, 3), np.arange(24) % 2, lattice_bags(6, 8, 3)


def fitted(name, **settings):
    return fit_on(build_method(name, {"scaling": "none"} | settings), BAGS, LABELS)


def margins(model, bags):
    return np.tan((model.predict(view_of(bags)).scores[:, 1] - 0.5) * np.pi)


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_planted_instances_score_highest_in_their_bags_and_across_bags(name, settings):
    method, (new, truth, causes) = build_method(name, settings), planted_bags(1, 40)
    scores = np.array(fit_on(method, *planted_bags(0, 60)[:2]).score_instances(view_of(new)))
    planted = (np.arange(5) == causes[:, None]) & (truth[:, None] == 1)
    assert method.scores_instances
    assert (scores.argmax(axis=1) == causes)[truth == 1].mean() >= 0.95
    assert (scores[planted][:, None] > scores[~planted]).mean() >= 0.97


@pytest.mark.parametrize(("name", "settings"), CASES[:-1])
def test_of_three_classes_the_predicted_ones_instance_scores_highest(name, settings):
    def three_kinds(seed, n_bags):
        rng, labels = np.random.default_rng(seed), np.arange(n_bags) % 3
        bags, causes = rng.uniform(-1, 1, (n_bags, 4, 3)), rng.integers(0, 4, n_bags)
        bags[np.arange(n_bags), causes, labels] = rng.normal(5, 0.1, n_bags)
        return list(bags), labels, causes

    model, (new, truth, causes) = (
        fit_on(build_method(name, settings), *three_kinds(0, 45)[:2]),
        three_kinds(1, 30),
    )
    right = model.predict(view_of(new)).predicted == truth
    assert right.sum() >= 15  # Models of groups take the noise for evidence too.
    assert (np.argmax(model.score_instances(view_of(new)), axis=1) == causes)[right].mean() >= 0.9


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_a_score_depends_on_no_other_bag_and_no_batch(name, settings, monkeypatch):
    model = fitted(name, **settings)
    together = model.score_instances(view_of(QUERIES))
    monkeypatch.setattr(instance_scores, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(bag_summary, "_ANSWERS_AT_ONCE", 1)
    for bag, scores in zip(QUERIES, together, strict=True):
        assert scores.shape == (len(bag),)
        np.testing.assert_allclose(
            model.score_instances(view_of([bag]))[0], scores, atol=1e-9, equal_nan=False
        )


@pytest.mark.parametrize("name", ["set-kernel", "migraph", "miles", "apr", "multinst", "diverse-density"])
def test_a_score_is_the_margin_of_the_instance_alone(name):
    model, alone = fitted(name), list(np.vstack(QUERIES)[:, None])
    scores = np.concatenate(model.score_instances(view_of(QUERIES)))
    assert np.ptp(scores) > 0
    np.testing.assert_allclose(scores, margins(model, alone), atol=1e-6)


@pytest.mark.parametrize(("name", "settings"), [("relic", {}), ("tilde", {}), ("bag-summary", {"trees": 9})])
def test_in_a_tree_a_bag_of_one_scores_as_its_instance(name, settings):
    model, alone = fitted(name, **settings), view_of(list(np.vstack(QUERIES)[:, None]))
    scores = np.concatenate(model.score_instances(alone))
    assert np.ptp(scores) > 0
    np.testing.assert_allclose(scores, model.predict(alone).scores[:, 1], atol=1e-12)


def test_the_other_scores_follow_their_definitions():
    def scores(name, **settings):
        return np.concatenate(fitted(name, **settings).score_instances(view_of(QUERIES)))

    def leaning(theirs, ours):
        return (theirs - ours) / np.maximum(theirs + ours, 1e-300)

    instances = np.vstack(QUERIES)
    gaps = np.column_stack([cdist(instances, bag).min(axis=1) for bag in BAGS])
    sides = [np.sort(gaps[:, code == LABELS]) for code in (0, 1)]
    np.testing.assert_allclose(scores("knn"), leaning(*(s[:, :3].sum(axis=1) for s in sides)), atol=1e-12)
    np.testing.assert_allclose(scores("nearest-neighbour"), leaning(*(s[:, 0] for s in sides)), atol=1e-12)

    samples = [np.vstack(BAGS[code::2]) for code in (0, 1)]
    against, towards = (norm.logpdf(instances, s.mean(axis=0), s.std(axis=0)).sum(axis=1) for s in samples)
    np.testing.assert_allclose(scores("naive-bayes"), towards - against, atol=1e-9)

    shares = fitted("gbc").predict(view_of(list(instances[:, None]))).scores
    np.testing.assert_allclose(scores("gbc"), np.log(shares[:, 1] / shares[:, 0]), atol=1e-9)

    mind = fitted("mind").model
    np.testing.assert_allclose(scores("mind"), (gaps - mind.typical) @ mind.weights + mind.intercept)


def test_a_users_own_class_scores_instances_if_it_can():
    method = build_method("own_models:FirstFeature", {})
    assert method.scores_instances
    scores = fit_on(method, BAGS, LABELS).score_instances(view_of(QUERIES))
    assert [of_bag.tolist() for of_bag in scores] == [bag[:, 0].tolist() for bag in QUERIES]
    with pytest.raises(UserError, match="score_instances must return a finite number for each of the"):
        fitted("own_models:FirstFeature", times=np.nan).score_instances(view_of(QUERIES))
    assert not build_method("own_models:Centroid", {}).scores_instances
    with pytest.raises(UserError, match="Centroid has no method score_instances"):
        fitted("own_models:Centroid").score_instances(view_of(QUERIES))


@pytest.mark.parametrize("name", ["knn", "naive-bayes", "bag-summary", "mean-linear", "witness", "auto"])
def test_each_of_three_classes_has_a_column_that_means_the_same_in_every_bag(name):
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    bags = rng.uniform(-1, 1, (30, 4, 3))
    bags[np.arange(30), 0, labels] = rng.normal(5, 0.1, 30)
    model = fit_on(build_method(name, {}), list(bags), labels)
    new = view_of([5 * np.eye(3), *bags[:3]])
    by_class = model.score_instances_by_class(new)
    assert by_class[0].argmax(axis=0).tolist() == [0, 1, 2]
    for table, scores, code in zip(
        by_class, model.score_instances(new), model.predict(new).predicted, strict=True
    ):
        np.testing.assert_array_equal(table[:, code], scores)
    assert fitted(name).score_instances_by_class(view_of(QUERIES))[0].shape == (len(QUERIES[0]), 1)
