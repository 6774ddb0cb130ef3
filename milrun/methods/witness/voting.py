"""Each member's share of the vote, from its estimates for training bags that it did not see."""

from collections.abc import Sequence

import numpy as np

from milrun.core.arrays import Floats
from milrun.methods.witness.responses import Responses

SHARPNESS = 8  # A member with 9% more held-out error than the best has half its share.


def vote_shares(
    held_out: Floats,
    responses: Responses,
    stacked: Floats | float,
    priors: Floats | float = 1.0,
    sharpness: float = SHARPNESS,
) -> Floats:
    """Share out the vote. `held_out` has shape (responses, members, bags), and the result lacks the bags.

    The part `stacked` goes to the mixture with the least error (Breiman's stacking), which finds members that
    make up for one another. The rest is shared by each member's own error, which is steady on few bags.
    """
    mixtures = np.array([_best_mixture(errors) for errors in responses.errors(held_out)])
    return (1 - stacked) * shares_by_error(held_out, responses, sharpness, priors) + stacked * mixtures


def shares_by_error(
    held_out: Floats, responses: Responses, sharpness: float, priors: Floats | float = 1.0
) -> Floats:
    """Give shares in proportion to a member's prior, over its error to the power `sharpness`."""
    errors = responses.errors(held_out)
    sizes = np.abs(errors).mean(axis=2) ** 2 if responses.metric == "mae" else (errors**2).mean(axis=2)
    # A flawless record on few bags proves little, so every member is given one more bag's worth of error.
    sizes += responses.values.var(axis=1, keepdims=True) / errors.shape[2] + 1e-12
    shares = priors * (sizes.min(axis=1, keepdims=True) / sizes) ** sharpness
    return shares / shares.sum(axis=1, keepdims=True)


def _best_mixture(errors: Floats) -> Floats:
    """Find the shares, none negative and summing to 1, whose mixture of the rows is the shortest."""
    from scipy.optimize import nnls

    # With one more equation that asks for a sum of 1, the solution is a multiple of the best mixture.
    # The small ridge settles ties between members that err alike.
    unit = np.linalg.norm(errors, axis=1).min() + 1e-6
    equations = np.vstack([np.ones(len(errors)), errors.T / unit, 0.01 * np.eye(len(errors))])
    shares = nnls(equations, np.eye(1, len(equations))[0], maxiter=100 * len(errors))[0]
    return shares / shares.sum()


def share_lines(names: Sequence[str], shares: Floats) -> list[str]:
    """List the shares. Members of one name count together, and those that round to nothing are left out."""
    totals: dict[str, float] = {}
    for name, share in zip(names, shares.tolist(), strict=True):
        totals[name] = totals.get(name, 0) + share
    ranked = [name for name in sorted(totals, key=totals.__getitem__, reverse=True) if totals[name] >= 5e-4]
    return ["Each kind of learner's share of the vote:", *(f"  {totals[k]:6.1%}  {k}" for k in ranked)]
