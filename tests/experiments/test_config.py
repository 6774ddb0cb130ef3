from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milrun.core.errors import UserError
from milrun.experiments.config.parsing import parse_config, read_config, shipped_configs

HEAD = "dataset: musk1\nmodel: citation-knn\n"
FULL = """\
name: café
cv: {folds: 5, repeats: 2, seed: 3}
scaling: range
experiments:
  - dataset: {path: bags.csv, bag: 1, label: "2", drop: [a, 7], positive: +1}
    model: [knn, citation-knn]
    distance: [min-hausdorff, {name: ranked-hausdorff, rank: 2}]
    params: {k: [1, 3], references: 1, extra_citers: 2}
  - dataset: musk1
    model: knn
    cv: leave-one-out
    scaling: [none, {method: standard, fit_on: all}]
    tune: true
"""


def parsed(text):
    return parse_config(text, Path("sub/my.yaml"))


def summary(config):
    return [(r.data, r.cv, r.model, r.tuned, [c.setting for c in r.candidates]) for r in config.rows]


def test_lists_are_axes_and_top_level_keys_are_defaults():
    *rows, tuned = parsed(FULL).rows
    assert [row.model for row in rows] == ["knn"] * 4 + ["citation-knn"] * 2
    assert {(row.cv.folds, row.cv.repeats, row.cv.seed) for row in rows} == {(5, 2, 3)}
    last = rows[-1].candidates[0].setting
    assert (last.distance, last.params["rank"], last.params["citers"]) == ("ranked-hausdorff", 2, 3)
    data = rows[0].data
    assert (data.path, data.bag, data.label, data.drop, data.positive) == (
        "sub/bags.csv",
        1,
        "2",
        ("a", 7),
        "+1",
    )
    assert tuned.cv.folds is None
    assert [(c.setting.scaling, c.fit_on) for c in tuned.candidates] == [
        ("none", "train"),
        ("standard", "all"),
    ]


def test_the_name_defaults_to_the_stem_and_the_settings_are_leak_free():
    config = parsed(HEAD)
    setting = config.rows[0].candidates[0].setting
    assert (config.name, setting.scaling, setting.fit_on) == ("my", "range", "train")


def test_tuning_with_no_grid_tries_the_models_own_over_what_is_not_fixed():
    (row,) = parsed(HEAD + "tune: true\nparams: {references: 3}").rows
    assert len(row.candidates) > 1
    assert {candidate.method.references for candidate in row.candidates} == {3}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "distanse: mean-min", ["line 3", "distanse", "'distance'"]),
        (HEAD + "distance: min-hausdorf", ["line 3", "distance", "'min-hausdorff'"]),
        (HEAD + "params: {refrences: 2}", ["params.refrences", "'references'"]),
        (HEAD + "params: {references: -1}", ["params.references", "-1"]),
        (HEAD + "params: {references: 1.5}", ["params.references", "1.5"]),
        (HEAD + "params: {references: true}", ["params.references", "true"]),
        (HEAD + "params: {references: 1:5}", ["params.references", "1:5"]),
        (HEAD + "params: {references: []}", ["params.references", "empty"]),
        (HEAD + "params: {citers: 9, extra_citers: 1}", ["citers and extra_citers"]),
        (HEAD + "scaling: {method: rang}", ["scaling.method", "'range'"]),
        (HEAD + "distance: ranked-hausdorff", ["needs a rank"]),
        (HEAD + "cv: {fold: 5}", ["cv", "'folds'"]),
        (HEAD + "cv: {folds: 1}", ["cv.folds"]),
        (HEAD + "cv: {test_where: site=A,B}", ["needs quotes"]),
        (HEAD + "cv: {test_where: site=A, folds: 2}", ["stands alone"]),
        (HEAD + "model: knn", ["line 3", "twice"]),
        (HEAD + "name: ../elsewhere", ["cannot name a sweep"]),
        (HEAD + "params:\n\treferences: 1", ["line 4", "tabs"]),
        ("dataset: musk1\nmodel: citation-kn", ["model", "'citation-knn'"]),
        ("model: knn", ["'dataset' is missing"]),
        ("# nothing", ["empty"]),
        ("[" * 5000, ["not valid YAML"]),
        (
            HEAD + f"params: {{references: {list(range(200))}, citers: {list(range(200))}}}",
            ["limit is 10,000"],
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(text, words):
    with pytest.raises(UserError) as refusal:
        parsed(text)
    assert [word for word in ["my.yaml", *words] if word not in str(refusal.value)] == []


def test_aliases_cannot_multiply():
    levels = [f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(UserError, match="single values"):
        parsed(HEAD + f"params: {{references: [[&a0 1, {', '.join(levels)}]]}}")


def test_an_oversized_config_is_refused(tmp_path):
    (tmp_path / "big.yaml").write_text(HEAD + "#" * 1_000_000)
    with pytest.raises(UserError, match="1 MB"):
        read_config(tmp_path / "big.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "sub").mkdir()
    Path("sub/my.yaml").write_text(FULL, encoding=encoding, newline="\r\n")
    config = read_config(Path("sub/my.yaml"))
    assert (config.name, summary(config)) == ("café", summary(parsed(FULL)))


@settings(max_examples=300)
@given(st.integers(0, len(FULL)), st.integers(0, 12), st.text("[]{}:,-&*!|>'\"#\n\t 0a.~<?", max_size=4))
def test_a_mutated_config_is_read_or_refused_by_name(start, length, insert):
    with suppress(UserError):
        assert parsed(FULL[:start] + insert + FULL[start + length :]).rows


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configs_are_valid(name):
    assert read_config(shipped_configs()[name]).name == name
