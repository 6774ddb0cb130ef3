"""The options that overrule a guess: --features, --drop, --classes, --positive, --order and --where."""

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, content_of, refusal, said, saved

from milrun.core.bags import instance_column
from milrun.core.class_order import order_classes
from milrun.data.loading import as_dataset, load

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")

CELLS = """\
bag,label,cell_id,type,CD3,CD4,CD*,area,age
a,no,1,T,0.5,1,7,10,50
a,no,2,B,1.5,2,7,20,50
b,yes,3,T,2.5,3,8,30,70
b,yes,4,NK,3.5,4,9,40,70
c,yes,5,B,4.5,5,9,50,
"""


def labelled(*labels):
    return saved("bag,label,u\n" + "".join(f"b{k},{label},{k}.5\n" for k, label in enumerate(labels)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"features": "CD?,cell_id"}, ("cell_id", "CD3", "CD4", "CD*")),
        ({"features": "CD*"}, ("CD*",)),
        ({"features": ["cd[34]"], "drop": "CD4"}, ("CD3",)),
        ({"features": "CD3,area", "drop": "CD?"}, ("CD3", "area")),
        ({"features": "*a*", "drop": "age"}, ("area",)),
        ({"features": [5, "type"]}, ("type=B", "type=NK", "type=T", "CD3")),
        ({"drop": "C?[0-9],a*"}, ("CD*",)),
    ],
)
def test_features_are_chosen_by_name_position_or_pattern(options, expected):
    assert load(saved(CELLS), **options).feature_names == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"features": "CD5"}, "Did you mean"),
        ({"features": "XY*"}, "no column 'XY*'"),
        ({"drop": "XY*"}, "no column 'XY*'"),
        ({"features": "label,CD3", "label": "label"}, "another role"),
        ({"features": "CD3", "drop": "CD3"}, "both --features and --drop"),
    ],
)
def test_features_that_cannot_be_had_are_refused(options, expected):
    assert expected in refusal(saved(CELLS), **options)


def test_a_pattern_never_makes_the_label_a_feature():
    assert "label" not in " ".join(load(saved(CELLS), features="*", drop="age").feature_names)


def test_new_bags_are_one_hot_encoded_with_the_training_categories():
    train = load(saved(CELLS), features="type,CD3")
    new = load(saved("CD3,bag,Type\n1,n,T\n2,n,DC\n", "new.csv"), like=train)
    assert new.bags[0].tolist() == [[0, 0, 1, 1], [0, 0, 0, 2]]
    assert "'DC'" in said(new, "level-new")


def test_a_folder_of_arrays_can_be_one_hot_encoded_and_filtered():
    for name, types in {"a": ["T", "B"], "b": ["B", "B"]}.items():
        np.savez(saved("", f"bags/{name}.npz"), features=[[1.0], [2.0]], kind=types)
    labels = saved("bag,label\na,0\nb,1\n")
    assert load("bags", labels=labels, features="kind,1").bags[0].tolist() == [[1, 0, 1], [2, 1, 0]]
    data = load("bags", labels=labels, where="kind=B")
    assert content_of(data) == {"a": ("0", [[2]]), "b": ("1", [[1], [2]])}
    assert content_of(load("bags", like=data)) == {"a": (None, [[2]]), "b": (None, [[1], [2]])}


def test_a_column_that_only_some_files_have_can_be_dropped():
    saved("u,v\n1,2\n", "bags/a.csv")
    saved("u,w,v\n3,9,4\n", "bags/b.csv")
    labels = saved("bag,label\na,0\nb,1\n")
    assert "--drop 'w'" in refusal("bags", labels=labels)
    assert content_of(load("bags", labels=labels, drop="w"))["b"] == ("1", [[3, 4]])


def test_bookkeeping_columns_are_no_features():
    header = "bag,label,Metadata_Well,Metadata_Dose,ObjectNumber,Cells_ObjectNumber,area\n"
    assert load(saved(header + "a,0,3,0.5,1,1,2.5\nb,1,4,1.5,1,1,3.5\n")).feature_names == ("area",)


def test_every_column_with_text_among_numbers_is_named_at_once():
    rows = "a,0,1,no such atom here,3\nb,1,no such atom here,2,4\n"
    path = saved("bag,label,u,v,w\n" + rows)
    assert "--drop u,v" in refusal(path)
    data = load(path, keep_empty=True)
    assert ("text-as-empty" in codes_of(data, "warning"), np.isnan(data.bags[0][0, 1])) == (True, True)
    assert "'2 mg'" in refusal(saved("bag,label,u\na,0,1\nb,1,2 mg\n"), keep_empty=True)


def test_genotypes_that_differ_in_case_are_merged_with_a_warning_or_kept_apart():
    path = labelled("AA", "Aa", "aa", "AA", "Bb")
    assert "labels-merged" in codes_of(load(path), "warning")
    assert "--classes" in refusal(labelled("AA", "Aa", "aa"))
    path = labelled("AA", "Aa", "aa", "AA", "Bb")
    assert "--skip-unmatched" in refusal(path, classes="AA,Aa,aa")
    data = load(path, classes="AA,Aa,aa", skip_unmatched=True)
    assert (data.labels.tolist(), data.warnings) == (["AA", "Aa", "aa", "AA"], ())
    assert load(labelled("aa", "Aa"), like=data).codes.tolist() == [2, 1]
    assert len(load(labelled("aa", "aA"), like=data).target) == 0


