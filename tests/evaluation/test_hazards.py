from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from milrun.core.outputs import Output
from milrun.core.targets import Survival
from milrun.evaluation.hazards import hazard_ratio


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    age, stage = rng.normal(60, 9, 150), rng.choice(["I", "II", "III", ""], 150)
    risks = rng.normal(size=150) + age / 20
    times = rng.exponential(5 * np.exp(-0.6 * risks - age / 30 - (stage == "III") + 4)).round(0) + 0.5
    age[:5] = np.nan
    return Survival(times, rng.random(150) < 0.7), risks, {"age": age, "stage": stage}


def standardised(values):
    return (values - values.mean()) / values.std(ddof=1)


def cox(target, columns, ties="efron", strata=None, groups=None):
    model = PHReg(target.times, np.column_stack(columns), target.events, ties=ties, strata=strata)
    return model.fit(groups=groups)


def test_on_a_test_set_it_is_coxs_regression_with_efrons_ties(predictions_from, cohort):
    target, risks, covariates = cohort
    made, age = predictions_from(target, Output.from_values(risks)), covariates["age"]
    adjusters = [
        np.nan_to_num(age, nan=np.nanmedian(age)),
        pd.get_dummies(covariates["stage"]).iloc[:, 1:] * 1.0,
    ]
    for given, columns in ((None, []), (covariates, adjusters)):
        found, expected = hazard_ratio(made, given), cox(target, [standardised(risks), *columns])
        assert np.log([found.value, found.low, found.high]) == pytest.approx(
            [expected.params[0], *expected.conf_int()[0]], rel=1e-4
        )
        assert (found.p, found.procedure.name) == (
            pytest.approx(expected.pvalues[0], rel=1e-3),
            "Cox's regression",
        )


@pytest.mark.parametrize("by_fold", [False, True])
def test_each_fold_has_its_own_scale_and_each_site_its_own_baseline(predictions_from, cohort, by_fold):
    (target, risks, _), folds = cohort, np.arange(150) // 50
    made = predictions_from(target, Output.from_values(risks * 10.0**folds + folds), folds, by_fold=by_fold)
    within = np.concatenate([standardised(part) for part in np.split(risks, 3)])
    found, expected = (
        hazard_ratio(made),
        cox(target, [standardised(within)], strata=folds if by_fold else None),
    )
    assert np.log(found.value) == pytest.approx(expected.params[0], rel=1e-4)
    assert np.log(found.high / found.low) == pytest.approx(np.ptp(expected.conf_int()) * 2.5**0.5, rel=1e-4)
    assert found.procedure.name == "Cox's regression, with Nadeau & Bengio's factor"


def test_a_patients_bags_count_once(predictions_from, cohort):
    (target, risks, covariates), patients = cohort, np.arange(300) // 2
    twice = predictions_from(target.subset(patients), Output.from_values(risks[patients]), None, patients)
    once = hazard_ratio(predictions_from(target, Output.from_values(risks)), covariates)
    assert hazard_ratio(twice, {name: column[patients] for name, column in covariates.items()}) == once


def test_groups_with_several_outcomes_get_the_robust_variance(predictions_from, cohort):
    (target, risks, _), groups = cohort, np.arange(150) // 3
    untied = replace(target, times=target.times + np.arange(150) / 1000)
    found = hazard_ratio(predictions_from(untied, Output.from_values(risks), None, groups))

    def fit(weights):
        order = np.argsort(-untied.times)
        x, events, weights = standardised(risks)[order], untied.events[order], weights[order]
        slope = 0.0
        for _ in range(20):
            totals, means, squares = (np.cumsum(weights * np.exp(slope * x) * x**k) for k in range(3))
            variances = squares / totals - (means / totals) ** 2
            slope += (weights * events) @ (x - means / totals) / ((weights * events) @ variances)
        return slope

    influences = [(fit(1 + 1e-6 * (groups == group)) - fit(np.ones(150))) / 1e-6 for group in range(50)]
    assert np.log(found.high / found.value) == pytest.approx(1.959964 * np.linalg.norm(influences), rel=1e-3)
    assert found.procedure.name == "Cox's regression, with Lin & Wei's robust variance"


@pytest.mark.filterwarnings("error")
def test_covariates_that_say_nothing_or_too_much_do_no_harm(predictions_from, cohort):
    target, risks, covariates = cohort
    made = predictions_from(target, Output.from_values(risks))
    idle = {"same": np.ones(150), "empty": np.full(150, np.nan), "months": covariates["age"] * 12}
    assert hazard_ratio(made, covariates | idle).value == pytest.approx(hazard_ratio(made, covariates).value)
    spared = ~target.events & (np.arange(150) < 30)
    rest = cox(target.subset(~spared), [standardised(risks)[~spared]])
    adjusted = hazard_ratio(made, {"ward": np.where(spared, "no events", "other")})
    assert np.log(adjusted.value) == pytest.approx(rest.params[0], rel=1e-3)


@pytest.mark.filterwarnings("error")
def test_a_risk_with_no_finite_ratio_gets_none(predictions_from, cohort):
    target, risks, _ = cohort
    made = predictions_from(target, Output.from_values(risks))
    assert hazard_ratio(made.baseline()) is None
    assert hazard_ratio(made, {"copy": 3 * risks}) is None
    assert hazard_ratio(made.subset(~target.events)) is hazard_ratio(made.subset(target.times < 0)) is None
    assert hazard_ratio(predictions_from(target, Output.from_values(risks), np.arange(150))) is None
    perfect = Survival(np.arange(20.0), np.ones(20, dtype=bool))
    assert hazard_ratio(predictions_from(perfect, Output.from_values(-perfect.times))) is None
