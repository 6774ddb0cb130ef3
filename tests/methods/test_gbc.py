import pickle
from fractions import Fraction
from math import comb, log

import numpy as np
import pytest
from scipy import stats
from synthetic_bags import fit_on, view_of

from milrun.core.errors import UserError
from milrun.core.targets import Classes
from milrun.methods.base import Training
from milrun.methods.pooled.f_tails import log_odds_above
from milrun.methods.pooled.gbc import GroupClassifier
from milrun.methods.pooled.naive_bayes import NaiveBayes
from milrun.methods.pooled.nearest_neighbour import NearestNeighbour
from milrun.training.fitting import fit

TESTS = [GroupClassifier(), GroupClassifier(whiten=True), GroupClassifier(statistic="mean")]
ALL = [*TESTS, NaiveBayes(), NearestNeighbour()]


def problem(counts=(12, 20, 31), n_features=3, apart=1.0):
    rng = np.random.default_rng(0)
    mixing = np.eye(n_features) + 0.4 * rng.normal(size=(n_features, n_features)) / np.sqrt(n_features)
    labels = np.repeat(np.arange(len(counts)), counts)
    samples = rng.normal(size=(len(labels), n_features)) @ mixing + apart * labels[:, None]
    groups = [
        rng.normal(size=(1 + i % 5, n_features)) @ mixing + apart * (i % len(counts)) for i in range(30)
    ]
    return samples, labels, groups


def explained(model, groups, name):
    return np.array(
        [[reason.values[name] for reason in reasons] for reasons in model.explain(view_of(groups))]
    )


def spread(samples):
    return ((samples - samples.mean(axis=0)) ** 2).sum() / (len(samples) - 1)


@pytest.mark.parametrize("counts", [(12, 20, 31), (15, 15)])
@pytest.mark.parametrize("tail", ["upper", "two-sided"])
@pytest.mark.parametrize("whiten", [False, True])
def test_the_variance_test_follows_the_papers_four_steps(counts, tail, whiten):
    samples, labels, groups = problem(counts)
    model = fit_on(GroupClassifier(tail=tail, whiten=whiten), samples[:, None], labels)
    classes = [samples[labels == code] for code in range(len(counts))]
    pooled = sum((len(rows) - 1) * np.cov(rows.T) for rows in classes) / (len(samples) - len(classes))
    matrix = np.linalg.cholesky(np.linalg.inv(pooled)) if whiten else np.eye(3)
    ratios = np.array(
        [[spread(np.vstack([c, g]) @ matrix) / spread(c @ matrix) for c in classes] for g in groups]
    )
    freedom = np.array(counts) - 1
    upper = stats.f.sf(ratios, freedom + np.array([[len(group)] for group in groups]), freedom)
    expected = upper if tail == "upper" else 2 * np.minimum(upper, 1 - upper)

    np.testing.assert_allclose(explained(model, groups, "statistic"), ratios)
    np.testing.assert_allclose(explained(model, groups, "probability"), expected)
    verdicts = model.predict(view_of(groups))
    np.testing.assert_array_equal(verdicts.predicted, expected.argmax(axis=1))
    np.testing.assert_allclose(verdicts.scores, expected / expected.sum(axis=1, keepdims=True))


def test_the_mean_test_is_hotellings():
    samples, labels, groups = problem()
    model = fit_on(GroupClassifier(statistic="mean"), samples[:, None], labels)
    expected = np.empty((len(groups), 3))
    for row, code in np.ndindex(expected.shape):
        of_class = samples[labels == code]
        gap, (n, p) = groups[row].mean(axis=0) - of_class.mean(axis=0), of_class.shape
        t_squared = len(groups[row]) * gap @ np.linalg.solve(np.cov(of_class.T), gap)
        expected[row, code] = stats.f.sf(t_squared * (n - p) / (p * (n - 1)), p, n - p)
    np.testing.assert_allclose(explained(model, groups, "probability"), expected)
    np.testing.assert_array_equal(model.predict(view_of(groups)).predicted, expected.argmax(axis=1))


