"""Which column of a table is the bag, the label, the group and so on."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from milrun.core.errors import suggest
from milrun.data.limits import check_shape
from milrun.data.spec import Column, flag, option
from milrun.data.tables.as_trained import as_in_training, is_training_feature, nominal_values
from milrun.data.tables.instances import ROLES, Columns, Request, listed, quoted
from milrun.data.tables.names import LABEL_NAMES, find_name, may_name_bags, name_key

_POSITION = re.compile(r"-?[0-9]{1,9}")
# Columns that need no flag under these headers. Parquet's list `coords` becomes two columns.
_USUAL_HEADERS = {
    "bag": ("bag",),
    "label": ("label",),
    "instance_label": ("instance_labels", "instance_label"),
    "x": ("coords[0]",),
    "y": ("coords[1]",),
}


def assign_roles(offered: Columns, request: Request) -> Columns:
    """Settle each column's part. `offered` holds the names, and the parts that the format itself implies."""
    check_shape(0, len(offered.names) - 3, request)
    _refuse_equal_headers(offered, request)
    trained = request.like.columns if request.like else None
    wanted = wanted_columns(request, offered.names)
    found = {role: _find_given(column, role, offered, trained, request) for role, column in wanted.items()}
    roles = {role: position for role, position in found.items() if position is not None}
    for role in ROLES:
        supplied = role != "bag" and name_key(str(wanted.get(role))) in request.elsewhere
        guesses = () if role in roles or supplied else _guesses(role, offered, trained, request)
        taken = {p for other, p in roles.items() if {role, other} != {"label", "instance_label"}}
        if (position := next((p for p in guesses if p is not None and p not in taken), None)) is not None:
            roles[role] = position
    _refuse_double_parts(roles, offered, request)
    if "label" not in roles and request.needs_label:
        raise request.error(no_label_message(offered))
    dropped = {_find_given(column, "drop", offered, trained, request) for column in _drops(offered, request)}
    if trained and (trained.named == offered.named or not offered.roles):
        dropped |= {as_in_training(position, trained, offered) for position in trained.dropped}
    roles = {role: p for role, p in roles.items() if role in wanted or role == "label" or p not in dropped}
    return Columns(
        offered.names,
        dropped=frozenset(p for p in dropped if p is not None) | offered.dropped,
        nominal=nominal_values(offered, trained),
        **roles,
    )


def wanted_columns(request: Request, names: Iterable[str]) -> dict[str, Column]:
    """By role, the columns that the options name."""
    spec = request.spec
    wanted = {role: column for role in ROLES if (column := getattr(spec, role, None)) is not None}
    axes = split_columns(spec.coords)
    if len(axes) == 1 and f"{axes[0]}[1]" in names:
        axes = [f"{axes[0]}[0]", f"{axes[0]}[1]"]
    if len(axes) == 2:
        wanted |= {"x": axes[0], "y": axes[1]}
    elif axes and "x" not in request.optional:
        raise request.error(f"--coords takes two columns, as in {option('coords', 'x,y')}.")
    return wanted


def split_columns(columns: Iterable[Column]) -> list[str]:
    return [part.strip() for column in columns for part in str(column).split(",") if part.strip()]


def dropped_names(request: Request) -> set[str]:
    return {name_key(str(name)) for name in (*request.spec.drop, *split_columns(request.spec.drop))}


def is_position(column: Column | None) -> bool:
    return bool(_POSITION.fullmatch(str(column)))


def _refuse_double_parts(roles: dict[str, int], offered: Columns, request: Request) -> None:
    """Some pairs make sense, such as a label column that also gives the instances' truth."""
    for first, second in (("bag", "label"), ("time", "event"), ("time", "censored"), ("x", "y")):
        if first in roles and roles[first] == roles.get(second):
            raise request.error(f"{offered.title(roles[first])} cannot be both the {first} and the {second}.")


def _drops(offered: Columns, request: Request) -> list[Column]:
    """A,B is two columns, unless one has that header."""
    drops: list[Column] = []
    for column in request.spec.drop:
        whole = isinstance(column, int) or find_name(column, offered.names)
        drops += [column] if whole else split_columns([column])
    return drops


def _find_given(
    column: Column, role: str, offered: Columns, trained: Columns | None, request: Request
) -> int | None:
    """A flag that served the training file means the same column among new bags, wherever it now is."""
    if trained:
        served = trained.dropped if role == "drop" else {trained.roles.get(role)}
        position = _position(column, len(trained.names))
        if position is None and not offered.named:
            position = next(iter(find_name(str(column), trained.names)), None)
        if position is not None and position in served:
            found = as_in_training(position, trained, offered)
            if found is not None or role != "bag" or _holds_a_feature(column, offered, request):
                return found
    return find_column(column, role, offered, request)


