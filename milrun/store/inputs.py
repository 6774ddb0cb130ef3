"""The files that a sweep read, and whether they still hold what they did. No file is hashed twice."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from milrun.core.progress import note, progress
from milrun.core.stamps import Stamp
from milrun.core.workspace import Workspace

_WORTH_CACHING_BYTES = 100_000
_CHANGED_WHILE_READ = "changed"  # In place of a digest, so that no content ever matches.


class WatchedFiles:
    """Files are stamped before they are read and hashed afterwards, so a change in between is noticed."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._settled: set[Path] = set()
        self._folders: dict[str, str] = {}

    def watch(self, files: Iterable[Path]) -> None:
        for file in files:
            with suppress(OSError):  # The reader says what is wrong with it.
                if self._stamps.setdefault(file, Stamp.of(file)).settled:
                    self._settled.add(file)

    def watch_folders(self, folders: Iterable[Path]) -> None:
        """Note which bags the folders hold, so that one that is added later is a change too."""
        for folder in folders:
            self._folders.setdefault(f"{folder.as_posix()}/", _digest_of_names(folder))

    def record(
        self, files: Iterable[Path], workspace: Workspace, cores: int
    ) -> tuple[dict[str, str], dict[str, list[int]]]:
        """The digests of these watched files, and the stamps that can stand in for them."""
        from milrun.core.threads import run_tasks

        watched = [file for file in dict.fromkeys(files) if file in self._stamps]
        with progress(len(watched), "Hashing", "file") as advance:

            def digest(file: Path) -> str:
                advance(1)
                with suppress(OSError):
                    found = _digest(file, workspace)
                    if Stamp.of(file) == self._stamps[file]:
                        return found
                note(f"Warning: {file} changed while it was being read. Run the command again.")
                return _CHANGED_WHILE_READ

            digests = dict(zip(watched, run_tasks(digest, watched, cores), strict=True))
        trusted = [file for file in watched if file in self._settled and digests[file] != _CHANGED_WHILE_READ]
        return (
            {file.as_posix(): digest for file, digest in digests.items()} | self._folders,
            {file.as_posix(): list(self._stamps[file]) for file in trusted},
        )


def changes_since(
    digests: Mapping[str, str], stamps: Mapping[str, Sequence[int]], workspace: Workspace
) -> tuple[list[str], list[str]]:
    """The files whose content has changed, and those that are gone. Format 1 kept no stamps."""
    changed, gone = [], []
    for name, digest in digests.items():
        file = workspace.root / name
        if name.endswith("/"):
            with suppress(OSError):  # If the folder is gone, so are its files.
                changed += [name] if _digest_of_names(file) != digest else []
            continue
        try:
            if list(Stamp.of(file)) != stamps.get(name) and _digest(file, workspace) != digest:
                changed.append(name)
        except OSError:
            gone.append(name)
    return changed, gone


def _digest(file: Path, workspace: Workspace) -> str:
    stamp = Stamp.of(file)
    if stamp.size < _WORTH_CACHING_BYTES or not stamp.settled:
        return _hashed(file).hex()
    import numpy as np

    from milrun.core.cache import Cache, cache_key

    cache, key = Cache(workspace.cache, quiet=True), cache_key("file", file.absolute(), stamp)
    if (known := cache.get(key)) is None:
        cache.put(key, known := np.frombuffer(_hashed(file), np.uint8))
    return known.tobytes().hex()


def _digest_of_names(folder: Path) -> str:
    from milrun.data.read.folders import bag_entries

    return hashlib.sha256(os.fsencode("/".join(bag_entries(folder)))).hexdigest()


def _hashed(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
