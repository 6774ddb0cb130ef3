"""APR and MULTINST, against plain versions of their steps."""

import numpy as np
import pytest
from scipy.stats import norm
from synthetic_bags import fit_on, lattice_bags, planted_bags, view_of

from milrun.core.bags import Bags
from milrun.methods.concepts.apr import APR, discriminate, expand, grow
from milrun.methods.concepts.multinst import Multinst, concept_rate, mass_cut_off


@pytest.mark.parametrize("seed", range(10))
def test_no_swap_within_a_bag_shrinks_the_grown_box(seed):
    bags = Bags.pack(lattice_bags(seed, 12, 3, 5))
    chosen = grow(bags).tolist()
    assert sorted(bags.owners[chosen]) == list(range(12))

    def size(rows):
        return np.ptp(bags.instances[rows], axis=0).sum()

    for slot, row in enumerate(chosen):
        for other in np.flatnonzero(bags.owners == bags.owners[row]):
            assert size([*chosen[:slot], other, *chosen[slot + 1 :]]) >= size(chosen)


@pytest.mark.parametrize("seed", range(10))
def test_discrimination_equals_recounting_the_credits_each_round(seed):
    outside = np.maximum(np.random.default_rng(seed).integers(-6, 8, (25, 7)), 0) / 8
    waiting, selected = outside.tolist(), []
    while True:
        free = [k for k in range(7) if k not in selected]
        waiting = [row for row in waiting if any(row[k] for k in free)]
        if not waiting:
            break
        credited = {
            k: [row for row in waiting if row[k] >= 0.75 or row[k] == max(row[j] for j in free)] for k in free
        }
        selected.append(max(free, key=lambda k: len(credited[k])))
        waiting = [row for row in waiting if row not in credited[selected[-1]]]
    assert discriminate(outside, 0.75).tolist() == sorted(selected)


def test_expansion_leaves_half_of_epsilon_beyond_each_face():
    values = np.array([0.1, 0.1, 0.35, 0.9, 1.3, 7.0])
    low, high = expand(values, 0.1, 1.3, tau=0.99, epsilon=0.02)
    sigma = 1.2 / (2 * norm.ppf(0.995))
    assert norm.cdf(low, values[:-1], sigma).mean() == pytest.approx(0.01)
    assert norm.sf(high, values[:-1], sigma).mean() == pytest.approx(0.01)


def test_the_box_is_shown_in_the_datas_units():
    bags, labels, _ = planted_bags(0)
    model = fit_on(APR(), [bag * 100 for bag in bags], labels)
    low, _, name, _, high = model.describe(list("abcd"), ["no", "yes"])[1].split()
    assert name in "ab"
    assert 200 < float(low) < 300 < float(high) < 400


def test_multinst_estimates_the_mass_of_a_known_box():
    instances = np.random.default_rng(0).random((20_000, 4, 2))
    positive = ((instances > 0.3) & (instances < 0.7)).all(axis=2).any(axis=1)
    rate = concept_rate(np.full(20_000, 4), positive)
    shares = (instances[:, :, :1] < [0.25, 0.5, 0.9]).mean(axis=1)
    mass, error = mass_cut_off(shares, positive, rate)
    assert rate == pytest.approx(0.16, abs=0.005)
    assert mass == pytest.approx([0, 0.08, 0.16], abs=0.005)
    assert (error < 0.002).all()


def test_multinst_finds_a_box_among_independent_instances():
    instances = np.random.default_rng(1).random((900, 5, 4))
    labels = ((instances[..., :2] > 0.3) & (instances[..., :2] < 0.65)).all(axis=2).any(axis=1)
    model = fit_on(Multinst(), list(instances[:400]), labels[:400])
    assert (model.predict(view_of(list(instances[400:]))).predicted == labels[400:]).mean() > 0.8
