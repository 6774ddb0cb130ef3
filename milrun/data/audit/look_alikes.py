"""Small sets of bags that are far nearer to one another than to the rest, as one patient's slides are.

This finds a shared source that no column and no name shows. It looks at each bag's mean features.
"""

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.findings import Finding, warned
from milrun.data.audit.audited import Audited
from milrun.data.audit.chance import explains_beyond_chance, share_explained
from milrun.data.audit.patients import RISK
from milrun.data.read.reading import listed

_MOST_BAGS = 1500  # All their pairs are compared, so that the time stays bounded.
_LARGEST_SET = 10
_FEWEST_SETS = 5
_SHARE_IN_SETS = 0.25
_LEAST_GAP = 1.5  # The nearest outsider is so many times as far as the set's farthest member.
_GAP_BY_CHANCE = 0.02  # How often evenly scattered points may leave as wide a gap.
_SHARED_TARGET = 0.5  # Of the target's variance. Recognising a source helps only if its bags share a target.


def check(audited: Audited) -> list[Finding]:
    """Warn if many bags fall in tight sets that share a target, and that a split could part."""
    dataset = audited.dataset
    if dataset.plain_samples:
        return []
    # One source's bags tend to have like names, so a run of names keeps its sets whole.
    bags = np.argsort(dataset.ids, kind="stable")[:_MOST_BAGS]
    means = audited.standard_means(bags)
    distinct = np.sort(np.unique(means.round(6), axis=0, return_index=True)[1]) if means.size else bags[:0]
    bags, means = bags[distinct], means[distinct]
    if len(bags) < 2 * _FEWEST_SETS + 2:
        return []
    sets = [bags[members] for members in tight_sets(means)]
    parted = [members for members in sets if audited.can_part_bags(members)]
    n_bags = sum(map(len, parted))
    if len(parted) < _FEWEST_SETS or n_bags < _SHARE_IN_SETS * len(bags):
        return []
    codes = np.repeat(np.arange(len(parted)), [len(members) for members in parted])
    scores = audited.scores[np.concatenate(parted)]
    if share_explained(codes, scores) < _SHARED_TARGET or not explains_beyond_chance(codes, scores, 1):
        return []
    shown = listed((f"({listed((dataset.ids[k] for k in members), 4)})" for members in parted), 3)
    text = (
        f"{n_bags:,} of {len(bags):,} bags fall in {len(parted):,} small sets that are far more alike than "
        f"the rest, as if each set had one source: {shown}. {RISK} Give each bag's source in a column, and "
        "name that with --group."
    )
    return [warned("groups", text)]


def tight_sets(points: Floats) -> list[Ints]:
    """Find the sets of distinct points in which every member has the others, and then a gap, as neighbours.

    In d dimensions, a point's next neighbour is r times as far as its k-th with a chance of r ** (-k * d).
    So the gap must be wider where the points fill fewer dimensions.
    """
    squares = (points**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 1e-12))
    np.fill_diagonal(distances, 0)
    reach = min(4 * _LARGEST_SET, 2 * len(points) // 3)
    nearest = np.argpartition(distances, reach, axis=1)[:, : reach + 1]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
    ascending = np.take_along_axis(distances, nearest, 1)  # Column 0 is the point itself.
    # Twice as many neighbours lie within 2 ** (1 / d) times the distance.
    spread = np.median(np.log(ascending[:, reach] / ascending[:, reach // 2])) / np.log(reach / (reach // 2))
    largest = min(_LARGEST_SET, len(points) // _FEWEST_SETS)
    gaps = ascending[:, 2 : largest + 1] / ascending[:, 1:largest]
    gaps[gaps < np.maximum(_LEAST_GAP, _GAP_BY_CHANCE ** (-spread / np.arange(1, largest)))] = 0
    circles = [
        tuple(sorted(nearest[point, : gaps[point].argmax() + 2].tolist())) if is_apart else ()
        for point, is_apart in enumerate(gaps.any(axis=1))
    ]
    closed = {circle for circle in circles if circle and all(circles[k] == circle for k in circle)}
    return [np.array(circle) for circle in sorted(closed)]
