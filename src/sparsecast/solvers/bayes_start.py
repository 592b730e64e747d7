"""A start for non-convex penalties, whose answer is the local minimum next to where they begin.

Bayesian message passing finds a sparse signal from fewer readings than any descent from zero does
(Krzakala, Mézard, Sausset, Sun and Zdeborová, 2012).
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Array, column, like, to_numpy
from ..message_passing import MessagePassing, SpectralStage
from ..operators.mixing import mixing_fault
from ..penalties import L1
from ..signals.learned import LearnedPrior
from .lasso import FOLDED_DESCENT
from .problem import Problem
from .proximal_gradient import proximal_gradient
from .run import Run

NAME = "Bayesian message passing"
_ITERATIONS = 300  # next to the threshold it takes over a hundred
_ROUGH = 1e-3  # a gap
_SETTLED = 0.05  # a move, over the estimate's own error, that no longer changes which minimum is nearest


def posterior_mean(problem: Problem) -> np.ndarray | None:
    """Each signal's estimate under a prior learned from its readings, or None if the matrix does not mix."""
    resolvent = problem.workspace.resolvent
    if mixing_fault(resolvent):
        return None
    rows = to_numpy(problem.readings)[:, None]
    engines = (MessagePassing(SpectralStage(resolvent, row), LearnedPrior(resolvent.rate)) for row in rows)
    return np.vstack([engine.run(_ITERATIONS, _SETTLED).x for engine in engines])


def thresholded(problem: Problem, mean: Array) -> Array:
    """`mean` without the entries that are not worth their cost.

    An entry is worth less than its column's energy suggests, since the other non-zeros can partly stand in.
    """
    step = problem.lam / (problem.workspace.resolvent.scale + TINY)
    kept = np.count_nonzero(to_numpy(problem.penalty.prox(mean, column(step, mean))), axis=1)
    left = np.maximum(1 - kept / problem.operator.shape[0], 0.5)
    return problem.penalty.prox(mean, column(step / left, mean))


def descend_from_bayes(run: Run) -> None:
    """The local minimum next to the posterior mean, or zero where that costs less.

    Where the matrix does not mix or the noise is not Gaussian, a built-in cost starts from the LASSO instead.
    """
    rows = run.pending
    problem = run.problem.select(rows)
    if run.is_warm or not _bends_down(problem):
        return
    if problem.is_least_squares and (mean := posterior_mean(problem)) is not None:
        name, start = NAME, thresholded(problem, like(mean, problem.readings))
    elif problem.penalty.is_concave:
        name, start = "the LASSO", _convex_start(problem)
    else:
        return
    descent = Run(problem, run.tol, start, run.report)
    if FOLDED_DESCENT.supports(problem):
        FOLDED_DESCENT.run(descent)
    proximal_gradient(descent)
    at_zero = problem.misfit.total(0 * problem.readings, problem.readings)
    at_zero += problem.lam * problem.penalty.total(problem.zeros())
    x = descent.x * column((descent.objective < at_zero).astype(float), start)
    run.submit(", then ".join([name, *descent.methods]), rows, x, descent.iterations)


def _convex_start(problem: Problem) -> Array:
    """The LASSO whose threshold for a typical column is the same."""
    from .dispatch import minimise

    strength = problem.operator.mean_column_energy() + TINY
    thresholds: Array = problem.penalty.kinks(problem.lam[:, None] / strength)
    lasso = replace(
        problem, penalty=L1(nonnegative=problem.penalty.nonnegative), lam=thresholds[:, 0, 0] * strength
    )
    return minimise(lasso, _ROUGH, is_brief=True).x


def _bends_down(problem: Problem) -> bool:
    """Whether the cost's slope falls anywhere. A user's convex penalty need not say that it is one."""
    if problem.penalty.convex or problem.penalty.has_conjugate:
        return False
    if problem.penalty.is_concave:
        return True
    sizes = np.geomspace(1e-12, 1e12, 200)
    costs: Array = problem.penalty.with_weights(None).value(like(sizes[None], problem.readings))
    with np.errstate(invalid="ignore"):
        slopes = np.diff(to_numpy(costs)[0].real) / np.diff(sizes)
        return bool(np.any(slopes[1:] < 0.999 * slopes[:-1]))
