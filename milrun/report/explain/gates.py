"""Choosing the score from which an instance is telling, and estimating a population's share from it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats

# The quantiles of the scores that are tried as cut-offs. They are finest at the top, for rare populations.
_QUANTILES = np.concatenate([np.linspace(0, 1, 400), 1 - np.geomspace(1e-5, 0.2, 400)])
_STANDARD_ERRORS = 3  # More than the usual two, since the best of many cut-offs is taken.
_PLATEAU = 0.75  # Scores that only overlap, as two normal distributions do, give about a half.
_MOST_SCORES_FITTED = 20_000


@dataclass(frozen=True)
class Gate:
    """A cut-off, with the parts of the population and of the rest that are estimated to reach it."""

    cut_off: float = np.inf
    true_rate: float = 1.0
    false_rate: float = 0.0

    def shares(self, passing: Floats) -> Floats:
        """Turn the part of each bag that passes into the population's, by Forman's (2008) adjusted count."""
        return np.clip((passing - self.false_rate) / (self.true_rate - self.false_rate), 0, 1)


def gate_between(cases: Sequence[Floats], controls: Sequence[Floats]) -> Gate:
    """Fit a gate to the scores of bags that have more of a population and of bags that have less.

    Both kinds are mixtures of the population and the rest. The highest scores are nearly all the
    population's and the lowest the rest's, so the ratios of the two kinds in the two tails give both mixing
    proportions (Scott et al. 2013). The cut-off passes as many of the cases' instances as are estimated to
    belong to the population.
    """
    cuts = np.unique(np.quantile(np.concatenate([*cases, *controls]), _QUANTILES, method="lower"))
    (in_cases, _), (in_controls, variance) = _passing(cases, cuts), _passing(controls, cuts)
    # The cases also differ in the population's size, which is no noise, so the controls give the error.
    margin = _STANDARD_ERRORS * np.sqrt(variance * (1 / len(cases) + 1 / len(controls)))
    is_tried = in_cases > in_controls + 1e-12
    if not is_tried.any():
        return Gate()
    # Below the widest gap, other differences between the bags would be taken for the population.
    is_tried[: np.where(is_tried, in_cases - in_controls - margin, -np.inf).argmax()] = False
    cuts, in_cases, in_controls, margin = (row[is_tried] for row in (cuts, in_cases, in_controls, margin))
    upper, lower = _tail_ratios(in_cases, in_controls, margin)
    case_share = (1 - lower) / (1 - upper * lower)
    control_share = upper * case_share
    chosen = np.lexsort((in_controls, np.abs(in_cases - case_share)))[0]
    gain = (in_cases[chosen] - in_controls[chosen]) / (case_share - control_share)
    false_rate = max(0.0, in_controls[chosen] - gain * control_share)
    return Gate(float(cuts[chosen]), float(min(1.0, false_rate + gain)), float(false_rate))


def gate_within(scores: Floats) -> Gate:
    """Fit a mixture of two normal distributions, and cut where the upper one takes over."""
    from sklearn.mixture import GaussianMixture

    if np.ptp(scores) == 0:
        return Gate()
    sample = np.sort(scores)[:: 1 + len(scores) // _MOST_SCORES_FITTED]
    standard = (sample[:, None] - scores.mean()) / scores.std()
    with warnings.catch_warnings(action="ignore"):  # A mixture that has not quite converged still serves.
        mixture = GaussianMixture(2, covariance_type="tied", n_init=2, random_state=0).fit(standard)
    is_upper = mixture.predict(standard) == mixture.means_.argmax()
    return Gate(float(sample[is_upper].min(initial=np.inf)))


def _tail_ratios(in_cases: Floats, in_controls: Floats, margin: Floats) -> tuple[float, float]:
    """Give the controls' ratio to the cases in the upper tail, and the cases' to the controls in the lower.

    The arguments are for rising cut-offs, of which the first has the widest gap between the two.
    """
    ratios, gaps = in_controls / in_cases, in_cases - in_controls
    upper = ratios[gaps >= gaps[0] / 2].min()  # Higher cut-offs pass too few to give a steady ratio.
    # The lower tail is read where its confidence limit is least, as in best bin estimation (Garg et al.
    # 2021), among the cut-offs that keep half of the upper tail's contrast.
    limits = np.where(ratios <= (1 + upper) / 2, (1 - in_cases + margin) / (1 - in_controls), np.inf)
    lower = ((1 - in_cases) / (1 - in_controls))[limits.argmin()]
    # If the controls have the population too, the ratio is level. If it falls as the cut-off rises, their
    # high scores are only the tail of the rest.
    is_level = 1 - ratios[0] >= _PLATEAU * (1 - upper)
    return (upper if is_level else 0.0), lower


def _passing(bags: Sequence[Floats], cuts: Floats) -> tuple[Floats, Floats]:
    """The mean over the bags of the part that reaches each cut-off, and that part's variance between bags."""
    total, squares = np.zeros((2, len(cuts)))
    for scores in bags:
        part = 1 - np.searchsorted(np.sort(scores), cuts) / len(scores)
        total += part
        squares += part**2
    mean, sizes = total / len(bags), np.array([len(scores) for scores in bags])
    # A few bags can agree by chance, so the variance is at least that of counting, with one instance added.
    of_counting = np.mean(1 / sizes) * (mean * (1 - mean) + 1 / sizes.sum())
    return mean, np.maximum((squares - total * mean) / max(1, len(bags) - 1), of_counting)
