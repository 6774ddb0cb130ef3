"""Predictions and their reasons in the user's terms: ids, class names and the files' rows."""

from collections.abc import Sequence
from typing import Any

from milrun.core.duplicates import copied_bags
from milrun.core.outputs import Evidence, Prediction
from milrun.data.dataset import Dataset
from milrun.report.render.formats import Table, render, render_all, to_json

Record = dict[str, Any]


def verdict_table(prediction: Prediction, train: Dataset, new: Dataset) -> Table:
    predicted, shares = prediction.verdicts.predicted.tolist(), prediction.verdicts.scores.tolist()
    columns: dict[str, Sequence[Any]] = {
        "bag": new.ids,
        "predicted": [train.classes[code] for code in predicted],
        "score": [row[1 if train.positive else code] for row, code in zip(shares, predicted, strict=True)],
    }
    favoured = f"'{train.positive}', the positive class" if train.positive else "the predicted class"
    notes, warnings = [f"The score, from 0 to 1, rises with the evidence for {favoured}."], []
    if len(new.codes):
        columns["label"] = [new.classes[code] for code in new.codes]
        correct = sum(a == b for a, b in zip(columns["label"], columns["predicted"], strict=True))
        notes.append(f"{correct} of {len(new.ids)} agree with their own labels, which were not used.")
    if copies := len(copied_bags(new.source, train.source)):
        warnings.append(f"{copies} of these bags are training bags too, so they are no test of the model.")
    return Table("", list(columns), list(zip(*columns.values(), strict=True)), notes, warnings)


def explained(prediction: Prediction, train: Dataset, new: Dataset, fmt: str) -> tuple[str, list[str]]:
    """The output, and the remarks for which its format has no place."""
    verdicts = verdict_table(prediction, train, new)
    reasons = [
        [_record(reason, position, train, new) for reason in evidence]
        for position, evidence in enumerate(prediction.evidence or [])
    ]
    bags = list(zip(verdicts.records(), reasons, strict=True))
    notes = list(verdicts.notes)
    if any("row" in reason for bag in reasons for reason in bag):
        paired = any("train_row" in reason for bag in reasons for reason in bag)
        also = ", and train_row one in the training file" if paired else ""
        notes.append(f"row is an instance's row in the new file{also}.")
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
        record["train_bag"] = train.ids[reason.train_bag]
    if reason.label is not None:
        record["class"] = train.classes[reason.label]
    if reason.query_instance is not None:
        record["row"] = new.row_of(position, reason.query_instance)
    if reason.train_bag is not None and reason.train_instance is not None:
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
