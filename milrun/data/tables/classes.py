"""From the cells of a label column to each bag's class."""

import re

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.class_order import order_classes, plainly_positive
from milrun.core.errors import UserError
from milrun.data.spec import option
from milrun.data.tables.cells import (
    Cells,
    likely_means_nothing,
    loose_number,
    may_mean_nothing,
    means_nothing,
)
from milrun.data.tables.instances import Request, appearance, listed, quoted

_SEVERAL = re.compile(r"\s*[;,|/+&]\s*")


def classify_bags(
    cells: Cells, ids: list[str], pooled: bool, request: Request
) -> tuple[tuple[str, ...], Ints]:
    """The classes, and each bag's position among them."""
    known = request.like.classes if request.like else ()
    cells = _merge_spellings(cells, known, request)
    odd = cells.differing()
    if known:
        classes = (*known, *(name for name in cells.texts if name not in known))
        if unknown := classes[len(known) :]:
            request.caution(f"Labels that the training data lacks: {listed(map(quoted, unknown))}.")
    else:
        classes = _order(
            [cells.texts[code] for code in cells.codes] if len(odd) else cells.of_bags(), request
        )
    if len(odd):
        _allow_mixed_bags(cells, odd, classes, ids, pooled, request)
    positions = {name: position for position, name in enumerate(classes)}
    codes = np.zeros(len(ids), dtype=np.intp)
    np.maximum.at(codes, cells.owners, np.array([positions[name] for name in cells.texts])[cells.codes])
    if not request.like:
        _check_balance(classes, codes, request)
        if not cells.declared:
            _warn_of_odd_classes(classes, request)
    return classes, codes


def missing_labels(cells: Cells, request: Request) -> Bools:
    """Which texts are no class. NA can name one, but not beside numbers or a pair of classes."""
    known = {*cells.declared, *(request.like.classes if request.like else ())}
    others = {text.casefold() for text in cells.texts if not may_mean_nothing(text)}
    beside_numbers = len(others) > 1 and all(loose_number(text) is not None for text in others)
    unlikely = (
        bool(request.like) or len({t.casefold() for t in cells.texts if not likely_means_nothing(t)}) <= 2
    )
    doubtful = _doubtful(cells.texts) if request.spec.skip_unmatched or request.like or beside_numbers else []
    return np.array(
        [
            text not in known
            and (
                means_nothing(text)
                or text in doubtful
                or (unlikely and likely_means_nothing(text))
                or (beside_numbers and text == "None")
            )
            for text in cells.texts
        ]
    )


def _doubtful(labels: list[str] | tuple[str, ...]) -> list[str]:
    """Labels such as "unknown", beside at least two that are plainly classes. Beside +, - is one too."""
    doubtful = [label for label in labels if may_mean_nothing(label)]
    if any(label.startswith("+") and loose_number(label) is None for label in labels):
        doubtful = [label for label in doubtful if label.strip("-")]
    return doubtful if len(labels) - len(doubtful) >= 2 else []


def _merge_spellings(cells: Cells, known: tuple[str, ...], request: Request) -> Cells:
    """1, 1.0 and +1 are one class, as are Yes and yes. It takes the commonest spelling."""

    def meaning(label: str) -> float | str:
        number = loose_number(label)
        return appearance(label).casefold() if number is None or abs(number) >= 2**53 else number

    first: dict[float | str, str] = {}
    for label in (*known, *(cells.texts[k] for k in np.argsort(-np.bincount(cells.codes), kind="stable"))):
        first.setdefault(meaning(label), label)
    distinct = {*known, *(() if known else cells.declared)}
    merged = [label if label in distinct else first[meaning(label)] for label in cells.texts]
    if changed := [f"{quoted(a)} as {quoted(b)}" for a, b in zip(cells.texts, merged, strict=True) if a != b]:
        request.caution(f"Labels read as one class: {listed(changed)}.")
    return cells.respelt(merged)


def _order(labels: list[str], request: Request) -> tuple[str, ...]:
    try:
        return order_classes(labels, request.spec.positive if len(set(labels)) > 1 else None)
    except UserError as error:
        raise request.error(str(error), "--positive") from error


def _allow_mixed_bags(
    cells: Cells, odd: Ints, classes: tuple[str, ...], ids: list[str], pooled: bool, request: Request
) -> None:
    """A bag with one positive instance is positive. That needs two classes, and no doubt of which."""
    if len(classes) > 2 or not (cells.of_instances or pooled):
        remedy = "A bag has one label: mend the rows, or check --bag and --label."
        raise cells.conflict(int(odd[0]), ids, "label", remedy)
    if request.spec.positive is None and not request.like and (pooled or not plainly_positive(*classes)):
        remedy = (
            "Mend the labels or, to count a bag as positive if any part of it is, name the positive class, "
            f"as in {option('positive', classes[1])}."
        )
        raise cells.conflict(int(odd[0]), ids, "label", remedy)
    mixed = listed(quoted(ids[bag]) for bag in np.unique(cells.owners[odd]))
    request.caution(f"Bags whose instances' labels differ count as positive ({quoted(classes[1])}): {mixed}.")


def _check_balance(classes: tuple[str, ...], codes: Ints, request: Request) -> None:
    counts = np.bincount(codes)
    if np.count_nonzero(counts) < 2:
        remedy = f"Add bags of another class, or name the right column with {option('label', 'COLUMN')}."
        if request.skipped:
            remedy = f"Keep bags of another class too. {' '.join(request.skipped)}"
        raise request.error(
            f"every bag has the label {quoted(classes[codes[0]])}, and learning needs two classes or more. "
            + remedy
        )
    if len(classes) == 2:
        change = "" if request.spec.positive is not None else " (--positive changes that)"
        request.note(f"The positive class is {quoted(classes[1])}, against {quoted(classes[0])}{change}.")
    elif lone := [quoted(classes[code]) for code in np.flatnonzero(counts == 1)]:
        request.caution(
            f"Of {len(classes):,} classes, these have one bag only: {listed(lone)}. Check the labels."
        )
    if len(classes) > 10 and request.spec.task is None and None not in map(loose_number, classes):
        request.caution(
            f"The labels are {len(classes):,} classes. If they are a quantity, use --task number."
        )


def _warn_of_odd_classes(classes: tuple[str, ...], request: Request) -> None:
    if doubtful := _doubtful(classes):
        request.warn(
            f"Used as a class, but may mean that the label is missing: {listed(map(quoted, doubtful))}. "
            f"If so, leave those bags out with {option('skip_unmatched', True)}."
        )
    parts = {
        name: frozenset(part.strip("'\"") for part in _SEVERAL.split(name.strip("[](){}")) if part)
        for name in classes
        if loose_number(name) is None
    }
    alone = {part for found in parts.values() if len(found) == 1 for part in found} | set(classes)
    several = [name for name, found in parts.items() if len(found) > 1]
    reordered = len({parts[name] for name in several if "+" not in name}) < sum("+" not in n for n in several)
    if several and (reordered or any(parts[name] <= alone for name in several)):
        request.warn(
            f"Some cells look like several labels, and each combination is used as a class of its own: "
            f"{listed(map(quoted, several))}. Give each label a column, and choose one with --label."
        )
