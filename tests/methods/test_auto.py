import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from synthetic_bags import fit_on, planted_bags, view_of

from milrun.core.metrics import area_under_roc
from milrun.core.state import decode, encode
from milrun.core.targets import Classes, Numbers
from milrun.methods.auto import kernels, voters
from milrun.methods.auto.method import Auto, cautious_shares
from milrun.methods.auto.ridge import PENALTIES, fit_ridge
from milrun.methods.base import Training
from milrun.methods.losses import Link
from milrun.methods.witness.responses import Responses
from milrun.training.fitting import fit


def responses_of(values, groups=None):
    return Responses(Link("number"), values, groups, np.arange(values.shape[1]) % 5, "rmse")


@pytest.mark.parametrize("width", [6, 40])
@pytest.mark.parametrize("n_groups", [None, 2, 9, 17])
def test_a_ridge_takes_the_penalty_that_refitting_without_each_group_favours(n_groups, width):
    rng = np.random.default_rng(0)
    features, groups = rng.integers(0, 5, (24, width)) / 7, np.arange(24) % (n_groups or 24)
    targets = np.column_stack([features[:, :3].sum(axis=1), rng.normal(size=24)])
    found = fit_ridge(features, responses_of(targets.T, groups if n_groups else None))
    penalties = PENALTIES * features.var(axis=0).sum()
    refitted = np.zeros((len(penalties), *targets.shape))
    for k, penalty in enumerate(penalties):
        for held in (groups == group for group in np.unique(groups)):
            refitted[k, held] = Ridge(penalty).fit(features[~held], targets[~held]).predict(features[held])
    for response, best in enumerate(((refitted - targets) ** 2).sum(axis=1).argmin(axis=0)):
        np.testing.assert_allclose(found.held_out[response], refitted[best, :, response], atol=1e-7)
        expected = Ridge(penalties[best]).fit(features, targets[:, response])
        np.testing.assert_allclose(found.coefficients[:, response], expected.coef_, atol=1e-7)
        assert found.intercepts[response] == pytest.approx(expected.intercept_)


@pytest.mark.parametrize(("kind", "metric"), [("euclidean", "sqeuclidean"), ("manhattan", "cityblock")])
def test_a_kernel_falls_with_the_distance_in_units_of_the_landmarks_median(kind, metric):
    profiles = (np.random.default_rng(0).integers(0, 4, (12, 5)) / 7).astype(np.float32)
    profiles[1] = profiles[0]
    kernel, table = kernels.ProfileKernel.learn(kind, profiles, np.arange(8))
    distances = cdist(profiles, profiles[:8], metric)
    expected = np.exp(-distances / (2 * np.median(distances[:8][distances[:8] > 0])))
    np.testing.assert_allclose(table, expected)
    np.testing.assert_allclose(kernel.similarities(profiles[9:10]), expected[9:10])


def test_tanimotos_similarity_of_fingerprints_is_jaccards():
    bits = np.random.default_rng(0).random((9, 30)) < 0.3
    _, table = kernels.ProfileKernel.learn("tanimoto", bits.astype(np.float32), np.arange(5))
    np.testing.assert_allclose(table, 1 - cdist(bits, bits[:5], "jaccard"), atol=1e-9)


def test_profiles_hold_the_reaches_and_distances_that_they_name():
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(size, 3)) for size in (1, 4, 7, 7)]
    view = view_of(bags)
    profiler = kernels.Profiler.learn(view, np.vstack(bags[:3]), np.repeat([0, 1, 2], [1, 4, 7]), False, rng)
    reach, _, nearest, _ = profiler.profiles(view, 3)
    points = (bags[3] - profiler.centre) / profiler.spread
    np.testing.assert_allclose(nearest, cdist(points, profiler.instances).min(axis=0), atol=1e-5)
    steps = np.subtract(*profiler.instances[profiler.pairs])
    directions = steps / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-20)
    np.testing.assert_allclose(reach, (points @ directions.T).max(axis=0), atol=1e-5)


