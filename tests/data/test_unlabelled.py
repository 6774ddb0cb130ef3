"""Distances need no classes."""

import numpy as np
import pytest
from data_files import saved

MATRIX = "bag,a,b\na,0.0,5.0\nb,5.0,0.0\n"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("bag,x,y\na,1,1\nb,4,5\n", []),
        ("bag,label,x,y\na,1,1,1\nb,1,4,5\n", []),
        ("bag,label,x,y\na,,1,1\nb,1,4,5\n", []),
        ("bag,class,x,y\na,0,1,1\nb,1,4,5\n", ["--label", "class"]),
        ("a,1,1\nb,4,5\n", ["--bag", 1]),
    ],
)
def test_labels_may_be_absent_incomplete_or_alike(cli, text, flags):
    assert cli("distances", saved(text), "--scaling", "none", *flags).stdout == MATRIX


def test_a_folder_needs_no_label_table(cli):
    np.save(saved("", "bags/a.npy"), [[1, 1]])
    np.save("bags/b.npy", [[4, 5]])
    assert cli("distances", "bags", "--scaling", "none").stdout == MATRIX


def test_labels_never_become_a_feature_unnoticed(cli):
    path = saved("bag,class,x\na,0,1\nb,1,4\n")
    assert "--label class" in cli("distances", path, fails=True).stderr
    assert "Did you mean 'class'?" in cli("distances", path, "--label", "clas", fails=True).stderr
    assert "--bag 1" in cli("distances", saved("0,1,2.5\n1,2,3.5\n"), fails=True).stderr
    path = saved("bag,active,x\na,0,1\na,0,2\nb,1,4\n")
    assert "looks like the label: column 'active'" in cli("distances", path).stderr
