"""Finding the bags that a table of splits names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from milrun.data.dataset import Dataset

# Slides are named with or without the ending of the image or of its features.
_ENDING = re.compile(r"\.(svs|tiff?|ndpi|mrxs|scn|czi|h5|hdf5|pt|npy|npz|csv|fcs)$", re.IGNORECASE)


class BagNames:
    """Finds bags by their ids, by those of a pooled bag's parts, or by their group."""

    def __init__(self, data: Dataset) -> None:
        self._exact: dict[str, int] = {}
        for position, parts in enumerate(data.members or []):
            self._exact |= {name: position for name, _ in parts}
        self._exact |= {name: position for position, name in enumerate(data.ids)}
        self._loose: dict[str, set[int]] = defaultdict(set)
        for name, position in self._exact.items():
            self._loose[_plain(name)].add(position)
        self._groups: dict[str, list[str]] = {}
        for bag, group in zip(data.ids, data.groups or (), strict=False):
            self._groups.setdefault(group, []).append(bag)

    def position(self, name: str) -> int | None:
        """The bag that has this name, if exactly one does."""
        if name in self._exact:
            return self._exact[name]
        alike = self._loose.get(_plain(name), set())
        return next(iter(alike)) if len(alike) == 1 else None

    def bags_in_group(self, name: str) -> list[str]:
        """The ids of the bags in the group that has this name, or none."""
        return self._groups.get(name) or self._groups.get(_plain(name), [])

    def count_groups(self, names: Iterable[str]) -> int:
        return sum(bool(self.bags_in_group(name)) for name in set(names))


def _plain(name: str) -> str:
    """Strip what programs add to a name: a spreadsheet's leading apostrophe, a file's ending, or .0."""
    name = _ENDING.sub("", name.removeprefix("'"))
    return name.removesuffix(".0") if re.fullmatch(r"\d+\.0", name) else name
