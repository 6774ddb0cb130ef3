"""Whether each bag's event happened, from a column coded as people code it."""

import re

import numpy as np

from milrun.core.arrays import Bools
from milrun.data.spec import option
from milrun.data.tables.cells import Cells, loose_number
from milrun.data.tables.instances import Request, listed, quoted
from milrun.data.tables.names import name_key

# These say what happened, whichever flag names their column.
_HAPPENED = re.compile(
    r"dead|deceased|died|death|event|uncensored|observed|relapsed?|recurred|recurrence|progressed|progression"
    r"|recurred/progressed|dead with tumou?r"
)
_NOT_HAPPENED = re.compile(r"alive|living|censored|disease ?free|no (event|relapse|recurrence|progression)")
_ANSWERS = {
    "yes": True,
    "y": True,
    "true": True,
    "t": True,
    "no": False,
    "n": False,
    "false": False,
    "f": False,
}


def read_events(cells: Cells, censored: bool, request: Request) -> Bools:
    """Whether each of the column's texts marks the event. With `censored`, yes means that it does not."""
    values = [_value(text) for text in cells.texts]
    chosen = None if request.spec.positive is None else _value(request.spec.positive)
    meanings = {value: _meaning(value, censored) for value in values}
    if len(meanings) > 2 and (None in meanings.values() or len({type(value) for value in values}) > 1):
        raise _third_value(cells, values, meanings)
    if chosen is not None and _needs_choice({*values, chosen}):
        meanings = {value: (value == chosen) != censored for value in meanings}
    elif None in meanings.values():
        marks = "that a bag is censored" if censored else "the event"
        raise cells.error(
            f"it holds {listed(map(quoted, cells.texts))}, so which value marks {marks} would be a guess. "
            f"Say which, as in {option('positive', max(cells.texts))}, or write 1 and 0.",
            cells.first_with([meanings[value] is None for value in values]),
        )
    events = np.array([meanings[value] for value in values], dtype=bool)
    if marked := [quoted(text) for text, event in zip(cells.texts, events, strict=True) if event]:
        request.note(f"In column '{cells.header}', {listed(marked)} marks the event.")
    if (
        not censored
        and set(values) <= {0, 1, *_ANSWERS}
        and re.search(r"censor|cnsr|alive", name_key(cells.header))
    ):
        request.warn(
            f"Column '{cells.header}' is read as marking the event. If it marks the bags that had none, use "
            f"{option('censored', cells.header)} in place of --event."
        )
    return events


def _needs_choice(values: set[float | str]) -> bool:
    """Whether these are the values of a coding that does not explain itself, such as 1 and 2."""
    alike = len(values) <= 2 and len({type(value) for value in values}) == 1
    return alike and any(_meaning(value, False) is None for value in values)


def _value(text: str) -> float | str:
    """What spellings of one value share."""
    number = loose_number(text)
    return name_key(text) if number is None else number


def _meaning(value: float | str, censored: bool) -> bool | None:
    if isinstance(value, float):
        return bool(value) != censored if value in (0, 1) else None
    code, _, word = value.rpartition(":")  # As in cBioPortal's 1:DECEASED.
    word = word.strip()
    if _HAPPENED.fullmatch(word) or _NOT_HAPPENED.fullmatch(word):
        return bool(_HAPPENED.fullmatch(word))
    answer = {"0": False, "1": True}.get(code.strip(), _ANSWERS.get(word))
    return None if answer is None else answer != censored


def _third_value(
    cells: Cells, values: list[float | str], meanings: dict[float | str, bool | None]
) -> Exception:
    counts = np.bincount(cells.codes)
    odd = min(range(len(values)), key=lambda k: (meanings[values[k]] is not None, counts[k]))
    return cells.error(
        f"{quoted(cells.texts[odd])} is a third value, among {listed(map(quoted, cells.texts))}. An event "
        "either happened or did not: write 1 or 0.",
        int((cells.codes == odd).argmax()),
    )
