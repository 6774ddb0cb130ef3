"""Which cells of a survival table say that the event happened."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.core.vocabulary import (
    HAPPENED,
    MARKS_EVENT,
    MARKS_NO_EVENT,
    NO,
    NOT_HAPPENED,
    YES,
)
from milrun.data.bag_table.bag_table import BagTable
from milrun.data.cells import encode, loose_number
from milrun.data.journal import Journal
from milrun.data.read.names import name_key
from milrun.data.read.reading import listed, quoted
from milrun.data.spec import DataSpec, option


def read_events(bags: BagTable, header: str, censored: bool, positive: str | None) -> Bools:
    """Which rows mark the event. With `censored`, yes means that it did not happen.

    `positive` is the value that means yes. It is needed for a coding such as 1 and 2, and overrules others.
    """
    texts, codes = encode(bags.cells(header))
    values = list(map(_value, texts))
    meanings = {value: _event_meaning(value, censored) for value in values}
    unclear = np.array([meanings[value] is None for value in values])
    if len(meanings) > 2 and (unclear.any() or len(set(map(type, values))) > 1):
        counts = np.bincount(codes)
        odd = min(range(len(texts)), key=lambda k: (not unclear[k], counts[k]))
        problem = f"{{cell}} is a third value, among {listed(map(quoted, texts))}."
        raise bags.error(
            header, codes == odd, f"{problem} An event either happened or did not: write 1 or 0."
        )
    chosen = None if positive is None else _value(positive)
    if not unclear.any() and (chosen is None or _event_meaning(chosen, censored) == (not censored)):
        return np.array([meanings[value] for value in values], dtype=bool)[codes]
    if chosen is not None and len({*values, chosen}) <= 2 and all(type(v) is type(chosen) for v in values):
        return np.array([(value == chosen) != censored for value in values])[codes]
    marks = "that a bag is censored" if censored else "the event"
    cause = (
        f"which value marks {marks} would be a guess"
        if chosen is None
        else f"--positive {positive} does not fit"
    )
    raise bags.error(
        header,
        unclear[codes],
        f"it holds {listed(map(quoted, texts))}, so {cause}. Name the value that marks {marks}, as in "
        f"{option('positive', max(texts))}, or write 1 and 0.",
    )


def _event_meaning(value: float | str, censored: bool) -> bool | None:
    """Whether a cell says that the event happened, or None if it does not explain itself."""
    if isinstance(value, float):
        return bool(value) != censored if value in (0, 1) else None
    code, _, word = value.rpartition(":")  # As in cBioPortal's 1:DECEASED.
    if word in HAPPENED or word in NOT_HAPPENED:
        return word in HAPPENED
    answer = {"0": False, "1": True}.get(code.strip(), True if word in YES else False if word in NO else None)
    return None if answer is None else answer != censored


def report_coding(
    cells: NDArray[Any], happened: Bools, header: str, role: str, spec: DataSpec, journal: Journal
) -> None:
    """Say which values mark the event, and warn if the header or the words suggest the opposite."""
    if marks := list(dict.fromkeys(cells[happened])):
        journal.note(
            "event-coding", f"In column '{header}', {listed(map(quoted, marks))} marks the event.", header
        )
    words = {cell: cell.rpartition(":")[2] for cell in set(cells)}
    denies_event = header in MARKS_NO_EVENT
    is_opposite = denies_event if role == "event" else header in MARKS_EVENT and not denies_event
    # Cells such as Dead and Alive say what happened whatever their header.
    if (
        is_opposite
        and spec.positive is None
        and not any(w in HAPPENED | NOT_HAPPENED for w in words.values())
    ):
        marked, other = ("censored bags", "event") if role == "censored" else ("event", "censored")
        remedy = f"If it marks the opposite, use {option(other, header)} in place of --{role}."
        journal.warn(
            "event-direction", f"Column '{header}' is read as marking the {marked}. {remedy}", header
        )
    elif denials := [quoted(mark) for mark in marks if words[mark] in NOT_HAPPENED]:
        text = (
            f"{listed(denials)} is read as the event, as --positive asks. Leave that out to read the words."
        )
        journal.warn("event-direction", text, header)


def _value(text: str) -> float | str:
    number = loose_number(text)
    return name_key(text) if number is None else number
