"""--where on a column that differs within a bag: what is kept, where it was, and what is said."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, said, saved

from milrun.data.loading import load

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")

CELLS = pd.DataFrame(
    {
        "bag": list("abababcc"),
        "label": [0, 1, 0, 1, 0, 1, 1, 1],
        "case": list("pqpqpqqq"),
        "type": list("TBBTNTTB"),
        "dead": [9.0, 1, 1, 9, 2, 3, 9, 4],
    }
)


def numbers_of(data):
    return {name: data.instance_numbers(bag).tolist() for bag, name in enumerate(data.ids)}


def test_a_kept_instance_has_the_number_that_it_has_with_no_condition():
    data = load(CELLS, where="dead<5")
    assert numbers_of(data) == {"a": [1, 2], "b": [0, 2], "c": [1]}
    assert numbers_of(data.take(np.array([2, 0]))) == {"c": [1], "b": [0, 2]}
    assert numbers_of(load(CELLS, like=data)) == numbers_of(data)
    assert numbers_of(load(CELLS, where="dead<5", pool="case")) == {"p": [1, 2], "q": [0, 2, 4]}
    assert numbers_of(load(CELLS))["c"] == [0, 1]


def test_bags_on_disk_keep_their_instances_numbers_and_rows():
    Path("bags").mkdir()
    for name, cells in CELLS.groupby("bag"):
        np.savez(f"bags/{name}.npz", features=cells[["dead"]].to_numpy(), type=cells["type"].to_numpy(str))
    data = load("bags", labels=saved("bag,label\nc,1\na,0\nb,1\n"), where="type!=T")
    assert numbers_of(data) == {"c": [1], "a": [1, 2], "b": [0]}
    assert (data.row_of(1, 1), data.bags[1].tolist()) == (3, [[1], [2]])


def test_a_new_bag_that_the_models_condition_empties_is_warned_of():
    train, new = load(CELLS, where="dead<5"), CELLS.assign(dead=CELLS["dead"].where(CELLS["bag"] != "c", 7))
    assert "'c'" in said(load(new, like=train), "no-instances-left")
    assert "no-instances-left" in codes_of(load(new, like=train), "warning")
    assert not codes_of(load(new, like=train, skip_unmatched=True), "warning")


def test_a_renamed_value_of_the_models_condition_is_warned_of():
    new = load(CELLS.replace({"B": "B cell"}), like=load(CELLS, where="type=T,B"))
    assert "value-unknown" in codes_of(new, "warning")
    assert "No instance has 'B'" in said(new, "value-unknown")


def test_a_comparison_that_keeps_every_instance_is_warned_of_but_not_when_a_model_repeats_it():
    assert "from 1 to 9" in said(load(CELLS, where="dead>0.5", transform="arcsinh:5"), "filter-idle")
    assert "filter-idle" not in codes_of(load(CELLS[CELLS["dead"] < 5], like=load(CELLS, where="dead<5")))
