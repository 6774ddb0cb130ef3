"""Text tables as people save them."""

import gzip

import numpy as np
import pytest
from data_files import CLEAN, CLEAN_CONTENT, content_of, notes_of, refusal, said, saved

from milrun.data.loading import load
from milrun.data.read import delimited, frames
from milrun.data.read.text import read_text

HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


SAVINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": lines(*('"' + row.replace(";", '","') + '"' for row in EUROPEAN.splitlines())),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "European thousands": EUROPEAN.replace("1200,5", "1.200,5"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case": lines(" Bag ,LABEL,x,y", *ROWS),
    "title": "Assay 4, run 2\nSamples,5\n\n" + CLEAN,
    "padded title": "Assay 4;;;\n;;;\n" + EUROPEAN,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "numpy's header": "# " + CLEAN,
    "empty rows": lines("", HEADER, "", ROWS[0], ",,,", "  ", *ROWS[1:], "", ""),
    "scattered": lines(HEADER, ROWS[0], *ROWS[2:], ROWS[1]),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "pandas index": lines("," + HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))),
    "pandas index read back": lines("Unnamed: 0," + HEADER, *(f"{k},{row}" for k, row in enumerate(ROWS))),
    "R row names": lines(HEADER, *(f'"{k}",{row}' for k, row in enumerate(ROWS, 1))),
    "joined files": lines(HEADER, *ROWS[:3], HEADER, *ROWS[3:]),
    "comments": lines(HEADER + ",note", ROWS[0] + ',"two\nlines"', *(row + "," for row in ROWS[1:])),
    "numbered features": lines("bag,label,0,1", *ROWS),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_file_gives_the_clean_result(saving):
    data = load(saved(SAVINGS[saving]))
    assert content_of(data) == CLEAN_CONTENT
    assert data.ids == list(CLEAN_CONTENT)
    assert data.positive == "yes"


def test_gzip_is_read_and_a_cut_one_refused():
    packed = gzip.compress(CLEAN.encode())
    data = load(saved(packed, "Data.CSV.gz"))
    assert (data.name, content_of(data)) == ("Data", CLEAN_CONTENT)
    assert "cut short" in refusal(saved(packed[:-12], "cut.csv.gz"))


@pytest.mark.parametrize("name", ["AAA分", "µ±°§", "é"])
def test_utf8_is_never_taken_for_another_encoding(name):
    assert load(saved(f"bag,label,x\n{name},0,1\nb,1,2\n")).ids == [name, "b"]


def test_a_named_encoding_is_used():
    path = saved(CLEAN.replace("Müller", "分子").encode("shift-jis"))
    assert load(path, encoding="shift-jis").ids[-1] == "分子"
    assert "--encoding" in refusal(path, encoding="utf-8")
    assert "no encoding 'utf-9'" in refusal(path, encoding="utf-9")


def test_rows_are_those_that_an_editor_shows(monkeypatch):
    monkeypatch.setattr(frames, "_BLOCK_CELLS", 1)
    filler = [f"b{k},no,{k},0.5" for k in range(600)]
    data = load(saved(lines("Title", "", HEADER, ROWS[0], "", *filler, ROWS[1])))
    assert data.rows.tolist() == [4, 606, *range(6, 606)]
    assert "row 603, column 'x'" in refusal(saved(lines(HEADER, "", *filler, "z,yes,oops,1")))


@pytest.mark.parametrize("rows_per_block", [1, 2, 3])
def test_where_blocks_end_does_not_matter(monkeypatch, rows_per_block):
    monkeypatch.setattr(delimited, "block_rows", lambda _width: rows_per_block)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 3)
    note = '"' + "a long, long line\n" * 9 + '"'
    rows = [ROWS[0] + ",", ROWS[1] + ',5" disc', *[""] * 60, *(f"{row},{note}" for row in ROWS[2:])]
    data = load(saved(lines(HEADER + ",note", *rows)))
    assert (content_of(data), data.rows.tolist()) == (CLEAN_CONTENT, [2, 3, 64, 65, 66])
    for position in range(2, 6):
        for broken, problem in (("z,yes,1,2,,3", "it has more cells"), ('"z,yes,1,2', "a quotation mark")):
            text = lines(HEADER, *ROWS[:position], broken, *ROWS[position:])
            assert f"row {position + 2}: {problem}" in refusal(saved(text))


