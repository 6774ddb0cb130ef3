"""The classical models on a number, against brute force or scikit-learn on plainly built features."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.linear_model import Lasso
from sklearn.metrics import r2_score
from sklearn.svm import SVR
from synthetic_bags import lattice_bags, view_of

from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.state import decode, encode
from milrun.core.targets import Numbers, Survival
from milrun.methods.base import Training
from milrun.methods.neighbours.relevance import relevance
from milrun.methods.settings import build_method
from milrun.training.fitting import fit

BAGS, QUERIES = lattice_bags(3, 24, 2), lattice_bags(4, 12, 2)
VALUES = np.array([bag[:, 0].max() + bag[:, 1].mean() / 3 for bag in BAGS]) * 40 + 300
MODELS = {
    **{name: {"distance": "max-hausdorff"} for name in ("knn", "citation-knn")},
    **{name: {} for name in ("mind", "set-kernel", "migraph", "miles")},
    "bag-summary": {"trees": 30},
}


def fitted(name, bags=BAGS, values=VALUES, **settings):
    return fit(build_method(name, {"scaling": "none"} | settings), Training(view_of(bags), Numbers(values)))


def predicted(name, **settings):
    return fitted(name, **settings).predict(view_of(QUERIES)).predicted


def table(measure, left, right=BAGS):
    return np.array([[measure(cdist(a, b)) for b in right] for a in left])


@pytest.mark.parametrize("share_ties", [False, True])
@pytest.mark.parametrize(("references", "citers"), [(1, 0), (3, 0), (2, 4), (0, 1)])
def test_references_and_citers_average_their_numbers(references, citers, share_ties):
    among = table(np.min, BAGS) + np.diag(np.full(len(BAGS), np.inf))
    expected = []
    for distances in table(np.min, QUERIES):
        weights = np.zeros(len(BAGS))
        weights[np.argsort(distances, kind="stable")[:references]] = 1
        if share_ties:
            weights = np.array([weights[distances == gap].mean() for gap in distances])
        weights += (among < distances[:, None]).sum(axis=1) < citers
        expected.append(np.average(VALUES, weights=weights) if weights.any() else VALUES.mean())
    found = predicted("citation-knn", references=references, citers=citers, share_ties=share_ties)
    np.testing.assert_allclose(found, expected)
    if citers == 0:
        np.testing.assert_allclose(predicted("knn", k=references, share_ties=share_ties), expected)


def assert_fits_like(name, estimator, train, query, **settings):
    estimator.fit(train, (VALUES - VALUES.mean()) / VALUES.std())
    expected = VALUES.mean() + VALUES.std() * estimator.predict(query)
    np.testing.assert_allclose(
        predicted(name, **settings), expected, atol=0.05 * VALUES.std()
    )  # Solvers stop early.


def test_mind_is_a_linear_regression_machine_on_distances():
    def mean_min(distances):
        return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2

    train, query = table(mean_min, BAGS), table(mean_min, QUERIES)
    unit = np.sqrt(train.var(axis=0).sum())
    assert_fits_like("mind", SVR(kernel="linear", C=10), train / unit, query / unit)


def test_the_set_kernel_is_a_regression_machine_on_the_normalised_sum():
    gamma = 2 / 2 ** np.round(np.log2(2 * np.vstack(BAGS).var(axis=0).sum()))
    sums = table(lambda distances: np.exp(-gamma * distances**2).sum(), BAGS + QUERIES, BAGS + QUERIES)
    kernel = (sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal())))[:, :24]
    assert_fits_like("set-kernel", SVR(kernel="precomputed", C=10), kernel[:24], kernel[24:])


def test_miles_is_the_lasso_on_best_similarities():
    prototypes = np.vstack(BAGS)
    gamma = 1 / prototypes.var(axis=0).sum()
    train, query = (
        np.exp(-gamma * table(np.min, bags, prototypes[:, None]) ** 2) for bags in (BAGS, QUERIES)
    )
    unit = train.std(axis=0).max()
    assert_fits_like("miles", Lasso(1 / 48, tol=1e-8, max_iter=10**5), train / unit, query / unit)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e7, -3e12)])
def test_the_numbers_units_change_nothing(name, factor, offset):
    converted = (predicted(name, values=VALUES * factor + offset, **MODELS[name]) - offset) / factor
    np.testing.assert_allclose(converted, predicted(name, **MODELS[name]), rtol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_planted_number_is_learnt_found_explained_and_saved(name):
    rng = np.random.default_rng(0)
    bags, causes, values = rng.uniform(-1, 1, (90, 4, 2)), rng.integers(0, 4, 90), rng.uniform(0, 5, 90)
    bags[np.arange(90), causes, 0] = 1 + values
    model = decode(*encode(fitted(name, list(bags[:60]), values[:60], **MODELS[name])))
    query, causes, values = view_of(list(bags[60:])), causes[60:], values[60:]
    assert r2_score(values, model.predict(query).predicted) > 0.8
    scores = np.array(model.score_instances(query))
    assert (scores.argmax(axis=1) == causes)[values > 3.5].all()
    assert spearmanr(scores[np.arange(30), causes], values).statistic > 0.8
    for reasons in model.explain(query):
        assert reasons
        assert all(reason.label is None for reason in reasons)
        assert all("number" in reason.values for reason in reasons if reason.train_bag is not None)
    assert model.describe(["a", "b"], []) or "knn" in name


def test_a_features_relevance_is_its_best_rank_correlation():
    bags = [np.column_stack([bag, np.full(len(bag), 0.1)]) for bag in BAGS]
    summaries = [np.array([reduce(bag, axis=0) for bag in BAGS]) for reduce in (np.min, np.max, np.mean)]
    expected = [max(abs(spearmanr(s[:, k], VALUES).statistic) for s in summaries) for k in range(2)]
    np.testing.assert_allclose(relevance(Bags.pack(bags), Numbers(VALUES)), [*expected, 0])
    with pytest.raises(UserError, match="prune needs two classes, and the target is a number"):
        fitted("knn", prune=True)


@pytest.mark.parametrize("target", [Numbers(VALUES), Survival(VALUES, np.arange(24) % 3 > 0)])
def test_a_users_own_class_gets_y_as_scikit_learn_and_scikit_survival_have_it(target):
    def fitted(**settings):
        return fit(build_method("own_models:FirstFeature", settings), Training(view_of(BAGS), target))

    y = fitted().model.estimator.y
    if isinstance(target, Survival):
        assert y.tolist() == list(zip(target.events.tolist(), VALUES.tolist(), strict=True))
    else:
        assert y.tolist() == VALUES.tolist()
    assert fitted().predict(view_of(QUERIES)).predicted.tolist() == [bag[:, 0].max() for bag in QUERIES]
    with pytest.raises(UserError, match="predict must return a finite number for each of the 12 bags"):
        fitted(times=np.nan).predict(view_of(QUERIES))
