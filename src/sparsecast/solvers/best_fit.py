"""The fitted readings A x of least loss, among the signals within the bounds. `lam=0` keeps to them."""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import lsmr

from ..arrays import TINY, Array, energy, like, to_numpy
from ..operators.gram import ROUNDING
from ..operators.resolvent import SMALL_OPERATOR
from ..penalties import L2
from ..penalties.composite import composite
from ..penalties.terms import Term
from . import interior
from .dispatch import minimise
from .problem import Problem

_MAX_DENSE_ENTRIES = 2**24  # up to this, an operator is written out and factorised
_QUICK_STEPS, _MOST_STEPS = 100, 5000  # of LSMR: before such a factorisation, and in place of one
_VANISHING_RIDGE = 1e-14  # of a column's curvature. It keeps the dual finite, and the fit all but unmoved
_TIE_BREAK = 1e-4  # of the natural λ: weak enough that a loss with corners gives up nothing for it
_FINEST_GAP = 1e-12  # about the least that float64 can certify


def best_fit(problem: Problem, tol: float) -> tuple[Array, float]:
    """The fit for the one signal in `problem`, and the gap on its loss."""
    operator, y = problem.operator, to_numpy(problem.readings)[0]
    is_small = operator.is_dense or np.prod(operator.shape) <= _MAX_DENSE_ENTRIES
    bounds = problem.bounds
    is_direct = problem.is_least_squares and (bounds is None or bounds.analysis is None)
    is_stored = operator.is_dense or np.prod(operator.shape) <= SMALL_OPERATOR
    if is_direct and bounds is None and not (problem.penalty.nonnegative or is_stored):
        steps = _QUICK_STEPS if is_small else _MOST_STEPS
        x, _, taken, *_ = lsmr(operator, y, atol=1e-14, btol=1e-14, conlim=1e14, maxiter=steps)
        if taken < steps or not is_small:
            return like((operator @ x)[None], problem.readings), 0.0
    if is_direct and is_small:
        fit = _by_factorising(operator.toarray(), y, problem)
    else:
        return _by_vanishing_ridge(problem, tol)
    return like(fit[None], problem.readings), 0.0


def _by_factorising(matrix: np.ndarray, y: np.ndarray, problem: Problem) -> np.ndarray:
    norms = np.sqrt(energy(matrix.T) + TINY)
    matrix, box = matrix / norms, None if problem.bounds is None else problem.bounds.cost.conic()
    if box is None and not problem.penalty.nonnegative:
        return matrix @ np.linalg.lstsq(matrix, y, rcond=ROUNDING)[0]
    from scipy.optimize import lsq_linear, nnls

    if box is None:
        return matrix @ nnls(matrix, y, maxiter=100 * norms.size)[0]
    unit = np.linalg.norm(y) or 1.0  # its tolerance is absolute, and it takes no bounds that are equal
    sides = box.lower * norms / unit, np.nextafter(box.upper * norms / unit, np.inf)
    return unit * matrix @ lsq_linear(matrix, y / unit, sides, "bvls", tol=1e-14, max_iter=100 * norms.size).x


def _by_vanishing_ridge(problem: Problem, tol: float) -> tuple[Array, float]:
    misfit, y = problem.misfit, problem.readings
    ridge = composite([Term(L2(nonnegative=problem.penalty.nonnegative))], problem.bounds)
    lam = _VANISHING_RIDGE * misfit.curvature(y) * problem.operator.mean_column_energy()
    plain = replace(problem, penalty=ridge, lam=np.array([lam + TINY]))
    # The fit is only as good as the root of a smooth loss's gap, so that is taken further where it is cheap.
    run = minimise(plain, _FINEST_GAP if interior.is_quick(plain) else tol, is_brief=interior.is_quick(plain))
    fit = problem.operator.forward(run.x)
    least = float(misfit.total(fit, y)[0])
    if least <= misfit.total(y * (1 + tol**1.5), y)[0]:
        return y, 0.0
    if not problem.is_least_squares:  # a loss with straight pieces may have many best fits
        weak = replace(problem, lam=np.array([_TIE_BREAK * problem.natural_lam]))
        other = problem.operator.forward(minimise(weak, run.tol, is_brief=True).x)
        if misfit.total(other, y)[0] <= least * (1 + 1e-3 * tol) and not misfit.violation(other, y):
            fit = other
    return fit, float(run.gap[0] * min(1, run.objective[0] / (tol * misfit.total(2 * y, y)[0] + TINY)))
