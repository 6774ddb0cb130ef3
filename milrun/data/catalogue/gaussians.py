"""Samsudin & Bradley's three synthetic cases (their Table 3)."""

import numpy as np

from milrun.core.arrays import Floats

SAMPLES_PER_CLASS = 1000
MEANS = (5.5, 2.5)
FIRST_CLASS_COVARIANCES = {1: [[0.5, 0], [0, 0.5]], 2: [[1, 0], [0, 1]], 3: [[1.5, 0.75], [0.75, 0.5]]}
SECOND_CLASS_COVARIANCE = [[0.5, 0], [0, 0.5]]


def gaussian_samples(case: int) -> Floats:
    """Draw the first class's samples, then the second's. The seed is the number of the case."""
    # Only the legacy generator's stream is fixed for all NumPy releases.
    noise = np.random.RandomState(case).standard_normal((2, SAMPLES_PER_CLASS, 2))
    factors = np.linalg.cholesky(np.array([FIRST_CLASS_COVARIANCES[case], SECOND_CLASS_COVARIANCE]))
    samples = noise @ factors.transpose(0, 2, 1) + np.reshape(MEANS, (2, 1, 1))
    # Rounding removes the last bits, which differ between processors.
    return samples.reshape(-1, 2).round(6)
