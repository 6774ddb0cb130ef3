"""An explanation's figures, as tables, text and JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from milrun.core.bags import instance_column
from milrun.core.findings import Finding
from milrun.report.explain.explanation import Explanation, percent, rule_of
from milrun.report.explain.population import Population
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
        if population.count:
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
        "cut_off": population.cut_off if population.count else None,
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
