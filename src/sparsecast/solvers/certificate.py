"""The Fenchel duality gap, which has the last word on every method.

For any u and multipliers pₖ with Aᴴu / λ = Σ Kₖᴴ pₖ, the least objective is at least
−F*(−u) − λ Σ gₖ*(pₖ). A method may propose them. They are then mended until the equation holds to rounding,
and shrunk together until every conjugate is finite, so the bound never rests on a method's word (Fercoq,
Gramfort and Salmon, 2015, do so for the LASSO).
"""

from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Array, cast, column, energy, like, to_numpy
from ..penalties.box import Box
from ..penalties.terms import Term
from .free_directions import balance
from .problem import Problem

_REPAIRS = 6  # passes, each of which costs about one iteration of a method
_REPAIR_RELAXATION = 1.5  # between 1, a plain step, and 2, at which they would not settle
_STALLED = 0.9  # an excess that keeps this share from pass to pass
_WORTH_REPAIRING = 3e-3  # an excess above this is far from any tolerance, and not worth more passes
_PROBING_STEP = 1e-5  # of the largest entry: small enough to stay local, and far above rounding
_SUSPECT_GAP = 0.5  # from here on, the objective may be nothing but rounding
_SIGN = Term(Box(np.array(0.0), np.array(np.inf)))


class Check(NamedTuple):
    """The verdict on an iterate, with one entry or row for each signal."""

    objective: np.ndarray
    gap: np.ndarray
    infeasibility: np.ndarray
    gradient: Array  # Aᴴ u for the proposed u, by default Aᴴ (y − A x)
    dual: Array  # a feasible dual point u
    conjugate: np.ndarray  # Σ gₖ*(pₖ) there


def check(
    problem: Problem, x: Array, dual: Array = None, multipliers: list[np.ndarray] | None = None
) -> Check:
    """Judge `x` in float64. The dual point is the loss's descent there, unless a method proposes one."""
    misfit, readings, lam = problem.misfit, problem.readings, problem.lam
    fit = problem.operator.forward(x)
    objective = misfit.total(fit, readings) + lam * problem.penalty.total(x)
    infeasibility = violation(problem, x)
    if not problem.is_least_squares:
        infeasibility = np.maximum(infeasibility, misfit.violation(fit, readings))
    dual = misfit.descent(fit, readings) if dual is None else dual
    gradient = problem.operator.backward(dual)
    if not problem.penalty.has_conjugate:
        return Check(objective, _stationarity(problem, x, gradient), infeasibility, gradient, dual, 0 * lam)
    dual, points, scale = _mended(problem, x, dual, gradient, multipliers)
    scale = misfit.feasible_scale(dual, readings, scale)

    def bound_at(scale: np.ndarray) -> tuple[np.ndarray, Array]:
        conjugate = sum(term.weight * term.cost.dual_total(p, scale) for term, p in points)
        return misfit.dual_total(dual, readings, scale) - lam * conjugate, conjugate

    bound, conjugate = bound_at(scale)
    if not bound.min() >= 0:  # the dual point 0 may do better
        scale = np.where(bound > bound_at(0 * lam)[0], scale, 0)
        bound, conjugate = bound_at(scale)
    # An objective below the bound shows that a small violation was worth something.
    difference = objective - bound
    gap = np.maximum(difference, -difference * (infeasibility > 0)) / (np.abs(objective) + TINY)
    if not gap.max() < _SUSPECT_GAP:
        gap = np.where(np.abs(objective) + np.abs(bound) <= misfit.rounding(readings), 0, gap)
    return Check(objective, gap, infeasibility, gradient, dual * column(scale, dual), conjugate)


def violation(problem: Problem, x: Array) -> np.ndarray:
    """The signal's distance from its bounds, over its norm."""
    if problem.bounds is None:
        return np.zeros(problem.lam.size)
    signal = problem.bounds.of(x)
    excess = energy(problem.bounds.removed(signal, 1.0))
    return np.sqrt(excess / (np.maximum(energy(signal), excess) + TINY))


