"""The one check that a patient, or any other group, is not both trained on and scored.

Sweeps, test sets and saved models all use it. It compares digests, so a saved model need hold no names.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from milrun.core.arrays import Bools, Ints
from milrun.core.errors import UserError
from milrun.core.findings import Finding, warned

Names = Sequence[str] | None  # One for each bag, from --group or --pool; None if that was not given.

_MOST_NAMED = 5
_MAY_BE_SMILES = re.compile(r"(?=.*[Cc].*[Cc].*[Cc])([BCNOPSFIbcnops\d()=#%/\\.-]|Cl|Br|\[[^]]+\])+")


def patient_marks(*columns: Names) -> Ints:
    """A sorted digest of each distinct name in these columns of the training bags."""
    return np.unique(_digests(name for names in columns for name in names or () if name.strip()))


def seen_in_training(marks: Ints, n_bags: int, *columns: Names) -> Bools:
    """Mark the new bags that have a training bag's name in any of these columns."""
    seen = np.zeros(n_bags, dtype=bool)
    for names in filter(None, columns):
        seen |= np.isin(_digests(names), marks)
    return seen


def shared_patients(marks: Ints, *columns: Names) -> Finding | None:
    """Warn if these columns of new bags hold any name among the training bags' `patient_marks`."""
    for names in filter(None, columns):
        distinct = list(dict.fromkeys(names))
        seen = seen_in_training(marks, len(distinct), distinct)
        if shared := [name for name, is_seen in zip(distinct, seen, strict=True) if is_seen]:
            named = ", ".join(shared[:_MOST_NAMED]) + (", ..." if len(shared) > _MOST_NAMED else "")
            return warned(
                "seen-in-training",
                f"{len(shared):,} of these {len(distinct):,} groups also have training bags ({named}), "
                "so their scores are no test of the model.",
            )
    return None


def refuse_shared_patients(marks: Ints, *columns: Names) -> None:
    """Refuse to score new bags of which `shared_patients` warns."""
    if finding := shared_patients(marks, *columns):
        raise UserError(f"{finding.text} Leave them out of one side, for example with --where.")


def _spelling(name: str) -> bytes:
    """Ignore case in an id, so that pt004 is PT004. In a SMILES, c1ccccc1 is not C1CCCCC1."""
    name = name.strip()
    return (name if _MAY_BE_SMILES.fullmatch(name) else name.casefold()).encode(errors="replace")


def _digests(names: Iterable[str]) -> Ints:
    digests = b"".join(hashlib.sha256(_spelling(name)).digest()[:8] for name in names)
    return np.frombuffer(digests, "<i8")
