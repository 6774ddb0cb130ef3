"""What is to be predicted: which kind of target, which classes, and which of them is positive."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools
from milrun.core.class_order import find_class, order_classes, plainly_positive
from milrun.core.errors import UserError
from milrun.core.vocabulary import GAP, LIKELY_GAP, POSSIBLE_GAP
from milrun.data.apply.target_values import as_training_labels, bag_targets, target_gaps, target_headers
from milrun.data.bag_table.bag_table import PART, BagTable
from milrun.data.cells import encode, label_key, loose_number
from milrun.data.dataset import BagTargets
from milrun.data.headers import split_list
from milrun.data.journal import Journal
from milrun.data.read.numbers import is_number
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec, option

_MOST_CLASSES = 10  # Labels with more distinct values, not all whole, are a measured number.
_FEWEST_ONE_SIDED = 3
_SEVERAL = re.compile(r"\s*[;,|/+&]\s*")


def check_target_options(spec: DataSpec, journal: Journal) -> None:
    """Refuse options that ask for two kinds of target at once."""
    outcomes = [role for role in ("event", "censored") if getattr(spec, role) is not None]
    if spec.task not in (None, "classes", "number"):
        raise journal.error(
            f"task is {spec.task!r}, but must be 'classes' or 'number'. For survival, give `time`."
        )
    if len(outcomes) == 2:
        raise journal.error("--event and --censored are opposite codings of one column. Give one of them.")
    if bool(outcomes) != (spec.time is not None):
        raise journal.error("survival needs both --time COLUMN and --event COLUMN (or --censored COLUMN).")
    for first, is_given, rivals in (
        ("--time", spec.time is not None, ("task", "classes", "order", "targets")),
        ("--task number", spec.task == "number", ("classes", "order", "positive")),
        ("--order", bool(spec.order), ("positive",)),
    ):
        if is_given and (given := [rival for rival in rivals if rival in spec.given]):
            raise journal.error(f"{first} and --{given[0]} ask for different kinds of target. Leave one out.")


def infer_gaps(schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal) -> dict[str, Bools]:
    """For each of the target's columns, which rows have no value there."""
    if spec.time is not None:
        gaps = target_gaps(replace(schema, task="survival"), bags, spec)
        _warn_of_one_sided_times(bags, gaps, journal)
        return gaps
    header = bags.roles["label"]
    texts, codes = encode(bags.cells(header))
    if listed_classes := _listed_classes(spec, texts):
        schema = replace(schema, classes=listed_classes, ordered=bool(spec.order))
        held = set(as_training_labels(schema, texts).values())
        if absent := [quoted(name) for name in listed_classes if name not in held]:
            text = f"No bag has the label {listed(absent)}. '{header}' holds {listed(map(quoted, texts))}."
            journal.warn("value-unknown", text, header)
        return target_gaps(schema, bags, spec)
    if spec.task == "number":
        return target_gaps(replace(schema, task="number"), bags, spec)
    missing = _missing_labels(texts, spec.skip_unmatched or bool(spec.targets))
    missing -= set(bags.origins[header].levels)  # What the file declares as a class is one.
    return {header: np.array([text in missing for text in texts])[codes]}


def infer_target(
    schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal
) -> tuple[Schema, BagTargets]:
    """Add the target to the schema, and apply it. The bags have no gap in their targets."""
    if spec.time is not None:
        return _survival(schema, bags, spec, journal)
    header = bags.roles["label"]
    told = spec.task or ("classes" if spec.classes or spec.order else None)
    if told == "classes" or (told is None and not _looks_measured(bags, header)):
        return _classes(schema, bags, spec, journal)
    if spec.positive is not None:
        raise journal.error(
            "the labels look measured, and a number has no positive class. Leave out --positive, or add "
            "--task classes."
        )
    numbers = replace(schema, task="number")
    targets = bag_targets(numbers, bags, spec, journal)
    if targets.measured is not None and targets.measured.defect:
        problem = f"the bags {targets.measured.defect}, so there is nothing to learn. Check --label."
        raise bags.error(header, np.ones(1, dtype=bool), problem)
    if told is None:
        text = (
            f"The labels in '{header}' look measured, so a number is predicted (--task classes changes that)."
        )
        journal.note("number-guessed", text, header)
        with suppress(UserError):
            as_classes = _classes(schema, bags, spec, Journal(journal.source))[1]
            targets = replace(targets, unguessed=(as_classes.classes, as_classes.codes))
    return numbers, targets


def _listed_classes(spec: DataSpec, texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(split_list(spec.order or spec.classes, texts)))


