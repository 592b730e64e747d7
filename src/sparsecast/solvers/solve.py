"""`solve` and `solve_path`: pose the problem, solve each signal, and report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, like, namespace, unwrap
from ..penalties import as_penalty
from .posing import Posed, pose
from .run import Reporter
from .scheduling import solve_each
from .solution import ConvergenceError, Solution

_LEAST_TOL = 1e-14  # float64 can certify no less


def solve(
    A: Any,
    y: Any,
    lam: Any = None,
    *,
    penalty: Any = None,
    residual: Any = None,
    loss: Any = "squared",
    sample_weight: Any = None,
    bounds: Any = None,
    basis: Any = None,
    shape: Any = None,
    order: str = "C",
    real: bool = False,
    x0: Any = None,
    tol: float = 1e-6,
    max_seconds: float | None = None,
    progress: bool | Reporter = False,
) -> Solution:
    """Minimise ½‖y − A x‖² + lam · c(x), or the same with another loss, and prove it with a duality gap.

    Args:
        A: An array, a SciPy sparse matrix, or a SciPy or PyLops `LinearOperator`, of shape (m, n).
        y: The readings, of shape (m,), or (m, k) for k signals. Masked readings are left out.
        lam: The weight of the penalty, or one for each signal. 0 minimises c(x) among the best fits.
            `"auto"` picks the LASSO's weight from the data and, if no `penalty` is given, another penalty
            where the LASSO would lose to it.
        penalty: `"l1"` (the default), `"l2"`, `"l0"`, `"tv"`, or an object such as `L1() + 0.5 * TV()`.
        residual: In place of `lam`: minimise c(x) subject to ‖y − A x‖ ≤ residual.
        loss: `"squared"`, `"absolute"`, `"poisson"`, or an object such as `HuberLoss(delta)`.
        sample_weight: What multiplies each reading's loss, or its square in `residual`.
        bounds: The least and greatest value of the signal, each a number, an array or None.
        basis: `"dct"`, a wavelet's name, or your own dictionary. The penalty is then on the coefficients.
        shape: The signal's sides, for bases and total variation, unless `A` knows them. `x` stays flat.
        order: How the signal is flattened: `"C"` by rows, `"F"` by columns.
        real: The signal is real although the readings are complex, so both their parts count. Bounds and
            non-negativity imply it.
        x0: A first guess at `x`.
        tol: The relative gap to reach.
        max_seconds: Stop at the first chance after so long.
        progress: Show progress on stderr, or call a function with the method, iterations and gap.

    Raises:
        ConvergenceError: If `tol` was not reached. Its `result` holds the best iterate.
    """
    form = checks.exactly_one(lam=lam, residual=residual)
    with_penalty = partial(
        pose, A, y, basis=basis, shape=shape, order=order, real=real, loss=loss, sample_weight=sample_weight,
        deadline=_deadline(max_seconds),
    )  # fmt: skip
    has_rivals, penalty = penalty is None and bounds is None, as_penalty("l1" if penalty is None else penalty)
    posed, tol = with_penalty(penalty, bounds=bounds), checks.number("tol", tol, _LEAST_TOL, 1)
    problem, count = posed.problem, posed.problem.lam.size
    if not problem.is_least_squares and (form == "residual" or isinstance(lam, str)):
        given = "residual bounds ‖y − A x‖" if form == "residual" else f"lam is {lam!r}"
        raise ValueError(f"{given}, which goes with the squared loss only; give lam as a number")
    with _reporting(progress) as report:
        if isinstance(lam, str):
            from .selection import select

            checks.one_of("lam", lam, ["auto"])
            is_free = problem.bounds is None  # the search leaves the bounds out
            posing = with_penalty if is_free else partial(with_penalty, real=True)
            chosen, lam, _ = select(
                posing, penalty if is_free else penalty.without_sign(), has_rivals=has_rivals
            )
            posed = with_penalty(chosen) if has_rivals and chosen is not penalty else posed
        values = checks.in_range(form, residual if lam is None else lam, 0)
        if values.ndim > 1 or values.size not in (1, count):
            each = (
                f"or one for each of y's {count} columns" if posed.copies == 1 else "for all columns together"
            )
            raise ValueError(
                f"{form} has shape {values.shape}; give one number, {each} (solve_path takes many values for "
                "one signal)"
            )
        values = values * np.ones(count)
        lams, residuals = (values, 0 * values) if form == "lam" else (0 * values, values)
        return solve_posed(posed, lams, tol, residuals, None if x0 is None else posed.start(x0), report)


def solve_path(
    A: Any,
    y: Any,
    lams: Any,
    *,
    penalty: Any = "l1",
    loss: Any = "squared",
    sample_weight: Any = None,
    bounds: Any = None,
    basis: Any = None,
    shape: Any = None,
    order: str = "C",
    real: bool = False,
    tol: float = 1e-6,
    max_seconds: float | None = None,
    progress: bool | Reporter = False,
) -> Solution:
    """`solve` at each of `lams`, in any order. The results gain a last axis of that length."""
    posed = pose(
        A, y, penalty, basis, shape, order, real, loss=loss, sample_weight=sample_weight, bounds=bounds,
        deadline=_deadline(max_seconds),
    )  # fmt: skip
    values, tol = checks.in_range("lams", lams, 0), checks.number("tol", tol, _LEAST_TOL, 1)
    if values.ndim != 1:
        raise ValueError(f"lams has shape {values.shape}; it must be a list of numbers")
    problem, count, readings = posed.problem, posed.problem.lam.size, posed.problem.readings
    checks.require_memory("the path", problem.operator.shape[1] * count * values.size, "solve it in parts")
    rows = like(np.repeat(np.arange(count), values.size), readings)
    posed = posed._replace(
        problem=replace(problem, readings=namespace(readings).take(readings, rows, axis=0))
    )
    with _reporting(progress) as report:
        return solve_posed(posed, np.tile(values, count), tol, report=report, path=values.shape)


def solve_posed(
    posed: Posed, lams: np.ndarray, tol: float, residuals: np.ndarray | None = None, start: Array = None,
    report: Reporter | None = None, path: tuple[int, ...] = (),
) -> Solution:  # fmt: skip
    """Solve each row at its entry of `lams` or, where that is 0, within its entry of `residuals`."""
    problem, factor = replace(posed.problem, lam=lams * posed.factor), posed.factor
    outcome = solve_each(problem, 0 * lams if residuals is None else residuals, tol, start, report)
    has_dual, shortfall = problem.penalty.has_conjugate, np.maximum(outcome.gap, outcome.infeasibility)
    reached = bool(shortfall.max() <= tol)

    def as_columns(rows: Array) -> Array:
        signals = rows.mT if posed.copies == 1 else rows.reshape(len(rows), posed.copies, -1).T
        return namespace(rows).reshape(signals, (-1, *posed.columns, *path))

    objective = outcome.objective * np.where(lams > 0, 1, factor)
    lam, objective, gap, infeasibility = (
        unwrap(values.reshape(posed.columns * (posed.copies == 1) + path))
        for values in (
            np.where(lams > 0, lams, outcome.lam / factor),
            objective,
            outcome.gap,
            outcome.infeasibility,
        )
    )
    caveat = " (a stationary point, and at best a local optimum)" * (not (has_dual or problem.penalty.convex))
    method = ", then ".join(outcome.methods) + caveat
    signals, coefficients = posed.signals(outcome.x)
    x = as_columns(signals)
    solution = Solution(
        x, lam, objective, gap if has_dual else None, infeasibility, reached and has_dual, outcome.iterations,
        method, x if posed.basis is None else as_columns(coefficients), posed.penalty,
    )  # fmt: skip
    if not reached:
        remedy = "loosen tol, raise lam"
        if problem.workspace.is_late:
            remedy = "raise max_seconds, which ran out"
        elif np.isinf(outcome.objective).any():
            remedy = "no iterate had a finite loss, so check that the bounds allow one"
        raise ConvergenceError(
            f"the solve got no closer than {np.max(shortfall):.2g}, and tol is {tol:g} (tried {method}); "
            f"{remedy}, or take the uncertified best iterate from this error's .result",
            solution,
        )
    return solution


def _deadline(max_seconds: float | None) -> float:
    if max_seconds is None or max_seconds == np.inf:
        return np.inf
    return time.monotonic() + checks.number("max_seconds", max_seconds, 0, open_low=True)


@contextmanager
def _reporting(progress: bool | Reporter) -> Iterator[Reporter | None]:
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console

    with Console(stderr=True).status("solving") as status:
        yield lambda method, iterations, gap: status.update(
            f"{method}: {iterations} iterations, gap {gap:.1e}"
        )
