"""A kept model from the command line and from Python: its uncertainty, its guards and its evaluation."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import milrun

pytestmark = pytest.mark.filterwarnings("ignore::milrun.DataWarning")

GRADES = ["low", "mid", "high"]
TARGETS = [
    {"label": "ill"},
    {"label": "grade"},
    {"label": "grade", "order": "low,mid,high"},
    {"label": "dose", "task": "number"},
    {"time": "months", "event": "dead"},
]


def write_cohort(name, seed, n_bags=48):
    """NAME.csv has three cells of each sample, and NAME-sheet.csv the samples, two of each donor."""
    rng = np.random.default_rng(seed)
    hidden, age = rng.normal(size=(2, n_bags // 2)).repeat(2, axis=1)
    cause, ids = hidden + age / 2, [f"{name}{k}" for k in range(n_bags)]
    cells = pd.DataFrame(
        rng.normal(size=(3 * n_bags, 4)) + hidden.repeat(3)[:, None] + 9, columns=list("abcd")
    )
    cells.assign(bag=np.repeat(ids, 3)).to_csv(f"{name}.csv", index=False)
    sheet = {
        "bag": ids,
        "donor": [f"{name}-d{k // 2}" for k in range(n_bags)],
        "ill": np.where(cause > 0, "yes", "no"),
        "grade": np.array(GRADES)[np.digitize(cause, [-0.5, 0.5])],
        "dose": cause.round(3),
        "months": (20 * np.exp(-cause)).round(2),
        "dead": (np.arange(n_bags) // 2 % 4 > 0).astype(int),
        "age": (60 + 10 * age).round(),
        "ward": np.resize(["A", "A", "B", "B"], n_bags),
    }
    pd.DataFrame(sheet).to_csv(f"{name}-sheet.csv", index=False)


def flags(options):
    return [part for name, value in options.items() for part in (f"--{name}", value)]


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


@pytest.fixture(autouse=True)
def cohorts(empty_folder):
    write_cohort("old", 0)
    write_cohort("new", 1, 40)


@pytest.fixture
def train(cli):
    def run(**options):
        options = {"labels": "old-sheet.csv", "model": "mean-linear", "out": "m.milrun", "jobs": 1} | options
        return json.loads(cli("train", "old.csv", *flags(options), "--format", "json").stdout)

    return run


@pytest.fixture
def apply(cli):
    def run(command, *options, data="new", fails=False):
        sheet = ["--labels", f"{data}-sheet.csv"]
        return cli(command, f"{data}.csv", *sheet, "--model", "m.milrun", "-j", 1, *options, fails=fails)

    return run


def frame(result):
    return pd.read_csv(io.StringIO(result.stdout), float_precision="round_trip")


def codes(result):
    return {finding["code"] for finding in json.loads(result.stdout)["findings"]}


@settings(max_examples=10)
@given(
    target=st.sampled_from(TARGETS),
    units=st.sampled_from([{}, {"group": "donor"}, {"pool": "donor"}]),
    extras=st.fixed_dictionaries(
        {},
        optional={
            "covariates": st.just("age,ward"),
            "drop": st.just("b"),
            "transform": st.just("log1p"),
            "impute": st.just("median"),
            "where": st.sampled_from(["age<75", "a>7.5"]),
        },
    ),
)
def test_the_command_line_and_python_train_and_predict_alike(train, apply, target, units, extras):
    options = target | units | extras
    if "impute" in options:
        edit("new.csv", lambda cells: cells.assign(c=cells["c"].mask(cells.index == 0)))
    else:
        write_cohort("new", 1, 40)
    card, printed = train(**options), frame(apply("predict", "--format", "csv"))
    model = milrun.train("old.csv", "mean-linear", labels="old-sheet.csv", **options)
    assert {score.name: score._asdict() for score in model.card_.scores} == card["scores"]
    assert [finding.to_json() for finding in model.card_.findings] == card["findings"]
    for kept in (model, "m.milrun"):
        returned = milrun.predict("new.csv", kept, labels="new-sheet.csv")
        pd.testing.assert_frame_equal(returned, printed, check_dtype=False)
    new = milrun.load("new.csv", labels="new-sheet.csv", like=milrun.load_model("m.milrun"))
    assert model.predict(new).tolist() == printed["predicted"].tolist()


def test_training_from_python_writes_nothing_and_save_model_gives_the_commands_file(apply):
    before = set(Path().rglob("*"))
    data = milrun.load("old.csv", labels="old-sheet.csv", label="ill", group="donor")
    model = milrun.train(data, model="knn", metric="balanced_accuracy")
    result = milrun.evaluate("new.csv", model, labels="new-sheet.csv")
    assert set(Path().rglob("*")) == before
    milrun.save_model(model, "m.milrun")
    assert (
        frame(apply("predict", "--format", "csv"))["score"].tolist() == result.predictions["score"].tolist()
    )


def test_train_warns_of_what_the_audit_finds_unless_load_has():
    def warns_of_donors(data, **reading):
        with pytest.warns(milrun.DataWarning) as caught:
            milrun.train(data, "mean-linear", sensitivity=0.99, **reading)
        return any("--group donor" in str(warning.message) for warning in caught)

    reading = {"labels": "old-sheet.csv", "label": "ill"}
    assert warns_of_donors("old.csv", **reading)
    assert not warns_of_donors(milrun.load("old.csv", **reading))


def test_each_task_says_how_sure_it_is_and_names_its_target(train, apply):
    assert train(label="grade", metric="balanced_accuracy")["target"] == "grade"
    result = apply("predict", "--format", "csv")
    assert frame(result)[[f"probability_{g}" for g in GRADES]].sum(axis=1).to_numpy() == pytest.approx(1)
    assert "grade" in result.stderr
    assert "no survival model" in apply("predict", "--at", 5, fails=True).stderr

    train(label="dose", task="number")
    rows = frame(apply("predict", "--format", "csv"))
    assert 0.75 < rows["label"].between(rows["low"], rows["high"]).mean() < 1
    assert not rows["unusual"].any()

    assert train(time="months", event="dead", covariates="age")["inputs"] == "both"
    early, late = (frame(apply("predict", "--format", "csv", "--at", time)) for time in (10, 30))
    assert (early["survival"] > late["survival"]).all()
    assert early["survival"].corr(early["score"], method="spearman") == pytest.approx(-1)
    assert "followed for" in apply("predict", "--at", 1e6, fails=True).stderr


def test_the_card_shows_how_instances_were_changed(cli, train):
    train(label="ill", where="a>7.5", transform="log1p")
    rows = frame(cli("describe", "m.milrun", "--format", "csv")).set_index("property")["value"]
    assert rows[["trained on", "instances kept", "transform"]].tolist() == ["old", "a>7.5", "log1p"]
    train(label="ill", where="ward=A")
    assert milrun.load_model("m.milrun").card_.trained_on == "old, where ward=A"


def test_options_of_the_training_may_be_repeated_but_not_changed(train, apply):
    options = {"label": "grade", "order": "low,mid,high", "transform": "log1p", "covariates": "age"}
    train(**options)
    assert apply("predict", *flags(options)).stdout == apply("predict").stdout
    assert "--order is for training" in apply("predict", "--order", "high,mid,low", fails=True).stderr


def test_an_estimator_fitted_on_a_datasets_arrays_takes_a_dataset_as_it_was_read():
    old, new = (
        milrun.load(f"{n}.csv", labels=f"{n}-sheet.csv", label="ill", transform="log1p")
        for n in ("old", "new")
    )
    model = milrun.MeanLinear().fit(old.bags, old.labels)
    assert milrun.predict(new, model)["score"].to_numpy() == pytest.approx(
        model.predict_proba(new.bags)[:, 1]
    )


def test_covariates_that_new_bags_lack_or_spell_anew_are_named(train, apply):
    train(label="ill", covariates="age,ward")
    edit("new-sheet.csv", lambda sheet: sheet.replace({"ward": {"B": "C"}}))
    assert "covariate-new-category" in codes(apply("predict", "--format", "json"))
    edit("new-sheet.csv", lambda sheet: sheet.assign(age=sheet["age"].mask(sheet.index == 0, 20_000)))
    assert "covariate-out-of-range" in codes(result := apply("predict", "--format", "json"))
    assert [row["unusual"] for row in json.loads(result.stdout)["rows"][:2]] == [True, False]
    edit("new-sheet.csv", lambda sheet: sheet.drop(columns="age"))
    assert "'age'" in apply("predict", fails=True).stderr


@pytest.mark.parametrize("units", ["group", "pool"])
def test_training_donors_are_known_again_by_digests_alone(cli, train, apply, units):
    train(label="ill", **{units: "donor"})
    assert b"old-d1" not in Path("m.milrun").read_bytes()
    assert "seen-in-training" not in codes(apply("predict", "--format", "json"))
    edit("new-sheet.csv", lambda sheet: sheet.replace({"donor": {"new-d3": "old-d1"}}))
    assert "seen-in-training" in codes(apply("predict", "--format", "json"))
    assert "old-d1" in apply("evaluate", fails=True).stderr


def test_a_model_without_groups_warns_of_the_donors_that_it_saw(train, apply):
    train(label="ill")
    edit("new-sheet.csv", lambda sheet: sheet.replace({"donor": {"new-d3": "old-d1"}}))
    assert "seen-in-training" in codes(apply("evaluate", "--format", "json"))


def test_training_donors_are_refused_under_another_header(train, apply):
    train(label="ill", group="donor")
    renamed = {"columns": {"donor": "patient_id"}}
    edit("new-sheet.csv", lambda sheet: sheet.replace({"donor": {"new-d3": "old-d1"}}).rename(**renamed))
    assert "old-d1" in apply("evaluate", fails=True).stderr


@pytest.mark.parametrize(
    ("old", "new", "is_warned"),
    [
        ("TCGA-AA-{:04}-01Z-DX1", "TCGA-AA-{:04}-01Z-DX2", True),
        ("K{}-left", "K{}-left", True),
        ("s{}", "s{}", False),
    ],
)
def test_the_bags_names_alone_can_show_a_training_source(train, apply, old, new, is_warned):
    for cohort, pattern in (("old", old), ("new", new)):
        names = {"bag": {f"{cohort}{k}": pattern.format(k) for k in range(48)}}
        for path in (f"{cohort}.csv", f"{cohort}-sheet.csv"):
            pd.read_csv(path).replace(names).drop(columns="donor", errors="ignore").to_csv(path, index=False)
    train(label="ill")
    assert ("seen-in-training" in codes(apply("predict", "--format", "json"))) == is_warned


def test_evaluate_names_the_columns_that_it_scores_and_takes_their_own_coding(train, apply):
    train(time="months", event="dead")
    expected = frame(apply("evaluate", "--format", "csv"))["c_index"].tolist()
    edit("new-sheet.csv", lambda sheet: sheet.assign(status=sheet["dead"] + 1).drop(columns="dead"))
    recoded = ["--event", "status", "--positive", 2]
    assert frame(apply("evaluate", *recoded, "--format", "csv"))["c_index"].tolist() == expected
    assert "target-differs" in codes(apply("evaluate", *recoded, "--format", "json"))
    assert "(months, status)" in apply("evaluate", *recoded).stdout


def test_copies_of_training_bags_are_refused_under_any_name_and_precision(train, apply):
    train(label="ill")
    old = pd.read_csv("old.csv")[list("abcd")].astype(np.float16).astype(float)
    edit("new.csv", lambda cells: cells.assign(**{c: old[c].where(old.index < 3, cells[c]) for c in old}))
    assert "copies-of-training-bags" in codes(apply("predict", "--format", "json"))
    assert "('new0')" in apply("evaluate", fails=True).stderr


def test_predict_repeats_that_the_model_is_no_better_than_chance(train, apply):
    assert "no-better-than-chance" in {finding["code"] for finding in train(label="ward")["findings"]}
    assert "no-better-than-chance" in codes(apply("predict", "--format", "json"))
    assert "no-better-than-chance" not in codes(
        apply("predict", "--format", "json", "--silence", "no-better-than-chance")
    )


def test_evaluate_scores_the_labelled_bags_at_the_saved_threshold(cli, train, apply):
    train(label="ill", group="donor", sensitivity=0.9)
    result = apply("predict", "--format", "csv")
    rows, unlikely = frame(result)[3:], frame(result).query("(predicted == 'yes') != (probability > 0.5)")
    assert f"For {len(unlikely)} of these bags the predicted class is not the most probable" in result.stderr
    edit("new-sheet.csv", lambda sheet: sheet.assign(ill=sheet["ill"].mask(sheet.index < 3)))
    assert "milrun evaluate" in apply("predict", "--format", "csv").stderr
    assert "bags-left-out" in codes(apply("evaluate", "--name", "outside", "--format", "json"))
    scores = frame(cli("report", "--sweep", "outside", "--format", "csv")).iloc[0]
    ill, called = rows["label"] == "yes", rows["predicted"] == "yes"
    assert scores["total"] == 37
    assert scores["sensitivity"] == pytest.approx(100 * called[ill].mean(), abs=0.01)
    assert scores["ppv"] == pytest.approx(100 * ill[called].mean(), abs=0.01)
    assert scores["brier"] == pytest.approx(((rows["probability"] - ill) ** 2).mean(), abs=1e-4)

    edit("new-sheet.csv", lambda sheet: sheet.assign(ill=sheet["ill"].mask(sheet.index == 5, "perhaps")))
    assert "'perhaps'" in apply("evaluate", fails=True).stderr
    assert "--labels" in cli("evaluate", "new.csv", "--model", "m.milrun", fails=True).stderr


def test_save_model_keeps_an_estimators_own_names_and_learns_the_datas_pooling(apply):
    data = milrun.load("old.csv", labels="old-sheet.csv", label="ill", pool="donor")
    frames = [pd.DataFrame(bag, columns=list("abcd"))[list("cadb")] for bag in data.bags]
    model = milrun.MeanLinear().fit(frames, data.labels)
    milrun.save_model(model, "m.milrun", data=data)
    new = milrun.load("new.csv", labels="new-sheet.csv", label="ill", pool="donor")
    expected = model.predict_proba([pd.DataFrame(bag, columns=list("abcd")) for bag in new.bags])[:, 1]
    assert frame(apply("predict", "--format", "csv"))["score"].to_numpy() == pytest.approx(expected)
    renamed = milrun.MeanLinear().fit([bag.rename(columns={"a": "z"}) for bag in frames], data.labels)
    with pytest.raises(milrun.UserError, match="other features"):
        milrun.save_model(renamed, "m.milrun", data=data)


@pytest.mark.parametrize("fmt", ["text", "csv"])
def test_an_explanation_spells_out_a_features_escape_sequence(train, apply, fmt):
    for name in ("old.csv", "new.csv"):
        edit(name, lambda cells: cells.rename(columns={"a": "a\x1b]0;title\x07"}))
    train(label="ill")
    output = apply("predict", "--explain", "--format", fmt).output
    assert "\\x1b" in output
    assert "\x1b" not in output
