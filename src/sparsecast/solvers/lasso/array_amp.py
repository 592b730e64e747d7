"""Approximate message passing on a dense matrix that is complex, or another library's and perhaps on a GPU.

It is the iteration of `amp_kernel`, steered alike, in whole-array steps. It needs no factorisation, and gives
up at once on a matrix that is much stiffer than a Gaussian one.
"""

import numpy as np

from ...arrays import TINY, cast, column, energy, is_complex, is_single, namespace
from ..linear_stage import safe_threshold, suits_single_precision
from ..run import Run
from .amp import NAME
from .amp_kernel import MAX_ITERATIONS, PATIENCE, SAFE_OCCUPANCY, SAFETY_DECAY, steer

_DIVERGED = 30  # times the least change so far
_SINGLE_FLOOR = 2e-6  # the change, over the size of x, that float32's rounding alone makes
_FIRST_TRIGGER = 0.3  # of the tolerance: a change this small beside λ usually passes the check


def array_amp(run: Run) -> None:
    if run.is_warm and isinstance(run.x, np.ndarray):  # it starts from zero, and the next method need not
        return
    rows = run.pending
    problem = run.problem.select(rows)
    operator, penalty, (m, n) = problem.operator, problem.penalty, problem.operator.shape
    scale = operator.mean_column_energy() + TINY
    lam = problem.lam / scale  # as for columns of norm 1
    level, least_threshold = (
        lam * penalty.typical_weight,
        safe_threshold(SAFE_OCCUPANCY, m / n, is_complex(problem.readings)),
    )
    y, x = (
        cast(own, single=suits_single_precision(problem, scale))
        for own in (problem.readings, problem.zeros())
    )
    z, s = y, np.maximum(1, least_threshold * np.sqrt(energy(y) / (m * scale)) / level)
    trigger, least, least_at, checked = _FIRST_TRIGGER * run.tol, np.inf, 0, 0
    for iteration in range(1, MAX_ITERATIONS):
        noisy = x + operator.backward(z) / scale
        previous, x = x, penalty.prox(noisy, column(s * lam, x))
        fit = operator.forward(x)  # asked for now, so that the device works while the host steers
        onsager = penalty.mean_slope(noisy, x, s * lam) * n / m
        change, size = np.sqrt(energy(namespace(x).stack([x - previous, x])) / n)
        noise = np.sqrt(energy(z) / (m * scale)) / level + TINY
        eased = least_threshold * SAFETY_DECAY**iteration
        momentum, s = np.transpose([steer(*own, eased) for own in zip(s, onsager, noise, strict=True)])
        worst = float(np.max(change / level))
        if worst < 0.5 * least and iteration > 1:
            least, least_at = worst, iteration
        if not worst <= _DIVERGED * least or iteration > least_at + PATIENCE or run.is_late:
            break
        if is_single(x) and (worst < trigger or np.all(change <= _SINGLE_FLOOR * size)):
            x, y, z = cast(x), problem.readings, cast(z)
            fit = operator.forward(x)
        elif worst < trigger:
            gap = run.submit(NAME, rows, x, iteration - checked).gap.max()
            if gap <= run.tol:
                return
            trigger, checked = worst * min(0.7, 0.7 * run.tol / gap), iteration
        z = y - fit + z * column(momentum, z)
    if worst < 1 or run.is_late:  # near enough to be a start for the next method
        run.submit(NAME, rows, cast(x), iteration - checked)
