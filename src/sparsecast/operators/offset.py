"""Taking a free constant out of a problem, and finding it again afterwards."""

from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from ..arrays import Array, energy, to_numpy
from .core import Matrix, Operator, Product
from .pieces import Complement

_UNSEEN = 1e-12  # a constant whose readings have less of a typical signal's energy leaves only rounding
_MAX_DENSIFIED = 2**22  # entries, up to which a sparse matrix is quicker made dense than left as a product


class Offset:
    """A free multiple of `direction` in the readings: A·1 for a signal's mean, or ones for an intercept.

    It explains whatever lies along that direction, so the rest is fitted without it: solve with
    `offset.operator` and `offset.remove(readings)`, then ask for `offset.best(readings, x)`. One reading is
    lost, and white noise stays white. Readings and signals lie along the last axis.

    A·1 counts as measured if it has more than `least` of the energy that a random signal's readings have.
    If it does not, nothing is removed and the best offset is 0.
    """

    def __init__(
        self, operator: Operator, direction: np.ndarray | None = None, *, least: float = _UNSEEN
    ) -> None:
        self._whole, n = operator, operator.shape[1]
        self.direction = operator.forward(np.ones(n)) if direction is None else direction
        floor = least * operator.mean_column_energy() * n if direction is None else 0
        self.is_measured = bool(energy(self.direction) > floor)

    @cached_property
    def _complement(self) -> Complement:
        return Complement(self.direction)

    @cached_property
    def operator(self) -> Operator:
        """The operator with the direction projected out. A dense matrix stays dense."""
        whole = self._whole
        if not self.is_measured:
            return whole
        is_small = issparse(whole.matrix) and whole.shape[0] * whole.shape[1] <= _MAX_DENSIFIED
        if not (is_small or isinstance(whole.matrix, np.ndarray)):
            return Product(self._complement, whole)
        rest = Matrix(self._complement.forward(whole.toarray().T).T, whole.sides)
        rest.reading_groups = self._complement.groups_after(whole)
        return rest

    def remove(self, readings: Array) -> Array:
        """The readings that go with `operator`."""
        return self._complement.forward(readings) if self.is_measured else readings

    def best(self, readings: Array, x: Array = None) -> np.ndarray:
        """The offset that best explains what each estimate `x` (by default 0) leaves of its readings."""
        residual = to_numpy(readings) - (0 if x is None else to_numpy(self._whole.forward(x)))
        if not self.is_measured:
            return np.zeros(residual.shape[:-1])
        return np.vecdot(self.direction, residual) / energy(self.direction)
