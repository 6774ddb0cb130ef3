import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize, rosen, rosen_der
from scipy.special import expit
from scipy.stats import rankdata
from synthetic_bags import lattice_bags, view_of

from milrun.core.metrics import area_under_roc
from milrun.core.targets import Classes, Numbers, Survival
from milrun.methods.base import Training
from milrun.methods.losses import Link
from milrun.methods.witness.descent import minimise_each
from milrun.methods.witness.features import Mixture
from milrun.methods.witness.fitting import PooledLoss, WorkingSet, choose_prototypes
from milrun.methods.witness.learning import draw
from milrun.methods.witness.method import polishing_weights
from milrun.methods.witness.responses import Responses, expected_events
from milrun.methods.witness.spaces import QuantileRanks
from milrun.methods.witness.voting import vote_shares

TARGETS = [Classes(np.arange(20) % 2, 2), Numbers(np.arange(20) % 7 / 3)]


def responses_of(target, groups=None):
    return Responses.of(Training(view_of(lattice_bags(0)), target, groups), np.random.default_rng(0))


def plain_responses(values, metric):
    return Responses(Link("number"), values[None], None, np.arange(len(values)) % 5, metric)


def test_each_problem_reaches_its_own_minimum():
    shifts = np.array([[0.0, 0.0], [2.5, -1.0], [-0.5, 0.3]])

    def objective(positions, rows):
        shifted = positions - shifts[rows]
        return rosen(shifted.T), np.array([rosen_der(row) for row in shifted])

    np.testing.assert_allclose(minimise_each(objective, np.zeros((3, 2)), 200, 1e-14), shifts + 1, atol=1e-4)


@pytest.mark.parametrize("target", TARGETS)
def test_the_pooled_loss_has_the_gradient_of_its_plain_formula(target):
    rng, responses = np.random.default_rng(0), responses_of(target)
    bags = [np.column_stack([bag, np.ones(len(bag))]).astype(np.float32) for bag in lattice_bags(0)]
    weights = [rng.dirichlet(np.ones(len(bag))) for bag in bags]
    values, seen, position = responses.values[0], responses.learns_from[:1], rng.normal(size=5)

    def plain(x):
        means = np.array([of_bag @ expit(bag @ x[:3]) for bag, of_bag in zip(bags, weights, strict=True)])
        margins = -2 * np.exp(x[3]) * (np.log(means) + 1.5) + x[4]
        losses = np.log1p(np.exp(margins)) - values * margins if responses.binary else (margins - values) ** 2
        return losses[seen[0]].sum() + 0.35 * x[:2] @ x[:2] + 0.01 * (x[2] + 5) ** 2 + x[3] ** 2

    working = WorkingSet.of(list(zip(bags, weights, strict=True)))
    problem = PooledLoss(working, responses, values, seen, *np.array([[-2], [0.7], [-1.5]]))
    value, gradient = problem(position[None], np.array([0]))
    assert value[0] == pytest.approx(plain(position), rel=1e-5)
    np.testing.assert_allclose(gradient[0], approx_fprime(position, plain), rtol=1e-3)


@pytest.mark.parametrize("target", TARGETS)
def test_lines_fit_the_bags_that_they_see_and_never_fall(target):
    responses = responses_of(target)
    values, seen = responses.values[0], responses.learns_from[0]
    inputs = np.where(seen, values + np.random.default_rng(0).normal(size=20), 1e3)
    slopes, intercepts = responses.fit_lines(np.array([inputs, -inputs]), values, seen)

    def plain(line):
        return responses.loss(line[0] * inputs + line[1], values)[0][seen].sum() + 0.1 * (line[0] - 1) ** 2

    np.testing.assert_allclose([slopes[0], intercepts[0]], minimize(plain, [0, 0]).x, atol=0.01)
    assert 0 < slopes[1] < 0.02


def test_inner_folds_keep_groups_whole():
    groups = np.arange(20) // 3
    folds = responses_of(TARGETS[0], groups).folds
    assert len(set(folds)) == 5
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_expected_events_with_tied_times():
    rng = np.random.default_rng(0)
    times, events = rng.integers(1, 6, 30) / 3, rng.random(30) < 0.6
    expected = [sum(1 / (times >= t).sum() for t in times[events] if t <= time) for time in times]
    np.testing.assert_allclose(expected_events(Survival(times, events)), expected)


