"""How sure a predicted number or risk is, as learnt from held-out predictions of the training bags."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.errors import UserError
from milrun.core.outputs import Output
from milrun.core.prediction import COVERAGE
from milrun.core.state import saved
from milrun.core.targets import Survival
from milrun.training.stacking import Stack


def conformal_margin(errors: Floats) -> float | None:
    """Find how far from its prediction a new bag's number lies at most, with the chance `COVERAGE`.

    This is cross-conformal prediction (Vovk 2015), centred on the fit to all the bags. The answer is None
    if the held-out errors are too few to promise that chance.
    """
    rank = math.ceil(round(COVERAGE * (len(errors) + 1), 9))
    return float(np.sort(np.abs(errors))[rank - 1]) if rank <= len(errors) else None


@saved
@dataclass(frozen=True, eq=False)
class SurvivalCurves:
    """Cox's model on a model's risk, with Breslow's estimate of the baseline hazard."""

    slope: float  # The log-hazard for each unit of risk.
    centre: float  # The risk whose hazard is the baseline.
    times: Floats  # Of the training bags' events.
    hazards: Floats  # The cumulative baseline hazard before the first of those, and from each.
    last_time: float  # No training bag was followed for longer.

    @classmethod
    def learn(cls, risks: Floats, target: Survival, offset: float = 0.0) -> SurvivalCurves:
        """Learn from held-out risks. The kept model's risks run higher than those by `offset`."""
        slope = float(Stack.learn([Output.from_values(risks)], target).weights[0])
        centre = float(risks.mean())
        order = np.argsort(target.times)
        at_risk = np.exp(slope * (risks[order] - centre))[::-1].cumsum()[::-1]
        times, events = np.unique(target.times[target.events], return_counts=True)
        steps = events / at_risk[np.searchsorted(target.times[order], times)]
        return cls(slope, centre + offset, times, np.append(0, steps.cumsum()), float(target.times.max()))

    def require_followed(self, time: float) -> None:
        if not 0 <= time <= self.last_time:
            raise UserError(
                f"The training bags were followed for {self.last_time:g} at most, so survival at {time:g} "
                "is not known. Give a time within that span, in the unit of the training data."
            )

    def __call__(self, risks: Floats, time: float) -> Floats:
        """Give each bag's chance of no event by this time."""
        self.require_followed(time)
        hazard = self.hazards[np.searchsorted(self.times, time, side="right")]
        return np.exp(-hazard * np.exp((self.slope * (risks - self.centre)).clip(max=500)))
