"""Where files go, and writing them so that a crash leaves either the whole file or none."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from milrun.core.errors import UserError


@dataclass(frozen=True)
class Workspace:
    """The folder that a command works in."""

    root: Path = field(default_factory=Path)

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def configs(self) -> Path:
        return self.root / "configs"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def cache(self) -> Path:
        return Path(os.environ.get("MILRUN_CACHE") or self.root / ".milrun-cache")


def shipped(relative: str) -> Path:
    """A file that comes with milrun, by its path in the repository: inside a wheel, or beside a clone."""
    package = Path(__file__).parents[1]
    return (package / "shipped" if (package / "shipped").is_dir() else package.parent) / relative


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """A temporary path that becomes `target` if the block succeeds, and vanishes if it fails."""
    # Not mkstemp: its mode 0600 would lock teammates out of a shared folder.
    partial = target.with_name(f".{target.name[:80]}.{uuid.uuid4().hex[:12]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write {target}: {error.strerror or error}. Mend that and run the command again."
        ) from error


def write_atomically(target: Path, content: str | bytes) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
