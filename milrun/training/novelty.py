"""Telling whether a new bag lies outside what a model has seen, as after a change of instrument or unit.

A bag is outlined by its features' means and standard deviations, and its distance is Mahalanobis's, from the
training bags' outlines. In sparse data, such as fingerprints, a nearly empty bag lies close to every other,
so a second distance asks how familiar its non-zero features are. What is far is learnt from held-out bags.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milrun.core.arrays import Bools, Floats, Ints, evenly
from milrun.core.findings import Finding, noted, warned
from milrun.core.folds import assign_folds
from milrun.core.outliers import wild_bags
from milrun.core.state import saved
from milrun.core.summaries import Summaries
from milrun.data.read.reading import listed
from milrun.distances.view import BagView

FEWEST_BAGS = 10
_FEWEST_GROUPS = 3  # With fewer, bags are held out without regard to their groups.
_MOST_BAGS = 1000  # Enough to learn the shape from, at a bounded cost.
_MOST_AXES = 32
_FOLDS = 5
_SPARSE = 0.5  # Data is sparse if a typical bag has less than this share of the features.
_FEWEST_IN_A_CROWD = 5

# Multiples of the distance within which 95% of the held-out training bags lie.
_UNUSUAL = 1.5  # Beyond it a bag is flagged.
_FAR = 2  # Beyond it, and well beyond every training bag, one bag is worth a warning.
_SHIFTED = 1.25  # The same for the median of many bags.


@saved
@dataclass(frozen=True, eq=False)
class _Ellipsoid:
    """The outlines' main axes, and one variance for all other directions."""

    centre: Floats
    axes: Floats  # (axes, outline)
    variances: Floats
    other_variance: float

    @classmethod
    def around(cls, outlines: Floats) -> _Ellipsoid:
        centre = outlines.mean(axis=0)
        axes, variances = _main_axes(outlines - centre)
        total, width = outlines.var(axis=0).sum(), outlines.shape[1]
        other = (total - variances.sum()) / max(1, width - len(axes))
        # A feature that hardly varied in training must not make every small change look huge.
        other = max(other, 0.05 * total / width, 1e-12)
        return cls(centre, axes, np.maximum(variances, other), float(other))

    @np.errstate(over="ignore", invalid="ignore")
    def distances(self, outlines: Floats) -> Floats:
        offsets = outlines - self.centre
        along = offsets @ self.axes.T
        across = ((offsets - along @ self.axes) ** 2).sum(axis=1)
        squares = (along**2 / self.variances).sum(axis=1) + across / self.other_variance
        return np.sqrt(np.nan_to_num(squares, nan=np.inf))


@saved
@dataclass(frozen=True, eq=False)
class _Patterns:
    """The main patterns of features that are non-zero together in a training bag."""

    axes: Floats  # (axes, features)
    typical_count: float  # Of the non-zero features in a training bag.

    @classmethod
    def around(cls, present: Floats) -> _Patterns:
        return cls(_main_axes(present, fewest=1)[0], max(1.0, float(np.median(present.sum(axis=1)))))

    def distances(self, present: Floats) -> Floats:
        """Give about 1 to a bag of usual size that the patterns explain, and more if they explain less."""
        explained = ((present @ self.axes.T) ** 2).sum(axis=1)
        return np.sqrt(np.maximum(present.sum(axis=1), self.typical_count) / explained.clip(1e-6))


@saved
@dataclass(frozen=True, eq=False)
class _Extent:
    """A shape around the training bags, with how far from it held-out ones lay."""

    shape: _Ellipsoid | _Patterns
    usual: float  # 95% of them were within this distance.
    farthest: float

    @classmethod
    def learn(cls, around: Callable[[Floats], _Ellipsoid | _Patterns], rows: Floats, folds: Ints) -> _Extent:
        held_out = [around(rows[folds != fold]).distances(rows[folds == fold]) for fold in np.unique(folds)]
        return cls(around(rows), *np.quantile(np.concatenate(held_out), [0.95, 1]).clip(1e-6).tolist())


