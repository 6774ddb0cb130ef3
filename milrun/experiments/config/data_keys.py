"""A config's keys `dataset` and `cv`, read and written. Their paths start from the config's own folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.spec import OPTIONS, Column, DataSpec, spec_from_json
from milrun.evaluation.splitting import CrossValidation
from milrun.experiments.config.keys import CV_KEYS
from milrun.experiments.config.yaml_nodes import YamlNode
from milrun.experiments.options import DRAWN_BY_DEFAULT, STUDY_OPTIONS

# `impute` stands for `keep_empty`.
_DATASET_KEYS = ("path", *(name for name in OPTIONS if name != "keep_empty"))


def read_dataset_key(node: YamlNode, inherited: Mapping[str, Any]) -> DataSpec:
    """Read a data set's name, or its mapping. `inherited` has the options that it need not repeat."""
    keys = node.mapping(_DATASET_KEYS, required=["path"]) if node.is_mapping else {"path": node}
    path = locate_data(keys.pop("path").text(), node.file.parent)
    return spec_from_json({**inherited, **read_options(keys), "path": path})


def read_options(keys: Mapping[str, YamlNode]) -> dict[str, Any]:
    """Read the values of some reading options. An empty one is not given."""
    return {name: _option(name, node) for name, node in keys.items() if node.raw.value and not node.is_empty}


def read_cv_key(node: YamlNode, data: DataSpec) -> CrossValidation:
    if not node.is_mapping:
        if node.text().lower() not in ("leave-one-out", "loo"):
            raise node.error(
                f"'{node.text()}' is not known. Write leave-one-out, or {{folds: 10, repeats: 1}}."
            )
        return CrossValidation()
    keys = node.mapping(CV_KEYS)
    if len(keys) > 1 and (fixed := [name for name in keys if name not in DRAWN_BY_DEFAULT]):
        raise node.error(f"`{fixed[0]}` fixes the splits, so it stands alone.")
    if "file" in keys:
        return CrossValidation(file=locate(keys["file"].text(), node.file.parent))
    if "test" in keys:
        return CrossValidation(test=read_dataset_key(keys["test"], vars(data)))
    if "test_where" in keys:
        return CrossValidation(test_where=tuple(item.text() for item in keys["test_where"].axis()))
    if "folds_by" in keys:
        return CrossValidation(folds_by=keys["folds_by"].text())
    given: dict[str, Any] = {name: read_study_option(name, value) for name, value in keys.items()}
    return CrossValidation(given.pop("folds", DRAWN_BY_DEFAULT["folds"]), **given)


def read_study_option(name: str, node: YamlNode) -> int:
    value = node.typed(int)
    with node.blamed():
        return STUDY_OPTIONS[name].check(value)


def dataset_key(spec: DataSpec, folder: Path) -> Any:
    """The value that `read_dataset_key` turns back into this spec, in a config in this folder."""
    keys = {"path": _relative_data(spec.path, folder)} | spec.without(["keep_empty"]).given
    if tables := [_relative(table, folder) for table in spec.label_tables]:
        keys["labels"] = tables if len(tables) > 1 else tables[0]
    return keys if len(keys) > 1 else keys["path"]


def cv_key(cv: CrossValidation, folder: Path) -> Any:
    """The value that `read_cv_key` turns back into these splits, in a config in this folder."""
    if cv.file is not None:
        return {"file": _relative(cv.file, folder)}
    if isinstance(cv.test, DataSpec):
        return {"test": _relative_data(cv.test.path, folder)}  # It is read as the data set is.
    if cv.test_where:
        return {"test_where": cv.test_where}
    if cv.folds_by is not None:
        return {"folds_by": cv.folds_by}
    return (
        "leave-one-out" if cv.folds is None else {"folds": cv.folds, "repeats": cv.repeats, "seed": cv.seed}
    )


def locate_data(name: str, folder: Path) -> str:
    return name if name in CATALOGUE else locate(name, folder)


def locate(name: str, folder: Path) -> str:
    """See a path in `folder` from the current folder: relative if inside it, so that the folder can move."""
    path = Path(os.path.abspath(folder / os.path.expanduser(name)))  # noqa: PTH100, PTH111 - keeps links
    located = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
    return f"./{located}" if located in CATALOGUE else located


def _option(name: str, node: YamlNode) -> Any:
    kind = OPTIONS[name].type
    if name == "labels":
        return [locate(item.text(), node.file.parent) for item in node.axis()]
    if kind == tuple[Column, ...]:
        return [_column(item) for item in node.axis()]
    if kind == tuple[str, ...]:
        return [item.text() for item in node.axis()]
    if kind == Column | None:
        return _column(node)
    return node.text() if kind == str | None else node.typed(kind)


def _column(node: YamlNode) -> Column:
    """An unquoted whole number is a position."""
    return node.value() if type(node.value()) is int else node.text()


def _relative_data(path: str, folder: Path) -> str:
    return path if path in CATALOGUE else _relative(path, folder)


def _relative(path: str, folder: Path) -> str:
    if Path(path).is_absolute():
        return path
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return f"./{relative}" if relative in CATALOGUE else relative
