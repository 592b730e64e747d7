"""Solving each signal of a problem, together with the others where the methods allow."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, is_foreign, take_rows
from ..losses.misfit import Misfit
from ..parallel import as_worker, one_blas_thread, thread_map
from ..penalties import L0
from .constrained import constrained
from .dispatch import minimise
from .free_directions import recentred
from .outcome import Outcome
from .problem import Problem
from .run import Reporter, Run

_BATCH_ENTRIES = 2**15  # of the unknowns, so that a batch's vectors stay in the cache
_DENSE_BATCH = 64  # signals, which repay a pass over a stored matrix


def solve_each(
    problem: Problem, residuals: np.ndarray, tol: float, start: Array = None, report: Reporter | None = None
) -> Outcome:
    """Each row is penalised where its λ is positive, and otherwise held within its entry of `residuals`."""
    together = (problem.lam > 0) & (problem.is_batched and not problem.penalty.counts_nonzeros)
    places, alone = np.flatnonzero(together), np.flatnonzero(~together)
    parts = _in_batches(problem, places, tol, start, report) if places.size else []
    order = places.tolist()
    for path in _paths(problem, alone.tolist()):
        last = None
        for row in np.array(path)[:, None]:
            first = last or _rows(start, row)
            outcome, last = _alone(problem.select(row), float(residuals[row[0]]), tol, first, report)
            parts.append(outcome)
        order += path
    return Outcome.join(parts, order)


def _paths(problem: Problem, rows: list[int]) -> list[list[int]]:
    """Runs of rows with the same readings, each by falling λ, so that a solve can begin from the last."""
    paths: list[list[int]] = []
    for row in rows:
        if not (paths and _are_alike(problem.readings, paths[-1][0], row)):
            paths.append([])
        paths[-1].append(row)
    return [sorted(path, key=lambda row: -problem.lam[row]) for path in paths]


def _are_alike(readings: Array, row: int, other: int) -> bool:
    return isinstance(readings, np.ndarray) and np.array_equal(readings[row], readings[other])


def _alone(
    problem: Problem, residual: float, tol: float, start: Array | Run, report: Reporter | None
) -> tuple[Outcome, Run | None]:
    """One signal's outcome, and the run if another can begin from it."""
    if problem.penalty.counts_nonzeros and problem.is_least_squares:
        from .subset_search import fewest_nonzeros

        return fewest_nonzeros(problem, residual, tol, start, report), None
    if problem.penalty.is_concave and not (problem.lam[0] or residual):
        # Any exact fit by independent columns is a local minimum of such a cost, so the sparsest is sought.
        count = replace(problem, penalty=L0(nonnegative=problem.penalty.nonnegative), misfit=Misfit())
        outcome = _alone(count, 0.0, tol, start.x if isinstance(start, Run) else start, report)[0]
        is_folded = problem.penalty.is_folded  # then the count is its limit, but for a factor
        return outcome if is_folded else replace(outcome, objective=problem.penalty.total(outcome.x)), None
    centred, offset = recentred(problem)
    if start is not None and not isinstance(start, Run):
        start = start - offset
    run = None
    if problem.lam[0] > 0:
        outcome = Outcome.of(run := minimise(centred, tol, start, report))
    else:
        x0 = start.x if isinstance(start, Run) else start
        outcome = constrained(centred, residual, tol, x0, report, uncentred=problem.readings)
    if centred is not problem:
        outcome = replace(outcome, x=problem.clipped(outcome.x + offset))
    return outcome, run if problem.penalty.has_conjugate else None


def _in_batches(
    problem: Problem, rows: np.ndarray, tol: float, start: Array, report: Reporter | None
) -> list[Outcome]:
    """Many signals in batches that fit in the cache, with a batch to a core."""
    operator = problem.operator
    size = max(_BATCH_ENTRIES // operator.shape[1], _DENSE_BATCH if operator.is_dense else 1)

    def solve(rows: np.ndarray) -> Outcome:
        return Outcome.of(minimise(problem.select(rows), tol, _rows(start, rows), report))

    def solve_as_worker(rows: np.ndarray) -> Outcome:
        with as_worker():
            return solve(rows)

    # Other libraries' arrays have their own parallelism, and users' operators may not be safe in threads.
    if rows.size < 2 * size or is_foreign(problem.readings) or not operator.keeps_precision:
        return [solve(rows)]
    with one_blas_thread():
        return thread_map(solve_as_worker, np.array_split(rows, rows.size // size))


def _rows(start: Array, rows: np.ndarray) -> Array:
    return None if start is None else take_rows(start, rows)