def _mended(
    problem: Problem, x: Array, dual: Array, gradient: Array, proposed: list[np.ndarray] | None
) -> tuple[Array, list[tuple[Term, Array]], np.ndarray]:
    """u, each term with its multiplier over its weight, and the scale that makes the multipliers feasible.

    The others keep their multipliers, and one term, the lead, takes up what is left of the equation.
    """
    terms, lam = problem.terms, problem.lam
    target, scale = gradient / column(lam, gradient), np.ones(lam.size)
    place = _lead(problem.costs)
    lead, others = terms[place], terms[:place] + terms[place + 1 :]
    multipliers = _starting_multipliers(problem, x, target, proposed) if others else []
    multipliers = multipliers[:place] + multipliers[place + 1 :]
    if lead.free is not None:
        dual, scale = _balanced(problem, lead, x, dual, target, others, multipliers)
        target = problem.operator.backward(dual) / column(lam, gradient)
    for term, multiplier in zip(others, multipliers, strict=True):
        target = target - term.adjoint(multiplier)
    own = _fitted(lead, target, None if proposed is None else cast(proposed[place]))
    pairs = zip([lead, *others], [own, *multipliers], strict=True)
    points = [(term, p if term.weight == 1 else p / term.weight) for term, p in pairs]
    for term, p in points:
        scale = np.minimum(scale, term.cost.dual_scale(p))
    return dual, points, scale


def _lead(costs: list[Term]) -> int:
    """The term with the most room: one that charges for every entry, and then the heaviest."""

    def room(term: Term) -> tuple[bool, float]:
        charged = term.cost.charged()
        return charged is None or bool(charged.all()), term.weight

    return 0 if len(costs) == 1 else max(range(len(costs)), key=lambda place: room(costs[place]))


def _starting_multipliers(
    problem: Problem, x: np.ndarray, target: np.ndarray, proposed: list[np.ndarray] | None
) -> list[np.ndarray]:
    """Fresh arrays, which are zero wherever they must be."""
    if proposed is None:
        proposed = [np.zeros_like(term.of(x)) for term in problem.terms]
        if problem.penalty.has_prox:  # a short proximal step shows how hard each bound is pushed
            sizes = [np.abs(own).max(axis=1, keepdims=True) + 1e-150 for own in (x, target)]
            step = _PROBING_STEP * sizes[0] / np.minimum(sizes[1], 1e3)
            proposed[-1] = (
                problem.terms[-1].removed(problem.costs[0].prox(x + step * target, step), step) / step
            )
    return [term.cost.allowed(cast(p)) for term, p in zip(problem.terms, proposed, strict=True)]


def _balanced(
    problem: Problem, lead: Term, x: Array, dual: Array, target: Array, others: list[Term],
    multipliers: list[np.ndarray],
) -> tuple[Array, np.ndarray]:  # fmt: skip
    """u with nothing left along the lead's free directions, and for each signal 1 if that worked, or 0."""
    box, lam = problem.bounds, problem.lam[:, None]
    if lead.cost.nonnegative:  # a free entry that rests at zero may be pushed, but not pulled
        forces = np.minimum(to_numpy(target), 0) * (to_numpy(x) == 0)
        box, others, multipliers = _SIGN, [_SIGN], [forces]
    rows = to_numpy(dual) / lam
    worked = [
        balance(problem, lead, row, others, [p[k] for p in multipliers], box) for k, row in enumerate(rows)
    ]
    return like(rows * lam, dual), np.array(worked, float)


def _fitted(term: Term, target: Array, proposed: np.ndarray | None) -> Array:
    """A multiplier p with Kᴴ p = target. Where there are many, one that the conjugate nearly allows."""
    if term.analysis is None or term.analysis.shape[0] == term.analysis.shape[1]:
        return term.lift(target)
    moving = best = term.lift(target) if proposed is None else proposed
    least = np.inf
    for _ in range(_REPAIRS):
        # Douglas-Rachford steps between the multipliers that meet the target and those that are short enough.
        short = term.removed(moving, 1.0)
        fitted = short - moving
        fitted += short
        fitted += term.lift(target - term.adjoint(fitted))
        excess = 1 / term.cost.dual_scale(fitted if term.weight == 1 else fitted / term.weight).min() - 1
        best, previous, least = fitted if not excess >= least else best, least, min(least, excess)
        if not 0 < excess < min(_STALLED * previous, _WORTH_REPAIRING):
            break
        moving = moving + _REPAIR_RELAXATION * (fitted - short)
    return best


def _stationarity(problem: Problem, x: Array, gradient: Array) -> np.ndarray:
    """With no dual to compare with: how far one proximal gradient step moves x, relative to the gradient."""
    if problem.penalty.is_folded:  # its slope is finite, so any short step has the same fixed points
        step = np.minimum(_PROBING_STEP * (np.abs(x).max(axis=1) / problem.lam + (energy(x) == 0)), 0.5)
    else:
        step = np.full(problem.lam.size, 1 / problem.workspace.largest_eigenvalue)
    moved = problem.penalty.prox(x + column(step, x) * gradient, column(step * problem.lam, x)) - x
    return np.sqrt(energy(moved) / (step**2 * energy(gradient) + 1e-12 * energy(x) + TINY))
