"""The name that a sweep is stored under. No sweep replaces another, and each is found by its config.

Names change hands only under a lock, so commands can share a folder.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.core.shell import shell_word
from milrun.core.workspace import Workspace, write_atomically
from milrun.store.envelope import DamagedResult, set_aside
from milrun.store.manifests import (
    Manifest,
    checked_name,
    manifest_path,
    read_manifest,
    sweep_names,
    write_manifest,
)
from milrun.store.records import Sweep

# Windows takes these for devices, with any ending.
_DEVICES = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?", re.IGNORECASE)


def portable_name(name: str) -> str:
    """Refuse a new sweep's name unless it can name a file on every system."""
    if _DEVICES.fullmatch(checked_name(name)):
        raise UserError(f"'{name}' cannot name a sweep, as Windows reserves it. Choose another name.")
    return name


@contextmanager
def naming_lock(workspace: Workspace) -> Iterator[None]:
    """Keep other commands from taking or moving a name. The system frees the lock if this one is killed."""
    from filelock import FileLock

    with FileLock(workspace.results / "sweeps" / ".lock"):
        yield


def store_manifest(workspace: Workspace, new: Manifest, *, chosen: bool) -> Manifest:
    """Store a new sweep's manifest, and return it with the name that it got.

    A name that was `chosen` goes to the newcomer, and the sweep that had it is kept under another. One that
    milrun made up stays with the sweep that had it first, for as long as that sweep's config exists.
    """
    with naming_lock(workspace):
        write_manifest(workspace, named := replace(new, name=_claimed_name(workspace, new, chosen)))
    return named


def update_manifest(workspace: Workspace, manifest: Manifest) -> Manifest:
    """Store a finished sweep's failures, and return its manifest with the name that it has by now."""
    with naming_lock(workspace):
        if (name := _present_name(workspace, manifest.name, manifest.config, manifest.keys)) is None:
            return manifest
        manifest = replace(manifest, name=name)
        if manifest.failures:
            write_manifest(workspace, manifest)
    return manifest


def store_page(workspace: Workspace, sweep: Sweep, page: str) -> Path | None:
    """Write a sweep's page and return its path, unless a later run of its config has replaced the sweep."""
    with naming_lock(workspace):
        if (
            name := _present_name(workspace, sweep.name, sweep.config, {run.key for run in sweep.runs})
        ) is None:
            return None
        write_atomically(path := _page_path(workspace, name), page)
    return path


def stored_name(workspace: Workspace, name: str) -> str:
    """Find a sweep's name from that name, or from the path of the config that it ran."""
    if name in sweep_names(workspace) or Path(name).suffix.lower() not in (".yaml", ".yml"):
        return name
    manifests = list(stored_manifests(workspace))
    if of_config := [manifest for manifest in manifests if _same_config(workspace, manifest.source, name)]:
        return max(of_config, key=lambda manifest: _recency(workspace, manifest)).name
    path = workspace.root / name
    namesake = next((manifest for manifest in manifests if manifest.name == path.stem), None)
    if namesake and path.is_file() and path.read_text("utf-8", "replace") != namesake.config:
        raise UserError(
            f"{name} has not been run here: '{namesake.name}' is {_origin(namesake)}. "
            f"Run `milrun sweep {shell_word(name)}`."
        )
    return path.stem


def stored_manifests(workspace: Workspace) -> Iterator[Manifest]:
    """Yield those that can be read. A sweep that cannot says so when it is asked for."""
    for name in sweep_names(workspace):
        with suppress(UserError):
            if manifest := read_manifest(workspace, name):
                yield manifest


def _claimed_name(workspace: Workspace, new: Manifest, chosen: bool) -> str:
    holder = _intact_manifest(workspace, new.name)
    if holder is None or _same_sweep(workspace, holder, new):
        return new.name
    if not chosen and (not holder.source or (workspace.root / holder.source).is_file()):
        name = _first_free(workspace, new, (f"{new.name}-{number}" for number in count(2)))
        note(f"'{new.name}' is {_origin(holder)}, so this one is stored as '{name}'.")
        return name
    if holder.keys == new.keys:
        return new.name
    others = (f"{new.name}-earlier" if n == 1 else f"{new.name}-earlier-{n}" for n in count(1))
    name = _first_free(workspace, holder, others)
    write_manifest(workspace, replace(holder, name=name))
    with suppress(FileNotFoundError):
        _page_path(workspace, new.name).replace(_page_path(workspace, name))
    note(f"'{new.name}' was {_origin(holder)}, which is kept as '{name}'.")
    return new.name


def _present_name(workspace: Workspace, name: str, config: str, keys: set[str]) -> str | None:
    """Find the sweep with this config and these runs, which another may have moved to NAME-earlier."""
    moved = [other for other in sweep_names(workspace) if other.startswith(f"{name}-earlier")]
    for candidate in (name, *moved):
        with suppress(DamagedResult):
            holder = read_manifest(workspace, candidate)
            if holder and holder.config == config and keys <= holder.keys:
                return candidate
    return None


def _first_free(workspace: Workspace, manifest: Manifest, names: Iterator[str]) -> str:
    """The first name that no other sweep has."""
    for name in names:
        holder = _intact_manifest(workspace, name)
        if holder is None or _same_sweep(workspace, holder, manifest):
            break
    return name


def _intact_manifest(workspace: Workspace, name: str) -> Manifest | None:
    try:
        return read_manifest(workspace, name)
    except DamagedResult as damaged:
        note(set_aside(damaged))
        return None


def _same_sweep(workspace: Workspace, first: Manifest, second: Manifest) -> bool:
    """A sweep is known by its config's file, or if it has none, by its runs."""
    if first.source and second.source:
        return _same_config(workspace, first.source, second.source)
    return first.keys == second.keys


def _same_config(workspace: Workspace, first: str, second: str) -> bool:
    return (workspace.root / first).resolve() == (workspace.root / second).resolve()


def _origin(manifest: Manifest) -> str:
    return f"the sweep of {manifest.source}" if manifest.source else "another sweep"


def _page_path(workspace: Workspace, name: str) -> Path:
    return workspace.results / "pages" / f"{name}.html"


def _recency(workspace: Workspace, manifest: Manifest) -> tuple[bool, int]:
    """Order sweeps by when they ran. One that was moved aside ran earlier than its file's time says."""
    return "-earlier" not in manifest.name, manifest_path(workspace, manifest.name).stat().st_mtime_ns
