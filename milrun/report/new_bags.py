"""A model's predictions of new bags, and its reasons, in the user's terms: ids, classes and files' rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milrun.core.findings import texts
from milrun.core.metrics import metric_for
from milrun.core.outputs import Evidence
from milrun.core.prediction import COVERAGE, Prediction
from milrun.data.dataset import Dataset
from milrun.report.render.escaping import one_line
from milrun.report.render.formats import render, render_all, to_json
from milrun.report.render.table import Table, words_of
from milrun.store.model_card import ModelCard

Record = dict[str, Any]
ByHeader = dict[str, Sequence[Any]]  # A table's columns.


def predictions_table(card: ModelCard, prediction: Prediction, new: Dataset, *, kept: bool = True) -> Table:
    """Make a row for each bag. Only a `kept` model, which was not just trained, can say how sure it is."""
    schema, unusual = new.schema, prediction.unusual
    if schema.classes:
        columns, notes = _of_classes(card, prediction, new, kept)
    elif schema.task == "survival":
        columns, notes = _of_risks(prediction, new)
    else:
        columns, notes = _of_numbers(prediction, new, kept)
    if kept and any(finding.code == "labels-unused" for finding in new.findings):
        notes.append("`milrun evaluate` scores the model on those bags that have a label.")
    columns = {"bag": new.ids} | columns
    columns["unusual"] = [None] * len(new.ids) if unusual is None else unusual.tolist()
    return Table(
        f"Predictions of {schema.target_name}" if schema.target_name else "Predictions",
        list(columns),
        list(zip(*columns.values(), strict=True)),
        [*notes, *texts(prediction.findings, "note")],
        texts(prediction.findings, "warning"),
    )


def predictions_document(
    table: Table, prediction: Prediction, new: Dataset, fmt: str, *, explain: bool, train: Dataset | None
) -> tuple[str, list[str]]:
    """Give the output, and the remarks for which its format has no place. A saved model has no `train`."""
    reasons = [
        [_record(reason, position, train, new) for reason in evidence]
        for position, evidence in enumerate(prediction.evidence)
    ]
    if explain:
        table = replace(table, notes=[*table.notes, *_notes_on(reasons, prediction.description, train)])
    if fmt == "json":
        return to_json(_json(table, prediction, new, reasons if explain else None)), []
    if not explain:
        return render(table, fmt), [one_line(remark) for remark in table.remarks if fmt == "csv"]

    bags, description = zip(table.records(), reasons, strict=True), list(map(_line, prediction.description))
    if fmt == "csv":
        rows = [row | reason for row, evidence in bags for reason in evidence or [{}]]
        return render(_table("", rows), fmt), [*description, *map(one_line, table.remarks)]
    closing = Table("", [], [], table.notes, table.warnings)
    tables = [*(_table(_headline(row), evidence) for row, evidence in bags), closing]
    if not description:
        return render_all(tables, fmt), []
    if fmt == "text":
        return "\n".join([*description, "", render_all(tables, fmt)]), []
    # Other formats drop leading spaces, which give a tree its shape.
    lines = [["· " * ((len(line) - len(line.lstrip())) // 2) + line.lstrip()] for line in description]
    return render_all([Table("", ["What was learnt"], lines), *tables], fmt), []


def _of_classes(
    card: ModelCard, prediction: Prediction, new: Dataset, kept: bool
) -> tuple[ByHeader, list[str]]:
    classes, output, chances = new.schema.classes, prediction.output, prediction.probabilities
    columns: ByHeader = {
        "predicted": [classes[code] for code in output.predicted],
        "score": output.score.tolist(),
    }
    favoured = f"'{classes[1]}', the positive class" if len(classes) == 2 else "the predicted class"
    notes = [f"The score, from 0 to 1, rises with the evidence for {favoured}{_of_target(new)}."]
    if chances is not None:
        notes.append("A probability is a calibrated chance, for bags like the training bags.")
        if count := int((chances.argmax(axis=1) != output.predicted).sum()):
            notes.append(
                f"For {count:,} of these bags the predicted class is not the most probable one. The "
                "prediction follows the score and any threshold. A probability also allows for how common "
                "each class is, and for how often such scores were wrong."
            )
    elif kept:
        notes.append("This model has no probability. `milrun train` learns one, given enough bags.")
    by_class = [[None] * len(output)] * len(classes) if chances is None else chances.T.tolist()
    if kept and len(classes) == 2:
        columns["probability"] = by_class[1]
    if card.threshold is not None:
        notes.append(f"A bag is predicted positive from a score of {card.threshold:.4g}.")
    if len(new.target):
        columns |= new.target.columns(new.classes)
        correct = sum(a == b for a, b in zip(columns["label"], columns["predicted"], strict=True))
        if set(columns["label"]) & set(classes):
            notes.append(f"{correct} of {len(new.ids)} agree with their own labels, which were not used.")
    if len(classes) > 2:
        columns |= {f"score_{name}": output.scores[:, k].tolist() for k, name in enumerate(classes)}
    if kept and len(classes) > 2:
        columns |= {f"probability_{name}": by_class[k] for k, name in enumerate(classes)}
    return columns, notes


def _of_numbers(prediction: Prediction, new: Dataset, kept: bool) -> tuple[ByHeader, list[str]]:
    numbers, intervals = prediction.output.predicted.tolist(), prediction.intervals
    truth, scored = _against_targets(prediction, new)
    columns: ByHeader = {"predicted": numbers, "score": numbers, **truth}
    notes = [f"The score is the predicted number{_of_target(new)}."]
    if intervals is not None:
        columns["low"], columns["high"] = intervals.T.tolist()
        notes.append(f"From low to high is a {COVERAGE:.0%} interval, for bags like the training bags.")
    elif kept:
        columns["low"] = columns["high"] = [None] * len(numbers)
        notes.append("This model has no interval. `milrun train` learns one, given enough bags.")
    return columns, [*notes, *scored]


def _of_risks(prediction: Prediction, new: Dataset) -> tuple[ByHeader, list[str]]:
    risks = prediction.output.predicted.tolist()
    columns: ByHeader = {"predicted": risks, "score": risks}
    notes = [f"The score is a risk{_of_target(new)}: the higher, the earlier the event."]
    if prediction.high_risk is not None:
        columns["risk"] = np.where(prediction.high_risk, "high", "low").tolist()
        notes.append("A high risk is one above the training bags' median.")
    truth, scored = _against_targets(prediction, new)
    columns |= truth
    if prediction.survival is not None:
        columns["survival"] = prediction.survival.tolist()
        notes.append(f"Survival is the chance of no event by the time {prediction.at:g}.")
    return columns, [*notes, *scored]


def _against_targets(prediction: Prediction, new: Dataset) -> tuple[ByHeader, list[str]]:
    """Give the bags' own numbers or times, if they have any, and a note of the score on them."""
    if len(new.target) != len(new.ids):
        return {}, []
    metric = metric_for(new.target)
    value = metric.value(new.target, prediction.output)
    note = f"Against their own targets, which were not used, the {metric.title} is {value:.3g}."
    return dict(new.target.columns()), [note] if np.isfinite(value) else []


