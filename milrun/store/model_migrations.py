"""From each earlier model format to the next. A file is converted as it is read, and never rewritten.

A step edits the tree that `core.state.encode` made. Pickled estimators hold the same tree.
"""

from collections.abc import Callable
from typing import Any

from milrun.core.findings import Finding, uncoded, warned
from milrun.core.state import decode, encode
from milrun.data.schema import Schema

Tree = dict[str, Any]


def _from_format_1(tree: Tree) -> Tree:
    """Format 1 had its own short schema, bare sentences for findings, and one measure of novelty."""
    parts, card = dict(tree["parts"]), dict(tree["parts"]["card"]["parts"])
    old = {name: decode(part, {}) for name, part in parts["schema"]["parts"].items() if name != "ending"}
    parts["labels"] = old.pop("labels")
    schema = Schema.from_format_1(task=card["task"], **old)
    if decode(card["settings"], {}).get("impute"):
        schema = schema.with_options(keep_empty=True)
    parts["schema"] = encode(schema.to_json())[0]

    findings = [_coded(finding) for finding in uncoded(card.pop("notes"), card.pop("warnings"))]
    card["findings"] = encode([finding.to_json() for finding in findings])[0]
    parts["card"] = {"class": "ModelCard", "parts": card}

    if parts["training_range"] is not None:
        kept = dict(parts["training_range"]["parts"])
        extent = {name: kept.pop(name) for name in ("shape", "usual", "farthest")}
        kept["outlines"] = {"class": "Extent", "parts": extent}
        parts["training_range"] = {"class": "TrainingRange", "parts": kept}
    return tree | {"parts": parts}


def _coded(finding: Finding) -> Finding:
    """`predict` repeats this one warning of the card, and knows it by its code."""
    about_chance = finding.text.startswith("On held-out bags this model cannot be told from chance")
    return warned("no-better-than-chance", finding.text) if about_chance else finding


_MIGRATIONS: dict[int, Callable[[Tree], Tree]] = {1: _from_format_1}
MODEL_FORMAT = max(_MIGRATIONS) + 1


def migrated(tree: Tree, version: int) -> Tree:
    for step in range(version, MODEL_FORMAT):
        tree = _MIGRATIONS[step](tree)
    return tree