def _holds_a_feature(column: Column, offered: Columns, request: Request) -> bool:
    """Whether new bags have a feature at the position that the training file's bags had."""
    only_features = request.like is not None and len(offered.names) == len(request.like.feature_names)
    return only_features or is_training_feature(_position(column, len(offered.names)), offered, request)


def _guesses(role: str, offered: Columns, trained: Columns | None, request: Request) -> Iterator[int | None]:
    """Where a column that no flag names may be, the likeliest first."""
    as_trained = (
        as_in_training(trained.roles[role], trained, offered) if trained and role in trained.roles else None
    )
    if offered.named and trained and trained.named:
        yield as_trained
    usual = (
        find_column(name, role, offered, request, required=False) for name in _USUAL_HEADERS.get(role, ())
    )
    for position in (offered.roles.get(role), *usual):
        if not is_training_feature(position, offered, request):
            yield position
    if (
        role == "bag" and request.spec.labels and not trained
    ):  # The names that a label table knows the bags by.
        shared = [p for p, name in enumerate(offered.names) if name and name_key(name) in request.elsewhere]
        named = [p for p in shared if may_name_bags(offered.names[p])] or shared
        if len(named) == 1 and name_key(offered.names[named[0]]) not in LABEL_NAMES:
            request.note(f"The bags are named in {offered.title(named[0])}, as in the label table.")
            yield named[0]
    if not offered.roles:
        yield as_trained


def _position(column: Column, width: int) -> int | None:
    number = int(column) if _POSITION.fullmatch(str(column)) else 0
    return (number - 1 if number > 0 else width + number) if 0 < abs(number) <= width else None


def find_column(
    column: Column, role: str, offered: Columns, request: Request, required: bool = True
) -> int | None:
    """The position of the column that a flag names, by its header or its number."""
    key = "coords" if role in ("x", "y") else role
    width = len(offered.names)
    by_name = find_name(str(column), offered.names)
    if (position := _position(column, width)) is not None:
        if by_name and by_name != [position]:
            request.note(
                f"{flag(key)} {column} is read as a position, so it means {offered.title(position)}."
            )
        return position
    if len(by_name) == 1:
        return by_name[0]
    if by_name:
        raise request.error(
            f"columns {listed(p + 1 for p in by_name)} are all headed '{column}'. "
            f"Choose one with {option(key, by_name[0] + 1)}."
        )
    if name_key(str(column)) in request.elsewhere:
        return None
    if required and role in request.optional and not request.like:
        request.note(f"There is no column '{column}', so {flag(key)} is not used here.")
    if not required or role in request.optional:
        return None
    if _POSITION.fullmatch(str(column)):
        raise request.error(f"{flag(key)} is {column}, but the columns are numbered from 1 to {width}.")
    if not offered.named:
        raise request.error(
            f"there is no header, so no column '{column}'. Give its position, as in {option(key, 1)}."
        )
    raise request.error(
        f"there is no column '{column}' for {flag(key)}. "
        + suggest(column, [*sorted(request.elsewhere), *filter(None, offered.names)])
    )


def _refuse_equal_headers(offered: Columns, request: Request) -> None:
    for name, count in Counter(filter(None, offered.names)).items():
        if count > 1:
            positions = [p + 1 for p in find_name(name, offered.names)]
            if len(set(map(str, positions)) - set(map(str, _drops(offered, request)))) > 1:
                raise request.error(
                    f"columns {listed(positions)} are all headed '{name}'. "
                    f"Rename one, or leave it out with {option('drop', positions[-1])}."
                )


def no_label_message(offered: Columns) -> str:
    if not offered.named:
        return (
            "there is no header row, so the columns must be given by position, from 1: for example "
            f"{option('label', 1)} and --bag 2. If the first row is a header, add --header."
        )
    likely = [name for name in offered.names if name_key(name) in LABEL_NAMES]
    known = offered.bag is not None or find_name("bag", offered.names)
    bags = [] if known else [name for name in offered.names if may_name_bags(name)]
    also = f", and the bags' column with --bag '{bags[0]}'" if bags else ""
    return (
        f"no column is headed 'label'. Name the labels' column with "
        f"{option('label', likely[0] if likely else 'COLUMN')}{also}. "
        "Labels in another table need --labels, and survival --time and --event. "
        f"The columns are {listed(map(quoted, filter(None, offered.names)), 12)}."
    )
