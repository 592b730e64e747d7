"""Accelerated proximal gradient that never goes uphill, so it also suits penalties that are not convex."""

import numpy as np

from ..arrays import column, energy
from .run import Run

_ITERATIONS = 50_000


def proximal_gradient(run: Run) -> None:
    step = 1 / run.problem.workspace.largest_eigenvalue
    for row in run.pending[:, None]:
        problem = run.problem.select(row)
        operator, penalty = problem.operator, problem.penalty
        x = previous = run.x[int(row[0]) : int(row[0]) + 1, :]
        residual = previous_residual = problem.readings - operator.forward(x)
        objective, streak = np.inf, 0
        for iteration in range(1, _ITERATIONS + 1):
            momentum = streak / (streak + 3)
            pull = operator.backward(residual + momentum * (residual - previous_residual))
            trial = penalty.prox(x + momentum * (x - previous) + step * pull, column(step * problem.lam, x))
            trial_residual = problem.readings - operator.forward(trial)
            value = (energy(trial_residual) / 2 + problem.lam * penalty.total(trial))[0]
            if value <= objective + 1e-14 * abs(value) or not streak:
                previous, previous_residual, x, residual = x, residual, trial, trial_residual
                objective, streak = value, streak + 1
            else:
                streak = 0
            if iteration % 20 == 0 and not run.submit("proximal gradient", row, x, 20).gap[0] > run.tol:
                break
