"""What a sweep stores of each data set beside its runs, for reports: findings, the schema and columns."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from milrun.core.class_order import as_number
from milrun.core.findings import Finding, unsilenced
from milrun.data.read.reading import listed
from milrun.experiments.problems import Problem
from milrun.store.records import DataNotes

_FEW_CATEGORIES = 50
_MOST_COLUMNS = 200  # Beside those that the study itself uses.


def notes_on(problems: Sequence[Problem], more: Iterable[Finding] = (), same_bags_as: str = "") -> DataNotes:
    """Describe the problems of one data set and target, which differ only in their splits."""
    first, data = problems[0], problems[0].data
    findings = [*(finding for problem in problems for finding in problem.findings), *more]
    left_out = {**data.left_out, "bags in no split": first.unused}
    covariates = {
        name: [
            None if cell == "" or (isinstance(cell, float) and math.isnan(cell)) else cell
            for cell in cells.tolist()
        ]
        for name, cells in first.bags.bag_data.items()
    }
    return DataNotes(
        findings=unsilenced(findings, data.spec.silence),
        columns=_columns(problems),
        source=first.data_name,
        same_bags_as=same_bags_as,
        target_name=data.target_name,
        group_column=data.roles.get("group", ""),
        pool_column=data.roles.get("pool", ""),
        unpooled_bags=sum(map(len, data.members)) if data.members else None,
        covariates=covariates,
        left_out={reason: count for reason, count in left_out.items() if count},
        schema=data.schema.to_json(),
    )


def findings_by_subject(about: Mapping[str, DataNotes]) -> dict[str, list[Finding]]:
    """Give each finding once, under the names of the data sets and targets that have it."""
    having = defaultdict(list)
    for name, notes in about.items():
        for finding in notes.findings:
            having[finding].append(name)
    readings = defaultdict(list)  # One file may be read in several ways, as "slides" and "slides (2)".
    for name, notes in about.items():
        readings[re.sub(r" \(\d+\)$", "", notes.source)].append(name)
    by_subject = defaultdict(list)
    for finding, names in having.items():
        subjects = [_subject(file, of_file, names, about) for file, of_file in readings.items()]
        by_subject[", ".join(filter(None, subjects))].append(finding)
    return by_subject


def _subject(file: str, readings: list[str], names: list[str], about: Mapping[str, DataNotes]) -> str:
    """Name those of a file's readings that are among `names`: by the file if all are, or else by target."""
    meant = [name for name in readings if name in names]
    if meant == readings:
        return file
    if meant and len({about[name].target_name for name in readings}) == len(readings):
        return f"{file}: {listed(about[name].target_name for name in meant)}"
    return ", ".join(meant)


def _columns(problems: Sequence[Problem]) -> dict[str, list[str]]:
    """Pick the columns to store. There are none if the splits use different bags, as cells go by bag."""
    data = problems[0].data
    if any(problem.data.ids != data.ids for problem in problems):
        return {}
    asked_for = {*data.source.bag_data, *(problem.splits.column for problem in problems)}
    useful = (name for name, cells in data.bag_columns.items() if _describes_bags(cells))
    kept = asked_for | set(islice(useful, _MOST_COLUMNS))
    return {name: cells for name, cells in data.bag_columns.items() if name in kept}


def _describes_bags(cells: list[str]) -> bool:
    """Whether a column holds numbers or categories. Text that differs for most bags only names them."""
    words = sum(as_number(value) is None for value in set(cells) - {""})
    return words <= max(_FEW_CATEGORIES, len(cells) // 4)
