"""Approximate message passing (Donoho, Maleki and Montanari, 2009), for a dense real matrix.

The passes over A are bound by memory, so they read a 16-bit copy and sum in float32. Once that is exhausted,
the float64 check doubles as a new origin, and the copy has only the small correction to get right.
"""

from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...operators.core import Matrix
from ...parallel import cores, map_runs, one_blas_thread
from ...penalties.concave import Folded
from ..linear_stage import safe_threshold
from ..proximal_gradient import NAME as DESCENT
from ..proximal_gradient import proximal_gradient
from ..run import OutOfTimeError, Run
from ..workspace import Workspace
from .amp_kernel import SAFE_OCCUPANCY, Columns, Signals, iterate
from .net import net
from .quantised import quantised_columns

NAME = "message passing"
ROUNDS = 12  # each gains about four digits, so more than a few mean that it is stuck
_CONVINCING = 0.6  # non-zeros for each reading
_NEAR = 1.0  # a gap; beyond it, message passing has diverged
# Of the support in a descent. With more, the start was far off and the minimum may be poor.
_MOST_GROWTH = 1.2
_CANDIDATE = 0.7  # of λ: a zero with a smaller gradient is left out of the working set
_FIRST_GAP = 1e-3  # by then the working set needs renewing
_MANY_SIGNALS = 8  # from here on they are shared out among the cores


def amp(run: Run) -> None:
    # Idle BLAS threads spin, and would take the cores from those that share out the signals.
    with one_blas_thread() if run.pending.size >= _MANY_SIGNALS else nullcontext():
        _refine(run)


def folded_amp(run: Run) -> None:
    """For MCP and SCAD. A stationary point with a large support may be a poor one, and is left for others."""
    trial = Run(run.problem, run.tol, run.x if run.is_warm else None, run.report)

    def is_sparse() -> np.ndarray:
        return np.count_nonzero(trial.x, axis=1) < _CONVINCING * run.problem.operator.shape[0]

    try:
        amp(trial)
        # In noise, a few entries may swing for ever across the bend. A descent settles them.
        for row in np.flatnonzero(is_sparse() & (run.tol < trial.gap) & (trial.gap < _NEAR))[:, None]:
            _settle(trial, row)
    finally:
        run.adopt(trial, np.flatnonzero((is_sparse() & (trial.gap <= run.tol)) | run.is_late))


def _settle(run: Run, row: np.ndarray) -> None:
    """Proximal gradient on a working set of columns, which grows until the others stay at zero."""
    problem, x, iterations = run.problem.select(row), run.x[row], 0
    most = _MOST_GROWTH * np.count_nonzero(x)
    for _ in range(ROUNDS):
        if np.count_nonzero(x) > most:
            return
        check = run.submit(DESCENT, row, x, iterations)
        if check.gap[0] <= run.tol:
            return
        kept = np.flatnonzero((x != 0) | (np.abs(check.gradient) > _CANDIDATE * problem.lam))
        workspace = Workspace(Matrix(problem.operator.columns(kept).T), problem.workspace.deadline)
        tol = max(run.tol / 2, _FIRST_GAP * (not iterations))
        part = Run(replace(problem, workspace=workspace), tol, x[:, kept])
        with suppress(OutOfTimeError):  # the next submission ends the run
            proximal_gradient(part)
        x[:, kept], iterations = part.x, part.iterations


def _refine(run: Run) -> None:
    workspace, penalty = run.problem.workspace, run.problem.penalty
    entries, quanta, norms = workspace.once("columns", lambda: quantised_columns(workspace.operator.matrix))
    n, m = entries.shape
    if not 1e-15 < norms.max() < 1e15:
        return
    scales = np.divide(1, norms, out=np.zeros(n), where=norms > 1e-15)
    if isinstance(penalty, Folded):
        weights, ridge, knees = scales, np.zeros(n), np.outer(norms, [penalty.straight, penalty.gamma])
    else:
        own = net(run.problem)
        weights, ridge, knees = own.l1_weights(n) * scales, own.ridge * scales**2, np.empty((0, 2))
    threshold = safe_threshold(SAFE_OCCUPANCY, m / n, complex_=False)
    columns = Columns(entries, quanta * scales, weights, ridge, knees, penalty.nonnegative, threshold)
    rows, cold = run.pending, not run.is_warm
    x, steps, accuracy = run.x[rows] * norms, np.ones(rows.size), 0.5 * run.tol
    gradients = np.zeros_like(x) if cold else run.submit(NAME, rows, run.x[rows], 0).gradient * scales
    for _ in range(ROUNDS):
        problem, spent = run.problem.select(rows), np.zeros(rows.size, np.int64)
        readings, gradients = np.ascontiguousarray(problem.readings), np.ascontiguousarray(gradients)
        signals = Signals(readings, problem.lam, gradients, x, steps, spent)
        share = max(1, min(64, -(-rows.size // (4 * cores())), 2**24 // entries.size))
        map_runs(partial(_iterate_run, columns, signals, cold, accuracy), rows.size, share)
        check = run.submit(NAME, rows, x * scales, int(spent.max()))
        going = (check.gap > run.tol) & (steps > 0)
        if not going.any():
            return
        cold, accuracy = False, accuracy * (0.3 if check.gap.max() < 10 * run.tol else 1)
        rows, x, steps, gradients = rows[going], x[going], steps[going], check.gradient[going] * scales


def _iterate_run(columns: Columns, signals: Signals, cold: bool, accuracy: float, part: slice) -> None:
    iterate(columns, Signals(*(field[part] for field in signals)), cold, accuracy)
