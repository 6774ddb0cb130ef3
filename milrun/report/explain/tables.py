"""An explanation's figures, as tables, text and JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from milrun.core.arrays import Floats
from milrun.core.bags import INSTANCE_NAMES, instance_column
from milrun.core.findings import Finding
from milrun.report.explain.explanation import Explanation, percent, rule_of
from milrun.report.explain.population import Population
from milrun.report.render.escaping import one_line
from milrun.report.render.formats import render, render_all, to_json
from milrun.report.render.table import Cell, Shown, Table

_ROWS_IN_TEXT = 6


def explanation_text(explanation: Explanation, fmt: str, findings: list[Finding]) -> str:
    """JSON has all the figures, CSV the first population's shares, and the other formats a summary."""
    if fmt == "json":
        each = [_population_json(explanation, population) for population in explanation.populations]
        document = each[0] | {
            "target": explanation.data.schema.target_name,
            "training_bags": int(explanation.trained_on.sum()),
            "findings": [finding.to_json() for finding in findings],
        }
        return to_json(document | ({"populations": each} if len(each) > 1 else {}))
    if fmt == "csv":
        return render(share_table(explanation, explanation.populations[0]), fmt)
    tables = []
    for population in explanation.populations:
        notes = [explanation.summary(population), rule_of(population)]
        tables.append(Table(f"What points to {population.aim}", [], [], notes))
        if population.count and explanation.names_parts:
            tables.append(part_table(explanation, population, _ROWS_IN_TEXT))
        if population.count and explanation.has_readable_features:
            tables.append(feature_table(explanation, population, _ROWS_IN_TEXT))
        if population.count and explanation.by:
            tables.append(by_table(explanation, population, _ROWS_IN_TEXT))
    return render_all(tables, fmt)


def feature_table(explanation: Explanation, population: Population, most: int) -> Table:
    profile, names = explanation.profiles[population], explanation.data.feature_names
    rows: list[list[Cell]] = [
        [names[k], _number(profile.effects[k], "+.2f"), _number(profile.telling[k]), _number(profile.rest[k])]
        for k in profile.order[:most]
    ]
    note = "An effect is the difference of the means, in standard deviations of all the instances."
    return Table(
        "How they differ", ["feature", "effect", "mean if telling", "mean of the rest"], rows, [note]
    )


def part_table(explanation: Explanation, population: Population, most: int) -> Table:
    """The fragments or atoms that are often telling, in molecules whose target lies the same way.

    The second condition drops a part that scores high only to offset others beside it.
    """
    source, noun = explanation.data.source, explanation.instance_noun
    names = np.concatenate([source.annotation(INSTANCE_NAMES, bag) for bag in range(len(source))])
    held = pd.DataFrame({"name": names, "bag": source.owners, "telling": np.concatenate(population.telling)})
    held = held.groupby(["name", "bag"], as_index=False).any()
    leaning = _leaning(explanation, population)
    parts = held.assign(leaning=leaning[held["bag"]]).groupby("name")
    counts = parts.agg(telling=("telling", "sum"), held=("bag", "size"), leaning=("leaning", "mean"))
    lean = counts["leaning"] - leaning.mean()
    evidence = counts["telling"] / np.sqrt(counts["held"]) * (lean if np.ptp(leaning) else 1)
    ranked = counts.assign(recurs=counts["held"] > 1, evidence=evidence)[evidence > 0]
    leading = ranked.sort_values(["recurs", "evidence"], ascending=False)[["telling", "held"]][:most]
    rows: list[list[Cell]] = [
        [name, telling, holders, target_summary(explanation, parts.get_group(name)["bag"].tolist())]
        for name, telling, holders in leading.itertuples()
    ]
    note = "A score depends on the neighbouring atoms too, so it can differ between molecules."
    if overall := target_summary(explanation, range(len(source))):
        note += f" All {len(source):,} molecules: {overall}."
    return Table(f"The telling {noun}s", ["SMILES", "telling in", "molecules", "their target"], rows, [note])


