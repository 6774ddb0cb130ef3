"""Printing a study: its report with its page, or the preview of a dry run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from milrun.core.findings import Finding
from milrun.core.progress import note
from milrun.core.shell import shell_word
from milrun.core.workspace import Workspace
from milrun.report.render.formats import show
from milrun.report.views import sweep_document, sweep_page
from milrun.store.records import Sweep
from milrun.store.sweep_names import store_page

if TYPE_CHECKING:
    from milrun.core.resources import Resources
    from milrun.experiments.plan import Plan


def print_sweep(sweep: Sweep, fmt: str, announced: Collection[Finding] = ()) -> None:
    """Print the report of a sweep that has just run, and write its page.

    Text and CSV do not repeat the findings that were `announced` before it ran. The other formats are
    documents to keep, and hold them all.
    """
    shown = _without(announced, sweep) if fmt in ("text", "csv") else sweep
    click.echo(_page(sweep, quick=False) if fmt == "html" else sweep_document(shown, fmt), nl=False)
    if fmt == "text" and any(finding.level == "warning" for finding in announced):
        command = f"milrun report --sweep {shell_word(sweep.name)}"
        click.echo(f"\nRead these results with the warnings above, which `{command}` repeats.")
    if path := store_page(Workspace(), sweep, _page(sweep, quick=True)):
        note(f"\nThe full report is {path}")


def print_preview(plan: Plan, resources: Resources, scheduler: str | None, fmt: str = "text") -> None:
    from milrun.workflows.preview import preview

    show(preview(plan, resources, on_cluster=scheduler is not None), fmt)


def _page(sweep: Sweep, *, quick: bool) -> str:
    from milrun.workflows.map_distances import FOR_A_PAGE, map_distances

    return sweep_page(sweep, distances_for=partial(map_distances, Workspace(), FOR_A_PAGE), quick=quick)


def _without(findings: Collection[Finding], sweep: Sweep) -> Sweep:
    def others(found: list[Finding]) -> list[Finding]:
        return [finding for finding in found if finding not in findings]

    about = {name: replace(notes, findings=others(notes.findings)) for name, notes in sweep.about.items()}
    return replace(sweep, findings=others(sweep.findings), about=about)
