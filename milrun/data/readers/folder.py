"""A folder with one file per bag, and a table of their labels."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.progress import progress
from milrun.data.formats import READERS, ending, read_table, stem
from milrun.data.limits import check_shape
from milrun.data.spec import option
from milrun.data.tables.columns import name_key
from milrun.data.tables.instances import Feature, InstanceTable, Request, listed
from milrun.data.tables.label_table import join_labels

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
_BAG_FILES = (".npy", ".npz", ".h5", ".hdf5", *_TABLES)


def read_folder(folder: Path, request: Request) -> InstanceTable:
    paths, label_table = folder_files(folder, request)
    files: dict[str, Path] = {}
    for path in paths:
        if (other := files.setdefault(stem(path), path)) != path:
            raise request.error(f"{other.name} and {path.name} are both bag '{stem(path)}'. Remove one.")
    if label_table is None and "label" not in request.optional:
        raise request.error(
            f"a folder of bags needs a table of their labels: give it with {option('labels', 'FILE')}, "
            "or save it there as labels.csv. It has a row per file, with the columns bag and label."
        )
    cells = {"bag": list(files)}
    if label_table is not None:
        paths, cells = join_labels(files, label_table, request)
    tables = _read_bags(paths, request)
    sizes = [len(table.values) for table in tables]
    owners, rows = np.repeat(np.arange(len(tables)), sizes), np.concatenate([table.rows for table in tables])
    return InstanceTable(
        f"folder of {listed(dict.fromkeys(map(ending, paths)))} files",
        np.concatenate([table.values for table in tables]),
        _merged_features(tables),
        rows,
        {role: np.array(texts, dtype=object)[owners].tolist() for role, texts in cells.items()},
        locate=lambda instance: f"{paths[owners[instance]].name}, row {rows[instance]}",
    )


def folder_files(folder: Path, request: Request) -> tuple[list[Path], Path | None]:
    """The bags' files, with 2 before 10, and the label table."""
    # Names that start with ~$ are Excel's locks.
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    visible.sort(key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name), path.name))
    tables = [path for path in visible if stem(path).lower() == "labels" and ending(path) in _TABLES]
    label_table = Path(request.spec.label_tables[0]) if request.spec.labels else next(iter(tables), None)
    others = [
        p for p in visible if p not in tables and not (label_table and p.resolve() == label_table.resolve())
    ]
    files = [path for path in others if ending(path) in _BAG_FILES and not path.is_dir()]
    if not files:
        hint = "Give one file's path." if any(ending(path) in READERS for path in visible) else ""
        raise request.error(f"the folder has no file per bag ({', '.join(_BAG_FILES)}). {hint}".strip())
    if len(files) < len(others):
        skipped = sorted(set(others) - set(files))
        request.note(f"Not read as bags: {listed(path.name for path in skipped)}.")
    return files, label_table


def _read_bags(paths: list[Path], request: Request) -> list[InstanceTable]:
    spec = replace(request.spec, bag=None, label=None, group=None, labels=None, sheet=None)
    one_bag = replace(request, spec=spec, like=None, optional=request.optional | {"label"})
    tables: list[InstanceTable] = []
    instances = 0
    with progress(len(paths), "Reading", "bag") as advance:
        for path in paths:
            reading = replace(one_bag, source=str(Path(request.source, path.name)))
            table = read_table(path, reading)
            if len(set(table.texts.get("bag", ()))) > 1:
                raise reading.error("it holds several bags. In a folder, each file is one bag.")
            if "label" in table.texts:
                request.note("Labels within the bags' files are not used.")
            if tables:
                _align(table, tables[0], paths[0].name, reading)
            instances += len(table.values)
            check_shape(instances, len(table.features), request)
            tables.append(table)
            advance(1)
    return tables


def _align(table: InstanceTable, first: InstanceTable, first_name: str, request: Request) -> None:
    own, wanted = ([name_key(feature.name) for feature in t.features] for t in (table, first))
    if own == wanted:
        return
    if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        differing = sorted(set(own) ^ set(wanted) - {""})
        raise request.error(
            f"it has {len(own)} columns and {first_name} has {len(wanted)}"
            f"{f'; only one of them has {listed(filter(None, differing))}' if differing else ''}. "
            "Give every bag the same features."
        )
    positions = {name: k for k, name in enumerate(own)}
    order = [positions[name] for name in wanted]
    table.values, table.features = table.values[:, order], [table.features[k] for k in order]


def _merged_features(tables: list[InstanceTable]) -> list[Feature]:
    merged, before = list(tables[0].features), 0
    for table in tables:
        for k, feature in enumerate(table.features):
            if feature.first_text and not merged[k].first_text:
                merged[k] = replace(
                    merged[k], first_text=(before + feature.first_text[0], feature.first_text[1])
                )
        before += len(table.values)
    return merged
