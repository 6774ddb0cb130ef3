"""Which column of a table is the bag, the label or the group."""

import re
from collections import Counter
from collections.abc import Sequence

from milrun.data.limits import check_shape
from milrun.data.spec import Column, option
from milrun.data.table import Columns, Request, listed
from milrun.errors import suggest

ROLES = ("bag", "label", "group")
LABEL_NAMES = ("label", "labels", "class", "target", "y", "outcome", "species", "diagnosis", "bag label")
_BAG_NAME = re.compile(
    r"(bags?|molecule|mol|compound|slide|image|patient|subject|case|document|doc|scaffold|group|sample)"
    r"( ?(name|number|no|nr|num|index|idx|id))?|(.* )?id"
)
_INSTANCE_NAME = re.compile(
    r"(instance|conformer|conformation|conf|cell|patch|fold)( ?(name|number|no|nr|num|index|idx|id))?"
    r"|index|idx|level \d|unnamed: \d+( \d+)?|row ?(number|no|nr|num|id|names?)|#"
    r"|index level \d"
)


def name_key(name: str) -> str:
    """What two spellings of one header share: case, padding and the word separator do not count."""
    return re.sub(r"[\s_.]+", " ", name).strip().casefold()


def may_name_bags(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=I[Dd]$)|-", " ", name)
    return bool(_BAG_NAME.fullmatch(name_key(words)))


def is_id_name(name: str) -> bool:
    return may_name_bags(name) or bool(_INSTANCE_NAME.fullmatch(name_key(name)))


def find_name(name: str, names: Sequence[str]) -> list[int]:
    exact = [position for position, other in enumerate(names) if other == name]
    key = name_key(name)
    return exact or [position for position, other in enumerate(names) if other and name_key(other) == key]


def assign_roles(offered: Columns, request: Request) -> Columns:
    """Settle each column's part. `offered` holds the names, and the parts that the format itself implies."""
    check_shape(0, len(offered.names) - len(ROLES), request)
    _refuse_equal_headers(offered, request)
    spec, trained = request.spec, request.like.columns if request.like else None
    roles = {}
    for role in ROLES:
        wanted = getattr(spec, role)
        if trained and role in trained.roles and not (offered.named and isinstance(wanted, str)):
            found = _as_in_training(trained.roles[role], trained, offered)
        else:
            found = None if wanted is None else _find(wanted, role, offered, request)
        if found is None and role != "group":
            found = _find(role, role, offered, request, required=False)
            found = offered.roles.get(role) if found is None else found
            if found in roles.values() or _is_training_feature(found, offered, request):
                found = None
        if found is not None:
            roles[role] = found
    if "bag" in roles and roles["bag"] == roles.get("label"):
        raise request.error(f"{offered.title(roles['bag'])} cannot be both the bag and the label.")
    if "label" not in roles and "label" not in request.optional:
        raise request.error(_no_label(offered))
    if trained and (trained.named or not offered.named):
        dropped = {_as_in_training(position, trained, offered) for position in trained.dropped}
    else:
        dropped = {_find(column, "drop", offered, request) for column in spec.drop}
    return Columns(
        offered.names,
        dropped=frozenset(p for p in dropped if p is not None) | offered.dropped,
        nominal=_nominal(offered, trained),
        **roles,
    )


def _find(column: Column, role: str, offered: Columns, request: Request, required: bool = True) -> int | None:
    width = len(offered.names)
    by_name = find_name(str(column), offered.names)
    position = int(column) if re.fullmatch(r"-?[0-9]{1,9}", str(column)) else None
    if position and abs(position) <= width and (isinstance(column, int) or not by_name):
        return position - 1 if position > 0 else width + position
    if len(by_name) == 1:
        return by_name[0]
    if by_name:
        raise request.error(
            f"columns {listed(p + 1 for p in by_name)} are all headed '{column}'. "
            f"Choose one with {option(role, by_name[0] + 1)}."
        )
    if not required or role in request.optional:
        return None
    if position is not None:
        raise request.error(f"--{role} is {column}, but the columns are numbered from 1 to {width}.")
    if not offered.named:
        raise request.error(
            f"there is no header, so no column '{column}'. Give its position, as in {option(role, 1)}."
        )
    raise request.error(
        f"there is no column '{column}' for --{role}. {suggest(column, filter(None, offered.names))}"
    )


def _as_in_training(position: int, trained: Columns, offered: Columns) -> int | None:
    """Where a column of the training file is in a file of new bags, which may lack all but the features."""
    if trained.named and offered.named:
        return next(iter(find_name(trained.names[position], offered.names)), None)
    label, aside = {trained.label}, {trained.group, *trained.dropped} - {trained.bag}
    for lacking in (set(), label, label | aside, label | aside | {trained.bag}):
        kept = [p for p in range(len(trained.names)) if p not in lacking]
        if len(kept) == len(offered.names):
            return kept.index(position) if position in kept else None
    return None


def _is_training_feature(position: int | None, offered: Columns, request: Request) -> bool:
    trained = request.like.columns if request.like else None
    if position is None or trained is None:
        return False
    if not (trained.named and offered.named) and len(offered.names) == len(trained.features):
        return not offered.named
    return any(
        name_key(trained.names[p]) == name_key(offered.names[position]) != "" for p in trained.features
    )


def _nominal(offered: Columns, trained: Columns | None) -> dict[int, tuple[str, ...]]:
    """New bags are encoded with the training file's values, so that the one-hot columns line up."""
    nominal = dict(offered.nominal)
    if trained:
        for position in trained.features:
            if position in trained.nominal:
                found = _as_in_training(position, trained, offered)
                nominal.update({} if found is None else {found: trained.nominal[position]})
    return nominal


def _refuse_equal_headers(offered: Columns, request: Request) -> None:
    for name, count in Counter(filter(None, offered.names)).items():
        if count > 1:
            positions = [p + 1 for p in find_name(name, offered.names)]
            if len(set(positions) - set(request.spec.drop)) > 1:
                raise request.error(
                    f"columns {listed(positions)} are all headed '{name}'. "
                    f"Rename one, or leave it out with {option('drop', positions[-1])}."
                )


def _no_label(offered: Columns) -> str:
    if not offered.named:
        return (
            "there is no header row, so the columns must be given by position, from 1: for example "
            f"{option('label', 1)} and --bag 2. If the first row is a header, add --header."
        )
    likely = [name for name in offered.names if name_key(name) in LABEL_NAMES]
    bags = [name for name in offered.names if may_name_bags(name)]
    also = f", and the bags' column with --bag '{bags[0]}'" if bags and not find_name("bag", bags) else ""
    return (
        f"no column is headed 'label'. Name the labels' column with "
        f"{option('label', likely[0] if likely else 'COLUMN')}{also}. "
        f"The columns are {listed(filter(None, offered.names), 12)}."
    )
