"""The methods in the order in which they are tried. Each says which problems it is meant for."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from ..arrays import Array, energy
from . import douglas_rachford, head_start, interior, lasso, proximal_gradient, vamp
from .problem import Problem
from .run import Method, OutOfTimeError, Reporter, Run, lazy, try_start


def _is_uncertified(problem: Problem) -> bool:
    return not problem.penalty.has_conjugate


def _may_start_solved(problem: Problem) -> bool:
    """Whether the start's own residual can prove it right, with no multipliers from a method."""
    return problem.penalty.has_prox or not energy(problem.readings).any()


def _suits_linearised(problem: Problem) -> bool:
    """Message passing is quicker on operators that have no grid, and so probably mix well."""
    is_mixing = problem.is_batched and problem.operator.sides is None
    return not is_mixing and douglas_rachford.suits_linearising(problem)


def _splitting(iterations: int, is_linearised: bool = False) -> Callable[[Run], None]:
    return partial(douglas_rachford.douglas_rachford, iterations=iterations, is_linearised=is_linearised)


METHODS = [
    lasso.FOLDED,
    Method(_is_uncertified, lazy("bayes_start", "descend_from_bayes")),
    *lasso.FAST_PATHS,
    Method(_may_start_solved, try_start),
    # Where a solve with A would need conjugate gradients, the methods that need none go first.
    Method(
        lambda p: proximal_gradient.supports(p) and _suits_linearised(p),
        partial(proximal_gradient.proximal_gradient, iterations=2000),
    ),
    Method(lambda p: head_start.supports(p) and _suits_linearised(p), head_start.head_start),
    Method(_suits_linearised, _splitting(10_000, is_linearised=True)),
    lasso.SHUFFLED,
    Method(lambda p: vamp.supports(p) and not lasso.has_own_start(p), vamp.vamp),
    lasso.EXACT,
    Method(lambda p: _is_uncertified(p) and p.is_least_squares, _splitting(500)),
    # Splitting always gets about as long as the interior-point method would take.
    Method(interior.is_quick, _splitting(300)),
    Method(interior.is_quick, interior.interior),
]
LAST_RESORTS = [
    Method(interior.is_affordable, _splitting(3000)),
    Method(lambda p: interior.is_affordable(p) and not interior.is_quick(p), interior.interior),
    Method(lambda p: p.penalty.has_conjugate, _splitting(30_000)),
    Method(lambda p: interior.supports(p) and not interior.is_affordable(p), interior.interior),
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
    methods = METHODS if is_brief else METHODS + LAST_RESORTS
    if isinstance(start, Run) and start.methods[-1:] == [
        interior.NAME
    ]:  # the others failed on a like problem
        methods = [
            Method(lambda p: interior.supports(p) and not interior.is_quick(p), interior.interior),
            *methods,
        ]
    with suppress(OutOfTimeError):
        if run.is_late:
            try_start(run)
        for method in methods:
            if method.supports(problem):
                method.run(run)
                if not run.pending.size:
                    break
    if run.is_late and not np.isfinite(run.objective).all():
        with suppress(OutOfTimeError):
            try_start(run)
    return run
