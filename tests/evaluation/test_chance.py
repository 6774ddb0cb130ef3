import numpy as np
import pytest

from milrun.core.metrics import METRICS, metrics_of
from milrun.core.outputs import Output
from milrun.core.targets import Classes, Numbers
from milrun.evaluation.chance import far_below_chance, spoilt_by_leaving_out

LABELS = np.arange(24) % 2
SIGNS = 2.0 * LABELS - 1
NOISE = np.random.default_rng(0).normal(size=24)


@pytest.fixture
def left_out(predictions_from):
    return lambda output, labels=LABELS: predictions_from(Classes(labels, 2), output, np.arange(len(labels)))


def training_shares(labels):
    return Output.from_votes(np.bincount(labels) - np.eye(2)[labels])


@pytest.mark.parametrize("metric", metrics_of("classes"), ids=lambda metric: metric.name)
def test_a_model_that_follows_or_opposes_the_training_majority_spoils_the_contest(left_out, metric):
    follower, honest = left_out(training_shares(LABELS)), left_out(Output.from_margins(3 * SIGNS + NOISE))
    assert far_below_chance(follower, metric)
    assert spoilt_by_leaving_out([honest, follower], metric)
    for margins in (SIGNS, (3 * SIGNS + NOISE) / 100):
        opposer = left_out(Output.from_margins(margins))
        assert not far_below_chance(opposer, metric)
        assert spoilt_by_leaving_out([opposer], metric)


def test_honest_models_spoil_nothing(left_out):
    perfect, unanimous = Output.from_margins(3 * SIGNS + NOISE), Output.from_votes(np.eye(2)[LABELS])
    models = [left_out(output) for output in (perfect, unanimous, Output.from_margins(NOISE))]
    for metric in metrics_of("classes"):
        assert not spoilt_by_leaving_out([*models, models[0].baseline()], metric)


def test_with_unequal_classes_the_tilt_reverses_the_auc_but_leaves_accuracy(left_out):
    labels = (np.arange(30) < 10).astype(int)
    follower = left_out(training_shares(labels), labels)
    assert spoilt_by_leaving_out([follower], METRICS["auc"])
    assert not spoilt_by_leaving_out([follower], METRICS["accuracy"])


def test_the_training_mean_reverses_the_order_of_numbers_but_leaves_their_errors(predictions_from):
    made = predictions_from(Numbers(NOISE), Output.from_values((NOISE.sum() - NOISE) / 23), np.arange(24))
    assert far_below_chance(made, METRICS["spearman"])
    assert spoilt_by_leaving_out([made], METRICS["spearman"])
    assert not spoilt_by_leaving_out([made], METRICS["rmse"])


def test_a_reversed_model_on_a_test_set_is_flagged_but_spoils_nothing(predictions_from):
    made = predictions_from(Classes(LABELS, 2), Output.from_margins(-SIGNS))
    assert far_below_chance(made, METRICS["accuracy"])
    assert not spoilt_by_leaving_out([made], METRICS["accuracy"])
