"""Finding out before long work that its result could not be written."""

import os
from pathlib import Path

from milrun.core.errors import UserError


def require_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"Cannot write {path}: {folder} is not a folder that you may write to.")