@pytest.mark.parametrize(
    ("negative", "positive"), [("0", "1"), ("-1", "+1"), ("1", "2"), ("False", "True"), ("non-musk", "musk")]
)
def test_labels_are_kept_as_written_and_the_positive_one_is_said(negative, positive):
    path = saved(CLEAN.replace("no", negative).replace("yes", positive))
    data = load(path)
    assert data.classes == (negative, positive)
    assert data.codes.tolist() == [1, 0, 0, 1]
    assert f"positive class is '{positive}'" in notes_of(data)
    assert load(path, positive=negative).codes.tolist() == [0, 1, 1, 0]


def test_spellings_of_one_label_are_one_class():
    data = load(saved(lines("bag,label,x", "a,1,5", "b,1.0,6", "c,0,7", "d,+1,9")))
    assert data.labels.tolist() == [1, 1, 0, 1]


def test_names_that_look_alike_are_one():
    plain, other = "é a", "e\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}a"
    data = load(
        saved(lines("bag,label,x", f"{plain},{other},1", f"{other},{plain},2", f"b,{plain},3", "c,z,4"))
    )
    assert content_of(data) == {plain: (plain, [[1], [2]]), "b": (plain, [[3]]), "c": ("z", [[4]])}


def test_a_bag_with_mixed_labels_is_positive_or_an_error():
    data = load(saved(lines("bag,label,x", "a,0,5", "a,1,6", "b,0,7")))
    assert data.labels.tolist() == [1, 0]
    assert "labels differ" in notes_of(data)
    assert "row 3, column 'label'" in refusal(saved(lines("bag,label,x", "a,0,5", "a,1,6", "b,2,7")))


def test_columns_by_position_with_or_without_a_header():
    numbers = lines("1,10,0.5,2", "1,10,1.5,3", "0,20,2.5,4")
    expected = {"10": ("1", [[0.5, 2], [1.5, 3]]), "20": ("0", [[2.5, 4]])}
    for text in (numbers, "class,mol,x,y\n" + numbers):
        assert content_of(load(saved(text), label=1, bag="2")) == expected
    assert content_of(load(saved("8,9,400,410\n" + numbers), label=1, bag=2, header=True)) == expected
    assert content_of(load(saved(lines(*ROWS)), bag=1, label=2)) == CLEAN_CONTENT
    assert "--no-header" in refusal(saved("class,mol,400,410,420\n" + "1,1,2,3,4\n" * 4), label=1, bag=2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lines("1,1,0.5", "0,2,0.7"), ["no header", "--label 1"]),
        (CLEAN.replace("label", "class"), ["--label class"]),
        (CLEAN.replace("bag", "molecule"), ["--bag molecule", "--drop molecule"]),
        (CLEAN.replace("3,4", ",4"), ["row 4, column 'x'", "empty", "--impute"]),
        (CLEAN.replace("3,4", "NA,4"), ["row 4, column 'x'", "--impute"]),
        (CLEAN.replace("3,4", "3,inf"), ["row 4, column 'y'", "infinite"]),
        (CLEAN.replace("3,4", "3,4o"), ["row 4, column 'y'", "'4o' is not a number", "--drop y"]),
        (CLEAN.replace("3,4", '"3,125",4'), ["row 4, column 'x'", "--decimal comma"]),
        (CLEAN.replace("3,4", "3,4,5"), ["row 4", "more cells"]),
        (CLEAN.replace("-2", "-2,5"), ["row 2", "more cells"]),
        (CLEAN.replace("3,4", ","), ["row 4", "bag '7' is empty"]),
        (CLEAN.replace("7,no", "7,"), ["row 4, column 'label'", "empty"]),
        (CLEAN.replace("7,no", ",no"), ["row 4, column 'bag'", "empty"]),
        (CLEAN.replace("7,no", '"7,no'), ["row 4", "quotation mark"]),
        (CLEAN.replace("7,no", '"7,no').replace("NA", '"NA'), ["row 4", "quotation mark"]),
        (CLEAN.replace("3,4", "3,4\0" + "5"), ["zero bytes"]),
        (CLEAN.replace("yes", "no"), ["every bag has the label 'no'", "--label"]),
        (CLEAN.replace("x,y", "x,x"), ["columns 3, 4", "--drop 4"]),
        (lines("bag;label;x", "a;0;1,234", "b;1;2,345"), ["row 2, column 'x'", "--decimal comma"]),
        (lines("bag,label,x,dose", "a,0,1,5 mg", "b,1,2,6 mg"), ["row 2, column 'dose'", "not a number"]),
        (lines("bag,label,x,gain", "a,0,1,5-", "b,1,2,6-"), ["row 2, column 'gain'", "not a number"]),
        (HEADER + "\n", ["no rows"]),
        ("", ["empty"]),
    ],
)
def test_a_broken_file_gets_its_place_and_remedy(text, expected):
    message = refusal(saved(text))
    assert message.startswith("data.csv")
    assert [part for part in expected if part not in message] == [], message


