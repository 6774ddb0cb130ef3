"""New bags, read to match the training data."""

import pytest
from data_files import content_of, refusal, said, saved

from milrun.data.loading import load

TRAIN = "mol,active,scaffold,batch,x,y\na,no,s,1,1,2\nb,yes,t,2,3,4\n"
NAMED = {"bag": "mol", "label": "active", "group": "scaffold", "drop": "batch"}
NUMBERED = {"bag": 1, "label": 2, "group": 3, "drop": 4}
UNLABELLED = {"n": (None, [[5, 6]])}


@pytest.mark.parametrize("flags", [NAMED, NUMBERED])
@pytest.mark.parametrize(
    "text",
    [
        "mol,x,y\nn,5,6\n",
        "Y,X,Mol\n6,5,n\n",
        "mol,active,scaffold,batch,x,y\nn,,,,5,6\n",
        "mol,active,x,y,extra\nn,?,5,6,7\n",
        "n,5,6\n",
    ],
)
def test_the_training_flags_serve_a_file_that_lacks_their_columns(text, flags):
    train = load(saved(TRAIN), **flags)
    for again in (flags, {}):
        assert content_of(load(saved(text, "new.csv"), like=train, **again)) == UNLABELLED


def test_a_file_with_no_header_may_lack_its_label():
    flags = {"label": 1, "bag": 2}
    train = load(saved("0,1,1.5,2\n1,2,3.5,4\n"), **flags)
    assert content_of(load(saved("9,5,6\n"), like=train, **flags)) == {"9": (None, [[5, 6]])}
    assert content_of(load(saved("1,9,5,6\n"), like=train, **flags)) == {"9": ("1", [[5, 6]])}
    assert content_of(load(saved("9,1,5,6\n"), like=train, bag=1, label=2)) == {"9": ("1", [[5, 6]])}
    assert "features" in refusal(saved("1,9,5,6,7\n"), like=train, **flags)


def test_codes_follow_the_training_classes():
    train = load(saved(TRAIN), **NAMED)
    new = load(saved("mol,active,x,y\nn,maybe,5,6\no,YES,7,8\n"), like=train, **NAMED)
    assert (new.classes, new.codes.tolist()) == (("no", "yes", "maybe"), [2, 1])


def test_a_missing_feature_or_bag_column_is_named():
    train = load(saved(TRAIN), **NAMED)
    assert "lacks features that data has: 'y'" in refusal(saved("mol,x,z\nn,5,6\n"), like=train, **NAMED)
    assert "no column 'mol'" in refusal(saved("x,y\n5,6\n"), like=train, **NAMED)


def test_one_hot_features_line_up():
    arff = "@relation r\n@attribute bag string\n@attribute c {%s}\n@attribute class {0,1}\n@data\n%s\n"
    train = load(saved(arff % ("red,green,blue", "a,red,0\nb,blue,1"), "train.arff"))
    expected = {"n": (None, [[0, 0, 1], [0, 0, 0]])}
    for new in (
        saved(arff % ("pink,blue", "n,blue,?\nn,pink,?"), "new.arff"),
        saved("c,bag\nblue,n\npink,n\n"),
    ):
        data = load(new, like=train)
        assert content_of(data) == expected
        assert "'pink'" in said(data, "level-new")


def test_sparse_features_line_up():
    train = load(saved("0:0:1 1:1 3:1\n1:1:-1 2:1\n", "train.svm"))
    for line in ("0:n: 2:5", "0:n: 2:5 4:9"):
        assert content_of(load(saved(line, "new.svm"), like=train)) == {"n": (None, [[0, 5, 0]])}


def test_plain_samples_train_a_model_for_groups(cli):
    saved("x,type\n" + "".join(f"{k % 2 * 10 + k / 10},{'ab'[k % 2]}\n" for k in range(12)), "cells.csv")
    saved("slide,x\ns1,10.4\ns1,10.8\ns2,0.3\ns2,0.6\n", "slides.csv")
    flags = ["--model", "gbc", "--bag", "slide", "--label", "type", "--format", "csv"]
    output = cli("predict", "slides.csv", "--train", "cells.csv", *flags).stdout
    assert [line.split(",")[:2] for line in output.splitlines()[1:]] == [["s1", "b"], ["s2", "a"]]
