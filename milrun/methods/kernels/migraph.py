"""miGraph (Zhou, Sun & Li 2009).

A bag's instances are not independent: many can be near copies of one another. This is the set kernel, with
each instance weighted by one over the number of its bag's instances that lie near it.
"""

from dataclasses import dataclass

from milrun.methods.kernels.set_kernel import SetKernel


@dataclass(kw_only=True, eq=False, repr=False)
class MiGraph(SetKernel):
    """The set kernel, with instances that crowd together in a bag sharing one vote (Zhou, Sun & Li).

    gamma: how fast similarity falls with distance; at 1 it is about 1/e for two typical instances.
    C: the SVM's cost of a training error. The classes weigh alike, however rare one is; a number is
        standardised first.
    """

    weighting = "migraph"
