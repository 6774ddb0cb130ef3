"""Features that are used, but may not be meant: row numbers, bag numbers, labels and positions."""

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.data.spec import option
from milrun.data.tables.cells import value_of_each
from milrun.data.tables.features import feature_names
from milrun.data.tables.instances import InstanceTable, Request, listed
from milrun.data.tables.names import LABEL_NAMES, axis_of, name_key

_FEWEST_TO_SUSPECT = 12  # In fewer rows, a measurement can look like a counter or a label by chance.


def note_positions(table: InstanceTable, chosen: list[int], request: Request) -> None:
    """Where a tile lies can tell one scanner or slide from another."""
    axes = {axis_of(table.features[k].name): k for k in reversed(chosen) if table.features[k].name}
    if {"x", "y", None} <= axes.keys() and not (table.values[:, [axes["x"], axes["y"]]] < 0).any():
        pair = f"{table.features[axes['x']].name},{table.features[axes['y']].name}"
        request.caution(
            f"Used as features, but look like the instances' positions: {pair}. If so, use "
            f"{option('coords', pair)}, or --drop {pair}."
        )


def refuse_hidden_labels(table: InstanceTable, chosen: list[int], owners: Ints, request: Request) -> None:
    """Where labels are not needed, a column of them that no flag names must not become a feature."""
    if table.columns and not table.columns.named and not table.texts and request.spec.header is None:
        raise request.error(
            f"there is no header row, so the columns must be given by position, as in {option('bag', 1)}. "
            "If each row is a sample and each column a feature, add --no-header."
        )
    two_valued = []
    for k in chosen if table.columns else ():
        feature, column = table.features[k], table.values[:, k]
        if (
            name_key(feature.name) in LABEL_NAMES
            and not (column % 1 > 0).any()
            and name_key(feature.name) != "y"
        ):
            raise request.error(
                f"{feature.title} looks like the labels. Set it aside with {option('label', feature.name)}, "
                "or rename it to use it as a feature."
            )
        if not feature.one_hot and len(set(column[:200])) <= 2 and _is_bag_property(column, owners):
            two_valued.append(feature.title)
    request.note("There is no label column.")
    if two_valued:
        request.caution(
            f"Used as a feature, but looks like the label: {listed(two_valued)}. If so, use --label."
        )


def _is_bag_property(column: Floats, owners: Ints) -> bool:
    """Whether the column has two values, and one for each bag."""
    of_bag = value_of_each(owners, column)
    return of_bag is not None and len(np.unique(of_bag)) == 2


@np.errstate(over="ignore")
def note_suspects(
    table: InstanceTable, chosen: list[int], owners: Ints, codes: Ints, request: Request
) -> None:
    """Warn of features that, whatever their header, hold row numbers, bag numbers or the label."""
    if len(owners) < _FEWEST_TO_SUSPECT:
        return
    codes = codes if len(codes) else np.zeros(owners.max() + 1, np.intp)
    head = table.values[:200, chosen]
    plausible = (head % 1 == 0).all(axis=0)
    if "bag" in table.texts:
        steps = np.diff(head, axis=0)[np.diff(owners[:200]) == 0]
        plausible &= (steps == 1).all(axis=0) | (steps == 0).all(axis=0)
    names = feature_names(table, chosen)
    suspects: dict[str, list[str]] = {}
    for k in np.flatnonzero(plausible):
        if not table.features[chosen[k]].one_hot and (
            kind := _resemblance(table.values[:, chosen[k]], owners, codes)
        ):
            suspects.setdefault(kind, []).append(f"'{names[k]}'")
    for kind, found in suspects.items():
        flags = "--bag or --drop" if kind == "a bag's number" and "bag" not in table.texts else "--drop"
        request.caution(f"Used as a feature, but looks like {kind}: {listed(found)}. If so, use {flags}.")


def _resemblance(column: Floats, owners: Ints, codes: Ints) -> str | None:
    steps = np.diff(column)
    within_bags = steps[np.diff(owners) == 0]
    if (steps == 1).all() or (len(within_bags) >= _FEWEST_TO_SUSPECT and (within_bags == 1).all()):
        return "a row number"
    runs = np.concatenate([[0], np.cumsum(steps != 0)])
    if len(codes) == len(owners) > runs[-1] + 1 and not np.diff(codes)[steps == 0].any():
        bags = runs  # Each row is a sample, but runs of one value and one label may be bags.
    else:
        bags = owners
    for kind, parts in (("the label", codes[owners]), ("a bag's number", bags)):
        of_part = value_of_each(parts, column)
        if of_part is not None and len(np.unique(of_part)) == len(of_part) > 1:
            return kind
    return None
