"""Approximate message passing with block thresholding (Donoho, Johnstone and Montanari, 2013).

It serves the group LASSO on a dense real matrix, with groups of columns or of rows across signals. The
iteration, its 16-bit matrix and its restarts are those of `amp`, in units where a group's columns have a mean
squared norm of 1. Arrays have a row for each signal.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ...arrays import TINY, energy
from ...jit import kernel
from ...operators.columnwise import Columnwise
from ...operators.core import Operator
from ...penalties.groups import GroupNorm
from ..problem import Problem
from ..run import Run
from .amp import NAME, ROUNDS
from .amp_kernel import (
    MAX_ITERATIONS,
    PATIENCE,
    RESOLUTION,
    SAFE,
    SAFE_OCCUPANCY,
    SAFETY_DECAY,
    SHORTEST_STEP,
    STABLE,
    WARINESS,
    combine,
    correlate,
    steer,
)
from .quantised import quantised_columns

_MOST_MOMENTUM, _BISECTIONS = 0.99, 8  # b need only be right to about 1%


class _Groups(NamedTuple):
    entries: np.ndarray  # 16-bit, one column to a row
    quanta: np.ndarray
    labels: np.ndarray  # of each column
    sizes: np.ndarray  # each group's entries, over all signals
    weights: np.ndarray

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(self.labels, np.einsum("kj,kj->j", rows, rows)))

    def onsager(self, kept: np.ndarray, t: float, readings: int) -> float:
        """The theory's b. A group that stays moves freely along itself, and by the share `kept` across."""
        return 1 - (1 - (np.count_nonzero(kept) + (self.sizes - 1) @ kept) / readings) * t


def stored_part(problem: Problem) -> tuple[Operator, int]:
    """The matrix, and how many signals it reads in one row of the problem."""
    operator = problem.operator
    return (operator.inner, operator.copies) if isinstance(operator, Columnwise) else (operator, 1)


def group_amp(run: Run) -> None:
    (operator, copies), norm = stored_part(run.problem), run.problem.penalty
    assert isinstance(norm, GroupNorm)
    entries, quanta, norms = run.problem.workspace.once("columns", lambda: quantised_columns(operator.matrix))
    labels = norm.labels[: len(entries)]
    counts = np.bincount(labels)
    lengths = np.sqrt(np.bincount(labels, norms**2) / counts)
    if not 1e-15 < lengths.max() < 1e15:
        return
    shrink = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-15)
    scales = shrink[labels]
    groups = _Groups(entries, quanta * scales, labels, counts * copies, norm.radii * shrink)
    for row in run.pending[:, None]:
        y, lam = run.problem.readings[row].reshape(copies, -1), float(run.problem.lam[row[0]])
        x, step, accuracy = run.x[row].reshape(copies, -1) * lengths[labels], 1.0, 0.5 * run.tol
        check = run.submit(NAME, row, run.x[row], 0) if run.is_warm else None
        for _ in range(ROUNDS):
            gradient = None if check is None else check.gradient.reshape(copies, -1) * scales
            x, step, spent = _iterate(groups, y, lam, x, gradient, step, accuracy)
            accuracy *= 0.3 if check is not None and check.gap[0] < 10 * run.tol else 1
            check = run.submit(NAME, row, (x * scales).reshape(1, -1), spent)
            if check.gap[0] <= run.tol or not step:
                break


def _settled_momentum(groups: _Groups, lengths: np.ndarray, lam: float, t: float, readings: int) -> float:
    """The b that agrees with its own threshold, t λ / (1 − b), at groups of these lengths."""

    def excess(b: float) -> float:
        return (
            groups.onsager(lengths / (lengths + t * lam * groups.weights / (1 - b) + TINY), t, readings) - b
        )

    low, high = 0.0, _MOST_MOMENTUM
    for _ in range(_BISECTIONS):
        low, high = (middle, high) if excess(middle := (low + high) / 2) > 0 else (low, middle)
    return high


