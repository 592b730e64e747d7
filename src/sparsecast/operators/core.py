"""The operator type, and the combinations that pass on what is known of its structure."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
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
from ..parallel import cores
from .gram import Gram, orthogonal_rows

_PROBED_ENTRIES = 2**16  # so many random signs estimate a trace to about 1%
_MAX_PROBES = 64
_FEW_ENTRIES = 0.2  # a share of the entries, below which scattering them is quicker than a gather of all
_THREADED_ENTRIES = 2**17  # a smaller transform is over before another thread has woken


class Operator(LinearOperator):
    """A SciPy `LinearOperator` that keeps what it knows of its own structure.

    A subclass calls `super().__init__((m, n), complex_, sides=...)` and defines `forward` and `backward`.
    They apply A and Aᴴ along the last axis of an array, and keep its precision. All else is optional.
    """

    #: The signal's shape, if it is known. The operator takes the signal flattened by rows.
    sides: tuple[int, ...] | None = None
    #: The entries, as a dense or sparse matrix, where they are stored.
    matrix: Any = None
    #: Aᴴ A, where it is cheaper to apply than A and then Aᴴ.
    normal_gram: Gram | None = None
    #: True where the signal may be other than 0, if the operator knows that it is 0 elsewhere.
    support: np.ndarray | None = None
    #: The blocks and their variances, if the operator is spatially coupled.
    coupling: Any = None
    #: Whether single-precision input is processed in single precision.
    keeps_precision = True
    #: False where A Aᴴ is known to have no simple form, which spares the search for one.
    is_worth_probing = True

    def __init__(
        self, shape: tuple[int, int], complex_: bool = False, *, sides: tuple[int, ...] | None = None
    ) -> None:
        super().__init__(np.dtype(complex if complex_ else float), shape)
        self._tables: dict[tuple[Any, ...], Array] = {}
        if sides is not None:
            self.sides = tuple(sides)

    def forward(self, x: Array) -> Array:
        """A x, along the last axis."""
        raise NotImplementedError

    def backward(self, y: Array) -> Array:
        """Aᴴ y, along the last axis."""
        raise NotImplementedError

    def normal(self, x: Array) -> Array:
        """Aᴴ A x, along the last axis, by the fastest way."""
        if self.normal_gram is not None:
            return self.normal_gram.apply(x, lambda eigenvalues: eigenvalues)
        return self.backward(self.forward(x))

    # Subclasses override the private methods, and so share the caching.
    @cached_property
    def gram(self) -> Gram | None:
        """A Aᴴ, where its eigendecomposition is known."""
        return self._gram()

    @cached_property
    def reading_groups(self) -> np.ndarray | None:
        """A label for each reading, equal for those that must be left out together. None if none must.

        Readings in one group predict each other far better than they predict the signal: a point's coils,
        conjugate twins, the points of a line, or repeats.
        """
        return self._reading_groups()

    def _gram(self) -> Gram | None:
        return None

    def _reading_groups(self) -> np.ndarray | None:
        return None

    def groups_after(self, inner: Operator) -> np.ndarray | None:
        """The reading groups of `self @ inner`."""
        return self.reading_groups

    def coupling_after(self, coupling: Any) -> Any:
        """That of `self @ inner`, given `inner`'s. None unless the rows keep to their blocks."""
        return None

    def norm_bound(self) -> float:
        """A bound on ‖A‖² that costs no product, or infinity."""
        known = self.gram or self.normal_gram
        return np.inf if known is None else float(known.eigenvalues.max())

    def local_gains(self) -> np.ndarray | None:
        """For each reading, about the top eigenvalue of A Aᴴ among it and its neighbours, if that is known.

        Where there is no exact resolvent, this diagonal can stand in for A Aᴴ in a gradient step.
        """
        return None

    def parts(self) -> Iterator[Operator]:
        """The operator, and all that it is built from."""
        yield self
        for value in list(vars(self).values()):
            if isinstance(value, Operator):
                yield from value.parts()

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_dense(self) -> bool:
        return self.matrix is not None and not issparse(self.matrix)

    @property
    def frame_bound(self) -> float | None:
        """The number f with A Aᴴ = f I, if the rows are known to be orthogonal."""
        if self.gram is None or self.gram.eigenvalues.size > 1 or self.gram.eigenvectors is not None:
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
            return float(self.gram.eigenvalues @ self.gram.counts(m)) / n
        if self.normal_gram is not None:
            return float(self.normal_gram.eigenvalues @ self.normal_gram.counts(n)) / n
        if self.matrix is not None:
            return float(energy(self.matrix.data if issparse(self.matrix) else self.matrix).sum()) / n
        probes = probe_rng().choice([-1.0, 1.0], (int(np.clip(_PROBED_ENTRIES // m, 1, _MAX_PROBES)), m))
        return float(energy(self.backward(probes)).mean()) / n

    def table(self, name: str, values: Array, model: Array) -> Array:
        """`values` at the precision and on the device of `model`, converted only once."""
        key = (name, type(model), str(model.device), is_single(model))
        if key not in self._tables:
            self._tables[key] = like(values, model)
        return self._tables[key]

    def __getitem__(self, rows: Any) -> Operator:
        """The operator that takes only these readings: indices, a slice or a boolean mask."""
        m = self.shape[0]
        if isinstance(rows, tuple):
            raise IndexError("an operator is indexed by its rows alone, as in A[rows]")
        try:
            indices = np.arange(m)[to_numpy(rows) if is_foreign(rows) else rows]
        except IndexError as error:
            raise IndexError(f"rows must choose among the operator's {m} rows: {error}") from None
        if indices.ndim > 1 or not indices.size:
            raise IndexError(f"rows chooses an array of shape {indices.shape}; it must list at least one row")
        return self._rows(np.atleast_1d(indices))

    def _rows(self, indices: np.ndarray) -> Operator:
        return Product(Selection(indices, self.shape[0]), self)

    def dot(self, x: Any) -> Any:
        if isinstance(x, Operator):
            return Product(self, x)
        if np.isscalar(x):
            return Scaled(self, x)
        if is_foreign(x):
            return self.matvec(x) if x.ndim == 1 else self._on_columns(self.matvec, x)
        return super().dot(x)

    def __rmul__(self, x: Any) -> Any:
        return Scaled(self, x) if np.isscalar(x) else super().__rmul__(x)

    def __truediv__(self, x: float) -> Operator:
        return Scaled(self, 1 / x)

    def __neg__(self) -> Operator:
        return Scaled(self, -1)

    def matvec(self, x: Array) -> Array:
        """A x for a vector or one column or, as from SciPy 1.18, for a batch along the last axis."""
        return self._on_vectors(self.forward, x, self.shape[1])

    def rmatvec(self, x: Array) -> Array:
        """Aᴴ x, for the same shapes as `matvec`."""
        return self._on_vectors(self.backward, x, self.shape[0])

    def _on_vectors(self, product: Callable[[Array], Array], x: Array, size: int) -> Array:
        if not is_foreign(x):
            x = cast(np.asarray(x))
        elif not self.keeps_precision:
            return like(self._on_vectors(product, to_numpy(x), size), x)
        if x.shape == (size, 1):
            return product(x[:, 0])[:, None]
        if not x.ndim or x.shape[-1] != size:
            raise ValueError(f"dimension mismatch: x has shape {tuple(x.shape)}, which must end in {size}")
        if x.ndim < 3:
            return product(cast(x, single=is_single(x)))
        reshape = namespace(x).reshape
        return reshape(product(reshape(cast(x, single=is_single(x)), (-1, size))), (*x.shape[:-1], -1))

    _matvec = matvec
    _rmatvec = rmatvec

    def _matmat(self, x: np.ndarray) -> np.ndarray:
        return self._on_columns(self.matvec, np.asarray(x))

    def _rmatmat(self, y: np.ndarray) -> np.ndarray:
        return self._on_columns(self.rmatvec, np.asarray(y))

    @staticmethod
    def _on_columns(product: Callable[[Array], Array], x: Array) -> Array:
        """One column goes as it is: transposed, a 1 x 1 array would be taken for a column all the same."""
        return product(x) if x.shape[1:] == (1,) else product(x.mT).mT

    def _adjoint(self) -> Operator:
        return Adjoint(self)


def workers_for(entries: int) -> int:
    """How many threads a transform of so many entries can use."""
    return cores() if entries >= _THREADED_ENTRIES else 1


def by_parts(real_map: Callable[[Array], Array], x: Array) -> Array:
    """A real linear map of complex input."""
    xp = namespace(x)
    real, imaginary = (
        cast(real_map(part), single=is_single(x), to_complex=True) for part in (xp.real(x), xp.imag(x))
    )
    return real + 1j * imaginary


class Matrix(Operator):
    """A stored matrix, dense or sparse."""

    def __init__(self, matrix: Any, sides: tuple[int, ...] | None = None) -> None:
        super().__init__(tuple(matrix.shape), is_complex(matrix), sides=sides)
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

    def _rows(self, indices: np.ndarray) -> Operator:
        if is_foreign(self.matrix):
            entries = namespace(self.matrix).take(self.matrix, like(indices, self.matrix), axis=0)
        else:
            entries = self.matrix[indices]
        chosen, pick = Matrix(entries, self.sides), Selection(indices, self.shape[0])
        chosen.gram, chosen.reading_groups = Product(pick, self).gram, pick.groups_after(self)
        return chosen

    def _multiply(self, rows: Array, transpose: bool) -> Array:
        if is_complex(rows) and not self.is_complex:  # spares a complex copy of the matrix
            return by_parts(partial(self._multiply, transpose=transpose), rows)
        if issparse(self.matrix):
            return like(((self.matrix if transpose else self.matrix.T) @ to_numpy(rows).T).T, rows)
        if is_foreign(self.matrix) and not is_foreign(rows):  # a few vectors travel, not the matrix
            return like(self._multiply(like(rows, self.matrix), transpose), rows)
        own = self.matrix if namespace(rows) is namespace(self.matrix) else to_numpy(self.matrix)
        entries = self.table("entries", own, rows)
        return cast(rows, single=is_single(rows), to_complex=self.is_complex) @ (
            entries.mT if transpose else entries
        )


class Selection(Operator):
    """Picks entries, in the given order."""

    def __init__(self, indices: np.ndarray, n: int) -> None:
        super().__init__((indices.size, n))
        self.indices = indices
        # The adjoint scatters. It is written as a gather, which the array API has, from a zero-padded copy.
        self._sources = np.full(n, indices.size)
        self._sources[indices] = np.arange(indices.size)
        self.has_repeats = np.count_nonzero(self._sources < indices.size) < indices.size

    def forward(self, x: Array) -> Array:
        return gather(x, self.table("indices", self.indices, x))

    def backward(self, y: Array) -> Array:
        if self.has_repeats:
            return like((self._sums @ to_numpy(y).T).T, y)
        if isinstance(y, np.ndarray) and self.shape[0] < _FEW_ENTRIES * self.shape[1]:
            spread = np.zeros((*y.shape[:-1], self.shape[1]), y.dtype)
            spread[..., self.indices] = y
            return spread
        xp = namespace(y)
        if self.shape[0] < self.shape[1]:
            y = xp.concat([y, xp.zeros_like(y[..., :1])], axis=-1)
        return gather(y, self.table("sources", self._sources, y))

    @cached_property
    def _sums(self) -> csr_array:
        m, n = self.shape
        return csr_array((np.ones(m, np.float32), (self.indices, np.arange(m))), shape=(n, m))

    def _gram(self) -> Gram | None:
        if not self.has_repeats:
            return orthogonal_rows(1)
        _, labels, counts = np.unique(self.indices, return_inverse=True, return_counts=True)
        vectors = csr_array((counts[labels] ** -0.5, (np.arange(labels.size), labels)))
        return Gram(counts.astype(float), Matrix(vectors))

    def _reading_groups(self) -> np.ndarray | None:
        return self.indices if self.has_repeats else None

    def groups_after(self, inner: Operator) -> np.ndarray | None:
        return self.reading_groups if inner.reading_groups is None else inner.reading_groups[self.indices]

    def coupling_after(self, coupling: Any) -> Any:
        return None if self.has_repeats else coupling.on_rows(self.indices)

    def _rows(self, indices: np.ndarray) -> Operator:
        return Selection(self.indices[indices], self.shape[1])


def gather(x: Array, indices: Array) -> Array:
    if isinstance(x, np.ndarray):
        return x.take(indices, axis=-1, mode="wrap")  # skips the bounds check
    return namespace(x).take(x, indices, axis=x.ndim - 1)


class Adjoint(Operator):
    def __init__(self, inner: Operator) -> None:
        is_square = inner.shape[0] == inner.shape[1]
        super().__init__(inner.shape[::-1], inner.is_complex, sides=inner.sides if is_square else None)
        self.inner = inner
        self.keeps_precision = inner.keeps_precision

    def forward(self, x: Array) -> Array:
        return self.inner.backward(x)

    def backward(self, y: Array) -> Array:
        return self.inner.forward(y)

    def _gram(self) -> Gram | None:
        is_unitary = self.shape[0] == self.shape[1] and self.inner.frame_bound is not None
        return self.inner.gram if is_unitary else self.inner.normal_gram

    def norm_bound(self) -> float:
        return self.inner.norm_bound()

    def _adjoint(self) -> Operator:
        return self.inner


class Scaled(Operator):
    def __init__(self, inner: Operator, factor: Any) -> None:
        self.inner, self.factor = inner, np.asarray(factor).item()
        super().__init__(inner.shape, inner.is_complex or isinstance(self.factor, complex), sides=inner.sides)
        self.keeps_precision, self._power = inner.keeps_precision, abs(self.factor) ** 2
        self.normal_gram = inner.normal_gram and inner.normal_gram.scaled(self._power)
        self.support, self.coupling = inner.support, inner.coupling and inner.coupling.scaled(self._power)

    def forward(self, x: Array) -> Array:
        return self.inner.forward(x) * self.factor

    def backward(self, y: Array) -> Array:
        return self.inner.backward(y * self.factor.conjugate())

    def normal(self, x: Array) -> Array:
        return super().normal(x) if self.normal_gram else self.inner.normal(x) * self._power

    def _gram(self) -> Gram | None:
        return self.inner.gram and self.inner.gram.scaled(self._power)

    def _reading_groups(self) -> np.ndarray | None:
        return self.inner.reading_groups

    def norm_bound(self) -> float:
        return self.inner.norm_bound() * self._power if self._power else 0.0

    def local_gains(self) -> np.ndarray | None:
        gains = self.inner.local_gains()
        return None if gains is None else gains * self._power

    def _rows(self, indices: np.ndarray) -> Operator:
        return Scaled(self.inner._rows(indices), self.factor)


class Product(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape[1] != right.shape[0]:
            raise ValueError(f"cannot compose operators of shapes {left.shape} and {right.shape}")
        sides = right.sides or (left.sides if right.shape[0] == right.shape[1] else None)
        super().__init__((left.shape[0], right.shape[1]), left.is_complex or right.is_complex, sides=sides)
        self.left, self.right = left, right
        self.keeps_precision = left.keeps_precision and right.keeps_precision
        self.coupling = right.coupling and left.coupling_after(right.coupling)

    def forward(self, x: Array) -> Array:
        return self.left.forward(self.right.forward(x))

    def backward(self, y: Array) -> Array:
        return self.right.backward(self.left.backward(y))

    def normal(self, x: Array) -> Array:
        return self.right.backward(self.left.normal(self.right.forward(x)))

    def _gram(self) -> Gram | None:
        bound = self.right.frame_bound
        return None if bound is None else self.left.gram and self.left.gram.scaled(bound)

    def _reading_groups(self) -> np.ndarray | None:
        return self.left.groups_after(self.right)

    def groups_after(self, inner: Operator) -> np.ndarray | None:
        return self.left.groups_after(Product(self.right, inner))

    def coupling_after(self, coupling: Any) -> Any:
        inner = self.right.coupling_after(coupling)
        return inner and self.left.coupling_after(inner)

    def norm_bound(self) -> float:
        bounds = self.left.norm_bound(), self.right.norm_bound()
        return min(super().norm_bound(), bounds[0] * bounds[1] if all(bounds) else 0.0)

    def _rows(self, indices: np.ndarray) -> Operator:
        chosen = Product(self.left._rows(indices), self.right)
        chosen.sides = self.sides
        return chosen