class Novelty(NamedTuple):
    """How far each new bag lies from the training bags."""

    ratios: Floats  # Its distance, as a multiple of the usual.
    far: Bools  # Whether it lies well beyond every training bag.

    @property
    def unusual(self) -> Bools:
        return self.ratios > _UNUSUAL

    def findings(self, ids: Sequence[str]) -> list[Finding]:
        """Report the unusual bags. A few are to be expected, so they get a note unless one lies very far."""
        advice = "Are they of another kind, or measured in another way? Their predictions may be meaningless."
        if len(ids) >= _FEWEST_IN_A_CROWD and (typical := float(np.median(self.ratios))) > _SHIFTED:
            text = f"Most of the new bags lie far outside the training data: {typical:,.1f} times as far out"
            return [warned("unusual-bags", f"{text} as 95% of the training bags. {advice}")]
        unusual = [ids[k] for k in np.argsort(-self.ratios, kind="stable")[: self.unusual.sum()]]
        counted = f"{len(unusual):,} of the {len(ids):,} new bags"
        named = listed(unusual)
        if self.far.any():
            return [warned("unusual-bags", f"{counted} lie far outside the training data: {named}. {advice}")]
        text = f"{counted} are unlike the training data, so their predictions are less certain: {named}."
        return [noted("unusual-bags", text)] if unusual else []


@saved
@dataclass(frozen=True, eq=False)
class TrainingRange:
    """What the training bags were like. It holds no bag, and takes views under the model's scale."""

    units: Floats  # Each feature's standard deviation over the training instances.
    single_instances: bool  # The training bags were plain samples, so a bag's spread says nothing.
    outlines: _Extent
    patterns: _Extent | None = None  # If the data is sparse.

    @classmethod
    def learn(cls, view: BagView, groups: Ints | None) -> TrainingRange | None:
        """Learn from the bags that are not wild. The answer is None if they are too few."""
        some = evenly(len(view), _MOST_BAGS)
        some = some[~wild_bags(view.summaries.take(some))]
        if len(some) < FEWEST_BAGS:
            return None
        summaries = view.summaries.take(some)
        units, single = np.sqrt(summaries.merged().variances[0]), bool(summaries.sizes.max() == 1)
        units[units == 0] = 1
        outlines, present = _outlines(summaries, units, single), _present(view.subset(some))
        if not np.isfinite(outlines).all():
            return None
        together = groups[some] if groups is not None and len(set(groups[some])) >= _FEWEST_GROUPS else some
        folds = assign_folds(np.zeros(len(some), dtype=np.intp), _FOLDS, np.random.default_rng(0), together)
        sparse = np.median(present.mean(axis=1)) < _SPARSE
        patterns = _Extent.learn(_Patterns.around, present, folds) if sparse else None
        return cls(units, single, _Extent.learn(_Ellipsoid.around, outlines, folds), patterns)

    def novelty(self, query: BagView) -> Novelty:
        measures = [(self.outlines, _outlines(query.summaries, self.units, self.single_instances))]
        if self.patterns is not None:
            measures.append((self.patterns, _present(query)))
        ratios, far = np.zeros(len(query)), np.zeros(len(query), dtype=bool)
        for extent, rows in measures:
            distances = extent.shape.distances(rows)
            ratios = np.maximum(ratios, distances / extent.usual)
            far |= distances > max(_FAR * extent.usual, _UNUSUAL * extent.farthest)
        return Novelty(ratios, far)


def _outlines(summaries: Summaries, units: Floats, single_instances: bool) -> Floats:
    """Describe each bag by its features' means and, unless it is one instance, their standard deviations."""
    means = summaries.means / units
    return means if single_instances else np.hstack([means, np.sqrt(summaries.variances) / units])


def _present(view: BagView) -> Floats:
    """Mark with 1 each feature that is not zero throughout a bag. Features that the scale drops count too."""
    summaries = view.corpus.source.summaries
    return ((summaries.highs[view.positions] > 0) | (summaries.lows[view.positions] < 0)).astype(np.float64)


def _main_axes(rows: Floats, fewest: int = 0) -> tuple[Floats, Floats]:
    """Find the directions in which the rows reach furthest from zero, and their mean squares along those."""
    # The smaller of the two products has the same leading eigenvalues, at a fraction of an SVD's cost.
    wide = rows.shape[1] > len(rows)
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    main = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1][: min(_MOST_AXES, max(fewest, len(rows) // 8))]
    axes = (rows.T @ vectors[:, main] / np.sqrt(squares[main])) if wide else vectors[:, main]
    return np.ascontiguousarray(axes.T), squares[main] / len(rows)
