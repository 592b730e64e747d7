"""Minimise c(x) subject to ‖y − A x‖ ≤ ε, through a short sequence of penalised solves.

For ε = 0 the residual is added back to the readings (the method of multipliers: Hestenes, 1969), which for l1
ends in a few rounds. For ε > 0 the λ whose residual is ε is found by the secant method. Either way the
penalised dual point u also bounds the constrained problem, by (⟨y, u⟩ − ε‖u‖)/λ − c*(Aᴴu/λ).
"""

import math
from dataclasses import replace

import numpy as np

from ..arrays import TINY, Array, energy, inner, namespace
from ..losses.misfit import Misfit
from .best_fit import best_fit
from .certificate import violation
from .dispatch import minimise
from .outcome import Outcome
from .problem import Problem
from .run import Reporter, Run

_ROUNDS = 40  # several times what a search takes
_ROUNDING = 1e-14  # of ‖y‖: what float64 cannot tell of a residual
_NEGLIGIBLE_COST = 1e-11  # of the cost that fits the readings at the natural λ
_INNER_SHARE = 0.3  # of the tolerance, for each penalised solve
_LEAST_STRICTNESS = 1e-5  # that tolerance is tightened by at most this factor
_UNSETTLED = 100  # times the tolerance: after such a penalised gap, more rounds are hopeless
_LONGEST_STRIDE = 30  # the factor by which λ may change in one round
_STALLED = 0.7  # a residual that keeps this share from round to round suggests readings out of reach
_HOPELESS_LAM = 1e-6  # of the first λ, which suggests the same
#: The first λ of an exact fit, over the natural one: for a quadratic cost, a separable one, and the others.
_GENTLE = {"quadratic": 1e-10, "separable": 1e-3, "coupled": 1e-2}


def constrained(
    problem: Problem, bound: float, tol: float, start: Array = None, report: Reporter | None = None,
    uncentred: Array = None,
) -> Outcome:  # fmt: skip
    """Solve for the one signal in `problem`, whose `lam` is ignored. `bound` is ε.

    `uncentred` are the readings before an offset was taken out, which say how much of them is rounding.
    """
    y, (m, n) = problem.readings, problem.operator.shape
    rounding = _ROUNDING * _norm(y if uncentred is None else uncentred)
    # Every loss is least where the readings are met, so the squared one can stand in for it.
    search = _Search(replace(problem, misfit=Misfit()), tol, rounding, start, report)
    is_fitted = m >= n and not (bound and problem.bounds is not None)
    target, fit_gap = best_fit(problem, tol) if is_fitted else (y, 0.0)
    while True:
        unreachable = _norm(y - target)
        if bound and unreachable * (1 - fit_gap) > bound * (1 + tol) + rounding:
            raise ValueError(
                f"residual is {bound:g}, but no x fits y closer than {unreachable:.6g}; raise residual"
            )
        if bound <= unreachable * (1 + tol) + rounding:
            outcome = search.exact_fit(target, is_fitted, bound)
        else:
            outcome = search.loose_fit(bound, is_fitted)
        if outcome is not None and bound:
            excess = max(_norm(y - problem.operator.forward(outcome.x)) - bound, 0) / (bound + rounding / tol)
            return replace(outcome, infeasibility=np.maximum(outcome.infeasibility, excess))
        if outcome is not None:
            return replace(outcome, gap=np.maximum(outcome.gap, fit_gap))
        (target, fit_gap), is_fitted = best_fit(problem, tol), True


