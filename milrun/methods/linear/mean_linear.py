"""A regularised linear model on each bag's mean: the baseline that pathology papers report.

It is logistic regression for classes, ridge regression for a number, and Cox's model for survival.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milrun.core.arrays import Floats, Ints, Reals
from milrun.core.bags import BagSource
from milrun.core.outputs import Output
from milrun.core.state import saved
from milrun.distances.scaling import Scale
from milrun.distances.view import BagView
from milrun.methods.base import ClasswiseModel, Method, Model, Positive, Training
from milrun.methods.losses import Link, Loss

_NAMED = 10
_VALUES_AT_ONCE = 1 << 16  # A whole slide as doubles would not stay in the processor's cache.


@dataclass(kw_only=True, eq=False, repr=False)
class MeanLinear(Method):
    """A regularised linear model on each bag's mean. It reads one bag at a time.

    C: the cost of a training error; a lower one shrinks the weights more. The means are standardised to a
        squared length of 1, so it suits any units and width. The classes weigh alike, however rare one is.
    """

    C: Positive = 10.0

    streams = True
    scores_instances = True
    tuning_grid: ClassVar = {"C": [10.0, 1.0, 100.0, 0.1, 1000.0]}

    def learn(self, training: Training) -> Model:
        summaries, link = training.view.summaries, Link.of(training.target)
        centre, spreads = summaries.means.mean(axis=0), summaries.means.std(axis=0)
        # Means that differ by rounding alone would be blown up into noise.
        varies = spreads > 1e-12 * (summaries.highs.max(axis=0) - summaries.lows.min(axis=0))
        varies &= np.ptp(summaries.means, axis=0) > 0
        units = np.where(varies, spreads * np.sqrt(varies.sum()), np.inf)
        table = (summaries.means - centre) / units
        weights, intercepts = fit_linear(table, link.loss(training.target), link.width, 1 / self.C)
        importance = np.linalg.norm(weights, axis=1)
        return _Linear(
            link, centre, weights / units[:, None], intercepts, importance, training.view.scale.kept
        )

    def workload(self, bags: BagSource) -> float:
        return len(bags)


def fit_linear(table: Floats, loss: Loss, width: int, penalty: float) -> tuple[Floats, Floats]:
    """Give the weights and intercepts with the least loss plus `penalty` times half the squared weights."""
    from scipy.optimize import minimize

    # On the principal axes, each stretched to about unit curvature, L-BFGS needs only a few steps.
    squares, axes = principal_axes(table)
    axes = axes / np.sqrt(squares / 4 + penalty)
    columns = np.column_stack([table @ axes, np.full(len(table), len(table) ** -0.5)])
    penalties = np.append(penalty / (squares / 4 + penalty), 0)[:, None]

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, width)
        value, slopes = loss(columns @ weights)
        return value + (penalties * weights**2).sum() / 2, (columns.T @ slopes + penalties * weights).ravel()

    start, options = np.zeros(len(penalties) * width), {"maxiter": 1000, "ftol": 1e-14, "gtol": 1e-8}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x.reshape(-1, width)
    return axes @ best[:-1], best[-1] * len(table) ** -0.5


def principal_axes(table: Floats) -> tuple[Floats, Floats]:
    """Give the table's summed squares along each axis that its rows span, and those axes as columns."""
    wide = table.shape[1] > len(table)
    squares, axes = np.linalg.eigh(table @ table.T if wide else table.T @ table)
    kept = squares > 1e-12 * squares[-1]
    squares, axes = squares[kept], axes[:, kept]
    return squares, table.T @ axes / np.sqrt(squares) if wide else axes


@saved
@dataclass(frozen=True, eq=False)
class _Linear(ClasswiseModel):
    link: Link
    centre: Floats
    weights: Floats  # (features, margins)
    intercepts: Floats
    importance: Floats  # The size of each feature's weight once standardised.
    kept: Ints  # The original positions of the features.

    def _margins(self, rows: Floats) -> Floats:
        return (rows - self.centre) @ self.weights + self.intercepts

    def predict(self, query: BagView) -> Output:
        return self.link.output(self._margins(query.summaries.means))

    def score_instances_by_class(self, query: BagView) -> list[Floats]:
        """Give each instance the same linear score, so that a bag's margin is the mean of its instances'."""
        return [self._instance_margins(bag, query.scale) for bag in query.source]

    def _instance_margins(self, bag: Reals, scale: Scale) -> Floats:
        step = max(1, _VALUES_AT_ONCE // bag.shape[1])
        blocks = np.split(bag, range(step, len(bag), step))
        return np.vstack([self._margins(scale.apply_to(block)) for block in blocks])

    def describe(self, features: Sequence[str], classes: Sequence[str]) -> list[str]:
        lines = ["The features whose means weigh most, once standardised:"]
        for k in np.argsort(-self.importance, kind="stable")[:_NAMED].tolist():
            sign = np.sign(self.weights[k, 0]) if self.link.width == 1 else 1
            lines.append(f"  {sign * self.importance[k]:+8.3f}  {features[self.kept[k]]}")
        return lines
