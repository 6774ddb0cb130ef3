"""Ridge regression that chooses its own penalty, from exact held-out predictions that cost no further fit."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.methods.linear.mean_linear import principal_axes
from milrun.methods.witness.responses import Responses

PENALTIES = 0.002 * 5.0 ** np.arange(6)  # For features whose mean squared length is 1.


@dataclass(frozen=True, eq=False)
class Ridge:
    coefficients: Floats  # (features, responses)
    intercepts: Floats
    held_out: Floats  # (responses, bags): as predicted by the fit that lacks the bag's group.


def fit_ridge(features: Floats, responses: Responses) -> Ridge:
    """Fit each response at the penalty with the least held-out error. The intercept is not penalised."""
    centre, means = features.mean(axis=0), responses.values.mean(axis=1)
    centred, targets = features - centre, responses.values.T - means
    squares, axes = principal_axes(centred)
    rotated = centred @ axes
    inverses = 1 / (squares + PENALTIES[:, None] * max(squares.sum() / len(features), 1e-9))
    weights = inverses[:, :, None] * (rotated.T @ targets)  # (penalties, axes, responses)
    residuals = _held_out_residuals(rotated, inverses, targets - rotated @ weights, responses.groups)
    held_out = responses.values[:, None] - residuals.transpose(2, 0, 1)

    best = (np.arange(len(means)), (responses.errors(held_out) ** 2).sum(axis=2).argmin(axis=1))
    coefficients = axes @ weights.transpose(2, 0, 1)[best].T
    return Ridge(coefficients, means - centre @ coefficients, held_out[best])


def _held_out_residuals(rotated: Floats, inverses: Floats, residuals: Floats, groups: Ints | None) -> Floats:
    """Undo each group's influence on its own residuals, which have shape (penalties, rows, responses)."""
    count = len(rotated)
    held_out = residuals / (1 - 1 / count - inverses @ np.square(rotated).T)[:, :, None]
    for rows in _groups_by_size(groups):
        for penalty, inverse in enumerate(inverses):
            intercept = np.full((*rows.shape, 1), count**-0.5)
            root = np.concatenate([rotated[rows] * np.sqrt(inverse), intercept], axis=-1)
            held_out[penalty, rows] = _solve_complement(root, residuals[penalty, rows])
    return held_out


def _groups_by_size(groups: Ints | None) -> list[Ints]:
    """List the rows of the groups that have several, as an array of shape (groups, rows) for each size."""
    if groups is None:
        return []
    _, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    rows, sizes = np.argsort(codes, kind="stable"), counts[codes]
    return [rows[sizes[rows] == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


def _solve_complement(root: Floats, residuals: Floats) -> Floats:
    """Solve (I - root root') x = residuals, in the smaller of root's last two dimensions."""
    rows, columns = root.shape[-2:]
    if rows <= columns:
        return np.asarray(np.linalg.solve(np.eye(rows) - root @ root.mT, residuals), np.float64)
    return residuals + root @ np.linalg.solve(np.eye(columns) - root.mT @ root, root.mT @ residuals)
