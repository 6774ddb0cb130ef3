import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from milrun.report.render.formats import FORMATS


@pytest.fixture(scope="module")
def computed(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("MILRUN_CACHE", raising=False)
        for name in ("neighbours", "bayesian", "citation"):
            cli("sweep", name, "--jobs", 1)
    return folder


@pytest.fixture
def stored(computed):
    shutil.copytree(computed / "results", "results")


@pytest.fixture
def table(cli):
    return lambda number, *flags: json.loads(
        cli("report", "--table", number, "--format", "json", *flags).stdout
    )


@pytest.fixture
def sweep(cli):
    def run(name, text):
        Path(f"{name}.yaml").write_text(text)
        cli("sweep", f"{name}.yaml", "--jobs", 1)

    return run


@pytest.mark.parametrize(("number", "n_cells"), [(1, 27), (4, 12), (5, 20), (6, 20), (8, 80)])
def test_every_computed_cell_equals_the_papers(stored, table, number, n_cells):
    cells = table(number)["cells"]
    assert len(cells) == n_cells
    assert [cell["measured"] for cell in cells] == [cell["published"] for cell in cells]
    assert None not in [cell["measured"] for cell in cells]


def test_cells_come_in_the_papers_reading_order(stored, table):
    def measured(number):
        return [cell["measured"] for cell in table(number)["cells"]]

    assert measured(1)[:6] == [41, 9, 50, 6, 36, 42]
    assert measured(6)[:6] == [84.8, 87.0, 92.4, 92.4, 83.7, 78.3]
    assert measured(8)[:4] + measured(8)[40:44] == [41, 9, 6, 36, 32, 19, 7, 44]
    assert measured(7) == [None, None, 92.4, 86.3, 90.2, 82.4] + [None] * 8


@pytest.mark.parametrize("fmt", FORMATS)
def test_every_format_names_the_settings_and_the_flags(stored, cli, fmt):
    result = cli("report", "--table", 6, "--format", fmt)
    assert "92.4" in result.stdout
    remarks = " ".join((result.stderr if fmt == "csv" else result.stdout).split())
    for words in ("padded-range", "test bags included", "optimistic"):
        assert words in remarks


def test_a_table_imports_nothing_heavy(stored):
    arguments = [sys.executable, "-X", "importtime", "-m", "milrun", "report", "--table", "6"]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "tabulate" in imported
    assert not imported & {"numpy", "pandas", "scipy", "matplotlib", "jinja2", "pydantic"}


def test_an_edited_config_shows_its_own_cells_and_settings(cli, sweep, table):
    sweep("citation", """
        dataset: musk1
        model: citation-knn
        distance: [min-hausdorff, mean-min]
        scaling: none
        params: {references: [2, 7], extra_citers: 2}
    """)  # fmt: skip
    result = table(6)
    cells = {(cell["row"], cell["column"]): (cell["measured"], cell["published"]) for cell in result["cells"]}
    assert cells["Musk1 minHD", "R=2"] == (90.2, 92.4)
    assert cells["Musk2 minHD", "R=2"] == (None, 86.3)
    assert [value is None for value in cells["Musk1 mean-min", "R=7"]] == [False, True]
    assert "scaling=none" in " ".join(result["notes"])
    assert result["warnings"] == []
    assert "* 90.2 (92.4)" in cli("report", "--table", 6).stdout
    first = next(csv.DictReader(io.StringIO(cli("report", "--table", 6, "--format", "csv").stdout)))
    assert (first["R=2"], first["R=2 published"], first["R=2 difference"]) == ("90.2", "92.4", "-2.2")


def test_the_strict_protocol_reads_its_own_sweep(stored, sweep, table):
    sweep("strict", "{dataset: musk1, model: citation-knn, distance: [min-hausdorff, max-hausdorff]}")
    result = table(6, "--protocol", "strict")
    assert (result["cells"][2]["correct"], result["cells"][2]["published"]) == (84, 92.4)
    assert result["cells"][7]["measured"] is not None
    assert result["warnings"] == []
    assert {cell["measured"] for cell in table(8, "--protocol", "strict")["cells"]} == {None}


def test_table_7_shows_each_rows_protocol_and_marks_the_rest_quoted(stored, sweep, table):
    assert "`milrun sweep baselines`" in " ".join(table(7)["notes"])
    sweep("baselines", "{dataset: musk1, model: [relic, citation-knn], cv: {folds: 2, repeats: 2}}")
    result = table(7)
    rows = {cell["row"]: cell for cell in result["cells"] if cell["column"] == "Musk1"}
    assert len(result["cells"]) == 14
    assert (rows["RELIC-style"]["measured_by"], rows["RELIC-style"]["total"]) == ("2 x 2-fold", 184)
    assert rows["Citation-KNN"]["measured_by"] == "leave-one-out"
    assert "quoted" in rows["MULTINST"]["measured_by"]
    assert result["other_cells"][0]["measured_by"] == "2 x 2-fold"

    Path("results/sweeps/citation.json").unlink()
    assert table(7)["cells"][2]["measured_by"] == "2 x 2-fold"


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--table 1", "neighbours"),
        ("--table 4", "neighbours"),
        ("--table 5", "bayesian"),
        ("--table 7", "baselines"),
        ("--table 6 --protocol strict", "strict"),
        ("--figure 2", "groups"),
        ("--claims", "groups"),
    ],
)
def test_missing_runs_name_the_sweep(cli, flags, name):
    assert f"milrun sweep {name}" in cli("report", *flags.split(), fails=True).stderr


def test_the_reproduction_holds_every_table_and_figure(stored, cli, sweep, monkeypatch):
    from matplotlib.figure import Figure

    from milrun.core.workspace import Workspace
    from milrun.papers import reproduction

    sweep("strict", "{dataset: musk1, model: citation-knn}")
    sweep(
        "groups",
        "{dataset: [gaussian-1, gaussian-2, gaussian-3, iris], model: gbc, cv: {folds: 2}, group_sizes: 1}",
    )
    monkeypatch.setattr(reproduction, "draw_figure", lambda *_: Figure((1, 1)))  # They have their own tests.
    path = reproduction.write_report(Workspace())
    page = path.read_text("utf-8")
    assert "159 of the 159 cells" in page
    assert (page.count("(strict protocol)"), page.count('src="data:image/svg+xml')) == (5, 4)
    assert (path.parent / "table-6.tex").read_text("utf-8") == cli(
        "report", "--table", 6, "--format", "latex"
    ).stdout
    assert (path.parent / "figure-4.pdf").read_bytes().startswith(b"%PDF")
