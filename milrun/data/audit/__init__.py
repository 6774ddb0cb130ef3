"""Warnings of what would make a result look better than it is. Each check has a file of its own.

A check speaks only if what it finds is both strong and unlikely to be chance, so that clean data stays quiet.
"""

import shlex

from milrun.core.arrays import Ints
from milrun.core.errors import UserError, suggest
from milrun.data.audit import confounders, duplicates, giveaways, patients, sizes
from milrun.data.audit.study import Finding, Study
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.data.tables.names import name_key

NAMES = ("groups", "feature", "size", "column", "duplicates")


def audit(dataset: Dataset, spec: DataSpec, folds: Ints | None = None) -> list[str]:
    """A sentence for each threat that `spec.silence` does not name.

    `folds` has each bag's fold in each repeat, or -1 if it is never tested. Without it, any two bags of
    different groups may be parted. Of bags on disk, only those that seem to be copies are read.
    """
    silenced = {_parsed(text) for text in spec.silence}
    return [
        _sentence(finding)
        for finding in _findings(Study(dataset, spec, folds, dataset.group_codes))
        if not {(finding.name, ""), (finding.name, name_key(finding.column))} & silenced
    ]


def _findings(study: Study) -> list[Finding]:
    ties = patients.tying_columns(study)
    findings = patients.check(study, ties)
    if ties:  # Bags that seem to be one patient's are no independent evidence for the other checks.
        study = study.grouped_by(ties[0].codes)
    if len(study.dataset.target) and not study.dataset.target.defect:
        findings += giveaways.check(study) + sizes.check(study)
        known = {finding.column for finding in findings} | {column.name for column in ties}
        findings += confounders.check(study, known)
    return findings + duplicates.check(study)


def _parsed(text: str) -> tuple[str, str]:
    name, _, column = str(text).partition(":")
    if name.strip().lower() not in NAMES:
        raise UserError(f"There is no warning '{name}' for --silence. {suggest(name, NAMES)}")
    return name.strip().lower(), name_key(column)


def _sentence(finding: Finding) -> str:
    key = f"{finding.name}:{finding.column}" if finding.column else finding.name
    return f"{finding.text} To hide this warning: --silence {shlex.quote(key)}."
