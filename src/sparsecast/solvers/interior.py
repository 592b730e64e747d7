"""A primal-dual interior-point method: slow for its size, but indifferent to conditioning.

It follows the central path of the loss over λ plus every term, each a `Piece`, in real unknowns. The Newton
steps for sums of norms are those of Andersen, Christiansen, Conn and Overton (2000).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from ..arrays import TINY, Array, like, probe_rng, to_numpy
from .cones import Piece
from .free_directions import free_fit
from .problem import Problem
from .run import Run

NAME = "interior point"
_MAX_UNKNOWNS = 5000  # real ones; a Newton step then takes a second or two
_QUICK_UNKNOWNS, _AFFORDABLE_UNKNOWNS = (
    500,
    2000,
)  # it then takes as long as 300, or 3,000, steps of splitting
_DENSE_UNKNOWNS = 150  # up to here, sparse products cost more than they save
_MAX_STEPS = 300  # several times what a solve takes
_REDUCTION = 0.2  # of μ, each time that the iterate is centred
_BACKTRACKS = 30  # halvings, after which a step changes nothing
_SPARE = 1e-2  # of the tolerance: from here on, x is offered as it is too
_FUTILE = 1e-6  # of the tolerance: a gap that still fails is held up by rounding
_VANISHING = 1e-2  # of the largest entry: the proximal step that tells which entries are heading for zero


def supports(problem: Problem) -> bool:
    m, n = problem.operator.shape
    rows = m + sum(n if term.analysis is None else term.analysis.shape[0] for term in problem.terms[:1])
    if n * (1 if problem.is_real else 2) > _MAX_UNKNOWNS or (rows - n) * n > 2 * _MAX_UNKNOWNS**2:
        return False
    forms = [problem.misfit.loss.conic(np.zeros(1)), *(term.cost.conic() for term in problem.terms)]
    return all(form is not None for form in forms)


def is_quick(problem: Problem) -> bool:
    return problem.operator.shape[1] <= _QUICK_UNKNOWNS and supports(problem)


def is_affordable(problem: Problem) -> bool:
    return problem.operator.shape[1] <= _AFFORDABLE_UNKNOWNS and supports(problem)


def interior(run: Run) -> None:
    problem, n = run.problem, run.problem.operator.shape[1]
    matrices = [problem.operator.toarray(), *(term.matrix(n) for term in problem.terms)]
    matrices = [_real_form(matrix, problem.is_real) for matrix in matrices]
    for row in run.pending[:, None]:
        with np.errstate(all="ignore"):  # μ may outrun float64, and the iterate is then refused
            _solve_one(run, row, matrices)


def _real_form(matrix: Any, is_real: bool) -> Any:
    if scipy.sparse.issparse(matrix) and (
        matrix.shape[1] <= _DENSE_UNKNOWNS or 10 * matrix.nnz > np.prod(matrix.shape)
    ):
        matrix = matrix.toarray()
    if is_real:
        return matrix
    blocks = [[matrix.real, -matrix.imag], [matrix.imag, matrix.real]]
    return (
        scipy.sparse.block_array(blocks, format="csr") if scipy.sparse.issparse(matrix) else np.block(blocks)
    )


def _solve_one(run: Run, row: np.ndarray, matrices: list[Any]) -> None:
    problem = replace(run.problem.select(row), readings=to_numpy(run.problem.select(row).readings))
    misfit, lam, parts = problem.misfit, problem.lam[0], 1 if problem.is_real else 2
    form = misfit.loss.conic(misfit.joined(problem.readings[0]))
    forms: list[Any] = [(form, misfit.weights / lam, 2 if misfit.is_split else parts)]
    forms += [(term.cost.conic(), term.weight, parts) for term in problem.terms]
    pieces = [Piece(matrix, *form) for matrix, form in zip(matrices, forms, strict=True)]

    def joined(values: np.ndarray) -> np.ndarray:
        return (values if parts == 1 else values[: values.size // 2] + 1j * values[values.size // 2 :])[None]

    def submit(x: np.ndarray, spent: int) -> bool:
        x, dual = (like(own, run.problem.readings) for own in (x, -lam * joined(subgradients[0])))
        return run.submit(NAME, row, x, spent, dual, multipliers).gap[0] <= run.tol

    start = problem.clipped(problem.zeros()) if (free := free_fit(problem)) is None else free
    size = np.linalg.norm(problem.readings - problem.operator.forward(start)) / (
        np.linalg.norm(matrices[0]) + TINY
    )
    start = start[0] if parts == 1 else np.r_[start[0].real, start[0].imag]
    for spent, x, subgradients, is_late in _central_path(pieces, start, size, run):
        multipliers = [joined(own) for own in subgradients[1:]]
        # An interior point has no exact zeros, so those that it is heading for are set, if that is harmless.
        steps = [_VANISHING * np.abs(x).max() / term.weight for term in problem.costs]
        if submit(problem.tidied(joined(x), multipliers, steps), spent):
            return
        if is_late and submit(_within_sign(problem, joined(x)), 0):
            return


def _within_sign(problem: Problem, x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) if problem.penalty.nonnegative else problem.clipped(x)


def _central_path(
    pieces: list[Piece], x: np.ndarray, size: float, run: Run
) -> Iterator[tuple[int, np.ndarray, list[np.ndarray], bool]]:
    """Yields the centred points that may be good enough: the steps taken, x, each piece's subgradient, and
    whether x is far more accurate than the tolerance asks. `size` is that of a typical entry of x."""
    size = size or float(np.abs(x).max()) or 1.0
    barriers = sum(piece.barriers for piece in pieces) or 1
    probe = size * probe_rng().choice([-1.0, 1.0], x.size)
    loss, *costs = (piece.value(piece.matrix @ (x + probe)) for piece in pieces)
    mu = (
        sum(costs) + loss if pieces[0].barriers or not sum(costs) else min(sum(costs), loss)
    ) / barriers + TINY
    for piece in pieces:
        piece.begin(piece.matrix @ x, mu, float(np.sqrt(np.mean((piece.matrix @ probe) ** 2))) or size)
    spent, first_mu = 0, mu
    for remaining in range(_MAX_STEPS - 1, -1, -1):
        images = [piece.matrix @ x for piece in pieces]
        pairs = list(zip(pieces, images, strict=True))
        descent: Array = -sum(piece.matrix.T @ piece.gradient(z, mu) for piece, z in pairs)
        hessian: Array = sum(piece.hessian(z, mu) for piece, z in pairs)
        if not np.isfinite(descent @ hessian).all():
            return
        move = _solve(hessian, descent)
        changes = [piece.matrix @ move for piece in pieces]
        length = _step_length(pieces, images, changes, mu)
        # The step's own subgradients are a better dual point than those at x, which is rounded.
        subgradients = [
            piece.advance(z, change, mu) for (piece, z), change in zip(pairs, changes, strict=True)
        ]
        x, spent = x + length * move, spent + 1
        objective = sum(piece.value(piece.matrix @ x) for piece in pieces)
        is_centred = descent @ move < _REDUCTION * mu * barriers**0.5 or not length
        excess = mu * barriers / (run.tol * objective + TINY)
        is_last = not remaining or excess < _FUTILE or mu < 1e-40 * first_mu or run.is_late
        if is_last or (is_centred and excess < 2):
            yield spent, x, subgradients, is_last or excess < _SPARE
            spent = 0
            if is_last:
                return
        if is_centred:
            for piece in pieces:
                for bound in piece.bounds:
                    bound.harden(piece.matrix @ x, mu)
            mu *= _REDUCTION


def _step_length(
    pieces: list[Piece], images: list[np.ndarray], changes: list[np.ndarray], mu: float
) -> float:
    """A step that surely descends, judged by slopes, which rounding spoils far later than it does values."""
    lines = list(zip(pieces, images, changes, strict=True))

    def slope(length: float) -> float:
        return sum(piece.gradient(z + length * change, mu) @ change for piece, z, change in lines)

    length = min(piece.longest_step(z, change) for piece, z, change in lines)
    far = slope(length)
    for _ in range(_BACKTRACKS):
        if far <= 0 or far + (near := slope(length / 2)) <= 0:
            return length
        length, far = length / 2, near
    return 0.0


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
