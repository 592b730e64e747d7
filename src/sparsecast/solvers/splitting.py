"""A problem cut into two stages, each with a cheap proximal map, for Douglas-Rachford splitting.

The iterate is a list of blocks, each with a step of its own: the signal, then a copy of K x for each term
that is split off, and last the fitted readings, unless the loss is squared.
"""

import numpy as np

from ..arrays import TINY, Array, cast, column, energy, is_single, like, take_rows
from ..operators.differences import cosine_filter
from .linear_stage import fit, suits_single_precision
from .run import Run

_SHORTEST_STEP = 1e-3  # over a typical eigenvalue; shorter ones leave the readings without a say
_FIT_BALANCE = 0.5  # the fitted readings' step, over the ratio of their misses to the loss's slopes
_SINGLE_PRECISION_GAP = 5e-5  # below it, float32's rounding shows in the certificate
_SINGLE_PRECISION_ITERATIONS = 1000
_SINGLE_PRECISION_LAM = 1e-4  # over the largest gradient; a weaker penalty would drown in rounding


class Splitting:
    """The penalty's and the loss's proximal maps, against the projection onto the pairs (x, A x)."""

    plain_iterations = 128
    _RELAXATION = 1.7
    _BALANCE = 0.3  # the best step, over the ratio of the signal's size to its subgradient's
    _LARGEST_CHANGE = 30.0

    def __init__(self, run: Run) -> None:
        self.rows = run.pending
        self.problem = problem = run.problem.select(self.rows)
        self.readings, self.solved = problem.readings, None
        self.scale = problem.workspace.resolvent.scale + TINY
        x, dual = take_rows(run.x, self.rows), take_rows(run.dual, self.rows)
        self.r: list[Array] = []
        self.steps: list[np.ndarray] = []
        fit_step = np.full(self.rows.size, 1 / problem.misfit.curvature(self.readings))
        x = self._begin(run, x, problem.operator.backward(dual), fit_step)
        if not problem.is_least_squares:
            self._add(problem.operator.forward(x), -dual, fit_step)

    def _begin(self, run: Run, x: Array, gradient: Array, fit_step: np.ndarray) -> Array:
        self._add(x, gradient, fit_step / self.scale)
        return x

    def _add(self, point: Array, subgradient: Array, step: np.ndarray) -> None:
        self.r.append(point + subgradient * column(step, point))
        self.steps.append(step)

    def prior_stage(self) -> list[Array]:
        points = self._denoise()
        if not self.problem.is_least_squares:
            points.append(self.problem.misfit.prox(self.r[-1], self.readings, self.steps[-1][:, None]))
        return points

    def _denoise(self) -> list[Array]:
        return [self.problem.penalty.prox(self.r[0], column(self.steps[0] * self.problem.lam, self.r[0]))]

    def linear_stage(self, anchors: list[Array]) -> list[Array]:
        """What the stage takes off each anchor."""
        operator, is_least_squares = self.problem.operator, self.problem.is_least_squares
        self._anchor, self._target = anchors[0], self.readings if is_least_squares else anchors[-1]
        self._shift = (1 if is_least_squares else self.steps[-1]) / self.steps[0]
        self._change, self.solved = fit(self.problem, self._target, anchors[0], self._shift, self.solved)
        removed = [-self._change, *self._split_off(anchors)]
        if not is_least_squares:
            removed.append(self._target - operator.forward(anchors[0] + self._change))
        return removed

    def _split_off(self, anchors: list[Array]) -> list[Array]:
        return []

    def dual(self) -> Array:
        """The linear stage's dual point u."""
        if self.problem.workspace.resolvent.has_independent_rows:  # spares the residual's cancellation
            residual = cast(self.solved) * column(self._shift, self.problem.readings)
        else:
            residual = cast(self._target) - self.problem.operator.forward(cast(self._anchor + self._change))
        return residual if self.problem.is_least_squares else residual / self.steps[-1][:, None]

    def submit(self, run: Run, name: str, x: Array, spent: int, iteration: int) -> None:
        """Offer x. At first its own residual is the better dual point, and later the linear stage's."""
        if self.problem.is_least_squares:
            gap, spent = run.submit(name, self.rows, x, spent).gap, 0
            if np.all(gap <= run.tol) or not self.problem.penalty.has_conjugate or iteration <= 200:
                return
        run.submit(name, self.rows, x, spent, self.dual())

    def next_check(self, iteration: int, shortfall: float) -> int:
        """`shortfall` is the gap over the tolerance."""
        return iteration + min(10 + iteration // 10, 100)

    def relaxation(self, iteration: int) -> float:
        return self._RELAXATION

    def subgradients(self, points: list[Array]) -> list[Array]:
        return [(r - x) / column(step, x) for r, x, step in zip(self.r, points, self.steps, strict=True)]

    def is_due_for_balance(self, iteration: int) -> bool:
        return iteration >= 4 and iteration.bit_count() == 1

    def balance(self, points: list[Array]) -> None:
        """Set each step from the sizes of its block and of that block's subgradient."""
        wanted = self._wanted_steps(points)
        if not self.problem.is_least_squares:
            dual = np.abs(self.r[-1] - points[-1]).mean() / self.steps[-1]
            misses = np.abs(self._target - self.readings).mean() + np.abs(points[-1] - self.readings).mean()
            wanted.append(_FIT_BALANCE * misses / (dual + TINY))
        self.set_steps(points, wanted)

    def _wanted_steps(self, points: list[Array]) -> list[np.ndarray]:
        subgradient = energy(self.r[0] - points[0]) / self.steps[0] ** 2
        return [self._BALANCE * np.sqrt(energy(points[0]) / (subgradient + TINY))]

    def set_steps(self, points: list[Array], wanted: list[np.ndarray]) -> None:
        """Move the steps towards `wanted`, which leaves the points and their subgradients as they are."""
        for block, (point, old, new) in enumerate(zip(points, self.steps, wanted, strict=True)):
            if block == 0 and self.problem.is_least_squares:
                new = np.maximum(new, _SHORTEST_STEP / self.scale)
            self.steps[block] = np.clip(new, old / self._LARGEST_CHANGE, old * self._LARGEST_CHANGE)
            self.r[block] = point + (self.r[block] - point) * column(self.steps[block] / old, point)

    def keep(self, kept: np.ndarray) -> None:
        self.problem = self.problem.select(kept)
        self.rows, self.readings, self.solved = (
            take_rows(a, kept) for a in (self.rows, self.readings, self.solved)
        )
        self.r, self.steps = ([take_rows(own, kept) for own in blocks] for blocks in (self.r, self.steps))


class Consensus(Splitting):
    """For one signal under a penalty with no proximal map, each term gets a copy of its K x.

    The prior stage then makes the copies agree, by a linear solve that is diagonal in the DCT at worst, and
    the linear stage also applies each term's proximal map (Afonso, Bioucas-Dias and Figueiredo, 2011).
    """

    plain_iterations = 600
    _RELAXATION = 1.95
    _PERIOD = 10  # of plain steps among the over-relaxed ones
    _BALANCE = 0.4  # how far a term shrinks its copy, relative to the copy's mean size
    _COUPLING = (
        0.2  # the signal's weight beside a copy of its gradient; other copies weigh as the signal does
    )
    _LARGEST_CHANGE = 3.2
    _START_RIDGE = 1e-2  # of a typical eigenvalue

    def _begin(self, run: Run, x: Array, gradient: Array, fit_step: np.ndarray) -> Array:
        problem, self.terms = self.problem, self.problem.terms
        if not run.is_warm and run.multipliers is None:
            x = x + fit(problem, self.readings, x, np.array([self._START_RIDGE * self.scale]), None)[0]
        largest_gradient = float(np.abs(x).max()) * self.scale
        single = problem.is_least_squares and suits_single_precision(problem)
        single &= (
            problem.lam[0] > _SINGLE_PRECISION_LAM * largest_gradient and run.gap[0] > _SINGLE_PRECISION_GAP
        )
        self.readings, x = (cast(own, single=bool(single)) for own in (self.readings, x))
        points = [x, *(term.of(x) for term in self.terms)]
        forces = [gradient * (run.multipliers is not None)]
        forces += (
            [-problem.lam[0] * p for p in run.multipliers] if run.multipliers else [None] * len(self.terms)
        )
        steps = self._steps_for(points, fit_step / self.scale)
        for point, force, step in zip(points, forces, steps, strict=True):
            self._add(point, 0.0 if force is None else like(force, point), step)
        self._gains: Array = None
        return x

    def _steps_for(self, points: list[Array], fallback: np.ndarray) -> list[np.ndarray]:
        """Each term's step is set by its copy's size over its slope there, and the signal's by theirs."""
        steps, stiffness = [], 0.0
        for term, point in zip(self.problem.costs, points[1:], strict=False):
            with np.errstate(all="ignore"):
                step = self._BALANCE * term.cost.size_over_slope(point) / (term.weight * self.problem.lam)
            steps.append(step if 0 < step[0] < np.inf else fallback)
            stiffness += (self._COUPLING if np.ndim(term.spectrum) else term.spectrum) / steps[-1]
        signal_step = np.asarray(1 / stiffness)
        return [signal_step, *steps, *[signal_step] * (self.problem.bounds is not None)]

    def _wanted_steps(self, points: list[Array]) -> list[np.ndarray]:
        return self._steps_for(points, self.steps[0] / self._LARGEST_CHANGE)

    def set_steps(self, points: list[Array], wanted: list[np.ndarray]) -> None:
        super().set_steps(points, wanted)
        self._gains = None

    def _denoise(self) -> list[Array]:
        weights = [float(self.steps[0][0] / step[0]) for step in self.steps[1:]]
        total = self.r[0]
        for term, weight, r in zip(self.terms, weights, self.r[1:], strict=False):
            total = total + weight * term.adjoint(r)
        if self._gains is None:
            spectrum = 1 + sum(
                weight * term.spectrum for term, weight in zip(self.terms, weights, strict=False)
            )
            self._gains = np.asarray(1 / spectrum, total.real.dtype)
        x = cosine_filter(total, self._gains)
        return [x, *(term.of(x) for term in self.terms)]

    def _split_off(self, anchors: list[Array]) -> list[Array]:
        self._thresholds = [float(step[0] * self.problem.lam[0]) for step in self.steps[1:]]
        blocks = zip(self.terms, anchors[1:], self._thresholds, strict=False)
        self._removed = [term.removed(anchor, threshold) for term, anchor, threshold in blocks]
        return self._removed

    def submit(self, run: Run, name: str, x: Array, spent: int, iteration: int) -> None:
        multipliers = [cast(own) / step for own, step in zip(self._removed, self._thresholds, strict=False)]
        x = self.problem.tidied(cast(x), multipliers, self._thresholds)
        gap = run.submit(name, self.rows, x, spent, self.dual(), multipliers).gap[0]
        if is_single(self.readings) and (
            gap < _SINGLE_PRECISION_GAP or iteration > _SINGLE_PRECISION_ITERATIONS
        ):
            self.readings, self.solved, self._gains = self.problem.readings, cast(self.solved), None
            self.r = [cast(r) for r in self.r]

    def next_check(self, iteration: int, shortfall: float) -> int:
        """A check costs several iterations, so it waits longer the further off the tolerance is."""
        if not iteration:
            return (4 if shortfall > 300 else 2) * self._PERIOD + 1
        share = np.clip(0.15 * np.log(shortfall), 0.1, 1.0)
        return iteration + self._PERIOD * max(2, int(iteration * share / self._PERIOD))

    def relaxation(self, iteration: int) -> float:
        """Over-relaxed steps help the slow modes but make the fast ones ring, and plain steps quell that."""
        return self._RELAXATION if iteration > 12 and iteration % self._PERIOD else 1.0

    def is_due_for_balance(self, iteration: int) -> bool:
        return iteration <= 64 and iteration % 4 == 0
