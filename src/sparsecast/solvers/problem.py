"""The optimisation problem, and the duality gap that has the last word on every method."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import lsqr

from ..arrays import (
    TINY,
    Array,
    cast,
    column,
    energy,
    inner,
    like,
    namespace,
    probe_rng,
    standard_normal,
    take_rows,
    to_numpy,
)
from ..operators.core import Operator, Product
from ..operators.pieces import Selection
from ..operators.resolvent import Resolvent
from ..penalties import ElasticNet

_ROUNDING = 1e-26  # an objective this far below ‖y‖² is zero, as far as float64 can tell
_MAX_FREE_ENTRIES = 2**24


class Check(NamedTuple):
    """The verdict on an iterate, with one entry or row for each signal."""

    objective: np.ndarray
    gap: np.ndarray
    residual: Array  # y − A x
    gradient: Array  # Aᴴ (y − A x), unless another dual point was proposed
    dual: Array  # a feasible dual point u
    conjugate: np.ndarray  # c*(Aᴴ u / λ)


class Workspace:
    """What is costly to learn about an operator, shared by all the solves of one call."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._kept: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.Lock()

    def once(self, name: str, compute: Callable[[], Any], key: Hashable = None) -> Any:
        """What `compute` gives, kept under `name` for as long as `key` stays the same."""
        with self._lock:
            if name not in self._kept or self._kept[name][0] != key:
                self._kept[name] = key, compute()
            return self._kept[name][1]

    @property
    def resolvent(self) -> Resolvent:
        return self.once("resolvent", lambda: Resolvent(self.operator))

    @cached_property
    def largest_eigenvalue(self) -> float:
        """An estimate of ‖A‖² from slightly above."""
        if self.operator.gram is not None:
            return float(self.operator.gram.eigenvalues.max())
        vector = standard_normal(probe_rng(), self.operator.shape[1], self.operator.is_complex)
        for _ in range(30):
            vector = self.operator.backward(self.operator.forward(vector / np.sqrt(energy(vector) + TINY)))
        return 1.05 * float(np.sqrt(energy(vector))) + TINY


@dataclass(frozen=True)
class Problem:
    """Minimise ½‖y − A x‖² + λ c(x), with λ > 0, for each row y of `readings` and its entry of `lam`."""

    workspace: Workspace
    readings: Array
    lam: np.ndarray
    penalty: Any

    #: Whether the penalty treats each entry alone. If not, signals are solved one at a time.
    separable: ClassVar[bool] = True

    @property
    def operator(self) -> Operator:
        return self.workspace.operator

    def select(self, rows: np.ndarray) -> Self:
        if rows.size == self.lam.size:
            return self
        return replace(self, readings=take_rows(self.readings, rows), lam=self.lam[rows])

    def check(self, x: Array, dual: Array = None) -> Check:
        """Judge `x` in float64. The dual point is its residual, unless a method proposes a better one."""
        residual = self.readings - self.operator.forward(x)
        objective = energy(residual) / 2 + self.lam * self.penalty.total(x)
        dual = residual if dual is None else dual
        gradient = self.operator.backward(dual)
        if not self.penalty.has_conjugate:
            return Check(objective, self._stationarity(x, gradient), residual, gradient, dual, 0 * objective)
        dual, terms = self.feasible_duals(x, dual, gradient)
        overlap, size = inner(self.readings, dual), energy(dual)
        bound, scale, conjugate = np.zeros((3, self.lam.size))  # the dual point 0 is always feasible
        for own_scale, own_conjugate in terms:
            own = own_scale * (overlap - own_scale * size / 2) - self.lam * own_conjugate
            better = own > bound
            bound, scale, conjugate = np.where(
                better, (own, own_scale, own_conjugate), (bound, scale, conjugate)
            )
        if not isinstance(self.penalty, ElasticNet):  # a user's cost may be negative, and 0 then no bound
            bound = np.where(scale > 0, bound, own)
        vanishes = np.abs(objective) + np.abs(bound) <= _ROUNDING * energy(self.readings)
        with np.errstate(invalid="ignore"):
            gap = np.where(vanishes, 0, np.maximum(objective - bound, 0) / (np.abs(objective) + TINY))
        return Check(objective, gap, residual, gradient, dual * column(scale, dual), conjugate)

    def feasible_duals(
        self, x: Array, dual: Array, gradient: Array
    ) -> tuple[Array, list[tuple[np.ndarray, np.ndarray]]]:
        """A dual direction, and pairs of a scale that makes it feasible and the conjugate there."""
        penalty = self.penalty
        if isinstance(penalty, ElasticNet) and not penalty.ridge and penalty.weights is not None:
            free = np.flatnonzero(penalty.weights == 0)
            if free.size:
                dual = like(self._orthogonal_to_free(free, to_numpy(x), to_numpy(dual)), dual)
                gradient = self.operator.backward(dual)
        return dual, penalty.dual_terms(gradient / column(self.lam, gradient))

    def _orthogonal_to_free(self, free: np.ndarray, x: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """No scaling can make a dual point feasible for an unpenalised column, so it is projected."""
        if not self.penalty.nonnegative:
            return self._project_out(free, dual)
        projected = dual.copy()
        for row, point in enumerate(dual):  # a column resting at its bound may be pushed, but not pulled
            held = x[row, free] > 0
            while True:
                projected[row] = self._project_out(free[held], point[None])[0] if held.any() else point
                pulled = ~held & (self.operator.backward(projected[row])[free] > 0)
                if not pulled.any():
                    break
                held |= pulled
        return projected

    def _project_out(self, columns: np.ndarray, dual: np.ndarray) -> np.ndarray:
        operator = self.operator
        if columns.size * max(operator.shape) > _MAX_FREE_ENTRIES and not operator.is_dense:
            part = Product(operator, Selection(columns, operator.shape[1]).H)
            return np.stack([row - part @ lsqr(part, row, atol=1e-15, btol=1e-15)[0] for row in dual])
        span = self.workspace.once("free span", lambda: _span(operator.columns(columns)), columns.tobytes())
        if len(span) == operator.shape[0]:
            return np.zeros_like(dual)
        for _ in range(2):  # the second pass removes the first one's rounding
            dual = dual - (dual @ span.conj().T) @ span
        return dual

    def _stationarity(self, x: Array, gradient: Array) -> np.ndarray:
        """With no dual to compare with: how far one proximal gradient step moves x, relative to its pull."""
        step = 1 / self.workspace.largest_eigenvalue
        moved = self.penalty.prox(x + step * gradient, column(step * self.lam, x)) - x
        return np.sqrt(energy(moved) / (step**2 * energy(gradient) + 1e-12 * energy(x) + TINY))

    def zeros(self) -> Array:
        xp = namespace(self.readings)
        shape = (self.lam.size, self.operator.shape[1])
        return cast(xp.zeros(shape, dtype=self.readings.dtype, device=self.readings.device))


def _span(vectors: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the same space."""
    _, sizes, span = np.linalg.svd(vectors / np.sqrt(energy(vectors) + TINY)[:, None], full_matrices=False)
    return span[sizes > 1e-13 * sizes[0]]
