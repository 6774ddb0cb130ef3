"""Checks on a command's output files, which are made before any long work."""

import os
from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import source_files
from milrun.data.spec import DataSpec


def refuse_overwriting(out: Path | None, *inputs: DataSpec, flag: str = "--out") -> None:
    if out is None or not out.exists():
        return
    files = (file for spec in inputs for file in source_files(spec, Workspace()))
    if any(file.exists() and out.samefile(file) for file in files):
        raise UserError(f"{flag} {out} would overwrite the data that is being read. Choose another name.")


def require_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"Cannot write {path}: {folder} is not a folder that you may write to.")
