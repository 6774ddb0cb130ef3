"""Labels as classes or numbers, and survival."""

import numpy as np
import pytest
from data_files import codes_of, refusal, said, saved

from milrun.core.state import decode, encode
from milrun.data.fingerprint import fingerprint
from milrun.data.loading import as_dataset, load
from milrun.data.schema import Schema

POTENCIES = [f"{k}.5" for k in range(11)]
SURVIVAL = {"time": "months", "event": "status"}


def labelled(labels, separator=","):
    rows = (separator.join([f"b{k}", f'"{label}"', str(k * k % 7)]) for k, label in enumerate(labels))
    return saved("\n".join([separator.join(["bag", "label", "u"]), *rows]))


def followed(events, times=None, header="status"):
    times = times or range(1, len(events) + 1)
    rows = (f"b{k},{time},{event},{k}.5" for k, (time, event) in enumerate(zip(times, events, strict=True)))
    return saved("\n".join([f"bag,months,{header},u", *rows]))


@pytest.mark.parametrize(
    ("labels", "task"), [(POTENCIES, "number"), (POTENCIES[1:], "classes"), (range(20), "classes")]
)
def test_only_many_fractions_are_taken_for_a_number(labels, task):
    data = load(labelled(labels))
    assert (data.task, data.task_guessed) == (task, task == "number")
    assert load("data.csv", task="number").labels.tolist() == [float(label) for label in labels]
    assert len(load("data.csv", task="classes").classes) == len(labels)


def test_a_guessed_number_can_stay_classes_with_a_warning():
    data, told = load(labelled(POTENCIES)), load("data.csv", task="classes")
    classes = data.as_classes()
    assert (classes.task, classes.classes, fingerprint(classes)) == (
        "classes",
        told.classes,
        fingerprint(told),
    )
    assert codes_of(classes, "warning") == {"number-as-classes"}
    assert load("data.csv", task="number").as_classes().task == "number"
    assert fingerprint(data) != fingerprint(load(labelled(POTENCIES[::-1])))


def test_numbers_may_have_decimal_commas():
    data = load(labelled([label.replace(".", ",") for label in POTENCIES], ";"))
    assert data.labels.tolist() == [k + 0.5 for k in range(11)]


@pytest.mark.parametrize("cell", [">10", "inf", "high"])
def test_text_among_numbers_is_an_error_with_its_row(cell):
    message = refusal(labelled([*POTENCIES, cell]), skip_unmatched=True)
    assert f"row 13, column 'label': the label '{cell}' is not a number" in message


def test_a_number_is_one_for_each_bag_and_not_one_for_all():
    assert "row 3, column 'label'" in refusal(saved("bag,label,u\na,1.5,1\na,2.5,2\nb,1,3\n"), task="number")
    assert load(saved("bag,label,u\na,1,1\na,1.0,2\nb,2,3\n"), task="number").labels.tolist() == [1, 2]
    assert "same number" in refusal(labelled([1.5, 1.5]), task="number")


@pytest.mark.parametrize("mark", ["", "NA", "[Not Available]", "[Unknown]", "'--"])
@pytest.mark.parametrize("labels", [["wt", "mut"], POTENCIES])
def test_a_missing_label_is_no_class(labels, mark):
    assert "--skip-unmatched" in refusal(labelled([mark, *labels]))
    assert len(load("data.csv", skip_unmatched=True).ids) == len(labels)


@pytest.mark.parametrize("mark", ["NA", "unknown", "not reported"])
def test_a_label_that_may_be_missing_is_warned_of(mark):
    data = load(labelled(["low", "mid", "high", mark]))
    assert (len(data.classes), f"'{mark}'" in said(data, "labels-doubtful")) == (4, True)
    assert len(load("data.csv", skip_unmatched=True).classes) == 3