def test_kernels_on_a_sample_of_landmarks_and_of_each_bag_still_learn(monkeypatch):
    monkeypatch.setattr(voters, "MOST_LANDMARKS", 15)
    monkeypatch.setattr(kernels, "_MOST_INSTANCES", 60)
    (bags, labels, _), (new, truth, _) = planted_bags(0, 60, size=40), planted_bags(1, 30, size=40)
    model = fit_on(Auto(), bags, labels)
    voter, query = model.model.voters[0], view_of(new).under(model.scale)
    assert (len(voter.kernels[0].landmarks), voter.profiler.limit) == (15, 32)
    assert area_under_roc(truth == 1, np.ravel([voter.vote(query, k) for k in range(30)])) > 0.95
    assert model.predict(view_of(new)).predicted.tolist() == truth.tolist()


def test_the_vote_goes_to_the_learners_that_suit_the_data():
    """A concept deep inside the cloud changes no summary, but brings the positive bags very close."""
    rng, labels = np.random.default_rng(0), np.arange(90) % 2
    bags = [rng.normal(size=(20, 5)) for _ in labels]
    for bag in bags[1::2]:
        bag[0] = rng.normal(0.4, 0.03, 5)
    model = fit_on(Auto(), bags[:60], labels[:60])
    favourite = model.describe(list("abcde"), ["no", "yes"])[1]
    assert "kernel scorers" in favourite or "nearness" in favourite
    assert (model.predict(view_of(bags[60:])).predicted == labels[60:]).mean() > 0.9


def test_a_lead_in_held_out_error_counts_for_less_with_a_weak_target_or_few_bags():
    def leaders_share(n_bags, noise):
        values, errors = np.random.default_rng(0).normal(size=(2, 1, n_bags))
        held_out = values[:, None] + noise * np.array([[1], [1.1]]) * errors
        return cautious_shares(held_out, responses_of(values), np.ones(2))[0, 0]

    assert leaders_share(1000, 0.3) > 0.95
    assert 0.5 < leaders_share(1000, 1.0) < 0.85
    assert 0.5 < leaders_share(30, 0.3) < 0.7


def test_naive_bayes_is_held_out_and_finds_the_one_document_on_a_topic():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    bags = [rng.poisson(0.05, (4, 300)) * 1.0 for _ in labels]
    for bag in bags[1::2]:
        bag[0, :20] += rng.poisson(0.7, 20)

    def held_out(codes):
        training = Training(view_of(bags), Classes(codes, 2))
        member = voters.naive_bayes_member(training.view, Responses.of(training, rng), np.vstack(bags))
        return area_under_roc(codes == 1, member.held_out[0, 0])

    assert held_out(labels) > 0.95
    assert held_out(rng.permutation(labels)) < 0.7


@pytest.mark.parametrize("task", ["classes", "number"])
def test_a_model_of_counts_has_their_members_judges_bags_alone_and_survives_saving(task):
    rng = np.random.default_rng(0)
    bags = [(rng.random((3, 60)) < 0.1) * 1.0 for _ in range(60)]
    values = np.array([bag.max(axis=0)[:10].sum() for bag in bags])
    target = Numbers(values[:50]) if task == "number" else Classes(np.digitize(values[:50], [2, 4]), 3)
    model, new = fit(Auto(), Training(view_of(bags[:50]), target)), view_of(bags[50:])
    assert "Tanimoto" in "".join(model.describe([], []))
    assert ("naive-Bayes" in "".join(model.describe([], []))) == (task == "classes")
    alone = [model.predict(view_of([bag])).scores[0] for bag in bags[50:]]
    np.testing.assert_array_equal(alone, model.predict(new).scores)
    tree, arrays = encode(model)
    opened = decode(json.loads(json.dumps(tree)), {name: array.copy() for name, array in arrays.items()})
    np.testing.assert_array_equal(opened.predict(new).scores, model.predict(new).scores)
