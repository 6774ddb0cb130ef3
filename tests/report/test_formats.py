import csv
import io
import json
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milrun.report.render.escaping import for_spreadsheet
from milrun.report.render.formats import FORMATS, render, show
from milrun.report.render.table import Shown, Table

NAMES = [
    "<script>",
    "=1+1",
    "a_b%",
    "-1",
    "007",
    r"\input{x}$^~#&",
    "[1]",
    "a|b",
    "two\nlines",
    "\x1b[2J",
    "癌 é",
]


def table_of(names):
    return Table(names[0], ["bag", "n"], [[name, Shown(1.25, "1.2")] for name in names], names, names[:1])


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@SUM(A1)", " =1", "\t=1", "-1+1"])
def test_a_formula_gets_an_apostrophe(text):
    assert for_spreadsheet(text) == "'" + text


@pytest.mark.parametrize("text", ["-1", "+1", "-1.5e-3", "-", "007", "a=b", ""])
def test_numbers_and_plain_text_do_not(text):
    assert for_spreadsheet(text) == text


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")), min_size=1))
def test_csv_and_json_give_back_any_name(names):
    rows = list(csv.reader(io.StringIO(render(table_of(names), "csv"), newline="")))
    assert rows[1:] == [[for_spreadsheet(name), "1.25"] for name in names]
    assert [row["bag"] for row in json.loads(render(table_of(names), "json"))["rows"]] == names


def test_names_stay_text_in_html_markdown_and_a_terminal():
    page, markdown, text = (render(table_of(NAMES), fmt) for fmt in ("html", "markdown", "text"))
    assert "<script>" not in page + markdown
    assert "<script>" in unescape(page)
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert [row.replace(r"\|", "").count("|") for row in rows] == [3] * (len(NAMES) + 2)
    assert "\x1b" not in text
    assert "007" in text


@pytest.mark.parametrize("fmt", FORMATS)
def test_warnings_reach_the_reader_in_every_format(fmt, capsys):
    show(Table("Title", ["a"], [[1]], warnings=["It leaks."]), fmt)
    out, err = capsys.readouterr()
    assert ("It leaks." in out, "It leaks." in err) == (fmt != "csv", fmt == "csv")


def test_rows_wrap_on_a_terminal_and_not_in_a_pipe(monkeypatch):
    table = Table("Title", ["words", "n"], [["many words " * 12 + "end", 12345]])
    assert max(map(len, render(table, "text").splitlines())) > 130
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    wrapped = render(table, "text")
    assert max(map(len, wrapped.splitlines())) <= 40
    assert (wrapped.count("many"), wrapped.count("12345")) == (12, 1)


def test_only_a_table_too_wide_for_one_of_two_columns_spans_both():
    narrow, wide = (render(Table("T", ["a"], [["word " * n]]), "latex") for n in (5, 12))
    assert r"\begin{table}" in narrow
    assert r"\begin{table*}" in wide


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex")
def test_latex_compiles_and_loses_no_row_of_a_long_table():
    rows = [[name, "some words " * 15] for name in [*NAMES, *(f"bag{i}" for i in range(60))]]
    body = render(Table(NAMES[5], ["bag", "words"], rows, NAMES), "latex")
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    log = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, check=True).stdout
    text = subprocess.run(["pdftotext", "t.pdf", "-"], capture_output=True, check=True).stdout.decode()
    assert b"too large" not in log
    assert {"<script>", "=1+1", *(f"bag{i}" for i in range(60))} <= set(text.split())
