"""What a text table gives must not depend on where in the file something first shows."""

import numpy as np
import openpyxl
import pytest
from data_files import CLEAN, CLEAN_CONTENT, content_of, refusal, saved

from milrun.core.errors import UserError
from milrun.data.loading import load
from milrun.data.read import delimited, text


def outcome(rows, separator):
    if separator is None:
        book = openpyxl.Workbook()
        for row in [("bag", "label", "x"), *rows]:
            book.active.append(row)
        book.save(path := "data.xlsx")
    else:
        quote = '"' if separator == "," else ""
        cells = [("bag", "label", "x"), *((bag, label, f"{quote}{x}{quote}") for bag, label, x in rows)]
        path = saved("".join(separator.join(row) + "\n" for row in cells))
    try:
        return content_of(load(path))["odd"][1][0][0]
    except UserError as error:
        assert "--decimal" in str(error)
        return "a question"


@pytest.mark.parametrize(
    ("separator", "cell", "expected"),
    [
        (";", "1.250", "a question"),
        (";", "1.25", 1.25),
        (";", "1,25", 1.25),
        ("\t", "1,250", "a question"),
        ("\t", "1,25", 1.25),
        (",", "1,250", "a question"),
        (",", "1.250", 1.25),
        (None, "1,250", "a question"),
        (None, "1,25", 1.25),
    ],
)
def test_the_only_fraction_reads_the_same_first_or_last(separator, cell, expected):
    whole, odd = [(f"b{k}", "01"[k % 2], str(k % 7)) for k in range(150)], ("odd", "1", cell)
    assert outcome([odd, *whole], separator) == outcome([*whole, odd], separator) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_letter_that_first_shows_late(monkeypatch, encoding):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 1000)
    for padding in range(4):  # A sample may end within a character.
        rows = [f"{'b' * (padding + 1)},0,1", *["b,0,1"] * 400, *["éüé,1,2"] * 400]
        assert load(saved("\n".join(["bag,label,x", *rows]).encode(encoding))).ids[-1] == "éüé"


def test_blank_and_short_rows_anywhere():
    for count in range(1, 130, 3):
        rows = [f"b{k},{k % 2},{k % 5},3{',' * (k == 1)}" + "\n" * (k % 10 == 9) for k in range(count + 1)]
        assert len(load(saved("\n".join(["bag,label,f0,f1", *rows]))).ids) == count + 1


@pytest.mark.parametrize("surplus", [",9", ",,9", ',"a\nb",9'])
def test_a_surplus_cell_is_seen_at_the_start_of_a_chunk(monkeypatch, surplus):
    monkeypatch.setattr(delimited, "block_rows", lambda _width: 50)
    rows = [f"b{k},{k % 2},{k}.5{surplus * (k == 150)}" for k in range(160)]
    assert "row 152: it has more cells" in refusal(saved("\n".join(["bag,label,x", *rows])))


@pytest.mark.parametrize("digits", ["%.17g", "%.15g", "%.6e", "%.12f"])
def test_numbers_are_read_to_the_last_bit(digits):
    cells = [digits % value for value in np.random.default_rng(0).uniform(1, 900, 500)]
    rows = [f"b{k},{k % 2},{cell}" for k, cell in enumerate(cells)]
    assert np.vstack(load(saved("\n".join(["bag,label,x", *rows]))).bags).ravel().tolist() == [
        *map(float, cells)
    ]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_another_separator_in_every_name(separator):
    rows = [f"sp|P{k}|x,{k % 2},{k}.5".replace(",", separator) + separator * (k == 2) for k in range(6)]
    assert load(saved("\n".join(rows)), bag=1, label=2).ids[0] == "sp|P0|x"


def test_one_feature_with_decimal_commas_under_a_title_with_a_comma():
    data = load(saved("Assay 4, run 2\nbag;label;mass, g\na;no;9,54\nb;yes;17,5\n"))
    assert content_of(data) == {"a": ("no", [[9.54]]), "b": ("yes", [[17.5]])}


def headless(layout):
    cells = (
        {"row": k, "bag": k // 3, "label": k // 3 % 2, "x": k / 8, "count": k * k % 5} for k in range(24)
    )
    return saved("".join(layout.format(**own) + "\n" for own in cells), "parts.data")


@pytest.mark.parametrize(
    ("layout", "flags"),
    [
        ("r{row},b{bag},{label},{x},{count}", {"bag": 2, "label": 3, "drop": 1}),
        ("{row},{bag},{label},{x},{count}", {"bag": 2, "label": 3, "drop": 1}),
        ("{label},{bag},{x},{count}", {"bag": 2, "label": 1}),
        ("b{bag},{label},{x},{count}", {"bag": 1, "label": 2}),
    ],
)
def test_a_data_file_whose_class_is_not_last(layout, flags):
    assert " ".join(f"--{flag} {column}" for flag, column in flags.items()) in refusal(headless(layout))
    data = load(headless(layout), **flags)
    assert (data.labels.tolist(), data.source.n_features) == ([0, 1] * 4, 2)


def test_a_data_file_of_named_samples_or_of_measurements():
    assert load(headless("r{row},{count},{x},{x},{label}")).source.n_features == 3
    assert "--label" in refusal(headless("{label},{x},{count},{x}"))


@pytest.mark.parametrize(
    "layout", ["r{row},b{bag},{label},1:{x},2:{count}", "{label} 3:{x}", "{row}:{bag}:{label} 1:{x} 2:1"]
)
@pytest.mark.parametrize("flags", [{}, {"bag": 2, "label": 3}])
def test_sparse_pairs_are_named(layout, flags):
    assert "index:value" in refusal(headless(layout), **flags)


def test_times_and_ratios_are_no_sparse_pairs():
    header, *rows = CLEAN.splitlines()
    for cells in ("9:30,17:45", "1:2,1:400"):
        content = "\n".join([f"{header},from,to", *(f"{row},{cells}" for row in rows)])
        assert content_of(load(saved(content))) == CLEAN_CONTENT
