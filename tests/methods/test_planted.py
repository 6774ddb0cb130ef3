"""Every model on data whose answer is known."""

import numpy as np
import pytest
from synthetic_bags import fit_on, planted_bags, view_of

from milrun.methods.registry import METHODS
from milrun.methods.settings import build_method

# These take every instance for a sample of its bag's class, and have planted tests of their own.
FOR_GROUPS = {"gbc", "naive-bayes", "nearest-neighbour"}
LAZY = {"knn", "bayesian-knn", "citation-knn"}
each_model = pytest.mark.parametrize("name", [name for name in METHODS if name not in FOR_GROUPS])


def method(name):
    # The minimal distance would match two bags by their noise.
    return build_method(name, {"distance": "max-hausdorff"} if name in LAZY else {})


@each_model
def test_a_planted_instance_is_learnt_and_named(name):
    bags, labels, _ = planted_bags(0, 60)
    new, truth, causes = planted_bags(1, 60)
    model = fit_on(method(name), bags, labels)
    predicted = model.predict(view_of(new)).predicted
    assert (predicted == truth).mean() >= 0.9
    assert model.describe(list("abcd"), ["no", "yes"]) or name in LAZY
    if name not in LAZY:  # Their pairs of instances are tested through the command line.
        reasons = model.explain(view_of(new))
        for bag in np.flatnonzero(truth & predicted):
            named = [reason.query_instance for reason in reasons[bag] if reason.query_instance is not None]
            assert named[0] == causes[bag]


@each_model
def test_the_units_of_the_features_change_no_prediction(name):
    rng = np.random.default_rng(2)
    labels = np.arange(50) % 2
    bags = [rng.normal(0.5 * label, 1, (rng.integers(1, 6), 4)) for label in labels]
    other_units = [bag * [1e-6, 1, 1e3, 1e8] + [0, 273.15, -5, 0] for bag in bags]
    first, second = (
        fit_on(method(name), data[:30], labels[:30]).predict(view_of(data[30:])).predicted
        for data in (bags, other_units)
    )
    assert 0 < first.sum() < 20
    assert first.tolist() == second.tolist()


@each_model
@pytest.mark.parametrize(
    "bags",
    [
        [np.array([[0.1, 1, 1], [0.7, 1, 2]])] * 8,
        [np.array([[k % 2, 5.0]]) for k in range(8)],
        [np.array([[k % 3]] * (k + 1)) / 7 for k in range(8)],
    ],
    ids=["all alike", "single instances", "one feature"],
)
def test_degenerate_bags_get_scores(name, bags):
    model = fit_on(method(name), bags, np.arange(8) % 2)
    assert model.predict(view_of(bags)).scores.sum(axis=1) == pytest.approx(1)
    assert len(model.explain(view_of(bags))) == 8
    model.describe(list("abc"), ["no", "yes"])
