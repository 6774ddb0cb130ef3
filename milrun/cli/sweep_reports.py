"""A sweep's report and its page, as the commands ask for them."""

from functools import partial
from pathlib import Path

from milrun.core.workspace import Workspace, write_atomically
from milrun.report.document import sweep_document
from milrun.report.options import AS_STORED, Options
from milrun.store.records import Sweep
from milrun.store.sweep_names import page_path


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
    return _page(workspace or Workspace(), sweep, options, quick=False)


def write_sweep_page(workspace: Workspace, sweep: Sweep) -> Path:
    """Every comparison writes this, so it is kept quick."""
    path = page_path(workspace, sweep.name)
    write_atomically(path, _page(workspace, sweep, AS_STORED, quick=True))
    return path


def _page(workspace: Workspace, sweep: Sweep, options: Options, *, quick: bool) -> str:
    from milrun.cli.map_distances import FOR_A_PAGE, map_distances
    from milrun.report.sweep_page import sweep_page

    return sweep_page(sweep, options, partial(map_distances, workspace, FOR_A_PAGE), quick=quick)
