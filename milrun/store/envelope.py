"""A stored file: JSON with a format version and a checksum around its content."""

import hashlib
import json
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from milrun.core.errors import UserError
from milrun.core.workspace import write_atomically
from milrun.store.migrations import FORMAT, migrated


class DamagedResult(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} is damaged: {reason}.")
        self.path = path


def digest_json(content: Any) -> str:
    """Digest the values and not the text, so that a change of line ends or indentation is no damage."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def seal(path: Path, content: dict[str, Any]) -> None:
    """Write the content with today's format version and its checksum."""
    envelope = {"format": FORMAT, "checksum": digest_json(content), "content": content}
    write_atomically(path, json.dumps(envelope, separators=(",", ":")) + "\n")


def unseal(path: Path) -> dict[str, Any]:
    """Read and check a stored file, and give its content in today's format."""
    try:
        envelope = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedResult(path, "it is cut short or is not JSON") from error
    version = envelope.get("format") if isinstance(envelope, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{path} has result format {version}, from a newer milrun; this one reads format {FORMAT}. "
            "Upgrade milrun to open it."
        )
    if type(version) is not int or version < 1:
        raise DamagedResult(path, "it has no known format version")
    if "content" not in envelope or envelope.get("checksum") != digest_json(envelope["content"]):
        raise DamagedResult(path, "its content does not match its checksum")
    return migrated(envelope["content"], version)


def stored_format(path: Path) -> int | None:
    """The format that a file was written in, or None if it is too damaged to say."""
    try:
        return json.loads(path.read_bytes())["format"]
    except (ValueError, RecursionError, KeyError, TypeError):
        return None


def set_aside(damaged: DamagedResult) -> str:
    """Keep a damaged file under another name, and say so."""
    kept = damaged.path.with_name(f"{damaged.path.name}.{uuid.uuid4().hex[:6]}.damaged")
    with suppress(FileNotFoundError):  # Another command may have set it aside just now.
        damaged.path.replace(kept)
    return f"{damaged} It is kept as {kept.name} and will be made again."
