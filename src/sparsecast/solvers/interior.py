"""An interior-point method: slow for its size, but indifferent to conditioning. It is the last resort.

It minimises ‖y − A x‖²/2λ + ridge ‖x‖²/2 + Σ |zᵍ| over real x, where z = D x is cut into groups g. That
covers weights, complex moduli and total variation. Each |z| is smoothed by its cone's logarithmic barrier.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from ..arrays import TINY, is_complex, like, to_numpy
from ..operators.pieces import split_parts
from .run import Run

NAME = "interior point"
MAX_UNKNOWNS = 5000
_MAX_STEPS = 250


class Step(NamedTuple):
    x: np.ndarray
    dual: np.ndarray
    directions: np.ndarray  # the subgradient of each |zᵍ|, shaped (part of group, group)
    bound_forces: np.ndarray  # the multipliers of x ≥ 0


def interior(run: Run) -> None:
    problem, penalty = run.problem, run.problem.penalty
    n, complex_ = problem.operator.shape[1], is_complex(problem.readings)
    if n * (1 + complex_) > MAX_UNKNOWNS or np.prod(problem.operator.shape) > MAX_UNKNOWNS**2:
        return
    matrix = problem.operator.toarray()
    if complex_:
        matrix = np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
    is_variation = not problem.separable
    parts = penalty.parts() if is_variation else [scipy.sparse.diags_array(penalty.l1_weights(n))]
    if complex_:
        parts = [scipy.sparse.kron(np.eye(2)[[half]], part) for half in (0, 1) for part in parts]

    def joined(values: np.ndarray) -> np.ndarray:
        values = values.reshape(1 + complex_, -1)
        return like((values[0] + 1j * values[1] if complex_ else values[0])[None], problem.readings)

    for row in run.pending[:, None]:
        y = to_numpy(problem.select(row).readings)[0]
        target = split_parts(y) if complex_ else y
        if not (matrix.T @ target).any():  # zero is the minimiser, and the path has no scale
            run.submit(NAME, row, problem.select(row).zeros(), 0)
            continue
        steps = newton_steps(
            matrix, target, problem.lam[row[0]], parts, penalty.ridge, penalty.nonnegative, run.tol
        )
        for spent, step in steps:
            x, dual = joined(step.x), joined(step.dual)
            if is_variation:
                penalty.adopt(to_numpy(joined(step.directions))[0], step.bound_forces)
            else:  # an interior point has no exact zeros, so those that it is heading for are set
                pull = np.sqrt((step.directions**2).sum(axis=0))
                vanishing = (pull < 0.999) & (penalty.l1_weights(n) > 0)
                x = x * like(1.0 * ~(vanishing | (step.bound_forces[:n] > 1e-4)), x)
            if run.submit(NAME, row, x, spent, dual).gap[0] <= run.tol:
                break
        else:
            run.submit(NAME, row, joined(step.x), 0, dual)


def newton_steps(
    matrix: np.ndarray, y: np.ndarray, lam: float, parts: list, ridge: float, nonnegative: bool, tol: float
) -> Iterator[tuple[int, Step]]:
    """Primal-dual Newton steps down the central path. Yields the centred points that may be good enough."""
    n, size, groups = matrix.shape[1], len(parts), parts[0].shape[0]
    analysis = scipy.sparse.vstack(parts).tocsr()
    quadratic = matrix.T @ matrix / lam + ridge * np.eye(n)
    typical = np.linalg.norm(y) / np.linalg.norm(matrix)
    x, barriers = np.full(n, typical * nonnegative), groups + n * nonnegative
    mu = min(y @ y / lam, np.abs(analysis).sum() * typical + ridge * n * typical**2) / barriers + TINY
    tether = 0.01 / typical  # without it the barrier would push an unpenalised direction to infinity
    p, forces = np.zeros((size, groups)), mu / x if nonnegative else np.zeros(n)
    blocks = np.indices((size, size, groups))
    block_rows, block_columns = ((blocks[axis] * groups + blocks[2]).ravel() for axis in (0, 1))

    def merit(x: np.ndarray) -> tuple[float, float]:
        """The objective with and without the barriers."""
        length = np.sqrt(((analysis @ x).reshape(size, -1) ** 2).sum(axis=0))
        smooth = np.hypot(mu, length)
        base = np.sum((y - matrix @ x) ** 2) / (2 * lam) + ridge * (x @ x) / 2
        bounds = np.log(x).sum() - tether * x.sum() if nonnegative else 0
        return base + smooth.sum() - mu * (np.log(mu + smooth).sum() + bounds), base + length.sum()

    spent = 0
    for remaining in range(_MAX_STEPS - 1, -1, -1):
        z, residual = (analysis @ x).reshape(size, -1), y - matrix @ x
        smooth = np.hypot(mu, np.sqrt((z**2).sum(axis=0)))
        ideal = z / (mu + smooth)
        coupling = p[:, None] * z / smooth
        curvature = (np.eye(size)[..., None] - (coupling + coupling.swapaxes(0, 1)) / 2) / (mu + smooth)
        stiffness = scipy.sparse.csr_array((curvature.ravel(), (block_rows, block_columns)))
        hessian = quadratic + (analysis.T @ stiffness @ analysis).toarray()
        descent = matrix.T @ residual / lam - ridge * x - analysis.T @ ideal.ravel()
        if nonnegative:
            hessian[np.diag_indices(n)] += forces / x
            descent += mu / x - mu * tether
        dx = _solve(hessian, descent)
        new_p = ideal + (stiffness @ (analysis @ dx)).reshape(size, -1)
        new_forces = (mu - forces * dx) / x if nonnegative else forces
        decrement, (value, objective) = descent @ dx, merit(x)
        length = min(1, 0.99 / max((-dx / x).max(), 1e-9)) if nonnegative else 1.0
        while length > 1e-12 and merit(x + length * dx)[0] > value - 1e-4 * length * decrement + 1e-14 * abs(
            value
        ):
            length /= 2
        x, spent = x + length * dx, spent + 1
        centred = decrement < 0.2 * mu * barriers**0.5 or length <= 1e-12
        last = not remaining or mu * barriers < 1e-6 * tol * objective or objective * lam < 1e-30 * (y @ y)
        if last or (centred and mu * barriers < 2 * tol * objective):
            # The step's own residual is a better dual point than that of x, which is rounded.
            yield spent, Step(x, residual - matrix @ dx, new_p, np.maximum(new_forces, 0))
            spent = 0
            if last:
                return
        norms = np.sqrt((new_p**2).sum(axis=0))
        p = new_p / np.maximum(1, norms / (1 - 0.01 * (1 - np.sqrt((p**2).sum(axis=0)))))
        forces = np.maximum(new_forces, 0.01 * forces)
        if centred:
            mu *= 0.2


def _solve(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By Cholesky, with as small a nudge to the diagonal as rounding calls for."""
    scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    balanced = hessian * scale * scale[:, None]
    for nudge in np.geomspace(1e-16, 1, 17):
        try:
            factor = np.linalg.cholesky(balanced + nudge * np.eye(len(right)))
        except np.linalg.LinAlgError:
            continue
        return scale * scipy.linalg.cho_solve((factor.T, False), scale * right, check_finite=False)
    return np.zeros_like(right)
