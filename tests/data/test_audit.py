"""The audit finds each kind of leak, names what mends it, and is quiet on clean data."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from benchmarks.clean_studies import TASKS, clean_cohort, clean_study, clean_trial, study
from milrun.core.bags import Bags
from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.audit import findings_of
from milrun.data.audit.audited import filled_cells
from milrun.data.audit.chance import chance_of_classes, correlations, share_explained, sorted_classes
from milrun.data.audit.look_alikes import tight_sets
from milrun.data.loading import read_dataset
from milrun.data.name_columns import name_columns, sources_in_names
from milrun.data.spec import DataSpec


def warnings_of(data, folds=None, silence=()):
    findings = findings_of(replace(data, spec=DataSpec("", silence=silence)), folds)
    return [finding for finding in findings if finding.level == "warning"]


def names(data, **options):
    return [f"{found.code}:{found.column}".rstrip(":") for found in warnings_of(data, **options)]


def audit(data):
    return [finding.text for finding in warnings_of(data)]


def notes(data):
    return [finding.code for finding in findings_of(data) if finding.level == "note"]


def shifted(data, codes, by=2.0):
    """Each code moves its bags' features in a direction of its own, as a site's stain does."""
    moves = by * outcomes((max(codes) + 1, data.source.n_features), seed=7)[np.asarray(codes)]
    return replace(data, packed=Bags(data.source.instances + moves[data.source.owners], data.source.offsets))


def outcomes(count, seed=1):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("header", "spelling"), [("case_id", "{}"), ("v3", "P{:03}"), ("v3", "{}"), ("who", "{0}{0}th of May")]
)
def test_a_patients_id_is_found_whatever_it_is_called(task, header, spelling):
    patients = np.repeat(np.arange(14), 3)
    columns = {"sex": patients % 2, "weight": 60 + patients // 2, header: map(spelling.format, patients)}
    data = study(outcomes(14)[patients], task, columns=columns)
    assert names(data) == [f"groups:{header}"]
    assert f"--group {header}" in audit(data)[0]
    assert names(replace(data, groups=[*map(str, patients)])) == []
    assert names(data, folds=patients[None] % 3) == []
    assert names(data, folds=np.arange(42)[None] % 3) == [f"groups:{header}"]
    assert names(data, silence=(f"groups:{header.upper()}",)) == []


def test_an_id_is_found_by_its_bags_features_or_by_a_few_repeats():
    patients = np.repeat(np.arange(12), 2)
    data = study([0, 1] * 12, columns={"v3": patients})
    assert names(data) == []
    data.source.instances[:] += 3 * outcomes((12, 4))[np.repeat(patients, 4)]
    assert names(replace(data, packed=Bags(data.source.instances, data.source.offsets))) == ["groups:v3"]
    barcodes = [f"TCGA-A1-{k:04}" for k in [*range(40), 3, 9]]
    assert names(study([*[0, 1] * 20, 1, 1], columns={"v3": barcodes})) == ["groups:v3"]


def test_a_telling_measurement_or_another_name_for_the_class_is_no_id():
    outcome = outcomes(90)
    assert names(study(outcome, columns={"v3": (4 * outcome + outcomes(90, seed=2)).astype(int)})) == []
    assert names(study(outcome, "number", columns={"v3": (4 * outcome).astype(int)})) == []
    assert "groups:v3" not in names(study(np.arange(48) % 12, columns={"v3": np.arange(48) % 12}))


def test_a_feature_whose_codes_give_the_class_in_no_order():
    subtypes = np.arange(48) % 4
    data = study(subtypes % 2, columns={"last": subtypes}, extra=lambda _, __: np.repeat(subtypes, 4))
    assert "--drop last" in audit(data)[0]


def test_blanks_tie_no_bags_together():
    columns = {"patient": [f"p{k}" if k % 3 else ["", "NA"][k % 2] for k in range(30)]}
    assert names(study(outcomes(30), columns=columns)) == []


@pytest.mark.parametrize("header", ["case_id", "v3"])
def test_groups_that_part_a_patient(header):
    patients = np.repeat(np.arange(20), 3)
    scanners = [*"ABCD" * 15]
    data = study(patients % 2, columns={header: patients}, groups=scanners, roles={"group": "scanner"})
    assert names(data) == [f"groups:{header}"]
    assert "Grouping by 'scanner' does not keep them together" in audit(data)[0]
    assert names(replace(data, groups=[*map(str, patients % 3)])) == []


def named_bags(spelling, labels, spread=0, **options):
    """Twelve patients with three bags each, as a file."""
    bags = np.repeat(np.arange(36), 2)
    table = pd.DataFrame(outcomes((72, 3)) + spread * outcomes((12, 3), seed=2)[bags // 3], columns=[*"uvw"])
    ids = [spelling.format(k // 3, k % 3, k, "xyz"[k % 3]) for k in bags]
    table.assign(bag=ids, label=labels[bags]).to_csv("bags.csv", index=False)
    return read_dataset(DataSpec("bags.csv", **options), Workspace())


@pytest.mark.parametrize("spelling", ["p{}_s{}", "P{}-S{}", "patient_{:03}_node_{}", "TCGA-A1-{:04}-DX{}"])
def test_a_patient_in_the_bags_names(spelling):
    labels = np.arange(36) % 2
    (warning,) = audit(named_bags(spelling, labels))
    assert "36 of 36 bags" in warning
    assert "--group name_prefix" in warning
    assert names(named_bags(spelling, labels, group="name_prefix")) == []


def test_names_that_may_only_count_need_alike_bags():
    labels = np.arange(36) % 2
    for spelling in ("s{2}", "slide_{2}", "slide_0_{2}", "b{}_{}"):
        assert names(named_bags(spelling, labels)) == []
    assert names(named_bags("b{}_{}", np.arange(36) // 3 % 2)) == ["groups:name_prefix"]
    assert names(named_bags("b{}_{}", labels, spread=3)) == ["groups:name_prefix"]


def test_once_patients_are_grouped_only_a_named_column_ties_them():
    patients = np.repeat(np.arange(60), 2)
    columns = {"v3": [f"T{k % 10}" for k in patients], "family": patients // 2}
    data = study(patients % 2, columns=columns, groups=[*map(str, patients)], roles={"group": "patient"})
    data = shifted(data, patients % 10)
    assert names(data) == ["groups:family", "column:v3"]


def test_ids_that_differ_only_in_case():
    ids = [f"{letter}{k}" for letter in "Pp" for k in range(12)]
    data = study([0, 1] * 12, groups=ids, roles={"group": "case_id"})
    assert names(data) == ["groups:case_id"]
    assert "'P0' and 'p0'" in audit(data)[0]
    assert names(data, folds=np.arange(24)[None] % 3) == []
    assert names(study([0, 1] * 12, columns={"case_id": ids})) == ["groups:case_id"]
    pooled = replace(data, ids=ids, groups=None, members=[[(k, 4)] for k in ids], roles={"pool": "case_id"})
    assert "for --pool" in audit(pooled)[0]
    assert names(replace(data, groups=["c1ccccc1", "C1CCCCC1"] * 12, roles={"group": "scaffold"})) == []


GIVEAWAYS = {
    "a copy": lambda outcome, noise: outcome > 0,
    "a copy, upside down and with noise": lambda outcome, noise: 0.2 * noise - (outcome > 0),
    "the instances' labels": lambda outcome, noise: (outcome > 0) & (np.arange(len(noise)) % 4 == 0),
    "those with noise": lambda outcome, noise: (
        ((outcome > 0) & (np.arange(len(noise)) % 4 == 0)) + noise / 99
    ),
    "a share of tumour": lambda outcome, noise: (outcome > 0) * noise**2,
    "what the label was cut from": lambda outcome, noise: outcome,
}


@pytest.mark.parametrize("count", [24, 700])
@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_feature_that_gives_the_class_away(kind, count):
    data = study(outcomes(count), extra=GIVEAWAYS[kind])
    assert names(data) == ["feature:last"]
    assert "--drop last" in audit(data)[0]


@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_empty_cells_hide_no_giveaway(kind):
    data = study(outcomes(40), extra=GIVEAWAYS[kind])
    data.source.instances[[1, 50, *range(100, 124)], -1] = np.nan
    assert names(data) == ["feature:last"]


def test_empty_cells_hide_no_copy_of_a_number():
    data = study(outcomes(30), "number", extra=lambda outcome, _: np.where(outcome > 1, np.nan, outcome))
    assert "rank correlation of 1.000" in audit(data)[0]


FILLED = {
    "in one class": lambda outcome, places: outcome > 0,
    "in half of one class": lambda outcome, places: (outcome > 0) & (places % 8 < 4),
    "in the telling instances": lambda outcome, places: (outcome > 0) & (places % 4 == 0),
    "but for one class's first instances": lambda outcome, places: (outcome > 0) | (places % 4 > 0),
}


@pytest.mark.parametrize("kind", FILLED)
def test_a_feature_that_is_filled_in_by_class(kind):
    def extra(outcome, noise):
        return np.where(FILLED[kind](outcome, np.arange(len(noise))), noise, np.nan)

    data = study(outcomes(80), extra=extra)
    assert names(data) == ["feature:last"]
    assert "where it is empty" in audit(data)[0]


def test_a_feature_that_only_those_with_the_event_have():
    data = study(outcomes(60), "survival")
    data.source.instances[~np.repeat(data.target.events, 4).astype(bool), -1] = np.nan
    assert "gives the event away by where it is empty" in audit(data)[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_summaries_of_filled_cells_are_numpys():
    values = outcomes((30, 3)).round(1) / 3 + 1000
    values[(outcomes((30, 3), seed=2) > 0.3) & [True, False, True]] = np.nan
    bags = Bags.from_sizes(values, [1, 1, 1, 2, 5, 8, 12])
    filled = filled_cells(bags)
    tables = list(vars(filled.summaries).values())[1:]
    for table, summary in zip(tables, [np.nanmin, np.nanmax, np.nanmean, np.nanvar], strict=True):
        np.testing.assert_allclose(table, [summary(bag, axis=0) for bag in bags], atol=1e-12)
    assert filled.counts.tolist() == [np.isfinite(bag[:, [0, 2]]).sum(axis=0).tolist() for bag in bags]


@pytest.mark.parametrize("task", ["classes", "number"])
@pytest.mark.parametrize(("size", "width"), [(4, 5), (1, 10)])
def test_several_giveaways_do_not_hide_each_other(task, size, width):
    outcome = outcomes(90)
    data = study(outcome, task, sizes=size, width=width)
    forms = [outcome, 10**-outcome, -1.36 * outcome, outcome + 0.01 * outcomes(90, seed=2)]
    data.source.instances[:, :4] = np.repeat(np.column_stack(forms), size, axis=0)
    assert sorted(names(data)) == [f"feature:x{k}" for k in range(4)]


def test_many_giveaways_share_a_sentence_and_silence_hides_only_those_named():
    data = study(np.arange(40) % 2, width=9)
    data.source.instances[:, :8] = np.repeat(data.codes, 4)[:, None]
    assert "4 more features give the target away too: 'x4'" in audit(data)[-1]
    assert names(data, silence=tuple(f"feature:x{k}" for k in range(7))) == ["feature:x7"]


def test_a_code_for_one_class_of_three_or_with_a_few_errors():
    codes = np.arange(60) % 3
    assert names(study(codes, extra=lambda code, _: (code + 1) % 3)) == ["feature:last"]
    assert "class '1' away" in audit(study(codes, extra=lambda code, _: code == 1))[0]
    assert names(study(codes % 2, extra=lambda code, _: code ^ (np.arange(240) < 8))) == ["feature:last"]


@pytest.mark.parametrize("task", ["number", "survival"])
def test_a_feature_that_gives_a_number_or_a_time_away(task):
    assert names(study(outcomes(30), task, extra=lambda outcome, _: 10**outcome)) == ["feature:last"]
    assert names(study(outcomes(30), task, sizes=200, extra=lambda outcome, noise: outcome + noise)) == []


def test_a_feature_that_gives_the_event_away():
    data = study(outcomes(60), "survival")
    data.source.instances[:, -1] = np.repeat(data.target.events, 4)
    assert "gives the event away" in audit(data)[0]


def test_honest_features_may_be_strong():
    def witnesses(outcome, noise):
        return noise + 6 * ((outcome > 0) & (np.arange(len(noise)) % 10 == 0))

    assert names(study(outcomes(60), sizes=10, extra=witnesses)) == []
    assert names(study(outcomes(60), sizes=100, extra=lambda outcome, noise: noise + 2 * (outcome > 0))) == []
    easy = study(np.arange(40) % 2)
    easy.source.instances[:] += 8 * np.repeat(easy.codes, 4)[:, None]
    assert names(easy) == []


@pytest.mark.parametrize("name", ["musk1", "musk2", "iris", "gaussian-1"])
def test_the_catalogue_is_quiet(name):
    assert audit(read_dataset(DataSpec(name), Workspace())) == []


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("count", [40, 900])
def test_size_and_site(task, count):
    outcome = outcomes(count)
    blurred = outcome + 0.3 * outcomes(count, seed=2)
    assert names(study(outcome, task, sizes=np.clip(8 - 2 * blurred, 1, None).astype(int))) == ["size"]
    site = np.digitize(blurred, [-0.6, 0, 0.6])
    data = study(outcome, task, columns={"v3": np.array(list("ABCD"))[site], "sex": np.arange(count) % 2})
    assert (names(data), notes(data)) == ([], ["column"])  # No model can use what the features do not show.
    data = shifted(data, site % 2)
    assert names(data) == ["column:v3"]
    assert "--test-where v3=" in audit(data)[0]
    assert names(data, folds=np.where(site == 2, 0, -1)[None]) == []
    assert names(replace(data, groups=[*map(str, site)])) == []


def test_padding_hides_no_size():
    codes = np.arange(40) % 2
    for lengths, expected in ((3 + 4 * codes + np.arange(40) % 3, ["size"]), (3 + np.arange(40) % 7, [])):
        data = study(codes, sizes=10)
        data.source.instances[(np.arange(10) >= lengths[:, None]).ravel()] = 0
        assert names(data) == expected
        assert all("padded with rows of zeros" in text for text in audit(data))


def test_another_coding_of_the_label_is_no_site():
    codes = np.arange(40) % 2
    folders = np.array(["0-normal", "1-tumor"])[codes]
    assert names(study(codes, columns={"folder": folders})) == []
    assert names(study(codes, columns={"hospital": folders})) == ["column:hospital"]
    assert names(study(codes, columns={"folder": np.array(["site_A", "site_B"])[codes]})) == ["column:folder"]


def test_other_outcomes_are_no_confounders():
    outcome = outcomes(60)
    assert names(study(outcome, columns={"burden": np.maximum(outcome, 0), "old_label": outcome > 0})) == []


def test_a_patients_slides_are_one_piece_of_evidence():
    patients = np.repeat(np.arange(4), 10)
    codes = patients % 2
    data = study(codes, sizes=2 + 3 * codes, columns={"site": codes}, extra=lambda code, _: code)
    assert names(data) == ["feature:last", "size", "column:site"]
    assert names(replace(data, groups=[*map(str, patients)])) == []


def test_a_few_large_groups_hide_no_leak():
    data = study(outcomes(40), extra=GIVEAWAYS["a copy"], groups=[*"AB" * 20])
    assert names(data) == ["feature:last"]


def test_a_copy_on_both_sides_of_a_split():
    data = study(np.arange(12) % 2)
    data.source.instances[28:32] = data.source.instances[4:8][::-1]
    assert "(b1, b7)" in audit(data)[0]
    assert names(data, folds=np.arange(12)[None] % 3) == []
    assert names(data, folds=np.array([np.arange(12) % 3, np.arange(12) % 4])) == ["duplicates"]
    assert names(data, folds=np.where(np.arange(12) > 5, 0, -1)[None]) == ["duplicates"]
    assert names(replace(data, groups=[str(k % 6) for k in range(12)])) == []


@pytest.mark.parametrize(("wide", "narrow"), [("f4", "f2"), ("f8", "f4"), ("f8", "f2")])
def test_a_copy_in_a_lower_precision(wide, narrow):
    data = study(np.arange(12) % 2, width=3000)
    values = data.source.instances
    values[28:32], values[32:36] = values[4:8].astype(narrow), values[32:36].astype(narrow)
    values[:] = values.astype(wide)
    assert "but for their precision, and can fall on both sides of a split: (b1, b7)." in audit(data)[0]
    assert names(data, folds=np.arange(12)[None] % 3) == []


@pytest.mark.parametrize(
    ("spelling", "column"),
    [
        ("donor{0:03}{3}", "name_prefix"),
        ("Q7-{0:03}{3}", "name_prefix"),
        ("core{1}_subject{0:02}", "name_part_2"),
        ("77{0:02}.{1}", "name_prefix"),
    ],
)
def test_a_source_anywhere_in_the_names_gets_a_column_that_mends_it(spelling, column):
    labels = np.arange(36) // 3 % 2
    assert names(named_bags(spelling, labels, spread=3)) == [f"groups:{column}"]
    assert names(named_bags(spelling, labels, spread=3, group=column)) == []


@pytest.mark.parametrize("task", TASKS)
def test_a_source_that_nothing_names_is_found_by_its_bags_likeness(task):
    patients = np.random.default_rng(0).permutation(np.repeat(np.arange(30), [1, 2, 3] * 10))
    data = study(outcomes(30)[patients], task, sizes=20, width=12)
    assert names(data) == []
    assert names(data := shifted(data, patients)) == ["groups"]
    assert names(replace(data, groups=[*map(str, patients)])) == []
    assert names(data, folds=patients[None] % 3) == []


def test_tight_sets_are_those_planted_and_scattered_points_have_few():
    owners = np.repeat(np.arange(12), [1, 2, 4] * 4)
    points = 9.5 * outcomes((12, 8))[owners] + outcomes((len(owners), 8), seed=2)
    planted = [np.flatnonzero(owners == k).tolist() for k in range(12) if k % 3]
    assert [members.tolist() for members in tight_sets(points)] == planted
    for width in (1, 2, 5):
        assert sum(map(len, tight_sets(outcomes((300, width))))) < 30


@pytest.mark.parametrize("header", ["STAGE_PT", "biopsy_organ_of_patient"])
def test_a_header_that_ends_as_an_id_does_needs_small_sets(header):
    assert names(study(outcomes(60), columns={header: [*"ABCDE" * 12]})) == []


def mildly_confounded(header, spelling="ABC"):
    site = np.arange(150) % 3
    labels = (np.random.default_rng(0).random(150) < np.array([0.15, 0.45, 0.75])[site]).astype(int)
    return study(labels, columns={header: np.array([*spelling])[site]}, width=20), site


def test_a_mild_confounder_is_reported_if_the_features_give_it_away():
    data, site = mildly_confounded("v3")
    assert (names(data), notes(data)) == ([], [])
    assert names(shifted(data, site, by=0.3)) == ["column:v3"]
    assert names(shifted(data, data.codes)) == []  # They show the label, and the site only through that.


def test_clinical_variables_and_covariates_get_a_note_and_other_outcomes_nothing():
    stage = shifted(*mildly_confounded("tumour_stage"))
    assert (names(stage), notes(stage)) == ([], ["column"])
    data = shifted(*mildly_confounded("v3"))
    data = replace(data, packed=data.source.with_bag_data({"v3": np.array(data.bag_columns["v3"])}))
    assert (names(data), notes(data)) == ([], ["column"])
    assert findings_of(shifted(*mildly_confounded("cause_of_death"))) == []


def test_a_site_in_the_bags_names():
    site = np.arange(60) // 10
    ids = [f"S-{'KLMNOP'[k]}x-{bag:04}" for bag, k in enumerate(site)]
    data = study((site + (np.arange(60) % 10 == 0)) % 2, columns=name_columns(ids))
    assert names(shifted(replace(data, ids=ids), site)) == ["column:name_part_2"]


@pytest.mark.parametrize("task", TASKS)
def test_a_clock_or_a_number_for_the_whole_bag(task):
    outcome = outcomes(80)
    for linked, expected in (
        (outcome + 0.6 * outcomes(80, seed=2), ["bookkeeping:last"]),
        (outcomes(80, 3), []),
    ):
        clock = (np.arange(12) * np.exp(linked)[:, None] ** 0.3).ravel()
        for values in (clock, np.repeat(np.round(3 * linked), 12)):
            data = study(outcome, task, sizes=12, extra=lambda *_, values=values: values)
            assert (names(data), notes(data)) == (expected, [] if expected else ["bookkeeping"])


def test_positions_under_any_header():
    outcome = outcomes(60)
    data = study(outcome, sizes=25)
    data.source.instances[:, 2:] = np.random.default_rng(0).uniform(0, 1000, (60 * 25, 2))
    assert findings_of(data) == []
    data = replace(data, packed=Bags(data.source.instances, data.source.offsets))
    data.source.instances[:, 3] += np.repeat(300 * (outcome + outcomes(60, seed=2)), 25)
    assert names(data) == ["bookkeeping:last"]


def test_a_wild_bag_or_value_is_named():
    for change, column in ((np.s_[:], ""), (np.s_[-1:], ":last")):
        data = study(np.arange(30) % 2)
        data.source.instances[8:12, change] *= 40 if not column else 1e9
        assert names(data) == [f"wild{column}"]
        assert "'b2'" in audit(data)[0]


def test_a_wild_covariate_is_named_and_a_skewed_one_is_not():
    data, ages = study(outcomes(90)), 60 + 9 * outcomes(90, seed=2)
    ages[[3, 50, 7]] = 999, 999, np.nan
    covariates = {"age": ages, "psa": np.exp(1.5 * outcomes(90, seed=3))}
    assert names(replace(data, packed=data.source.with_bag_data(covariates))) == ["wild:age"]


def test_a_concentration_gets_a_note_and_its_logarithm_none():
    assert notes(study(10 ** (2 + outcomes(60)), "number")) == ["skewed-target"]
    assert notes(study(7 + outcomes(60), "number")) == []


def test_a_number_that_marks_a_gap_is_wild_in_a_feature_and_in_the_target():
    data = study(np.arange(30) % 2)
    data.source.instances[9, -1] = -999
    assert names(data) == ["wild:last"]
    assert names(study(np.append(6 + outcomes(30), -999), "number")) == ["wild"]


def test_a_date_that_only_the_dead_have_contradicts_a_flipped_event():
    events = study(outcomes(60), "survival").target.events
    for dead, expected in ((events, []), (~events, ["contradiction:days_to_death"])):
        days = np.where(dead, (100 + np.arange(60)).astype(str), "")
        assert names(study(outcomes(60), "survival", columns={"days_to_death": days})) == expected


@pytest.mark.parametrize("values", [["x1", "y1"], [0.2527, 0.499]])
def test_a_batch_that_is_nearly_the_label(values):
    labels = np.arange(40) % 2
    batch = labels ^ (np.arange(40) < 2)
    assert names(shifted(study(labels, columns={"v3": np.array(values)[batch]}), batch, 0.5)) == ["column:v3"]


def test_sites_and_patients_in_names_with_no_separator():
    assert name_columns(["MGH001", "MGH002", "UCL003"])["name_letters"] == ["MGH", "MGH", "UCL"]
    named = ["TCGA-A1-0042-01Z-DX2", "s2_patient7", "P0-001a", "slide_3"]
    assert sources_in_names(named) == ["TCGA-A1-0042", "patient7", "P0-001", ""]


def test_heavy_tails_and_rare_counts_are_not_wild():
    assert names(study(outcomes(200), extra=lambda _, noise: np.exp(1.5 * noise))) == []
    assert names(study(outcomes(200), extra=lambda _, noise: 500 * (noise > 2.5) + (noise > 2) / 9)) == []


@pytest.mark.parametrize(("header", "words"), [("v3", ["Alive", "Dead"]), ("death_event", ["0", "1"])])
def test_a_column_that_contradicts_the_event(header, words):
    events = study(outcomes(40), "survival").target.events.astype(int)
    assert names(study(outcomes(40), "survival", columns={header: np.array(words)[events]})) == []
    flipped = study(outcomes(40), "survival", columns={header: np.array(words)[1 - events]})
    assert names(flipped) == [f"contradiction:{header}"]


def test_a_column_that_contradicts_the_positive_class():
    codes, words = np.arange(20) % 2, np.array(["healthy", "lupus"])
    assert names(study(codes, columns={"v3": words[codes]})) == []
    assert names(study(codes, columns={"v3": words[1 - codes]})) == ["contradiction:v3"]


@pytest.mark.parametrize("task", TASKS)
def test_a_covariate_that_is_the_target_in_another_form(task):
    data = study(outcomes(60), task)
    covariates = {"copy": np.exp(outcomes(60)), "age": outcomes(60) + outcomes(60, seed=2)}
    covariates["words"] = np.array(["a", "b"])[data.target.strata % 2]
    expected = ["copy"] if task == "number" else ["copy", "words"]
    found = names(replace(data, packed=data.source.with_bag_data(covariates)))
    assert found == [f"covariate-is-target:{name}" for name in expected]


def test_silence_takes_only_known_names():
    data = study(outcomes(24), extra=GIVEAWAYS["a copy"])
    assert names(data, silence=("feature",)) == []
    assert names(data, silence=("feature:x0", "size")) == ["feature:last"]
    with pytest.raises(UserError, match="Did you mean 'feature'"):
        names(data, silence=("features",))


@pytest.mark.parametrize("clean", [clean_study, clean_cohort, clean_trial])
def test_clean_data_is_quiet(clean):
    assert sum(bool(audit(clean(seed))) for seed in range(60)) <= 3


def test_only_a_few_large_bags_are_read(monkeypatch):
    data, read = study(np.arange(40) % 2, sizes=30, width=4000), []
    get = Bags.__getitem__
    monkeypatch.setattr(Bags, "__getitem__", lambda bags, k: read.append(k) or get(bags, k))
    assert (names(data), len(read)) == ([], 5)


def test_the_chance_of_a_sorting_bounds_that_of_all_shuffles():
    values = np.array([0.5, 0.5, 1.25, 2.5, 2.5, 3.75, 4.5, 9.25])[:, None]
    for counts in ([4, 4], [2, 6], [2, 3, 3]):
        shuffles = [*map(np.array, set(itertools.permutations(np.repeat(range(len(counts)), counts))))]
        chances = np.array([chance_of_classes(sorted_classes(values, y)[:, 0], y) for y in shuffles])
        assert chances.min() < 1
        assert all(np.mean(chances <= level) <= level + 1e-12 for level in chances)


def test_correlations_are_spearmans_with_ties():
    values, numbers = outcomes((15, 6)).round(1) / 3, outcomes(15, seed=2).round(1)
    expected = [spearmanr(column, numbers).statistic for column in values.T]
    np.testing.assert_allclose(correlations(values, numbers), expected)


def test_the_share_explained_is_that_of_an_analysis_of_variance():
    codes, scores = np.array([4, 4, 4, 1, 1, 7, 9, 9]), outcomes((8, 1))
    within = sum(np.var(scores[codes == code]) * (codes == code).sum() for code in set(codes))
    assert math.isclose(share_explained(codes, scores), 1 - within / (8 - 4) / np.var(scores, ddof=1))
