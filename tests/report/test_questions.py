"""The answers to a reviewer's questions, from stored runs whose predictions are made up here."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from milrun.core import metrics as registry
from milrun.core.errors import UserError
from milrun.report.comparison.scored_sweep import ScoredSweep
from milrun.report.options import Options
from milrun.report.render.formats import FORMATS
from milrun.report.scales import probability
from milrun.report.views import prediction_table, score_table, sweep_document, sweep_page
from milrun.report.writeup.document import methods_document
from milrun.store.records import DataNotes, LockedModel, Sweep

N = 150
FOLDS = np.arange(N) % 5
RNG = np.random.default_rng(1)
AGE, SIGNAL, NOISE = RNG.normal(size=(3, N))
LABELS = (AGE + SIGNAL + 0.4 * RNG.normal(size=N) > 0).astype(int)
TIMES, EVENTS = RNG.exponential(np.exp(-AGE - SIGNAL)).round(3) + 0.001, RNG.random(N) < 0.8
YEARS = (60 + 10 * AGE).round().astype(int)


@pytest.fixture(scope="module")
def run(make_run):
    """A run of two classes, ranked by AUC, whose scores rise with `evidence`."""

    def make(evidence, labels=LABELS, folds=FOLDS, **more):
        chance = 1 / (1 + np.exp(-evidence))
        scores = np.column_stack([1 - chance, chance])
        return replace(
            make_run(labels, (chance > 0.5).astype(int), folds, scores=scores, **more), metric="auc"
        )

    return make


def sweep_of(*runs, **about):
    return Sweep("toy", "", list(runs), [], {run.data.name: DataNotes(**about) for run in runs})


def report(sweep, **options):
    return json.loads(sweep_document(sweep, "json", Options(**options)))


def methods(sweep, fmt="json", **options):
    text = methods_document(ScoredSweep(sweep, Options(**options)), fmt)
    return json.loads(text) if fmt == "json" else text


def with_covariates(make, instances, both, **about):
    runs = [make(instances), make(both, inputs="both"), make(AGE, inputs="covariates", model="covariates")]
    return sweep_of(
        *runs, covariates={"age": YEARS.tolist()}, columns={"age": list(map(str, YEARS))}, **about
    )


@pytest.mark.parametrize(
    ("instances", "both", "answer"),
    [
        (SIGNAL, AGE + SIGNAL, "The instances add to the covariates (age)."),
        (NOISE, AGE + 0.1 * NOISE, "There is no evidence that the instances add"),
        (NOISE, AGE + 9 * NOISE, "The instances do not add"),
    ],
)
def test_the_verdict_says_whether_the_instances_add(run, instances, both, answer):
    result = report(with_covariates(run, instances, both))
    alone, combined, clinic = result["rows"]
    assert [row["inputs"] for row in result["rows"]] == ["instances", "both", "covariates"]
    assert combined["adds"] == pytest.approx(combined["auc"] - clinic["auc"])
    assert (combined["adds_p"] < 0.05) == (not combined["adds_low"] <= 0 <= combined["adds_high"])
    assert (alone["adds"], clinic["adds"], combined["optimistic"]) == (None, None, False)
    assert result["verdicts"][0].startswith(answer)


def test_the_hazard_ratio_is_adjusted_for_the_covariates(make_valued_run):
    def make(risks, **more):
        return make_valued_run(TIMES, risks, FOLDS, events=EVENTS, **more)

    proxy = AGE + 0.5 * NOISE  # It knows nothing but the age.
    (unadjusted,) = report(sweep_of(make(proxy)))["rows"]
    result = report(with_covariates(make, proxy, AGE + 0.1 * NOISE), at=1)
    adjusted = result["rows"][0]
    assert unadjusted["hazard_ratio_low"] > 1
    assert adjusted["hazard_ratio_low"] < 1 < adjusted["hazard_ratio_high"]
    assert f"hazard ratio of {adjusted['hazard_ratio']:.2f}" in result["verdicts"][0]
    assert 0.5 < adjusted["auc_at_low"] < adjusted["auc_at"]
    assert [found["code"] for found in report(sweep_of(make(AGE)), at=1e6)["findings"]] == ["no-auc-at"]


def test_a_time_is_refused_for_classes(run):
    with pytest.raises(UserError, match="--at is a time of survival"):
        Options(at=3).check(sweep_of(run(AGE)))


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_difference_is_from_the_leader_and_agrees_with_its_p(run, bootstrap):
    sweep = sweep_of(run(AGE + SIGNAL), run(AGE + 0.8 * SIGNAL, model="near"), run(NOISE, model="far"))
    leader, *others = sorted(report(sweep, bootstrap=bootstrap)["rows"], key=lambda row: row["place"])
    for row in others:
        assert row["difference"] == pytest.approx(row["auc"] - leader["auc"])
        assert row["difference_low"] < row["difference"] < row["difference_high"]
        assert ("bootstrap" if bootstrap else "DeLong") in row["test"]
    assert [(row["p_value"] < 0.05, row["difference_high"] < 0) for row in others] == [
        (False,) * 2,
        (True,) * 2,
    ]
    assert [leader[f"difference{end}"] for end in ("", "_low", "_high")] == [0, 0, 0]
    assert ("bootstrap" in leader["interval"]) == bootstrap


def test_feature_sets_share_one_ranking_and_other_data_sets_do_not(run):
    runs = [
        run(evidence + shift * NOISE, data=data, model=model)
        for data, evidence in (("uni", AGE + SIGNAL), ("resnet", NOISE))
        for model, shift in (("knn", 0), ("mind", 0.1))
    ]
    paired, apart = report(sweep_of(*runs, same_bags_as="uni")), report(sweep_of(*runs))
    assert (len(paired["verdicts"]), paired["ranks"]) == (1, None)
    assert [row["p_holm"] < 0.05 for row in paired["rows"][2:]] == [True, True]
    assert "better than knn on resnet" in paired["verdicts"][0]
    assert (len(apart["verdicts"]), set(apart["ranks"]["means"])) == (3, {"knn", "mind"})


def test_sites_held_out_in_turn_give_the_mean_of_their_scores(run):
    site = np.arange(N) % 3
    made = run(AGE + 5 * site, folds=site)  # Each fit has a scale of its own, which spoils a pooled AUC.
    splits = replace(made.validation, kind="by-column", column="site", values=list("ABC"))
    sweep = sweep_of(replace(made, validation=splits), columns={"site": ["ABC"[at] for at in site]})
    each = [metrics.roc_auc_score(LABELS[site == at], AGE[site == at]) for at in range(3)]
    assert [row["auc"] for row in report(sweep)["rows"]] == pytest.approx([np.mean(each)])
    assert [row["auc"] for row in report(sweep, by="site")["rows"]] == pytest.approx(each)
    for text in (sweep_document(sweep, "text"), sweep_page(sweep)):
        assert all(f"{score:.3f}" in text for score in each)


def test_supplied_folds_that_pooling_spoils_get_a_note(run):
    def codes(offset):
        made = run(AGE + offset * FOLDS)
        result = report(sweep_of(replace(made, validation=replace(made.validation, kind="file"))))
        return [finding["code"] for finding in result["findings"]]

    assert (codes(0), codes(2)) == ([], ["pooled-below-folds"])


@pytest.fixture(scope="module")
def targets(run):
    truths = {"real": LABELS, "aged": (AGE > 0).astype(int), "random": np.arange(N) // 5 % 2}
    runs = [
        run(AGE + 0.7 * NOISE + n, labels, data=f"toy: {name}")
        for n, (name, labels) in enumerate(truths.items())
    ]
    about = {f"toy: {name}": DataNotes(source="toy", target_name=name) for name in truths}
    return Sweep("toy", "", runs, [], about, by_target=True)


def test_many_targets_share_a_table_with_q_values(targets):
    result = report(targets)
    rows = result["rows"]
    assert [(row["dataset"], row["target"]) for row in rows] == [
        ("toy", "real"),
        ("toy", "aged"),
        ("toy", "random"),
    ]
    assert [row["q_value"] for row in rows] == pytest.approx(
        stats.false_discovery_control([row["p_chance"] for row in rows])
    )
    assert [row["q_value"] < 0.05 for row in rows] == [True, True, False]
    assert (result["verdicts"][0][:19], result["ranks"]) == ("Of 3 targets, 2 are", None)
    assert "Scores of each target" in sweep_page(targets)


def test_targets_that_a_config_gives_to_one_file_are_no_independent_data_sets(targets):
    runs = [replace(run, data=replace(run.data, spec={"path": "toy.csv"})) for run in targets.runs]
    assert report(replace(targets, runs=runs, by_target=False))["verdicts"] == report(targets)["verdicts"]


def test_the_summary_of_labels_agrees_with_scikit_learn(targets):
    wide = prediction_table(targets).frame().pivot(index="bag", columns="target")
    truth, called = (wide[name].to_numpy() == "b" for name in ("label", "predicted"))
    (summary,) = report(targets)["summary"]
    assert summary["hamming_loss"] == pytest.approx(metrics.hamming_loss(truth, called))
    assert summary["label_ranking_average_precision"] == pytest.approx(
        metrics.label_ranking_average_precision_score(truth, wide["score"])
    )


@pytest.fixture(scope="module")
def locked(run):
    made = run(AGE + SIGNAL + NOISE, folds=np.zeros(N, int))
    fold = replace(made.folds[0], probabilities=made.folds[0].scores, train_size=80)
    model = LockedModel("m.milrun", "home", 80, threshold=0.5, threshold_probability=0.5)
    return sweep_of(
        replace(made, folds=[fold], locked=model, validation=replace(made.validation, kind="locked"))
    )


def test_a_saved_model_is_scored_at_its_threshold_and_by_its_probabilities(locked):
    (row,), made = report(locked)["rows"], prediction_table(locked).frame()
    positive, called = made.label == "b", made.predicted == "b"
    among = {"sensitivity": positive, "specificity": ~positive, "ppv": called, "npv": ~called}
    for name, mask in among.items():
        right, total = int((positive == called)[mask].sum()), int(mask.sum())
        expected = [right / total, *stats.binomtest(right, total).proportion_ci(method="wilson")]
        assert [row[name + end] / 100 for end in ("", "_low", "_high")] == pytest.approx(expected)
    assert row["brier"] == pytest.approx(metrics.brier_score_loss(positive, made.probability))
    assert row["calibration_slope"] > 0
    page = sweep_page(locked)
    assert page.index('class="lead"') < page.index('alt="Calibration"') < page.index('alt="Decision curve"')
    assert "Vickers" in methods(locked)["methods"]


def test_the_permutation_p_counts_the_shuffles_that_do_as_well(run):
    result = report(sweep_of(replace(run(AGE), permuted=[0.5] * 38 + [0.99])))
    assert result["rows"][0]["p_permutation"] == 2 / 40
    assert "39 refits on shuffled targets" in result["verdicts"][0]


def test_grades_are_ranked_by_kappa(make_run):
    grades, guessed = (np.digitize(values, [-0.5, 0.5]) for values in (AGE, AGE + 0.5 * NOISE))
    made = make_run(grades, guessed, FOLDS)
    sweep = sweep_of(replace(made, data=replace(made.data, ordered=True), metric="kappa"))
    (row,) = report(sweep)["rows"]
    assert row["kappa"] == pytest.approx(metrics.cohen_kappa_score(grades, guessed, weights="quadratic"))
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"]


def test_a_metric_from_outside_is_ranked_and_shown(run, monkeypatch):
    def squared_error(target, output):
        return np.mean((target.codes - output.score) ** 2)

    metric = registry.Metric("squared-error", "squared error", squared_error, greater_is_better=False)
    monkeypatch.setitem(registry.METRICS, metric.name, metric)
    sweep = sweep_of(run(NOISE), run(AGE + SIGNAL, model="mind"))
    poor, good = report(sweep, metric="squared_error")["rows"]
    assert (
        good["squared_error_low"] < good["squared_error"] < good["squared_error_high"] < poor["squared_error"]
    )
    assert (good["place"], poor["difference_low"] > 0) == (1, True)
    assert "mind has the lowest squared error" in sweep_page(sweep, Options(metric="squared-error"))


def test_a_measurement_is_binned_at_its_quartiles_or_where_the_user_says(run):
    sweep = sweep_of(run(SIGNAL), columns={"age": ["", *map(str, YEARS[1:])], "sex": ["f", "m"] * (N // 2)})

    def bags(by):
        return {row["age"]: row["bags"] for row in report(sweep, by=by)["rows"]}

    *quartiles, gap = bags("age").items()
    assert (len(quartiles), gap) == (4, ("", 1))
    for name, count in quartiles:
        low, high = map(int, name.split(" to "))
        assert count == np.sum((low <= YEARS[1:]) & (high >= YEARS[1:]))
    assert bags("age:65") == {
        "under 65": np.sum(YEARS[1:] < 65),
        "65 or more": np.sum(YEARS[1:] >= 65),
        "": 1,
    }
    assert len(bags("age:each")) == len(set(YEARS[1:])) + 1
    for by, words in (("sex:1", "holds text"), ("age:old", "numbers to cut at")):
        with pytest.raises(UserError, match=words):
            report(sweep, by=by)


def test_groups_are_counted_beside_bags_and_an_event_counts_once(make_valued_run):
    patient = np.arange(N) // 2
    made = make_valued_run(
        TIMES[patient], AGE, patient % 5, events=EVENTS[patient], groups=list(map(str, patient))
    )
    sexes = {"sex": ["mff"[at % 3] for at in patient]}
    sweep = sweep_of(made, group_column="case", columns=sexes, left_out={"no target": 7})
    (row,), written = report(sweep)["rows"], methods(sweep)
    assert (row["bags"], row["groups"], row["events"]) == (N, N // 2, EVENTS[: N // 2].sum())
    assert "150 bags in 75 groups by case" in written["methods"]
    assert f"with {row['events']} events" in written["methods"]
    assert written["counts"][0]["left out"] == "no target (7)"
    cells = {(cell["characteristic"], cell["level"]): cell["value"] for cell in written["rows"]}
    assert (cells["case", "count"], cells["sex", "m"]) == (75, "25 (33%)")


def test_the_methods_cite_what_was_used_and_nothing_else(run):
    sweep = with_covariates(run, SIGNAL, AGE + SIGNAL)
    usual, resampled = (methods(sweep, bootstrap=bootstrap) for bootstrap in (False, True))
    authors = [{reference.split()[0] for reference in found["references"]} for found in (usual, resampled)]
    assert "DeLong" in authors[0]
    assert authors[1] == {"Efron", "Holm", "Nadeau", "Wang", "Wolpert"}
    assert all(author in resampled["methods"] for author in authors[1])


def test_the_methods_name_the_correction_of_the_log_rank_test(make_valued_run):
    text = methods(sweep_of(make_valued_run(TIMES, SIGNAL, FOLDS, events=EVENTS)))["methods"]
    assert "log-rank test, with Nadeau & Bengio's factor" in text


def test_the_methods_say_which_target_had_which_interval(run, targets):
    perfect = run(LABELS - 0.5, data="toy: real")
    text = methods(replace(targets, runs=[perfect, *targets.runs[1:]]))["methods"]
    delong, newcombe = (
        text.replace("et al.", "et al").partition(name)[2].partition(". ")[0]
        for name in ("DeLong's i", "Newcombe's s")
    )
    assert delong.endswith("except for real") and newcombe.endswith("for real only")
    assert f"real ({np.sum(LABELS == 0)} of 'a' and {LABELS.sum()} of 'b')" in text


def test_the_cohort_and_subgroups_have_the_values_that_the_study_saw(run):
    columns = {
        "stage": ["II", "II", "ii", "NA", "III"] * 30,
        "gene": ["Aa", "aa", "aa", "[Not Available]", "unknown"] * 30,
        "dose": ["1", "2", "2", "unknown", ""] * 30,
    }
    sweep = sweep_of(run(AGE), columns=columns, covariates={"stage": ["ii", "ii", "ii", None, "iii"] * 30})
    cells = [row for row in methods(sweep)["rows"] if row["bags"] == "all"]
    counts = {
        name: {row["level"]: int(row["value"].split()[0]) for row in cells if row["characteristic"] == name}
        for name in columns
    }
    assert counts == {
        "stage": {"II": 90, "III": 30, "(missing)": 30},
        "gene": {"Aa": 30, "aa": 60, "unknown": 30, "(missing)": 30},
        "dose": {"1": 30, "2": 60, "(missing)": 60},
    }
    assert [row["bags"] for row in report(sweep, by="stage")["rows"]] == [90, 30, 30]


def test_a_p_below_the_level_is_never_shown_as_the_level():
    shown = [probability(p).text for p in (0.0494, 0.0497, 0.04999, 0.05, 0.0004)]
    assert shown == ["0.049", "0.0497", "0.0499", "0.050", "<0.001"]


def test_studies_that_differ_are_described_apart(run):
    leaky = run(AGE, folds=np.arange(N) % 3, leaks=["It peeked."])
    fair, peeking, both = methods(sweep_of(run(AGE), leaky))["methods"].splitlines()
    assert ("training bags alone" in fair, "5-fold" in fair, "It peeked." in fair) == (True, True, False)
    assert ("training bags alone" in peeking, "3-fold" in peeking, "It peeked." in peeking) == (
        False,
        True,
        True,
    )
    assert "The model was knn" in both


@pytest.mark.parametrize("fmt", FORMATS)
def test_the_methods_come_in_every_format(run, fmt, capsys):
    text = str(methods(with_covariates(run, SIGNAL, AGE + SIGNAL), fmt))
    assert f"{np.median(YEARS):.3g} (" in text
    assert "5-fold cross-validation" in " ".join((capsys.readouterr().err if fmt == "csv" else text).split())


def test_the_frame_has_the_columns_and_values_of_the_csv(run):
    sweep = with_covariates(run, SIGNAL, AGE + SIGNAL)
    frame, rows = score_table(sweep).frame(), list(csv.DictReader(io.StringIO(sweep_document(sweep, "csv"))))
    assert list(frame) == list(rows[0])
    assert frame.adds.tolist() == pytest.approx([float(row["adds"] or "nan") for row in rows], nan_ok=True)
