"""Vector message passing (VAMP) and its safe twin, Douglas-Rachford splitting, on any array library.

Both alternate the two stages of the theory: the penalty's proximal map with step s₁, and the least-squares
fit with step s₂. For any steps the fixed point is the minimiser. VAMP takes the steps that the theory
finds best. Douglas-Rachford takes equal steps and averages, which converges for every convex penalty.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..arrays import (
    TINY,
    Array,
    cast,
    column,
    energy,
    inner,
    is_complex,
    is_single,
    namespace,
    take_rows,
    to_numpy,
)
from ..penalties import ElasticNet
from .problem import Problem
from .run import Run

_VAMP_ITERATIONS = 3000
_PATIENCE = 100
_LEEWAY = 0.03  # how far the gain may stray from the theory's, to keep the fixed point exact
_SINGLE_FLOOR = 1.5e-6
_RELAXATION = 0.85


@dataclass
class _Iterate:
    """The state of the signals that are still being solved."""

    rows: np.ndarray
    problem: Problem
    readings: Array  # at the working precision
    r: Array
    step: np.ndarray
    ratio: np.ndarray  # s₂ / s₁
    multipliers: Array = None
    move: Array = None
    move_size: Array = 0.0  # 0 after a shortened step, which says nothing of swings

    def keep(self, going: np.ndarray) -> None:
        kept = np.flatnonzero(going)
        self.rows, self.problem, self.step = self.rows[kept], self.problem.select(kept), self.step[kept]
        self.ratio = self.ratio[kept]
        if self.move is not None:
            self.move, self.move_size = take_rows(self.move, kept), self.move_size[kept]
        self.readings, self.r, self.multipliers = (
            take_rows(v, kept) for v in (self.readings, self.r, self.multipliers)
        )

    def to_double(self) -> None:
        self.readings = self.problem.readings
        self.r, self.move, self.multipliers = map(cast, (self.r, self.move, self.multipliers))

    def denoise(self) -> Array:
        return self.problem.penalty.prox(self.r, column(self.step * self.problem.lam, self.r))

    def fit(self, anchor: Array, step: np.ndarray) -> Array:
        """The change to `anchor` that minimises ½‖y − A x‖² + ‖x − anchor‖² / 2·step."""
        operator, resolvent = self.problem.operator, self.problem.workspace.resolvent
        self.multipliers = resolvent.solve(
            self.readings - operator.forward(anchor), 1 / step, self.multipliers, 0.03
        )
        return operator.backward(self.multipliers)


def vamp(run: Run) -> None:
    state, steering = _first_iterate(run)
    resolvent, n = state.problem.workspace.resolvent, state.r.shape[1]
    trigger = 0.3 * run.tol  # on the change of r, relative to the pull λ of one entry
    least, earlier, least_at, spent = np.inf, (np.inf, np.inf), 0, 0
    for iteration in range(_VAMP_ITERATIONS):
        change, spent = np.sqrt(_advance(state, steering, iteration) / n), spent + 1
        worst = float(np.max(change * resolvent.scale / (state.problem.lam * steering.weight)))
        if worst < 0.5 * least:
            least, least_at = worst, iteration
        if is_single(state.r):
            # Rounding is amplified at low rates, so float32 may stop gaining before it reaches its floor.
            floor = _SINGLE_FLOOR * (30 if worst > 0.97 * earlier[0] else 1)
            if worst < trigger or np.all(change < floor * np.sqrt(energy(state.r) / n + TINY)):
                state.to_double()
        earlier, patience = (earlier[1], worst), min(least_at + _PATIENCE, _VAMP_ITERATIONS - 2)
        stalled = not worst < 1e4 * least or iteration > patience
        if stalled or (worst < trigger and not is_single(state.r)) or (spent == 50 and run.report):
            gap = run.submit("vector message passing", state.rows, cast(state.denoise()), spent).gap
            if stalled or np.all(gap <= run.tol):
                return
            trigger, spent = min(trigger, worst * min(0.7, 0.7 * run.tol / gap.max())), 0
            state.keep(gap > run.tol)


class _Steering(NamedTuple):
    weight: float  # of a typical entry in the penalty
    safe_threshold: float  # in noise deviations: it keeps the support below m


def _first_iterate(run: Run) -> tuple[_Iterate, _Steering]:
    rows = run.pending
    problem = run.problem.select(rows)
    resolvent, penalty, (m, n) = problem.workspace.resolvent, problem.penalty, problem.operator.shape
    sizes, is_net = energy(problem.readings) / m, isinstance(penalty, ElasticNet)
    in_range = 1e-8 < resolvent.scale < 1e8 and np.all((sizes < 1e12) & ((sizes > 1e-12) | (sizes == 0)))
    single = bool(in_range and is_net and resolvent.outlier is None and problem.operator.keeps_precision)
    readings, anchor = (cast(own, single=single) for own in (problem.readings, take_rows(run.x, rows)))
    step = np.full(rows.size, 1 / resolvent.scale)
    state = _Iterate(rows, problem, readings, anchor, step, np.ones(rows.size))
    gain = 1 / resolvent.freedom(1 / step)
    state.move = resolvent.unstretch(state.fit(anchor, step) * column(gain, anchor), gain)
    state.r = anchor + state.move
    weight, occupancy = float(np.mean(penalty.l1_weights(n))) if is_net else 1.0, 0.55 * min(m / n, 1)
    threshold = np.sqrt(-np.log(occupancy)) if is_complex(readings) else -ndtri(occupancy / 2)
    steering = _Steering(weight or 1.0, threshold * (weight > 0) * np.sqrt(max(1 - m / n, 0.1)))
    noise = np.sqrt(energy(state.move) / n)
    state.step = np.maximum(step, steering.safe_threshold * noise / (problem.lam * steering.weight))
    return state, steering


def _advance(state: _Iterate, steering: _Steering, iteration: int) -> np.ndarray:
    """One pass through both stages. Gives the squared size of the move that they asked for."""
    resolvent, n = state.problem.workspace.resolvent, state.r.shape[1]
    x = state.denoise()
    slope = np.clip(_mean_slope(state, x), 0.5 / n, 1 - 1e-6)
    ratio = slope / (1 - slope)
    # Following every swing of the support would feed the swings.
    eased = state.ratio + (ratio - state.ratio) / (1 + iteration / 30)
    ratio = state.ratio = np.clip(eased, ratio / 1.3, ratio * 1.3)
    shrinkage = x - state.r
    anchor, fit_step = x + shrinkage * column(ratio, x), state.step * ratio
    correction = state.fit(anchor, fit_step)

    freedom = np.clip(resolvent.freedom(1 / fit_step), 1e-12, 1 - 1e-12)
    trust, level = 1 - 0.04 * (1 - freedom) ** 3, state.problem.lam * steering.weight
    noise = np.sqrt(energy(correction) / n) / freedom + TINY
    # The theory's own recursion oscillates at low rates, so the step moves only part of the way.
    filled = np.minimum(slope / resolvent.rate, 1)
    damping = 1 + (np.minimum(state.step * level, 2.45 * noise) / noise) ** 2 * filled
    step = state.step * (ratio * (trust - freedom) / freedom) ** (1 / damping)
    step = np.maximum(step, steering.safe_threshold * 0.99**iteration * noise / level)
    gain = np.clip(1 + step / fit_step, (trust - _LEEWAY) / freedom, (trust + _LEEWAY) / freedom)
    move = resolvent.unstretch(anchor + correction * column(gain, x) - state.r, gain)

    # At low rates the signs of x are a stiff direction, along which r swings to and fro. Moves along it are
    # shortened and, should the swing dominate even so, one shortened step removes it.
    restraint = 0.5 * (1 - freedom) ** 4
    if iteration >= 20 and restraint.max() > 0.1:
        move -= shrinkage * column(restraint * inner(shrinkage, move) / (energy(shrinkage) + TINY), x)
    size, overlap = energy(move), inner(move, state.move)
    swings = (overlap < -0.8 * np.sqrt(size * state.move_size)) & (state.move_size > 0)
    share = 1 / (1 - swings * overlap / (state.move_size + TINY))
    state.r = state.r + (move * column(share, x) if swings.any() else move)
    state.step = state.step + share * (step - state.step)
    state.move, state.move_size = move, np.where(swings, 0, size)
    return size


def _mean_slope(state: _Iterate, x: Array) -> np.ndarray:
    xp, penalty, n = namespace(x), state.problem.penalty, x.shape[-1]
    step = state.step * state.problem.lam
    if not state.problem.separable:  # total variation: each flat piece moves as one
        return (np.count_nonzero(np.diff(x), axis=1) + 1) / n
    if isinstance(penalty, ElasticNet) and not is_complex(x):
        if isinstance(x, np.ndarray):
            support = np.array([np.count_nonzero(row) for row in x != 0])
        else:
            support = to_numpy(xp.sum(xp.abs(xp.sign(x)), axis=-1))
        return support / (n * (1 + step * penalty.ridge))
    # A nudge along r and, if complex, across it.
    nudge = 1e-3 * (1 + 1j if is_complex(x) else 1)
    response = (penalty.prox(state.r * (1 + nudge), column(step, x)) - x) / xp.where(
        state.r == 0, xp.ones_like(x), state.r * nudge
    )
    return inner(xp.ones_like(x), response) / n


def douglas_rachford(run: Run, iterations: int = 20_000) -> None:
    name, rows = "Douglas-Rachford splitting", run.pending
    problem = run.problem.select(rows)
    resolvent = problem.workspace.resolvent
    shortest = 1 / (resolvent.scale + TINY)
    state = _Iterate(
        rows,
        problem,
        problem.readings,
        take_rows(run.x, rows),
        np.full(rows.size, shortest),
        np.ones(rows.size),
    )
    spent = 0
    for iteration in range(1, iterations + 1):
        x = state.denoise()
        if iteration & (iteration - 1) == 0 and iteration >= 4:
            # Ever more rarely, balance the sizes of x and its subgradient, which leaves both as they are.
            pull = energy(state.r - x) / state.step**2
            balanced = 0.3 * np.sqrt(energy(x) / (pull + TINY))
            step = np.clip(balanced, np.maximum(state.step / 30, 1e-3 * shortest), 30 * state.step)
            state.r, state.step = x + (state.r - x) * column(step / state.step, x), step
        anchor = 2 * x - state.r
        state.r = state.r + 2 * _RELAXATION * (anchor + state.fit(anchor, state.step) - x)
        spent += 1
        if spent >= min(10 + iteration // 10, 100) or iteration == iterations:
            gap, spent = run.submit(name, state.rows, x, spent).gap, 0
            if np.any(gap > run.tol) and problem.penalty.has_conjugate and iteration > 200:
                run.submit(name, state.rows, x, 0, state.multipliers / column(state.step, x))
            going = run.gap[state.rows] > run.tol
            if not going.any() or not np.isfinite(energy(state.r)).all():
                return
            state.keep(going)
