"""Accelerated proximal gradient (Beck and Teboulle, 2009). It needs no solve with A, only products.

The momentum restarts whenever it stops helping (O'Donoghue and Candès, 2015). For a penalty with no dual that
means whenever the objective would rise, so the method also suits penalties that are not convex.
"""

import numpy as np

from ..arrays import TINY, Array, cast, column, energy, inner, is_single, like, take_rows
from .linear_stage import suits_single_precision
from .problem import Problem
from .run import Run

NAME = "proximal gradient"
_STEP_MARGIN = 1.1  # over the largest curvature met so far
_FIRST_CHECK = 20  # iterations; a check costs about three
_SINGLE_PRECISION_GAP = 1e-3  # below it, float32's rounding of the gradient shows in the certificate
_SINGLE_PRECISION_LAM = 1e-5  # over the largest gradient; a weaker penalty would drown in rounding
_STALLED = 0.7  # a gap that keeps this share from one check to the next


def supports(problem: Problem) -> bool:
    return problem.misfit.loss.is_smooth and problem.penalty.has_prox


def proximal_gradient(run: Run, iterations: int = 50_000) -> None:
    for row in run.pending[:, None]:
        _descend(run, row, iterations)


class _Smooth:
    """The loss of one signal. An `image` is affine in x, so an extrapolated point's costs no product."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.operator = problem, problem.operator
        self.matched = self.operator.backward(problem.readings) if problem.is_least_squares else None

    def image(self, x: Array) -> Array:
        if self.matched is None:
            return self.operator.forward(x)
        return like(self.matched, x) - self.operator.normal(x)

    def descent(self, image: Array) -> Array:
        if self.matched is not None:
            return image
        return self.operator.backward(self.problem.misfit.descent(image, self.problem.readings))

    def bend(self, move: Array, image: Array, new_image: Array) -> float:
        """The loss's second derivative along `move`, on average."""
        if self.matched is not None:
            return float(inner(move, image - new_image)[0])
        old, new = (self.problem.misfit.descent(own, self.problem.readings) for own in (image, new_image))
        return float(inner(new_image - image, old - new)[0])

    def rise(self, move: Array, image: Array, new_image: Array) -> float:
        if self.matched is not None:
            return -float(inner(move, image + new_image)[0]) / 2
        old, new = (self.problem.misfit.total(own, self.problem.readings)[0] for own in (image, new_image))
        return float(new - old)


def _descend(run: Run, row: np.ndarray, iterations: int) -> None:
    problem = run.problem.select(row)
    penalty, loss, lam, x = problem.penalty, _Smooth(problem), problem.lam, take_rows(run.x, row)
    if penalty.has_conjugate or penalty.is_folded:  # the test for a rise needs double precision
        x, curvature = _start(problem, loss, x, run.gap[row[0]] if penalty.has_conjugate else 0)
    else:  # the step decides which points are stationary, so it is the one that they are judged by
        curvature = problem.workspace.largest_eigenvalue
    previous, streak, checked, next_check, least = x, 0, 0, _FIRST_CHECK, np.inf
    image = previous_image = loss.image(x)
    for iteration in range(1, iterations + 1):
        momentum = streak / (streak + 3)
        ahead, ahead_image = x + momentum * (x - previous), image + momentum * (image - previous_image)
        trial = penalty.prox(ahead + loss.descent(ahead_image) / curvature, column(lam / curvature, x))
        trial_image, move = loss.image(trial), trial - ahead
        bend, size = loss.bend(move, ahead_image, trial_image), float(energy(move)[0])
        rounding = (1e-10 if is_single(x) else 1e-26) * float(energy(trial)[0])
        if bend > _STEP_MARGIN * curvature * (size + rounding):
            curvature, is_kept = _STEP_MARGIN * bend / size, False
        elif penalty.has_conjugate:
            is_kept, streak = True, streak + 1 if inner(move, trial - x)[0] >= 0 else 0
        else:
            old, new = (float(lam[0] * penalty.total(own)[0]) for own in (x, trial))
            is_kept = not streak or loss.rise(trial - x, image, trial_image) + new - old <= 1e-14 * abs(new)
            streak = streak + 1 if is_kept else 0
        if is_kept:
            previous, previous_image, x, image = x, image, trial, trial_image
        if iteration not in (next_check, iterations) and not run.is_late:
            continue
        gap = run.submit(NAME, row, cast(x), iteration - checked).gap[0]
        if not gap > run.tol:
            return
        is_stalled, least = gap > _STALLED * least, min(gap, least)
        if is_single(x) and (gap < _SINGLE_PRECISION_GAP or is_stalled):
            x, previous = cast(x), cast(previous)
            image, previous_image = loss.image(x), loss.image(previous)
        checked, next_check = iteration, iteration + max(_FIRST_CHECK, iteration // 4)


def _start(problem: Problem, loss: _Smooth, x: Array, gap: float) -> tuple[Array, float]:
    """x at the working precision, and the loss's curvature along the direction that the readings suggest."""
    direction = problem.operator.backward(problem.readings)
    gain = float(energy(problem.operator.forward(direction))[0] / (energy(direction)[0] + TINY))
    gain = gain or problem.workspace.largest_eigenvalue
    single = (
        problem.is_least_squares and gap > _SINGLE_PRECISION_GAP and suits_single_precision(problem, gain)
    )
    largest = float(np.sqrt(energy(direction)[0] / direction.shape[1]))
    return cast(x, single=bool(single and problem.lam[0] > _SINGLE_PRECISION_LAM * largest)), gain
