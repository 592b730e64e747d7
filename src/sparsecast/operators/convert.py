"""From whatever the user calls A to an `Operator`, checked."""

from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
import scipy.sparse

from .. import checks
from ..arrays import (
    Array,
    cast,
    energy,
    is_complex,
    keep_freed_memory,
    like,
    namespace,
    probe_rng,
    standard_normal,
    to_numpy,
)
from .core import Matrix, Operator, Product, by_parts
from .probing import notice_orthogonal_rows
from .real import for_real_signals

# Users' operators may compute in single precision, so probes allow for its rounding.
_ADJOINT_TOLERANCE = 1e-4
_checked: WeakSet[Operator] = WeakSet()  # instances of users' own subclasses


class Foreign(Operator):
    """A SciPy or PyLops operator, applied to one vector at a time."""

    keeps_precision = False

    def __init__(self, inner: Any) -> None:
        m, n = map(int, inner.shape)
        self.inner = inner
        # A declared dtype is often a default, so the output decides.
        super().__init__((m, n), np.iscomplexobj(inner.matvec(np.ones(n))))

    def forward(self, x: Array) -> Array:
        return self._apply(self.inner.matvec, x)

    def backward(self, y: Array) -> Array:
        return self._apply(self.inner.rmatvec, y)

    def _apply(self, product: Any, rows: Array) -> Array:
        if is_complex(rows) and not self.is_complex:  # a real operator may drop imaginary parts
            return by_parts(partial(self._apply, product), rows)
        if rows.ndim > 1:
            return np.stack([self._apply(product, row) for row in rows])
        return cast(np.ravel(product(np.array(rows, dtype=self.dtype))))  # copied: it may work in place


def as_operator(A: Any) -> Operator:
    """An array, sparse matrix, or SciPy or PyLops operator as an `Operator`.

    An operator that the user wrote is probed: its adjoint must be right, and orthogonal rows are noticed.
    """
    if isinstance(A, Operator):
        for part in A.parts():
            if not (type(part).__module__.startswith("sparsecast.") or part in _checked):
                check_adjoint(part)
                notice_orthogonal_rows(part)
                _checked.add(part)
        return A
    if hasattr(A, "measurements"):
        raise TypeError("A is a design; pass design.operator()")
    if scipy.sparse.issparse(A):
        return _sparse(A)
    if hasattr(A, "matvec") and hasattr(A, "shape"):
        operator = Foreign(A)
        check_adjoint(operator)
        notice_orthogonal_rows(operator)
        return operator
    matrix = checks.as_array("A", A, finite=False)
    if matrix.ndim != 2:
        raise ValueError(f"A has shape {tuple(matrix.shape)}; it must be a matrix of shape (m, n)")
    with np.errstate(all="ignore"):  # one matrix product finds a NaN far sooner than a test of each entry
        row_sums = to_numpy(matrix @ namespace(matrix).ones_like(matrix[0, :]))
    if not np.isfinite(row_sums).all():
        checks.require_finite("A", matrix)
    return Matrix(matrix)


def _sparse(A: Any) -> Operator:
    if A.ndim != 2 or 0 in A.shape:
        raise ValueError(f"A has shape {A.shape}; it must be a non-empty matrix of shape (m, n)")
    matrix = scipy.sparse.csc_array(A, dtype=complex if is_complex(A) else float)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        bad = np.argmin(np.isfinite(entries.data))
        raise ValueError(
            f"A[{entries.row[bad]}, {entries.col[bad]}] is {entries.data[bad]}; every entry must be finite"
        )
    return Matrix(matrix)