@pytest.mark.parametrize(
    "labels", [["-", "+", "++"], ["none", "mild", "bad"], ["known", "unknown"], ["3+4", "4+3", "3+3"]]
)
def test_ordinary_classes_get_no_warning(labels):
    data = load(labelled(labels), skip_unmatched=True)
    assert (len(data.classes), "labels-doubtful" in codes_of(data)) == (len(labels), False)


@pytest.mark.parametrize("labels", [["a", "b", "a;b"], ["x|y", "y|x", "z"], ["['a']", "['b']", "['a', 'b']"]])
def test_several_labels_in_a_cell_are_warned_of(labels):
    assert "labels-doubtful" in codes_of(load(labelled(labels)), "warning")


def test_a_label_in_some_rows_of_a_bag_only_is_never_skipped():
    assert "row 3" in refusal(saved("bag,label,u\na,1,1\na,,2\nb,0,3\nc,1,4\n"), skip_unmatched=True)


def test_mixed_labels_need_a_positive_class_that_is_no_guess():
    path = saved("bag,label,u\na,cat,1\na,dog,2\nb,cat,3\n")
    assert "--positive" in refusal(path)
    assert load(path, positive="dog").labels.tolist() == ["dog", "cat"]
    assert load(saved("bag,label,u\na,no,1\na,yes,2\nb,no,3\n")).labels.tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    ("happened", "not_yet", "absolute"),
    [
        ("1", "0", False),
        ("1.0", "0.0", False),
        ("True", "False", False),
        ("Y", "n", False),
        ("Dead", "Alive", True),
        ("1:DECEASED", "0:LIVING", True),
        ("1:Recurred/Progressed", "0:DiseaseFree", True),
    ],
)
def test_events_are_read_as_people_write_them(happened, not_yet, absolute):
    data = load(followed([happened, not_yet, happened, not_yet], [5, 9.5, 0, 12]), **SURVIVAL)
    assert data.labels.tolist() == [(True, 5), (False, 9.5), (True, 0), (False, 12)]
    assert (data.task, data.feature_names) == ("survival", ("u",))
    opposite = load("data.csv", time="months", censored="status")
    assert opposite.target.events.tolist() == [absolute, not absolute] * 2


def test_a_coding_that_would_be_a_guess_is_asked_about():
    assert "--positive 2" in refusal(followed([2, 1, 1]), **SURVIVAL)
    train = load("data.csv", **SURVIVAL, positive=2)
    assert train.target.events.tolist() == [True, False, False]
    assert not load(followed([1, 1]), **SURVIVAL, positive=2, like=train).target.events.any()


@pytest.mark.parametrize(
    ("cells", "positive"), [([0, 1], 0), (["no", "yes"], "NO"), (["Alive", "Dead"], "alive")]
)
def test_a_value_that_is_said_to_mean_yes_is_obeyed_or_refused(cells, positive):
    assert load(followed(cells), **SURVIVAL, positive=positive).target.events.tolist() == [True, False]
    assert "--positive 7 does not fit" in refusal("data.csv", **SURVIVAL, positive=7)


@pytest.mark.parametrize(
    ("header", "role", "warns"),
    [
        ("censorship", "event", True), ("survived", "event", True), ("event_free", "event", True),
        ("is_living", "event", True), ("dead", "censored", True), ("OS_event", "censored", True),
        ("no_recurrence", "event", True), ("overall_survival", "event", True),
        ("no_event", "censored", False),
        ("censorship", "censored", False), ("disease_free_survival_event", "event", False),
    ],
)  # fmt: skip
def test_a_header_that_suggests_the_opposite_coding_is_warned_of(header, role, warns):
    data = load(followed([1, 0, 1], header=header), time=2, **{role: header})
    for read in (data, load("data.csv", like=data)):
        assert ("event-direction" in codes_of(read, "warning")) == warns


def test_a_bag_with_a_negative_time_can_be_skipped():
    assert load(followed([1, 0, 0], [1, -2, 3]), **SURVIVAL, skip_unmatched=True).ids == ["b0", "b2"]