def _of_target(new: Dataset) -> str:
    return f" (target: {new.schema.target_name})" if new.schema.target_name else ""


def _json(table: Table, prediction: Prediction, new: Dataset, reasons: list[list[Record]] | None) -> Record:
    findings = [finding.to_json() for finding in (*new.findings, *prediction.findings)]
    document = table.document() | {"target": new.schema.target_name, "findings": findings}
    if reasons is None:
        return document
    rows = [row | {"evidence": evidence} for row, evidence in zip(table.records(), reasons, strict=True)]
    return document | {"rows": rows, "model": prediction.description}


def _notes_on(reasons: list[list[Record]], description: list[str], train: Dataset | None) -> list[str]:
    fields, notes = {name for evidence in reasons for reason in evidence for name in reason}, []
    if "row" in fields:
        also = ", and train_row one in the training file" if "train_row" in fields else ""
        notes.append(f"row is an instance's row in the new file{also}, counting from 1.")
    if train is None and "train_bag" in fields:
        notes.append("A saved model keeps no names, so its training bags are numbered in their order.")
    if not fields and not description:
        notes.append("This model gives no reasons for its predictions.")
    return notes


def _line(text: str) -> str:
    """Spell out the control characters that a feature's name may hold, and keep the indent."""
    return " " * (len(text) - len(text.lstrip(" "))) + one_line(text.lstrip(" "))


def _record(reason: Evidence, position: int, train: Dataset | None, new: Dataset) -> Record:
    """Put one reason in the user's terms, with ids, classes and rows in place of positions."""
    record: Record = {"role": reason.role}
    if reason.train_bag is not None:
        record["train_bag"] = train.ids[reason.train_bag] if train else f"#{reason.train_bag + 1}"
    if reason.label is not None and new.schema.classes:
        record["class"] = new.schema.classes[reason.label]
    if reason.query_instance is not None:
        record["row"] = new.row_of(position, reason.query_instance)
    if train and reason.train_bag is not None and reason.train_instance is not None:
        record["train_row"] = train.row_of(reason.train_bag, reason.train_instance)
    # A table makes NumPy's numbers plain and an infinite one empty.
    values = Table("", list(reason.values), [list(reason.values.values())]).records()[0]
    return record | {f"instance_{name}" if name == "score" else name: value for name, value in values.items()}


def _headline(row: Record) -> str:
    label = f", labelled {words_of(row['label'])}" if "label" in row else ""
    return f"Bag {row['bag']}: predicted {words_of(row['predicted'])}, score {row['score']:.3g}{label}"


def _table(title: str, records: list[Record]) -> Table:
    header = list(dict.fromkeys(name for record in records for name in record))
    return Table(title, header, [[record.get(name) for name in header] for record in records])
