import numpy as np
import pytest

from milrun.core.bags import Bags
from milrun.training.novelty import TrainingRange


def slides(rng, count, width=24, change=lambda bag: bag):
    mixing = np.random.default_rng(0).normal(size=(6, width))
    bags = [
        (rng.normal(size=(rng.integers(20, 60), 6)) + 0.4 * rng.normal(size=6)) @ mixing for _ in range(count)
    ]
    return Bags.pack([change(bag + 0.3 * rng.normal(size=bag.shape)) for bag in bags]).summaries


def warnings(known, new):
    return TrainingRange.learn(known, None).warnings(new, [f"s{k}" for k in range(len(new.sizes))])


@pytest.mark.parametrize("count", [15, 80])
def test_bags_like_the_training_bags_seldom_get_a_warning(count):
    rng = np.random.default_rng(count)
    assert sum(bool(warnings(slides(rng, count), slides(rng, 12))) for _ in range(40)) <= 2


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("change", [lambda bag: bag + 2, lambda bag: bag * 2, lambda bag: bag[:, ::-1]])
def test_another_scanner_unit_or_extractor_gets_one(change, count):
    rng = np.random.default_rng(1)
    assert "far outside the training data" in warnings(slides(rng, 60), slides(rng, count, change=change))[0]


def test_too_few_patients_set_no_range():
    assert TrainingRange.learn(slides(np.random.default_rng(0), 30), np.arange(30) % 6) is None
