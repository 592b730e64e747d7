"""The l0 penalty. The problem is NP-hard, so the aim is a strong local optimum.

Bayesian message passing and reweighted l1 (Candès, Wakin and Boyd, 2008) propose supports. Each is improved
until no single entry can be added, dropped or swapped for another with profit, with the coefficients refitted
exactly. Small problems then get random restarts.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import get_blas_funcs

from ..arrays import TINY, Array, energy, probe_rng
from ..penalties import L1
from .bayes_start import posterior_mean, thresholded
from .best_fit import best_fit
from .constrained import constrained
from .dispatch import minimise
from .outcome import Outcome
from .problem import Problem
from .proximal_gradient import proximal_gradient
from .run import OutOfTimeError, Reporter, Run

NAME = "subset search"
_SELF_AVERAGING = 500  # unknowns, from which message passing is reliable enough to be the only start
_CONVINCING = 0.6  # non-zeros for each reading; message passing that has stalled leaves more
_MAX_POOL = 2500  # columns, whose table a swap must update
_MAX_POOL_ENTRIES = 2**25  # of those columns, written out
_SPARE_COLUMNS = 200  # in the pool, beyond twice the support
_RESTARTS, _RESTARTED_POOL = 120, 64  # so many restarts are cheap for a pool up to this size
_DEPENDENT = 1e-10  # a unit column's squared distance from the chosen ones, below which it adds nothing
_MOVES_TRIED = 20  # of the most profitable, which only a sign constraint can refuse


def fewest_nonzeros(
    problem: Problem, bound: float, tol: float, start: Array, report: Reporter | None
) -> Outcome:
    """Solve for the one signal in `problem`: penalised if its λ is positive, and else within `bound`."""
    if problem.lam[0] > 0:
        outcome = Outcome.of(
            _improve(problem, _proposals(problem) + [start] * (start is not None), tol, report)
        )
    else:
        outcome = _sparsest_fit(problem, bound, tol, start, report)
    return replace(outcome, methods=[NAME])


def _reweighted(problem: Problem, x: np.ndarray, scale: float) -> Problem:
    """The l1 problem that is tangent at x to a logarithmic penalty, which is nearer to l0."""
    weights = problem.penalty.weighted(1 / (1 + np.abs(x[0]) / (scale + TINY)), np.ones(1))
    return replace(problem, penalty=L1(weights, nonnegative=problem.penalty.nonnegative))


def _proposals(problem: Problem) -> list[np.ndarray]:
    column_norm = np.sqrt(problem.operator.mean_column_energy() + TINY)
    threshold = np.sqrt(2 * problem.lam) / column_norm
    mean, penalty = posterior_mean(problem), problem.penalty
    proposals = [] if mean is None else [thresholded(problem, mean)]
    m, n = problem.operator.shape
    is_plain = penalty.weights is None and not penalty.nonnegative  # the learned prior knows of neither
    if proposals and is_plain and n >= _SELF_AVERAGING and np.count_nonzero(proposals[0]) < _CONVINCING * m:
        return proposals
    for share in (0.4, 1.0):
        x = problem.zeros()
        for softening in (0.5, 1, 1, 1):
            posed = replace(
                _reweighted(problem, x, threshold[0]), lam=softening * share * threshold * column_norm**2
            )
            x = minimise(posed, 1e-3).x
        proposals.append(x * (np.abs(x) > 0.3 * threshold))
    return proposals


def _improve(problem: Problem, starts: list[np.ndarray], tol: float, report: Reporter | None) -> Run:
    run = Run(problem, -np.inf, None, report)
    with suppress(OutOfTimeError):
        _swap_columns(run, starts)
        run.tol = tol
        proximal_gradient(run)  # does the whole work where the support is too large for a table
    return run


def _swap_columns(run: Run, starts: list[np.ndarray]) -> None:
    problem, row = run.problem, np.zeros(1, int)
    (m, n), rng = problem.operator.shape, probe_rng()
    prices = problem.lam[0] * problem.penalty.weighted(np.ones(n), np.ones(1))
    run.submit(NAME, row, run.x, 0)
    for x in starts:
        check = run.submit(NAME, row, x, 0)
        while True:
            size = min(n, 2 * np.count_nonzero(x) + _SPARE_COLUMNS)
            if (
                size > _MAX_POOL
                or size * (m if problem.operator.matrix is not None else 4 * n) > _MAX_POOL_ENTRIES
            ):
                break
            pool = np.argsort(-np.where(x[0] != 0, np.inf, np.abs(check.gradient[0])), kind="stable")[:size]
            columns = problem.operator.columns(pool)
            table = _Table(columns, problem.readings[0], prices[pool], problem.penalty.nonnegative)
            chosen, moves = table.search(np.argsort(-np.abs(x[0, pool]))[: np.count_nonzero(x)], rng)
            x = np.zeros_like(x)
            norms = np.sqrt(energy(columns[chosen]))
            x[0, pool[chosen]] = np.linalg.lstsq(columns[chosen].T / norms, problem.readings[0])[0] / norms
            before, check = check.objective[0], run.submit(NAME, row, x, moves)
            if size == n or not check.objective[0] < before * (1 - 1e-9):
                break


def _sparsest_fit(
    problem: Problem, bound: float, tol: float, start: Array, report: Reporter | None
) -> Outcome:
    """Lower λ until the local optimum fits, starting from what reweighted basis pursuit finds."""
    size = float(np.sqrt(energy(problem.readings)[0]))
    best = constrained(_reweighted(problem, problem.zeros(), 1.0), bound, tol, start, report)
    if not bound:
        m, n = problem.operator.shape
        if m >= n or best.infeasibility[0] > tol:
            problem = replace(problem, readings=best_fit(problem, tol)[0])
    for _ in range(3):
        if _is_unique(best.x, problem) and not bound:
            break
        again = constrained(
            _reweighted(problem, best.x, 0.1 * np.abs(best.x).max()), bound, tol, None, report
        )
        best = again if again.infeasibility[0] <= tol else best
    x, scale = best.x, bound or size
    cost, lam, ratio, starts = problem.penalty.total(x), size**2 / 20, 4.0, [x]
    infeasibility = best.infeasibility
    mean = posterior_mean(problem) if bound or not _is_unique(x, problem) else None
    while (bound or not _is_unique(x, problem)) and lam > (tol * size) ** 2 / 20 and ratio > 1.05:
        posed = replace(problem, lam=np.array([lam]))
        run = _improve(posed, starts if mean is None else [*starts, thresholded(posed, mean)], tol, report)
        misfit = np.sqrt(energy(problem.readings - problem.operator.forward(run.x)))
        fits, starts = misfit[0] <= bound + tol * scale, [best.x, run.x]
        if fits and problem.penalty.total(run.x) <= cost:
            x, cost, infeasibility = (
                run.x,
                problem.penalty.total(run.x),
                np.maximum(misfit - bound, 0) / scale,
            )
        if (fits and not bound) or run.is_late:
            break
        ratio = ratio**0.5 if fits or ratio < 4 else ratio  # once bracketed, bisect
        lam = lam * ratio if fits else lam / ratio
    return replace(best, x=x, lam=np.zeros(1), objective=cost, gap=np.zeros(1), infeasibility=infeasibility)


def _is_unique(x: np.ndarray, problem: Problem) -> bool:
    """For columns in general position, an exact fit with at most half the rank is the sparsest."""
    return 2 * np.count_nonzero(x) <= min(problem.operator.shape)


class _Table:
    """The Gram matrix of [columns, y], swept on the chosen columns, from which any move's profit is read."""

    def __init__(self, columns: np.ndarray, y: np.ndarray, prices: np.ndarray, nonnegative: bool) -> None:
        rows = np.r_[columns / np.sqrt(energy(columns) + TINY)[:, None], y[None]]
        self.entries, self.chosen = rows.conj() @ rows.T, np.zeros(len(columns), bool)
        self.prices, self.nonnegative = prices, nonnegative
        self.resolution = 1e-15 * float(energy(y))

    def search(self, start: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        self._choose(start)
        moves = self._descend()
        best = self._objective(), self.entries.copy(), self.chosen.copy()
        for _ in range(_RESTARTS if self.chosen.size <= _RESTARTED_POOL else 0):
            leaving = np.flatnonzero(self.chosen & (rng.random(self.chosen.size) < 0.5))
            for j in np.r_[
                leaving, rng.choice(self.chosen.size, min(self.chosen.size, 1 + leaving.size), replace=False)
            ]:
                self._toggle(j)
            moves += self._descend()
            if self._objective() < best[0] - self.resolution:
                best = self._objective(), self.entries.copy(), self.chosen.copy()
            self.entries, self.chosen = best[1].copy(), best[2].copy()
        return np.flatnonzero(self.chosen), moves

    def _objective(self) -> float:
        return self.entries[-1, -1].real / 2 + self.prices @ self.chosen

    def _choose(self, start: np.ndarray) -> None:
        """Sweep in all of `start`: at once, unless they depend on one another."""
        block = np.ix_(start, start)
        if not start.size or np.linalg.eigvalsh(self.entries[block])[0] < 1e-8:
            for j in start:
                self._toggle(j)
            return
        inverse = np.linalg.inv(self.entries[block])
        mix = inverse @ self.entries[start]
        self.entries -= self.entries[:, start] @ mix
        self.entries[start], self.entries[:, start] = mix, mix.conj().T
        self.entries[block], self.chosen[start] = -inverse, True

    def _toggle(self, j: int) -> None:
        """Sweep column j in or out, unless it depends on the chosen ones."""
        pivot, line = self.entries[j, j].real, self.entries[:, j].copy()
        if not self.chosen[j] and pivot < _DEPENDENT:
            return
        rank_one = get_blas_funcs("geru" if np.iscomplexobj(line) else "ger", [line])
        self.entries = rank_one(-1 / pivot, line.conj(), line, a=self.entries.T, overwrite_a=True).T
        self.entries[:, j] = line / abs(pivot)
        self.entries[j] = line.conj() / abs(pivot)
        self.entries[j, j], self.chosen[j] = -1 / pivot, not self.chosen[j]

    def _descend(self) -> int:
        while self.nonnegative and (self.entries[:-1, -1][self.chosen] < 0).any():
            self._toggle(int(np.argmin(self.entries[:-1, -1] * self.chosen)))
        for moves in range(4 * self.chosen.size):
            if not any(self._try(move) for move in self._profitable_moves()):
                return moves
        return moves

    def _try(self, move: tuple[int, ...]) -> bool:
        for j in move:
            self._toggle(j)
        if not (self.nonnegative and (self.entries[:-1, -1][self.chosen] < 0).any()):
            return True
        for j in reversed(move):
            self._toggle(j)
        return False

    def _profitable_moves(self) -> Iterator[tuple[int, ...]]:
        """Additions and drops, best first, and only then swaps, which cost more to price."""
        pivots, correlations = self.entries.diagonal()[:-1].real, self.entries[:-1, -1]
        usable = self.chosen | (pivots >= _DEPENDENT)
        profit = np.abs(correlations) ** 2 / (2 * np.where(usable, pivots, np.inf)) + np.where(
            self.chosen, self.prices, -self.prices
        )
        yield from ((j,) for j in self._best(profit))
        inside, outside = np.flatnonzero(self.chosen), np.flatnonzero(~self.chosen)
        links = self.entries[outside[:, None], inside]
        new_pivots = pivots[outside, None] - np.abs(links) ** 2 / pivots[inside]
        new_correlations = correlations[outside, None] - links * (correlations[inside] / pivots[inside])
        gain = np.abs(new_correlations) ** 2 / (2 * np.where(new_pivots >= _DEPENDENT, new_pivots, np.inf))
        swaps = gain + profit[inside] - self.prices[outside, None]
        yield from ((inside[k % inside.size], outside[k // inside.size]) for k in self._best(swaps.ravel()))

    def _best(self, profit: np.ndarray) -> np.ndarray:
        worthwhile = np.flatnonzero(profit > self.resolution)
        return worthwhile[np.argsort(-profit[worthwhile])[:_MOVES_TRIED]]