def _iterate(
    groups: _Groups, y: np.ndarray, lam: float, origin: np.ndarray, gradient: np.ndarray | None, t: float,
    accuracy: float,
) -> tuple[np.ndarray, float, int]:  # fmt: skip
    """The new x, the step t or 0 on a failure, and the iterations. With no `gradient` the start is cold."""
    entries, _, labels, sizes, weights = groups
    cold, size = gradient is None, float(sizes.mean())
    level, unit = lam * weights.mean() / size**0.5 + TINY, np.sqrt(np.mean(y**2)) + TINY
    safe = np.sqrt(chdtri(size, SAFE_OCCUPANCY * min(y.size / origin.size, 1)) / size)
    drive = (y / unit * cold).astype(np.float32)  # z is kept over `unit`, for float32's range
    z, previous_fit, x = drive, 0 * drive, origin.copy()
    slopes = np.zeros_like(x) if gradient is None else np.ascontiguousarray(gradient)
    s = max(1.0, safe * unit / level) if cold else 1.0
    started = groups.lengths(origin) > 0
    # A group that stays at zero is looked at again only once z has drifted far enough to lift it.
    due_at = (
        np.zeros(sizes.size) if gradient is None else (lam * weights - groups.lengths(gradient)) * ~started
    )
    momentum = 0.0 if cold else _settled_momentum(groups, groups.lengths(origin), lam, t, y.size)
    clock, least, least_at = 0.0, np.inf, 0
    for iteration in range(MAX_ITERATIONS):
        due = due_at <= clock
        columns = np.flatnonzero(due[labels])
        thresholds = t * s * lam * weights
        length, kept, moved, amounts, moves, largest_change, largest_move = _threshold(
            groups, columns, correlate(entries, columns, z), t * unit, slopes, t * s, thresholds, origin, x
        )
        due_at = np.where(due, (clock + (thresholds - length) / t) * ((kept == 0) & ~started), due_at)
        fit = combine(entries, moved, amounts) * np.float32(t)

        next_s = 1 + momentum * s
        if cold:
            noise = np.sqrt(energy(z.ravel()) / z.size) * unit / level + TINY
            momentum, next_s = steer(
                s, groups.onsager(kept, t, y.size), noise, safe * SAFETY_DECAY**iteration
            )
        is_still = largest_change <= max(accuracy * level * t, RESOLUTION * largest_move)
        if iteration and is_still and abs(momentum * s + 1 - next_s) < 1e-9 * s:
            return x, t, iteration + 1
        bend = energy((fit - previous_fit).ravel()) * unit**2
        if largest_change > 1e-4 * largest_move and t * bend > STABLE * (1 + momentum) * moves:
            t = SAFE * (1 + momentum) * moves / bend
        if moves < 0.5 * least:
            least, least_at = moves, iteration
        if not (t > SHORTEST_STEP and iteration < least_at + PATIENCE):
            break
        previous_z, z, previous_fit = z, drive - fit + np.float32(momentum) * z, fit
        drift = (
            WARINESS * np.sqrt(energy((z - previous_z).ravel()) / z.size) * unit + max(s - next_s, 0) * level
        )
        clock, s = clock + drift * size**0.5, next_s
    return x, 0.0, iteration + 1


@kernel
def _threshold(
    groups: _Groups, columns: np.ndarray, correlations: np.ndarray, gain: float, slopes: np.ndarray,
    slope_gain: float, thresholds: np.ndarray, origin: np.ndarray, x: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, float, float]:  # fmt: skip
    """Step x along `columns`, and shrink each group, in place.

    Gives each group's length before that and the share that it kept; the columns that are away from `origin`,
    and how far in quanta over `gain`; the squared change; and the largest change and distance of an entry.
    """
    own, quanta = groups.labels[columns], groups.quanta[columns]
    values, squares = np.empty(correlations.shape), np.zeros(thresholds.size)
    for row in range(len(x)):
        for k, j in enumerate(columns):
            values[row, k] = x[row, j] + slope_gain * slopes[row, j] + gain * quanta[k] * correlations[row, k]
            squares[own[k]] += values[row, k] ** 2
    length = np.sqrt(squares)
    kept = np.maximum(length - thresholds, 0) / (length + TINY)
    is_live = kept[own] > 0
    for row in range(len(x)):
        for k, j in enumerate(columns):
            is_live[k] |= (x[row, j] != 0) | (origin[row, j] != 0)
    live = np.flatnonzero(is_live)
    amounts, change, largest_change, largest_move = np.empty((len(x), live.size), np.float32), 0.0, 0.0, 0.0
    for row in range(len(x)):
        for place, i in enumerate(live):
            j, new = columns[i], values[row, i] * kept[own[i]]
            step, move = abs(new - x[row, j]), new - origin[row, j]
            x[row, j], amounts[row, place], change = new, move * quanta[i] / gain, change + step**2
            largest_change, largest_move = max(largest_change, step), max(largest_move, abs(move))
    return length, kept, columns[live], amounts, change, largest_change, largest_move
