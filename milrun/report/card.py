"""A saved model's card, in each format."""

import sys
from dataclasses import asdict
from typing import Any

from milrun.core.tasks import TASK_NOUNS
from milrun.report.render.formats import Cell, Shown, Table, render_all, show, to_json
from milrun.report.wording import settings_text
from milrun.store.model_card import ModelCard

_HOLDS_INSTANCES = (
    "This file holds training instances, because the model compares new bags with them. They may be "
    "patients' data: share the file only as you would share those."
)
_CALIBRATION = (
    "Held-out bags, binned by a probability that was learnt without them. If it means what it says, the "
    "frequency of positives matches it. The Brier score is its mean squared error; the base rate's is that "
    "of always answering the share of positives."
)


def print_card(card: ModelCard, name: str, fmt: str) -> None:
    if fmt == "json":
        sys.stdout.write(to_json(_document(card, name)))
    elif fmt == "csv":
        scores = [
            (f"{score.name}{ending}", value)
            for score in card.scores
            for ending, value in zip(("", "_low", "_high"), score[1:], strict=True)
            if value is not None
        ]
        show(Table(name, ["property", "value"], [*_facts(card), *scores], card.notes, _warnings(card)), fmt)
    elif fmt == "html":
        sys.stdout.write(_page(card, name))
    else:
        sys.stdout.write(render_all(_tables(card, name), fmt))


def _document(card: ModelCard, name: str) -> dict[str, Any]:
    """The data's counts stand at the top, as in the description of a data set."""
    tables = {
        "scores": {score.name: score._asdict() for score in card.scores},
        "calibration": [row._asdict() for row in card.calibration],
    }
    return card.data | {"file": name} | asdict(card) | tables | {"warnings": _warnings(card)}


def _warnings(card: ModelCard) -> list[str]:
    return [*card.warnings, _HOLDS_INSTANCES] if card.holds_instances else card.warnings


def _facts(card: ModelCard) -> list[tuple[str, Cell]]:
    data = card.data
    rows: list[tuple[str, Cell]] = [
        ("model", card.model),
        ("settings", settings_text(card.settings)),
        ("predicts", TASK_NOUNS[card.task]),
        ("metric", card.metric),
    ]
    rows += [("trained on", data["name"])] if "name" in data else []
    rows += [
        (key, str(data[key])) for key in ("bags", "instances", "features", "groups", "events") if key in data
    ]
    for label, count in data.get("classes", {}).items():
        rows.append((f"class {label}", f"{count}, positive" if label == data.get("positive") else str(count)))
    rows += [("threshold", _threshold(card))] if "positive" in data else []
    rows += [("fingerprint", data["fingerprint"][:16])] if "fingerprint" in data else []
    versions = ", ".join(f"{library} {version}" for library, version in card.versions.items())
    return [*rows, ("created", card.created), ("versions", versions)]


def _threshold(card: ModelCard) -> str:
    if card.threshold is None:
        return "the model's own"
    chance = "" if card.threshold_probability is None else f" (probability {card.threshold_probability:.2f})"
    aim = "balanced accuracy" if card.sensitivity is None else f"a sensitivity of {card.sensitivity:g}"
    return f"score {card.threshold:.4g}{chance}, for {aim}"


def _tables(card: ModelCard, name: str) -> list[Table]:
    def figure(value: float | None) -> Cell:
        return (
            None
            if value is None
            else Shown(value, f"{value:.3f}" if 0.01 < abs(value) < 100 else f"{value:.3g}")
        )

    tables = [Table(f"Model card of {name}", ["property", "value"], _facts(card))]
    if card.scores:
        rows = [[score.name.replace("_", " "), *map(figure, score[1:])] for score in card.scores]
        tables.append(Table("Held-out scores", ["score", "value", "95% from", "to"], rows))
    if card.calibration:
        bins: list[list[Cell]] = [
            [
                Shown(row.probability, f"{row.probability:.2f}"),
                Shown(row.frequency, f"{row.frequency:.2f}"),
                row.bags,
            ]
            for row in card.calibration
        ]
        tables.append(Table("Calibration", ["probability", "frequency", "bags"], bins, [_CALIBRATION]))
    return [*tables, Table("", [], [], card.notes, _warnings(card))]


def _page(card: ModelCard, name: str) -> str:
    import numpy as np

    from milrun.report.plots.calibration import calibration_plot
    from milrun.report.render.page import Block, Picture, Text, render_page

    blocks: list[Block] = [Text(warning, "warning") for warning in _warnings(card)]
    blocks += _tables(card, name)[:-1]
    if card.calibration:
        probabilities, frequencies, counts = np.transpose(card.calibration)
        blocks.append(
            [Picture.of("Calibration", calibration_plot(probabilities, frequencies, counts.astype(int)))]
        )
    return render_page(name, [*blocks, *(Text(note, "note") for note in card.notes)], [])
