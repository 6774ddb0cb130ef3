"""The column that an option names, or that has a role with no option, in any data or label table."""

from milrun.core.vocabulary import COUNTER, INSTANCE_LABEL
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.bag_table.label_tables import LabelTable
from milrun.data.headers import Headers, split_list
from milrun.data.read.reading import listed
from milrun.data.read.table import RawTable
from milrun.data.schema import BAG_ROLES, ROLES, option_for
from milrun.data.spec import Column, DataSpec, is_position, option

_USUAL_HEADERS = {"bag": "bag", "label": "label", "x": "coords[0]", "y": "coords[1]"}


def given_columns(spec: DataSpec, headers: Headers) -> dict[str, Column]:
    """By role, the column of the data file that an option names.

    Beside a label table, the position of a fact about whole bags counts in that table.
    """
    given = {role: column for role in ROLES if (column := getattr(spec, role, None)) is not None}
    if len(axes := split_list(spec.coords, headers)) == 1:  # One array of pairs is read as two columns.
        axes = [f"{axes[0]}[0]", f"{axes[0]}[1]"]
    given |= dict(zip("xy", axes, strict=False))
    return {
        role: c for role, c in given.items() if not (spec.labels and role in BAG_ROLES and is_position(c))
    }


def usual_columns(role: str, table: RawTable, headers: Headers) -> list[int]:
    """The columns that have a role with no option: by the format's own layout, or by their usual header."""
    headed = headers.named(_USUAL_HEADERS.get(role, ""))
    if role == "instance_label":
        headed = [c.position for c in table.columns if c.hint != "feature" and c.name in INSTANCE_LABEL]
    hinted = [column.position for column in table.columns if column.hint == role]
    return hinted + [position for position in headed if table.columns[position].hint not in ("feature", role)]


def column_for(given: Column, role: str, bags: BagTable, labels: LabelTable | None) -> str | None:
    """The header, in the table of bags, of the column that an option names. A label table's comes first."""
    if labels is not None and (found := labels.written.find(given)):
        if len(found) > 1:
            raise labels.error(several_headed(given, found, role))
        return bags.usable(labels.headers[found[0]])
    if role == "time" and not bags.find(str(given)) and len(parts := split_list([given])) > 1:
        headers = [column_for(part, role, bags, labels) for part in parts]
        return ",".join(filter(None, headers)) if all(headers) else None
    return next(iter(bags.find(str(given))), None)


def spare_columns(bags: BagTable, labels: LabelTable | None, spec: DataSpec) -> list[str]:
    """The label table's columns that have no use yet, and are neither dropped nor a saved index."""
    if labels is None:
        return []
    given = labels.written.select([*spec.drop, *spec.covariates]).positions
    used = {bags.key_column, *bags.roles.values(), *(labels.headers[position] for position in given)}
    return [
        h for h, origin in labels.origins.items() if h not in used and not origin.hidden and h not in COUNTER
    ]


def several_headed(name: Column, positions: list[int], role: str) -> str:
    """Say that a header fits several columns, and how to choose one."""
    return (
        f"columns {listed(p + 1 for p in positions)} are all headed '{name}'. "
        f"Choose one with {option(option_for(role), positions[0] + 1)}."
    )
