"""Runs under results/runs, each written once, and under results/sweeps a list of each sweep's runs."""

import hashlib
import re
import shlex
import uuid
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError, suggest
from milrun.core.subset_counts import GroupCount
from milrun.core.validation import Validation
from milrun.core.workspace import Workspace, shipped
from milrun.store.envelope import DamagedResult, seal, unseal
from milrun.store.records import DataInfo, DataNotes, FoldResult, InstanceScores, Run, Setting, Sweep

_FOLD_PARTS = {"group_counts": GroupCount, "instances": InstanceScores}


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


def checked_name(name: str) -> str:
    if not re.fullmatch(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*', name) or len(name.encode()) > 200:
        raise UserError(f"'{name[:60]}' cannot name a sweep: use a short, plain file name, such as my-sweep.")
    return name


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _run_path(workspace: Workspace, key: str) -> Path:
    return workspace.results / "runs" / f"{key}.json"


def _manifest_path(workspace: Workspace, name: str) -> Path:
    return workspace.results / "sweeps" / f"{checked_name(name)}.json"


def fold_to_json(fold: FoldResult) -> dict[str, Any]:
    return vars(fold) | {name: [vars(part) for part in getattr(fold, name)] for name in _FOLD_PARTS}


def fold_from_json(fold: dict[str, Any]) -> FoldResult:
    fields: dict[str, Any] = fold | {
        name: [kind(**part) for part in fold.get(name, [])] for name, kind in _FOLD_PARTS.items()
    }
    return FoldResult(**fields)


def write_run(workspace: Workspace, run: Run) -> None:
    parts = {
        "data": vars(run.data),
        "settings": [vars(setting) for setting in run.settings],
        "validation": vars(run.validation),
        "folds": [fold_to_json(fold) for fold in run.folds],
    }
    seal(_run_path(workspace, run.key), vars(run) | parts)


def read_run(workspace: Workspace, key: str) -> Run | None:
    path = _run_path(workspace, key)
    if not path.exists():
        return None
    run = unseal(path)
    if run.get("key") != key:
        raise DamagedResult(path, "it holds another run")
    parts: dict[str, Any] = {
        "data": DataInfo(**run["data"]),
        "settings": [Setting(**setting) for setting in run["settings"]],
        "validation": Validation(**run["validation"]),
        "folds": [fold_from_json(fold) for fold in run["folds"]],
    }
    return Run(**run | parts)


def set_aside(damaged: DamagedResult) -> str:
    """Keep a damaged file under another name, and say so."""
    kept = damaged.path.with_name(f"{damaged.path.name}.{uuid.uuid4().hex[:6]}.damaged")
    if damaged.path.exists():
        damaged.path.replace(kept)
    return f"{damaged} It is kept as {kept.name} and will be made again."


def write_manifest(workspace: Workspace, manifest: Manifest) -> None:
    seal(_manifest_path(workspace, manifest.name), asdict(manifest))


def read_manifest(workspace: Workspace, name: str) -> Manifest | None:
    path = _manifest_path(workspace, name)
    if not path.exists():
        return None
    manifest = unseal(path)
    if "runs" not in manifest:
        raise DamagedResult(path, "it is not a sweep's list of runs")
    listings = [Listing(**listing) for listing in manifest.pop("runs")]
    about = {data: DataNotes(**notes) for data, notes in manifest.pop("about", {}).items()}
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
        replace(run, data=replace(run.data, name=listing.data_name, spec=listing.data_spec))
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
    for file, digest in manifest.inputs.items():
        if (workspace.root / file).is_file() and digest_file(workspace.root / file) != digest:
            warnings.append(f"{file} has changed since this sweep ran, so these results are stale. {rerun}")
            break
    return Sweep(name, manifest.config, runs, warnings, manifest.about)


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
