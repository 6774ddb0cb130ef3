import numpy as np
import pytest

from milrun.core.bags import Bags
from milrun.distances.view import Corpus
from milrun.training.novelty import TrainingRange


def slides(rng, count, width=24, change=lambda bag: bag):
    mixing = np.random.default_rng(0).normal(size=(6, width))
    bags = [
        (rng.normal(size=(rng.integers(20, 60), 6)) + 0.4 * rng.normal(size=6)) @ mixing for _ in range(count)
    ]
    return Corpus(Bags.pack([change(bag + 0.3 * rng.normal(size=bag.shape)) for bag in bags])).view()


def warnings(known, new, groups=None):
    findings = TrainingRange.learn(known, groups).novelty(new).findings([f"s{k}" for k in range(len(new))])
    return [finding.code for finding in findings if finding.level == "warning"]


@pytest.mark.parametrize("count", [15, 80])
def test_bags_like_the_training_bags_seldom_get_a_warning(count):
    rng = np.random.default_rng(count)
    assert sum(bool(warnings(slides(rng, count), slides(rng, 12))) for _ in range(40)) <= 2


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("change", [lambda bag: bag + 2, lambda bag: bag * 2, lambda bag: bag[:, ::-1]])
def test_another_scanner_unit_or_extractor_gets_one(change, count):
    rng = np.random.default_rng(1)
    known, new = slides(rng, 60), slides(rng, count, change=change)
    assert warnings(known, new) == ["unusual-bags"]
    assert TrainingRange.learn(known, None).novelty(new).unusual.all()


@pytest.mark.parametrize("n_groups", [2, 3, 6])
def test_a_few_sites_still_set_a_range(n_groups):
    rng = np.random.default_rng(0)
    known, groups = slides(rng, 30), np.arange(30) % n_groups
    assert warnings(known, slides(rng, 1, change=lambda bag: bag + 5), groups)
    assert not warnings(known, slides(rng, 5), groups)


def test_one_wild_training_bag_does_not_widen_the_range():
    rng = np.random.default_rng(0)
    bags = list(slides(rng, 40).source)
    known = Corpus(Bags.pack([bags[0] * 255, *bags[1:]])).view()
    assert warnings(known, slides(rng, 1, change=lambda bag: bag * 3))


def test_a_nearly_empty_or_foreign_fingerprint_is_unusual_and_a_relative_is_not():
    rng = np.random.default_rng(0)
    cores = rng.random((8, 512)) < 0.06

    def molecules(count):
        return cores[rng.integers(8, size=count)] | (rng.random((count, 512)) < 0.03)

    def view(rows):
        return Corpus(Bags.singletons(rows.astype(float))).view()

    known = TrainingRange.learn(view(molecules(200)), None)
    tiny, foreign = cores[0] & (cores[0].cumsum() <= 4), rng.random(512) < 0.08
    assert known.novelty(view(np.array([tiny, foreign, np.zeros(512)]))).unusual.all()
    assert known.novelty(view(molecules(300))).unusual.mean() <= 0.02


def test_too_few_bags_set_no_range():
    assert TrainingRange.learn(slides(np.random.default_rng(0), 9), None) is None
