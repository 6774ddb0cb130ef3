import numpy as np
import pytest
from scipy.special import expit

from milrun.core.outputs import Output
from milrun.core.targets import Classes
from milrun.training.calibration import Calibration
from milrun.training.held_out import HeldOut
from milrun.training.thresholds import balanced_rule, positives_needed, sensitive_rule

SQUASHINGS = {
    "a slow squashing": lambda margins: 0.5 + np.arctan(4 * margins) / np.pi,
    "overconfident": lambda margins: expit(8 * margins),
    "timid and shifted": lambda margins: 0.3 + margins / 50,
    "a few votes": lambda margins: np.round(5 * expit(margins)) / 5,
}


def held_out(scores, labels):
    output = Output.from_votes(np.column_stack([1 - scores, scores]))
    bags = np.arange(len(scores))
    return HeldOut(bags, bags % 5, None, Classes(np.asarray(labels, dtype=np.intp), 2), output)


def draw(rng, size):
    margins = rng.normal(-0.5, 2, size)
    return margins, rng.random(size) < expit(margins)


@pytest.mark.parametrize("squash", SQUASHINGS.values(), ids=SQUASHINGS)
def test_the_probability_is_the_frequency_whatever_the_scores_shape(squash):
    rng = np.random.default_rng(0)
    (margins, positive), (new, truth) = draw(rng, 400), draw(rng, 20_000)
    chances = Calibration.learn(squash(margins), positive)(squash(new))
    bins = np.minimum(10 * chances, 9).astype(int)
    gaps = [abs(chances[bins == k].mean() - truth[bins == k].mean()) for k in np.unique(bins)]
    assert np.mean(gaps) < 0.05
    assert (np.diff(chances[np.argsort(new)]) >= 0).all()


def test_noise_and_a_constant_score_give_the_base_rate_and_a_clean_split_no_certainty():
    rng, positive = np.random.default_rng(1), np.arange(400) % 4 == 0
    for scores in (rng.random(400), np.full(400, 0.5)):
        assert Calibration.learn(scores, positive)(scores) == pytest.approx(0.25, abs=0.08)
    low, high = Calibration.learn(positive[:16] * 1.0, positive[:16])(np.array([0.0, 1.0]))
    assert 0.01 < low < 0.2 < 0.7 < high < 0.95


@pytest.mark.parametrize("seed", range(10))
def test_the_balanced_threshold_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(40) % 5 == 0
    scores = np.round(expit(rng.normal(labels - 2.0)) * 30) / 31

    def balanced(called):
        return called[labels].mean() + 1 - called[~labels].mean()

    trial = held_out(scores, labels)
    best = max(balanced(scores >= cut) for cut in np.unique(scores)[1:])
    assert balanced(balanced_rule(trial)(trial.output).predicted) == pytest.approx(best)


@pytest.mark.parametrize("positives", [positives_needed(0.9), 60, 200])
def test_the_threshold_reaches_the_sensitivity_three_times_in_four(positives):
    # Both classes' scores are uniform, so a threshold t finds exactly 1 - t of new positives.
    rng, labels = np.random.default_rng(2), np.arange(positives + 500) < positives
    found = np.array(
        [1 - sensitive_rule(held_out(rng.random(len(labels)), labels), 0.9).score for _ in range(400)]
    )
    assert (found >= 0.9).mean() > 0.72
    assert found.mean() < 0.95
