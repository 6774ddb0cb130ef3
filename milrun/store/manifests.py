"""Under results/sweeps, each sweep's manifest: its runs, its input files and what is known of its data."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.findings import Finding
from milrun.core.workspace import Workspace
from milrun.store.envelope import DamagedResult, seal, unseal
from milrun.store.records import DataNotes


@dataclass(frozen=True)
class ListedRun:
    """A run's place in a sweep. Sweeps share runs, and each may know the data by another name and path."""

    key: str
    title: str
    data_name: str
    data_spec: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    name: str
    source: str  # What `milrun sweep` takes to run it again; "" if no config can.
    config: str
    inputs: dict[str, str]  # The user's files that went in, with their digests.
    runs: list[ListedRun]
    failures: dict[str, str] = field(default_factory=dict)  # Why the run with each key is absent.
    about: dict[str, DataNotes] = field(default_factory=dict)  # By data set name.
    # While the stamp of one of the `inputs` holds, so does its digest.
    stamps: dict[str, list[int]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # On the whole sweep, from planning it.
    by_target: bool = False

    @property
    def keys(self) -> set[str]:
        return {listed.key for listed in self.runs}


def checked_name(name: str) -> str:
    """Refuse a name that is no plain file's."""
    if not re.fullmatch(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*', name) or len(name.encode()) > 200:
        raise UserError(f"'{name[:60]}' cannot name a sweep: use a short, plain file name, such as my-sweep.")
    return name


def manifest_path(workspace: Workspace, name: str) -> Path:
    return workspace.results / "sweeps" / f"{checked_name(name)}.json"


def write_manifest(workspace: Workspace, manifest: Manifest) -> None:
    parts = {
        "runs": [vars(listed) for listed in manifest.runs],
        "about": {data: _as_json(notes) for data, notes in manifest.about.items()},
    }
    seal(manifest_path(workspace, manifest.name), _as_json(manifest) | parts)


def read_manifest(workspace: Workspace, name: str) -> Manifest | None:
    path = manifest_path(workspace, name)
    if not path.exists():
        return None
    content = unseal(path)
    if "runs" not in content:
        raise DamagedResult(path, "it is not a sweep's list of runs")
    about = content.get("about", {})
    parts: dict[str, Any] = {
        "name": name,  # The file may have been renamed.
        "runs": [ListedRun(**listed) for listed in content["runs"]],
        "about": {data: DataNotes(**_with_findings(notes)) for data, notes in about.items()},
    }
    return Manifest(**_with_findings(content) | parts)


def sweep_names(workspace: Workspace) -> list[str]:
    return sorted(path.stem for path in (workspace.results / "sweeps").glob("[!.]*.json"))


def _as_json(record: Manifest | DataNotes) -> dict[str, Any]:
    return vars(record) | {"findings": [finding.to_json() for finding in record.findings]}


def _with_findings(content: dict[str, Any]) -> dict[str, Any]:
    return content | {"findings": [Finding.from_json(finding) for finding in content.get("findings", [])]}