def _missing_labels(texts: list[str], skipping: bool) -> set[str]:
    """The texts that stand for no label.

    NA can name a class, but not beside numbers or only one other class. "unknown" can, unless `skipping`.
    """
    plain = {text.casefold() for text in texts if text not in POSSIBLE_GAP} - {"none"}
    beside_numbers = len(plain) > 1 and all(loose_number(text) is not None for text in plain)
    few = len({text.casefold() for text in texts if text not in LIKELY_GAP}) <= 2
    gaps = {text for text in texts if text in (LIKELY_GAP if few else GAP)}
    if skipping or beside_numbers:
        gaps.update(_doubtful(texts))
    return gaps | {"None"} if beside_numbers else gaps


def _doubtful(labels: list[str] | tuple[str, ...]) -> list[str]:
    """The labels such as "unknown", if two others are plainly classes. Beside "+", "-" is plainly one."""
    doubtful = [label for label in labels if label in POSSIBLE_GAP]
    if any(label.startswith("+") and loose_number(label) is None for label in labels):
        doubtful = [label for label in doubtful if label.strip("-")]
    return doubtful if len(labels) - len(doubtful) >= 2 else []


def _looks_measured(bags: BagTable, header: str) -> bool:
    """Whether the labels are many numbers, not all whole. A few texts among them are slips to be mended."""
    texts = set(bags.cells(header))
    numeric = list(filter(is_number, texts))
    values = {value for value in map(loose_number, numeric) if value is not None}
    many = len(values) > _MOST_CLASSES and 2 * len(numeric) > len(texts)
    return many and not bags.origins[header].levels and any(value % 1 for value in values)


def _classes(schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal) -> tuple[Schema, BagTargets]:
    header = bags.roles["label"]
    labels = _commonest_spellings(schema, bags, spec)
    of_bags = labels[bags.firsts].tolist()
    is_mixed = len(odd := bags.differing(labels)) > 0
    classes = order_classes(labels.tolist() if is_mixed else of_bags)
    merged: tuple[str, ...] = ()
    if spec.order:
        classes = _listed_classes(spec, bags.cells(header).tolist())
    elif spec.positive is not None and len(classes) > 1:
        try:
            positive = find_class(spec.positive, classes)
        except UserError as error:
            raise journal.error(str(error), "--positive") from error
        rest = tuple(name for name in classes if name != positive)
        merged = rest if len(rest) > 1 else ()
        classes = (f"not {positive}" if merged else rest[0], positive)
    elif is_mixed and len(classes) == 2:
        _refuse_mixed_bags_in_doubt(bags, header, classes, int(odd[0]))
    schema = replace(schema, task="classes", classes=classes, ordered=bool(spec.order), merged=merged)
    targets = bag_targets(schema, bags, spec, journal)
    _report_classes(schema, header, targets, spec, journal)
    if not (bags.origins[header].levels or spec.classes or spec.order):
        _warn_of_odd_classes(schema.labels, header, journal)
    return schema, targets


def _commonest_spellings(schema: Schema, bags: BagTable, spec: DataSpec) -> NDArray[Any]:
    """Each row's label. 1, 1.0 and +1 are one class, as are Yes and yes, unless they are listed apart."""
    header = bags.roles["label"]
    texts, codes = encode(bags.cells(header))
    commonest = [texts[k] for k in np.argsort(-np.bincount(codes), kind="stable")]
    known = {label_key(text): text for text in reversed(commonest)}
    declared = [text for text in commonest if text in bags.origins[header].levels]
    spellings = as_training_labels(
        replace(schema, classes=_listed_classes(spec, texts) or (*declared, *known.values())), texts
    )
    return np.array(list(spellings.values()), dtype=object)[codes]


def _refuse_mixed_bags_in_doubt(bags: BagTable, header: str, classes: tuple[str, ...], row: int) -> None:
    """Refuse a bag with both labels unless it is plain which is positive, as the bag then counts as that."""
    is_pooled = len(bags.differing(bags.cells(PART))) > 0
    if is_pooled or (bags.origins[header].kind == "data" and not plainly_positive(*classes)):
        remedy = (
            "Mend the labels or, to count a bag as positive if any part of it is, name the positive class, "
            f"as in {option('positive', classes[1])}."
        )
        raise bags.conflict(header, row, "label", remedy)


