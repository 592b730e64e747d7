"""Minimise c(x) subject to ‖y − A x‖ ≤ ε, through a short sequence of penalised solves.

For ε = 0 the residual is added back to the readings (the method of multipliers), which for l1 ends in a few
rounds. For ε > 0 the λ whose residual is ε is found by the secant method. Either way the penalised dual
point u also bounds the constrained problem, by (⟨y, u⟩ − ε‖u‖)/λ − c*(Aᴴu/λ).
"""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import lsmr

from ..arrays import TINY, Array, energy, inner, like, namespace, to_numpy
from ..penalties import ElasticNet
from .dispatch import minimise
from .outcome import Outcome
from .problem import Problem
from .run import Reporter

_ROUNDS = 40
_MAX_DENSE_ENTRIES = 2**24


def constrained(problem: Problem, bound: float, tol: float, report: Reporter | None) -> Outcome:
    """Solve for the one signal in `problem`, whose `lam` is ignored. `bound` is ε."""
    operator, y = problem.operator, problem.readings
    size = float(np.sqrt(energy(y)[0]))
    m, n = operator.shape
    target, projected = y, m >= n
    if projected:
        target = nearest_fit(problem)
    search = _Search(problem, tol, report)
    while True:
        unreachable = float(np.sqrt(energy(y - target)[0]))
        if bound and unreachable > bound + tol * size:
            raise ValueError(
                f"residual is {bound:g}, but no x fits y closer than {unreachable:.6g}; raise residual"
            )
        exact = bound <= unreachable + 1e-3 * tol * size
        outcome = (
            search.exact_fit(target, size, projected) if exact else search.loose_fit(bound, size, projected)
        )
        if outcome is not None:
            return outcome
        target, projected = nearest_fit(problem), True


def nearest_fit(problem: Problem) -> Array:
    """A x for a least-squares x, among those that the penalty allows."""
    operator, y = problem.operator, to_numpy(problem.readings)[0]
    is_small = operator.is_dense or np.prod(operator.shape) <= _MAX_DENSE_ENTRIES
    if is_small:
        matrix = operator.toarray()
        matrix = matrix / np.sqrt(energy(matrix.T) + TINY)
        if problem.penalty.nonnegative:
            from scipy.optimize import nnls

            fit = matrix @ nnls(matrix, y, maxiter=100 * matrix.shape[1])[0]
        else:
            fit = matrix @ np.linalg.lstsq(matrix, y, rcond=1e-13)[0]
    elif problem.penalty.nonnegative:
        return problem.readings  # if that cannot be fitted, the solve reports its infeasibility
    else:
        fit = operator @ lsmr(operator, y, atol=1e-14, btol=1e-14, conlim=1e14, maxiter=5000)[0]
    return like(fit[None], problem.readings)


