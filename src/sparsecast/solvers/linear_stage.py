"""The least-squares step that message passing and splitting share."""

import numpy as np
from scipy.special import ndtri

from ..arrays import Array, energy
from .problem import Problem

_INNER_ACCURACY = (
    0.03  # conjugate gradients start from the last answer, and need only cut its residual so far
)
_SINGLE_RANGE = 1e12  # squares within this factor of 1 leave float32 room for their sums and products


def fit(
    problem: Problem, readings: Array, anchor: Array, shift: np.ndarray, guess: Array
) -> tuple[Array, Array]:
    """The change to `anchor` that minimises ‖y − A x‖² + shift ‖x − anchor‖², as Aᴴ v, and v."""
    operator = problem.operator
    solved = problem.workspace.resolvent.solve(
        readings - operator.forward(anchor), shift, guess, _INNER_ACCURACY
    )
    return operator.backward(solved), solved


def safe_threshold(occupancy: float, rate: float, complex_: bool) -> float:
    """The threshold, in noise deviations, at which noise alone fills this share of the readings."""
    share = occupancy * min(rate, 1)
    return float(np.sqrt(-np.log(share)) if complex_ else -ndtri(share / 2))


def suits_single_precision(problem: Problem, gain: float | None = None) -> bool:
    """Whether the iterations may begin in float32. `gain` is a typical eigenvalue of Aᴴ A."""
    if not (problem.operator.keeps_precision and problem.penalty.keeps_precision):
        return False
    gain = problem.workspace.resolvent.scale if gain is None else gain
    powers = energy(problem.readings) / problem.operator.shape[0]
    squares = np.r_[gain**1.5, powers[powers != 0]]
    return bool(np.all((squares > 1 / _SINGLE_RANGE) & (squares < _SINGLE_RANGE)))