def _report_classes(
    schema: Schema, header: str, targets: BagTargets, spec: DataSpec, journal: Journal
) -> None:
    """Refuse a single class, say which of two is positive, and note many or lone classes."""
    classes, counts = schema.classes, np.bincount(targets.codes)
    if np.count_nonzero(counts) < 2:
        causes = journal.texts_of("filtered", "bags-left-out", "labels-merged")
        other = f"Add bags of another class, or name the right column with {option('label', 'COLUMN')}."
        raise journal.error(
            f"every bag has the label {quoted(classes[targets.codes[0]])} in '{header}', and learning needs "
            f"two classes or more. {f'Keep bags of another class too.{causes}' if causes else other}"
        )
    if len(classes) == 2:
        rest = listed(map(quoted, schema.merged or classes[:1]))
        said = f"The positive class is {quoted(classes[1])}, against {rest}"
        if spec.positive is not None or spec.order:
            journal.note("positive-class", f"{said}.", header)
        elif plainly_positive(*classes):
            journal.note("positive-class", f"{said} (--positive changes that).", header)
        else:
            why = "it is the rarer" if counts[1] < counts[0] else "it comes later in the alphabet"
            text = f"{said}, only because {why}. Scores and sensitivity follow it. Say which is meant with"
            journal.warn("positive-guessed", f"{text} {option('positive', classes[1])}.", header)
    elif lone := [quoted(classes[code]) for code in np.flatnonzero(counts == 1)]:
        text = f"Of {len(classes):,} classes, these have one bag only: {listed(lone)}. Check the labels."
        journal.note("classes-many", text, header)
    is_untold = not (spec.task or spec.classes or spec.order)
    if len(classes) > _MOST_CLASSES and is_untold and None not in map(loose_number, classes):
        text = f"The labels are {len(classes):,} classes. If they are a quantity, use --task number."
        journal.note("classes-many", text, header)


def _warn_of_odd_classes(classes: tuple[str, ...], header: str, journal: Journal) -> None:
    if doubtful := _doubtful(classes):
        journal.warn(
            "labels-doubtful",
            f"Used as a class, but may mean that the label is missing: {listed(map(quoted, doubtful))}. "
            f"If so, leave those bags out with {option('skip_unmatched', True)}.",
            header,
        )
    parts = {
        name: frozenset(part.strip("'\"") for part in _SEVERAL.split(name.strip("[](){}")) if part)
        for name in classes
        if loose_number(name) is None
    }
    alone = {part for found in parts.values() if len(found) == 1 for part in found} | set(classes)
    several = [name for name, found in parts.items() if len(found) > 1]
    # The grades 3+4 and 4+3 differ, but a;b and b;a can only be the same two labels.
    reordered = max(Counter(parts[name] for name in several if "+" not in name).values(), default=0) > 1
    if reordered or any(parts[name] <= alone for name in several):
        journal.warn(
            "labels-doubtful",
            "Some cells look like several labels, and each combination is used as a class of its own: "
            f"{listed(map(quoted, several))}. Give each label a column, and name them with --targets.",
            header,
        )


def _survival(schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal) -> tuple[Schema, BagTargets]:
    if label := bags.roles.get("label"):
        journal.note("labels-unused", f"Column '{label}' is not used, as survival is predicted.", label)
    # For new bags too, --positive says how the event is coded.
    coding = {} if spec.positive is None else {"positive": spec.positive}
    schema = replace(schema, task="survival").with_options(**coding)
    targets = bag_targets(schema, bags, spec, journal)
    _, (role, header) = target_headers("survival", bags).items()
    opposite = "event" if role == "censored" else "censored"
    if targets.measured is not None and targets.measured.defect:
        raise bags.error(
            header,
            np.ones(1, dtype=bool),
            f"the bags {targets.measured.defect}, so there is nothing to learn. Check the column, and that "
            f"it is not the opposite coding, which --{opposite} reads.{journal.texts_of('times-one-sided')}",
        )
    return schema, targets


def _warn_of_one_sided_times(bags: BagTable, gaps: dict[str, Bools], journal: Journal) -> None:
    """Warn if one outcome lacks times, as when a table keeps deaths and last visits in two columns."""
    (time, no_time), (event, no_event) = gaps.items()
    rows = bags.firsts[~no_event[bags.firsts]]
    outcomes, codes = encode(bags.cells(event)[rows])
    for code, outcome in enumerate(outcomes):
        lacking, others = no_time[rows[codes == code]], no_time[rows[codes != code]]
        if lacking.sum() >= max(_FEWEST_ONE_SIDED, 0.8 * len(lacking)) and 2 * others.sum() < len(others):
            journal.warn(
                "times-one-sided",
                f"Column '{time}' has no time for {lacking.sum():,} of the {len(lacking):,} bags with "
                f"{quoted(outcome)} in '{event}', and leaving them out biases survival. If another column "
                f"has their times, name both, as in {option('time', f'{time},OTHER')}.",
                time,
            )
            return
