"""The methods in the order in which they are tried. Each says which problems it is meant for."""

from contextlib import suppress
from functools import partial

import numpy as np

from ..arrays import Array, energy
from . import douglas_rachford, head_start, interior, lasso, proximal_gradient, vamp
from .problem import Problem
from .run import Method, OutOfTimeError, Reporter, Run, lazy, try_start

_ROUGH = 1e-3


def _is_uncertified(problem: Problem) -> bool:
    return not problem.penalty.has_conjugate


def _may_start_solved(problem: Problem) -> bool:
    """Whether the start's own residual can prove it right, with no multipliers from a method."""
    return (problem.penalty.has_prox and problem.misfit.loss.is_smooth) or not energy(problem.readings).any()


def _splitting(iterations: int, certified: bool = True) -> Method:
    return Method(
        lambda problem: problem.penalty.has_conjugate == certified and douglas_rachford.supports(problem),
        partial(douglas_rachford.douglas_rachford, iterations=iterations),
    )


def _suits_linearised(problem: Problem) -> bool:
    """Message passing is quicker on operators that have no grid, and so probably mix well."""
    return not (problem.is_batched and problem.operator.sides is None) and douglas_rachford.suits_linearising(
        problem
    )


def _suits_gradient(problem: Problem) -> bool:
    return proximal_gradient.supports(problem) and _suits_linearised(problem)


METHODS = [
    Method(
        lambda problem: _is_uncertified(problem) and problem.is_batched,
        lazy("bayes_start", "descend_from_bayes"),
    ),
    *lasso.FAST_PATHS,
    Method(_may_start_solved, try_start),
    Method(_suits_gradient, partial(proximal_gradient.proximal_gradient, iterations=2000)),
    Method(
        lambda problem: head_start.supports(problem) and _suits_linearised(problem), head_start.head_start
    ),
    Method(
        _suits_linearised, partial(douglas_rachford.douglas_rachford, iterations=3000, is_linearised=True)
    ),
    lasso.SHUFFLED,
    Method(lambda problem: vamp.supports(problem) and not lasso.has_own_start(problem), vamp.vamp),
    lasso.EXACT,
    _splitting(500, certified=False),
    Method(lambda problem: interior.is_quick(problem) and problem.penalty.has_conjugate, _splitting(300).run),
    Method(interior.is_quick, interior.interior),
]
LAST_RESORTS = [
    _splitting(3000),
    Method(lambda problem: interior.supports(problem) and not interior.is_quick(problem), interior.interior),
    _splitting(30_000),
    Method(proximal_gradient.supports, proximal_gradient.proximal_gradient),
]


def minimise(
    problem: Problem,
    tol: float,
    start: Array | Run = None,
    report: Reporter | None = None,
    is_brief: bool = False,
) -> Run:
    """Try methods until every signal is within `tol`, or none is left, or time is up.

    `start` is an estimate, or the run of a like problem, whose dual point is then taken over too.
    `is_brief` leaves out the last resorts.
    """
    run = Run(problem, tol, start.x if isinstance(start, Run) else start, report)
    if isinstance(start, Run) and not problem.is_batched:
        run.dual, run.multipliers = start.dual * (problem.lam / start.problem.lam)[:, None], start.multipliers
    with suppress(OutOfTimeError):
        if run.is_late:
            try_start(run)
        for method in METHODS if is_brief else METHODS + LAST_RESORTS:
            if method.supports(problem):
                method.run(run)
                if not run.pending.size:
                    break
    if run.is_late and not np.isfinite(run.objective).all():
        with suppress(OutOfTimeError):
            try_start(run)
    return run


def sketch(problem: Problem, iterations: int, start: Array = None) -> Array:
    """A rough answer for a fixed effort, with no promise."""
    rows = [np.arange(problem.lam.size)] if problem.is_batched else np.arange(problem.lam.size)[:, None]
    runs = [Run(problem.select(row), _ROUGH, None if start is None else start[row]) for row in rows]
    for run in runs:
        douglas_rachford.douglas_rachford(run, iterations)
    return np.vstack([run.x for run in runs])
