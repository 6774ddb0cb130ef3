"""Which columns of the table of bags give the target, the group and the pool."""

from collections import Counter
from collections.abc import Sequence

from milrun.core.errors import UserError
from milrun.core.vocabulary import BAG_NAME, LIKELY_LABEL, SPLIT_PART, TIME
from milrun.data.apply.gathering import Gathered
from milrun.data.apply.option_columns import column_for, spare_columns
from milrun.data.bag_table.bag_table import NAME, BagTable
from milrun.data.bag_table.building import FOLDER_COLUMNS
from milrun.data.cells import encode, label_key
from milrun.data.headers import Headers, split_list
from milrun.data.infer.file_roles import no_such_column
from milrun.data.journal import Journal, NoTargetError
from milrun.data.name_columns import NAME_PREFIX, NO_PREFIX, is_name_column
from milrun.data.read.folders import Listing
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import BAG_ROLES
from milrun.data.spec import Column, DataSpec, flag, is_position, option


def infer_bag_roles(data: Gathered, spec: DataSpec, needs_target: bool, journal: Journal) -> BagTable:
    """Give each role to the column that an option names. A label that is needed is looked for."""
    bags, labels, roles = data.bags, data.labels, {}
    for role in BAG_ROLES:
        given, header = getattr(spec, role), bags.header_at(data.columns.roles.get(role))
        if given is not None:
            if (header := column_for(given, role, bags, labels) or header) is None:
                raise _not_of_bags(given, role, data)
        elif role == "label" and not spec.targets and labels is not None and "label" in labels.written:
            header = column_for("label", role, bags, labels)
        if header is not None:
            roles[role] = header
    for first, second in (("bag", "label"), ("time", "event"), ("time", "censored")):
        if second in roles and roles[second] == (bags.key_column if first == "bag" else roles.get(first)):
            raise journal.error(f"column '{roles[second]}' cannot be both the {first} and the {second}.")
    bags = bags.with_roles(roles)
    if needs_target and not spec.targets and not {"label", "time"} & roles.keys():
        bags = bags.with_roles({"label": _guess_label(data, bags, spec, journal)})
    _check_rival_columns(data, bags, journal)
    return bags


def columns_picked_by(given: Sequence[Column], key: str, data: Gathered) -> dict[str, bool]:
    """The headers that --targets or --covariates picks out, each with whether it was named exactly."""
    bags, found = data.bags, dict[str, bool]()
    shown = [header for header, origin in bags.origins.items() if not origin.hidden]
    headers = Headers([bags.origins[header].name for header in shown], numbered=0)
    for entry in split_list(given, headers):
        named = column_for(entry, key, bags, data.labels)
        if named is None and data.labels is None:
            named = bags.header_at(data.instances.headers.position(entry))
        matched = [
            shown[p] for p in headers.select([entry]).matched if bags.origins[shown[p]].kind != "names"
        ]
        if named is None and not matched:
            raise _not_of_bags(entry, key, data)
        found |= {named: True} if named else {bags.usable(h): found.get(h, False) for h in matched}
    return found


def _guess_label(data: Gathered, bags: BagTable, spec: DataSpec, journal: Journal) -> str:
    """Take the label from a table's only other column, from subfolders, or from the bags' own files."""
    spare = spare_columns(bags, data.labels, spec)
    only = spare[0] if len(spare) == 1 else None
    if only and not (only in BAG_NAME and len(set(bags.cells(only))) > max(2, bags.n_rows / 5)):
        text = f"The labels are taken from column '{only}' of {bags.origins[only].source}."
        journal.note("column-chosen", text, only)
        return bags.usable(only)
    if data.labels is None and (header := _folder_of_classes(bags, journal)):
        names = listed(dict.fromkeys(bags.cells(header)))
        journal.note("labels-from-folders", f"The labels are the subfolders' names: {names}.", header)
        return header
    if found := bags.find("label", "files") or bags.find("labels", "files"):
        return found[0]
    if data.labels is None:
        raise NoTargetError(f"{journal.source}: {_no_label(data)}")
    if only:
        raise data.labels.error(
            f"it has no labels, as column '{only}' looks like names. Add the table that has the labels with "
            f"a second --labels, or confirm this column with {option('label', only)}."
        )
    raise data.labels.error(_ask_for_label(data.labels.written.names))


