"""The patient, where it is written at the start of each bag's name and nowhere else."""

import re
from collections import Counter

from milrun.data.spec import DataSpec
from milrun.data.tables.names import name_key

NAME_PREFIX = "name_prefix"
NO_PREFIX = (
    f"the bags' names do not start with a patient's, as p4_s2 does, so there is no column '{NAME_PREFIX}'. "
    "Give a table that has the patients with --labels."
)
_BARCODE = re.compile(r"TCGA-\w\w-\w{4}")
_CUT = re.compile(r"\d[A-Za-z]*(?=[-_ /].)")  # The end of a word that has a number, before another word.
_COUNTER = re.compile(r"(.*[-_ /])?(slide|bag|class|label|fold|split|batch|site)[-_ ]?\d+", re.IGNORECASE)
_FEWEST_PATIENTS = 5
_MOST_BAGS_EACH = 10  # On average.


def prefix_roles(spec: DataSpec) -> list[str]:
    """Those that the options give to the column."""
    return [role for role in ("group", "pool") if name_key(str(getattr(spec, role))) == name_key(NAME_PREFIX)]


def prefix_column(names: list[str], spec: DataSpec) -> dict[str, list[str]]:
    """The column, or nothing. A name with no such start is its own prefix.

    When it is asked for, as for one new patient's slides, names that can be cut in only one way will do.
    """
    asked = bool(prefix_roles(spec))
    barcodes = [_BARCODE.match(name) for name in names]
    if 2 * sum(map(bool, barcodes)) > len(names):
        prefixes = [found[0] if found else name for found, name in zip(barcodes, names, strict=True)]
        return {NAME_PREFIX: prefixes} if asked or len(set(prefixes)) < len(names) else {}
    cuts = [[found.end() for found in _CUT.finditer(name)] for name in names]
    most = max(map(len, cuts), default=0)
    for k in range(most):
        prefixes = [name[: own[k]] if k < len(own) else name for name, own in zip(names, cuts, strict=True)]
        if (asked and most == 1) or _are_patients(prefixes):
            return {NAME_PREFIX: prefixes}
    return {}


def _are_patients(prefixes: list[str]) -> bool:
    """Many small sets, where a class or a site makes a few large ones."""
    sizes = Counter(prefixes)
    shared = [prefix for prefix, size in sizes.items() if size > 1]
    return (
        len(shared) >= _FEWEST_PATIENTS
        and len(prefixes) <= _MOST_BAGS_EACH * len(sizes)
        and 4 * max(sizes.values()) <= len(prefixes)
        and not any(map(_COUNTER.fullmatch, shared))
    )
