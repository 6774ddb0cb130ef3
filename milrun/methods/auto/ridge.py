"""Ridge regression at several penalties, with exact held-out predictions at no further fit."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints

PENALTIES = np.array([0.01, 0.05, 0.25, 1.25])  # For features whose mean squared length is 1.


@dataclass(frozen=True, eq=False)
class Ridges:
    """The first axis of each array is the penalty's."""

    coefficients: Floats  # (penalties, features, targets)
    intercepts: Floats  # (penalties, targets)
    held_out: Floats  # (penalties, rows, targets): as predicted by the fit that lacks the row's group.

    def predict(self, features: Floats) -> Floats:
        return features @ self.coefficients + self.intercepts[:, None]


def fit_ridges(features: Floats, targets: Floats, groups: Ints | None = None) -> Ridges:
    """The intercept is not penalised. Groups, if given, number two or more."""
    centre, mean = features.mean(axis=0), targets.mean(axis=0)
    centred = features - centre
    squares, axes = np.linalg.eigh(centred.T @ centred)
    squares = np.maximum(squares, 0)
    inverses = 1 / (squares + PENALTIES[:, None] * (squares.sum() / len(features) or 1.0))
    rotated = centred @ axes
    solutions = inverses[:, :, None] * (rotated.T @ (targets - mean))
    residuals = targets - mean - rotated @ solutions
    if groups is None:
        residuals /= (1 - 1 / len(features) - inverses @ (rotated**2).T)[:, :, None]
    else:
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            constant = np.full((len(PENALTIES), len(rows), 1), len(features) ** -0.5)
            root = np.concatenate([rotated[rows] * np.sqrt(inverses)[:, None], constant], axis=2)
            residuals[:, rows] = _without_own_influence(root, residuals[:, rows])
    coefficients = axes @ solutions
    return Ridges(coefficients, mean - centre @ coefficients, targets - residuals)


def _without_own_influence(root: Floats, residuals: Floats) -> Floats:
    """Solves (I - root root') x = residuals, in the smaller of root's two dimensions."""
    rows, columns = root.shape[1:]
    if rows <= columns:
        return np.asarray(np.linalg.solve(np.eye(rows) - root @ root.mT, residuals), np.float64)
    return residuals + root @ np.linalg.solve(np.eye(columns) - root.mT @ root, root.mT @ residuals)