def _folder_of_classes(bags: BagTable, journal: Journal) -> str | None:
    """The level of subfolders that names classes: it has a few names, and none such as `train`."""
    likely = {}
    for header in (found for name in FOLDER_COLUMNS for found in bags.find(name, "names")):
        names, codes = encode(bags.cells(header))
        few = 2 <= len({name.lower() for name in names}) <= max(2, len(codes) // 2)
        if few and not any(name in SPLIT_PART for name in names):
            likely[header] = names, codes.tobytes()
    if len({sets for _, sets in likely.values()}) > 1:
        levels = " or ".join(f"'{header}' ({listed(names, 3)})" for header, (names, _) in likely.items())
        raise journal.error(
            f"the labels could be the names of either level of subfolders: {levels}. "
            f"Say which, as in {option('label', list(likely)[-1])}."
        )
    return next(iter(likely), None)


def _no_label(data: Gathered) -> str:
    """Why data with no label table has no label, and the remedy."""
    table = data.table
    if isinstance(listing := data.raw.content, Listing):
        inner = sorted(path.name for path in listing.root.glob("[!.]*") if path.is_dir())
        hint = f" If the bags are in a subfolder ({listed(inner)}), give its path." if inner else ""
        return (
            f"a folder of bags needs a table of their labels: give it with {option('labels', 'FILE')}, or "
            f"save it there as labels.csv. It has a row per file, with the columns bag and label.{hint}"
        )
    if len(hinted := [column.name for column in table.columns if column.hint == "label"]) > 1:
        return (
            f"it has {len(hinted)} label attributes: {listed(hinted)}. Choose one, as in "
            f"{option('label', hinted[0])}, or all with --targets."
        )
    names = [column.name for column in table.columns if not column.matrix]
    if not table.columns[0].matrix or "recipe" in table.declared:  # Its arrays were the user's columns.
        likely = [] if data.bags.id_column else [name for name in names if name in BAG_NAME]
        return _ask_for_label(names, f", and the bags' column with --bag '{likely[0]}'" if likely else "")
    survival = " For survival, use --time and --event." if any(name in TIME for name in names) else ""
    return next((why for name, why in table.unfitting.items() if name in LIKELY_LABEL), None) or (
        f"no array is named 'labels'. Besides the features it holds: "
        f"{listed([*names, *table.unfitting], 12) or 'nothing'}. Name one with {option('label', 'ARRAY')}, "
        f"or give a table of labels with --labels.{survival}"
    )


def _ask_for_label(names: Sequence[str], also: str = "") -> str:
    if not any(names):
        return (
            "there is no header row, so the columns must be given by position, from 1: for example "
            f"{option('label', 1)} and --bag 2. If the first row is a header, add --header."
        )
    likely = next((name for name in names if name in LIKELY_LABEL), "COLUMN")
    return (
        f"no column is headed 'label'. Name the labels' column with {option('label', likely)}{also}. "
        "Labels in another table need --labels, and survival --time and --event. "
        f"The columns are {listed(map(quoted, filter(None, names)), 12)}."
    )


def _not_of_bags(given: Column, key: str, data: Gathered) -> UserError:
    """The error for an option that names no column of the table of bags."""
    table, labels = data.table, data.labels
    if name_key(str(given)) == name_key(NAME_PREFIX):
        return table.error(NO_PREFIX)
    if labels is not None and is_position(given):
        return labels.error(
            f"{flag(key)} is {given}, but the columns are numbered from 1 to {len(labels.headers)}."
        )
    if str(given) in data.instances.headers:
        return table.error(
            f"column '{given}' differs within a bag, and {flag(key)} needs one value for each."
        )
    others = [origin.name for origin in data.bags.origins.values() if not is_name_column(origin.name)]
    return no_such_column(given, key, table, others)


def _check_rival_columns(data: Gathered, bags: BagTable, journal: Journal) -> None:
    """Say so where a label table's column is used in place of the data's own, and whether they agree."""
    for role, header in bags.roles.items():
        origin = bags.origins[header]
        names = [origin.name, *(["labels"] if name_key(origin.name) == "label" else [])]
        in_files = (found for name in names for found in bags.find(name, "files"))
        rival = bags.header_at(data.columns.roles.get(role)) or next(in_files, None)
        if origin.kind != "labels" or rival is None:
            continue
        name = bags.origins[rival].name
        text = f"The data's own '{name}' is not used, as {origin.source} has one."
        if odd := _contradicted(bags, rival, header):
            text += f" They differ for {len(odd):,} bags: {listed(map(quoted, odd))}. Check which is right."
            journal.warn("columns-differ", text, name)
        else:
            journal.note("columns-unused", text, name)


def _contradicted(bags: BagTable, rival: str, used: str) -> list[str]:
    """The bags for which two columns disagree. One may have 0 and 1 for the other's words."""
    if len(bags.differing(bags.cells(rival))):
        return []  # It describes the instances.
    cells = zip(*(bags.cells(header)[bags.firsts] for header in (NAME, rival, used)), strict=True)
    pairs = [(name, label_key(first), label_key(second)) for name, first, second in cells if first and second]
    same_coding = {first for _, first, _ in pairs} & {second for _, _, second in pairs}
    usual = dict(pair for pair, _ in reversed(Counter(pair[1:] for pair in pairs).most_common()))
    return [name for name, first, second in pairs if second != (first if same_coding else usual[first])]
