"""A few accelerated gradient steps, as a start for linearised splitting.

Momentum fits the readings in fewer products than splitting does. But the terms' proximal map is only roughly
met, by a step or a few of ascent on each multiplier (Beck and Teboulle, 2009), so the gap soon stops falling.
"""

from ..arrays import Array, cast, keep_freed_memory
from .linear_stage import suits_single_precision
from .problem import Problem
from .run import Run

NAME = "proximal gradient"
_STEPS = 12
_STRETCH = 1.25  # the step, over 1 / ‖A‖²; full momentum is stable below 4/3
_MOMENTUM_DELAY = 1.5  # in steps; the classical 3 is slower to begin
#: λ begins this many times too large, which clears the aliasing sooner, and the excess decays at this rate.
_FIRST_EXCESS, _DECAY = 2.0, 0.75
_ASCENT_BUDGET = 6  # times the signal's size: what a step's ascents may touch and still cost less than A


def supports(problem: Problem) -> bool:
    return problem.is_least_squares and not problem.penalty.has_prox


def head_start(run: Run) -> None:
    if run.is_warm:
        return
    problem, norm = run.problem, run.problem.workspace.largest_eigenvalue
    operator, terms, step = problem.operator, problem.terms, _STRETCH / norm
    matched = operator.backward(cast(problem.readings, single=suits_single_precision(problem, norm)))
    x = previous = matched / norm
    entries = sum(x.size if term.analysis is None else term.analysis.shape[0] for term in terms)
    keep_freed_memory(entries)
    sweeps = max(1, _ASCENT_BUDGET * x.size // entries)
    multipliers: list[Array] = [0.0] * len(terms)
    forces = list(multipliers)  # Kᴴ of each
    for count in range(_STEPS):
        ahead = x + count / (count + _MOMENTUM_DELAY) * (x - previous)
        size = step * float(problem.lam[0]) * (1 + _FIRST_EXCESS * _DECAY**count)
        previous, x = x, ahead + step * (matched - operator.normal(ahead)) - size * sum(forces)
        for k, term in list(enumerate(terms)) * sweeps:
            reach = size * term.squared_norm
            ascended = term.of(x / reach)
            ascended += multipliers[k]
            multipliers[k] = term.dual_prox(ascended, reach)
            force = term.adjoint(multipliers[k])
            x, forces[k] = x - size * (force - forces[k]), force
        if run.is_late:
            break
    run.submit(NAME, run.pending, problem.clipped(cast(x)), count + 1, multipliers=multipliers)
