"""Features that record how the data was taken, as a clock, a plate's column or a cell's position does.

Whatever its header, such a feature rises down each bag, has one value in each bag while measurements vary,
or is one of a pair that fills each bag's range evenly.
Samples are seldom taken in random order, so it can predict the target where nothing real does.
"""

from statistics import NormalDist

import numpy as np

from milrun.core.arrays import Bools, Floats
from milrun.core.bags import BagSource
from milrun.core.findings import Finding, noted, warned
from milrun.core.vocabulary import CLINICAL, X_AXIS, Y_AXIS
from milrun.data.audit.audited import Audited
from milrun.data.audit.chance import correlations, ranks_beyond_chance, spread_over
from milrun.data.read.reading import listed, quoted

_VALUES_READ = 200_000  # After so many, and two bags, no more are read.
_MOST_BAGS_READ = 30
_MOST_SAMPLES_READ = 1000
_FEWEST_RISES = 12  # A measurement rises so often in a row at most once in 4,000 times.
_MOST_FALLS = 0.02  # For each rise, as a clock may jitter.
_PREDICTIVE = 0.3  # A rank correlation with the target.
_RECTANGLE, _DISC = 12**-0.5, 0.25  # The standard deviation of points that fill these, over their range.
_FEWEST_FOR_A_SHAPE = 15  # Instances.
_WIDER = 3  # Positions run over many pixels, so they spread so many times as far as most measurements.
_MOST_SHAPES = 200  # Bags.

_RISING = "rises down each bag, as a clock or a row number does"
_CONSTANT = "has one value in each bag, as a plate's column or a file's number does"
_POSITION = "looks like a position"


def check(audited: Audited, explained: set[str]) -> list[Finding]:
    """Warn of such features if they predict the target, and note the others, unless they are `explained`."""
    dataset, summaries = audited.dataset, audited.filled.summaries
    varies_within = (summaries.highs > summaries.lows).any(axis=0)
    constant = ~varies_within & (np.fmax.reduce(summaries.highs) > np.fmin.reduce(summaries.lows))
    # Where most features describe the whole bag, that is the design. A rare count is often constant too.
    constant &= (summaries.sizes > 1).sum() >= _FEWEST_RISES and 0 < constant.sum() <= 2 * varies_within.sum()
    constant &= ~_is_mostly_one_value(summaries.means, constant)
    rising = dataset.source.remembered("rising features", lambda: _rising(dataset.source))
    suspects = {_RISING: rising, _CONSTANT: constant, _POSITION: _positions(audited) & ~rising & ~constant}
    tries, findings = sum(int(marked.sum()) for marked in suspects.values()), []
    for sign, marked in suspects.items():
        harmless = []
        for feature in np.flatnonzero(marked).tolist():
            name = dataset.feature_names[feature]
            if name in explained:
                continue
            if name in CLINICAL or not _predicts(audited, summaries.means[:, feature], tries):
                harmless.append(quoted(name))
                continue
            text = (
                f"Feature {quoted(name)} {sign}, and predicts {audited.noun}. A model can score well by that "
                "alone. If it records how the data was taken, leave it out "
                f"with --drop {audited.drop_value(feature)}."
            )
            findings.append(warned("bookkeeping", text, name))
        if harmless and sign != _POSITION:  # Reading has noted those that are headed as positions.
            text = f"Used as a feature, but {sign}: {listed(harmless)}. If it is no measurement, use --drop."
            findings.append(noted("bookkeeping", text))
    return findings


def _is_mostly_one_value(means: Floats, marked: Bools) -> Bools:
    """Mark those of the `marked` features that nine bags in ten agree on."""
    ascending, tenth = np.sort(means[:, marked], axis=0), len(means) // 10
    mostly = np.zeros_like(marked)
    mostly[marked] = (ascending[tenth] == ascending[-1]) | (ascending[0] == ascending[-1 - tenth])
    return mostly


def _positions(audited: Audited) -> Bools:
    """Mark pairs of features side by side that are headed as x and y, or that alone are evenly spread."""
    summaries, names = audited.filled.summaries, audited.dataset.feature_names
    bags = spread_over(np.flatnonzero(summaries.sizes >= _FEWEST_FOR_A_SHAPE), _MOST_SHAPES)
    even = np.zeros(len(names), dtype=bool)
    if len(bags):
        sizes = summaries.sizes[bags, None]
        with np.errstate(all="ignore"):
            fills = np.sqrt(summaries.variances[bags]) / (summaries.highs[bags] - summaries.lows[bags])
        # What a bell curve gives (by Blom's formula for its range), and what a rectangle gives.
        bell = (
            0.5 / np.array([NormalDist().inv_cdf((n - 0.375) / (n + 0.25)) for n in sizes.ravel()])[:, None]
        )
        lowest, highest = np.maximum(1.07 * bell, 0.94 * _DISC), 1.05 * _RECTANGLE * (sizes + 1) / (sizes - 1)
        even = (np.median(fills / lowest, axis=0) > 1) & (np.median(fills / highest, axis=0) < 1)
        spreads = np.sqrt(np.median(summaries.variances[bags], axis=0))
        even &= even.all() or spreads > _WIDER * np.median(spreads[~even])
    is_exceptional = even.sum() <= max(min(4, len(names) - 1), len(names) // 3)
    firsts = even[:-1] & even[1:] & is_exceptional
    firsts[[k for k, name in enumerate(names[:-1]) if name in X_AXIS and names[k + 1] in Y_AXIS]] = True
    return np.append(firsts, False) | np.insert(firsts, 0, False)


def _rising(source: BagSource) -> Bools:
    """Mark the features that rise through each of a few bags, or that count the rows of plain samples."""
    if source.sizes.max() == 1:
        steps = np.diff(source.summaries.means[:_MOST_SAMPLES_READ], axis=0)
        return np.asarray((steps == 1).all(axis=0) & (len(steps) >= _FEWEST_RISES))
    rises, falls, n_steps = np.zeros(source.n_features), np.zeros(source.n_features), 0
    bags = spread_over(np.flatnonzero(source.sizes > 1), _MOST_BAGS_READ)
    bags_that_rise = np.zeros(source.n_features)
    for n_read, bag in enumerate(bags.tolist(), 1):
        values = source[bag][: max(2 * _FEWEST_RISES, _VALUES_READ // source.n_features)]
        ups = (values[1:] > values[:-1]).sum(axis=0)
        rises, falls = rises + ups, falls + (values[1:] < values[:-1]).sum(axis=0)
        bags_that_rise += ups > 0
        n_steps += len(values) - 1
        if n_read > 1 and n_steps * source.n_features >= _VALUES_READ:
            break
    # A sorted column of zeros and ones rises only once in each bag.
    often = rises >= max(_FEWEST_RISES, n_read + 1)
    return np.asarray(often & (falls <= _MOST_FALLS * rises) & (bags_that_rise == n_read))


def _predicts(audited: Audited, means: Floats, tries: int) -> bool:
    bags = audited.independent[np.isfinite(means[audited.independent])]
    return len(bags) > 2 and any(
        abs(correlations(means[bags, None], score[bags])[0]) >= _PREDICTIVE
        and ranks_beyond_chance(means, score, bags, tries * audited.contrasts.shape[1])
        for score in audited.contrasts.T
    )
