"""What is to be predicted of each bag: a class, a number, or the time to an event."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.errors import UserError
from milrun.core.targets import Numbers, Survival
from milrun.data.broken_cells import LARGEST
from milrun.data.dataset import NUMBER_GUESSED
from milrun.data.readers.numbers import is_number
from milrun.data.spec import option
from milrun.data.tables.cells import Cells, loose_number, may_mean_nothing
from milrun.data.tables.classes import classify_bags, missing_labels
from milrun.data.tables.events import read_events
from milrun.data.tables.instances import Request, quoted
from milrun.data.tables.roster import Roster

_MOST_CLASSES = 10  # Labels with more distinct values, not all whole, are a measured number.


@dataclass(frozen=True, eq=False)
class Targets:
    """As `Dataset` holds them. All are empty for unlabelled bags."""

    classes: tuple[str, ...] = ()
    codes: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    measured: Numbers | Survival | None = None
    unguessed: tuple[tuple[str, ...], Ints] | None = None


def target_columns(roster: Roster, request: Request) -> dict[str, Cells]:
    """By role: the label, or the time and the event. Empty if the bags are unlabelled."""
    survival = request.like.task == "survival" if request.like else request.spec.time is not None
    event = "censored" if "censored" in roster.roles else "event"
    wanted = ("time", event) if survival else ("label",)
    if not request.uses_labels or any(role not in roster.roles for role in wanted):
        return {}
    return {role: roster.roles[role] for role in wanted}


def missing_targets(roster: Roster, request: Request) -> dict[str, tuple[Cells, Bools]]:
    """Each column of the target, with which of its texts stand for no value."""
    found = {}
    for role, cells in target_columns(roster, request).items():
        if role == "label" and (request.like.task if request.like else request.spec.task) != "number":
            found[role] = cells, missing_labels(cells, request)
        else:
            found[role] = cells, np.array([may_mean_nothing(text) or text == "None" for text in cells.texts])
    return found


def read_targets(roster: Roster, pooled: bool, request: Request) -> Targets:
    """Bags to predict need no targets, so there a fault in them only means that they are not used."""
    if not request.like or request.labelled:
        return _read(roster, pooled, request)
    for cells, missing in missing_targets(roster, request).values():
        if missing.any():
            if not missing.all():
                place = ", ".join(cells.locate(cells.first_with(missing)))
                request.note(f"The labels are not used, as {place} has none.")
            return Targets()
    try:
        return _read(roster, pooled, request)
    except UserError as error:
        request.note(f"The labels are not used. {error}")
        return Targets()


def _read(roster: Roster, pooled: bool, request: Request) -> Targets:
    columns, ids = target_columns(roster, request), roster.ids
    if not columns:
        return Targets()
    if "time" in columns:
        if "label" in roster.roles and not request.like:
            request.note(f"Column '{roster.roles['label'].header}' is not used, as survival is predicted.")
        return Targets(measured=_survival(columns, ids, request))
    cells, task = columns["label"], request.like.task if request.like else request.spec.task
    if task == "classes" or (task is None and not _looks_measured(cells)):
        return Targets(*classify_bags(cells, ids, pooled, request))
    other = "" if task else f" If the labels are classes, use {option('task', 'classes')}."
    numbers = Numbers(_numbers(cells, "label", ids, request, other))
    if numbers.defect and not request.like:
        raise cells.error(f"the bags {numbers.defect}, so there is nothing to learn. Check --label.", 0)
    if task is not None:
        return Targets(measured=numbers)
    request.note(NUMBER_GUESSED)
    unguessed = None
    with suppress(UserError):
        quiet = replace(
            request, spec=replace(request.spec, positive=None), notes=[], cautions=[], warnings=[]
        )
        unguessed = classify_bags(cells, ids, pooled, quiet)
    return Targets(measured=numbers, unguessed=unguessed)


def _looks_measured(cells: Cells) -> bool:
    """A few texts among such numbers are slips, and must not turn every number into a class."""
    numeric = [text for text in cells.texts if is_number(text)]
    values = {loose_number(text) for text in numeric} - {None}
    many = len(values) > _MOST_CLASSES and 2 * len(numeric) > len(cells.texts)
    return many and not cells.declared and any(value % 1 for value in values if value)


def _numbers(cells: Cells, noun: str, ids: list[str], request: Request, other: str = "") -> Floats:
    numbers = cells.numbers(request)
    if np.isnan(numbers).any():
        cell = cells.first_with(np.isnan(numbers))
        raise cells.error(
            f"the {noun} {quoted(cells.text(cell))} is not a number. Mend the cell.{other}", cell
        )
    if (huge := np.abs(numbers) > LARGEST).any():
        cell = cells.first_with(huge)
        raise cells.error(
            f"the {noun} {quoted(cells.text(cell))} is too large to compute with. If it marks a missing "
            "value, leave the cell empty. Otherwise rescale the column.",
            cell,
        )
    if noun == "time" and (numbers < 0).any():
        cell = cells.first_with(numbers < 0)
        raise cells.error(f"the time {quoted(cells.text(cell))} is negative. Mend the cell.", cell)
    return _one_for_each(cells, numbers, noun, ids)


def _one_for_each(cells: Cells, meanings: np.ndarray, noun: str, ids: list[str]) -> np.ndarray:
    if len(odd := cells.differing(meanings)):
        remedy = f"It differs within the bag, which has one {noun}: mend the rows, or check --bag and --pool."
        raise cells.conflict(int(odd[0]), ids, noun, remedy)
    return meanings[cells.codes[cells.firsts]]


def _survival(columns: dict[str, Cells], ids: list[str], request: Request) -> Survival:
    censored = "censored" in columns
    cells = columns["censored" if censored else "event"]
    times = _numbers(columns["time"], "time", ids, request)
    survival = Survival(times, _one_for_each(cells, read_events(cells, censored, request), "event", ids))
    if survival.defect and not request.like:
        raise cells.error(
            f"the bags {survival.defect}, so there is nothing to learn. Check the column, and that it is not "
            f"the opposite coding, which --{'event' if censored else 'censored'} reads."
            + "".join(f" {warning}" for warning in request.warnings),
            0,
        )
    return survival
