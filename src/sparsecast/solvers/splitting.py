"""A problem cut into two stages, each with a cheap proximal map, for Douglas-Rachford splitting.

The iterate is a list of blocks, each with a step of its own: first the signal, then a copy of K x for each
term that is split off, and last those that the linear stage adds.
"""

from itertools import zip_longest
from typing import Any

import numpy as np

from ..arrays import TINY, Array, cast, column, energy, is_single, keep_freed_memory, like, take_rows
from ..operators.differences import cosine_filter
from ..penalties.terms import Term
from .linear_stage import fit, suits_single_precision
from .run import Run

_SHORTEST_STEP = 1e-3  # over a typical eigenvalue; shorter ones leave the readings without a say
_FIT_BALANCE = 0.5  # the fitted readings' step, over the ratio of their misses to the loss's slopes
_OWN_DUAL_ITERATIONS = 200  # until then, an iterate's own residual is the better dual point
_SINGLE_PRECISION_GAP = 5e-5  # below it, float32's rounding shows in the certificate
_SINGLE_PRECISION_ITERATIONS = 1000  # by then, rounding may be what holds the gap up
_SINGLE_PRECISION_LAM = 1e-4  # over the largest gradient; a weaker penalty would drown in rounding


class Splitting:
    """The penalty's and the loss's proximal maps, against the projection onto the pairs (x, A x).

    That projection solves with A Aᴴ + s. If `is_linearised`, A gains unknowns, held at zero, that make A Aᴴ a
    multiple of I. The solve is then one product each way, and exact all the same (Bredies and Sun, 2015).
    Those unknowns are remembered as two blocks: the last solution v, and Aᴴ v.
    """

    plain_iterations = 128
    _RELAXATION = 1.7
    _BALANCE = 0.3  # the best step, over the ratio of the signal's size to its subgradient's
    _LARGEST_CHANGE = 30.0  # of a step, at one time

    def __init__(self, run: Run, is_linearised: bool) -> None:
        self.rows, self.is_linearised = run.pending, is_linearised
        self.problem = problem = run.problem.select(self.rows)
        self.readings, self.solved, workspace = problem.readings, None, problem.workspace
        self.scale = (workspace.largest_eigenvalue if is_linearised else workspace.resolvent.scale) or 1.0
        x, dual = take_rows(run.x, self.rows), take_rows(run.dual, self.rows)
        gradient = problem.operator.backward(dual) if energy(dual).any() else 0 * x
        self.r: list[Array] = []
        self.steps: list[np.ndarray] = []
        fit_step = np.full(self.rows.size, 1 / problem.misfit.curvature(self.readings))
        x = self._begin(run, x, gradient, fit_step / self.scale)
        self._memory = slice(len(self.r), len(self.r) + 2 * is_linearised)
        for force in [dual, gradient] * is_linearised:
            self._add(0 * like(force, x), like(force, x), self.steps[0])
        self._zeros = [0 * r for r in self.r[self._memory]]
        if not problem.is_least_squares:
            self._add(problem.operator.forward(x), -dual, fit_step)

    def _begin(self, run: Run, x: Array, gradient: Array, step: np.ndarray) -> Array:
        self._add(x, gradient, step)
        return x

    def _add(self, point: Array, subgradient: Array, step: np.ndarray) -> None:
        self.r.append(point if subgradient is None else point + subgradient * column(step, point))
        self.steps.append(step)

    def prior_stage(self) -> list[Array]:
        points = self._denoise() + self._zeros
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
        if self.is_linearised:
            last, last_change = anchors[self._memory]  # with their signs turned by the reflection
            residual = self._target - operator.forward(anchors[0] - last_change) - last * self.scale
            self.solved = residual * column(1 / (self.scale + self._shift), last)
            self._change = operator.backward(self.solved)
        else:
            self._change, self.solved = fit(self.problem, self._target, anchors[0], self._shift, self.solved)
        undone = -self._change
        removed = [undone, *self._split_off(anchors), *([-self.solved, undone] if self.is_linearised else [])]
        return removed if is_least_squares else [*removed, self._residual()]

    def _split_off(self, anchors: list[Array]) -> list[Array]:
        return []

    def _residual(self) -> Array:
        """What the linear stage leaves of its target. Where it can, this avoids a subtraction's rounding."""
        resolvent = None if self.is_linearised else self.problem.workspace.resolvent
        is_solved = resolvent is None or resolvent.is_exact or self.problem.is_least_squares
        if is_solved and (resolvent is None or resolvent.has_independent_rows):
            return cast(self.solved) * column(self._shift, self.problem.readings)
        return cast(self._target) - self.problem.operator.forward(cast(self._anchor + self._change))

    def dual(self) -> Array:
        """The linear stage's dual point u."""
        return (
            self._residual() if self.problem.is_least_squares else self._residual() / self.steps[-1][:, None]
        )

    def submit(self, run: Run, name: str, x: Array, spent: int, iteration: int) -> None:
        if self.problem.is_least_squares:
            gap, spent = run.submit(name, self.rows, x, spent).gap, 0
            is_early = iteration <= _OWN_DUAL_ITERATIONS
            if np.all(gap <= run.tol) or not self.problem.penalty.has_conjugate or is_early:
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
        wanted += wanted[:1] * len(self._zeros)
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
        if self.problem.is_least_squares:
            wanted[0] = np.maximum(wanted[0], _SHORTEST_STEP / self.scale)
        wanted[self._memory] = wanted[:1] * len(self._zeros)
        for block, (point, old, new) in enumerate(zip(points, self.steps, wanted, strict=True)):
            self.steps[block] = np.clip(new, old / self._LARGEST_CHANGE, old * self._LARGEST_CHANGE)
            self.r[block] = point + (self.r[block] - point) * column(self.steps[block] / old, point)

    def keep(self, kept: np.ndarray) -> None:
        self.problem = self.problem.select(kept)
        self.rows, self.readings, self.solved = (
            take_rows(a, kept) for a in (self.rows, self.readings, self.solved)
        )
        self.r, self.steps, self._zeros = (
            [take_rows(own, kept) for own in blocks] for blocks in (self.r, self.steps, self._zeros)
        )