def test_spellings_of_a_number_are_merged_with_a_note():
    data = load(labelled(1, 1.0, 0))
    assert "labels-merged" in codes_of(data, "note")
    assert load("data.csv", classes=[0, 1]).codes.tolist() == [1, 1, 0]


def test_one_class_is_set_against_the_rest_in_new_bags_too():
    data = load(labelled("MSS", "MSI-H", "MSI-L", "MSS"), positive="msi-h")
    assert (data.classes, data.codes.tolist()) == (("not MSI-H", "MSI-H"), [0, 1, 0, 0])
    new = load(labelled("MSI-L", "MSI-H", "other"), like=data)
    assert (new.classes, new.codes.tolist()) == (data.classes, [0, 1, 0])
    assert "'other'" in said(new, "labels-new")


def test_grades_take_the_given_order():
    data = load(labelled("mid", "High", "low", "mid"), order="low,mid,high")
    assert (data.target.kind, data.classes, data.codes.tolist()) == (
        "grades",
        ("low", "mid", "high"),
        [1, 2, 0, 1],
    )
    assert load(labelled("high"), like=data).target.kind == "grades"
    message = refusal(labelled("low", "medium", "high"), order="low,mid,high")
    assert ("row 3" in message, "No bag has the label 'mid'" in message) == (True, True)
    assert "Leave one out" in refusal("data.csv", order="low,high", positive="low")


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("normal", "COVID-19"), ("Healthy", "SLE"), ("control", "AML"), ("CMV-", "CMV+"), ("NR", "R"),
        ("wild-type", "mutant"), ("healthy", "unhealthy"), ("ER negative", "ER positive"),
        ("0-normal", "1-tumor"),
    ],
)  # fmt: skip
def test_the_healthy_class_is_negative_however_rare(negative, positive):
    assert order_classes([negative, positive, positive]) == (negative, positive)
    assert load(labelled(negative, positive, positive)).warnings == ()


def test_a_positive_class_that_is_only_rarer_is_a_warning():
    assert "'cat'" in said(load(labelled("cat", "dog", "dog")), "positive-guessed")
    assert load("data.csv", positive="cat").warnings == ()
    assert load("data.csv", silence="positive-guessed").findings == ()


def test_a_positive_class_is_obeyed_or_refused():
    assert "no positive class" in refusal(labelled(*np.arange(12) + 0.5), positive=0.5)
    train = load(labelled("no", "yes"))
    assert load("data.csv", like=train, positive="YES").codes.tolist() == [0, 1]
    assert "train the model again" in refusal("data.csv", like=train, positive="no")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [("age>=70", ["b"]), ("age < 70", ["a"]), ("age<=70", ["a", "b"]), ("age>50", ["b"])],
)
def test_numbers_are_compared_and_a_gap_meets_no_comparison(condition, ids):
    train = load(saved(CELLS), drop="age")
    assert load("data.csv", like=train, where=condition).ids == ids


def test_bags_with_no_value_in_a_conditions_column_are_pointed_out():
    path = saved(CELLS + "d,no,6,B,5,5,5,5,60\n")
    assert "filter-blank" in codes_of(load(path, drop="age", where="age!=50"), "warning")
    assert "filter-blank" in codes_of(load(path, drop="age", where="age>50"), "note")
    assert "filter-blank" not in codes_of(load(path, drop="age", where=["age!=50", "age!="]))


def test_a_comparison_needs_numbers():
    assert "holds 'T', 'B', 'NK'" in refusal(saved(CELLS), drop="age", where="type>1")
    assert "needs a number" in refusal("data.csv", drop="age", where="area>large")


def test_a_filter_on_instances_is_repeated_on_new_bags_and_one_on_bags_is_not():
    train = load(saved(CELLS), features="CD3", where=["type=T,NK", "area<35", "age>0"])
    assert content_of(train) == {"a": ("no", [[0.5]]), "b": ("yes", [[2.5]])}
    assert (train.schema.instance_filters, train.rows.tolist()) == (("type=T,NK", "area<35"), [2, 4])
    new = load(
        saved("bag,type,CD3,area,age\nn,T,1,5,0\nn,B,2,5,0\nn,T,3,99,0\no,B,4,5,0\n", "new.csv"), like=train
    )
    assert content_of(new) == {"n": (None, [[1]])}
    assert "'o'" in said(new, "bags-left-out")
    assert "no column 'type'" in refusal(saved("bag,CD3\nn,1\n", "new.csv"), like=train)


def test_text_in_an_instance_that_is_filtered_out_is_no_fault():
    path = saved("bag,label,qc,u\na,0,ok,1\na,0,bad,failed\nb,1,ok,2\n")
    assert load(path, where="qc=ok").source.n_instances == 2


def test_instances_keep_their_names_and_the_columns_that_are_asked_for():
    train = load(saved(CELLS), drop="age")
    assert train.source.annotation("instance_names", 1).tolist() == ["3", "4"]
    new = as_dataset(pd.read_csv("data.csv"), like=train.schema, instance_columns=["type"])
    assert new.source.annotation(instance_column("type"), 1).tolist() == ["T", "NK"]