class _Search:
    """The rounds of one constrained solve. A search gives None if the readings may be out of reach."""

    best: Outcome

    def __init__(
        self, problem: Problem, tol: float, rounding: float, start: Array, report: Reporter | None
    ) -> None:
        self.problem, self.tol, self.rounding, self.report = problem, tol, rounding, report
        self.iterations, self.methods = 0, list[str]()
        self.size, self.natural_lam = _norm(problem.readings), problem.natural_lam
        self.last: Run | Array = start

    def exact_fit(self, target: Array, is_fitted: bool, bound: float) -> Outcome | None:
        penalty = self.problem.penalty
        self._aim(target, 0.0, bound or self.size)
        kind = "quadratic" if penalty.degree == 2 else "separable" if penalty.separable else "coupled"
        lam, readings, previous = _GENTLE[kind] * self.natural_lam, target, np.inf
        for round_ in range(_ROUNDS):
            run, residual = self._solve(readings, lam)
            misfit = _norm(residual)
            # One round past the tolerance usually lands on the exact answer, and is cheap.
            if self._is_hopeless(run) or (self._is_met and (round_ or misfit < 1e-4 * self.tol * self.size)):
                break
            if not is_fitted and round_ >= 2 and misfit > max(_STALLED * previous, self.tol * self.size):
                return None
            is_slow = misfit > 0.01 * previous and lam > 1e-13 * self.natural_lam
            shrink = 1 / _LONGEST_STRIDE if is_slow else 1.0
            readings = target + (readings - target + residual) * shrink
            lam, previous = lam * shrink, misfit
        if penalty.separable and penalty.has_conjugate and penalty.degree < 2:
            self._clear_dust()
        return self._result(is_fitted)

    def _clear_dust(self) -> None:
        """Entries on their way to zero are left at the size of rounding. Zero them, if the fit allows."""
        best, xp = self.best, namespace(self.best.x)
        sizes = xp.abs(best.x)
        clean = self._judged(
            xp.where(sizes > 0.1 * self.tol * xp.max(sizes), best.x, xp.zeros_like(best.x)), 0
        )
        if _shortfall(clean) <= self.tol and clean.infeasibility <= max(
            3 * best.infeasibility, 3e-3 * self.tol
        ):
            self.best = clean

    def loose_fit(self, bound: float, is_fitted: bool) -> Outcome | None:
        y, is_convex = self.problem.readings, self.problem.penalty.has_conjugate
        self._aim(y, bound, bound)
        lam = first_lam = self.natural_lam * min(bound / (self.size + TINY), 1)
        low, high, last, sides = 0.0, np.inf, None, dict[bool, tuple[Array, Array]]()
        for _ in range(2 * _ROUNDS):
            run, residual = self._solve(y, lam)
            misfit = _norm(residual) ** 2
            sides[misfit > bound**2] = run.x, residual
            low, high = (low, lam) if misfit > bound**2 else (lam, high)
            if is_convex and len(sides) == 2 and not self._is_met:
                self._offer(_on_the_bound(*sides[False], *sides[True], bound), lam)
            if not is_convex and high < low * (1 + self.tol):  # the residual jumps past its bound here
                self.best = replace(self._judged(sides[False][0], low), gap=run.gap)
            if self._is_met or self._is_hopeless(run):
                break
            guess = lam * bound / np.sqrt(misfit + TINY)
            if last is not None and misfit != last[1]:  # for l1, misfit is piecewise linear in λ²
                square = lam**2 + (bound**2 - misfit) * (lam**2 - last[0] ** 2) / (misfit - last[1])
                guess = np.sqrt(square) if square > 0 else lam / 10
            elif last is not None:
                guess = lam * (0.1 if misfit > bound**2 else 10)
            last, guess = (lam, misfit), float(np.clip(guess, lam / _LONGEST_STRIDE, lam * _LONGEST_STRIDE))
            lam = guess if low < guess < high else _between(low, high)
            if not is_fitted and lam < _HOPELESS_LAM * first_lam:
                return None
        return self._result(is_fitted)

    def _aim(self, target: Array, bound: float, scale: float) -> None:
        """Begin a search for ‖target − A x‖ ≤ bound, whose violation is measured against `scale`."""
        self.target, self.bound, self.scale = target, bound, scale + self.rounding / self.tol + TINY
        self.lower, self.strictness = -np.inf, 1.0
        unknown = np.full(1, np.inf)
        self.best = Outcome(None, np.zeros(1), unknown, unknown, unknown, 0, [])

    def _solve(self, readings: Array, lam: float) -> tuple[Run, Array]:
        """One penalised solve, offered as an answer to the constrained problem. Also gives target − A x."""
        posed = replace(self.problem, readings=readings, lam=np.array([lam]))
        self.last = run = minimise(posed, _INNER_SHARE * self.tol * self.strictness, self.last, self.report)
        self.iterations += run.iterations
        self.methods += [method for method in run.methods if method not in self.methods]
        residual = self.target - posed.operator.forward(run.x)
        if posed.penalty.has_conjugate:
            lower = (inner(self.target, run.dual)[0] - self.bound * _norm(run.dual)) / lam - run.conjugate[0]
            self.lower = np.fmax(self.lower, lower)
            # The penalised gap is relative to an objective of which the cost may be a small part.
            share = lam * posed.penalty.total(run.x)[0] / (run.objective[0] + TINY)
            self.strictness = min(max(_LEAST_STRICTNESS, share), 1.0)
        self._offer(run.x, lam, residual)
        return run, residual

    def _offer(self, x: Array, lam: float, residual: Array = None) -> None:
        outcome = self._judged(x, lam, residual)
        if (
            self.best.objective[0] < np.inf and self.problem.penalty.has_conjugate
        ):  # the lower bound may have risen
            self.best = replace(self.best, gap=self._gap(self.best.objective))
        if _shortfall(outcome) <= _shortfall(self.best):
            self.best = outcome

    def _judged(self, x: Array, lam: float, residual: Array = None) -> Outcome:
        problem, cost = self.problem, self.problem.penalty.at(lam).total(x)
        excess = (
            _norm(self.target - problem.operator.forward(x) if residual is None else residual) - self.bound
        )
        if problem.penalty.has_conjugate:
            gap = self._gap(cost)
        else:  # a stationary point, which must use all of its bound unless it is zero
            gap = np.maximum(self.last.gap, abs(excess) / self.size * bool(self.bound and _norm(x)))
        infeasibility = np.maximum(max(excess, 0) / self.scale, violation(problem, x))
        return Outcome(x, np.array([lam * bool(self.bound)]), cost, gap, infeasibility, 0, [])

    def _gap(self, cost: np.ndarray) -> np.ndarray:
        """A cost below the bound shows that the constraint's small violation was worth something."""
        negligible = _NEGLIGIBLE_COST * self.size * min(self.size, self.scale) + self.rounding * self.size
        gap = np.abs(cost - self.lower) / (np.abs(cost) + TINY)
        return 0 * cost if abs(cost[0]) * self.natural_lam <= negligible + self.rounding**2 else gap

    def _is_hopeless(self, run: Run) -> bool:
        return run.is_late or not run.gap[0] <= _UNSETTLED * self.tol

    @property
    def _is_met(self) -> bool:
        return _shortfall(self.best) <= self.tol

    def _result(self, is_fitted: bool) -> Outcome | None:
        if not (is_fitted or self._is_met or self.problem.workspace.is_late):
            return None
        return replace(self.best, iterations=self.iterations, methods=self.methods)


def _on_the_bound(inside: Array, near: Array, outside: Array, far: Array, bound: float) -> Array:
    """The point between two signals, of residuals `near` and `far`, whose residual is `bound`."""
    room, slope, bend = bound**2 - _norm(near) ** 2, inner(near, far - near)[0], _norm(far - near) ** 2
    share = room / (slope + np.sqrt(max(slope**2 + bend * room, 0)) + TINY)
    return inside + float(np.clip(share, 0, 1)) * (outside - inside)


def _between(low: float, high: float) -> float:
    """A point inside a bracket, either end of which may still be open."""
    if high == np.inf:
        return 3 * low
    return np.sqrt(low * high) if low else high / 3


def _norm(row: Array) -> float:
    return math.sqrt(energy(row)[0])


def _shortfall(outcome: Outcome) -> float:
    return (
        math.inf
        if math.isnan(outcome.gap[0] + outcome.infeasibility[0])
        else max(outcome.gap[0], outcome.infeasibility[0])
    )
