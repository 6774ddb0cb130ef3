"""L-BFGS (Nocedal) on many independent problems at once.

SciPy takes one problem at a time. Together, dozens of scorers share each sweep over the instances as one
matrix product, which is several times quicker than a product with a vector for each.
"""

from collections.abc import Callable

import numpy as np

from milrun.core.arrays import Floats, Ints

# Takes some problems' positions and which problems those are, and gives their values and gradients.
Objective = Callable[[Floats, Ints], tuple[Floats, Floats]]

_MEMORY = 6
_LONGEST_STEP = 3


def minimise_each(objective: Objective, starts: Floats, evaluations: int, tolerance: float) -> Floats:
    """Minimise each row's problem, until a step changes its value by less than `tolerance`."""
    found, active = starts.copy(), np.arange(len(starts))
    values, gradients = objective(found, active)
    moves, turns = np.zeros((2, _MEMORY, *found.shape))  # Recent changes of position and of gradient.
    scales, trust = 1 / (np.linalg.norm(gradients, axis=1) + 1e-9), np.ones(len(found))
    for _ in range(evaluations):
        steps = -_newton_like(gradients, moves, turns, scales)[active]
        steps *= (trust[active] / np.maximum(np.linalg.norm(steps, axis=1) / _LONGEST_STEP, 1))[:, None]
        new_values, new_gradients = objective(found[active] + steps, active)
        gains, changes = values[active] - new_values, new_gradients - gradients[active]
        better = gains >= -1e-4 * _dots(steps, gradients[active])
        trust[active] = np.where(better, 1, 0.3 * trust[active])

        # A step along which the slope did not rise says nothing usable of the curvature: try a longer one.
        curved = better & (_dots(steps, changes) > 1e-10)
        scales[active[better & ~curved]] *= 2
        rows = active[curved]
        scales[rows] = _dots(steps, changes)[curved] / _dots(changes, changes)[curved]
        for history, latest in ((moves, steps), (turns, changes)):
            history[:-1, rows] = history[1:, rows]
            history[-1, rows] = latest[curved]

        rows = active[better]
        found[rows] += steps[better]
        values[rows], gradients[rows] = new_values[better], new_gradients[better]
        active = active[np.abs(gains) >= tolerance]
        if not len(active):
            break
    return found


def _newton_like(gradients: Floats, moves: Floats, turns: Floats, scales: Floats) -> Floats:
    """Multiply each gradient by the inverse curvature that its history implies (the two-loop recursion)."""
    products = np.maximum(_dots(moves, turns), 1e-10)  # An empty slot then adds nothing.
    directions, amounts = gradients.copy(), np.zeros(products.shape)
    for slot in reversed(range(_MEMORY)):
        amounts[slot] = _dots(moves[slot], directions) / products[slot]
        directions -= amounts[slot, :, None] * turns[slot]
    directions *= scales[:, None]
    for slot in range(_MEMORY):
        directions += (amounts[slot] - _dots(turns[slot], directions) / products[slot])[:, None] * moves[slot]
    return directions


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("...i,...i->...", left, right)
