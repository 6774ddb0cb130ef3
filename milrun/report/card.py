"""A saved model's card, in each format."""

import sys
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np

from milrun.core.findings import Finding, texts, warned
from milrun.core.prediction import COVERAGE
from milrun.core.targets import KINDS
from milrun.data.schema import Schema
from milrun.report.render.formats import render_all, show, to_json
from milrun.report.render.table import Cell, Shown, Table
from milrun.report.wording import settings_text
from milrun.store.model_card import ModelCard

_HOLDS_INSTANCES = (
    "This file holds training instances, because the model compares new bags with them. They may be "
    "confidential: share the file only as you would share the data."
)
_CALIBRATION = (
    "The held-out bags are binned by a probability that was learnt without them. In a calibrated model, "
    "the frequency of positives matches it. The Brier score is the probability's mean squared error, and "
    "that of the base rate is what always answering the share of positives would get."
)


def print_card(
    card: ModelCard, schema: Schema, name: str, fmt: str, already_shown: Collection[Finding] = ()
) -> None:
    """Print a card. Text and CSV leave out the findings that are `already_shown` on the same terminal."""
    findings = _findings(card)
    if fmt in ("text", "csv"):
        findings = [finding for finding in findings if finding not in already_shown]
    notes, warnings = texts(findings, "note"), texts(findings, "warning")
    if fmt == "json":
        sys.stdout.write(to_json(_document(card, schema, name)))
    elif fmt == "csv":
        scores = [
            (f"{score.name}{ending}", value)
            for score in card.scores
            for ending, value in zip(("", "_low", "_high"), score[1:], strict=True)
            if value is not None
        ]
        show(Table(name, ["property", "value"], [*_facts(card, schema), *scores], notes, warnings), fmt)
    elif fmt == "html":
        sys.stdout.write(_page(card, schema, name, notes, warnings))
    else:
        sys.stdout.write(render_all([*_tables(card, schema, name), Table("", [], [], notes, warnings)], fmt))


def _findings(card: ModelCard) -> list[Finding]:
    return card.findings + [warned("holds-instances", _HOLDS_INSTANCES)] * card.holds_instances


def _document(card: ModelCard, schema: Schema, name: str) -> dict[str, Any]:
    """Lay the card out for JSON. The data's counts stand at the top, as in a data set's description."""
    findings = _findings(card)
    return {
        "positive": None,
        **card.data,
        "file": name,
        "target": schema.target_name,
        "inputs": "both" if card.covariates else "instances",
        **asdict(card),
        "scores": {score.name: score._asdict() for score in card.scores},
        "calibration": [row._asdict() for row in card.calibration],
        "findings": [finding.to_json() for finding in findings],
        "notes": texts(findings, "note"),
        "warnings": texts(findings, "warning"),
        "roles": [asdict(role) for role in schema.column_roles],
        "schema": schema.to_json(),
    }


def _facts(card: ModelCard, schema: Schema) -> list[tuple[str, Cell]]:
    """List the rows of the card's first table, without those that do not apply to this model."""
    data = card.data
    positive, recipe = data.get("positive"), schema.declared.get("recipe")
    rows: list[tuple[str, Cell]] = [
        ("model", card.model),
        ("settings", settings_text(card.settings)),
        ("target", schema.target_name),
        ("predicts", KINDS["grades" if schema.ordered else card.task].noun),
        ("score rises with", _rises_with(schema)),
        ("covariates", ", ".join(card.covariates)),
        ("metric", card.metric),
        ("trained on", card.trained_on),
        ("features made by", settings_text(recipe) if recipe else schema.declared.get("encoder")),
        ("instances kept", " and ".join(schema.instance_filters)),
        ("matrix", schema.options.get("matrix")),
        ("compensation", "by each file's spillover matrix" if schema.options.get("compensate") else None),
        ("transform", schema.options.get("transform")),
        ("neighbours", str(schema.options.get("neighbours") or "")),
        ("pooled by", schema.pool),
        ("grouped by", schema.roles.get("group")),
        *((key, str(data.get(key, ""))) for key in ("bags", "instances", "features", "groups", "events")),
        *(
            (f"class {label}", f"{count}, positive" if label == positive else str(count))
            for label, count in data.get("classes", {}).items()
        ),
        ("threshold", positive and _threshold(card)),
        (f"{COVERAGE:.0%} interval", card.error_margin and f"±{card.error_margin:.3g}"),
        ("fingerprint", data.get("fingerprint", "")[:16]),
        ("created", card.created),
        ("versions", ", ".join(f"{library} {version}" for library, version in card.versions.items())),
    ]
    return [row for row in rows if row[1]]


def _rises_with(schema: Schema) -> str:
    classes = schema.classes
    if classes:
        return f"the class '{classes[1]}'" if len(classes) == 2 else "the evidence for the predicted class"
    return "the risk of an early event" if schema.task == "survival" else "the number"


def _threshold(card: ModelCard) -> str:
    if card.threshold is None:
        return "the model's own"
    chance = "" if card.threshold_probability is None else f" (probability {card.threshold_probability:.2f})"
    aim = (
        card.metric.replace("-", " ")
        if card.sensitivity is None
        else f"a sensitivity of {card.sensitivity:g}"
    )
    return f"score {card.threshold:.4g}{chance}, for {aim}"


def _tables(card: ModelCard, schema: Schema, name: str) -> list[Table]:
    tables = [Table(f"Model card of {name}", ["property", "value"], _facts(card, schema))]
    if card.scores:
        rows = [[score.name.replace("_", " "), *map(_figure, score[1:])] for score in card.scores]
        tables.append(Table("Held-out scores", ["score", "value", "95% from", "to"], rows))
    if card.calibration:
        bins: list[list[Cell]] = [
            [*(Shown(share, f"{share:.2f}") for share in row[:2]), row.bags] for row in card.calibration
        ]
        tables.append(Table("Calibration", ["probability", "frequency", "bags"], bins, [_CALIBRATION]))
    return tables


def _figure(value: float | None) -> Cell:
    if value is None:
        return None
    return Shown(value, f"{value:.3f}" if 0.01 < abs(value) < 100 else f"{value:.3g}")


def _page(card: ModelCard, schema: Schema, name: str, notes: list[str], warnings: list[str]) -> str:
    from milrun.report.plots.calibration import calibration_plot
    from milrun.report.render.page import Element, Picture, Text, render_page

    elements: list[Element] = [
        *(Text(warning, "warning") for warning in warnings),
        *_tables(card, schema, name),
    ]
    if card.calibration:
        probabilities, frequencies, counts = np.transpose(card.calibration)
        plot = calibration_plot(probabilities, frequencies, counts.astype(int))
        elements.append([Picture.of("Calibration", plot)])
    return render_page(name, [*elements, *(Text(note, "note") for note in notes)], [])
