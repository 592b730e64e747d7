"""Coordinate descent for the elastic net (Friedman, Hastie and Tibshirani, 2010).

It serves a real sparse matrix, where a column costs almost nothing.
"""

import numpy as np

from ...jit import kernel
from ...operators.centred import Centred
from ..run import Run
from .blocks import settle_blocks
from .net import net

NAME = "coordinate descent"
_SWEEPS = 200  # between two checks, at most
_BLOCK_ROUNDS = 12  # after sweeps that did not settle
_CONSTANT = 1 - 1e-12  # a column whose mean has this share of its energy has nothing else
_NEAR = 0.1  # a column within this share of its threshold stays in the working set
_OVERSHOOT = 0.7  # how far a full support over-relaxes


def coordinate_descent(run: Run, rounds: int = 200) -> None:
    operator, penalty = run.problem.operator, net(run.problem)
    n, is_centred = operator.shape[1], isinstance(operator, Centred)
    matrix, means = (operator.inner.matrix, operator.means) if is_centred else (operator.matrix, np.zeros(n))
    starts, places = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    entries, weights = np.require(matrix.data, requirements=["C", "W"]), penalty.l1_weights(n)
    for row in run.pending[:, None]:
        problem, x = run.problem.select(row), run.x[row].copy()
        lam, accuracy, has_blocks = problem.lam[0], run.tol, not is_centred
        for _ in range(rounds):
            residual = (problem.readings - operator.forward(x))[0]
            level = float(residual @ operator.direction) if is_centred else 0.0
            sweeps = _descend(
                starts, places, entries, means, lam * weights, lam * penalty.ridge, penalty.nonnegative,
                accuracy * lam * weights.mean(), residual, level, x[0],
            )  # fmt: skip
            check = run.submit(NAME, row, x.copy(), sweeps)
            for _ in range(_BLOCK_ROUNDS * has_blocks * (sweeps == _SWEEPS)):
                if check.gap[0] > run.tol and (
                    has_blocks := settle_blocks(problem, matrix, x[0], check.gradient[0])
                ):
                    check = run.submit(NAME, row, x.copy(), 1)
            if check.gap[0] <= run.tol:
                break
            accuracy *= 0.3 if sweeps < _SWEEPS else 1


@kernel
def _descend(
    starts: np.ndarray, places: np.ndarray, entries: np.ndarray, means: np.ndarray, thresholds: np.ndarray,
    ridge: float, nonnegative: bool, accuracy: float, residual: np.ndarray, level: float, x: np.ndarray,
) -> int:  # fmt: skip
    """Over-relaxed sweeps, most of them over just the columns that were in or near the support.

    Columns count less their `means` times a unit direction, along which the residual has the part `level`.
    """
    n = x.size
    curvatures, live, count = np.zeros(n), np.empty(n, np.int64), 0
    for j in range(n):
        for k in range(starts[j], starts[j + 1]):
            curvatures[j] += entries[k] ** 2
        curvatures[j] = (curvatures[j] - means[j] ** 2) * (curvatures[j] * _CONSTANT > means[j] ** 2)
    relaxation, next_full, worst = 1.0, 0, np.inf
    for sweep in range(_SWEEPS):
        full = sweep == next_full or worst <= accuracy
        visits, worst, support = n if full else count, 0.0, 0
        if full:
            count, next_full = 0, sweep + 2 + sweep // 2
        for visit in range(visits):
            j = visit if full else live[visit]
            if curvatures[j] == 0:
                continue
            own_entries, own_places = entries[starts[j] : starts[j + 1]], places[starts[j] : starts[j + 1]]
            stiffness = curvatures[j] / relaxation
            value = x[j] * stiffness - means[j] * level
            for k in range(own_entries.size):
                value += own_entries[k] * residual[own_places[k]]
            excess = (value if nonnegative else abs(value)) - thresholds[j]
            change = np.copysign(max(excess, 0.0), value) / (stiffness + ridge) - x[j]
            if change != 0:
                x[j] = x[j] + change if excess > 0 else 0
                worst = max(worst, abs(change) * stiffness)
                level -= change * means[j]
                for k in range(own_entries.size):
                    residual[own_places[k]] -= change * own_entries[k]
            support += excess > 0
            if full and excess > -_NEAR * thresholds[j]:
                live[count] = j
                count += 1
        if full and worst <= accuracy:
            return sweep + 1
        # A fuller support is worse conditioned, and gains from overshooting. Any factor below 2 descends.
        relaxation = 1 + _OVERSHOOT * min(support / residual.size, 1.0) ** 2 if sweep > 2 else 1.0
    return _SWEEPS
