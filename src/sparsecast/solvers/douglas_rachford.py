"""Douglas-Rachford splitting: equal steps and averaging, which converges for every convex penalty.

Near a linear program the iterates circle the answer and close in slowly. So a long run goes in epochs, each
drawn back towards its own start by a share 1/k (Halpern's method), which cancels the circling.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import TINY, Array, column, energy, take_rows
from .run import Run
from .splitting import Iterate

NAME = "Douglas-Rachford splitting"
_RELAXATION = 1.7
_REFLECTION = 1.99
_PLAIN_ITERATIONS = 128
_PROGRESS = 0.2  # an epoch ends once its moves have shrunk this far
_LONGEST_EPOCH = 0.36  # of all the iterations so far


@dataclass
class _Epoch(Iterate):
    """With r, x, the size of the move and the pull at the start of the epoch."""

    first_r: Array = None
    first_x: Array = None
    first_size: Array = None
    first_pull: Array = None


def douglas_rachford(run: Run, iterations: int = 20_000) -> None:
    rows = run.pending
    problem, start = run.problem.select(rows), take_rows(run.x, rows)
    step = np.full(rows.size, 1 / (problem.workspace.resolvent.scale + TINY))
    r = start + problem.operator.backward(take_rows(run.dual, rows)) * column(step, start)
    state = _Epoch(problem, rows, problem.readings, r, step, None, r, start, 0 * step, r)
    # Epochs magnify the error of conjugate gradients, so they need an exact resolvent.
    plain = iterations if problem.workspace.resolvent.gram is None else _PLAIN_ITERATIONS
    age = spent = 0
    for iteration in range(1, iterations + 1):
        x, is_plain = state.denoise(), iteration <= plain
        if is_plain and iteration >= 4 and iteration.bit_count() == 1:
            _rebalance(state, x, 0.3 * np.sqrt(energy(x) / (energy(_pull(state, x)) + TINY)))
        elif not is_plain and age == 0:
            pull = _pull(state, x)
            if iteration > plain + 1:  # halfway to the step at which x and its pull travel alike
                travel = (energy(x - state.first_x) + TINY) / (energy(pull - state.first_pull) + TINY)
                _rebalance(state, x, np.sqrt(state.step * np.sqrt(travel)))
            state.first_r, state.first_x, state.first_pull = state.r, x, pull
        anchor = 2 * x - state.r
        move = anchor + state.fit(anchor, state.step) - x
        size = energy(move)
        state.first_size = state.first_size if age else size
        if is_plain:
            state.r = state.r + _RELAXATION * move
        elif age > _LONGEST_EPOCH * iteration or np.all(size < _PROGRESS**2 * state.first_size):
            state.r, age = state.r + move, 0
        else:
            age += 1
            state.r = (state.r + _REFLECTION * move) * (age / (age + 1)) + state.first_r / (age + 1)
        spent += 1
        if spent >= min(10 + iteration // 10, 100) or iteration == iterations:
            gap, spent = run.submit(NAME, state.rows, x, spent).gap, 0
            if np.any(gap > run.tol) and problem.penalty.has_conjugate and iteration > 200:
                run.submit(NAME, state.rows, x, 0, state.multipliers / column(state.step, x))
            going = run.gap[state.rows] > run.tol
            if not going.any() or not np.isfinite(size).all():
                return
            state.keep(going)


def _pull(state: Iterate, x: Array) -> Array:
    """λ times the penalty's subgradient at x."""
    return (state.r - x) / column(state.step, x)


def _rebalance(state: Iterate, x: Array, wanted: np.ndarray) -> None:
    """Move the step towards `wanted`, which leaves x and its pull as they are."""
    shortest = 1e-3 / (state.problem.workspace.resolvent.scale + TINY)
    step = np.clip(wanted, np.maximum(state.step / 30, shortest), 30 * state.step)
    state.r, state.step = x + (state.r - x) * column(step / state.step, x), step
