"""Runs under results/runs, each written once."""

from pathlib import Path
from typing import Any

from milrun.core.subset_counts import GroupCount
from milrun.core.validation import Validation
from milrun.core.workspace import Workspace
from milrun.store.envelope import DamagedResult, seal, stored_format, unseal
from milrun.store.records import DataInfo, FoldResult, InstanceScores, LockedModel, Run, Setting

_FOLD_PARTS = {"group_counts": GroupCount, "instances": InstanceScores}


def _run_path(workspace: Workspace, key: str) -> Path:
    return workspace.results / "runs" / f"{key}.json"


def has_run(workspace: Workspace, key: str) -> bool:
    """Whether the run's file is there, whole or not."""
    return _run_path(workspace, key).exists()


def is_of_format_1(workspace: Workspace, key: str) -> bool:
    """Whether the run is stored, and was by a release that wrote format 1."""
    return has_run(workspace, key) and stored_format(_run_path(workspace, key)) == 1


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
        "locked": run.locked and vars(run.locked),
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
        "locked": LockedModel(**run["locked"]) if run.get("locked") else None,
    }
    return Run(**run | parts)
