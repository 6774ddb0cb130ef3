"""The order of classes, and which of two is positive."""

import math
from collections import Counter
from collections.abc import Sequence

from milrun.core.errors import UserError, suggest

_AFFIRMATIVE_OF = {
    "false": "true", "f": "t", "no": "yes", "negative": "positive", "neg": "pos", "-": "+",
    "absent": "present", "control": "case", "benign": "malignant",
}  # fmt: skip
_UNREMARKABLE = ("normal", "healthy", "control", "benign", "negative", "background", "none")
_NEGATIONS = ("non", "non-", "non_", "non ", "not ", "not-", "not_", "no ", "no-", "no_", "in", "un")


def as_number(label: str) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in label else None


def order_classes(labels: Sequence[str], positive: str | None = None) -> tuple[str, ...]:
    """The classes of these bag labels: (negative, positive) if there are two, else in sorted order.

    A class's position here is its code, so "the first class takes a tie" covers both cases.
    """
    counts = Counter(labels)
    numeric = all(as_number(label) is not None for label in counts)
    classes = sorted(counts, key=float) if numeric else sorted(counts)
    if positive is not None:
        positive = _find_class(positive, classes)
    if len(classes) != 2:
        return tuple(classes)
    first, last = classes
    if positive is None:
        if numeric or _affirms(last, first):
            positive = last
        else:
            positive = first if _affirms(first, last) or counts[first] < counts[last] else last
    return (last, first) if positive == first else (first, last)


def positive_is_plain(classes: Sequence[str]) -> bool:
    """Whether the names alone show that the second of two classes is the positive one."""
    negative, positive = classes
    numeric = as_number(negative) is not None and as_number(positive) is not None
    return numeric or _affirms(positive, negative) or negative.lower() in _UNREMARKABLE


def _affirms(word: str, opposite: str) -> bool:
    word, opposite = word.lower(), opposite.lower()
    if opposite == "n":
        return word in ("y", "p")
    return _AFFIRMATIVE_OF.get(opposite) == word or any(opposite == no + word for no in _NEGATIONS)


def _find_class(name: str, classes: list[str]) -> str:
    if len(classes) > 2:
        raise UserError(f"A positive class needs two classes, and there are {len(classes)}. Leave it out.")
    number = as_number(name)
    alike = [
        c for c in classes if c.lower() == name.lower() or (number is not None and as_number(c) == number)
    ]
    if name in classes:
        return name
    if len(alike) == 1:
        return alike[0]
    raise UserError(f"The positive class '{name}' is not among the labels. {suggest(name, classes)}")
