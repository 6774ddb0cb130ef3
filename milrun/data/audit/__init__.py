"""Warnings of what would make a result look better than it is. Each check has a file of its own.

A check speaks only if what it finds is both strong and unlikely to be chance, so that clean data stays quiet.
"""

import shlex

from milrun.core.arrays import Ints
from milrun.core.codes import CODES
from milrun.core.errors import UserError, suggest
from milrun.core.findings import Finding as Coded
from milrun.core.findings import unsilenced, warned
from milrun.data.audit import confounders, duplicates, giveaways, group_spellings, patients, sizes
from milrun.data.audit.study import Finding, Study
from milrun.data.dataset import Dataset
from milrun.data.spec import DataSpec
from milrun.data.tables.instances import listed, quoted
from milrun.data.tables.names import name_key

NAMES = ("groups", "feature", "size", "column", "duplicates")

_MOST_FEATURES_SHOWN = 5


def audit(dataset: Dataset, spec: DataSpec, folds: Ints | None = None) -> list[str]:
    """A sentence for each threat that `spec.silence` does not name.

    `folds` has each bag's fold in each repeat, or -1 if it is never tested. Without it, any two bags of
    different groups may be parted. Bags on disk are read only for what their summaries cannot tell.
    """
    silenced = {_parsed(text) for text in spec.silence}
    findings = [
        finding
        for finding in _findings(Study(dataset, spec, folds, dataset.group_codes))
        if not {(finding.name, ""), (finding.name, name_key(finding.column))} & silenced
    ]
    return [_sentence(finding) for finding in _shortened(findings)]


def findings_of(dataset: Dataset, folds: Ints | None = None) -> list[Coded]:
    spec = getattr(dataset, "spec", None) or DataSpec(dataset.name)
    found = _shortened(_findings(Study(dataset, spec, folds, dataset.group_codes)))
    return unsilenced([warned(f.name, _sentence(f), f.column) for f in found], spec.silence)


def _findings(study: Study) -> list[Finding]:
    ties = patients.tying_columns(study)
    findings = patients.check(study, ties) + group_spellings.check(study)
    if ties:  # Bags that seem to be one patient's are no independent evidence for the other checks.
        study = min(study.grouped_by(ties[0].codes), study, key=lambda own: len(own.independent))
    if len(study.dataset.target) and not study.dataset.target.defect:
        findings += giveaways.check(study) + sizes.check(study)
        known = {finding.column for finding in findings} | {column.name for column in ties}
        findings += confounders.check(study, known)
    return findings + duplicates.check(study)


def _shortened(findings: list[Finding]) -> list[Finding]:
    """Many features that give the target away share a sentence."""
    rest = [finding for finding in findings if finding.name == "feature"][_MOST_FEATURES_SHOWN - 1 :]
    if len(rest) < 2:
        return findings
    names = listed((quoted(finding.column) for finding in rest), 20)
    summary = Finding("feature", "", f"{len(rest):,} more features give the target away too: {names}.")
    start = findings.index(rest[0])
    return [*findings[:start], summary, *findings[start + len(rest) :]]


def _parsed(text: str) -> tuple[str, str]:
    name, _, column = str(text).partition(":")
    if name.strip().lower() not in CODES:
        raise UserError(f"There is no warning '{name}' for --silence. {suggest(name, NAMES)}")
    return name.strip().lower(), name_key(column)


def _sentence(finding: Finding) -> str:
    key = f"{finding.name}:{finding.column}" if finding.column else finding.name
    return f"{finding.text} To hide this warning: --silence {shlex.quote(key)}."