def test_the_decimal_mark_can_be_named():
    path = saved(lines("bag;label;x", "a;0;1,234", "b;1;2,345"))
    assert load(path, decimal="comma").packed.instances.tolist() == [[1.234], [2.345]]
    assert load(path, decimal="point").packed.instances.tolist() == [[1234], [2345]]


def test_wrong_names_get_the_nearest_right_one():
    assert "Did you mean 'label'?" in refusal(saved(CLEAN), label="lable")
    assert "Did you mean 'data.csv'?" in refusal("dta.csv")
    assert "Did you mean 'musk1'?" in refusal("Musk_1")


def test_empty_cells_are_kept_only_on_request():
    data = load(saved(CLEAN.replace("3,4", "?,4")), keep_empty=True)
    np.testing.assert_array_equal(data.bags[1], [[np.nan, 4]])


def test_ids_and_text_are_left_out_with_a_note():
    data = load(saved(lines("bag,label,cell_id,smiles,x", "a,0,11,CCO,0.5", "b,1,12,CCN,0.7")))
    assert data.feature_names == ("x",)
    assert "'cell_id'" in notes_of(data)
    assert "'smiles'" in notes_of(data)


def test_a_feature_that_holds_numbers_of_bags_is_pointed_out():
    rows = (f"{k // 3 + 50},{k // 3 % 2},{k},{k // 3 * 7},{k * 37 % 11}" for k in range(24))
    data = load(saved(lines("cmpd,label,n,serial,count", *rows)))
    text = said(data, "suspect-feature")
    assert [f"'{name}'" in text for name in ("cmpd", "serial", "count")] == [True, True, False]


def test_a_column_of_numbers_with_no_header_is_pointed_out():
    data = load(saved(CLEAN.replace("x,y", ",y")))
    assert data.feature_names == ("column 3", "y")
    assert "column 3" in notes_of(data)
    assert content_of(load("data.csv", like=data)) == CLEAN_CONTENT


def test_groups_and_dropped_columns():
    path = saved(lines("bag,label,patient,x,y,z", "a,0,p,1,2,3", "a,0,p,4,5,6", "b,1,q,7,8,9"))
    for drop in (["x", 6], "X, z"):
        data = load(path, group="patient", drop=drop)
        assert (data.groups, data.feature_names) == (["p", "q"], ("y",))
    assert "row 3, column 'x'" in refusal(path, group="x")


def test_a_table_with_no_bag_column_is_plain_samples():
    data = load(saved(lines("x,species", "0.5,a", "1.5,b", "2.5,a")), label="species")
    assert data.plain_samples
    assert data.packed.sizes.tolist() == [1, 1, 1]


def test_uci_data_has_its_class_last():
    data = load(saved(lines("M-1,1_1+1,4,5,1.", "M-1,1_1+2,6,7,1.", "M-2,2_1+1,8,9,0."), "clean.data"))
    assert content_of(data) == {"M-1": ("1", [[4, 5], [6, 7]]), "M-2": ("0", [[8, 9]])}


def test_a_config_is_read_in_any_usual_encoding():
    config = "name: größe\r\nencoding: cp1252\r\n"
    assert read_text(saved(config.encode("utf-8-sig"))) == config.replace("\r", "")
    assert read_text(saved(config)) == config.replace("\r", "")


@pytest.mark.parametrize("word", ["NA", "-", "?", ""])
def test_a_missing_mark_that_first_shows_in_a_late_block_is_missing(monkeypatch, word):
    monkeypatch.setattr(delimited, "block_rows", lambda width: 5)
    rows = [f"b{k},{k % 2},{k / 7},{word if k in (40, 55) else -k / 3}" for k in range(60)]
    values = np.vstack(load(saved("\n".join(["bag,label,x,y", *rows])), keep_empty=True).bags)
    np.testing.assert_array_equal(values[:, 1], [np.nan if k in (40, 55) else -k / 3 for k in range(60)])


def test_a_single_feature_with_decimal_commas_does_not_make_the_comma_the_separator():
    rows = [f"m{k};{'no' if k % 2 else 'yes'};{k},25" for k in range(50)]
    data = load(saved("\n".join(["name;active;size", *rows])), bag=1, label=2)
    assert np.vstack(data.bags).ravel().tolist() == [k + 0.25 for k in range(50)]
