"""A sweep as reports see it: its finished runs, and findings on those that are absent or stale."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, warned
from milrun.core.shell import shell_word
from milrun.core.workspace import Workspace, shipped
from milrun.store.envelope import DamagedResult
from milrun.store.inputs import changes_since
from milrun.store.manifests import ListedRun, Manifest, read_manifest, sweep_names
from milrun.store.records import DataNotes, Run, Sweep
from milrun.store.runs import read_run

MOST_DECIDED_BY_ORDER = 0.05  # Of a run's predictions, before it is warned of.


class MissingSweep(UserError):
    pass


def read_sweep(workspace: Workspace, name: str) -> Sweep:
    """Read a stored sweep, checking every run and whether its input files have changed since."""
    source = name
    try:
        manifest = read_manifest(workspace, name)
        if manifest is None:
            raise _missing(workspace, name)
        source = manifest.source
        runs = {key: run for key in manifest.keys if (run := read_run(workspace, key))}
    except DamagedResult as damaged:
        raise UserError(f"{damaged} {_rerun(source)} That sets the file aside and makes it again.") from None
    sweep = sweep_of(manifest, runs)
    if not runs:
        failure = sweep.warnings[:1] if manifest.failures else []
        raise MissingSweep(" ".join([f"The sweep '{name}' has no finished runs.", *failure, _rerun(source)]))
    return replace(sweep, findings=[*_stale_inputs(manifest, workspace), *sweep.findings])


def sweep_of(manifest: Manifest, finished: Mapping[str, Run]) -> Sweep:
    """Put a sweep together from its manifest and its finished runs, by key."""
    runs = [_as_listed(finished[listed.key], listed) for listed in manifest.runs if listed.key in finished]
    absent = [listed for listed in manifest.runs if listed.key not in finished]
    failed = [(run.title, manifest.failures[run.key]) for run in absent if run.key in manifest.failures]
    findings = [warned("failed-runs", line) for line in failure_lines(failed)]
    if unfinished := len(absent) - len(failed):
        text = (
            f"{unfinished} of this sweep's {len(manifest.runs)} runs are missing. {_rerun(manifest.source)}"
        )
        findings.append(warned("missing-runs", text))
    findings += [*_decided_by_order(runs), *manifest.findings]
    about = {listed.data_name: _notes_on(listed, manifest) for listed in manifest.runs}
    return Sweep(manifest.name, manifest.config, runs, findings, about, manifest.by_target)


def failure_lines(failures: list[tuple[str, str]]) -> list[str]:
    """From (title, reason) pairs, a line for each reason: one cause often fails a whole grid."""
    titles: dict[str, list[str]] = {}
    for title, reason in failures:
        titles.setdefault(reason, []).append(title)
    return [
        f"Failed: {first}{f' and {len(others)} more' if others else ''}: {reason}"
        for reason, (first, *others) in titles.items()
    ]


def _as_listed(run: Run, listed: ListedRun) -> Run:
    return replace(
        run,
        data=replace(run.data, name=listed.data_name, spec=listed.data_spec),
        tuned=run.tuned and len(run.settings) > 1,  # Format 1 said so even with nothing to choose.
    )


def _notes_on(listed: ListedRun, manifest: Manifest) -> DataNotes:
    """Find a run's notes. Formats 1 and 2 lack the columns' names, so those that the user gave stand in."""
    notes = manifest.about.get(listed.data_name, DataNotes())
    if notes.source:
        return notes
    given = {role: name for role, name in listed.data_spec.items() if isinstance(name, str)}
    return replace(
        notes,
        source=listed.data_name,
        target_name=given.get("time") or given.get("label", ""),
        group_column=given.get("group", ""),
        pool_column=given.get("pool", ""),
    )


def _stale_inputs(manifest: Manifest, workspace: Workspace) -> list[Finding]:
    changed, gone = changes_since(manifest.inputs, manifest.stamps, workspace)
    texts = []
    if changed:
        files = _files(changed, "has", "have")
        texts.append(
            f"{files} changed since this sweep ran, so these results are stale. {_rerun(manifest.source)}"
        )
    # The config's text is stored, so its file is not missed.
    if gone := [file for file in gone if manifest.source not in (file, Path(file).stem)]:
        texts.append(f"{_files(gone, 'is', 'are')} gone, so these results may be stale.")
    return [warned("stale", text) for text in texts]


def _decided_by_order(runs: list[Run]) -> list[Finding]:
    """For each model and data set, warn of the run whose predictions depend most on the bags' order."""
    worst: dict[str, tuple[float, int, int]] = {}
    for run in runs:
        decided, total = sum(f.decided_by_order for f in run.folds), sum(len(f.bags) for f in run.folds)
        if decided > MOST_DECIDED_BY_ORDER * total:
            title, tally = f"{run.model} on {run.data.name}", (decided / total, decided, total)
            worst[title] = max(worst.get(title, tally), tally)
    return [
        warned(
            "tied-neighbours",
            f"{title}: the order of the bags in the file decided {decided:,} of {total:,} predictions, "
            "because neighbours tie. Set `share_ties: true` under params.",
        )
        for title, (_, decided, total) in worst.items()
    ]


def _rerun(source: str) -> str:
    return f"Run `milrun sweep {shell_word(source)}`." if source else "Run what made the sweep again."


def _files(files: list[str], one: str, several: str) -> str:
    return f"{files[0]} {one}" if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more {several}"


def _missing(workspace: Workspace, name: str) -> MissingSweep:
    known = sweep_names(workspace)
    if shipped(f"configs/{name}.yaml").exists() or (workspace.configs / f"{name}.yaml").exists():
        return MissingSweep(f"The sweep '{name}' has not been run here. {_rerun(name)}")
    hint = suggest(name, known) if known else "Run `milrun sweep CONFIG` or `milrun compare DATA` first."
    return MissingSweep(f"No sweep called '{name}' is stored in {workspace.results}. {hint}")
