"""Every kind of bag source says the same of the same bags."""

import numpy as np
import pytest
from synthetic_bags import lattice_bags

from milrun.core import summaries
from milrun.core.bags import BagList, Bags, Regrouped, join
from milrun.core.duplicates import copied_bags, duplicate_sets
from milrun.distances.scaling import fit_scale, scale_from_summaries

BAGS = [bag + 1e6 for bag in lattice_bags(0, 12, 3, 9)]
PAIRS = np.arange(12).reshape(6, 2)
SOURCES = {
    "packed": (lambda: Bags.pack(BAGS), BAGS),
    "list": (lambda: BagList(BAGS), BAGS),
    "subset": (lambda: BagList(BAGS).subset([7, 2, 2]), [BAGS[7], BAGS[2], BAGS[2]]),
    "joined": (lambda: join(BagList(BAGS[:5]), Bags.pack(BAGS[5:])), BAGS),
    "pooled": (lambda: Regrouped(BagList(BAGS), PAIRS), [np.vstack([BAGS[a], BAGS[b]]) for a, b in PAIRS]),
}


@pytest.mark.parametrize(("make", "bags"), SOURCES.values(), ids=SOURCES)
def test_a_source_gives_its_bags_summaries_and_scales(make, bags, monkeypatch):
    monkeypatch.setattr(summaries, "_VALUES_AT_ONCE", 7)
    source = make()
    assert source.packed().digest == Bags.pack(bags).digest
    assert source.instances.tolist() == np.vstack(bags).tolist()
    for name, statistic in {"lows": np.min, "highs": np.max, "means": np.mean, "variances": np.var}.items():
        expected = np.array([statistic(bag, axis=0) for bag in bags])
        assert getattr(source.summaries, name) == pytest.approx(expected, abs=1e-8, rel=0)
    for method in ("range", "padded-range", "standard"):
        widths = fit_scale(Bags.pack(bags), method).widths
        assert scale_from_summaries(source.summaries, method).widths == pytest.approx(widths, rel=1e-8)


def test_summaries_have_the_same_bits_in_any_precision_and_company():
    halves = [np.random.default_rng(size).normal(size=(size, 5)).astype("f2") for size in (3, 40, 3, 1)]
    packed, listed = Bags.pack(halves).summaries, BagList(halves).summaries
    assert all(
        np.array_equal(a, b) for a, b in zip(vars(packed).values(), vars(listed).values(), strict=True)
    )


def test_copies_are_found_in_any_order_and_look_alikes_are_not():
    square, turned = np.array([[0.0, 0.5], [0.5, 0.0]]), np.array([[0.0, 0.0], [0.5, 0.5]])
    assert duplicate_sets(BagList([square, turned, square[::-1].astype("f2")])) == [[0, 2]]
    assert copied_bags(BagList([turned, square[::-1], turned]), BagList([square])) == [1]
