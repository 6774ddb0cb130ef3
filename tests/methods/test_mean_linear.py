import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression, Ridge
from sksurv.linear_model import CoxPHSurvivalAnalysis
from synthetic_bags import lattice_bags

import milrun
from milrun.core.targets import Classes, Numbers, Survival
from milrun.methods.losses import Link

RNG = np.random.default_rng(0)
TARGETS = [
    Classes(np.arange(30) % 5 // 4, 2),
    Classes(np.arange(30) % 4 % 3, 3),
    Numbers(RNG.normal(40, 7, 30)),
    Survival(RNG.integers(1, 8, 30) / 3, RNG.random(30) < 0.7),
]


@pytest.mark.parametrize("target", TARGETS, ids=["two", "three", "number", "survival"])
def test_a_loss_has_the_gradient_that_it_claims(target):
    link = Link.of(target)
    loss, margins = link.loss(target), np.random.default_rng(1).normal(size=(30, link.width))
    numeric = approx_fprime(margins.ravel(), lambda flat: loss(flat.reshape(margins.shape))[0])
    assert loss(margins)[1].ravel() == pytest.approx(numeric, abs=1e-5)


@pytest.mark.parametrize("width", [4, 50])
def test_it_is_logistic_ridge_and_cox_regression_on_the_means(width):
    bags = lattice_bags(3, 30, width)
    means = np.array([bag.mean(axis=0) for bag in bags])
    table = (means - means.mean(axis=0)) / means.std(axis=0) / np.sqrt(width)
    two, three, number, survival = (target.as_y() for target in TARGETS)
    logistic = LogisticRegression(C=10, class_weight="balanced", tol=1e-10, max_iter=1000)

    margins = [scores.mean() for scores in milrun.MeanLinear().fit(bags, two).score_instances(bags)]
    assert margins == pytest.approx(logistic.fit(table, two).decision_function(table), abs=1e-4)
    shares = milrun.MeanLinear().fit(bags, three).predict_proba(bags)
    assert shares == pytest.approx(logistic.fit(table, three).predict_proba(table), abs=1e-4)
    numbers = milrun.MeanLinearRegressor().fit(bags, number).predict(bags)
    assert numbers == pytest.approx(Ridge(0.1).fit(table, number).predict(table), abs=1e-4)
    risks = milrun.MeanLinearSurvival().fit(bags, survival).predict(bags)
    assert risks == pytest.approx(CoxPHSurvivalAnalysis(0.1).fit(table, survival).predict(table), abs=1e-3)


def test_identical_bags_give_no_preference():
    model = milrun.MeanLinear().fit([[[0.1, 0.7], [0.3, 0.2]]] * 9, [0, 0, 1] * 3)
    assert model.predict_proba([[[5.0, -3.0]]]) == pytest.approx(0.5)
