"""Which of a table's remaining columns become features, and whether their cells will do."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from milrun.core.arrays import Floats
from milrun.data.dataset import Dataset
from milrun.data.readers.numbers import is_number
from milrun.data.spec import option
from milrun.data.tables.columns import is_id_name, may_name_bags, name_key
from milrun.data.tables.instances import Feature, InstanceTable, Request, listed, quoted

_QUANTITY = re.compile(r"[^\w\s]?\s?[-+]?\d+([.,]\d+)*\s?([^\d\s_-]{0,8}|-)")


def choose_features(table: InstanceTable, request: Request) -> list[int]:
    """The positions in `table.values` of the features, in the training data's order if there is any."""
    if request.like is None:
        chosen = _measurements(table, request)
    else:
        chosen = _matching(table, request, request.like)
    if not chosen:
        raise request.error("no column of numbers is left to be a feature.")
    _check_cells(table, chosen, request)
    return chosen


def feature_names(table: InstanceTable, chosen: Iterable[int]) -> tuple[str, ...]:
    features = [table.features[k] for k in chosen]
    if any(feature.name for feature in features):
        return tuple(feature.name or feature.title for feature in features)
    return tuple(f"f{k + 1}" for k in range(len(features)))


def _measurements(table: InstanceTable, request: Request) -> list[int]:
    """Every column but those of text, ids or nothing."""
    named = any(feature.name for feature in table.features)
    chosen, left_out = [], defaultdict(list)
    for k, feature in enumerate(table.features):
        kind = _other_kind(feature, table.values[:, k], named)
        if kind is None:
            chosen.append(k)
        elif feature.name or kind != "empty":
            _refuse_unnamed_bags(table, k, request)
            left_out[kind].append(feature.title)
    if named and (unnamed := [table.features[k].title for k in chosen if not table.features[k].name]):
        request.note(f"Used as features, though they have no header: {listed(unnamed)}.")
    for kind, titles in left_out.items():
        remedy = " To use such a column as a feature, rename it." if kind == "ids or row numbers" else ""
        request.note(f"Left out, as {kind}: {listed(titles)}.{remedy}")
    return chosen


def _other_kind(feature: Feature, column: Floats, named: bool) -> str | None:
    if np.isnan(column[0]) and np.isnan(column).all():
        if feature.first_text is None:
            return "empty" if named else None
        # "1.5 mg" is a measurement to mend, which must not vanish as if it were a comment.
        text = feature.first_text[1]
        return (
            None
            if (_QUANTITY.fullmatch(text) or is_number(text)) and not is_id_name(feature.name)
            else "text"
        )
    saved_index = named and not feature.name and feature.position == 0
    if (saved_index or is_id_name(feature.name)) and not feature.one_hot and not (column % 1 > 0).any():
        return "ids or row numbers"
    return None


def _refuse_unnamed_bags(table: InstanceTable, k: int, request: Request) -> None:
    """Rows that share a name are probably a bag, so they are not quietly read as plain samples."""
    feature = table.features[k]
    if "bag" in table.texts:
        return
    numbers = table.values[~np.isnan(table.values[:, k]), k]
    if feature.repeats or (may_name_bags(feature.name) and len(np.unique(numbers)) < len(numbers)):
        column = feature.name or feature.position + 1
        raise request.error(
            f"no column is headed 'bag', but {feature.title} looks like the names of bags. If it is, say so "
            f"with {option('bag', column)}. If each row is a sample of its own, use {option('drop', column)}."
        )


def _matching(table: InstanceTable, request: Request, like: Dataset) -> list[int]:
    named = any(feature.name for feature in table.features)
    exact = {feature.name or feature.title: k for k, feature in enumerate(table.features) if named}
    wanted = set(like.feature_names)
    loose = {name_key(name): k for name, k in exact.items() if name not in wanted}
    found = [exact.get(name, loose.get(name_key(name))) for name in like.feature_names]
    chosen = [k for k in found if k is not None]
    if len(set(chosen)) == len(found):
        extra = [k for k in sorted(set(range(len(table.features))) - set(chosen)) if table.features[k].name]
        for k in extra:
            _refuse_unnamed_bags(table, k, request)
        if extra:
            titles = listed(table.features[k].title for k in extra)
            request.note(f"Left out, as not among the features of {like.name}: {titles}.")
        return chosen
    if exact and like.named_features:
        missing = [f"'{name}'" for name, k in zip(like.feature_names, found, strict=True) if k is None]
        raise request.error(
            f"it lacks features that {like.name} has: {listed(missing)}. Add them, or leave them out of "
            f"both with {option('drop', 'COLUMN')}. Its own are {listed(exact)}."
        )
    return _by_position(table, request, like)


def _by_position(table: InstanceTable, request: Request, like: Dataset) -> list[int]:
    width = len(like.feature_names)
    if table.sparse:
        surplus = len(table.features) - width
        if surplus > 0:
            request.note(f"Left out, as beyond the {width} features of {like.name}: {surplus} more.")
        table.values = np.pad(table.values, [(0, 0), (0, max(0, -surplus))])
        table.features += [Feature("", position) for position in range(len(table.features), width)]
        return list(range(width))
    chosen = _measurements(table, request)
    if len(chosen) != width:
        raise request.error(
            f"it has {len(chosen)} features, but {like.name} has {width}. Name the columns that are not "
            f"features with --bag, --label or {option('drop', 'COLUMN')}."
        )
    if like.named_features or any(feature.name for feature in table.features):
        request.note(f"Features are matched to those of {like.name} by position, as only one has names.")
    return chosen


def _check_cells(table: InstanceTable, chosen: list[int], request: Request) -> None:
    features = [table.features[k] for k in chosen]
    if mistyped := [(f.first_text, f) for f in features if f.first_text]:
        (instance, text), feature = min(mistyped, key=lambda found: found[0][0])
        mark = "comma" if "," in text else "point"
        has_mark = re.fullmatch(r"[-+]?[\d.,]*[.,]\d+", text)
        raise request.error(
            f"{quoted(text)} is not a number. Mend the cell, or leave the column out with "
            f"{option('drop', feature.name or feature.position + 1)}."
            + (f" If the file's decimal mark is a {mark}, use --decimal {mark}." if has_mark else ""),
            f"{table.place(instance)}, {feature.title}",
        )
    finite = np.isfinite(table.values)
    if np.all(finite, axis=0)[chosen].all():
        return
    empty = np.isnan(table.values)[:, chosen]
    for problem, cells in (
        ("the value is infinite. Mend the cell", ~finite[:, chosen] & ~empty),
        ("the cell is empty", empty & (not request.spec.keep_empty)),
    ):
        if cells.any():
            instance, k = divmod(int(cells.argmax()), len(chosen))
            if problem.endswith("empty"):
                problem += (
                    f" or marked missing ({cells.sum():,} in all). Fill it in, have it filled from the "
                    "training bags with --impute median (config: `impute: median`; Python: `keep_empty=True`)"
                )
            column = features[k].name or features[k].position + 1
            raise request.error(
                f"{problem}, or leave the column out with --drop {column!r}.",
                f"{table.place(instance)}, {features[k].title}",
            )
    request.note(f"Empty cells, to be filled from the training bags: {empty.sum():,}.")
