"""Many small fixed-point problems at once, by Newton steps that respect the flow.

Each step is an implicit Euler step of du/dt = F(u), and the time step grows as F shrinks. Far from a root
that follows the flow, so it passes folds and ends only at stable roots. Near one it is Newton's method.
This is pseudo-transient continuation (Kelley and Keyes, 1998).
"""

from collections.abc import Callable

import numpy as np

_NUDGE = 1e-6  # for finite differences, in the logarithms that a state holds
_CONVERGED = 1e-7  # one more Newton step then lands near rounding
_LONGEST_STEP = 4.0  # in nats
_SHRINK, _GROW = 0.7, 1.5  # the trust region, after a step that overshot and after one that did not
_MAX_STEPS = 300

#: F for states shaped (dimension, variant, setting), at the given settings.
Residual = Callable[[np.ndarray, np.ndarray], np.ndarray]


def follow(residual: Residual, start: np.ndarray, ceiling: np.ndarray, caution: float) -> np.ndarray:
    """The states that the flow reaches from `start`, or where it gave up. The caller must verify them.

    A larger `caution` keeps closer to the flow, which matters where there are several roots.
    """
    size, count = start.shape
    found, state, points = start.copy(), start, np.arange(count)
    nudges = np.c_[np.zeros(size), _NUDGE * np.eye(size)][:, :, None]
    reach, previous = np.full(count, _LONGEST_STEP), np.zeros_like(start)
    for _ in range(_MAX_STEPS):
        values = residual(state[:, None] + nudges, points)
        force = values[:, 0]
        distance = np.abs(force).max(axis=0)
        step = _implicit_step((values[:, 1:] - values[:, :1]) / _NUDGE, force, caution * distance)
        # A step that turns back has overshot, so the next may not go as far.
        length = np.abs(step).max(axis=0)
        turned = (step * previous).sum(axis=0) < 0
        reach = np.where(
            turned,
            np.minimum(reach, _SHRINK * np.abs(previous).max(axis=0)),
            np.minimum(_GROW * reach, _LONGEST_STEP),
        )
        previous = step * np.minimum(1, reach / (length + 1e-300))
        state = state + previous
        going = (
            ((distance > _CONVERGED) | (length > 100 * _CONVERGED))
            & (state[-1] < ceiling)
            & (distance > 1e-14)
        )
        if not going.all():
            found[:, points] = state
            keep = np.flatnonzero(going)
            if not keep.size:
                return found
            state, points, reach, previous, ceiling = (
                part.take(keep, axis=-1) for part in (state, points, reach, previous, ceiling)
            )
    found[:, points] = state
    return found


def _implicit_step(jacobian: np.ndarray, force: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """(μ − J)⁻¹ F, with μ above every growth rate of J so that the step goes with the flow."""
    if len(force) == 1:
        return force / (damping + np.abs(jacobian[0]) + 1e-300)
    if len(force) == 2:
        (a, b), (c, d) = jacobian
        growth = (a + d) / 2 + np.sqrt(np.maximum((a - d) ** 2 / 4 + b * c, 0))
        shift = damping + 2 * np.maximum(growth, 0)
        a, d = shift - a, shift - d
        return np.stack([d * force[0] + b * force[1], c * force[0] + a * force[1]]) / (a * d - b * c + 1e-300)
    matrices = np.nan_to_num(np.moveaxis(jacobian, -1, 0), posinf=0, neginf=0)
    shift = np.nan_to_num(damping) + 1e-12 + 2 * np.maximum(np.linalg.eigvals(matrices).real.max(axis=-1), 0)
    system = shift[:, None, None] * np.eye(len(force)) - matrices
    system[np.linalg.slogdet(system)[0] == 0] = np.eye(len(force))  # a plain step leads off a singular point
    return np.linalg.solve(system, force.T[..., None])[..., 0].T
