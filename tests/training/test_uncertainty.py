import numpy as np
import pytest

from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Survival
from milrun.training.stacking import Stack
from milrun.training.uncertainty import SurvivalCurves, conformal_margin


@pytest.mark.parametrize("count", [9, 19, 50])
def test_the_interval_covers_nine_in_ten_new_errors_however_few_and_skewed_the_known_ones(count):
    errors = np.random.default_rng(0).lognormal(size=(4000, count + 1)) - 1
    covered = np.mean([abs(row[0]) <= conformal_margin(row[1:]) for row in errors])
    assert 0.885 < covered < 0.92


def test_eight_errors_promise_no_interval():
    assert conformal_margin(np.arange(8.0)) is None


def test_survival_curves_are_scikit_survivals_with_tied_times():
    cox = pytest.importorskip("sksurv.linear_model")
    rng = np.random.default_rng(0)
    risks = rng.normal(size=600)
    target = Survival((rng.exponential(10 * np.exp(-0.7 * risks)) + 0.5).round(), rng.random(600) < 0.7)
    curves, new = SurvivalCurves.learn(risks, target, offset=3.0), np.array([-1.5, 0.2, 2.0])
    expected = (
        cox.CoxPHSurvivalAnalysis().fit(risks[:, None], target.as_y()).predict_survival_function(new[:, None])
    )
    for time in (1, 4.5, 20):
        assert curves(new + 3, time) == pytest.approx([curve(time) for curve in expected], abs=2e-3)
    assert curves(new, 0).tolist() == [1, 1, 1]
    with pytest.raises(UserError, match="followed for"):
        curves(new, 1e6)


@pytest.mark.parametrize("power", [0.3, 2])
def test_timid_or_bold_scores_of_many_classes_become_the_true_chances(power):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([3, 2, 2], 3000)
    codes = (rng.random((3000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    output = Output.from_votes(chances**power * [1, 2, 1])
    calibrated = Stack.learn([output], Classes(codes, 3))([output]).scores
    assert np.abs(calibrated - chances).mean() < 0.025 < np.abs(output.scores - chances).mean()
