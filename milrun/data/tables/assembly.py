"""From a table of instances to a data set: the one place where any format's content is judged."""

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.bags import Bags
from milrun.data.dataset import Dataset
from milrun.data.spec import option
from milrun.data.tables.classes import classify_bags
from milrun.data.tables.columns import LABEL_NAMES, name_key
from milrun.data.tables.features import choose_features, feature_names
from milrun.data.tables.instances import InstanceTable, Request, appearance, encode, listed, quoted

_FEWEST_TO_SUSPECT = 12  # In fewer rows, a measurement can look like a counter or a label by chance.


def assemble(name: str, table: InstanceTable, request: Request) -> Dataset:
    if len(table.values) == 0:
        raise request.error("it has no rows of data.")
    ids, owners = _bags(table, request)
    chosen = choose_features(table, request)
    if "label" not in table.texts and not request.like:
        _refuse_hidden_labels(table, chosen, owners, request)
    classes, codes = classify_bags(table, owners, ids, request)
    groups = _groups(table, owners, ids, request)
    features = [table.features[k] for k in chosen]
    order = np.argsort(owners, kind="stable")
    values = table.values
    if chosen != list(range(values.shape[1])) or (np.diff(owners) < 0).any():
        values = values[order[:, None], chosen]
    packed = Bags.from_sizes(values, np.bincount(owners))
    like = request.like
    names = like.feature_names if like else feature_names(table, chosen)
    if not like:
        _note_suspects(table, chosen, names, owners, codes, request)
    if "bag" not in table.texts:
        request.note("There is no bag column, so each row is a sample of its own.")
    return Dataset(
        name=name,
        packed=packed,
        ids=ids,
        classes=classes,
        codes=codes,
        feature_names=names,
        rows=table.rows[order],
        groups=groups,
        plain_samples="bag" not in table.texts,
        notes=tuple(request.notes),
        warnings=tuple(request.warnings),
        format=table.format,
        columns=table.columns,
        named_features=like.named_features if like else any(feature.name for feature in features),
    )


def _bags(table: InstanceTable, request: Request) -> tuple[list[str], Ints]:
    if "bag" not in table.texts:
        return [str(k + 1) for k in range(len(table.values))], np.arange(len(table.values))
    ids, owners = _filled(table, "bag", request)
    hollow = np.flatnonzero(np.isnan(table.values[:, :1]).all(axis=1))
    hollow = hollow[np.isnan(table.values[hollow]).all(axis=1)]
    empty = np.bincount(owners[hollow], minlength=len(ids)) == np.bincount(owners)
    if empty.any() and not empty.all() and not any(feature.first_text for feature in table.features):
        bag = int(empty.argmax())
        raise request.error(
            f"bag {quoted(ids[bag])} is empty: all its feature cells are. Give it an instance, or remove it.",
            table.place(int((owners == bag).argmax())),
        )
    return ids, owners


def _filled(table: InstanceTable, role: str, request: Request) -> tuple[list[str], Ints]:
    names, codes = encode(table.texts[role])
    if "" in names:
        raise request.error(
            f"the {role} is empty. Give every row its {role}, or name another column with "
            f"{option(role, 'COLUMN')}.",
            table.place(int((codes == names.index("")).argmax()), role),
        )
    if all(map(str.isascii, names)):
        return names, codes
    looks, recoded = encode(map(appearance, names))
    if len(looks) < len(names):
        request.note(f"Names of {role}s that differ only in unseen characters are read as one.")
    return [names[k] for k in np.unique(recoded, return_index=True)[1]], recoded[codes]


def _groups(table: InstanceTable, owners: Ints, ids: list[str], request: Request) -> list[str] | None:
    if "group" not in table.texts or (request.like and "" in table.texts["group"]):
        return None
    names, codes = _filled(table, "group", request)
    firsts = np.unique(owners, return_index=True)[1]
    if len(odd := np.flatnonzero(codes != codes[firsts][owners])):
        first = firsts[owners[odd[0]]]
        raise request.error(
            f"bag {quoted(ids[owners[first]])} is in group {quoted(names[codes[odd[0]]])} here and in "
            f"{quoted(names[codes[first]])} in {table.place(first)}. A bag belongs to one group: mend the "
            "rows, or give bags of different groups different names.",
            table.place(odd[0], "group"),
        )
    return [names[code] for code in codes[firsts]]


def _refuse_hidden_labels(table: InstanceTable, chosen: list[int], owners: Ints, request: Request) -> None:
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
        request.note(
            f"Used as a feature, but looks like the label: {listed(two_valued)}. If so, use --label."
        )


def _is_bag_property(column: Floats, owners: Ints) -> bool:
    """Whether the column has two values, and one for each bag."""
    of_bag = _value_of_each(owners, column)
    return of_bag is not None and len(np.unique(of_bag)) == 2


def _value_of_each(parts: Ints, column: Floats) -> Floats | None:
    """Each part's value, or None if the column varies within a part."""
    of_part = np.zeros(parts.max() + 1)
    of_part[parts] = column
    return of_part if (of_part[parts] == column).all() else None


@np.errstate(over="ignore")
def _note_suspects(
    table: InstanceTable,
    chosen: list[int],
    names: tuple[str, ...],
    owners: Ints,
    codes: Ints,
    request: Request,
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
    suspects: dict[str, list[str]] = {}
    for k in np.flatnonzero(plausible):
        if not table.features[chosen[k]].one_hot and (
            kind := _resemblance(table.values[:, chosen[k]], owners, codes)
        ):
            suspects.setdefault(kind, []).append(f"'{names[k]}'")
    for kind, found in suspects.items():
        flags = "--bag or --drop" if kind == "a bag's number" and "bag" not in table.texts else "--drop"
        request.note(f"Used as a feature, but looks like {kind}: {listed(found)}. If so, use {flags}.")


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
        of_part = _value_of_each(parts, column)
        if of_part is not None and len(np.unique(of_part)) == len(of_part) > 1:
            return kind
    return None
