import inspect
import pickle
from dataclasses import fields
from pathlib import Path
from typing import Annotated, get_args, get_origin

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from sweeping import predictions, sweep
from synthetic_bags import lattice_bags, planted_bags, write_csv

import milrun
from milrun.methods.registry import ESTIMATORS, METHODS, method_class
from milrun.methods.settings import setting_types

each_model = pytest.mark.parametrize("model", METHODS)


def estimator_of(model):
    return getattr(milrun, METHODS[model].class_name)()


@each_model
def test_an_estimator_predicts_as_a_sweep_does_on_tied_distances(cli, model):
    bags, labels = lattice_bags(5, 30), np.random.default_rng(5).permutation(["musk", "non-musk"] * 15)
    write_csv(Path("bags.csv"), bags, labels)
    (run,) = sweep(cli, f"{{dataset: bags.csv, model: {model}, cv: {{folds: 2}}}}")
    folds = PredefinedSplit([bag in run.folds[0].bags for bag in range(30)])
    stored = [predictions(run)[1, bag] for bag in range(30)]
    for train, test in folds.split():
        fitted = estimator_of(model).fit([bags[i] for i in train], labels[train])
        queries = [bags[i] for i in test]
        assert fitted.predict(queries).tolist() == [run.data.classes[stored[i][0]] for i in test]
        # The columns are in sorted order, where the positive class, musk, is first.
        assert fitted.predict_proba(queries)[:, 0] == pytest.approx([stored[i][1][1] for i in test], abs=1e-4)


@each_model
def test_three_classes_survive_pickling_and_the_scores_agree_with_the_labels(model):
    rng, labels = np.random.default_rng(0), np.array([10, 2, 1] * 8)
    centres = {10: [6, 0], 2: [0, 6], 1: [-6, -6]}
    bags = np.array([rng.normal(centres[label], 0.5, (4, 2)) for label in labels])
    fitted = pickle.loads(pickle.dumps(clone(estimator_of(model)).fit(bags, labels)))
    shares = fitted.predict_proba(bags)
    assert fitted.classes_.tolist() == [1, 2, 10]
    assert fitted.score(bags, labels) > 0.9
    assert shares.sum(axis=1) == pytest.approx(1)
    assert fitted.classes_[shares.argmax(axis=1)].tolist() == fitted.predict(bags).tolist()
    assert len(fitted.explain(bags[:2])) == 2


