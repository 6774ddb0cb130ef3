"""From each instance's label to each bag's class."""

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.class_order import as_number, order_classes
from milrun.core.errors import UserError
from milrun.data.spec import option
from milrun.data.tables.instances import InstanceTable, Request, appearance, encode, listed, quoted

UNLABELLED: tuple[tuple[str, ...], Ints] = ((), np.empty(0, dtype=np.intp))
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "<na>"}


def classify_bags(
    table: InstanceTable, owners: Ints, ids: list[str], request: Request
) -> tuple[tuple[str, ...], Ints]:
    """The classes, and each bag's position among them. `owners` gives each instance's bag."""
    if "label" not in table.texts or not request.uses_labels:
        return UNLABELLED
    known = request.like.classes if request.like else ()
    names, codes = _merge_spellings(*encode(table.texts["label"]), known, request)
    if blank := _blank_labels(names, known):
        instance = int(np.isin(codes, blank).argmax())
        if request.like:
            if len(blank) < len(names):
                request.note(f"The labels are not used, as {table.place(instance)} has none.")
            return UNLABELLED
        text = names[codes[instance]]
        raise request.error(
            f"the label is {f'{quoted(text)}, which means missing' if text else 'empty'}. "
            "Give the row its class, or remove it.",
            table.place(instance, "label"),
        )
    firsts = np.unique(owners, return_index=True)[1]
    odd = np.flatnonzero(codes != codes[firsts][owners])
    if known:
        classes = (*known, *(name for name in names if name not in known))
        if unknown := classes[len(known) :]:
            request.note(f"Labels that the training data lacks: {listed(map(quoted, unknown))}.")
    else:
        classes = _order([names[code] for code in (codes if len(odd) else codes[firsts])], request)
    positions = {name: position for position, name in enumerate(classes)}
    bag_codes = np.zeros(len(ids), dtype=np.intp)
    np.maximum.at(bag_codes, owners, np.array([positions[name] for name in names])[codes])
    if len(odd) and len(classes) > 2:
        first = firsts[owners[odd[0]]]
        problem = (
            f"bag {quoted(ids[owners[first]])} is labelled {quoted(names[codes[odd[0]]])} here and "
            f"{quoted(names[codes[first]])} in {table.place(first)}. With more than two classes "
            f"({listed(map(quoted, classes))}), a bag's rows must agree. "
            "Mend the labels, or check --bag and --label."
        )
        if not request.like:
            raise request.error(problem, table.place(odd[0], "label"))
        request.note(f"The labels are not used. In {table.place(odd[0])}, {problem}")
        return UNLABELLED
    if len(odd):
        mixed = listed(quoted(ids[bag]) for bag in np.unique(owners[odd]))
        request.note(
            f"Bags whose instances' labels differ count as positive ({quoted(classes[1])}): {mixed}."
        )
    if not request.like:
        _check_balance(classes, bag_codes, request)
    return classes, bag_codes


def _merge_spellings(
    spellings: list[str], codes: Ints, known: tuple[str, ...], request: Request
) -> tuple[list[str], Ints]:
    """1, 1.0 and +1 are one class, as are Yes and yes. It takes the commonest spelling."""

    def meaning(label: str) -> float | str:
        number = as_number(label.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        return appearance(label).casefold() if number is None or abs(number) >= 2**53 else number

    first: dict[float | str, str] = {}
    for label in (*known, *(spellings[k] for k in np.argsort(-np.bincount(codes), kind="stable"))):
        first.setdefault(meaning(label), label)
    merged = [first[meaning(label)] for label in spellings]
    if changed := [f"{quoted(a)} as {quoted(b)}" for a, b in zip(spellings, merged, strict=True) if a != b]:
        request.note(f"Labels read as one class: {listed(changed)}.")
    names, recoded = encode(merged)
    return names, recoded[codes]


def _blank_labels(names: list[str], known: tuple[str, ...]) -> list[int]:
    """NA can be a class's name, but beside numbers or a pair of classes it marks a missing label."""
    others = [name for name in names if name.casefold() not in _MISSING | {"", "?"}]
    na_is_missing = bool(known) or len(others) <= 2 or all(as_number(name) is not None for name in others)
    return [
        code
        for code, name in enumerate(names)
        if name in ("", "?") or (na_is_missing and name.casefold() in _MISSING and name not in known)
    ]


def _order(labels: list[str], request: Request) -> tuple[str, ...]:
    try:
        return order_classes(labels, request.spec.positive if len(set(labels)) > 1 else None)
    except UserError as error:
        raise request.error(str(error), "--positive") from error


def _check_balance(classes: tuple[str, ...], codes: Ints, request: Request) -> None:
    counts = np.bincount(codes)
    if np.count_nonzero(counts) < 2:
        raise request.error(
            f"every bag has the label {quoted(classes[codes[0]])}, and learning needs two classes or more. "
            f"Add bags of another class, or name the right column with {option('label', 'COLUMN')}."
        )
    if len(classes) == 2:
        change = "" if request.spec.positive is not None else " (--positive changes that)"
        request.note(f"The positive class is {quoted(classes[1])}, against {quoted(classes[0])}{change}.")
    elif lone := [quoted(classes[code]) for code in np.flatnonzero(counts == 1)]:
        request.note(
            f"Of {len(classes):,} classes, these have one bag only: {listed(lone)}. Check the labels."
        )
