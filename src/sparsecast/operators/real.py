"""Complex readings of a real signal, as a real problem in which both parts count as readings."""

import numpy as np

from ..arrays import Array, cast, is_complex, is_single, namespace
from .core import Matrix, Operator
from .probing import parallel_rows, responses


class RealInput(Operator):
    """A complex operator restricted to real signals: its real part stacked on its imaginary part."""

    def __init__(self, inner: Operator) -> None:
        super().__init__((2 * inner.shape[0], inner.shape[1]), sides=inner.sides)
        self.inner = inner
        self.keeps_precision, self.support = inner.keeps_precision, inner.support
        self.normal_gram = inner.normal_gram and inner.normal_gram.real_part()

    def forward(self, x: Array) -> Array:
        return split_parts(self.inner.forward(x))

    def backward(self, y: Array) -> Array:
        m = self.inner.shape[0]
        parts = cast(y, single=is_single(y), to_complex=True)
        return namespace(y).real(self.inner.backward(parts[..., :m] + 1j * parts[..., m:]))

    def normal(self, x: Array) -> Array:
        if self.normal_gram is not None:
            return super().normal(x)
        image = self.inner.normal(x)
        return namespace(x).real(image) if is_complex(image) else image

    def norm_bound(self) -> float:
        return min(super().norm_bound(), self.inner.norm_bound())

    def local_gains(self) -> np.ndarray | None:
        gains = self.inner.local_gains()
        return None if gains is None else np.tile(gains, 2)

    def _reading_groups(self) -> np.ndarray:
        """Both parts of a reading go together, and with them any reading that is its conjugate."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        m, seen = self.inner.shape[0], responses(self.inner)
        labellings = [*np.split(parallel_rows(np.vstack([seen, seen.conj()])), 2)]
        if self.inner.reading_groups is not None:
            labellings.append(2 * m + np.unique(self.inner.reading_groups, return_inverse=True)[1])
        # A graph that joins each reading to each of its labels.
        ends = np.tile(np.arange(m), len(labellings)), m + np.concatenate(labellings)
        graph = coo_array((np.ones(ends[0].size, bool), ends), shape=(4 * m, 4 * m))
        return np.tile(connected_components(graph, directed=False)[1][:m], 2)

    def _rows(self, indices: np.ndarray) -> Operator:
        m, half = self.inner.shape[0], indices.size // 2
        if np.array_equal(indices[:half] + m, indices[half:]):
            return RealInput(self.inner._rows(indices[:half]))
        return super()._rows(indices)


class _RealMatrix(Matrix):
    """The same for a dense matrix, which stays dense for the faster methods."""

    def __init__(self, inner: Operator) -> None:
        super().__init__(split_parts(inner.matrix.mT).mT, inner.sides)
        self.inner = inner

    def _reading_groups(self) -> np.ndarray | None:
        return RealInput(self.inner).reading_groups


def split_parts(values: Array) -> Array:
    """The real parts followed by the imaginary parts, along the last axis."""
    xp = namespace(values)
    values = cast(values, single=is_single(values), to_complex=True)
    return xp.concat([xp.real(values), xp.imag(values)], axis=-1)


def for_real_signals(operator: Operator, readings: Array) -> tuple[Operator, Array]:
    """The real operator and its readings. A problem that is already real is left alone."""
    if not (operator.is_complex or is_complex(readings)):
        return operator, readings
    return (_RealMatrix if operator.is_dense else RealInput)(operator), split_parts(readings)