def target_summary(explanation: Explanation, bags: Sequence[int]) -> str:
    """A few words on these bags' target, if it is known."""
    data = explanation.data
    if not explanation.is_labelled or data.task == "survival":
        return ""
    labels, name = data.labels[list(bags)], one_line(data.schema.target_name)[:24]
    if data.task == "number":
        return f"{'mean ' * (len(bags) > 1)}{name} {labels.mean():.3g}"
    counts = pd.Series(labels).value_counts()
    commonest = f"{name} {one_line(str(counts.index[0]))[:24]}"
    return commonest if len(bags) == 1 else f"{counts.iloc[0]:,} with {commonest}"


def _leaning(explanation: Explanation, population: Population) -> Floats:
    """For each bag, a value that is higher the more its target lies where the population points."""
    if explanation.is_labelled and explanation.data.task == "number":
        return explanation.data.labels * (1.0 if population.name == "high" else -1.0)
    return population.cases.mask.astype(float) - population.controls.mask


def share_table(explanation: Explanation, population: Population) -> Table:
    """A row for each bag, with the largest share first."""
    data, classes = explanation.data, explanation.data.schema.classes
    columns: dict[str, Sequence[Any]] = {"bag": data.ids}
    if explanation.is_labelled:
        columns |= data.target.columns(data.classes)
    predicted = explanation.output.predicted.tolist()
    columns |= {
        "predicted": [classes[value] if classes else _number(value) for value in predicted],
        "instances": data.source.sizes.tolist(),
        "telling": [int(marks.sum()) for marks in population.telling],
        "share": [_share(share) for share in population.shares.tolist()],
        "trained_on": explanation.trained_on.tolist(),
    }
    order = np.argsort(-population.shares, kind="stable").tolist()
    rows = [[cells[bag] for cells in columns.values()] for bag in order]
    return Table(f"Their share in each {explanation.bag_noun}", list(columns), rows)


def by_table(explanation: Explanation, population: Population, most: int | None) -> Table:
    """A row for each value of --by, with the most telling instances first."""
    assert explanation.by is not None
    source, parts = explanation.data.source, []
    for bag, marks in enumerate(population.telling):
        values, codes = np.unique(
            source.annotation(instance_column(explanation.by), bag), return_inverse=True
        )
        counts = {"instances": np.bincount(codes), "telling": np.bincount(codes, marks).astype(int)}
        parts.append(pd.DataFrame(counts, [str(value) or "(empty)" for value in values.tolist()]))
    totals = pd.concat(parts).groupby(level=0).sum().sort_values(["telling", "instances"], ascending=False)
    rows: list[list[Cell]] = []
    for value, instances, telling in totals[:most].itertuples():
        shares = telling / instances, telling / max(1, population.count), instances / source.n_instances
        rows.append([value, instances, telling, *map(_share, shares)])
    notes = [
        "'share' is the part of a value's instances that are telling. 'of_telling' is the value's part of "
        "the telling instances, and 'of_all' its part of all."
    ]
    if len(rows) < len(totals):
        notes.append(f"These are {len(rows)} of {len(totals):,} values. `--format json` gives all.")
    header = ["value", "instances", "telling", "share", "of_telling", "of_all"]
    return Table(f"By {explanation.by}", header, rows, notes)


def _population_json(explanation: Explanation, population: Population) -> dict[str, Any]:
    data, profile = explanation.data, explanation.profiles[population]
    document = {
        "for": population.name,
        "rule": rule_of(population),
        "cut_off": population.gate.cut_off if population.count else None,
        "features": [
            {"name": data.feature_names[k], "effect": float(profile.effects[k])} for k in profile.order
        ],
        "shares": dict(zip(data.ids, population.shares.tolist(), strict=True)),
    }
    return document | ({"by": by_table(explanation, population, None).records()} if explanation.by else {})


def _number(value: float, style: str = ".4g") -> Cell:
    return Shown(float(value), format(value, style)) if np.isfinite(value) else None


def _share(share: float) -> Cell:
    return Shown(share, percent(share))