def test_the_time_may_be_in_either_of_two_columns():
    path = saved("bag,death,visit,status,u\na,5,2,Dead,1\nb,'--,9,Alive,2\n")
    train = load(path, time="death,visit", event="status")
    for data in (train, load(path, like=train)):
        assert (data.labels.tolist(), data.feature_names) == ([(True, 5), (False, 9)], ("u",))


@pytest.mark.parametrize(
    ("events", "times", "expected"),
    [
        ([1, 0, 1], [1, -2, 3], "row 3, column 'months': the time '-2' is negative"),
        ([1, 0, 1], [1, 2, "soon"], "row 4, column 'months': the time 'soon' is not a number"),
        ([1, 0, 1], [850, "1.579", "2.315"], "'1.579' may have decimals or thousands"),
        ([1, 0, 2, 1], None, "row 4, column 'status': '2' is a third value"),
        (["Dead", "Lost", "Alive"], None, "row 3, column 'status': 'Lost' is a third value"),
        ([1, "", 0], None, "row 3, column 'status': the event is empty"),
        ([0, 0, 0], None, "column 'status': the bags have no event"),
    ],
)
def test_bad_survival_is_an_error_with_its_row(events, times, expected):
    assert expected in refusal(followed(events, times), **SURVIVAL)


def test_survival_is_one_for_each_bag_and_needs_both_columns():
    assert "row 3, column 'months'" in refusal(
        saved("bag,months,status,u\na,1,1,1\na,2,1,2\nb,3,0,3\n"), **SURVIVAL
    )
    assert "both --time" in refusal("data.csv", time="months")
    assert "Give one" in refusal("data.csv", **SURVIVAL, censored="status")


def test_one_target_never_becomes_a_feature_for_another():
    path = saved("bag,label,months,status,u\na,1,3,1,1\na,1,3,1,2\nb,0,8,0,3\nc,0,5,1,4\n")
    for options in ({}, SURVIVAL, {"label": "status"}, {"label": "months", "task": "number"}):
        assert load(path, **options).feature_names == ("u",)
    assert "'months', column 'status'" in said(load(path), "columns-left-out")
    measured = saved("bag,label,time,status,u\na,1,1,1,1\na,1,2,0,2\nb,0,1,0,3\n")
    assert load(measured).feature_names == ("time", "status", "u")


def test_arrays_hold_survival_too():
    np.savez("a.npz", features=np.c_[1.5:4], bag_ids=[1, 1, 2], t=[4, 7], dead=[True, True, False])
    assert load("a.npz", time="t", event="dead").labels.tolist() == [(True, 4), (False, 7)]


def test_a_model_of_format_1_needs_only_names_to_read_new_bags():
    options = SURVIVAL | {"group": "site", "instance_label": "truth", "drop": "batch"}
    train = load(
        saved("id,months,status,site,truth,batch,u\na,1,1,A,1,7,1\nb,2,0,B,0,8,2\n"), bag="id", **options
    )
    columns = decode(*encode(train.columns))
    like = Schema.from_format_1(train.feature_names, True, "survival", columns=columns)
    for again in ({}, options):
        assert as_dataset(saved("u,id\n5,n\n"), like=like, **again).bags[0].tolist() == [[5]]
        new = as_dataset(saved("u,id,months,status\n5,n,3,0\n"), like=like, **again)
        assert new.labels.tolist() == [(False, 3)]
        assert len(as_dataset(saved("u,id,months,status\n5,n,-3,0\n"), like=like, **again).target) == 0


@pytest.mark.parametrize(
    ("well", "ill"),
    [
        ("survivor", "non-survivor"), ("Relapse-free", "relapse"), ("IDH-wildtype", "IDH-mutant"),
        ("CTL", "AD"), ("WT", "non-WT"),
    ],
)  # fmt: skip
def test_a_word_for_health_is_negative_though_it_is_the_rarer(well, ill):
    data = load(saved(f"bag,label,x\na,{well},1\nb,{ill},2\nc,{ill},3\n"))
    assert (data.positive, "positive-guessed" in codes_of(data)) == (ill, False)
