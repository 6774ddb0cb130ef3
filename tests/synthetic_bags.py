"""Small seeded bags for tests, and fitting a method on them."""

import numpy as np

from milrun.core.bags import Bags
from milrun.core.targets import Classes
from milrun.distances.view import Corpus
from milrun.methods.base import Training
from milrun.training.fitting import fit


def lattice_bags(seed, n_bags=20, n_features=2, largest=4):
    """Non-integer values on a coarse lattice: many distances tie, and tie exactly."""
    rng = np.random.default_rng(seed)
    return [rng.integers(0, 9, (rng.integers(1, largest + 1), n_features)) / 8 for _ in range(n_bags)]


def planted_bags(seed, n_bags=40, n_features=4, size=5):
    """Uniform noise; each odd bag is positive because instance `causes[i]` lies near (3, 3, any, ...)."""
    rng = np.random.default_rng(seed)
    bags = [rng.uniform(-1, 1, (size, n_features)) for _ in range(n_bags)]
    labels, causes = np.arange(n_bags) % 2, rng.integers(0, size, n_bags)
    for bag, cause in zip(bags[1::2], causes[1::2], strict=True):
        bag[cause, :2] = rng.normal(3, 0.1, 2)
    return bags, labels, causes


def view_of(bags):
    return Corpus(Bags.pack(bags)).view()


def fit_on(method, bags, labels):
    labels = np.asarray(labels, dtype=np.intp)
    return fit(method, Training(view_of(bags), Classes(labels, int(labels.max()) + 1)))


def write_csv(path, bags, labels, groups=None):
    features = [f"f{k + 1}" for k in range(bags[0].shape[1])]
    lines = [",".join(["bag", "label", *(["patient"] if groups is not None else []), *features])]
    for i, bag in enumerate(bags):
        names = [f"b{i}", str(labels[i]), *([f"p{groups[i]}"] if groups is not None else [])]
        lines += [",".join([*names, *map(repr, row)]) for row in bag.tolist()]
    path.write_text("\n".join(lines) + "\n")
    return path
