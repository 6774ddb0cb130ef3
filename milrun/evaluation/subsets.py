"""Errors among all subsets of a class's test samples, as Samsudin & Bradley count them.

There are far too many subsets to classify, but few can be errors. A model bounds which ones
(`PooledModel.leads`), and only those are listed and classified.
"""

from collections.abc import Iterable, Iterator
from math import comb

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.subset_counts import GroupCount
from milrun.distances.view import BagView
from milrun.methods.base import Method
from milrun.methods.pooled.sums import PooledMethod, PooledModel, sum_groups
from milrun.methods.scaled import Scaled

MAX_LISTED = 12_000_000  # Members of the subsets listed for one class, size and fold: 2 million of size 6.
_MAX_COUNTED = 10**300  # Readers of JSON and CSV could not hold a larger count.
_BATCH_VALUES = 1 << 18


def counts_groups(method: Method) -> bool:
    return isinstance(method, PooledMethod)


def count_group_errors(
    model: Scaled, test: BagView, labels: Ints, sizes: Iterable[int], samples: int, seed: int
) -> list[GroupCount]:
    """Count errors for each size and each class with that many samples. Each bag of `test` is one sample.

    Where an exact count is out of reach, `samples` subsets are drawn: the same for every model.
    """
    pooled = model.model
    assert isinstance(pooled, PooledModel)
    summands = pooled.summands(test.under(model.scale).bags.instances)
    by_class = {label: summands[labels == label] for label in np.unique(labels).tolist()}
    return [
        _count(pooled, of_class, label, size, samples, seed)
        for size in sizes
        for label, of_class in by_class.items()
        if size <= len(of_class)
    ]


def _count(
    model: PooledModel, summands: Floats, label: int, size: int, samples: int, seed: int
) -> GroupCount:
    total = comb(len(summands), size)
    if size == 1 or total <= samples:
        everything = subsets_at_most_zero(np.zeros(len(summands)), size, total)
        assert everything is not None
        return GroupCount(
            label, size, total, int((_classify(model, summands, everything) != label).sum()), True
        )
    if total <= _MAX_COUNTED and (errors := _bounded_errors(model, summands, label, size)) is not None:
        return GroupCount(label, size, total, errors, True)
    drawn = random_subsets(len(summands), size, samples, np.random.default_rng([seed, label, size]))
    errors = sum(int((_classify(model, summands, subsets) != label).sum()) for subsets in drawn)
    return GroupCount(label, size, samples, errors, False)


def _bounded_errors(model: PooledModel, summands: Floats, label: int, size: int) -> int | None:
    """Count the errors exactly. Return None if the model has no bound, or too many subsets pass it."""
    suspects, room = {}, MAX_LISTED // size
    for rival in model.classes.tolist():
        if rival != label:
            leads = model.leads(summands, size, label, rival) if label in model.classes else None
            if leads is None or (subsets := subsets_at_most_zero(leads, size, room)) is None:
                return None
            suspects[rival], room = subsets, room - len(subsets)
    # A subset that several rivals could take counts once, under the one that does.
    return sum(
        int((_classify(model, summands, subsets) == rival).sum()) for rival, subsets in suspects.items()
    )


def _classify(model: PooledModel, summands: Floats, subsets: Ints) -> Ints:
    size, predicted = subsets.shape[1], np.empty(len(subsets), dtype=np.intp)
    step = max(1, _BATCH_VALUES // max(size, summands.shape[1]))
    for start in range(0, len(subsets), step):
        batch = np.sort(subsets[start : start + step], axis=1)  # So that sums round as they do in a bag.
        sums = sum_groups(summands, batch.ravel(), np.arange(len(batch) + 1) * size)
        predicted[start : start + step] = model.choose(sums, np.full(len(batch), size))
    return predicted


def subsets_at_most_zero(values: Floats, size: int, limit: int) -> Ints | None:
    """List the subsets of positions whose values sum to 0 or less, or return None if there are too many."""
    order = np.argsort(values, kind="stable")
    ascending = values[order]
    sums, last = np.zeros(1), np.full(1, -1)
    levels = []
    for missing in range(size, 0, -1):
        # A prefix is extended only if its best completion passes, so no level is longer than the answer.
        best = np.lib.stride_tricks.sliding_window_view(ascending, missing).sum(axis=1)
        choices = np.maximum(np.searchsorted(best, -sums, side="right") - last - 1, 0)
        if choices.sum() > limit:
            return None
        if not choices.any():
            return np.empty((0, size), dtype=np.intp)
        parents = np.repeat(np.arange(len(sums)), choices)
        last = np.arange(len(parents)) + (last + 1 - (np.cumsum(choices) - choices))[parents]
        sums = sums[parents] + ascending[last]
        levels.append((parents, last))
    subsets, rows = np.empty((len(sums), size), dtype=np.intp), np.arange(len(sums))
    for column, (parents, last) in enumerate(reversed(levels)):
        subsets[:, column], rows = order[last[rows]], parents[rows]
    return subsets


def random_subsets(n: int, size: int, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Draw `count` independent, uniform subsets of range(n), in batches of rows."""
    step = max(1, _BATCH_VALUES // size)
    for start in range(0, count, step):
        rows = min(step, count - start)
        if size > 200:  # Floyd's algorithm, below, is quadratic in the size.
            yield np.array([rng.choice(n, size, replace=False) for _ in range(rows)])
            continue
        members = np.empty((size, rows), dtype=np.intp)
        for filled, top in enumerate(range(n - size, n)):
            drawn = rng.integers(0, top + 1, rows)
            members[filled] = np.where((members[:filled] == drawn).any(axis=0), top, drawn)
        yield members.T
