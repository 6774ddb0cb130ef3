"""Under results/sweeps, a list of each sweep's runs; and a sweep as reports read it."""

import re
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding, warned
from milrun.core.workspace import Workspace, shipped
from milrun.store.envelope import DamagedResult, seal, unseal
from milrun.store.inputs import changes_since
from milrun.store.records import DataNotes, Run, Sweep
from milrun.store.runs import read_run

MOST_DECIDED_BY_ORDER = 0.05  # Of a run's predictions, before it is warned of.


class MissingSweep(UserError):
    pass


@dataclass(frozen=True)
class Listing:
    """A run's place in a sweep. Sweeps share runs, and each may know the data by another name and path."""

    key: str
    title: str
    data_name: str
    data_spec: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    name: str
    source: str  # What `milrun sweep` takes to run it again.
    config: str
    inputs: dict[str, str]  # The user's files that went in, with their digests.
    runs: list[Listing]
    failures: dict[str, str] = field(default_factory=dict)  # Why the run with each key is absent.
    about: dict[str, DataNotes] = field(default_factory=dict)  # By data set name.
    stamps: dict[str, list[int]] = field(
        default_factory=dict
    )  # Of `inputs`: while one holds, so does its digest.


def checked_name(name: str) -> str:
    if not re.fullmatch(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*', name) or len(name.encode()) > 200:
        raise UserError(f"'{name[:60]}' cannot name a sweep: use a short, plain file name, such as my-sweep.")
    return name


def manifest_path(workspace: Workspace, name: str) -> Path:
    return workspace.results / "sweeps" / f"{checked_name(name)}.json"


def write_manifest(workspace: Workspace, manifest: Manifest) -> None:
    seal(manifest_path(workspace, manifest.name), asdict(manifest))


def read_manifest(workspace: Workspace, name: str) -> Manifest | None:
    path = manifest_path(workspace, name)
    if not path.exists():
        return None
    manifest = unseal(path)
    if "runs" not in manifest:
        raise DamagedResult(path, "it is not a sweep's list of runs")
    listings = [Listing(**listing) for listing in manifest.pop("runs")]
    about = {
        data: DataNotes(**notes | {"findings": list(map(Finding.from_json, notes["findings"]))})
        for data, notes in manifest.pop("about", {}).items()
    }
    return Manifest(runs=listings, about=about, **manifest)


def sweep_names(workspace: Workspace) -> list[str]:
    return sorted(path.stem for path in (workspace.results / "sweeps").glob("[!.]*.json"))


def read_sweep(workspace: Workspace, name: str) -> Sweep:
    source = name
    try:
        manifest = read_manifest(workspace, name)
        if manifest is None:
            raise _missing(workspace, name)
        source = shlex.quote(manifest.source)
        stored = [(listing, read_run(workspace, listing.key)) for listing in manifest.runs]
    except DamagedResult as damaged:
        raise UserError(f"{damaged} Run `milrun sweep {source}` to set it aside and make it again.") from None
    runs = [
        replace(
            run,
            data=replace(run.data, name=listing.data_name, spec=listing.data_spec),
            tuned=run.tuned and len(run.settings) > 1,  # Format 1 said so even with nothing to choose.
        )
        for listing, run in stored
        if run is not None
    ]
    absent = [listing for listing, run in stored if run is None]
    failed = [(a.title, manifest.failures[a.key]) for a in absent if a.key in manifest.failures]
    warnings = failure_lines(failed)
    rerun = f"Run `milrun sweep {source}`."
    if not runs:
        raise MissingSweep(" ".join([f"The sweep '{name}' has no finished runs.", *warnings[:1], rerun]))
    if unfinished := len(absent) - len(failed):
        warnings.append(f"{unfinished} of this sweep's {len(stored)} runs are missing. {rerun}")
    changed, gone = changes_since(manifest.inputs, manifest.stamps, workspace)
    if changed:
        files = _files(changed, "has", "have")
        warnings.append(f"{files} changed since this sweep ran, so these results are stale. {rerun}")
    # The config's text is stored, so its file is not missed.
    if gone := [file for file in gone if manifest.source not in (file, Path(file).stem)]:
        warnings.append(f"{_files(gone, 'is', 'are')} gone, so these results may be stale.")
    findings = [warned("stale", text) for text in warnings + _order_warnings(runs)]
    return Sweep(name, manifest.config, runs, findings, manifest.about)


def _order_warnings(runs: list[Run]) -> list[str]:
    """For each model and data set, the run whose predictions depend most on the order of the bags."""
    worst: dict[str, tuple[float, int, int]] = {}
    for run in runs:
        decided, total = sum(f.decided_by_order for f in run.folds), sum(len(f.bags) for f in run.folds)
        if decided > MOST_DECIDED_BY_ORDER * total:
            title, tally = f"{run.model} on {run.data.name}", (decided / total, decided, total)
            worst[title] = max(worst.get(title, tally), tally)
    return [
        f"{title}: the order of the bags in the file decided {decided:,} of {total:,} predictions, because "
        "neighbours tie. Set `share_ties: true` under params."
        for title, (_, decided, total) in worst.items()
    ]


def _files(files: list[str], one: str, several: str) -> str:
    return f"{files[0]} {one}" if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more {several}"


def failure_lines(failures: list[tuple[str, str]]) -> list[str]:
    """From (title, reason) pairs, a line for each reason: one cause often fails a whole grid."""
    titles: dict[str, list[str]] = {}
    for title, reason in failures:
        titles.setdefault(reason, []).append(title)
    return [
        f"Failed: {first}{f' and {len(others)} more' if others else ''}: {reason}"
        for reason, (first, *others) in titles.items()
    ]


def _missing(workspace: Workspace, name: str) -> MissingSweep:
    known = sweep_names(workspace)
    if shipped(f"configs/{name}.yaml").exists() or (workspace.configs / f"{name}.yaml").exists():
        return MissingSweep(f"The sweep '{name}' has not been run here. Run `milrun sweep {name}`.")
    hint = suggest(name, known) if known else "Run `milrun sweep CONFIG` or `milrun compare DATA` first."
    return MissingSweep(f"No sweep called '{name}' is stored in {workspace.results}. {hint}")
