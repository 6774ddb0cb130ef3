"""The name that a sweep is stored under. No sweep replaces another, and each is found by its config."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.progress import note
from milrun.core.workspace import Workspace
from milrun.store.envelope import DamagedResult, set_aside
from milrun.store.results import Manifest, manifest_path, read_manifest, sweep_names, write_manifest


def claim_name(workspace: Workspace, new: Manifest, *, chosen: bool) -> str:
    """The name to store `new` under, with any other sweep moved out of its way.

    A name that was `chosen` goes to the newcomer, and the sweep that had it is kept under another. One that
    is only a file's stem stays with the config that had it first, for as long as that config exists.
    """
    holder = _intact_manifest(workspace, new.name)
    if holder is None or _same_config(workspace, holder, new.source):
        return new.name
    if not chosen and (workspace.root / holder.source).is_file():
        name = _name_for(workspace, new.source, (f"{new.name}-{number}" for number in count(2)))
        note(f"'{new.name}' is the sweep of {holder.source}, so this one is stored as '{name}'.")
        return name
    if _keys(holder) == _keys(new):
        return new.name
    others = (f"{new.name}-earlier" if n == 1 else f"{new.name}-earlier-{n}" for n in count(1))
    name = _name_for(workspace, holder.source, others)
    write_manifest(workspace, replace(holder, name=name))
    with suppress(FileNotFoundError):
        page_path(workspace, new.name).replace(page_path(workspace, name))
    note(f"'{new.name}' was the sweep of {holder.source}, which is kept as '{name}'.")
    return new.name


def stored_name(workspace: Workspace, name: str) -> str:
    """From a sweep's name, or the path of the config that it ran."""
    if name in sweep_names(workspace) or Path(name).suffix.lower() not in (".yaml", ".yml"):
        return name
    manifests = list(stored_manifests(workspace))
    own = [manifest for manifest in manifests if _same_config(workspace, manifest, name)]
    if own:
        return max(own, key=lambda manifest: _recency(workspace, manifest)).name
    path = workspace.root / name
    namesake = next((manifest for manifest in manifests if manifest.name == path.stem), None)
    if namesake and path.is_file() and path.read_text("utf-8", "replace") != namesake.config:
        raise UserError(
            f"{name} has not been run here: '{namesake.name}' is the sweep of {namesake.source}. "
            f"Run `milrun sweep {name}`."
        )
    return path.stem


def stored_manifests(workspace: Workspace) -> Iterator[Manifest]:
    """Those that can be read. A sweep that cannot says so when it is asked for."""
    for name in sweep_names(workspace):
        with suppress(UserError):
            if manifest := read_manifest(workspace, name):
                yield replace(manifest, name=name)


def page_path(workspace: Workspace, name: str) -> Path:
    return workspace.results / "pages" / f"{name}.html"


def _recency(workspace: Workspace, manifest: Manifest) -> tuple[bool, int]:
    """A sweep that was moved aside is written at that time, though it ran before."""
    return "-earlier" not in manifest.name, manifest_path(workspace, manifest.name).stat().st_mtime_ns


def _name_for(workspace: Workspace, source: str, names: Iterator[str]) -> str:
    """The first that is free, or is this config's already."""
    for name in names:
        holder = _intact_manifest(workspace, name)
        if holder is None or _same_config(workspace, holder, source):
            break
    return name


def _intact_manifest(workspace: Workspace, name: str) -> Manifest | None:
    try:
        return read_manifest(workspace, name)
    except DamagedResult as damaged:
        note(set_aside(damaged))
        return None


def _same_config(workspace: Workspace, manifest: Manifest, source: str) -> bool:
    return (workspace.root / manifest.source).resolve() == (workspace.root / source).resolve()


def _keys(manifest: Manifest) -> set[str]:
    return {listing.key for listing in manifest.runs}
