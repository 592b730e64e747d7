"""Vector message passing (VAMP): the two stages with the steps that the theory finds best.

It is quick wherever the matrix mixes well, and gives up where it does not.
"""

from dataclasses import dataclass, replace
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
from ..operators.transforms import Subsampled
from ..penalties import ElasticNet
from .problem import Workspace
from .run import Run
from .splitting import Iterate

NAME = "vector message passing"
_ITERATIONS = 3000
_PATIENCE = 100
_LEEWAY = 0.03  # how far the gain may stray from the theory's, to keep the fixed point exact
_SINGLE_FLOOR = 1.5e-6
_PROHIBITIVE = 1e6


@dataclass
class _Messages(Iterate):
    ratio: Array = None  # s₂ / s₁
    move: Array = None
    move_size: Array = 0.0  # 0 after a shortened step, which says nothing of swings

    def to_double(self) -> None:
        self.readings = self.problem.readings
        self.r, self.move, self.multipliers = map(cast, (self.r, self.move, self.multipliers))


def vamp(run: Run) -> None:
    problem, rows = run.problem.select(run.pending), run.pending
    operator, penalty = problem.operator, problem.penalty
    n, is_net = operator.shape[1], isinstance(penalty, ElasticNet)
    weight = float(np.mean(penalty.l1_weights(n))) if is_net else 1.0
    if not (isinstance(operator, Subsampled) and is_net and weight and not penalty.nonnegative):
        _pass_messages(run, weight)
        return
    # This penalty is blind to the operator's flips and shuffle, so they need not be iterated. A transform
    # that is longer than the signal keeps its orthogonal rows if the spare entries are priced out.
    shuffle = operator.right
    if penalty.weights is not None or operator.length > n:
        spare = shuffle.forward(np.ones(n)) == 0
        weights = np.abs(shuffle.forward(penalty.l1_weights(n))) + _PROHIBITIVE * weight * spare
        penalty = penalty.with_weights(weights / penalty.l1_ratio)
    plain = replace(problem, workspace=Workspace(operator.left), penalty=penalty)
    inner_run = Run(plain, run.tol, shuffle.forward(take_rows(run.x, rows)), run.report)
    _pass_messages(inner_run, weight)
    run.submit(NAME, rows, shuffle.backward(inner_run.x), inner_run.iterations)


def _pass_messages(run: Run, weight: float) -> None:
    """`weight` is that of a typical entry in the penalty."""
    state, steering = _first_iterate(run, weight)
    resolvent, n = state.problem.workspace.resolvent, state.r.shape[1]
    trigger = 0.3 * run.tol  # on the change of r, relative to the pull λ of one entry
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
        stalled = not worst < 1e4 * least or iteration > patience
        if stalled or (worst < trigger and not is_single(state.r)) or (spent == 50 and run.report):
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
    resolvent, penalty, (m, n) = problem.workspace.resolvent, problem.penalty, problem.operator.shape
    sizes, is_net = energy(problem.readings) / m, isinstance(penalty, ElasticNet)
    in_range = 1e-8 < resolvent.scale < 1e8 and np.all((sizes < 1e12) & ((sizes > 1e-12) | (sizes == 0)))
    single = bool(in_range and is_net and resolvent.outlier is None and problem.operator.keeps_precision)
    readings, anchor = (cast(own, single=single) for own in (problem.readings, take_rows(run.x, rows)))
    step = np.full(rows.size, 1 / resolvent.scale)
    state = _Messages(problem, rows, readings, anchor, step, ratio=np.ones(rows.size))
    gain = 1 / resolvent.freedom(1 / step)
    state.move = resolvent.unstretch(state.fit(anchor, step) * column(gain, anchor), gain)
    state.r = anchor + state.move
    occupancy = 0.55 * min(m / n, 1)
    threshold = np.sqrt(-np.log(occupancy)) if is_complex(readings) else -ndtri(occupancy / 2)
    steering = _Steering(weight or 1.0, threshold * (weight > 0) * np.sqrt(max(1 - m / n, 0.1)))
    noise = np.sqrt(energy(state.move) / n)
    state.step = np.maximum(step, steering.safe_threshold * noise / (problem.lam * steering.weight))
    return state, steering


def _advance(state: _Messages, steering: _Steering, iteration: int) -> np.ndarray:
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


def _mean_slope(state: _Messages, x: Array) -> np.ndarray:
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
