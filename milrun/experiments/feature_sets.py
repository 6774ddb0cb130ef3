"""Recognising data sets that describe the same bags by other features, so that they get the same folds."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Ints
from milrun.core.findings import Finding, noted, warned
from milrun.data.catalogue.entries import CATALOGUE
from milrun.data.dataset import Dataset
from milrun.evaluation.splitting.splits import some_bags


@dataclass(frozen=True, eq=False)
class Aligned:
    """A data set beside the first of its sweep that had the same bags and targets."""

    data: Dataset  # With its bags in the order of `first`.
    first: Dataset  # This may be the data set itself.
    findings: tuple[Finding, ...] = ()


class FeatureSets:
    """The data sets of one sweep. Folds depend on the bags' order, so like sets take that of the first."""

    def __init__(self) -> None:
        self._firsts: list[Dataset] = []
        self._aligned: dict[Dataset, Aligned] = {}

    def aligned(self, data: Dataset) -> Aligned:
        if data not in self._aligned:
            self._aligned[data] = self._align(data)
        return self._aligned[data]

    def _align(self, data: Dataset) -> Aligned:
        findings = []
        for first in filter(lambda first: _could_share_bags(first, data), self._firsts):
            theirs, ours = _common_bags(first, data)
            most = max(len(first.ids), len(data.ids))
            if 2 * len(ours) <= most or not _agree(first, theirs, data, ours):
                continue
            by_chance = _may_agree_by_chance(first, data)
            if len(ours) == most and not by_chance:
                return Aligned(data.take(ours), first)
            if len(ours) == most:
                findings.append(_only_numbered_alike(first))
            elif not by_chance and first.spec.where == data.spec.where:
                findings.append(_not_quite(first, data))
        self._firsts.append(data)
        return Aligned(data, data, tuple(findings[:1]))


def _could_share_bags(first: Dataset, data: Dataset) -> bool:
    paths = {first.spec.path, data.spec.path}
    are_benchmarks = len(paths) == 2 and paths <= CATALOGUE.keys()
    same_target = (first.target.kind, first.classes) == (data.target.kind, data.classes)
    # Two columns of one file may hold the same labels, and are still two targets.
    are_two_targets = first.target_name != data.target_name and (len(paths) == 1 or bool(data.spec.targets))
    return same_target and not are_benchmarks and not are_two_targets


def _common_bags(first: Dataset, data: Dataset) -> tuple[Ints, Ints]:
    """The positions in each of the bags that both have, in the first's order."""
    position_of = {bag: position for position, bag in enumerate(data.ids)}
    pairs = [(position, position_of[bag]) for position, bag in enumerate(first.ids) if bag in position_of]
    theirs, ours = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return theirs, ours


def _agree(first: Dataset, theirs: Ints, data: Dataset, ours: Ints) -> bool:
    """Whether these bags have the same targets and groups in both."""
    groups = [
        each.groups and [each.groups[bag] for bag in bags] for each, bags in ((first, theirs), (data, ours))
    ]
    return groups[0] == groups[1] and np.array_equal(first.target.as_y()[theirs], data.target.as_y()[ours])


def _may_agree_by_chance(first: Dataset, data: Dataset) -> bool:
    """Whether the ids and labels may agree only because both number their bags and sort them by class."""
    if not first.classes or first.spec.path == data.spec.path or not all(map(str.isdecimal, first.ids)):
        return False
    in_blocks = np.count_nonzero(np.diff(first.codes)) < len(first.classes)
    share_labels = bool(set(first.spec.label_tables) & set(data.spec.label_tables))
    sizes = [each.source.sizes for each in (first, data)]
    # The same instances under another encoder keep their number; a fingerprint is one instance a bag.
    sizes_fit = np.array_equal(sizes[0], sizes[1]) != any((size == 1).all() for size in sizes)
    return bool(in_blocks) and not share_labels and not sizes_fit


def _only_numbered_alike(first: Dataset) -> Finding:
    return noted(
        "feature-sets",
        f"Its bags are numbered and labelled as those of {first.name} are, which may be chance, so they are "
        "ranked apart. If they are the same bags, give both one --labels table.",
    )


def _not_quite(first: Dataset, data: Dataset) -> Finding:
    unshared = sorted(set(first.ids) ^ set(data.ids))
    return warned(
        "feature-sets",
        f"It has nearly the bags of {first.name}, but only one of the two has {some_bags(unshared)}. So "
        "their folds differ, and they are ranked apart. For a paired comparison, leave those out of both.",
    )
