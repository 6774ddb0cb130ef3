"""A column such as the site that nearly determines the target. A model may then learn the site's look."""

import re

import numpy as np

from milrun.data.audit.chance import explains_beyond_chance, share_explained
from milrun.data.audit.study import BagColumn, Finding, Study
from milrun.data.tables.columns import dropped_names
from milrun.data.tables.instances import Request, quoted
from milrun.data.tables.names import is_event_name, is_label_name, is_time_name, name_key

_NEARLY = 0.4  # Of the variance. With two equal classes and two sites, 82% of bags are as their site says.
_ALL_BUT = 0.9  # What a feature needs, as it is there to predict.
_MOST_CODES = 10  # A column with more distinct numbers is a measurement, unless its header says otherwise.
_ORIGIN = re.compile(
    r"site|cent(re|er)|hospital|institut|scanner|batch|plate|cohort|source"
    r"|\b(lab|run|clinic|country|origin|stain|device|machine|vendor|operator|protocol|dataset)\b"
)


def check(study: Study, known: set[str]) -> list[Finding]:
    """`known` are the columns that another check has explained."""
    columns = [c for c in study.columns if c.name not in known and _may_be_an_origin(study, c)]
    bags, findings = study.independent, []
    for column in columns:
        codes, scores = column.codes[bags], study.scores[bags]
        is_measured = column.is_feature and not _ORIGIN.search(name_key(column.name))
        share = min(share_explained(column.codes, study.scores), share_explained(codes, scores))
        strong = share >= (_ALL_BUT if is_measured else _NEARLY)
        matters = column.is_feature or study.parts(column.codes)
        if strong and matters and explains_beyond_chance(codes, scores, len(columns)):
            findings.append(Finding("column", column.name, _text(study, column)))
    return findings


def _may_be_an_origin(study: Study, column: BagColumn) -> bool:
    """Another outcome follows the label by its nature, and a measurement that predicts it is a finding."""
    name = name_key(column.name)
    if _ORIGIN.search(name):
        return True
    if is_label_name(name) or is_time_name(name) or is_event_name(name) or _recodes_label(study, column):
        return False
    if column.numbers is None:
        return True
    was_dropped = name in dropped_names(Request(study.spec, ""))
    return len(column.values) <= _MOST_CODES and not (column.numbers % 1).any() and not was_dropped


def _recodes_label(study: Study, column: BagColumn) -> bool:
    """It has one value for each class, as a folder for each class has, and the values name no site."""
    dataset, known = study.dataset, column.codes < len(column.values)
    if dataset.task != "classes" or column.is_feature:
        return False
    pairs = np.unique(np.column_stack([column.codes, dataset.codes])[known], axis=0)
    is_one_to_one = len(pairs) == len(column.values) == len(set(pairs[:, 1])) == len(set(dataset.codes))
    return is_one_to_one and not any(_ORIGIN.match(name_key(value)) for value in column.values)


def _text(study: Study, column: BagColumn) -> str:
    if study.dataset.task == "classes":
        pairs, counts = np.unique(
            np.column_stack([column.codes, study.dataset.codes]), axis=0, return_counts=True
        )
        commonest = np.zeros(column.codes.max() + 1, np.intp)
        np.maximum.at(commonest, pairs[:, 0], counts)
        strength = f"it alone gives the class of {commonest.sum():,} of {len(column.codes):,} bags"
    else:
        strength = f"it explains {share_explained(column.codes, study.scores):.0%} of the variance in ranks"
    flag = column.flag_value
    drop = f"Leave it out of the features with --drop {flag}. " if column.is_feature else ""
    return (
        f"Column {quoted(column.name)} nearly determines {study.noun}: {strength}. If it is where or how the "
        f"bags were made, a model can score well by recognising that. {drop}Test on values that training "
        f"never saw, with --group {flag} or --test-where {flag}=VALUE, or keep one with --where {flag}=VALUE."
    )
