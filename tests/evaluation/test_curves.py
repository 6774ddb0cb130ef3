from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from milrun.core.metrics import METRICS
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Survival
from milrun.evaluation import curves


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_areas_under_the_curves_are_the_metrics(tied, n_classes):
    made = tied("classes", n_folds=4, repeats=3, n_classes=n_classes)
    roc, steps = curves.roc(made), curves.precision_recall(made)
    assert np.trapezoid(roc.true_rates, roc.false_rates) == pytest.approx(made.value(METRICS["auc"]))
    assert np.diff(steps.recalls) @ steps.precisions[1:] == pytest.approx(
        made.value(METRICS["average-precision"])
    )
    assert steps.chance == pytest.approx(1 / n_classes)


def test_the_band_holds_the_curve_and_copies_within_a_group_do_not_narrow_it(tied):
    made = tied("classes", groups=np.arange(40))
    curve = curves.roc(made)
    heights = np.interp(curve.band_rates, curve.false_rates, curve.true_rates)
    assert (curve.low <= heights + 1e-9).all() and (heights <= curve.high + 1e-9).all()
    assert (np.diff(curve.low) >= -1e-12).all() and (np.diff(curve.high) >= -1e-12).all()
    copied = curves.roc(replace(made.subset(np.tile(np.arange(40), 5)), bags=np.arange(200)))
    assert copied.low == pytest.approx(curve.low)


def test_cross_validation_widens_the_band(tied):
    once, folded = (curves.roc(tied("classes", 200, n_folds=n_folds)) for n_folds in (1, 5))
    assert (folded.high - folded.low)[20] == pytest.approx(1.5 * (once.high - once.low)[20], rel=0.15)
    assert min(np.diff(folded.low).min(), np.diff(folded.high).min()) >= 0


def test_a_perfect_curve_has_a_band(predictions_from):
    labels = np.arange(20) % 2
    curve = curves.roc(predictions_from(Classes(labels, 2), Output.from_margins(labels - 0.5)))
    assert 0.5 < curve.low[10] < 0.8


def test_undefined_curves_are_none(tied):
    made, lives = tied("classes"), tied("survival").target
    for part in (made.subset(made.labels == 1), made.subset(made.labels == 2)):
        assert curves.roc(part) is curves.precision_recall(part) is None
    nobody, censored = lives.subset(lives.times < 0), lives.subset(~lives.events)
    assert curves.kaplan_meier(nobody) is curves.log_rank(lives, nobody) is None
    assert curves.log_rank(censored, censored) is None


def test_kaplan_meier_and_the_log_rank_test_equal_scikit_survivals(tied):
    compare = pytest.importorskip("sksurv.compare").compare_survival
    estimator = pytest.importorskip("sksurv.nonparametric").kaplan_meier_estimator
    made = tied("survival", 60)
    lives, high = made.target, made.predicted > 4
    curve = curves.kaplan_meier(lives)
    times, surviving, limits = estimator(lives.events, lives.times, conf_type="log-log")
    ours = np.array([curve.times, curve.surviving, curve.low, curve.high])
    assert ours[:, 1:] == pytest.approx(np.array([times, surviving, *limits]))
    assert curve.censored.sum() == np.sum(~lives.events)
    result = curves.log_rank(lives.subset(high), lives.subset(~high))
    assert (result.statistic, result.p) == pytest.approx(compare(lives.as_y(), high))
    assert result.excess > 0


def test_risk_groups_hold_each_patient_once_and_follow_each_folds_own_cut(predictions_from):
    patients = np.arange(8) // 2
    lives = Survival(1.5 + patients, np.ones(8, dtype=bool))
    folds = np.tile(patients % 2, (3, 1))
    risks = np.where(patients < 2, 1.0, -1.0) * [[-1], [1], [1]] + 10 * folds
    made = predictions_from(lives, Output.from_values(risks.ravel()), folds, patients)
    halves = curves.risk_groups(made, np.tile([0, 10], 3))
    assert (halves.high.times.tolist(), halves.low.times.tolist()) == ([1.5, 2.5], [3.5, 4.5])
    assert halves.test.statistic == pytest.approx(curves.log_rank(halves.high, halves.low).statistic / 3)


def test_calibration_and_the_brier_score_equal_scikit_learns():
    rng = np.random.default_rng(0)
    stated = rng.beta(1, 3, 300).round(2)
    positive = rng.random(300) < stated
    bins = curves.calibration(positive, stated)
    frequencies, probabilities = calibration_curve(positive, stated, n_bins=10, strategy="quantile")
    assert (bins.frequencies, bins.probabilities) == (
        pytest.approx(frequencies),
        pytest.approx(probabilities),
    )
    assert curves.brier(positive, stated) == pytest.approx(metrics.brier_score_loss(positive, stated))
    constant = curves.calibration(positive, np.full(300, 0.9))
    assert (constant.counts.tolist(), constant.frequencies.tolist()) == ([300], [positive.mean()])


def test_the_calibration_line_equals_statsmodels():
    from statsmodels.api import GLM, add_constant, families

    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 200).round(1)
    positive = rng.random(200) < 1 / (1 + np.exp(1 - logits / 2))
    line = curves.calibration_line(positive, 1 / (1 + np.exp(-logits)))
    slope = GLM(positive, add_constant(logits), families.Binomial()).fit().params[1]
    intercept = GLM(positive, np.ones(200), families.Binomial(), offset=logits).fit().params[0]
    assert (line.slope, line.intercept) == pytest.approx((slope, intercept))


@pytest.mark.filterwarnings("error")
def test_a_calibration_line_that_the_bags_do_not_define_is_none():
    positive = np.arange(20) < 5
    assert curves.calibration_line(positive, np.where(positive, 0.8, 0.3)).slope is None
    assert curves.calibration_line(positive, positive * 1.0).slope is None
    constant = curves.calibration_line(positive, np.full(20, 0.7))
    assert (constant.slope, constant.intercept) == (None, pytest.approx(np.log(5 / 15 * 3 / 7)))
    assert curves.calibration_line(positive[:5], np.full(5, 0.5)) is None


def test_the_decision_curve_counts_true_positives_less_weighed_false_ones():
    rng = np.random.default_rng(0)
    stated = rng.random(80).round(1)
    positive = rng.random(80) < stated
    curve = curves.decision_curve(positive, stated)
    for benefits, probabilities in ((curve.model, stated), (curve.treat_all, np.ones(80))):
        expected = [
            np.mean((probabilities >= cut) * np.where(positive, 1, -cut / (1 - cut)))
            for cut in curve.thresholds
        ]
        assert benefits == pytest.approx(expected)