@each_model
def test_scikit_learns_conventions(model):
    estimator = estimator_of(model)
    for check in (
        "check_no_attributes_set_in_init", "check_parameters_default_constructible", "check_set_params",
        "check_get_params_invariance", "check_estimator_cloneable", "check_estimator_repr",
        "check_mixin_order",
    ):  # fmt: skip
        getattr(estimator_checks, check)(type(estimator).__name__, estimator)
    assert is_classifier(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(lattice_bags(0, 2))


def test_pipelines_searches_and_cross_validation():
    bags, labels, _ = planted_bags(0, 30)
    pipeline = make_pipeline(FunctionTransformer(lambda X: [bag[:, :2] for bag in X]), milrun.CitationKNN())
    grid = {
        "citationknn__distance": ["min-hausdorff", "max-hausdorff"],
        "citationknn__references": np.arange(1, 3),
    }
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(bags, labels)
    assert search.best_params_["citationknn__distance"] == "max-hausdorff"
    assert cross_val_predict(search.best_estimator_, bags, labels, cv=3).tolist() == labels.tolist()
    for words in (np.where(labels, "active", "inactive"), np.where(labels, "yes", "no")):
        assert cross_val_score(search.best_estimator_, bags, words, cv=3, scoring="roc_auc").min() == 1


@pytest.mark.parametrize(
    ("labels", "positive", "negative"),
    [([1, 2], None, 1), ([1, 2], 1, 2), ([True, False], None, False), ([-1.0, 1.0], -1, 1)],
)
def test_an_even_vote_is_negative(labels, positive, negative):
    model = milrun.KNN(k=2, positive=positive).fit([[[0.0]], [[1.0]]], labels)
    assert model.predict([[[0.3]]]).tolist() == [negative]
    assert model.positive_ != negative


def test_data_frames_are_matched_by_name():
    bags, labels, _ = planted_bags(0, 20)
    frames = [pd.DataFrame(bag, columns=list("abcd")) for bag in bags]
    model = milrun.KNN(distance="max-hausdorff").fit(frames, labels)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert model.predict([frame[list("dcba")] for frame in frames]).tolist() == labels.tolist()
    with pytest.raises(ValueError, match="lacks feature 'd'"):
        model.predict([frames[0][list("abc")]])


def test_imputation_also_serves_new_bags_when_the_training_bags_were_whole():
    model = milrun.KNN(k=1, impute="median").fit([[[0.0]], [[4.0]], [[11.0]]], [0, 1, 0])
    assert model.predict([[[np.nan]]]).tolist() == [1]


def test_extra_citers_overrides_the_default_citers():
    bags, labels = lattice_bags(2, 30), np.arange(20) % 2
    relative, absolute = (
        milrun.CitationKNN(references=1, extra_citers=1),
        milrun.CitationKNN(references=1, citers=2),
    )
    assert relative.fit(bags[:20], labels).explain(bags[20:]) == absolute.fit(bags[:20], labels).explain(
        bags[20:]
    )


@pytest.mark.parametrize(
    ("settings", "bags", "labels", "message"),
    [
        ({"distance": "hausdorff-min"}, lattice_bags(0, 6), [0, 1] * 3, "Did you mean"),
        ({"k": 0}, lattice_bags(0, 6), [0, 1] * 3, "k: .* 1"),
        ({}, lattice_bags(0, 6), [0, 1], "6 bags but 2 labels"),
        ({}, lattice_bags(0, 6), [1] * 6, "one class"),
        ({}, lattice_bags(0, 6), np.linspace(0, 1, 6), "continuous"),
        ({}, np.ones((6, 2)), [0, 1] * 3, "2-D array"),
        ({}, [np.ones((0, 2)), np.ones((1, 2))], [0, 1], r"bags\[0\] is empty"),
        ({}, [[[1.0]], [[np.nan]]], [0, 1], "impute"),
        ({}, [[[1.0]], [[2.0], [1e200]]], [0, 1], r"bags\[1\]\[1, 0\] is 1e\+200"),
    ],
)
def test_bad_input_is_a_clear_value_error(settings, bags, labels, message):
    with pytest.raises(ValueError, match=message):
        milrun.KNN(**settings).fit(bags, labels)


def test_the_package_example_runs_and_writes_nothing(tmp_path):
    import doctest

    assert tuple(doctest.testmod(milrun)) == (0, 3)
    assert list(tmp_path.iterdir()) == []


def test_survival_scores_in_a_routed_pipeline_and_is_no_target_for_a_classifier():
    bags, labels, _ = planted_bags(0, 20)
    y = np.array([(True, 30.0 - 20 * label + k / 10) for k, label in enumerate(labels)], dtype="?,f8")
    with config_context(enable_metadata_routing=True):
        assert make_pipeline(milrun.MeanLinearSurvival()).fit(bags, y).score(bags, y) > 0.6
    with pytest.raises(ValueError, match="AutoSurvival"):
        milrun.MeanLinear().fit(bags, y)


def options_of(kind):
    """The types or literal values that an annotation allows, without its bounds."""
    if get_origin(kind) is Annotated:
        return options_of(get_args(kind)[0])
    return {option for part in get_args(kind) for option in options_of(part)} or {kind}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimators_source_declares_its_methods_settings(name):
    (model, task), estimator = ESTIMATORS[name], getattr(milrun, name)
    method = method_class(model)
    declared = {field.name: (options_of(field.type), field.default) for field in fields(estimator)}
    settings = {f.name: (options_of(setting_types(method)[f.name]), f.default) for f in fields(method)}
    others = [
        "metric",
        "n_jobs",
        *["positive", "order"] * (task == "classes"),
        *["device"] * method.uses_device,
    ]
    assert {key: value for key, value in declared.items() if key not in others} == settings
    assert declared.keys() == {*settings, *others}
    assert (estimator.model_name, estimator.task) == (model, task)
    assert all(f"    {argument}: " in inspect.getsource(estimator) for argument in declared)


def test_a_positive_label_that_scikit_learn_has_recoded_is_explained():
    bags, labels, _ = planted_bags(0, 12)
    with pytest.raises(ValueError, match="number the sorted labels from 0"):
        cross_val_predict(
            milrun.MeanLinear(positive="ill"),
            bags,
            np.where(labels, "ill", "well"),
            cv=2,
            method="predict_proba",
        )


def test_masked_cells_and_pandas_na_are_empty_cells():
    model = milrun.KNN(k=1, impute="median").fit([[[0.0]], [[4.0]], [[11.0]]], [0, 1, 0])
    masked, nullable = np.ma.masked_equal([[-999.0]], -999), pd.DataFrame({"a": [pd.NA]}, dtype="Float64")
    assert model.predict([masked, nullable]).tolist() == [1, 1]


def test_order_makes_the_labels_grades():
    rng, grades = np.random.default_rng(0), np.array(["low", "mid", "high"])
    bags, labels = [rng.normal(k % 3, 0.3, (4, 2)) for k in range(30)], grades[np.arange(30) % 3]
    model = milrun.MeanLinear(order=list(grades)).fit(bags, labels)
    assert model.predict([[[-5.0, -5.0]], [[1.0, 1.0]], [[9.0, 9.0]]]).tolist() == list(grades)
    assert model.card_.metric == "kappa"
    with pytest.raises(ValueError, match="'high', which is not in order"):
        milrun.MeanLinear(order=["low", "mid"]).fit(bags, labels)


def test_order_and_positive_name_labels_by_their_value():
    bags = lattice_bags(0, 12)
    grades = np.arange(12) % 3
    as_numbers = milrun.KNN(order=[2, 0, 1]).fit(bags, grades.astype(float))
    as_text = milrun.KNN(order="c,a,b").fit(bags, np.array(["a", "b", "c"])[grades])
    assert (as_numbers.schema_.classes, as_text.schema_.classes) == (("2.0", "0.0", "1.0"), ("c", "a", "b"))
    assert not milrun.KNN(positive=0).fit(bags, grades > 0).positive_
    with pytest.raises(milrun.UserError, match="not both"):
        milrun.KNN(order=[0, 1], positive=0).fit(bags, grades % 2)


def test_bags_with_no_group_count_as_one_group():
    groups = ["a", None, "b", np.nan] * 3
    assert milrun.KNN().fit(lattice_bags(0, 12), np.arange(12) % 3, groups).card_.data["groups"] == 3


def test_an_unfitted_estimator_has_no_card():
    with pytest.raises(NotFittedError):
        _ = milrun.KNN().card_


def test_a_probability_that_was_not_learnt_is_an_empty_cell(cli):
    bags, labels = lattice_bags(0, 12), ["a", "b"] * 6
    write_csv(Path("bags.csv"), bags, labels)
    milrun.save_model(milrun.KNN().fit(bags, labels), "plain.milrun")
    shown = cli("predict", "bags.csv", "--model", "plain.milrun").stdout
    assert "probability" in shown and "nan" not in shown
