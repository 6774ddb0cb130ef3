import numpy as np
import pytest
from scipy.spatial.distance import cdist
from synthetic_bags import fit_on, lattice_bags, view_of

from milrun.methods.pooled.nearest_neighbour import NearestNeighbour


@pytest.mark.parametrize("n_features", [1, 2, 5, 12])
def test_votes_and_ties_equal_brute_force(n_features):
    bags, groups = lattice_bags(0, 30, n_features), lattice_bags(1, 80, n_features)
    labels = np.random.default_rng(0).integers(0, 3, len(bags))
    sample_labels = np.repeat(labels, [len(bag) for bag in bags])
    model = fit_on(NearestNeighbour(), bags, labels)
    verdicts, reasons = model.predict(view_of(groups)), model.explain(view_of(groups))
    for position, group in enumerate(groups):
        distances = cdist(group, np.vstack(bags))
        voted, nearest = sample_labels[distances.argmin(axis=1)], distances.min(axis=1)
        votes = np.bincount(voted, minlength=3)
        assert verdicts.predicted[position] == min(
            range(3), key=lambda c: (-votes[c], nearest[voted == c].sum())
        )
        np.testing.assert_allclose(verdicts.scores[position], votes / len(group))
        assert {r.label: r.values["votes"] for r in reasons[position]} == {c: votes[c] for c in voted}
        for reason in reasons[position]:
            gap = group[reason.query_instance] - bags[reason.train_bag][reason.train_instance]
            assert labels[reason.train_bag] == reason.label
            assert np.linalg.norm(gap) == pytest.approx(nearest[voted == reason.label].min())
