"""Counts over all pairs of bags, in n log n time: the ranks behind the AUC, and Harrell's pairs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from milrun.core.arrays import Bools, Floats, Ints
from milrun.core.targets import Survival


def mean_ranks(values: NDArray[Any]) -> Floats:
    """Return each value's rank, from 1. Equal values share their mean rank."""
    ascending = np.sort(values)
    return (np.searchsorted(ascending, values) + np.searchsorted(ascending, values, side="right") + 1) / 2


def count_beaten(values: NDArray[Any], rivals: NDArray[Any]) -> Floats:
    """Count the rivals below each value, with an equal one as a half."""
    ascending = np.sort(rivals)
    return (np.searchsorted(ascending, values) + np.searchsorted(ascending, values, side="right")) / 2


def pairs_as_earlier(target: Survival, risks: Floats, blocks: Ints) -> tuple[Floats, Ints]:
    """Return each bag's credit and count over the pairs, within its block, in which its event is first.

    Two bags are comparable if one has its event before the other's time, or at the time that the other is
    censored. The pair earns a credit of 1 if that one has the higher risk, and a half for equal risks.
    """
    everyone = np.ones(len(target), dtype=bool)
    return _against_later(_exit_order(target), _dense_ranks(risks), blocks, target.events, everyone)


def pairs_as_later(target: Survival, risks: Floats, blocks: Ints) -> tuple[Floats, Ints]:
    """Return each bag's credit and count over the pairs, within its block, in which it outlives the other."""
    everyone, order = np.ones(len(target), dtype=bool), _exit_order(target)
    return _against_later(order.max() - order, _dense_ranks(-risks), blocks, everyone, target.events)


def _dense_ranks(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _exit_order(target: Survival) -> Ints:
    """Order the bags by time. A bag that is censored comes after an event at the same time."""
    return 2 * _dense_ranks(target.times) + ~target.events


def _against_later(
    order: Ints, ranks: Ints, blocks: Ints, asked: Bools, rivals: Bools
) -> tuple[Floats, Ints]:
    """Count, for each asked bag, the later rivals in its block: those of lower rank, and all of them."""
    width = int(order.max(initial=0)) + 1
    places = blocks.astype(np.int64) * width + order
    by_place = np.argsort(places[rivals])
    limits = np.stack([places[asked], places[asked] - order[asked] + width - 1])
    ranges = np.searchsorted(places[rivals][by_place], limits, side="right")
    credit, pairs = np.zeros(len(order)), np.zeros(len(order), dtype=np.intp)
    credit[asked] = _count_beaten_within(ranks[asked], ranks[rivals][by_place], ranges)
    pairs[asked] = ranges[1] - ranges[0]
    return credit, pairs


def _count_beaten_within(values: Ints, rivals: Ints, ranges: Ints) -> Floats:
    """Do as `count_beaten`, but give each value only the rivals from its `ranges[0]` up to its `ranges[1]`.

    This walks down a wavelet matrix (Claude, Navarro and Ordóñez 2015), from the highest bit. Each step
    moves the rivals whose bit is 0 to the front, and narrows each range to those that still match its value.
    """
    beaten = np.zeros(len(values))
    zeros_before = np.zeros(len(rivals) + 1, dtype=np.intp)
    for bit in reversed(range(int(max(values.max(initial=0), rivals.max(initial=0))).bit_length())):
        is_zero, has_one = rivals & (1 << bit) == 0, values & (1 << bit) != 0
        np.cumsum(is_zero, out=zeros_before[1:])
        zeros = zeros_before[ranges]
        beaten += has_one * (zeros[1] - zeros[0])
        ranges = np.where(has_one, zeros_before[-1] + ranges - zeros, zeros)
        rivals = np.concatenate([rivals[is_zero], rivals[~is_zero]])
    return beaten + (ranges[1] - ranges[0]) / 2
