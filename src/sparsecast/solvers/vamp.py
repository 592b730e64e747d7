"""Vector message passing (Rangan, Schniter and Fletcher, 2019): the theory's two stages as a solver.

They are the penalty's proximal map with step s₁, and the least-squares fit with step s₂. Their fixed point is
the minimiser for any steps, and the theory says which are best. It is quick wherever the matrix mixes well,
and gives up where it does not.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Array, cast, column, energy, inner, is_complex, is_single, take_rows
from .linear_stage import fit, safe_threshold, suits_single_precision
from .problem import Problem
from .run import Run

NAME = "vector message passing"
_ITERATIONS = 3000  # it has long since stalled by then
_PATIENCE = 100  # iterations in which the change must halve
_LEEWAY = 0.03  # how far the gain may stray from the theory's, to keep the fixed point exact
_SINGLE_FLOOR = 1.5e-6  # the relative change that float32's rounding alone makes
_REPORT_PERIOD = 50  # iterations between checks that only show progress
_SAFE_OCCUPANCY = 0.55  # the share of the readings that the support may take at the start
_SAFETY_DECAY = 0.99  # that limit is eased at this rate, since the answer's own support may be larger
_FIRST_TRIGGER = 0.3  # of the tolerance: a change of r this small usually passes the check
_DIVERGED = 1e4  # times the least change so far
_EASING, _LARGEST_LAG = (
    30,
    1.3,
)  # s₂ / s₁ follows the support less with each so many iterations, within this factor
_LOW_RATE_SHORTFALL = 0.04  # at low rates the theory's gain is on the edge of stability, so less is taken
_STIFFEST_THRESHOLD = (
    2.45  # in noise deviations: beyond it the support answers a change of step no more sharply
)
_SWING = -0.8  # the cosine between two moves in a row that shows a swing


@dataclass
class _Messages:
    """The signals that are still being solved. Each array has a row or an entry for each of them."""

    problem: Problem
    rows: np.ndarray
    readings: Array  # at the working precision
    r: Array
    step: np.ndarray  # s₁
    ratio: np.ndarray  # s₂ / s₁
    multipliers: Array = None
    move: Array = None
    move_size: Array = 0.0  # 0 after a shortened step, which says nothing of swings

    def keep(self, going: np.ndarray) -> None:
        kept = np.flatnonzero(going)
        self.problem = self.problem.select(kept)
        for field in fields(self)[1:]:
            setattr(self, field.name, take_rows(getattr(self, field.name), kept))

    def denoise(self) -> Array:
        return self.problem.penalty.prox(self.r, column(self.step * self.problem.lam, self.r))

    def fit(self, anchor: Array, step: np.ndarray) -> Array:
        change, self.multipliers = fit(self.problem, self.readings, anchor, 1 / step, self.multipliers)
        return change

    def to_double(self) -> None:
        self.readings = self.problem.readings
        self.r, self.move, self.multipliers = map(cast, (self.r, self.move, self.multipliers))


def supports(problem: Problem) -> bool:
    return problem.is_least_squares and problem.penalty.has_prox


def vamp(run: Run, weight: float | None = None) -> None:
    """`weight` is that of a typical entry in the penalty, where the penalty's own figure would mislead."""
    weight = run.problem.penalty.typical_weight if weight is None else weight
    state, steering = _first_iterate(run, weight)
    resolvent, n = state.problem.workspace.resolvent, state.r.shape[1]
    trigger = _FIRST_TRIGGER * run.tol  # on the change of r, relative to the slope λ of one entry
    least, earlier, least_at, spent = np.inf, (np.inf, np.inf), 0, 0
    for iteration in range(_ITERATIONS):
        change, spent = np.sqrt(_advance(state, steering, iteration) / n), spent + 1
        worst = float(np.max(change * resolvent.scale / (state.problem.lam * steering.weight)))
        if worst < 0.5 * least:
            least, least_at = worst, iteration
        if is_single(state.r):
            # Rounding is amplified at low rates, so float32 may stop gaining before it reaches its floor.
            floor = _SINGLE_FLOOR * (30 if worst > 0.97 * earlier[0] else 1)
            if worst < trigger or np.all(change < floor * np.sqrt(energy(state.r) / n + TINY)):
                state.to_double()
        earlier, patience = (earlier[1], worst), min(least_at + _PATIENCE, _ITERATIONS - 2)
        stalled = not worst < _DIVERGED * least or iteration > patience or run.is_late
        if (
            stalled
            or (worst < trigger and not is_single(state.r))
            or (spent == _REPORT_PERIOD and run.report)
        ):
            gap = run.submit(NAME, state.rows, cast(state.denoise()), spent).gap
            if stalled or np.all(gap <= run.tol):
                return
            trigger, spent = min(trigger, worst * min(0.7, 0.7 * run.tol / gap.max())), 0
            state.keep(gap > run.tol)


