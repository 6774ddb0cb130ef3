"""Columns made from the bags' names, for a patient or a site that is written there and nowhere else.

`name_prefix` is the start that a few bags share, as p4 is in p4_s2. `name_part_2` is the second word of
each name, as the hospital is in a TCGA barcode. `name_letters` is the letters that run into a first digit,
as in MGH001. They are used only if an option names them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from milrun.core.vocabulary import SOURCE_IN_A_NAME

NAME_PREFIX = "name_prefix"
NO_PREFIX = (
    f"the bags' names do not start alike, as p4_s1 and p4_s2 do, so there is no column '{NAME_PREFIX}'. "
    "Give a table that has their groups with --labels."
)

_HEADER = re.compile(r"name[_ ](prefix|letters|part[_ ][1-9]\d*)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[-_ /.]+")
_BARCODE = re.compile(r"TCGA-\w\w-\w{4}")
_WORD_END = re.compile(r"\d[A-Za-z]*(?=[-_ /].)")  # Of a word that has a number, before another word.
_NUMBER_END = re.compile(r"\d(?=\D)")
_LETTERS = re.compile(r"[A-Za-z]+(?=\d)")
_NUMBERED_WORD = re.compile(r"[A-Za-z]+[-_ ]?\d+(?:-\d+)?")
_COUNTER = re.compile(r"(.*[-_ /])?(slide|bag|class|label|fold|split|batch|site)[-_ ]?\d+", re.IGNORECASE)
_FEWEST_PATIENTS = 5
_MOST_BAGS_EACH = 10  # On average.
_MOST_PARTS = 6  # That are offered unasked.


def is_name_column(header: str) -> bool:
    """Whether this header is one of the columns that are made from the bags' names."""
    return bool(_HEADER.fullmatch(header))


def name_columns(names: Sequence[str], asked: Iterable[object] = ()) -> dict[str, list[str]]:
    """Make the columns that sort these bags into sets, and those that the options in `asked` name."""
    wanted = {header.lower().replace(" ", "_") for header in map(str, asked) if is_name_column(header)}
    columns = {}
    if prefixes := _prefixes(names, asked=NAME_PREFIX in wanted):
        columns[NAME_PREFIX] = prefixes
    words = [_SEPARATORS.split(name) for name in names]
    offered = {
        f"name_part_{part + 1}": [split[part] if part < len(split) else "" for split in words]
        for part in range(max(map(len, words), default=0))
        if part < _MOST_PARTS or f"name_part_{part + 1}" in wanted
    }
    offered["name_letters"] = [found[0] if (found := _LETTERS.match(name)) else "" for name in names]
    for header, cells in offered.items():
        makes_sets = 1 < len(set(cells)) < len(cells)
        if header in wanted or (makes_sets and not any(same_sets(cells, old) for old in columns.values())):
            columns[header] = cells
    return columns


def sources_in_names(names: Sequence[str]) -> list[str]:
    """Give the part of each name that plainly names a patient, as patient7 does in s2_patient7, or ""."""
    found = ([*_BARCODE.findall(name), *_NUMBERED_WORD.findall(name)] for name in names)
    return [next((part for part in parts if part in SOURCE_IN_A_NAME), "") for parts in found]


def _prefixes(names: Sequence[str], *, asked: bool) -> list[str] | None:
    """Cut the names at the first place that leaves many small sets. A name that has no such place stays.

    If the column is `asked` for, as for one new patient's slides, names with only one place will do.
    """
    barcodes = [_BARCODE.match(name) for name in names]
    if 2 * sum(map(bool, barcodes)) > len(names):
        prefixes = [found[0] if found else name for found, name in zip(barcodes, names, strict=True)]
        return prefixes if asked or len(set(prefixes)) < len(names) else None
    for place in (_WORD_END, _NUMBER_END):
        cuts = [[found.end() for found in place.finditer(name)] for name in names]
        most = max(map(len, cuts), default=0)
        for k in range(most):
            prefixes = [name[: at[k]] if k < len(at) else name for name, at in zip(names, cuts, strict=True)]
            may_be_one_patient = len(names) <= _MOST_BAGS_EACH
            is_only_place = most == 1 and (may_be_one_patient or len(set(prefixes)) > 1)
            if _are_patients(prefixes) or (asked and is_only_place):
                return prefixes
    return None


def _are_patients(prefixes: list[str]) -> bool:
    """Whether the prefixes make many small sets, as patients do. A class or a site makes a few large ones."""
    sizes = Counter(prefixes)
    shared = [prefix for prefix, size in sizes.items() if size > 1]
    return (
        len(shared) >= _FEWEST_PATIENTS
        and len(prefixes) <= _MOST_BAGS_EACH * len(sizes)
        and 4 * max(sizes.values()) <= len(prefixes)
        and not any(map(_COUNTER.fullmatch, shared))
    )


def same_sets(first: list[str], second: list[str]) -> bool:
    """Whether two columns sort the bags into the same sets."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))
