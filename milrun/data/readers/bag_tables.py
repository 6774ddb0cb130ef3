"""Reading bags' files whole, into one table of instances. For tables, which have no header to go by."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milrun.core.errors import UserError
from milrun.data.formats import ending, read_cells, read_table
from milrun.data.limits import check_shape
from milrun.data.readers.array_files import OPENERS
from milrun.data.readers.array_roles import is_empty
from milrun.data.tables.annotations import coords_of
from milrun.data.tables.instances import Feature, InstanceTable, Request, as_texts, listed
from milrun.data.tables.names import is_id_name, name_key
from milrun.data.tables.roster import BAG_ROLES


def one_bag(request: Request, name: str) -> Request:
    """How one file of a cohort is read. The flags for whole bags are for the label table."""
    spec = request.spec.without(["bag", "labels", "sheet", *BAG_ROLES])
    return replace(request, spec=spec, source=name, like=None, optional=request.optional | {"label"})


def has_no_instance(path: Path, request: Request) -> bool:
    """For a file that could not be read."""
    try:
        if path.stat().st_size == 0:
            return True
        if ending(path) in OPENERS:
            with OPENERS[ending(path)](path, request) as arrays:
                return is_empty(arrays, request)
        return path.stat().st_size < 10**6 and not read_cells(path, request)[2]
    except (UserError, OSError):
        return False


def read_bag_table(path: Path, request: Request) -> InstanceTable:
    table = read_table(path, request)
    if len(set(table.texts.get("bag", ()))) > 1:
        raise request.error("it holds several bags. In a folder, each file is one bag.")
    if "label" in table.texts:
        request.note("Labels within the bags' files are not used.")
    truth = {role: texts for role, texts in table.texts.items() if role == "instance_label"}
    return replace(table, texts=truth, coords=coords_of(table, request))


def constant_columns(table: InstanceTable, request: Request) -> dict[str, str]:
    """Those of one bag's table that hold one value, such as the patient, and are no measurements."""
    spec = request.spec
    asked = {name_key(str(column)) for column in (spec.group, spec.pool) if column is not None}
    numeric = {
        feature.name: table.values[:, k]
        for k, feature in enumerate(table.features)
        if feature.name
        and not feature.first_text
        and (name_key(feature.name) in asked or is_id_name(feature.name))
    }
    columns = (numeric | table.others).items()
    return {name: as_texts(cells[:1])[0] for name, cells in columns if (cells == cells[0]).all()}


def joined_tables(tables: list[InstanceTable], names: list[str], request: Request) -> InstanceTable:
    check_shape(sum(len(table.values) for table in tables), len(tables[0].features), request)
    for table, name in zip(tables, names, strict=True):
        order = aligned(table.features, tables[0].features, names[0], replace(request, source=name))
        if order is not None:
            table.values, table.features = table.values[:, order], [table.features[k] for k in order]
    owners = np.repeat(np.arange(len(tables)), [len(table.values) for table in tables])
    rows = np.concatenate([table.rows for table in tables])
    texts = {"bag": np.array(names, dtype=object)[owners].tolist()}
    if any(table.texts for table in tables):
        each = (table.texts.get("instance_label", [""] * len(table.values)) for table in tables)
        texts["instance_label"] = [text for own in each for text in own]
    coords = [table.coords for table in tables if table.coords is not None]
    note_missing_coords(
        [name for name, t in zip(names, tables, strict=True) if t.coords is None], len(names), request
    )
    return InstanceTable(
        "",
        np.concatenate([table.values for table in tables]),
        _merged_features(tables),
        rows,
        texts,
        locate=lambda instance: f"{Path(names[owners[instance]]).name}, row {rows[instance]}",
        coords=np.concatenate(coords) if len(coords) == len(tables) else None,
    )


def note_missing_coords(lacking: list[str], n_files: int, request: Request) -> None:
    if 0 < len(lacking) < n_files:
        request.caution(f"Positions are not used, as these files have none: {listed(lacking)}.")


def aligned(
    features: Sequence[Feature], first: Sequence[Feature], first_name: str, request: Request
) -> list[int] | None:
    """Where the first file's features are among this one's, or None if they are in the same order."""
    if features == first:
        return None
    own, wanted = ([name_key(feature.name) for feature in some] for some in (features, first))
    if own == wanted:
        return None
    if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        differing = sorted((set(own) ^ set(wanted)) - {""})
        raise request.error(
            f"it has {len(own)} columns and {Path(first_name).name} has {len(wanted)}"
            f"{f'; only one of them has {listed(differing)}' if differing else ''}. "
            "Give every bag the same features."
        )
    positions = {name: k for k, name in enumerate(own)}
    return [positions[name] for name in wanted]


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
