"""Which columns of the table of bags give the target, the group, the pool and the covariates."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from milrun.core.errors import UserError
from milrun.core.vocabulary import BAG_NAME, LIKELY_LABEL, SPLIT_PART, TIME
from milrun.data.apply.roles import BagRoles, column_for, spare_columns
from milrun.data.apply.targets import NO_NUMBER
from milrun.data.bag_table.building import FOLDER_COLUMNS
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.bag_table.selection import usable
from milrun.data.bag_table.table import NAME, BagTable
from milrun.data.cells import encode, label_key
from milrun.data.headers import Headers, is_position
from milrun.data.infer.columns import no_such_column
from milrun.data.journal import Journal
from milrun.data.name_columns import NAME_PREFIX, NO_PREFIX
from milrun.data.read.names import name_key
from milrun.data.read.numbers import is_number
from milrun.data.read.reading import listed, quoted
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, Columns
from milrun.data.spec import Column, DataSpec, flag, option

_MOST_CATEGORIES = 10  # A covariate with more different numbers is measured, whatever else it holds.


def infer_bag_roles(
    bags: BagTable,
    labels: LabelTable | None,
    table: RawTable,
    columns: Columns,
    spec: DataSpec,
    journal: Journal,
) -> dict[str, str]:
    """Give each role to the column that an option names. The label may also go by its header."""
    roles = {}
    for role in BAG_ROLES:
        in_file = bags.header_at(columns.roles.get(role))
        if (given := getattr(spec, role)) is not None:
            by_position_in_file = labels is None and is_position(given)
            header = in_file if by_position_in_file else column_for(given, role, bags, labels) or in_file
            if header is None:
                raise _not_of_bags(given, role, bags, labels, table)
            roles[role] = header
        elif role == "label" and not spec.targets and labels is not None and "label" in labels.written:
            roles[role] = column_for("label", role, bags, labels) or "label"
        elif in_file is not None:
            roles[role] = in_file
    if bags.set_column is not None:
        roles.setdefault("pool", bags.set_column)
    for first, second in (("time", "event"), ("time", "censored")):
        if first in roles and roles[first] == roles.get(second):
            raise journal.error(f"column '{roles[first]}' cannot be both the {first} and the {second}.")
    if "label" in roles and roles["label"] == bags.key_column and labels is not None:
        raise labels.error(f"column '{roles['label']}' cannot be both the bag and the label.")
    return roles


def guess_label(
    bags: BagTable, labels: LabelTable | None, roles: BagRoles, spec: DataSpec, journal: Journal
) -> str | None:
    """Take the label from a table's only other column, from subfolders, or from the bags' own files."""
    if len(spare := spare_columns(bags, labels, roles, spec)) == 1 and not _names_patients(bags, spare[0]):
        source = bags.origins[spare[0]].source
        journal.note("column-chosen", f"The labels are taken from column '{spare[0]}' of {source}.", spare[0])
        return usable(bags, spare[0])
    if labels is None and (header := _folder_of_classes(bags, journal)):
        names = listed(dict.fromkeys(bags.cells(header)))
        journal.note("labels-from-folders", f"The labels are the subfolders' names: {names}.", header)
        return header
    return next(iter(bags.find("label", "files") or bags.find("labels", "files")), None)


def no_label(
    bags: BagTable, labels: LabelTable | None, table: RawTable, roles: BagRoles, spec: DataSpec
) -> UserError:
    """The error for one file, or for label tables, in which no label was found."""
    if labels is not None:
        if len(spare := spare_columns(bags, labels, roles, spec)) == 1:
            return labels.error(
                f"it has no labels, as column '{spare[0]}' looks like names. Add the table that has the "
                f"labels with a second --labels, or confirm this column with {option('label', spare[0])}."
            )
        return labels.error(_ask_for_label(labels.written.names, ""))
    if len(hinted := [column.name for column in table.columns if column.hint == "label"]) > 1:
        return table.error(
            f"it has {len(hinted)} label attributes: {listed(hinted)}. Choose one, as in "
            f"{option('label', hinted[0])}, or all with --targets."
        )
    names = [column.name for column in table.columns if not column.matrix]
    unfitting = [why for name, why in table.unfitting.items() if name in LIKELY_LABEL]
    if unfitting:
        return table.error(unfitting[0])
    if table.columns[0].matrix:
        survival = " For survival, use --time and --event." if any(name in TIME for name in names) else ""
        return table.error(
            "no array is named 'labels'. Besides the features it holds: "
            f"{listed([*names, *table.unfitting], 12) or 'nothing'}. Name one with "
            f"{option('label', 'ARRAY')}, or give a table of labels with --labels.{survival}"
        )
    likely_bags = [] if bags.id_column else [name for name in names if name in BAG_NAME]
    return table.error(
        _ask_for_label(names, f", and the bags' column with --bag '{likely_bags[0]}'" if likely_bags else "")
    )


def check_rival_columns(bags: BagTable, roles: BagRoles, columns: Columns, journal: Journal) -> None:
    """Say so where a label table's column is used in place of the data's own, and whether they agree."""
    for role, header in roles.items():
        if (origin := bags.origins[header]).kind != "labels":
            continue
        names = [origin.name, *(("label", "labels") if name_key(origin.name) == "label" else ())]
        rivals = [
            bags.header_at(columns.roles.get(role)),
            *(h for name in names for h in bags.find(name, "files")),
        ]
        if rival := next(filter(None, rivals), None):
            name = bags.origins[rival].name
            said = f"The data's own '{name}' is not used, as {origin.source} has one."
            if odd := _contradicted(bags, rival, header):
                text = f"{said} They differ for {len(odd):,} bags: {listed(map(quoted, odd))}."
                journal.warn("columns-differ", f"{text} Check which is right.", name)
            else:
                journal.note("columns-unused", said, name)


def named_columns(
    given: Sequence[Column], key: str, bags: BagTable, labels: LabelTable | None, table: RawTable
) -> dict[str, bool]:
    """The headers that --targets or --covariates picks out, each with whether it was named exactly."""
    shown = [header for header, origin in bags.origins.items() if not origin.hidden]
    headers, found = Headers([bags.origins[header].name for header in shown], numbered=0), {}
    for entry in given:
        if is_position(entry):
            header = (
                column_for(entry, key, bags, labels)
                if labels
                else bags.header_at(Headers.of(table).position(entry))
            )
            selected, unknown = ({header: True}, []) if header else ({}, [str(entry)])
        else:
            selection = headers.select([entry])
            selected, unknown = (
                {shown[p]: p in selection.named for p in selection.positions},
                selection.unknown,
            )
        if unknown:
            raise _not_of_bags(unknown[0], key, bags, labels, table)
        found |= {
            usable(bags, header): named or found.get(header, False) for header, named in selected.items()
        }
    return found


def covariate_kind(bags: BagTable, header: str) -> Literal["number", "text"]:
    """A few texts among many numbers are slips, and must not turn every number into a category."""
    filled = [text for text in set(bags.cells(header)) if text not in NO_NUMBER]
    numbers = sum(map(is_number, filled))
    return "number" if numbers == len(filled) or numbers > max(_MOST_CATEGORIES, len(filled) / 2) else "text"


def _not_of_bags(
    given: Column, role: str, bags: BagTable, labels: LabelTable | None, table: RawTable
) -> UserError:
    if name_key(str(given)) == name_key(NAME_PREFIX):
        return table.error(NO_PREFIX)
    if labels is not None and is_position(given):
        return labels.error(
            f"{flag(role)} is {given}, but the columns are numbered from 1 to {len(labels.headers)}."
        )
    if Headers.of(table).named(str(given)):
        return table.error(
            f"column '{given}' differs within a bag, and {flag(role)} needs one value for each."
        )
    others = [
        origin.name
        for origin in bags.origins.values()
        if origin.kind != "names" or origin.name in FOLDER_COLUMNS
    ]
    return no_such_column(given, role, table, others)


def _ask_for_label(names: Sequence[str], also: str) -> str:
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


def _names_patients(bags: BagTable, header: str) -> bool:
    return header in BAG_NAME and len(set(bags.cells(header))) > max(2, len(bags.rows) / 5)


def _folder_of_classes(bags: BagTable, journal: Journal) -> str | None:
    """Classes are a few folders, and none such as `train`. Many small folders are patients."""
    likely = {}
    for header in (header for header in FOLDER_COLUMNS if header in bags.origins):
        names, codes = encode(bags.cells(header))
        few = 2 <= len({name.lower() for name in names}) <= max(2, len(codes) // 2)
        if few and bags.origins[header].kind == "names" and not any(name in SPLIT_PART for name in names):
            likely[header] = names, codes.tobytes()
    if len({sets for _, sets in likely.values()}) > 1:
        levels = " or ".join(f"'{header}' ({listed(names, 3)})" for header, (names, _) in likely.items())
        raise journal.error(
            f"the labels could be the names of either level of subfolders: {levels}. "
            f"Say which, as in {option('label', list(likely)[-1])}."
        )
    return next(iter(likely), None)


def _contradicted(bags: BagTable, rival: str, used: str) -> list[str]:
    """The bags for which two columns disagree. One may have 0 and 1 for the other's words."""
    if len(bags.differing(bags.cells(rival))):
        return []  # It describes the instances.
    cells = zip(*(bags.cells(header)[bags.firsts] for header in (NAME, rival, used)), strict=True)
    pairs = [(name, label_key(first), label_key(second)) for name, first, second in cells if first and second]
    same_coding = {first for _, first, _ in pairs} & {second for _, _, second in pairs}
    usual = dict(pair for pair, _ in reversed(Counter(pair[1:] for pair in pairs).most_common()))
    return [name for name, first, second in pairs if second != (first if same_coding else usual[first])]
