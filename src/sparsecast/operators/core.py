"""The operator type, and the combinations that pass on what is known of its structure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from ..arrays import (
    Array,
    cast,
    conjugate,
    energy,
    is_complex,
    is_foreign,
    is_single,
    like,
    namespace,
    probe_rng,
    to_numpy,
)


@dataclass(frozen=True)
class Gram:
    """A Aᴴ = U diag(eigenvalues) Uᴴ. With one eigenvalue and no U, the rows are orthogonal."""

    eigenvalues: np.ndarray
    eigenvectors: "Operator | None" = None


class Operator(LinearOperator):
    """A SciPy `LinearOperator` that keeps what it knows of its own structure.

    Subclasses define `forward` and `backward`, which act on the last axis and keep their argument's
    precision and array library.
    """

    gram: Gram | None = None
    #: The entries, as a dense or sparse matrix, where they are stored.
    matrix: Any = None
    #: Whether single-precision input is processed in single precision.
    keeps_precision = True

    def __init__(self, shape: tuple[int, int], complex_: bool = False) -> None:
        super().__init__(np.dtype(complex if complex_ else float), shape)
        self._tables: dict[tuple[Any, ...], Array] = {}

    def forward(self, x: Array) -> Array:
        raise NotImplementedError

    def backward(self, y: Array) -> Array:
        raise NotImplementedError

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_dense(self) -> bool:
        return self.matrix is not None and not issparse(self.matrix)

    @property
    def frame_bound(self) -> float | None:
        """The number f with A Aᴴ = f I, if the rows are known to be orthogonal."""
        if self.gram is None or self.gram.eigenvalues.size > 1:
            return None
        return self.gram.eigenvalues.item()

    def toarray(self) -> np.ndarray:
        """The entries as a dense NumPy array."""
        if self.matrix is not None:
            return self.matrix.toarray() if issparse(self.matrix) else to_numpy(self.matrix)
        m, n = self.shape
        return self.backward(np.eye(m)).conj() if m <= n else self.forward(np.eye(n)).T

    def columns(self, indices: np.ndarray) -> np.ndarray:
        """The chosen columns, as the rows of a NumPy array."""
        units = np.zeros((indices.size, self.shape[1]))
        units[np.arange(indices.size), indices] = 1
        return self.forward(units)

    def mean_column_energy(self) -> float:
        """trace(A Aᴴ) / n: exact where the entries or the Gram matrix are known, and otherwise probed."""
        m, n = self.shape
        if self.gram is not None:
            return float(self.gram.eigenvalues.mean()) * m / n
        if self.matrix is not None:
            return float(energy(self.matrix.data if issparse(self.matrix) else self.matrix).sum()) / n
        probes = probe_rng().choice([-1.0, 1.0], (int(np.clip(2**16 // m, 1, 64)), m))
        return float(energy(self.backward(probes)).mean()) / n

    def table(self, name: str, values: Array, model: Array) -> Array:
        """`values` at the precision and on the device of `model`, converted only once."""
        key = (name, type(model), str(model.device), is_single(model))
        if key not in self._tables:
            self._tables[key] = like(values, model)
        return self._tables[key]

    def dot(self, x: Any) -> Any:
        if isinstance(x, Operator):
            return Product(self, x)
        if np.isscalar(x):
            return Scaled(self, x)
        if is_foreign(x):
            return self.forward(x) if x.ndim == 1 else self.forward(x.mT).mT
        return super().dot(x)

    def __rmul__(self, x: Any) -> Any:
        return Scaled(self, x) if np.isscalar(x) else super().__rmul__(x)

    def __truediv__(self, x: float) -> "Operator":
        return Scaled(self, 1 / x)

    def _matmat(self, x: np.ndarray) -> np.ndarray:
        return self.forward(cast(np.asarray(x).T)).T

    def _rmatmat(self, y: np.ndarray) -> np.ndarray:
        return self.backward(cast(np.asarray(y).T)).T

    _matvec = _matmat
    _rmatvec = _rmatmat

    def _adjoint(self) -> "Operator":
        return Adjoint(self)


def orthogonal_rows(frame_bound: float) -> Gram:
    return Gram(np.array([float(frame_bound)]))


def by_parts(real_map: Callable[[Array], Array], x: Array) -> Array:
    """A real linear map of complex input."""
    xp = namespace(x)
    real, imaginary = (
        cast(real_map(part), single=is_single(x), to_complex=True) for part in (xp.real(x), xp.imag(x))
    )
    return real + 1j * imaginary


class Matrix(Operator):
    """A stored matrix, dense or sparse."""

    def __init__(self, matrix: Any) -> None:
        super().__init__(tuple(matrix.shape), is_complex(matrix))
        self.matrix = matrix
        self.keeps_precision = not issparse(matrix)

    def forward(self, x: Array) -> Array:
        return self._multiply(x, transpose=True)

    def backward(self, y: Array) -> Array:
        return conjugate(self._multiply(conjugate(y), transpose=False))

    def columns(self, indices: np.ndarray) -> np.ndarray:
        if issparse(self.matrix):
            return self.matrix[:, indices].toarray().T
        return to_numpy(self.matrix).T[indices]

    def _multiply(self, rows: Array, transpose: bool) -> Array:
        if is_complex(rows) and not self.is_complex:  # spares a complex copy of the matrix
            return by_parts(partial(self._multiply, transpose=transpose), rows)
        if issparse(self.matrix):
            return ((self.matrix if transpose else self.matrix.T) @ rows.T).T
        own = self.matrix if is_foreign(rows) else to_numpy(self.matrix)
        entries = self.table("entries", own, rows)
        return cast(rows, single=is_single(rows), to_complex=self.is_complex) @ (
            entries.mT if transpose else entries
        )


class Adjoint(Operator):
    def __init__(self, inner: Operator) -> None:
        super().__init__(inner.shape[::-1], inner.is_complex)
        self.inner = inner
        self.keeps_precision = inner.keeps_precision
        if inner.shape[0] == inner.shape[1] and inner.frame_bound is not None:
            self.gram = inner.gram

    def forward(self, x: Array) -> Array:
        return self.inner.backward(x)

    def backward(self, y: Array) -> Array:
        return self.inner.forward(y)


class Scaled(Operator):
    def __init__(self, inner: Operator, factor: Any) -> None:
        self.inner, self.factor = inner, np.asarray(factor).item()
        super().__init__(inner.shape, inner.is_complex or isinstance(self.factor, complex))
        self.keeps_precision = inner.keeps_precision
        if inner.gram is not None:
            self.gram = Gram(inner.gram.eigenvalues * abs(factor) ** 2, inner.gram.eigenvectors)

    def forward(self, x: Array) -> Array:
        return self.inner.forward(x) * self.factor

    def backward(self, y: Array) -> Array:
        return self.inner.backward(y * self.factor.conjugate())


class Product(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape[1] != right.shape[0]:
            raise ValueError(f"cannot compose operators of shapes {left.shape} and {right.shape}")
        super().__init__((left.shape[0], right.shape[1]), left.is_complex or right.is_complex)
        self.left, self.right = left, right
        self.keeps_precision = left.keeps_precision and right.keeps_precision
        if left.gram is not None and right.frame_bound is not None:
            self.gram = Gram(left.gram.eigenvalues * right.frame_bound, left.gram.eigenvectors)

    def forward(self, x: Array) -> Array:
        return self.left.forward(self.right.forward(x))

    def backward(self, y: Array) -> Array:
        return self.right.backward(self.left.backward(y))