class _Steering(NamedTuple):
    weight: float
    safe_threshold: float  # in noise deviations: it keeps the support below m


def _first_iterate(run: Run, weight: float) -> tuple[_Messages, _Steering]:
    rows = run.pending
    problem = run.problem.select(rows)
    resolvent, (m, n) = problem.workspace.resolvent, problem.operator.shape
    single = (
        suits_single_precision(problem) and problem.costs[0].analysis is None and resolvent.outlier is None
    )
    readings, anchor = (cast(own, single=single) for own in (problem.readings, take_rows(run.x, rows)))
    step = np.full(rows.size, 1 / resolvent.scale)
    state = _Messages(problem, rows, readings, anchor, step, np.ones(rows.size))
    gain = 1 / resolvent.freedom(1 / step)
    state.move = resolvent.unstretch(state.fit(anchor, step) * column(gain, anchor), gain)
    state.r = anchor + state.move
    threshold = safe_threshold(_SAFE_OCCUPANCY, m / n, is_complex(readings))
    steering = _Steering(weight or 1.0, threshold * (weight > 0) * np.sqrt(max(1 - m / n, 0.1)))
    noise = np.sqrt(energy(state.move) / n)
    state.step = np.maximum(step, steering.safe_threshold * noise / (problem.lam * steering.weight))
    return state, steering


def _advance(state: _Messages, steering: _Steering, iteration: int) -> np.ndarray:
    """One pass through both stages. Gives the squared size of the move that they asked for."""
    resolvent, n = state.problem.workspace.resolvent, state.r.shape[1]
    x = state.denoise()
    slope = state.problem.penalty.mean_slope(state.r, x, state.step * state.problem.lam)
    slope = np.clip(slope, 0.5 / n, 1 - 1e-6)
    ratio = slope / (1 - slope)
    # Following every swing of the support would feed the swings.
    eased = state.ratio + (ratio - state.ratio) / (1 + iteration / _EASING)
    ratio = state.ratio = np.clip(eased, ratio / _LARGEST_LAG, ratio * _LARGEST_LAG)
    shrinkage = x - state.r
    anchor, fit_step = x + shrinkage * column(ratio, x), state.step * ratio
    correction = state.fit(anchor, fit_step)

    measured = np.clip(resolvent.freedom(1 / fit_step), 1e-12, 1 - 1e-12)
    trust, level = 1 - _LOW_RATE_SHORTFALL * (1 - measured) ** 3, state.problem.lam * steering.weight
    noise = np.sqrt(energy(correction) / n) / measured + TINY
    # The theory's own recursion oscillates at low rates, so the step moves only part of the way.
    filled = np.minimum(slope / resolvent.rate, 1)
    damping = 1 + (np.minimum(state.step * level, _STIFFEST_THRESHOLD * noise) / noise) ** 2 * filled
    step = state.step * (ratio * (trust - measured) / measured) ** (1 / damping)
    step = np.maximum(step, steering.safe_threshold * _SAFETY_DECAY**iteration * noise / level)
    gain = np.clip(1 + step / fit_step, (trust - _LEEWAY) / measured, (trust + _LEEWAY) / measured)
    move = resolvent.unstretch(anchor + correction * column(gain, x) - state.r, gain)

    # At low rates the signs of x are a stiff direction, along which r swings to and fro. Moves along it are
    # shortened and, should the swing dominate even so, one shortened step removes it.
    restraint = 0.5 * (1 - measured) ** 4
    if iteration >= 20 and restraint.max() > 0.1:
        move -= shrinkage * column(restraint * inner(shrinkage, move) / (energy(shrinkage) + TINY), x)
    size, overlap = energy(move), inner(move, state.move)
    swings = (overlap < _SWING * np.sqrt(size * state.move_size)) & (state.move_size > 0)
    share = 1 / (1 - swings * overlap / (state.move_size + TINY))
    state.r = state.r + (move * column(share, x) if swings.any() else move)
    state.step = state.step + share * (step - state.step)
    state.move, state.move_size = move, np.where(swings, 0, size)
    return size
