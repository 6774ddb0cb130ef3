import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import milrun
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.metrics import metric_for, ordering_metric
from milrun.core.targets import Classes, Grades, Numbers, Survival
from milrun.distances.view import Corpus
from milrun.methods.base import Training
from milrun.methods.settings import build_method
from milrun.training.covariates import CovariateRegression, categories_new_in_tests
from milrun.training.tuning import add_covariates, train

TRAINING, TEST = np.arange(200), np.arange(200, 800)
TARGETS = {
    "two classes": lambda cause, rng: Classes((cause > 0).astype(np.intp), 2),
    "three classes": lambda cause, rng: Classes(np.digitize(cause, [-0.6, 0.6]), 3),
    "grades": lambda cause, rng: Grades(np.digitize(cause, [-0.6, 0.6]), 3),
    "number": lambda cause, rng: Numbers(cause),
    "survival": lambda cause, rng: Survival(np.exp(-cause), rng.random(len(cause)) < 0.7),
}


def cohort(kind, of_instances, of_covariates):
    rng = np.random.default_rng(0)
    hidden, age, noise = rng.normal(size=(3, 800))
    stage = rng.choice(["I", "II", "III", ""], 800)
    cause = of_instances * hidden + of_covariates * (age + (stage == "III")) + 0.5 * noise
    instances = rng.normal(size=(800, 3, 4)) + 2 * hidden[:, None, None] * [1, 1, 0, 0]
    covariates = {"age": np.where(rng.random(800) < 0.05, np.nan, 60 + 10 * age), "stage": stage}
    return Corpus(Bags.pack(instances).with_bag_data(covariates)), TARGETS[kind](cause, rng)


def scores(corpus, target, model, **settings):
    training = Training(corpus.view(TRAINING), target.subset(TRAINING))
    alone = train([build_method(model, settings)], training)
    fits = alone, train([CovariateRegression()], training), add_covariates(alone, training)
    metric = metric_for(target) if isinstance(target, Grades) else ordering_metric(target)
    return [metric.value(target.subset(TEST), fit.model.predict(corpus.view(TEST))) for fit in fits]


@pytest.mark.parametrize("kind", TARGETS)
def test_both_beats_each_part_when_each_has_its_own_signal(kind):
    instances, covariates, both = scores(*cohort(kind, 1, 1), "mean-linear")
    assert both > max(instances, covariates) + 0.04


@pytest.mark.parametrize("kind", ["two classes", "number"])
@pytest.mark.parametrize("signals", [(0, 1), (1, 0)])
def test_a_model_that_memorises_noise_does_not_drown_the_other_part(kind, signals):
    instances, covariates, both = scores(*cohort(kind, *signals), "knn", k=1)
    assert both > max(instances, covariates) - 0.02


def test_the_regression_is_scikit_learns_on_columns_encoded_from_the_training_bags():
    corpus, target = cohort("two classes", 0, 1)
    age, stage = corpus.source.bag_data.values()
    standardised = (age - np.nanmean(age[TRAINING])) / np.nanstd(age[TRAINING])
    table = np.column_stack([np.nan_to_num(standardised), np.isnan(age), stage[:, None] == np.unique(stage)])
    expected = LogisticRegression(tol=1e-8).fit(table[TRAINING], target.codes[TRAINING])
    model = train([CovariateRegression()], Training(corpus.view(TRAINING), target.subset(TRAINING))).model
    assert model.predict(corpus.view(TEST)).scores == pytest.approx(
        expected.predict_proba(table[TEST]), abs=1e-4
    )


def test_a_new_category_counts_as_average_and_a_missing_covariate_is_named():
    def view(**covariates):
        return Corpus(Bags.singletons(np.ones((6, 1))).with_bag_data(covariates)).view()

    site, numbers = np.array(list("AAABBB")), Numbers(np.array([1.0, 2, 3, 7, 8, 9]))
    model = CovariateRegression().learn(Training(view(site=site, flat=np.ones(6)), numbers))
    new = view(site=np.array(list("ABCCCC")), flat=np.full(6, 99.0))
    predicted = model.predict(new).predicted
    assert predicted[0] < predicted[2] == pytest.approx(5)
    assert [(f.code, f.column) for f in model.findings(new.source.bag_data)] == [
        ("covariate-new-category", "site")
    ]
    assert categories_new_in_tests({"site": site}, [(np.arange(3), np.arange(3, 6))])
    assert not categories_new_in_tests({"site": site}, [(np.arange(1, 5), np.array([0, 5]))])
    with pytest.raises(UserError, match="needs the covariate 'flat'"):
        model.predict(view(site=site))


@pytest.mark.parametrize("model", ["mean-linear", "knn", "naive-bayes", "relic"])
@pytest.mark.parametrize("present", [[0, 1, 2, 3], [0, 2, 3]])
def test_grades_are_learnt_in_their_order_and_instances_score_higher_in_higher_ones(model, present):
    rng, codes = np.random.default_rng(0), np.resize(present, 96)
    corpus = Corpus(Bags.pack(rng.normal(codes[:, None, None], 0.4, (96, 4, 2))))
    fitted = train(
        [build_method(model, {})], Training(corpus.view(np.arange(48)), Grades(codes[:48], 4))
    ).model
    test, truth = corpus.view(np.arange(48, 96)), Grades(codes[48:], 4)
    output = fitted.predict(test)
    assert metric_for(truth).value(truth, output) > 0.9
    assert output.scores.sum(axis=1) == pytest.approx(1)
    means = np.array([scores.mean() for scores in fitted.score_instances(test)])
    assert np.corrcoef(means, truth.codes)[0, 1] > 0.8


@pytest.mark.filterwarnings("ignore::milrun.DataWarning")
def test_on_a_real_cohort_both_is_as_good_as_the_clinical_covariates(samples):
    folder = samples / "cohorts" / "tcga_kirc_survival"
    reading = {
        "labels": folder / "labels.csv",
        "time": "time",
        "event": "event",
        "covariates": "age,sex,stage",
    }
    result = milrun.compare(folder / "bags.npz", models=["mean-linear"], folds=5, repeats=1, **reading)
    c_index = result.scores.groupby("inputs")["c_index"].max()
    assert c_index["both"] > c_index["covariates"] - 0.02 > c_index["instances"]
