"""When two spellings are the same header, or the same name of a bag."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import PureWindowsPath

Finder = Callable[[str], list[int]]  # From a cell to the bags that it names.


@lru_cache(maxsize=1 << 16)  # Each of a thousand files may have the same thousand headers.
def name_key(name: str) -> str:
    """Give what two spellings of one header share: case, padding and the word separator do not count."""
    return re.sub(r"[\s_.]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def find_name(name: str, names: Sequence[str]) -> list[int]:
    """Find a header among others. Another spelling of it counts only if the exact one is absent."""
    exact = [position for position, other in enumerate(names) if other == name]
    key = name_key(name)
    return exact or [position for position, other in enumerate(names) if other and name_key(other) == key]


def appearance(text: str) -> str:
    """Give what texts that look alike share, though they are made of other accents or spaces."""
    return re.sub(r"[^\S\t]", " ", unicodedata.normalize("NFC", text)).replace("\N{ZERO WIDTH SPACE}", "")


def id_key(cell: str) -> str:
    """Give what two spellings of one id share. pandas writes 101 as 101.0 once a column has an empty cell."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", cell if cell.isascii() else appearance(cell))


def finder(aliases: Iterable[Iterable[str]]) -> Finder:
    """Look up bags by their names. A cell may have folders before a name or an ending after: scans/a.svs.

    A cell such as a.npy;b.npy names several bags, if each of its parts names one.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    for bag, names in enumerate(aliases):
        for name in set(names) - {""}:
            exact[name].append(bag)
            loose[id_key(name)].append(bag)

    @cache
    def find(cell: str) -> list[int]:
        if len(parts := [part.strip() for part in re.split("[;|]", cell) if part.strip()]) > 1:
            if cell not in exact and all(found := [*map(find_one, parts)]):
                return list(dict.fromkeys(bag for bags in found for bag in bags))
            return exact.get(cell) or loose.get(id_key(cell), [])
        return find_one(cell)

    def find_one(cell: str) -> list[int]:
        if cell in exact:
            return exact[cell]
        path = PureWindowsPath(id_key(cell))
        bare = path.with_suffix("") if path.suffix[1:2].isalpha() else path
        tails = ("/".join(whole.parts[k:]) for k in range(len(path.parts)) for whole in (path, bare))
        return next((loose[name] for name in (id_key(cell), *tails) if name in loose), [])

    return find


def in_natural_order(name: str) -> tuple[str, str]:
    """Give the key that sorts files' names with 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name