@pytest.mark.parametrize(
    ("statistic", "top", "bottom"),
    [(1, 10, 8), (3, 600, 600), (200, 600, 600), (10**9, 4, 200), (60, 900, 700)],
)
def test_tails_equal_exact_arithmetic_where_floats_underflow(statistic, top, bottom):
    # On even degrees of freedom the tail is a binomial sum.
    n, failure, success = (top + bottom) // 2 - 1, top * statistic, bottom
    terms = [comb(n, k) * success**k * failure ** (n - k) for k in range(n + 1)]
    odds = Fraction(sum(terms[bottom // 2 :]), sum(terms[: bottom // 2]))
    expected = log(odds.numerator) - log(odds.denominator)
    assert log_odds_above(np.array([float(statistic)]), top, bottom)[0] == pytest.approx(expected, rel=1e-9)
    assert log_odds_above(np.array([1 / statistic]), bottom, top)[0] == pytest.approx(-expected, rel=1e-9)


@pytest.mark.parametrize("method", TESTS)
def test_a_group_far_from_every_class_goes_to_the_nearer(method):
    samples, labels, _ = problem((3000, 3001), apart=10)
    group = [samples[-500:] + 10]
    model = fit_on(method, samples[:, None], labels)
    assert not explained(model, group, "probability").any()
    assert np.isfinite(explained(model, group, "log10 probability")).all()
    assert model.predict(view_of(group)).predicted == [1]


@pytest.mark.parametrize("method", TESTS[1:])
def test_whitening_ignores_units_offsets_and_redundant_features(method):
    samples, labels, groups = problem()

    def disguised(rows):
        return np.column_stack([rows * [1e-9, 1, 1e9] + [0, 1e4, 0], rows[:, 1], np.full(len(rows), 0.1)])

    plain = fit_on(method, samples[:, None], labels).predict(view_of(groups))
    other = fit_on(method, disguised(samples)[:, None], labels).predict(view_of(list(map(disguised, groups))))
    np.testing.assert_allclose(other.scores, plain.scores, atol=1e-7)


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    ("counts", "n_features"),
    [((1, 20), 3), ((1, 1), 2), ((2, 3), 3), ((8, 8), 60), ((4, 40), 6), ((9, 9), 1)],
)
def test_tiny_classes_and_singular_covariances_still_separate(method, counts, n_features):
    samples, labels, _ = problem(counts, n_features, apart=40)
    groups = [samples[labels == code][:3] for code in (0, 1)]
    verdicts = pickle.loads(pickle.dumps(fit_on(method, samples[:, None], labels))).predict(view_of(groups))
    assert verdicts.predicted.tolist() == [0, 1]
    np.testing.assert_allclose(verdicts.scores.sum(axis=1), 1)


@pytest.mark.parametrize("method", ALL)
def test_a_class_of_identical_samples_takes_groups_near_them(method):
    samples, labels, _ = problem((10, 10), apart=20)
    samples[:10] = 0.1
    groups = [samples[:3] + 0.01, samples[10:13]]
    assert fit_on(method, samples[:, None], labels).predict(view_of(groups)).predicted.tolist() == [0, 1]


@pytest.mark.parametrize("method", ALL)
def test_a_class_without_training_samples_is_never_predicted(method):
    samples, labels, groups = problem((12, 20))
    two = fit_on(method, samples[:, None], labels).predict(view_of(groups))
    three = fit(method, Training(view_of(samples[:, None]), Classes(2 * labels, 3))).predict(view_of(groups))
    np.testing.assert_array_equal(three.predicted, 2 * two.predicted)
    np.testing.assert_array_equal(three.scores, np.insert(two.scores, 1, 0, axis=1))


@pytest.mark.parametrize("method", ALL)
def test_bags_teach_what_their_instances_do(method):
    samples, labels, groups = problem((12, 20))
    from_bags = fit_on(method, samples.reshape(-1, 4, 3), labels[::4]).predict(view_of(groups))
    np.testing.assert_allclose(
        from_bags.scores, fit_on(method, samples[:, None], labels).predict(view_of(groups)).scores
    )


@pytest.mark.parametrize("method", [*TESTS, NaiveBayes()])
def test_constant_data_is_refused(method):
    with pytest.raises(UserError, match="constant"):
        fit_on(method, np.full((6, 1, 2), 0.1), [0, 1] * 3)