class _Completion:
    """A term that costs nothing, and tops up another's Kᴴ K to a multiple of I, which is easy to solve with.

    Its own K is never formed: its block is kept as a signal, so that `adjoint` applies the whole of Kᴴ K.
    """

    def __init__(self, term: Term) -> None:
        self.term, self.spectrum = term, term.squared_norm

    def of(self, x: np.ndarray) -> np.ndarray:
        return x

    def adjoint(self, x: np.ndarray) -> np.ndarray:
        return self.spectrum * x - self.term.adjoint(self.term.of(x))

    def removed(self, v: np.ndarray, step: float) -> np.ndarray:
        return 0 * v


class Consensus(Splitting):
    """For one signal under a penalty with no proximal map, each term gets a copy of its K x.

    The prior stage then makes the copies agree, by a linear solve that is diagonal in the DCT at worst, and
    the linear stage also applies each term's proximal map (Afonso, Bioucas-Dias and Figueiredo, 2011).
    """

    plain_iterations = 3000
    _RELAXATION = 1.95
    _PERIOD = 10  # of plain steps among the over-relaxed ones
    _SETTLING = 12  # plain steps after a cold start
    _BALANCE = 0.4  # how far a term shrinks its copy, relative to the copy's mean size
    _BALANCED_BY = 64  # iterations, after which the copies' sizes hardly change
    _COUPLING = (
        0.2  # the signal's weight beside a copy of its gradient; other copies weigh as the signal does
    )
    _LARGEST_CHANGE = 3.2
    _START_RIDGE = 1e-2  # of a typical eigenvalue

    def _begin(self, run: Run, x: Array, gradient: Array, step: np.ndarray) -> Array:
        problem, bounds = self.problem, self.problem.bounds
        self.terms: list[Any] = list(problem.terms)
        if bounds is not None and bounds.spectrum is None:
            self.terms.append(_Completion(bounds))
        is_cold = not run.is_warm and run.multipliers is None
        if is_cold and self.is_linearised:
            x = problem.operator.backward(self.readings) / self.scale
        elif is_cold:
            x = x + fit(problem, self.readings, x, np.array([self._START_RIDGE * self.scale]), None)[0]
        largest_gradient = float(np.abs(x).max()) * self.scale
        single = problem.is_least_squares and suits_single_precision(problem, self.scale)
        single &= (
            problem.lam[0] > _SINGLE_PRECISION_LAM * largest_gradient and run.gap[0] > _SINGLE_PRECISION_GAP
        )
        self.readings, x = (cast(own, single=bool(single)) for own in (self.readings, x))
        points = [x, *(term.of(x) for term in self.terms)]
        keep_freed_memory(2 * sum(point.size for point in points))
        forces = [gradient, *(-problem.lam[0] * p for p in run.multipliers)] if run.multipliers else []
        for point, force, own in zip_longest(points, forces, self._steps_for(points, step)):
            self._add(point, None if force is None else like(force, point), own)
        self._gains: Array = None
        self._settling = self._SETTLING * is_cold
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
        bound_step = signal_step * (1 if self.problem.bounds is None else self.problem.bounds.squared_norm)
        return [signal_step, *steps, *[bound_step] * (len(self.terms) - len(steps))]

    def _wanted_steps(self, points: list[Array]) -> list[np.ndarray]:
        return self._steps_for(points, self.steps[0] / self._LARGEST_CHANGE)

    def set_steps(self, points: list[Array], wanted: list[np.ndarray]) -> None:
        super().set_steps(points, wanted)
        self._gains = None

    def _denoise(self) -> list[Array]:
        weights = [float(self.steps[0][0] / step[0]) for step in self.steps[1:]]
        total = self.r[0]
        for term, weight, r in zip(self.terms, weights, self.r[1:], strict=False):
            weighted = weight * term.adjoint(r)
            total = np.add(weighted, total, out=weighted)
        if self._gains is None:
            pairs = zip(self.terms, weights, strict=False)
            spectrum = 1 + sum(weight * term.spectrum for term, weight in pairs if term.spectrum is not None)
            self._gains = np.asarray(1 / spectrum, total.real.dtype)
        x = cosine_filter(total, self._gains)
        return [x, *(term.of(x) for term in self.terms)]

    def _split_off(self, anchors: list[Array]) -> list[Array]:
        self._thresholds = [float(step[0] * self.problem.lam[0]) for step in self.steps[1:]]
        blocks = zip(self.terms, anchors[1:], self._thresholds, strict=False)
        self._removed = [term.removed(anchor, threshold) for term, anchor, threshold in blocks]
        return self._removed

    def submit(self, run: Run, name: str, x: Array, spent: int, iteration: int) -> None:
        blocks = zip(self._removed, self._thresholds, self.problem.terms, strict=False)
        multipliers = [cast(own) * (1 / step) for own, step, _ in blocks]
        x = self.problem.tidied(cast(x), multipliers, self._thresholds)
        gap = run.submit(name, self.rows, x, spent, self.dual(), multipliers).gap[0]
        is_limited = run.tol < gap < _SINGLE_PRECISION_GAP or iteration > _SINGLE_PRECISION_ITERATIONS
        if is_single(self.readings) and is_limited:
            self.readings, self.solved, self._gains = self.problem.readings, cast(self.solved), None
            self.r, self._zeros = ([cast(r) for r in blocks] for blocks in (self.r, self._zeros))

    def next_check(self, iteration: int, shortfall: float) -> int:
        """A check costs several iterations, so it waits longer the further off the tolerance is."""
        if not iteration:
            digits = int(np.clip(np.log10(shortfall) + 0.01, 1, 4))
            return digits * self._PERIOD * (2 if self._settling and digits == 4 else 1) + 1
        share = np.clip(0.15 * np.log(shortfall), 0.1, 1.0)
        return iteration + self._PERIOD * max(1 + (iteration > 20), int(iteration * share / self._PERIOD))

    def relaxation(self, iteration: int) -> float:
        """Over-relaxed steps help the slow modes but make the fast ones ring, and plain steps quell that."""
        return self._RELAXATION if iteration > self._settling and iteration % self._PERIOD else 1.0

    def is_due_for_balance(self, iteration: int) -> bool:
        return iteration <= self._BALANCED_BY and iteration % 4 == 0