def test_equal_values_share_a_rank_and_new_ones_are_placed_between():
    rows = np.column_stack([[0.1, 0.1, 0.3, 90.0], [7.0] * 4, [-1e9, 0.0, 2e9, 2e9]])
    ranks = QuantileRanks.learn(rows)
    np.testing.assert_allclose(ranks.apply(rows), (rankdata(rows, axis=0) - 0.5) / 4)
    assert ranks.apply(np.array([[0.2, 8.0, 1e99]]))[0] == pytest.approx([0.4375, 0.5, 0.75])


def test_a_weighted_draw_keeps_what_matters_and_estimates_the_whole_bag():
    rng, points = np.random.default_rng(0), np.arange(1000.0)[:, None]
    importance = np.where(points[:, 0] < 3, 100.0, 1 + points[:, 0] / 500)
    draws = [draw(points, importance, 50, rng) for _ in range(300)]
    assert all(len(rows) == 50 and {0, 1, 2} <= set(rows[:, 0]) for rows, _ in draws)
    assert np.mean([weights @ rows[:, 0] for rows, weights in draws]) == pytest.approx(499.5, rel=0.02)
    assert np.mean([weights @ (rows[:, 0] < 3) for rows, weights in draws]) == pytest.approx(0.003, rel=0.05)


def test_a_mixture_takes_its_shares_from_the_weights():
    rng, kinds = np.random.default_rng(0), np.arange(400) % 2
    points = (rng.normal(size=(400, 2)) + 20 * kinds[:, None]).astype(np.float32)
    mixture = Mixture.learn(points, np.where(kinds, 1, 99).astype(np.float32), 2, 5, rng)
    order = np.argsort(mixture.centres[:, 0])
    np.testing.assert_allclose(mixture.centres[order], [[0, 0], [20, 20]], atol=0.2)
    np.testing.assert_allclose(np.exp(mixture.log_shares[order]), [0.99, 0.01], rtol=1e-3)
    assert mixture.variance == pytest.approx(1, rel=0.15)


def test_the_prototypes_that_explain_the_values_are_chosen_and_no_others():
    shares = np.random.default_rng(0).dirichlet(np.full(9, 0.3), 80).T
    assert np.flatnonzero(choose_prototypes(shares, np.log(0.01 + shares[2] + shares[7]), 0.01)).tolist() == [
        2,
        7,
    ]


def test_polishing_orders_the_instances_that_the_scores_leave_loose():
    rng, in_class = np.random.default_rng(0), np.arange(2000) % 2
    witnesses = (rng.random(2000) < 0.5) & (in_class == 1)
    points = (rng.normal(size=(2000, 5)) + 1.5 * witnesses[:, None]).astype(np.float32)
    scores = 2.0 * points[:, 0] - 2
    (weights,) = polishing_weights([points], scores[None], in_class[None])
    assert area_under_roc(witnesses, scores + points @ weights[0]) > area_under_roc(witnesses, scores) + 0.05


def test_members_that_make_up_for_each_other_are_stacked():
    noise = np.random.default_rng(0).normal(size=(2, 200))
    held_out = np.array([[noise[0], -noise[0], 0.9 * noise[1], 3 * noise[1]]])
    shares = vote_shares(held_out, plain_responses(np.zeros(200), "rmse"), 0.4)[0]
    assert shares.sum() == pytest.approx(1)
    assert shares[0] == pytest.approx(shares[1], abs=1e-3)
    assert shares[0] >= 0.4 / 2
    assert shares[3] < 1e-3


@pytest.mark.parametrize(("metric", "favourite"), [("accuracy", 0), ("balanced-accuracy", 1), ("mae", 0)])
def test_the_shares_follow_the_metric(metric, favourite):
    """One member misses the rare class. The other is somewhat wrong about every bag."""
    values = (np.arange(100) < 5) * 1.0
    held_out = np.array([[np.zeros(100), np.abs(values - 0.35)]])
    assert vote_shares(held_out, plain_responses(values, metric), 0.4).argmax() == favourite
