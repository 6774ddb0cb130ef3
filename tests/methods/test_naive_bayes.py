import numpy as np
from scipy import special, stats
from sklearn.naive_bayes import GaussianNB
from synthetic_bags import fit_on, view_of

from milrun.methods.pooled.naive_bayes import NaiveBayes

LABELS = np.repeat([0, 1, 2], [10, 25, 40])
SAMPLES = np.random.default_rng(0).normal(LABELS[:, None], 1 + LABELS[:, None] / 2, (len(LABELS), 3))


def test_single_samples_agree_with_scikit_learn():
    queries = np.random.default_rng(1).normal(1, 2, (50, 3))
    ours = fit_on(NaiveBayes(), SAMPLES[:, None], LABELS).predict(view_of(queries[:, None]))
    theirs = GaussianNB(var_smoothing=0).fit(SAMPLES, LABELS)
    np.testing.assert_allclose(ours.scores, theirs.predict_proba(queries))
    np.testing.assert_array_equal(ours.predicted, theirs.predict(queries))


def test_a_group_sums_its_likelihoods_and_counts_the_prior_once():
    group = np.random.default_rng(1).normal(1, 1.5, (4, 3))
    classes = [SAMPLES[code == LABELS] for code in range(3)]
    joint = [stats.norm.logpdf(group, c.mean(axis=0), c.std(axis=0)).sum() + np.log(len(c)) for c in classes]
    model = fit_on(NaiveBayes(), SAMPLES[:, None], LABELS)
    np.testing.assert_allclose(model.predict(view_of([group])).scores[0], special.softmax(joint))
    reasons = model.explain(view_of([group]))[0]
    np.testing.assert_allclose([reason.values["probability"] for reason in reasons], special.softmax(joint))


def test_one_odd_sample_does_not_veto_a_class_with_a_constant_feature():
    flags = np.where(LABELS == 0, 0, np.arange(len(LABELS)) % 2)
    samples = np.column_stack([SAMPLES, flags, np.ones(len(LABELS))])
    group = np.tile(samples[:10], (3, 1))
    group[0, 3] = 1
    assert fit_on(NaiveBayes(), samples[:, None], LABELS).predict(view_of([group])).predicted == [0]