def check_adjoint(A: Any) -> None:
    """Raise `ValueError` unless ⟨A u, v⟩ = ⟨u, Aᴴ v⟩ for random u and v."""
    operator = A if isinstance(A, Operator) else Foreign(A)
    rng = probe_rng()
    v, u = (standard_normal(rng, (2, size), operator.is_complex) for size in operator.shape)
    image = operator.forward(u)
    try:
        preimage = operator.backward(v)
    except (NotImplementedError, AttributeError, TypeError, RecursionError) as error:
        raise ValueError("A has no working adjoint; give the operator an rmatvec that applies Aᴴ") from error
    if (np.shape(image), np.shape(preimage)) != (v.shape, u.shape):
        raise ValueError(
            f"A gave shapes {np.shape(image)} and {np.shape(preimage)} where {v.shape} and {u.shape} were "
            "due; forward and backward must act along the last axis, on one signal to a row"
        )
    if not (np.isfinite(image).all() and np.isfinite(preimage).all()):
        raise ValueError("A gave NaN or inf for finite input; check the operator's matvec and rmatvec")
    left, right = np.vecdot(v, image), np.vecdot(preimage, u)
    if np.any(np.abs(left - right) > _ADJOINT_TOLERANCE * np.sqrt(energy(image))):
        raise ValueError(
            f"A has a wrong adjoint: <A u, v> = {left[0]:.6g} but <u, Aᴴ v> = {right[0]:.6g}; "
            "rmatvec must apply the conjugate transpose of matvec, at the same scale"
        )


def in_basis(operator: Operator, synthesis: Operator | None) -> Operator:
    """The operator that acts on coefficients. A dense matrix stays dense, for the faster methods."""
    if synthesis is None:
        return operator
    if not isinstance(operator.matrix, np.ndarray):
        return Product(operator, synthesis)
    product = Matrix(np.conj(synthesis.backward(np.conj(operator.matrix))), synthesis.sides)
    product.gram, product.reading_groups = Product(operator, synthesis).gram, operator.reading_groups
    return product


def checked_system(A: Any, y: Any, real: bool) -> tuple[Operator, Array, bool]:
    """The operator, the readings with one signal to a row, and whether the user gave several signals."""
    operator = as_operator(A)
    readings = checks.as_array("y", y, finite=False)
    checks.require_finite("y", readings, "; to leave blank readings out, pass np.ma.masked_invalid(y)")
    m = operator.shape[0]
    if readings.ndim not in (1, 2) or readings.shape[0] != m:
        raise ValueError(
            f"y has shape {tuple(readings.shape)}, but A has {m} rows; y must have shape ({m},), "
            f"or ({m}, k) with one signal to a column"
            + "; if the run stopped early, pass A[:len(y)]"
            * (readings.ndim == 1 and readings.shape[0] < m)
        )
    if operator.is_dense:
        if namespace(operator.matrix) is not np:
            readings = like(readings, operator.matrix)
    elif not operator.keeps_precision:  # sparse matrices and foreign operators work on NumPy arrays only
        readings = to_numpy(readings)
    several = readings.ndim == 2
    keep_freed_memory(operator.shape[1] * (readings.shape[1] if several else 1))
    rows = readings.mT if several else readings[None, :]
    if real:
        return *for_real_signals(operator, rows), several
    return operator, cast(rows, to_complex=operator.is_complex), several


def unmasked(y: Any) -> tuple[Any, np.ndarray | None]:
    """y with zeros for its masked readings, and which rows are not masked."""
    if not (isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y) and y.ndim):
        return y, None
    missing = np.ma.getmaskarray(y).reshape(len(y), -1)
    if np.any(missing != missing[:, :1]):
        raise ValueError("y's columns have different readings masked; take each column on its own")
    return y.filled(0), ~missing[:, 0]


def without_masked(A: Any, y: Any) -> tuple[Any, Any, np.ndarray | None]:
    """The rows whose readings are not masked, and which those are if any is."""
    y, present = unmasked(y)
    if present is None:
        return A, y, None
    if not present.any():
        raise ValueError("every reading is masked, so nothing is measured")
    return checked_system(A, y, False)[0][present], y[present], present


def on_numpy(operator: Operator) -> Operator:
    """The same operator, with another library's dense matrix copied into NumPy."""
    is_foreign = operator.is_dense and not isinstance(operator.matrix, np.ndarray)
    return Matrix(to_numpy(operator.matrix), operator.sides) if is_foreign else operator
