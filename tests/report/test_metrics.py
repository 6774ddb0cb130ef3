import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from milrun.evaluation.metrics import roc_curve, score, wilson_interval
from milrun.store.arrays import predictions_of


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_equal_scikit_learns_with_ties_repeats_and_folds_that_lack_a_class(make_run, n_classes):
    rng = np.random.default_rng(n_classes)
    labels = np.sort(np.arange(30) % n_classes)
    votes = rng.integers(1, 4, (3, 30, n_classes)) + np.eye(n_classes)[labels]
    shares = votes / votes.sum(axis=2, keepdims=True)
    predicted = shares.argmax(axis=2)
    predictions = predictions_of(make_run(labels, predicted, np.arange(30) // 5, scores=shares))
    scores, truth, pooled = score(predictions), np.tile(labels, 3), predicted.ravel()

    assert (scores.correct, scores.total, scores.bags) == ((truth == pooled).sum(), 90, 30)
    assert scores.confusion == metrics.confusion_matrix(truth, pooled).tolist()
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, pooled))
    average = "binary" if n_classes == 2 else "macro"
    assert scores.f1 == pytest.approx(metrics.f1_score(truth, pooled, average=average))
    areas = [
        metrics.roc_auc_score(labels, s[:, 1] if n_classes == 2 else s, multi_class="ovr") for s in shares
    ]
    assert scores.auc == pytest.approx(np.mean(areas))
    false, true = roc_curve(predictions)
    assert np.trapezoid(true, false) == pytest.approx(scores.auc)


@pytest.mark.parametrize("correct", [0, 1, 85, 92])
def test_the_interval_is_wilsons(correct):
    expected = binomtest(correct, 92).proportion_ci(method="wilson")
    assert wilson_interval(correct / 92, 92) == pytest.approx(tuple(expected))


def test_repeats_do_not_narrow_the_interval(make_run):
    labels, predicted = [0, 1] * 10, [0, 1] * 8 + [1, 0] * 2
    once, often = (score(predictions_of(make_run(labels, [predicted] * n))) for n in (1, 10))
    assert often.total == 200
    assert often.interval == pytest.approx(once.interval)


def test_a_test_set_of_one_class_has_no_auc_or_f1(make_run):
    predictions = predictions_of(make_run([0, 1, 0, 0], [0, 0, 0, 0], [-1, -1, 0, 0]))
    scores = score(predictions)
    assert (scores.accuracy, scores.balanced_accuracy, scores.auc, scores.f1) == (1, 1, None, None)
    assert roc_curve(predictions) is None


def test_the_baseline_of_balanced_classes_under_leave_one_out_is_a_half(make_run):
    baseline = score(predictions_of(make_run([0, 1] * 5, [0, 1] * 5)).of_majority())
    assert (baseline.accuracy, baseline.auc, baseline.only_class) == (0.5, 0.5, 0)
