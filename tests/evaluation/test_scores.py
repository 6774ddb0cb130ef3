from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from milrun.core.metrics import METRICS, auc_at, metrics_of
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers, Survival
from milrun.evaluation.instances import MOST_STORED, instance_auc, sketch
from milrun.evaluation.scores import hamming_loss, label_ranking_average_precision, score
from milrun.evaluation.significance import paired_test


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_of_classes_equal_scikit_learns(tied, n_classes):
    made = tied("classes", 31, n_folds=15, repeats=3, n_classes=n_classes)
    scores, truth, called = score(made), made.labels, made.predicted

    assert (scores.correct, scores.total, scores.bags) == ((truth == called).sum(), 93, 31)
    assert scores.confusion == metrics.confusion_matrix(truth, called).tolist()
    assert scores.value == pytest.approx(metrics.accuracy_score(truth, called))
    assert scores.values["balanced-accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, called))
    average = "binary" if n_classes == 2 else "macro"
    assert scores.f1 == pytest.approx(metrics.f1_score(truth, called, average=average))
    assert scores.sensitivity == pytest.approx(metrics.recall_score(truth, called, average=average))
    precisions, recalls, f1s, counts = metrics.precision_recall_fscore_support(truth, called)
    average_precisions = []
    for code, each in enumerate(scores.classes):
        auc, average_precision = (
            np.mean([area(part.labels == code, part.scores[:, code]) for part in made.by_block()])
            for area in (metrics.roc_auc_score, metrics.average_precision_score)
        )
        average_precisions.append(average_precision)
        specificity = metrics.recall_score(truth != code, called != code)
        expected = [counts[code] / 3, recalls[code], specificity, precisions[code], f1s[code], auc]
        assert list(vars(each).values()) == pytest.approx(expected)
    scored = scores.classes[1:] if n_classes == 2 else scores.classes
    assert scores.auc == pytest.approx(np.mean([each.auc for each in scored]))
    assert scores.specificity == pytest.approx(np.mean([each.specificity for each in scored]))
    assert scores.values["average-precision"] == pytest.approx(np.mean(average_precisions[-len(scored) :]))


def test_scores_of_numbers_equal_scikit_learns_and_scipys(tied):
    made = tied("number", n_folds=5, repeats=2)
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "spearman": lambda true, predicted: spearmanr(true, predicted).statistic,
    }
    expected = {
        name: np.mean([oracle(part.labels, part.predicted) for part in made.by_block()])
        for name, oracle in oracles.items()
    }
    assert score(made).values == pytest.approx(expected)
    assert score(made).merit == pytest.approx(-expected["rmse"])


def test_the_c_index_equals_scikit_survivals_over_pairs_within_folds(tied):
    oracle = pytest.importorskip("sksurv.metrics").concordance_index_censored
    whole, folded = tied("survival", 60), tied("survival", 60, n_folds=3)
    expected = oracle(whole.target.events, whole.target.times, whole.predicted)
    assert expected[3] > 0 and expected[4] > 0  # Tied risks, and tied times.
    assert score(whole).value == pytest.approx(expected[0])
    parts = map(folded.subset, folded.folds)
    right, wrong, level = np.sum(
        [oracle(p.target.events, p.target.times, p.predicted)[1:4] for p in parts], axis=0
    )
    assert score(folded).value == pytest.approx((right + level / 2) / (right + wrong + level))


def test_fifty_thousand_survival_bags_get_a_c_index_with_its_interval(predictions_from):
    from scipy.stats import kendalltau

    rng = np.random.default_rng(0)
    risks = rng.normal(size=50_000)
    lives = Survival(rng.exponential(np.exp(-risks)), np.ones(50_000, dtype=bool))
    scores = score(predictions_from(lives, Output.from_values(risks)))
    assert scores.value == pytest.approx((1 - kendalltau(risks, lives.times).statistic) / 2)
    assert 0 < np.ptp(scores.interval) < 0.01


@pytest.mark.parametrize("time", [2.4, 4.0])
def test_the_auc_at_a_time_equals_scikit_survivals(tied, time):
    oracle = pytest.importorskip("sksurv.metrics").cumulative_dynamic_auc
    made = tied("survival", 80)
    made = replace(made, target=replace(made.target, events=made.target.events & (made.target.times < 7)))
    expected = oracle(made.labels, made.labels, made.predicted, [time])[0][0]
    assert made.value(auc_at(time)) == pytest.approx(expected)
    assert np.isnan(made.value(auc_at(0))) and np.isnan(made.value(auc_at(99)))