class _Search:
    """The rounds of one constrained solve. A search gives None if the readings may be out of reach."""

    def __init__(self, problem: Problem, tol: float, report: Reporter | None) -> None:
        self.problem, self.tol, self.report = problem, tol, report
        self.iterations, self.methods = 0, list[str]()
        self.best: Outcome | None = None
        self.x: Array = None
        self._strictness = 1.0
        gradient = problem.operator.backward(problem.readings)
        self.is_ridge = isinstance(problem.penalty, ElasticNet) and not problem.penalty.l1_ratio
        # The λ at which the penalty and the fit weigh about the same.
        guess = gradient * float(energy(gradient)[0] / (energy(problem.operator.forward(gradient))[0] + TINY))
        cost = problem.penalty.total(namespace(guess).abs(guess) if problem.penalty.nonnegative else guess)[0]
        self.natural_lam = float(inner(gradient, guess)[0] / cost) if 0 < cost < np.inf else 1.0

    def exact_fit(self, target: Array, size: float, projected: bool) -> Outcome | None:
        gentle = 1e-10 if self.is_ridge else 1e-2 if not self.problem.separable else 1e-3
        lam, readings, previous = gentle * self.natural_lam, target, np.inf
        for round_ in range(_ROUNDS):
            residual, settled = self._solve(readings, lam, target, 0.0, size)
            misfit = float(np.sqrt(energy(residual)[0]))
            # One round past the tolerance usually lands on the exact answer, and is cheap.
            if not settled or (self._good() and (round_ or misfit < 1e-4 * self.tol * size)):
                break
            if not projected and round_ >= 2 and misfit > max(0.7 * previous, self.tol * size):
                return None
            shrink = 0.03 if misfit > 0.01 * previous and lam > 1e-13 * self.natural_lam else 1.0
            readings = target + (readings - target + residual) * shrink
            lam, previous = lam * shrink, misfit
        self._clear_dust(target, size)
        return self._result(exact=True) if projected or self._good() else None

    def _clear_dust(self, target: Array, size: float) -> None:
        """Entries on their way to zero are left at the size of rounding. Zero them, if the fit allows."""
        if self.best is None or not isinstance(self.problem.penalty, ElasticNet) or self.is_ridge:
            return
        xp = namespace(target)
        sizes = xp.abs(self.best.x)
        x = xp.where(sizes > 0.1 * self.tol * xp.max(sizes), self.best.x, xp.zeros_like(self.best.x))
        cost = self.problem.penalty.total(x)
        gap = self.best.gap + np.abs(cost - self.best.objective) / (cost + TINY)
        infeasibility = np.sqrt(energy(target - self.problem.operator.forward(x))) / (size + TINY)
        if gap[0] <= self.tol and infeasibility[0] <= min(
            self.tol, max(3 * self.best.infeasibility[0], 3e-3 * self.tol)
        ):
            self.best = replace(self.best, x=x, objective=cost, gap=gap, infeasibility=infeasibility)

    def loose_fit(self, bound: float, size: float, projected: bool) -> Outcome | None:
        y = self.problem.readings
        lam = self.natural_lam * min(bound / (size + TINY), 1)
        low, high, last = 0.0, np.inf, None
        for _ in range(2 * _ROUNDS):
            residual, settled = self._solve(y, lam, y, bound, size)
            misfit = float(energy(residual)[0])
            if self._good() or not (settled or self.run.gap[0] < self.tol):
                break
            low, high = (low, lam) if misfit > bound**2 else (lam, high)
            guess = lam * bound / np.sqrt(misfit + TINY)
            if last is not None and misfit != last[1]:  # for l1, misfit is piecewise linear in λ²
                square = lam**2 + (bound**2 - misfit) * (lam**2 - last[0] ** 2) / (misfit - last[1])
                guess = np.sqrt(square) if square > 0 else lam / 10
            elif last is not None:
                guess = lam * (0.1 if misfit > bound**2 else 10)
            last, guess = (lam, misfit), float(np.clip(guess, lam / 30, lam * 30))
            lam = guess if low < guess < high else _between(low, high)
            if not projected and lam < 1e-6 * self.natural_lam * bound / size:
                return None
        return self._result(exact=False) if projected or self._good() else None

    def _solve(
        self, readings: Array, lam: float, target: Array, bound: float, size: float
    ) -> tuple[Array, bool]:
        """One penalised solve, judged as an answer to the constrained problem. Gives target − A x."""
        penalty = self.problem.penalty
        posed = replace(self.problem, readings=readings, lam=np.array([lam]))
        self.run = run = minimise(posed, 0.3 * self.tol * self._strictness, self.x, self.report)
        self.x, self.iterations = run.x, self.iterations + run.iterations
        self.methods += [method for method in run.methods if method not in self.methods]
        residual = target - self.problem.operator.forward(run.x)
        cost = penalty.total(run.x)
        infeasibility = np.maximum(np.sqrt(energy(residual)) - bound, 0) / (size + TINY)
        gap = run.gap
        if penalty.has_conjugate:
            lower = (inner(target, run.dual) - bound * np.sqrt(energy(run.dual))) / lam - run.conjugate
            # A cost below the bound shows that the constraint's small violation was worth something.
            gap = np.where(
                cost * self.natural_lam <= 1e-11 * size**2, 0, np.abs(cost - lower) / (np.abs(cost) + TINY)
            )
            # The penalised gap is relative to an objective of which the cost may be a small part.
            self._strictness = float(np.clip(lam * cost[0] / (run.objective[0] + TINY), 1e-4, 1))
        elif bound:
            gap = np.maximum(gap, np.abs(np.sqrt(energy(residual)) - bound) / size * (energy(run.x) > 0))
        outcome = Outcome(run.x, posed.lam, cost, gap, infeasibility, 0, [])
        if self.best is None or _shortfall(outcome) <= _shortfall(self.best):
            self.best = outcome
        return residual, bool(run.gap[0] <= 100 * self.tol)

    def _good(self) -> bool:
        return self.best is not None and _shortfall(self.best) <= self.tol

    def _result(self, exact: bool) -> Outcome:
        assert self.best is not None
        return replace(
            self.best, lam=self.best.lam * (not exact), iterations=self.iterations, methods=self.methods
        )


def _between(low: float, high: float) -> float:
    """A point inside a bracket, either end of which may still be open."""
    if high == np.inf:
        return 3 * low
    return np.sqrt(low * high) if low else high / 3


def _shortfall(outcome: Outcome) -> float:
    return float(np.nan_to_num(max(outcome.gap[0], outcome.infeasibility[0]), nan=np.inf))
