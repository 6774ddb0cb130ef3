"""Class covariances that can always be inverted, whatever the features' units."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.errors import UserError

_NEGLIGIBLE = 1e-10  # A share of the largest variance.


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: Floats
    freedom: int  # Degrees of freedom.

    def whitener(self) -> Floats:
        """Give the matrix that turns samples with this covariance into samples with the identity."""
        variances, axes = np.linalg.eigh(self.matrix)
        return axes / np.sqrt(variances)


def varying_features(samples: Floats) -> Ints:
    varying = np.flatnonzero(samples.max(axis=0) > samples.min(axis=0))
    if not len(varying):
        raise UserError("Every feature is constant on the training bags, so there is nothing to learn from.")
    return varying


def whiten(samples: Floats, columns: Ints) -> Floats:
    """Find the matrix that gives the samples the identity as their pooled within-class covariance.

    Directions in which no sample varies, such as constant or duplicated features, are left out.
    `columns` numbers each sample's class from 0.
    """
    axes = _varying_axes(samples)
    projected = (samples - samples.mean(axis=0)) @ axes
    n_classes = int(columns.max()) + 1
    for column in range(n_classes):
        projected[columns == column] -= projected[columns == column].mean(axis=0)
    return axes @ invertible(projected, len(samples) - n_classes).whitener()


def invertible(deviations: Floats, freedom: int) -> Covariance:
    """Estimate the covariance. A singular one gains a sample of unit covariance for each feature."""
    scatter, n_features = deviations.T @ deviations, deviations.shape[1]
    if freedom >= n_features:
        variances = np.linalg.eigvalsh(scatter / freedom)
        if variances[0] > _NEGLIGIBLE * max(variances[-1], 1):
            return Covariance(scatter / freedom, freedom)
    freedom += n_features
    return Covariance((scatter + n_features * np.eye(n_features)) / freedom, freedom)


def _varying_axes(samples: Floats) -> Floats:
    """Find the standardised features' principal axes, in the features' units and shape (features, axes)."""
    varying = varying_features(samples)
    standard = samples[:, varying]
    standard -= standard.mean(axis=0)
    widths = standard.std(axis=0)
    standard /= widths
    if len(standard) < len(varying):
        _, spreads, rows = np.linalg.svd(standard, full_matrices=False)
        variances, axes = spreads**2, rows.T
    else:
        variances, axes = np.linalg.eigh(standard.T @ standard)
    kept = variances > _NEGLIGIBLE * variances.max()
    widened = np.zeros((samples.shape[1], kept.sum()))
    widened[varying] = axes[:, kept] / widths[:, None]
    return widened
