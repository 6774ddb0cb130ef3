"""New bags for a model, in files that lack the training data's bag column or will not do."""

import numpy as np
import pytest
from data_files import codes_of, refusal, said, saved

import milrun
from milrun.data.loading import load

TRAIN = "id,label,case,u,v\na,no,p,1,2\na,no,p,3,4\nb,yes,q,5,6\nc,yes,q,7,8\n"
ROWS = [[1.5, 2.5], [3.5, 4.5]]

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")


@pytest.fixture
def train():
    return load(saved(TRAIN, "train.csv"), bag="id")


def saved_model(data):
    estimator = milrun.KNN(k=1).fit(data.bags, data.labels)
    milrun.save_model(estimator, "m.milrun", data=data)
    return milrun.load_model("m.milrun")


@pytest.fixture
def model(train):
    return saved_model(train)


@pytest.mark.parametrize("bag", [None, "id", 1])
@pytest.mark.parametrize("name", ["s.npy", "s.npz", "s.csv", "s.tsv", "s.txt"])
def test_a_file_with_no_bag_column_is_one_bag(model, name, bag):
    np.save("s.npy", ROWS)
    np.savez("s.npz", features=ROWS)
    saved("u,v\n1.5,2.5\n3.5,4.5\n", "s.csv")
    saved("1.5\t2.5\n3.5\t4.5\n", "s.tsv")
    saved("u,v,site\n1.5,2.5,A\n3.5,4.5,A\n", "s.txt")
    new = load(name, like=model, bag=bag)
    assert (new.ids, new.bags[0].tolist(), new.plain_samples) == (["s"], ROWS, False)
    assert "one-bag" in codes_of(new)


def test_beside_the_training_data_rows_stay_bags_of_one_with_a_warning(train):
    new = load(saved("u,v\n1,2\n3,4\n", "s.csv"), like=train)
    assert (new.ids, codes_of(new, "warning")) == (["1", "2"], {"plain-samples"})


def test_rows_stay_samples_for_a_model_of_samples():
    samples = load(saved("label,u,v\nno,1,2\nyes,3,4\n"))
    assert load(saved("u,v\n1,2\n3,4\n", "s.csv"), like=samples).ids == ["1", "2"]


def test_several_bags_under_another_header_are_not_made_one(model):
    assert "--bag slide" in refusal(saved("slide,u,v\nx,1,2\nx,3,4\ny,5,6\n"), like=model, bag="id")


def test_a_bag_column_that_the_file_lacks_falls_back_to_the_usual_one(model):
    np.savez("n.npz", features=ROWS, bag_ids=["x", "y"])
    for path in ("n.npz", saved("bag,u,v\nx,1,2\ny,3,4\n")):
        new = load(path, like=model, bag="id")
        assert new.ids == ["x", "y"]
        assert "'id'" in said(new, "column-chosen")


@pytest.mark.parametrize("text", ["bag,u,v\nx,1,\n", "bag,u\nx,1\n", "bag,u,v\nx,1,2\nx,1,high\n"])
def test_remedies_for_a_trained_model_are_to_train_again(train, model, text):
    assert "train the model again" in refusal(saved(text), like=model)
    assert "again" not in refusal(saved(text), like=train)


def test_so_are_those_for_bags_on_disk(model):
    np.save(saved("", "new/x.npy"), [[1, np.nan]])
    assert "train the model again with --impute" in refusal("new", like=model)


def test_a_model_gives_the_options_that_are_not_given():
    model = saved_model(load(saved(TRAIN, "train.csv"), bag="id", pool="case"))
    path = saved("id,case,donor,v,u\nx,p,d,2,1\ny,p,e,4,3\n")
    new = load(path, like=model)
    assert (new.ids, new.bags[0].tolist()) == (["p"], [[1, 2], [3, 4]])
    assert load(path, like=model, pool="donor").ids == ["d", "e"]
    assert "not-pooled" in codes_of(load(saved("id,u,v\nx,1,2\n"), like=model), "warning")
    assert "like must be" in refusal(path, like="train.csv")
