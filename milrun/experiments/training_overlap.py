"""Telling whether new bags, or their groups, trained a saved model. The model keeps only digests of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.duplicates import bag_marks, rounded_marks
from milrun.core.errors import UserError
from milrun.core.findings import Finding, noted, warned
from milrun.core.patients import patient_marks, refuse_shared_patients, seen_in_training, shared_patients
from milrun.core.vocabulary import PATIENT
from milrun.data.dataset import Dataset
from milrun.data.name_columns import sources_in_names
from milrun.data.read.reading import listed, quoted
from milrun.store.saved_model import SavedModel

_COUNTED_ID = re.compile(r"\D*\d+")  # Such as slide_12, which any two data sets may both have.


def with_name_marks(saved: SavedModel, data: Dataset) -> SavedModel:
    """Add digests of the names of the training bags and of their groups."""
    given, likely = _given_groups(data), _likely_groups(data)
    return replace(
        saved,
        id_marks=patient_marks(data.ids),
        group_marks=patient_marks(*given) if given else None,
        source_marks=patient_marks(*likely) if likely else None,
    )


def training_overlap(saved: SavedModel, new: Dataset) -> tuple[Bools, list[Finding]]:
    """Mark the new bags that are copies of training bags or share a group with one, and warn of them."""
    copies = _copies_of_training_bags(saved, new)
    seen = copies.copy()
    for marks, columns in _groups_to_compare(saved, new):
        seen |= seen_in_training(marks, len(seen), *columns)
    return seen, list(_overlap_findings(saved, new, copies))


def refuse_training_bags(saved: SavedModel, new: Dataset) -> list[Finding]:
    """Refuse to score a model on bags or groups that trained it, and say what cannot be checked."""
    if saved.group_marks is not None:
        refuse_shared_patients(saved.group_marks, *_group_columns(saved, new))
    copies = _copies_of_training_bags(saved, new)
    # Different things can have the same counts or fingerprint, so there a few copies need the same id too.
    highs = new.source.summaries.highs
    if saved.id_marks is not None and copies.mean() < 0.5 and (highs == highs.round()).all():
        copies &= seen_in_training(saved.id_marks, len(new.ids), new.ids)
    if copies.any():
        raise UserError(f"{_copies_text(new, copies)} Leave them out, for example with --where.")
    return list(_doubts_about_overlap(saved, new))


def _overlap_findings(saved: SavedModel, new: Dataset, copies: Bools) -> Iterator[Finding]:
    if copies.any():
        yield warned("copies-of-training-bags", _copies_text(new, copies))
    if copies.all():
        return
    shared = (shared_patients(marks, *columns) for marks, columns in _groups_to_compare(saved, new))
    same_ids = _training_ids(saved, list(compress(new.ids, ~copies)))
    if finding := next(filter(None, shared), None):
        yield finding
    elif distinctive := [name for name in same_ids if not _COUNTED_ID.fullmatch(name)]:
        yield warned("seen-in-training", _same_ids_text(distinctive))


def _doubts_about_overlap(saved: SavedModel, new: Dataset) -> Iterator[Finding]:
    """Say what cannot be ruled out: groups that one side does not name, and bags with the same numbers."""
    if any(columns for _, columns in _groups_to_compare(saved, new)):
        return
    if "groups" in saved.card.data or saved.schema.pool or new.patients:
        lack = "The model kept no groups' names" if saved.group_marks is None else "These bags name no groups"
        yield warned("overlap-unchecked", f"{lack}, so check yourself that none of their groups trained it.")
    elif numbered := [name for name in _training_ids(saved, new.ids) if _COUNTED_ID.fullmatch(name)]:
        yield noted("overlap-unchecked", _same_ids_text(numbered))


def _groups_to_compare(saved: SavedModel, new: Dataset) -> Iterator[tuple[Ints, list[list[str]]]]:
    """Pair each set of the training groups' digests with the new bags' columns that could match it."""
    if saved.group_marks is not None:
        yield saved.group_marks, _group_columns(saved, new)
    if saved.source_marks is not None:
        not_yet_compared = _given_groups(new) if saved.group_marks is None else []
        yield saved.source_marks, _likely_groups(new) + not_yet_compared


def _group_columns(saved: SavedModel, new: Dataset) -> list[list[str]]:
    """Find what names the new bags' groups. If the model's were patients, another header for them will do."""
    were_patients = any(saved.schema.roles.get(role, "") in PATIENT for role in ("group", "pool"))
    return _given_groups(new) or (_likely_groups(new) if were_patients else [])


def _given_groups(data: Dataset) -> list[list[str]]:
    """List the columns that the user named: each bag's group, and its id if the bags were pooled."""
    return [names for names in (data.groups, data.ids if data.members else None) if names]


def _likely_groups(data: Dataset) -> list[list[str]]:
    """List the columns that are headed like a patient's id, and any such id within the bags' names."""
    headed = [cells for header, cells in data.bag_columns.items() if header in PATIENT]
    names = [parts[0][0] for parts in data.members] if data.members else data.ids
    return [cells for cells in (*headed, sources_in_names(names)) if any(cells)]


def _copies_of_training_bags(saved: SavedModel, new: Dataset) -> Bools:
    if saved.training_marks is None:
        return np.zeros(len(new.ids), dtype=bool)
    marks = [mark(new.source.summaries) for mark in (bag_marks, rounded_marks)]
    return np.asarray(np.isin(marks, saved.training_marks).any(axis=0))


def _training_ids(saved: SavedModel, ids: list[str]) -> list[str]:
    """Keep those ids that a training bag had too."""
    if saved.id_marks is None:
        return []
    return list(compress(ids, seen_in_training(saved.id_marks, len(ids), ids)))


def _copies_text(new: Dataset, copies: Bools) -> str:
    named = listed(map(quoted, compress(new.ids, copies)))
    return (
        f"{copies.sum():,} of these bags are training bags too ({named}), so they are no test of the model."
    )


def _same_ids_text(ids: list[str]) -> str:
    return (
        f"{len(ids):,} of these bags have a training bag's id ({listed(map(quoted, ids))}), though other "
        "instances. If they are from the same source, they are no test of the model."
    )
