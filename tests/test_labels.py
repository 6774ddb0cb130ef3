import pytest

from milrun.core.class_order import order_classes
from milrun.core.errors import UserError


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ("1 1 2", "2"), ("10 10 9", "10"), ("+1 +1 -1", "+1"), ("TRUE TRUE FALSE", "TRUE"),
        ("yes yes no", "yes"), ("musk musk non-musk", "musk"), ("active active inactive", "active"),
        ("cat dog dog", "cat"), ("cat dog", "dog"),
    ],
)  # fmt: skip
def test_the_positive_class(labels, positive):
    assert order_classes(labels.split())[1] == positive


def test_the_user_can_name_the_positive_class():
    assert order_classes(["-1", "+1"], "-1.0") == ("+1", "-1")
    with pytest.raises(UserError, match="Did you mean 'tumour'"):
        order_classes(["tumour", "normal"], "tumor")


def test_three_classes_are_sorted_and_have_no_positive():
    assert order_classes(["10", "2", "1"]) == ("1", "2", "10")
    with pytest.raises(UserError, match="needs two classes"):
        order_classes(["a", "b", "c"], "a")
