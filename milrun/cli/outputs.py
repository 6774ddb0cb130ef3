"""Guarding the user's data from --out."""

from pathlib import Path

from milrun.core.errors import UserError
from milrun.core.workspace import Workspace
from milrun.data.loading import source_files
from milrun.data.spec import DataSpec


def refuse_overwriting(out: Path | None, *inputs: DataSpec, flag: str = "--out") -> None:
    if out is None or not out.exists():
        return
    if any(
        file.exists() and out.samefile(file) for spec in inputs for file in source_files(spec, Workspace())
    ):
        raise UserError(f"{flag} {out} would overwrite the data that is being read. Choose another name.")
