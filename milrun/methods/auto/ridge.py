"""Ridge regression at several penalties, with exact held-out predictions at no further fit."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints

PENALTIES = np.array([0.01, 0.05, 0.25, 1.25])  # For features whose mean squared length is 1.


@dataclass(frozen=True, eq=False)
class RidgeFits:
    """The first axis of each array is the penalty's."""

    coefficients: Floats  # (penalties, features, targets)
    intercepts: Floats  # (penalties, targets)
    held_out: Floats  # (penalties, rows, targets): as predicted by the fit that lacks the row's group.


def fit_ridges(
    features: Floats, targets: Floats, groups: Ints | None = None, owners: Ints | None = None
) -> RidgeFits:
    """The intercept is not penalised. Groups, if given, number two or more.

    If each column is the nearness to one of the rows, `owners` gives that row. A held-out row then takes its
    column with it, as a new bag has no column of its own.
    """
    centre, mean = features.mean(axis=0), targets.mean(axis=0)
    centred = features - centre
    squares, axes = np.linalg.eigh(centred.T @ centred)
    squares = np.maximum(squares, 0)
    inverses = 1 / (squares + PENALTIES[:, None] * max(squares.sum() / len(features), 1e-9))
    rotated = centred @ axes
    coefficients = axes @ (inverses[:, :, None] * (rotated.T @ (targets - mean)))
    residuals = targets - mean - centred @ coefficients

    # A held-out residual is the usual one, divided by the part of the row's own target left in it.
    labels = np.arange(len(features)) if groups is None else groups
    for rows, columns in _alike_groups(labels, owners):
        root = rotated[rows] * np.sqrt(inverses)[:, None, None]
        own = residuals[:, rows]
        if columns.size:
            # Holding some coefficients at zero takes their directions out of the fit.
            basis, triangle = np.linalg.qr((axes[columns] * np.sqrt(inverses)[:, None, None]).mT)
            along = root @ basis
            own = own + along @ np.linalg.solve(triangle.mT, coefficients[:, columns])
            root = root - along @ basis.mT
        constant = np.full((*root.shape[:-1], 1), len(features) ** -0.5)
        residuals[:, rows] = _without_own_influence(np.concatenate([root, constant], axis=-1), own)
    return RidgeFits(coefficients, mean - centre @ coefficients, targets - residuals)


def _alike_groups(labels: Ints, owners: Ints | None) -> list[tuple[Ints, Ints]]:
    """Groups with as many rows and columns are solved together: shapes (groups, rows), (groups, columns)."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    owned = np.zeros(0, np.intp) if owners is None else labels[owners]
    counts = np.bincount(owned, minlength=len(sizes))
    rows, columns, batches = np.argsort(labels, kind="stable"), np.argsort(owned, kind="stable"), []
    for size, count in np.unique(np.column_stack([sizes, counts]), axis=0).tolist():
        alike = (sizes == size) & (counts == count)
        own_rows, own_columns = rows[alike[labels[rows]]], columns[alike[owned[columns]]]
        batches.append((own_rows.reshape(-1, size), own_columns.reshape(alike.sum(), count)))
    return batches


def _without_own_influence(root: Floats, residuals: Floats) -> Floats:
    """Solves (I - root root') x = residuals, in the smaller of root's last two dimensions."""
    rows, columns = root.shape[-2:]
    if rows <= columns:
        return np.asarray(np.linalg.solve(np.eye(rows) - root @ root.mT, residuals), np.float64)
    return residuals + root @ np.linalg.solve(np.eye(columns) - root.mT @ root, root.mT @ residuals)
