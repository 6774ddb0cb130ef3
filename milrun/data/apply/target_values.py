"""From the cells of a target's columns to each bag's class, number, or time and event."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats
from milrun.core.targets import Numbers, Survival
from milrun.core.vocabulary import (
    POSSIBLE_GAP,
    Words,
)
from milrun.data.apply.events import read_events, report_coding
from milrun.data.bag_table.bag_table import PART, BagTable
from milrun.data.broken_cells import LARGEST
from milrun.data.cells import encode, label_key
from milrun.data.dataset import BagTargets
from milrun.data.journal import Journal
from milrun.data.read.reading import listed, quoted
from milrun.data.schema import Schema
from milrun.data.spec import DataSpec, option

NO_NUMBER = POSSIBLE_GAP | Words("none")


def target_headers(task: str, bags: BagTable) -> dict[str, str]:
    """By role, the columns of this kind of target. It is empty unless all of them are there."""
    roles = bags.roles
    wanted = ("time", "censored" if "censored" in roles else "event") if task == "survival" else ("label",)
    return {role: roles[role] for role in wanted} if all(role in roles for role in wanted) else {}


def target_gaps(schema: Schema, bags: BagTable, spec: DataSpec) -> dict[str, Bools]:
    """For each of the target's columns, which rows have no value there."""
    headers = target_headers(schema.task, bags)
    if schema.task == "classes" and headers:
        texts, codes = encode(bags.cells(headers["label"]))
        closed = schema.ordered or "classes" in schema.options  # Other labels then count as missing.
        gaps = [
            label is None and (closed or text in NO_NUMBER)
            for text, label in as_training_labels(schema, texts).items()
        ]
        return {headers["label"]: np.array(gaps)[codes]}
    gaps_by_header = {header: bags.holding(header, NO_NUMBER) for header in headers.values()}
    if "time" in headers and spec.skip_unmatched:
        gaps_by_header[headers["time"]] |= bags.numbers(headers["time"], spec.decimal) < 0
    return gaps_by_header


def bag_targets(schema: Schema, bags: BagTable, spec: DataSpec, journal: Journal) -> BagTargets:
    """Read the targets of bags that have no gap in them."""
    headers = target_headers(schema.task, bags)
    if not headers:
        return BagTargets()
    if schema.task == "classes":
        return _classes(schema, bags, headers["label"], journal)
    if schema.task == "number":
        return BagTargets(measured=Numbers(_numbers(bags, headers["label"], "label", spec)))
    (_, time), (role, event) = headers.items()
    times = _numbers(bags, time, "time", spec)
    happened = read_events(bags, event, role == "censored", spec.positive)
    report_coding(bags.cells(event), happened, event, role, spec, journal)
    return BagTargets(measured=Survival(times, _one_each(bags, event, happened, "event")))


def as_training_labels(schema: Schema, texts: list[str]) -> dict[str, str | None]:
    """For each text, the training label that it is or is a spelling of, or None."""
    exact = "classes" in schema.options  # Then only numbers have other spellings.
    by_key = {label_key(label): label for label in reversed(schema.labels)}
    by_key = {key: label for key, label in by_key.items() if not exact or isinstance(key, float)}
    known = set(schema.labels)
    return {text: text if text in known else by_key.get(label_key(text)) for text in texts}


def _classes(schema: Schema, bags: BagTable, header: str, journal: Journal) -> BagTargets:
    """Code each bag's class. Labels that the schema lacks become further classes, after its own."""
    texts, codes = encode(bags.cells(header))
    known, fresh = as_training_labels(schema, texts), dict[float | str, str]()
    labels = [known[text] or fresh.setdefault(label_key(text), text) for text in texts]
    _report_spellings(dict(zip(texts, labels, strict=True)), header, journal)
    if fresh:
        rest = f" They count as {quoted(schema.classes[0])}." if schema.merged else ""
        new = listed(map(quoted, fresh.values()))
        journal.note("labels-new", f"Labels that the training data lacks: {new}.{rest}", header)
    classes = schema.classes if schema.merged else (*schema.classes, *fresh.values())
    positions = {name: position for position, name in enumerate(classes)}
    of_rows = np.array([positions.get(label, 0) for label in labels], dtype=np.intp)[codes]
    if len(odd := bags.differing(of_rows)):
        # A bag with one positive instance or part is positive. One row of a table cannot be so overruled.
        of_instances = bags.origins[header].kind == "data"
        if len(classes) > 2 or schema.ordered or not (of_instances or len(bags.differing(bags.cells(PART)))):
            remedy = "A bag has one label: mend the rows, or check --bag and --label."
            raise bags.conflict(header, int(odd[0]), "label", remedy)
        mixed = listed(quoted(bags.ids[bag]) for bag in np.unique(bags.owners[odd]))
        text = f"Bags whose instances' labels differ count as positive ({quoted(classes[1])}): {mixed}."
        journal.note("labels-mixed", text, header)
    of_bags = np.zeros(len(bags), dtype=np.intp)
    np.maximum.at(of_bags, bags.owners, of_rows)
    return BagTargets(classes, of_bags)


def _report_spellings(labels: dict[str, str], header: str, journal: Journal) -> None:
    """Say which spellings became one class. A merge by case is a warning, as the genotype Aa is not aa."""
    if merged := {text: label for text, label in labels.items() if text != label}:
        said = (
            f"Labels read as one class: {listed(f'{quoted(a)} as {quoted(b)}' for a, b in merged.items())}."
        )
        if any(text.casefold() == label.casefold() and label in labels for text, label in merged.items()):
            remedy = option("classes", ",".join(sorted(labels)[:6]))
            journal.warn("labels-merged", f"{said} If they differ, list the classes, as in {remedy}.", header)
        else:
            journal.note("labels-merged", said, header)


def _numbers(bags: BagTable, header: str, noun: str, spec: DataSpec) -> Floats:
    numbers = bags.numbers(header, spec.decimal)
    if np.isnan(numbers).any():
        other = f" If the labels are classes, use {option('task', 'classes')}."
        problem = f"the {noun} {{cell}} is not a number. Mend the cell."
        raise bags.error(
            header, np.isnan(numbers), problem + (other if noun == "label" and not spec.task else "")
        )
    if (huge := np.abs(numbers) > LARGEST).any():
        raise bags.error(
            header,
            huge,
            f"the {noun} {{cell}} is too large to compute with. If it marks a missing value, leave the cell "
            "empty. Otherwise rescale the column.",
        )
    if noun == "time" and (numbers < 0).any():
        remedy = f"Mend the cell, or leave out such bags with {option('skip_unmatched', True)}."
        raise bags.error(header, numbers < 0, f"the time {{cell}} is negative. {remedy}")
    return _one_each(bags, header, numbers, noun)


def _one_each(bags: BagTable, header: str, values: NDArray[Any], noun: str) -> NDArray[Any]:
    remedy = f"It differs within the bag, which has one {noun}: mend the rows, or check --bag and --pool."
    return bags.one_each(header, values, noun, remedy)
