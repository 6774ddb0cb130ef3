"""A support vector machine on a matrix of similarities between bags, for two classes or a number."""

from dataclasses import dataclass

import numpy as np

from milrun.core.arrays import Floats
from milrun.core.outputs import Output
from milrun.core.state import saved_as
from milrun.core.targets import Classes, Numbers
from milrun.methods.units import standardised

_FREE_ERROR = 0.1  # In standard deviations of the number: a smaller training error costs nothing.


@saved_as("SupportVectorMachine")
@dataclass(frozen=True, eq=False)
class Machine:
    coefficients: Floats  # One per training bag: above 0 if it pulls upwards, and 0 if it is not needed.
    intercept: float

    def margins(self, similarities: Floats) -> Floats:
        """Give each query's number, or a margin that is above zero for the positive class."""
        return similarities @ self.coefficients + self.intercept


def fit_svm(gram: Floats, target: Classes | Numbers, cost: float) -> Machine:
    """Fit the machine to a kernel matrix. Two classes weigh alike, however rare one is."""
    from sklearn import config_context
    from sklearn.svm import SVC, SVR

    # On a hundred bags, scikit-learn's checks take longer than the fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        if isinstance(target, Classes):
            svm, centre, unit = SVC(kernel="precomputed", C=cost, random_state=0), 0.0, 1.0
            svm.fit(gram, target.codes, target.balancing_weights)
        else:
            standard, centre, unit = standardised(target.values)
            svm = SVR(kernel="precomputed", C=cost, epsilon=_FREE_ERROR).fit(gram, standard)
    coefficients = np.zeros(len(target))
    coefficients[svm.support_] = unit * svm.dual_coef_[0]
    return Machine(coefficients, centre + unit * float(svm.intercept_[0]))


def mean_number(target: Classes | Numbers) -> float | None:
    return float(target.values.mean()) if isinstance(target, Numbers) else None


def as_output(margins: Floats, mean: float | None) -> Output:
    """Turn margins into predictions. `mean` is that of the training numbers, or None for two classes."""
    return Output.from_margins(margins) if mean is None else Output.from_values(margins)


def direction(margin: float, mean: float | None) -> tuple[int, int | None]:
    """Give 1 if the prediction is positive or above the mean, and else -1. Also give its class, if any."""
    upwards = margin > (mean or 0.0)
    return 1 if upwards else -1, int(upwards) if mean is None else None
