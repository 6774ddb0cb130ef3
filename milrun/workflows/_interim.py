"""Stands in for `data.loading.as_dataset` until that exists."""

from dataclasses import replace
from typing import Any

from milrun.core.workspace import Workspace
from milrun.data.dataset import Dataset
from milrun.data.loading import read_dataset, read_like
from milrun.data.spec import spec_from_json


def as_dataset(
    data: Any, workspace: Any, cores: int, *, like: Any = None, may_lack_bags: bool = False, **options: Any
) -> Dataset:
    if isinstance(data, Dataset):
        return data
    how = {name: options.pop(name) for name in ("labelled", "trained_on", "saved") if name in options}
    spec, workspace = spec_from_json(options | {"path": str(data)}), workspace or Workspace()
    if like is None:
        return read_dataset(spec, workspace, cores, may_lack_bags=may_lack_bags)
    return replace(read_like(like, spec, workspace, cores, **how), schema=like)
