"""Predictions and their reasons in the user's terms: ids, class names and the files' rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from milrun.core.metrics import metric_for
from milrun.core.outputs import Evidence, Prediction
from milrun.core.targets import Survival
from milrun.data.dataset import Dataset
from milrun.report.render.formats import Table, render, render_all, to_json
from milrun.store.model_card import ModelCard

Record = dict[str, Any]
Columns = dict[str, Sequence[Any]]


def verdict_table(prediction: Prediction, card: ModelCard, train: Dataset, new: Dataset) -> Table:
    """`train` has no bags if the model came from a file."""
    columns, notes = (
        _of_classes(prediction, card, train, new) if train.classes else _of_values(prediction, card, new)
    )
    columns = {"bag": new.ids} | columns
    return Table("", list(columns), list(zip(*columns.values(), strict=True)), notes, prediction.warnings)


def _of_classes(
    prediction: Prediction, card: ModelCard, train: Dataset, new: Dataset
) -> tuple[Columns, list[str]]:
    output = prediction.output
    columns: Columns = {
        "predicted": [train.classes[code] for code in output.predicted],
        "score": output.score.tolist(),
    }
    favoured = f"'{train.positive}', the positive class" if train.positive else "the predicted class"
    notes = [f"The score, from 0 to 1, rises with the evidence for {favoured}."]
    if prediction.probabilities is not None:
        columns["probability"] = prediction.probabilities.tolist()
        notes.append("The probability is its calibrated chance, among bags like those of the training data.")
    elif train.positive and not train.ids:
        columns["probability"] = [None] * len(output)
        notes.append("This model has no probability. `milrun train` learns one, given enough bags.")
    if card.threshold is not None:
        notes.append(f"A bag is predicted positive from a score of {card.threshold:.4g}.")
    if len(new.codes):
        columns["label"] = [new.classes[code] for code in new.codes]
        correct = sum(a == b for a, b in zip(columns["label"], columns["predicted"], strict=True))
        if set(columns["label"]) & set(train.classes):
            notes.append(f"{correct} of {len(new.ids)} agree with their own labels, which were not used.")
    if not train.positive:
        columns |= {f"score_{name}": output.scores[:, k].tolist() for k, name in enumerate(train.classes)}
    return columns, notes


def _of_values(prediction: Prediction, card: ModelCard, new: Dataset) -> tuple[Columns, list[str]]:
    output, truth, notes = prediction.output, new.target, []
    columns: Columns = {"predicted": output.predicted.tolist(), "score": output.score.tolist()}
    if card.task == "survival":
        notes.append("The score is a risk: the higher, the earlier the event.")
    if prediction.median_risk is not None:
        columns["risk"] = np.where(output.predicted > prediction.median_risk, "high", "low").tolist()
        notes.append("A high risk is one above the training bags' median.")
    if len(truth) != len(new.ids):
        return columns, notes
    if isinstance(truth, Survival):
        columns |= {"time": truth.times.tolist(), "event": truth.events.astype(int).tolist()}
    else:
        columns["label"] = truth.as_y().tolist()
    metric = metric_for(truth.task)
    if np.isfinite(value := metric.value(truth, output)):
        notes.append(f"Against their own targets, which were not used, the {metric.title} is {value:.3g}.")
    return columns, notes


def explained(
    prediction: Prediction, verdicts: Table, train: Dataset, new: Dataset, fmt: str
) -> tuple[str, list[str]]:
    """The output, and the remarks for which its format has no place."""
    reasons = [
        [_record(reason, position, train, new) for reason in evidence]
        for position, evidence in enumerate(prediction.evidence)
    ]
    bags = list(zip(verdicts.records(), reasons, strict=True))
    notes = list(verdicts.notes)
    if any("row" in reason for bag in reasons for reason in bag):
        paired = any("train_row" in reason for bag in reasons for reason in bag)
        also = ", and train_row one in the training file" if paired else ""
        notes.append(f"row is an instance's row in the new file{also}, counting from 1.")
    if not train.ids and any("train_bag" in reason for bag in reasons for reason in bag):
        notes.append("A saved model keeps no names, so its training bags are numbered in their order.")
    if not any(reasons) and not prediction.description:
        notes.append("This model gives no reasons for its predictions.")
    if fmt == "json":
        rows = [verdict | {"evidence": evidence} for verdict, evidence in bags]
        return to_json(
            {"rows": rows, "model": prediction.description, "notes": notes, "warnings": verdicts.warnings}
        ), []
    closing = Table("", [], [], notes, verdicts.warnings)
    if fmt == "csv":
        rows = [verdict | reason for verdict, evidence in bags for reason in evidence or [{}]]
        return render(_table("", rows), fmt), [*prediction.description, *closing.remarks]
    tables = [*(_table(_headline(verdict), evidence) for verdict, evidence in bags), closing]
    if not prediction.description:
        return render_all(tables, fmt), []
    if fmt == "text":
        return "\n".join([*prediction.description, "", render_all(tables, fmt)]), []
    # Other formats drop leading spaces, which give a tree its shape.
    lines = [
        ["· " * ((len(line) - len(line.lstrip())) // 2) + line.lstrip()] for line in prediction.description
    ]
    return render_all([Table("", ["What was learnt"], lines), *tables], fmt), []


def _record(reason: Evidence, position: int, train: Dataset, new: Dataset) -> Record:
    record: Record = {"role": reason.role}
    if reason.train_bag is not None:
        record["train_bag"] = train.ids[reason.train_bag] if train.ids else f"#{reason.train_bag + 1}"
    if reason.label is not None and train.classes:
        record["class"] = train.classes[reason.label]
    if reason.query_instance is not None:
        record["row"] = new.row_of(position, reason.query_instance)
    if train.ids and reason.train_bag is not None and reason.train_instance is not None:
        record["train_row"] = train.row_of(reason.train_bag, reason.train_instance)
    # Through a table, which makes NumPy's numbers plain and an infinite one empty.
    values = Table("", list(reason.values), [list(reason.values.values())]).records()[0]
    return record | {f"instance_{name}" if name == "score" else name: value for name, value in values.items()}


def _headline(verdict: Record) -> str:
    label = f", labelled {verdict['label']}" if "label" in verdict else ""
    return f"Bag {verdict['bag']}: predicted {verdict['predicted']}, score {verdict['score']:.3g}{label}"


def _table(title: str, records: list[Record]) -> Table:
    header = list(dict.fromkeys(name for record in records for name in record))
    return Table(title, header, [[record.get(name) for name in header] for record in records])
