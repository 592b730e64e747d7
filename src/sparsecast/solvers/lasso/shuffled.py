"""Vector message passing on a randomised transform, whose flips and shuffle an elastic net cannot see."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...arrays import take_rows
from ..run import OutOfTimeError, Run
from ..vamp import NAME, vamp
from ..workspace import Workspace
from .net import net

_PROHIBITIVE = 1e6  # times a typical weight


def unshuffled_vamp(run: Run) -> None:
    """A transform longer than the signal keeps its orthogonal rows if the spare entries are priced out."""
    problem, rows = run.problem.select(run.pending), run.pending
    operator, penalty = problem.operator, net(problem)
    n, shuffle, weight = operator.shape[1], operator.right, penalty.typical_weight
    if penalty.weights is not None or operator.length > n:
        spare = shuffle.forward(np.ones(n)) == 0
        weights = np.abs(shuffle.forward(penalty.l1_weights(n))) + _PROHIBITIVE * weight * spare
        penalty = penalty.with_weights(weights / penalty.l1_ratio)
    plain = replace(problem, workspace=Workspace(operator.left, problem.workspace.deadline), penalty=penalty)
    inner = Run(plain, run.tol, shuffle.forward(take_rows(run.x, rows)), run.report)
    with suppress(OutOfTimeError):
        vamp(inner, weight)
    run.submit(NAME, rows, shuffle.backward(inner.x), inner.iterations)
