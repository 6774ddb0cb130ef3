"""A support vector machine on a matrix of similarities between bags."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats, Ints
from milrun.core.state import saved_as
from milrun.core.targets import Classes


@saved_as("SupportVectorMachine")
@dataclass(frozen=True, eq=False)
class Machine:
    coefficients: Floats  # One per training bag, above zero for a positive support vector.
    intercept: float

    def margins(self, similarities: Floats) -> Floats:
        """From shape (queries, training bags)."""
        return similarities @ self.coefficients + self.intercept


def fit_svm(gram: Floats, labels: Ints, cost: float) -> Machine:
    """Two classes, which weigh alike however rare one is."""
    from sklearn import config_context
    from sklearn.svm import SVC

    # On a hundred bags, scikit-learn's checks take longer than the fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(kernel="precomputed", C=cost, random_state=0).fit(
            gram, labels, Classes(labels, 2).balancing_weights
        )
    coefficients = np.zeros(len(labels))
    coefficients[svm.support_] = svm.dual_coef_[0]
    return Machine(coefficients, float(svm.intercept_[0]))
