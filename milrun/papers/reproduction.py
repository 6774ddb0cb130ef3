"""Both papers' tables and figures as files, and the page that holds them all."""

from pathlib import Path

from milrun.core.workspace import Workspace, write_atomically
from milrun.papers.samsudin_bradley.claims import HOLDS, claims_table
from milrun.papers.samsudin_bradley.figures import FIGURES, SWEEP, draw_figure, figure_table
from milrun.papers.wang_zucker.layout import PaperTable
from milrun.papers.wang_zucker.tables import NUMBERS, PaperTables
from milrun.report.provenance import provenance
from milrun.report.render.formats import ENDINGS, render
from milrun.report.render.images import image_bytes
from milrun.report.render.page import Element, Folded, Picture, Section, Text, render_page
from milrun.report.render.table import Table
from milrun.report.wording import joined
from milrun.store.records import Sweep
from milrun.store.results import read_sweep

_DATA_TABLE = 4  # It describes the data, so it is the same under any protocol.
_SYSTEMS_TABLE = 7  # It quotes other papers, so its cells are not counted as reproduced.
_PUBLISHED = (
    "Wang & Zucker (2000), Solving the Multiple-Instance Problem: A Lazy Learning Approach. The paper "
    "names no scaling. The settings under each table were inferred by matching its figures and are not the "
    "authors' statement. They let test bags in, as each table's warnings say."
)
_STRICT = (
    "The same grids with no test bag let in: the scaling and the neighbours' patterns come from the training "
    "bags alone, and maxHD is the Hausdorff distance in both directions, as the paper's text defines it. "
    "These are the figures to expect on new data, and they are not meant to equal the paper's."
)
_GROUPS = (
    "Samsudin & Bradley's group-based classification. The paper gives figures and claims but no numbers, "
    "so each claim gets a verdict from this run."
)


def write_report(workspace: Workspace) -> Path:
    """Write results/report from the stored sweeps, and return the path of its page."""
    folder, source = workspace.results / "report", PaperTables(workspace)
    published = {number: source.table(number) for number in NUMBERS}
    strict = {n: source.table(n, "strict") for n in NUMBERS if n != _DATA_TABLE}
    groups = read_sweep(workspace, SWEEP)
    claims = claims_table(groups)
    for fmt, ending in ENDINGS.items():
        write_atomically(folder / f"claims{ending}", render(claims, fmt))
        for suffix, tables in (("", published), ("-strict", strict)):
            for number, table in tables.items():
                write_atomically(folder / f"table-{number}{suffix}{ending}", table.render(fmt))
    figures = [element for number in FIGURES for element in _write_figure(groups, number, folder)]
    sections = [
        Section("Wang & Zucker, as published", [Text(_PUBLISHED), *(t.table() for t in published.values())]),
        Section("Wang & Zucker, leak-free", [Text(_STRICT), *(t.table() for t in strict.values())]),
        Section("Samsudin & Bradley", [Text(_GROUPS), claims, *figures]),
        provenance([*source.sweeps.values(), groups]),
    ]
    summary = Text(f"{_agreement(published)} {_verdicts(claims)}", "lead")
    files = Text(
        "Each table is in this folder in six formats, and each figure as PNG, SVG, PDF and CSV.", "note"
    )
    write_atomically(
        folder / "index.html", render_page("milrun: two papers reproduced", [summary, files], sections)
    )
    return folder / "index.html"


def _write_figure(groups: Sweep, number: int, folder: Path) -> list[Element]:
    table, figure = figure_table(groups, number), draw_figure(groups, number)
    write_atomically(folder / f"figure-{number}.csv", render(table, "csv"))
    images = {}
    for kind in ("png", "svg", "pdf"):
        images[kind] = image_bytes(figure, kind)
        write_atomically(folder / f"figure-{number}.{kind}", images[kind])
        figure.set_layout_engine(None)  # It is laid out now, and doing so again would double the time.
    picture = Picture(table.title, images["svg"], " ".join(table.notes))
    return [[picture], Folded(f"The numbers in Figure {number}", [table])]


def _agreement(tables: dict[int, PaperTable]) -> str:
    tallies = {str(number): table.tally for number, table in tables.items() if number != _SYSTEMS_TABLE}
    equal, compared = (sum(counts) for counts in zip(*tallies.values(), strict=True))
    return (
        f"{equal} of the {compared} cells computed for Wang & Zucker's Tables {joined(list(tallies))} "
        "equal the published ones, under inferred settings that let test bags in."
    )


def _verdicts(claims: Table) -> str:
    verdicts = [str(row["verdict"]) for row in claims.records() if row["section"] != "not claimed"]
    return f"Of {len(verdicts)} checks of Samsudin & Bradley's claims, {verdicts.count(HOLDS)} hold."
