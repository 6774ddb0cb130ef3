import numpy as np
import pytest
from scipy.optimize import approx_fprime
from synthetic_bags import fit_on, lattice_bags, planted_bags

from milrun.core.bags import Bags
from milrun.methods.concepts.diverse_density import DiverseDensity, NoisyOrLoss, best_threshold


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_and_its_gradient_equal_the_plain_formula(seed):
    bags, labels = lattice_bags(seed, 12, 3), np.arange(12) % 2

    def plain(parameters):
        point, scales = parameters.reshape(2, -1)
        silent = np.array([np.prod(1 - np.exp(-(((bag - point) * scales) ** 2).sum(axis=1))) for bag in bags])
        return -np.log(np.where(labels, 1 - silent, silent)).sum()

    parameters = np.random.default_rng(seed).uniform(0.2, 2, 6)
    loss, gradient = NoisyOrLoss(Bags.pack(bags), labels, np.float64)(parameters)
    assert loss == pytest.approx(plain(parameters))
    assert gradient == pytest.approx(approx_fprime(parameters, plain), abs=1e-4)


def test_a_far_positive_bag_still_pulls():
    loss = NoisyOrLoss(Bags.pack([[[40.0]], [[-50.0]]]), np.array([1, 0]), np.float64)
    value, gradient = loss(np.array([0.0, 1.0]))
    assert value == pytest.approx(1600)
    assert gradient == pytest.approx([-80, 3200])


@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_misclassifies_fewest_bags(seed):
    rng = np.random.default_rng(seed)
    distances, labels = rng.integers(0, 9, 20) / 7, rng.integers(0, 2, 20)
    distinct = np.unique(distances)
    errors = [((distances < cut) != labels).sum() for cut in (distinct[1:] + distinct[:-1]) / 2]
    assert ((distances < best_threshold(distances, labels)) != labels).sum() == min(errors)


def test_the_concept_point_is_shown_in_the_datas_units():
    bags, labels, _ = planted_bags(0)
    lines = fit_on(DiverseDensity(), [bag * 100 for bag in bags], labels).describe(
        list("abcd"), ["no", "yes"]
    )
    centres = {line.split()[0]: float(line.split()[2].rstrip(",")) for line in lines[1:3]}
    assert centres == pytest.approx({"a:": 300, "b:": 300}, abs=20)
