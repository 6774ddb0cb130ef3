"""Which column of a table is the bag, the label or the group."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from milrun.core.errors import suggest
from milrun.data.limits import check_shape
from milrun.data.spec import Column, option
from milrun.data.tables.instances import Columns, Request, listed, quoted

ROLES = ("bag", "label", "group")
LABEL_NAMES = ("label", "labels", "class", "target", "y", "outcome", "species", "diagnosis", "bag label")
_POSITION = re.compile(r"-?[0-9]{1,9}")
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
    return re.sub(r"[\s_.]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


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
    wanted = {role: column for role in ROLES if (column := getattr(spec, role)) is not None}
    found = {role: _find_given(column, role, offered, trained, request) for role, column in wanted.items()}
    roles = {role: position for role, position in found.items() if position is not None}
    for role in ROLES:
        guesses = () if role in roles else _guesses(role, offered, trained, request)
        free = (p for p in guesses if p is not None and p not in roles.values())
        if (position := next(free, None)) is not None:
            roles[role] = position
    if "bag" in roles and roles["bag"] == roles.get("label"):
        raise request.error(f"{offered.title(roles['bag'])} cannot be both the bag and the label.")
    if "label" not in roles and "label" not in request.optional:
        raise request.error(_no_label(offered))
    dropped = {_find_given(column, "drop", offered, trained, request) for column in _drops(offered, request)}
    if trained and (trained.named == offered.named or not offered.roles):
        dropped |= {_as_in_training(position, trained, offered) for position in trained.dropped}
    roles = {role: p for role, p in roles.items() if role in wanted or role == "label" or p not in dropped}
    return Columns(
        offered.names,
        dropped=frozenset(p for p in dropped if p is not None) | offered.dropped,
        nominal=_nominal(offered, trained),
        **roles,
    )


def _drops(offered: Columns, request: Request) -> list[Column]:
    """A,B is two columns, unless one has that header."""
    drops: list[Column] = []
    for column in request.spec.drop:
        whole = isinstance(column, int) or find_name(column, offered.names)
        drops += [column] if whole else [part.strip() for part in str(column).split(",") if part.strip()]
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
            found = _as_in_training(position, trained, offered)
            if found is not None or role != "bag":
                return found
    return _find(column, role, offered, request)


def _guesses(role: str, offered: Columns, trained: Columns | None, request: Request) -> Iterator[int | None]:
    """Where a column that no flag names may be, the likeliest first."""
    as_trained = (
        _as_in_training(trained.roles[role], trained, offered) if trained and role in trained.roles else None
    )
    if offered.named and trained and trained.named:
        yield as_trained
    if role != "group":
        for position in (offered.roles.get(role), _find(role, role, offered, request, required=False)):
            if not _is_training_feature(position, offered, request):
                yield position
    if not offered.roles:
        yield as_trained


def _position(column: Column, width: int) -> int | None:
    number = int(column) if _POSITION.fullmatch(str(column)) else 0
    return (number - 1 if number > 0 else width + number) if 0 < abs(number) <= width else None


def _find(column: Column, role: str, offered: Columns, request: Request, required: bool = True) -> int | None:
    width = len(offered.names)
    by_name = find_name(str(column), offered.names)
    if (position := _position(column, width)) is not None:
        if by_name and by_name != [position]:
            request.note(f"--{role} {column} is read as a position, so it means {offered.title(position)}.")
        return position
    if len(by_name) == 1:
        return by_name[0]
    if by_name:
        raise request.error(
            f"columns {listed(p + 1 for p in by_name)} are all headed '{column}'. "
            f"Choose one with {option(role, by_name[0] + 1)}."
        )
    if required and role in request.optional and not request.like:
        request.note(f"There is no column '{column}', so --{role} is not used here.")
    if not required or role in request.optional:
        return None
    if _POSITION.fullmatch(str(column)):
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
            if len(set(map(str, positions)) - set(map(str, _drops(offered, request)))) > 1:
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
        f"The columns are {listed(map(quoted, filter(None, offered.names)), 12)}."
    )
