"""Douglas-Rachford splitting (Lions and Mercier, 1979), which converges for every convex problem.

Near a linear program the iterates circle the answer and close in slowly. So a long run goes in epochs, each
drawn back towards its own start by a share 1/k (Halpern, 1967), which cancels the circling.
"""

import numpy as np

from ..arrays import TINY, Array, energy, take_rows
from .problem import Problem
from .run import Run
from .splitting import Consensus, Splitting

NAME = "Douglas-Rachford splitting"
_REFLECTION = 1.99  # 2 is the most that keeps the map from expanding
_PROGRESS = 0.2  # an epoch ends once its moves have shrunk this far
_LONGEST_EPOCH = 0.36  # of all the iterations so far


def suits_linearising(problem: Problem) -> bool:
    """Whether the linear stage would otherwise need conjugate gradients, and can do without."""
    operator = problem.operator
    if operator.is_dense or not problem.penalty.has_conjugate or problem.workspace.resolvent.is_exact:
        return False
    # One huge eigenvalue, such as the mean of 0/1 masks, would make every step tiny.
    return operator.norm_bound() < np.inf or problem.workspace.resolvent.outlier is None


class _Epoch:
    """The iterate at the start of an epoch, with its points and their subgradients."""

    def __init__(self, state: Splitting, points: list[Array], last: _Epoch | None) -> None:
        self.points, self.subgradients = points, state.subgradients(points)
        if last is not None:  # halfway to the steps at which the points and their subgradients travel alike
            primal = _norm(_minus(points, last.points), [1 / step for step in state.steps])
            dual = _norm(_minus(self.subgradients, last.subgradients), state.steps)
            state.set_steps(points, [step * (primal / dual) ** 0.25 for step in state.steps])
        self.r, self.age, self.first_size = list(state.r), 0, np.zeros(len(state.rows))

    def advance(self, state: Splitting, moves: list[Array], iteration: int) -> bool:
        """Make one step, and say whether the epoch is over."""
        size = _norm(moves, [1 / step for step in state.steps])
        self.first_size = self.first_size if self.age else size
        if self.age > _LONGEST_EPOCH * iteration or np.all(size < _PROGRESS**2 * self.first_size):
            state.r = [r + move for r, move in zip(state.r, moves, strict=True)]
            return True
        self.age += 1
        share = 1 / (self.age + 1)
        blocks = zip(state.r, moves, self.r, strict=True)
        state.r = [(r + _REFLECTION * move) * (1 - share) + first * share for r, move, first in blocks]
        return False

    def keep(self, kept: np.ndarray) -> None:
        self.first_size = self.first_size[kept]
        self.r, self.points, self.subgradients = (
            [take_rows(own, kept) for own in blocks] for blocks in (self.r, self.points, self.subgradients)
        )


def douglas_rachford(run: Run, iterations: int, is_linearised: bool = False) -> None:
    state = (Splitting if run.problem.penalty.has_prox else Consensus)(run, is_linearised)
    # Epochs magnify the error of conjugate gradients, so they need an exact resolvent.
    plain = (
        state.plain_iterations if is_linearised or run.problem.workspace.resolvent.is_exact else iterations
    )
    epoch, is_over, checked, next_check = None, True, 0, state.next_check(0, 1 / run.tol)
    for iteration in range(1, iterations + 1):
        points = state.prior_stage()
        if iteration <= plain and state.is_due_for_balance(iteration):
            state.balance(points)
        elif iteration > plain and is_over:
            epoch = _Epoch(state, points, epoch)
        moves = _minus(points, state.r)
        removed = state.linear_stage([point + move for point, move in zip(points, moves, strict=True)])
        for move, own in zip(moves, removed, strict=True):
            move -= own
        if epoch is not None:
            is_over = epoch.advance(state, moves, iteration)
        else:
            for r, move in zip(state.r, moves, strict=True):
                move *= state.relaxation(iteration)
                move += r
            state.r = moves
        if iteration in (next_check, iterations) or run.is_late:
            state.submit(run, NAME, points[0], iteration - checked, iteration)
            gap = run.gap[state.rows]
            going = np.flatnonzero(gap > run.tol)
            if not going.size or not np.isfinite(energy(state.r[0])).all():
                return
            checked, next_check = iteration, state.next_check(iteration, min(gap.max(), 1) / run.tol)
            state.keep(going)
            if epoch is not None:
                epoch.keep(going)


def _minus(left: list[Array], right: list[Array]) -> list[Array]:
    return [a - b for a, b in zip(left, right, strict=True)]


def _norm(blocks: list[Array], weights: list[np.ndarray]) -> np.ndarray:
    """The weighted squared norm of each signal's blocks."""
    return TINY + np.sum(
        [energy(block) * weight for block, weight in zip(blocks, weights, strict=True)], axis=0
    )
