"""A sweep's report and its page, as the commands ask for them."""

from functools import partial
from pathlib import Path

from milrun.core.workspace import Workspace, write_atomically
from milrun.report.document import sweep_document
from milrun.report.options import AS_STORED, Options
from milrun.store.records import Sweep


def render_comparison(
    sweep: Sweep,
    fmt: str,
    *,
    details: bool = False,
    workspace: Workspace | None = None,
    options: Options = AS_STORED,
) -> str:
    """HTML gives the page, which always has the details."""
    if fmt != "html":
        return sweep_document(sweep, fmt, options, details=details)
    from milrun.cli.map_distances import FOR_A_PAGE, map_distances
    from milrun.report.sweep_page import sweep_page

    return sweep_page(sweep, options, partial(map_distances, workspace or Workspace(), FOR_A_PAGE))


def write_sweep_page(workspace: Workspace, sweep: Sweep) -> Path:
    path = workspace.results / "pages" / f"{sweep.name}.html"
    write_atomically(path, render_comparison(sweep, "html", workspace=workspace))
    return path
