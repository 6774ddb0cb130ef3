"""Label tables, and which bags they leave: joins, --skip-unmatched, --where and --pool."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data_files import codes_of, content_of, refusal, said, saved
from hypothesis import given
from hypothesis import strategies as st

from milrun.core.errors import DataWarning, UserError
from milrun.core.workspace import Workspace
from milrun.data.conditions import matching
from milrun.data.loading import load, read_dataset, read_like, source_files
from milrun.data.spec import DataSpec

CLINICAL = "PATIENT,msi,site,age\np1,high,A,61\np2,low,B,55.0\np3,low,C,61\n"
SLIDES = "FILENAME,patient\ns1.svs,p1\ns2.svs,p2\ns3.svs,p1\ns4.svs,p3\n"


def files(*names, folder="bags"):
    """The k-th file holds the one value k."""
    for k, name in enumerate(names, 1):
        np.save(saved("", f"{folder}/{name}.npy"), [[k]])
    return folder


def study(clinical=CLINICAL, slides=SLIDES):
    files("s1", "s2", "s3", "s4")
    return {"labels": [saved(clinical, "clinical.csv"), saved(slides, "slides.csv")], "label": "msi"}


def test_a_clinical_table_is_joined_to_a_slide_table_in_either_order():
    options = study()
    for tables in (options["labels"], options["labels"][::-1]):
        data = load("bags", labels=tables, label="msi", group="patient")
        assert (data.ids[2], data.groups) == ("s3.svs", ["p1", "p2", "p1", "p3"])
        assert data.labels.tolist() == ["high", "low", "high", "low"]
        assert data.bag_columns["site"] == ["A", "B", "A", "C"]
        assert "'site', 'age'" in said(data, "columns-unused")


def test_a_patients_slides_are_pooled():
    expected = {"p1": ("high", [[1], [3]]), "p2": ("low", [[2]]), "p3": ("low", [[4]])}
    for options in ({"pool": "patient"}, {"bag": "patient"}):
        data = load("bags", **study(), **options)
        assert content_of(data) == expected
        assert data.members[0] == [("s1.svs", 1), ("s3.svs", 1)]
        assert "FILENAME" not in data.bag_columns


def test_pooled_bags_must_agree_or_be_told_what_is_positive():
    files("a", "b", "c")
    labels = saved("bag,label,patient\na,0,p\nb,1,p\nc,0,q\n")
    assert "--positive 1" in refusal("bags", labels=labels, pool="patient")
    assert load("bags", labels=labels, pool="patient", positive=1).labels.tolist() == [1, 0]
    labels = saved("bag,label,patient\na,0,NA\nb,0,NA\nc,1,q\n")
    assert "row 2, column 'patient'" in refusal("bags", labels=labels, pool="patient")


def test_one_table_alone_says_what_is_lacking():
    files("p1-a", "p1-b", "p2-a", "p3-a")
    assert "second --labels" in refusal("bags", labels=saved(CLINICAL), label="msi")
    slides = saved("file,patient\np1-a,p1\np1-b,p1\np2-a,p2\np3-a,p3\n")
    assert "looks like names" in refusal("bags", labels=slides)


@pytest.mark.parametrize(
    ("clinical", "slides", "expected"),
    [
        (CLINICAL.replace("PATIENT", "case"), SLIDES, "share no column"),
        (CLINICAL.replace("p", "q"), SLIDES, "no value of their shared column"),
        (CLINICAL + "p1,low,A,61\n", SLIDES, "clinical.csv, row 5, column 'msi'"),
        (CLINICAL + "p9,low,A,61\n", SLIDES, "Rows of clinical.csv with no file: 'p9' (row 5)"),
        (CLINICAL, SLIDES.replace("p3", "p9"), "Files with no row in clinical.csv: s4.npy"),
        (CLINICAL, SLIDES.replace("patient", "patient,msi").replace("p3", "p3,high"), "they differ"),
        ("id,patient,msi\n1,p1,high\n2,p2,low\n", "id,file,patient\n1,s1,p2\n2,s2,p1\n", "--drop"),
    ],
)
def test_tables_that_do_not_fit_get_the_cause(clinical, slides, expected):
    assert expected in refusal("bags", **study(clinical, slides))


def test_lines_of_description_above_the_header_are_skipped():
    described = "#Identifier,Status,Site,Age\n#Of the patient,MSI,Hospital,Years\n#1,1,1,1\n"
    assert load("bags", **study(described + CLINICAL)).labels.tolist() == ["high", "low", "high", "low"]


def test_a_patient_may_have_several_rows_that_agree():
    data = load("bags", **study(CLINICAL + "p1,high,B,61\n"))
    assert data.labels.tolist() == ["high", "low", "high", "low"]
    assert ("site" in data.bag_columns, "age" in data.bag_columns) == (False, True)


def test_whatever_is_skipped_is_counted_and_listed():
    files("a", "b", "blank", "marked", "stray")
    np.save("bags/empty.npy", np.empty((0, 1)))
    labels = saved("bag,label\na,0\nb,1\nblank,\nmarked,[Not Available]\nempty,1\nlost,0\n")
    assert "--skip-unmatched" in refusal("bags", labels=labels)
    with pytest.warns(DataWarning) as warned:
        data = load("bags", labels=labels, skip_unmatched=True)
    assert content_of(data) == {"a": ("0", [[1]]), "b": ("1", [[2]])}
    listed = ["(1): 'lost' (row 7)", "(1): stray.npy", "(2): 'blank', 'marked'", "(1): empty.npy"]
    for sentences in (data.skipped, [str(warning.message) for warning in warned]):
        assert [part in sentence for part, sentence in zip(listed, sentences, strict=True)] == [True] * 4


@pytest.mark.parametrize("content", ["", "u,v\n"])
def test_an_empty_table_is_an_empty_bag(content):
    for name, text in {"a": "u,v\n1,2\n", "b": "u,v\n3,4\n", "c": content}.items():
        saved(text, f"bags/{name}.csv")
    labels = saved("a,0\nb,1\nc,1\n")
    assert "c.csv is empty" in refusal("bags", labels=labels)
    assert load("bags", labels=labels, skip_unmatched=True).ids == ["a", "b"]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["site=A,B"], [1, 2, 3]),
        (["SITE != b"], [1, 3, 4]),
        (["age=61.0"], [1, 3, 4]),
        (["age=55,61", "patient!=p3"], [1, 2, 3]),
    ],
)
def test_conditions_choose_bags(conditions, expected):
    assert np.concatenate(load("bags", **study(), where=conditions).bags).ravel().tolist() == expected
    assert (np.flatnonzero(matching(load("bags", **study()), conditions)) + 1).tolist() == expected


def test_a_mistyped_condition_is_never_passed_over():
    options = study()
    assert "Did you mean 'site'?" in refusal("bags", **options, where="stie=A")
    assert "It holds 'A', 'B', 'C'" in refusal("bags", **options, where="site=D")
    assert "COLUMN=VALUE" in refusal("bags", **options, where="age")
    assert "'D'" in said(load("bags", **options, where="site!=D"), "value-unknown")
    with pytest.raises(UserError, match="No bag has 'D'"):
        matching(load("bags", **options), "site=A,D")


def test_a_condition_excuses_the_rows_that_fail_it_but_not_a_file_with_no_row():
    options = study(CLINICAL + "p9,,D,70\n")
    assert len(load("bags", **options, where="site!=D").ids) == 4
    np.save("bags/s5.npy", [[5]])
    assert "s5.npy" in refusal("bags", **options, where="site=A,B")


def test_a_column_of_numbers_in_the_data_file_can_choose_bags():
    path = saved("label,site,u\n0,1,0.5\n1,1,1.5\n0,2,2.5\n1,2,3.5\n,3,\n")
    data = load(path, where="site!=3")
    assert data.ids == ["1", "2", "3", "4"]
    assert matching(data, "u=1.5").tolist() == [False, True, False, False]


def test_a_patients_spare_rows_are_skipped_or_filtered_out():
    labels = saved("case,primary,stage\na,true,I\na,false,'--\nb,true,II\nb,true,II\n")
    options = {"path": files("a", "b"), "labels": labels, "label": "stage"}
    assert "row 3" in refusal(**options)
    for remedy in ({"skip_unmatched": True}, {"where": "primary=true"}):
        assert load(**options, **remedy).labels.tolist() == ["I", "II"]


def test_rows_may_be_the_patients_that_the_files_names_start_with():
    files("TCGA-AA-0001-DX1", "TCGA-AA-0001-DX2", "TCGA-AA-0002-DX1")
    labels = saved("patient,label\nTCGA-AA-0002,0\nTCGA-AA-0001,1\n")
    expected = {"TCGA-AA-0002": ("0", [[3]]), "TCGA-AA-0001": ("1", [[1], [2]])}
    assert content_of(load("bags", labels=labels, pool="name_prefix")) == expected
    assert load("bags", labels=labels).ids[0] == "TCGA-AA-0002-DX1"


def test_a_cell_may_list_several_files():
    labels = saved('case,slides,label\np,"x/a.svs;x/b.svs",0\nq,x/c.svs,1\n')
    data = load(files("a", "b", "c"), labels=labels, pool="case")
    assert content_of(data) == {"p": ("0", [[1], [2]]), "q": ("1", [[3]])}


def test_a_bags_name_may_have_an_ending_that_its_row_lacks():
    cells = saved("bag,u\na.svs,1\nb.svs,2\n", "cells.csv")
    assert load(cells, labels=saved("slide,label\nb,0\na,1\n")).labels.tolist() == [1, 0]


def test_ids_that_pandas_wrote_as_floats_match():
    data = load(files(101, 102), labels=saved("bag,label\n102.0,1\n101.0,0\n"))
    assert content_of(data) == {"102": ("1", [[2]]), "101": ("0", [[1]])}


@pytest.mark.parametrize(("cell", "expected"), [("7", "leading zeros"), ("S2", "only in case")])
def test_a_near_miss_is_explained_and_not_guessed(cell, expected):
    assert expected in refusal(files("a", "007", "s2"), labels=saved(f"bag,label\na,0\n{cell},1\n"))


def test_two_columns_that_both_name_the_files_must_be_chosen_between():
    labels = saved("case,slide,label\n1,2,no\n2,3,yes\n3,1,yes\n")
    assert "in different orders" in refusal(files(1, 2, 3), labels=labels)
    assert content_of(load("bags", labels=labels, bag="slide"))["2"] == ("no", [[2]])
    indexed = saved(",slide,label\n0,1,no\n1,2,yes\n2,0,yes\n")
    assert content_of(load(files(0, 1, 2, folder="more"), labels=indexed))["1"] == ("no", [[2]])


def test_bags_in_subfolders_by_their_class_a_table_or_a_list():
    files("0-clear/1", "0-clear/2", "1-lesion/1", "1-lesion/3")
    expected = [("0", [[1]]), ("0", [[2]]), ("1", [[3]]), ("1", [[4]])]
    listed = saved(
        "0,label\nbags/0-clear/1.npy,0\nbags/0-clear/2.npy,0\nbags\\1-lesion\\1.npy,1\nbags/1-lesion/3.npy,1\n"
    )
    for data in (load("bags", labels=listed), load(listed)):
        assert list(content_of(data).values()) == expected
    assert content_of(load("bags"))["1-lesion/1"] == ("1-lesion", [[3]])
    assert len(source_files(DataSpec(str(listed)), Workspace())) == 5


def test_a_list_of_paths_may_name_its_bags_otherwise():
    files(1, 2)
    data = load(saved("bag,path,age,label\n1,2.npy,60,no\n2,1.npy,70,yes\n", "bags/list.csv"))
    assert (content_of(data), data.members) == ({"1": ("no", [[2]]), "2": ("yes", [[1]])}, None)


def test_subfolders_that_are_no_classes_are_not_taken_for_them():
    assert "needs a table" in refusal(files("train/a", "train/b", "test/c", "test/d"))
    assert "needs a table" in refusal(files("p1/a", "p2/b", "p3/c", "p3/d", folder="patients"))
    np.savez(saved("", "both/npz_files/a.npz"), features=[[1]])
    assert "one subfolder" in refusal(files("npy_files/a", folder="both"))


def test_a_table_beside_one_file_of_instances():
    cells = saved("donor,u,ill\n7,1,1\n8,2,0\n7,3,1\n9,4,0\n", "cells.csv")
    donors = saved("ill,donor\n0,9.0\n1,7.0\n0,8.0\n")
    expected = {"7": ("1", [[1], [3]]), "8": ("0", [[2]]), "9": ("0", [[4]])}
    for options in ({"bag": "donor"}, {"bag": 1, "label": 1}):
        assert content_of(load(cells, labels=donors, **options)) == expected
    assert content_of(load(saved("donor,u\n7,1\n8,2\n7,3\n9,4\n", "cells.csv"), labels=donors)) == expected
    assert "Bags with no row in data.csv: 9" in refusal(cells, labels=saved("donor,ill\n7,1\n8,0\n"))


def test_a_file_of_slides_is_joined_to_a_table_of_patients():
    cells = saved("bag,patient,u\n1,2,5\n2,2,6\n3,1,7\n", "cells.csv")
    data = load(cells, labels=saved("patient,label\n1,no\n2,yes\n"), group="patient")
    assert (data.labels.tolist(), data.groups) == (["yes", "yes", "no"], ["2", "2", "1"])


def test_a_file_with_labels_of_its_own_beside_a_table():
    cells = saved("bag,label,u\na,0,1\nb,1,2\n", "cells.csv")
    assert "option-unused" in codes_of(load(cells, labels=saved("bag,label\nx,0\ny,1\n")))
    assert load(cells, labels=saved("bag,site\nb,B\na,A\n")).bag_columns["site"] == ["A", "B"]
    data = load(cells, labels=saved("bag,label\na,1\nb,0\n"))
    assert (data.labels.tolist(), "2 bags" in said(data, "columns-differ")) == ([1, 0], True)


def test_either_table_can_label_a_test_folder():
    train = load(files("a", "b"), labels=saved("bag,label\na,no\nb,yes\n", "train.csv"))
    everyone = saved("bag,label\na,no\nb,yes\nc,yes\n", "all.csv")
    assert load(files("c", folder="new"), labels=everyone, like=train).labels.tolist() == ["yes"]
    saved("bag,label\nc,no\n", "new/labels.csv")
    assert load("new", labels="train.csv", like=train).labels.tolist() == ["no"]
    data = load("new", labels=everyone, like=train)
    assert (data.labels.tolist(), codes_of(data, "warning")) == (["no"], {"columns-differ"})


def test_one_table_serves_the_training_and_the_test_bags():
    spec = DataSpec(files("a", "b"), labels=str(saved("bag,label\na,no\nb,yes\nc,yes\n")))
    for tested in (files("c", folder="new"), str(saved("bag,u\nc,1\n", "new.csv"))):
        data = read_dataset(spec, Workspace(), tested=tested)
        assert (data.ids, data.skipped, data.warnings) == (["a", "b"], (), ())
    assert "'a'" in said(read_dataset(spec, Workspace(), tested=files("a", folder="new")), "names-reused")


def test_rows_numbers_are_never_matched_to_a_table():
    cells = saved("u\n0.5\n1.5\n", "cells.csv")
    assert "--bag" in refusal(cells, labels=saved("visit,label\n2,no\n1,yes\n"), skip_unmatched=True)


def test_new_bags_are_never_dropped_for_want_of_a_label_but_test_bags_are():
    train = load(files("a", "b"), labels=saved("bag,label\na,no\nb,yes\n"))
    spec = DataSpec(
        files("c", "d", "e", folder="new"), labels=str(saved("bag,label\nc,no\nd,\n")), skip_unmatched=True
    )
    new = read_like(train.schema, spec, Workspace())
    assert (new.ids, len(new.target)) == (["c", "d", "e"], 0)
    assert content_of(read_like(train.schema, spec, Workspace(), labelled=True)) == {"c": ("no", [[1]])}


def test_new_bags_are_pooled_if_a_table_says_how():
    train = load("bags", **study(), pool="patient")
    options = {
        "label": "msi",
        "pool": "patient",
        "group": "site",
        "instance_label": "truth",
        "coords": "x,y",
        "like": train,
    }
    assert content_of(load("bags", labels="slides.csv", **options))["p1"] == (None, [[1], [3]])
    alone = load("bags", **options)
    assert (len(alone.ids), codes_of(alone, "warning")) == (4, {"not-pooled"})


SLIDE = st.tuples(
    st.integers(0, 5), st.booleans(), st.integers(0, 4).map(bool)
)  # Patient, has row, has file.
PATIENT = st.tuples(st.sampled_from(["no", "yes", "yes", "", "[Not Available]", None]), st.sampled_from("AB"))


@given(st.lists(SLIDE, max_size=9), st.lists(PATIENT, min_size=6, max_size=6), st.randoms(), st.data())
def test_a_join_equals_looking_each_slide_up(slides, patients, random, data):
    shutil.rmtree("bags", ignore_errors=True)
    slides, patients = [*slides, (6, True, True), (7, True, True)], [*patients, ("no", "A"), ("yes", "A")]
    pool, one_file, only_a = (data.draw(st.booleans()) for _ in range(3))
    present = [k for k, (_, _, has_file) in enumerate(slides) if has_file]
    for k in present:
        np.save(saved("", f"bags/s{k}.npy"), [[k]])
    np.savez("bags.npz", features=np.c_[present], bag_ids=[f"s{k}" for k in present])
    tables = {
        "slides.csv": [
            {"slide": f"s{k}", "case": case} for k, (case, listed, _) in enumerate(slides) if listed
        ],
        "cases.csv": [
            {"site": site, "label": label, "Case": float(case)}
            for case, (label, site) in enumerate(patients)
            if label is not None
        ],
    }
    for name, rows in tables.items():
        pd.DataFrame(random.sample(rows, len(rows))).to_csv(name, index=random.random() < 0.5)
    expected = {}
    for k in present:
        (case, listed, _), (label, site) = slides[k], patients[slides[k][0]]
        if listed and label in ("no", "yes") and (site == "A" or not only_a):
            expected.setdefault(case if pool else f"s{k}", (label, set()))[1].add(k)
    read = load(
        "bags.npz" if one_file else Path("bags"),
        labels=random.sample(list(tables), 2),
        skip_unmatched=True,
        where=["site=A"] if only_a else [],
        pool="case" if pool else None,
    )
    found = {
        float(name) if pool else name: (label, set(np.ravel(bag)))
        for name, (label, bag) in content_of(read).items()
    }
    assert found == expected
    if not only_a:
        lost = set(present) - {k for _, slides in expected.values() for k in slides}
        assert all(f"s{k}" in " ".join(read.skipped) for k in lost)


def test_tables_with_the_same_columns_and_other_bags_are_stacked():
    cells = saved("bag,x\na,1\nb,2\nc,3\n")
    parts = [saved(f"bag,label\n{row}\n", f"{k}.csv") for k, row in enumerate(["a,0", "b,1", "c,1\nd,0"])]
    data = load(cells, labels=parts, skip_unmatched=True)
    assert dict(zip(data.ids, data.labels.tolist(), strict=True)) == {"a": 0, "b": 1, "c": 1}
    overlapping = [parts[0], saved("bag,label\na,0\nb,1\nc,1\nd,0\n", "all.csv")]
    assert "Rows of all.csv with no instances: 'd'" in refusal(cells, labels=overlapping)


def test_two_cohorts_tables_are_stacked_before_they_are_joined():
    tables = ["case,label\np,0\n", "bag,case\na,p\n", "case,label\nq,1\n", "bag,case\nb,q\n"]
    data = load(saved("bag,x\na,1\nb,2\n"), labels=[saved(text, f"{k}.csv") for k, text in enumerate(tables)])
    assert (data.labels.tolist(), data.bag_columns["case"]) == ([0, 1], ["p", "q"])
