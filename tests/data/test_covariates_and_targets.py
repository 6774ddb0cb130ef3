"""Reading covariates, and several targets at once."""

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, refusal, said, saved

from milrun.core.workspace import Workspace
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import load, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")

CLINIC = pd.DataFrame(
    {
        "bag": list("abcdef"),
        "case": list("ppqrst"),
        "label": [0, 0, 1, 0, 1, 1],
        "age": ["61", "", "70.5", "[Not Available]", "55", "48"],
        "stage": ["I", "I", "2", "NA", "2.0", "III"],
        "kras_mut": ["wt", "wt", "mut", "", "wt", "mut"],
        "tp53_mut": ["1", "1", "0", "", "NA", "0"],
        "rare_mut": ["0", "0", "0", "", "0", "0"],
    }
)
LAYOUTS = ["one table", "a label table", "a folder"]


def study(layout="a label table", clinic=CLINIC):
    cells = pd.DataFrame({"bag": np.repeat(clinic["bag"], 2), "u": np.arange(2 * len(clinic)) ** 2 / 8})
    if layout == "one table":
        cells.merge(clinic).to_csv("cells.csv", index=False)
        return {"path": "cells.csv", "drop": "case,age,stage,*_mut"}
    clinic.to_csv("clinic.csv", index=False)
    if layout == "a label table":
        cells.to_csv("cells.csv", index=False)
        return {"path": "cells.csv", "labels": "clinic.csv"}
    for name, bag in cells.groupby("bag"):
        np.save(saved("", f"bags/{name}.npy"), bag[["u"]])
    return {"path": "bags", "labels": "clinic.csv"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_covariates_are_numbers_or_categories_with_gaps(layout):
    options = study(layout)
    data = load(**options, covariates="Age,stage")
    np.testing.assert_array_equal(data.source.bag_data["age"], [61, np.nan, 70.5, np.nan, 55, 48])
    assert data.source.bag_data["stage"].tolist() == ["I", "I", "2", "", "2", "III"]
    assert (data.source.n_features, "covariate-gaps" in codes_of(data)) == (1, True)
    pooled = load(**options, covariates="age", pool="case")
    np.testing.assert_array_equal(pooled.source.bag_data["age"], [61, 70.5, np.nan, 55, 48])
    new = load(options["path"], labels=options.get("labels"), like=data)
    assert new.source.bag_data["stage"].tolist() == data.source.bag_data["stage"].tolist()


def test_a_covariate_is_no_feature_even_as_a_copy_in_the_data():
    cells = saved("bag,age,u\na,61,1\nb,50,2\n", "cells.csv")
    labels = saved("bag,label,age\na,0,61\nb,1,50\n")
    assert load(cells, labels=labels).feature_names == ("age", "u")
    assert load(cells, labels=labels, covariates="age").feature_names == ("u",)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"covariates": "ages"}, "Did you mean 'age'?"),
        ({"covariates": "rare_mut"}, "is constant"),
        ({"covariates": "label"}, "is the target"),
        ({"covariates": "bag"}, "names the bags"),
        ({"covariates": "tp53_mut", "targets": "tp53_mut,kras_mut"}, "is the target"),
    ],
)
def test_a_column_that_cannot_be_a_covariate_is_refused_with_the_cause(options, expected):
    assert expected in refusal(**study(), **options)


def test_a_covariate_has_one_value_for_each_bag():
    path = saved("bag,label,age,u\na,0,61,1\na,0,62,2\nb,1,50,3\n")
    assert "row 3, column 'age'" in refusal(path, covariates="age")


def test_categories_that_differ_only_in_case_are_kept_apart_with_a_warning():
    data = load(**study(clinic=CLINIC.assign(stage=["I", "i", "II", "II", "", "NA"])), covariates="stage")
    assert "'I', 'i'." in said(data, "covariate-spellings")


def test_a_test_set_names_its_own_target_and_says_if_it_is_another():
    options = study() | {"skip_unmatched": True}
    train = load(**options, label="tp53_mut")
    other = load(**options, label="rare_mut", like=train)
    assert (other.target_name, codes_of(other, "warning")) == ("rare_mut", {"target-differs"})
    assert "target-differs" not in codes_of(load(**options, like=train))


def test_a_slip_among_a_covariates_numbers_is_refused_with_its_row():
    clinic = pd.DataFrame({"bag": range(14), "label": [0, 1] * 7, "age": [*range(50, 63), ">89"]})
    assert "row 15, column 'age'" in refusal(**study(clinic=clinic), covariates="age")


def test_new_bags_need_the_covariates_from_a_column_or_a_table():
    train = load(**study(), covariates="age,stage")
    assert "lack: 'stage'" in refusal(saved("bag,age,u\nn,40,1\n"), like=train)
    new = load("data.csv", labels=saved("bag,stage\nn,IV\n", "more.csv"), like=train)
    assert {name: values.tolist() for name, values in new.source.bag_data.items()} == {
        "age": [40],
        "stage": ["IV"],
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_target_has_the_bags_that_have_it(layout):
    options = study(layout)
    data = load(**options, targets="*_mut")
    assert (data.target_names, data.ids, data.source.n_features) == (
        ("kras_mut", "tp53_mut"),
        list("abcef"),
        1,
    )
    assert "'rare_mut'" in said(data, "target-left-out")
    for name in data.target_names:
        one, alone = data.for_target(name), load(**options, label=name, skip_unmatched=True)
        assert (one.ids, one.classes, one.target_name) == (alone.ids, alone.classes, name)
        assert fingerprint(one) == fingerprint(alone) == fingerprint(read_dataset(one.spec, Workspace()))
    assert sum(data.for_target("tp53_mut").left_out.values()) == 2
    assert data.take(np.array([4, 3, 0])).for_target("tp53_mut").labels.tolist() == [0, 1]


def test_no_target_is_a_feature_of_another():
    path = saved("bag,sea,hill,u\na,0,1,1\nb,1,0,2\nc,1,1,3\n")
    assert load(path, targets="sea,hill").for_target("sea").feature_names == ("u",)
    assert load(path, targets="*l", label="SEA").labels.tolist() == [0, 1, 1]


def test_a_gene_stays_a_feature_beside_a_target_of_its_name():
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"bag": list("aab")}, index=list("xyz"))
    cells = anndata.AnnData(np.arange(6.0).reshape(3, 2), obs=obs, var=pd.DataFrame(index=["TP53", "KRAS"]))
    data = load(cells, labels=pd.DataFrame({"bag": ["a", "b"], "TP53": [0, 1]}), targets="TP53")
    assert (data.feature_names, data.for_target("TP53").labels.tolist()) == (("TP53", "KRAS"), [0, 1])


def test_covariates_are_found_by_position_in_files_with_no_header():
    train = load(saved("0,a,61,1.5\n1,b,50,2.5\n"), label=1, bag=2, covariates=3)
    new = load(saved("n,70,3.5\nn,70,4.5\n"), like=train)
    assert (new.bags[0].tolist(), new.source.bag_data["column 3"].tolist()) == ([[3.5], [4.5]], [70])


def test_a_target_that_is_named_must_be_usable():
    assert "every bag has the label '0'" in refusal(**study(), targets="kras_mut,rare_mut")
    assert "no column 'x*'" in refusal(**study(), targets="x*")
