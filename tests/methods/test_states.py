"""A classical model's state holds what it needs, and nothing of a test bag."""

import json

import numpy as np
import pytest
from synthetic_bags import lattice_bags, view_of

from milrun.core.state import decode, encode
from milrun.core.targets import Classes
from milrun.methods.base import Training
from milrun.methods.settings import build_method
from milrun.training.fitting import fit

CASES = [
    *((name, {}) for name in ["knn", "bayesian-knn", "citation-knn", "gbc", "naive-bayes", "apr", "relic"]),
    *((name, {}) for name in ["multinst", "tilde", "mind", "set-kernel", "migraph", "miles"]),
    ("nearest-neighbour", {"share_ties": True}),
    ("diverse-density", {"n_starts": 1, "max_iterations": 10}),
    ("bag-summary", {"trees": 5}),
    ("citation-knn", {"weigh_features": True, "share_ties": True}),
    ("gbc", {"statistic": "mean"}),
    ("relic", {"mode": "vote"}),
]
MARK = 0.123456789  # A value that only test bags have.


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_a_state_gives_the_same_answers(name, settings, n_classes):
    bags = lattice_bags(1, 24, 3)
    queries = [np.vstack([bag, np.full((1, 3), MARK)]) for bag in lattice_bags(2, 4, 3)]
    method = build_method(name, settings | {"scaling": "none"})
    view = view_of(bags + queries).subset(np.arange(24))
    model = fit(method, Training(view, Classes(np.arange(24) % n_classes, n_classes)))
    tree, arrays = encode(model)
    opened = decode(json.loads(json.dumps(tree)), arrays)

    query, names = view_of(queries), (["a", "b", "c"], ["x", "y", "z"])
    assert opened.predict(query).scores.tolist() == model.predict(query).scores.tolist()
    assert opened.explain(query) == model.explain(query)
    assert opened.describe(*names) == model.describe(*names)
    assert not any((array == MARK).any() for array in arrays.values())
    instances = set(map(tuple, np.vstack(bags).tolist()))
    kept = [a for a in arrays.values() if a.ndim == 2 and len(a) and set(map(tuple, a.tolist())) <= instances]
    assert bool(kept) == method.keeps_instances