def test_the_auc_at_a_time_compares_only_pairs_within_a_fold(tied):
    made = tied("survival", 60, n_folds=3)
    made = replace(made, target=Survival(made.target.times, np.ones(60, dtype=bool)))
    early = made.target.times <= 4
    compared = early[:, None] & ~early & (made.splits[:, None] == made.splits)
    wins = (np.sign(made.predicted[:, None] - made.predicted) + 1) / 2
    assert made.value(auc_at(4)) == pytest.approx(wins[compared].mean())


def test_kappa_is_the_default_of_grades_and_equals_scikit_learns(tied):
    made = tied("grades", 50, n_classes=4)
    expected = metrics.cohen_kappa_score(made.labels, made.predicted, weights="quadratic")
    assert (score(made).metric.name, score(made).value) == ("kappa", pytest.approx(expected))
    assert score(made.baseline()).value == 0
    assert "kappa" not in score(tied("classes", n_classes=4)).values


def test_patients_and_their_events_count_once(predictions_from):
    patients = np.arange(12) // 3
    lives = Survival(patients + 0.5, patients < 3)
    scores = score(predictions_from(lives, Output.from_values(np.arange(12.0)), None, patients))
    assert (scores.bags, scores.units, scores.events) == (12, 4, 3)


def test_scores_of_several_labels_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random((60, 4)) < 0.4
    scores = (truth + rng.normal(size=(60, 4))).round(0) * 0.3
    assert not truth.any(axis=1).all()
    assert hamming_loss(truth, scores > 0) == pytest.approx(metrics.hamming_loss(truth, scores > 0))
    expected = metrics.label_ranking_average_precision_score(truth, scores)
    assert label_ranking_average_precision(truth, scores) == pytest.approx(expected)


def test_each_fold_may_have_its_own_scale_of_risk(tied):
    made = tied("survival", n_folds=4)
    moved = replace(made, output=Output.from_values(made.predicted * (1 + made.splits) + 100 * made.splits))
    assert (score(moved).value, score(moved).interval) == (score(made).value, score(made).interval)


def test_leave_one_out_has_no_c_index(tied):
    scores = score(tied("survival", n_folds=40))
    assert (scores.value, scores.interval, scores.merit) == (None, None, -np.inf)


def test_a_test_set_of_one_class_has_no_auc_or_f1(predictions_from):
    scores = score(predictions_from(Classes(np.zeros(3, dtype=int), 2), Output.from_margins(-np.ones(3))))
    assert (scores.value, scores.values["balanced-accuracy"], scores.specificity) == (1, 1, 1)
    assert (scores.auc, scores.f1, scores.sensitivity) == (None, None, None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["grades", "number", "survival"])
@pytest.mark.parametrize(
    "design",
    [{}, {"n_folds": 4, "repeats": 2, "groups": np.arange(40) // 3}, {"n_folds": 2, "by_fold": True}],
)
def test_any_subset_can_be_scored_and_tested(tied, task, design):
    first, second = (tied(task, seed=seed, n_classes=3, **design) for seed in (0, 1))
    for size in (0, 1, 2, 3, 4, 7):
        kept = first.bags < size
        part = first.subset(kept)
        for metric in metrics_of(task):
            scores = score(part, metric)
            if scores.interval is not None:
                assert scores.interval[0] - 1e-12 <= scores.value <= scores.interval[1] + 1e-12
            for rival in (second.subset(kept), part.baseline(metric)):
                assert (0.05 if size < 2 else 0) < paired_test(part, rival, metric).p <= 1


def test_the_baseline_is_the_best_constant(tied, predictions_from):
    classes = score(tied("classes", n_folds=40).baseline())
    assert (classes.value, classes.auc, classes.only_class) == (0.5, 0.5, 0)
    assert score(tied("survival", n_folds=4).baseline()).value == 0.5
    skewed = predictions_from(Numbers(np.array([0.5, 1.5, 10])), Output.from_values(np.zeros(3)))
    assert score(skewed.baseline()).values["r2"] == pytest.approx(0)
    assert skewed.baseline(METRICS["mae"]).predicted.tolist() == [1.5] * 3


@pytest.mark.parametrize(("size", "tolerance"), [(MOST_STORED // 2, 1e-12), (20_000, 1 / MOST_STORED)])
def test_the_auc_of_sketched_instances_is_near_the_exact_one(size, tolerance):
    rng = np.random.default_rng(size)
    negatives = [rng.normal(fold, 1, size // (1 + fold)).round(1) for fold in range(3)]
    positives = [rng.normal(2, 2, count).round(1) for count in (size // 10, 0, size)]
    scores = np.concatenate(negatives + positives)
    exact = metrics.roc_auc_score(np.arange(len(scores)) >= sum(map(len, negatives)), scores)
    assert instance_auc(map(sketch, negatives), map(sketch, positives)) == pytest.approx(exact, abs=tolerance)
    assert np.isnan(instance_auc(map(sketch, negatives), [sketch(positives[1])]))
