"""The order of classes, and which of two is positive."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from milrun.core.errors import UserError, suggest
from milrun.core.vocabulary import AFFIRMATIVES, NEGATIONS, UNREMARKABLE

_WORD = re.compile(r"[^\W_]+|[+-]$")  # A sign counts only at the end, as in CMV-.


def as_number(label: str) -> float | None:
    """The finite number that a label spells, or None."""
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in label else None


def order_classes(labels: Sequence[str], positive: str | None = None) -> tuple[str, ...]:
    """The classes of these bag labels: (negative, positive) if there are two, else in sorted order.

    If neither `positive` nor the names say which of two is positive, the rarer is, or else the later.
    A class's position here is its code, so "the first class takes a tie" covers both cases.
    """
    counts = Counter(labels)
    numeric = all(as_number(label) is not None for label in counts)
    classes = sorted(counts, key=float) if numeric else sorted(counts)
    if positive is not None and len(classes) > 2:
        raise UserError(f"A positive class needs two classes, and there are {len(classes)}. Leave it out.")
    if positive is not None:
        positive = find_class(positive, classes)
    if len(classes) != 2:
        return tuple(classes)
    first, last = classes
    if positive is None:
        positive = plainly_positive(first, last) or (first if counts[first] < counts[last] else last)
    return (last, first) if positive == first else (first, last)


def plainly_positive(first: str, second: str) -> str | None:
    """The one of two classes that their names show to be positive, or None if they do not."""
    if as_number(first) is not None and as_number(second) is not None:
        return max(second, first, key=float)
    if (first in UNREMARKABLE) != (second in UNREMARKABLE):
        return second if first in UNREMARKABLE else first
    return second if _denies(first, second) else first if _denies(second, first) else None


def find_class(name: str, classes: Sequence[str]) -> str:
    """The class that --positive names, in any case, or as the same number."""
    if name in classes:
        return name
    number = as_number(name)
    alike = [
        c for c in classes if c.lower() == name.lower() or (number is not None and as_number(c) == number)
    ]
    if len(alike) == 1:
        return alike[0]
    raise UserError(f"The positive class '{name}' is not among the labels. {suggest(name, classes)}")


def _denies(denial: str, claim: str) -> bool:
    """Whether one name says no to the other, as "non-musk" does to "musk", and "ER-" to "ER+"."""
    denied, claimed = _WORD.findall(denial.lower()), _WORD.findall(claim.lower())
    if any("".join(denied) == no + "".join(claimed) for no in NEGATIONS):
        return True
    differing = [pair for pair in zip(denied, claimed, strict=False) if pair[0] != pair[1]]
    return (
        len(denied) == len(claimed)
        and bool(differing)
        and all(yes in AFFIRMATIVES.get(no, ()) for no, yes in differing)
    )
