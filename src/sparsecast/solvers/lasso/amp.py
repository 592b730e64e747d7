"""Approximate message passing (Donoho, Maleki and Montanari, 2009), for a dense real matrix.

The passes over A are bound by memory, so they read a 16-bit copy and sum in float32. Once that is exhausted,
the float64 check doubles as a new origin, and the copy has only the small correction to get right.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from ...parallel import cores, map_runs, one_blas_thread
from ...penalties.concave import Folded
from ..linear_stage import safe_threshold
from ..run import Run
from .amp_kernel import SAFE_OCCUPANCY, Columns, Signals, iterate
from .net import net
from .quantised import quantised_columns

NAME = "message passing"
ROUNDS = 12  # each gains about four digits, so more than a few mean that it is stuck
_MANY_SIGNALS = 8  # from here on they are shared out among the cores

#: Improves the signals in place, given whether they start from zero, and the accuracy to reach.
Kernel = Callable[[Columns, Signals, bool, float], None]


def amp(run: Run) -> None:
    in_rounds(run, run.pending, NAME, iterate, cold=not run.is_warm)


def in_rounds(run: Run, rows: np.ndarray, name: str, kernel: Kernel, *, cold: bool) -> None:
    """The `kernel` on the 16-bit copy, with a check in float64 after each round."""
    # Idle BLAS threads spin, and would take the cores from those that share out the signals.
    with one_blas_thread() if rows.size >= _MANY_SIGNALS else nullcontext():
        _refine(run, rows, name, kernel, cold)


def _refine(run: Run, rows: np.ndarray, name: str, kernel: Kernel, cold: bool) -> None:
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
    x, steps, accuracy = run.x[rows] * norms, np.ones(rows.size), 0.5 * run.tol
    gradients = np.zeros_like(x) if cold else run.submit(name, rows, run.x[rows], 0).gradient * scales
    for _ in range(ROUNDS):
        problem, spent = run.problem.select(rows), np.zeros(rows.size, np.int64)
        readings, gradients = np.ascontiguousarray(problem.readings), np.ascontiguousarray(gradients)
        signals = Signals(readings, problem.lam, gradients, x, steps, spent)
        share = max(1, min(64, -(-rows.size // (4 * cores())), 2**24 // entries.size))
        map_runs(partial(_on_run, kernel, columns, signals, cold, accuracy), rows.size, share)
        check = run.submit(name, rows, x * scales, int(spent.max()))
        going = (check.gap > run.tol) & (steps > 0)
        if not going.any():
            return
        cold, accuracy = False, accuracy * (0.3 if check.gap.max() < 10 * run.tol else 1)
        rows, x, steps, gradients = rows[going], x[going], steps[going], check.gradient[going] * scales


def _on_run(
    kernel: Kernel, columns: Columns, signals: Signals, cold: bool, accuracy: float, part: slice
) -> None:
    kernel(columns, Signals(*(field[part] for field in signals)), cold, accuracy)
