"""Total variation: its dual certificate, and Douglas-Rachford splitting with both halves solved exactly."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from ..arrays import TINY, cast, energy
from ..operators.differences import Differences, lengths
from ..penalties import TV
from .problem import Problem
from .run import Run

NAME = "Douglas-Rachford splitting"
_RELAXATION = 1.95
_PERIOD = 10  # of plain steps among the over-relaxed ones
_RADIUS = 0.4  # how far a gradient is shrunk, relative to the mean gradient
_COUPLING = 0.2  # the weight of the copy w = x beside z = Dx
_REPAIRS = 6
_SINGLE_PRECISION_GAP = 5e-5


class Variation:
    """`TV` on a given grid, with the multipliers that a method last found, which the certificate needs."""

    convex = has_conjugate = True
    weights, ridge = None, 0.0

    def __init__(self, sides: tuple[int, ...], options: TV) -> None:
        self.differences, self.sides = Differences(sides), sides
        self.isotropic, self.nonnegative = options.isotropic, options.nonnegative
        self.adopt(np.zeros((len(sides), *sides)), 0.0)

    def adopt(self, field: np.ndarray, bound_forces: Any) -> None:
        self.field = cast(field.reshape(-1, *self.sides))
        self.bound_forces = (
            np.reshape(bound_forces, self.sides).astype(float)
            if self.nonnegative and np.ndim(bound_forces)
            else 0.0
        )

    def total(self, x: np.ndarray) -> np.ndarray:
        cost = lengths(self.differences.of(x.reshape(self.sides)), self.isotropic).sum()
        return np.array([np.inf if self.nonnegative and x.min() < 0 else cost])

    def prox(self, v: np.ndarray, step: np.ndarray) -> np.ndarray:
        """For one real signal in one dimension. Clipping at zero comes last, and shows the bound's forces."""
        from .line_variation import exact_prox

        free = exact_prox(np.ascontiguousarray(v[0]), step.item())[None]
        if not self.nonnegative:
            return free
        self.bound_forces = np.maximum(-free[0], 0) / step.item()
        return np.maximum(free, 0)

    def parts(self) -> list[Any]:
        """The sparse matrices whose rows, taken side by side, form the groups that are penalised."""
        matrices = self.differences.matrices()
        return matrices if self.isotropic else [scipy.sparse.vstack(matrices)]

    def clip(self, field: np.ndarray, radius: float = 1.0) -> np.ndarray:
        return field * (radius / np.maximum(lengths(field, self.isotropic), radius))


@dataclass(frozen=True)
class VariationProblem(Problem):
    """One signal under total variation."""

    separable: ClassVar[bool] = False

    def feasible_duals(
        self, x: Any, dual: Any, gradient: Any
    ) -> tuple[Any, list[tuple[np.ndarray, np.ndarray]]]:
        """u is feasible if Aᴴu/λ + ν = Dᵀp for a field with |p| ≤ 1, and some ν ≥ 0 under x ≥ 0."""
        penalty, operator, lam = self.penalty, self.operator, self.lam[0]
        differences, forces = penalty.differences, penalty.bound_forces
        flat = self.workspace.once("constant", lambda: operator.forward(np.ones(operator.shape[1])))
        if energy(flat) > 1e-24 * operator.shape[1] * energy(gradient)[0] / (energy(dual)[0] + TINY):
            dual = dual - flat * (
                (np.vdot(flat, dual) + lam * np.sum(forces)) / energy(flat)
            )  # Dᵀp sums to 0
            gradient = operator.backward(dual)
        else:
            forces = 0.0
        target = gradient.reshape(penalty.sides) / lam + forces
        moving, least = penalty.field, np.inf
        for _ in range(_REPAIRS):
            # Alternate between the fields that fit the target and those that are short enough.
            short = penalty.clip(moving)
            field = 2 * short - moving
            field += differences.of(differences.smooth(target - differences.adjoint(field), 0))
            moving = moving + 1.5 * (field - short)
            excess, previous = lengths(field, penalty.isotropic).max() - 1, least
            least = min(least, excess)
            if not 0 < excess < min(0.9 * previous, 3e-3):
                break
        return dual, [(np.array([1 / (1 + max(least, 0))]), np.zeros(1))]


def variation_splitting(run: Run, iterations: int = 50_000) -> None:
    """Split x into copies z = Dx, w = x and perhaps v = x, which carry the penalty, the fit and x ≥ 0."""
    problem, row = run.problem, run.pending
    penalty, operator, lam = problem.penalty, problem.operator, float(problem.lam[0])
    differences, sides, resolvent = penalty.differences, penalty.sides, problem.workspace.resolvent
    scale = resolvent.scale + TINY
    x = run.x + operator.backward(
        resolvent.solve(problem.readings - operator.forward(run.x), np.array([1e-2 * scale]))
    )
    x = x.reshape(sides)
    size = float(np.abs(x).max())
    single = (
        operator.keeps_precision
        and min(scale, size) > 1e-8
        and max(scale, size) < 1e8
        and lam > 1e-4 * size * scale
    )
    readings, x = cast(problem.readings, single=single), cast(x, single=single)
    radius = _RADIUS * float(lengths(differences.of(x)).mean()) + 1e-30  # z is shrunk by this
    z, w, v = differences.of(x), x.copy(), x.copy()
    multipliers, next_check, spent = None, 4 * _PERIOD + 1, 0
    for iteration in range(1, iterations + 1):
        shift = _COUPLING * lam / radius
        field = penalty.clip(z, radius)
        multipliers = resolvent.solve(
            readings - operator.forward(w.reshape(1, -1)), np.array([shift]), multipliers, 0.03
        )
        fitted = w + operator.backward(multipliers).reshape(sides)
        shrunk = z - field
        pulls = 2 * fitted - w + np.abs(v) if penalty.nonnegative else 2 * fitted - w
        x = differences.smooth(
            differences.adjoint(shrunk - field) + _COUPLING * pulls, _COUPLING * (1 + penalty.nonnegative)
        )
        spent += 1
        if iteration in (next_check, iterations):
            penalty.adopt(field / radius, np.maximum(-v.real, 0) * (shift / lam))
            candidate = cast(np.maximum(x, 0) if penalty.nonnegative else x).reshape(1, -1)
            gap = run.submit(NAME, row, candidate, spent, cast(multipliers) * shift).gap[0]
            if not gap > run.tol:
                return
            next_check, spent = (
                iteration
                + _PERIOD
                * max(2, int(iteration * np.clip(0.15 * np.log(gap / run.tol), 0.1, 1.0) / _PERIOD)),
                0,
            )
            if gap < _SINGLE_PRECISION_GAP or iteration > 1000:
                readings, z, w, v, multipliers = (
                    problem.readings,
                    cast(z),
                    cast(w),
                    cast(v),
                    cast(multipliers),
                )
        if iteration <= 64 and iteration % 4 == 0:
            # The best radius follows the typical gradient. Multipliers are stored times it, and follow.
            change = np.clip(_RADIUS * float(lengths(differences.of(x)).mean()) / radius, 0.3, 3).item()
            radius, z, w = radius * change, shrunk + change * field, fitted + change * (w - fitted)
            v = v + (change - 1) * np.minimum(v, 0) if penalty.nonnegative else v
        # Over-relaxed steps help the slow modes but make the fast ones ring, and plain steps quell that.
        relaxation = _RELAXATION if iteration > 12 and iteration % _PERIOD else 1.0
        z += relaxation * (differences.of(x) - shrunk)
        w += relaxation * (x - fitted)
        if penalty.nonnegative:
            v += relaxation * (x - np.maximum(v, 0))
