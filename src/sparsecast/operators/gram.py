"""A Gram matrix, A Aᴴ or Aᴴ A, in a form that makes any function of it cheap to apply."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ..arrays import Array, cast, is_single, like

if TYPE_CHECKING:
    from .core import Operator

#: Beside a value of 1, what a factorisation or a transform may leave of a true 0.
ROUNDING = 1e-13

#: Takes the eigenvalues, and gives the gain for each: one set for all rows, or one for each row.
Gains = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Gram:
    """U diag(eigenvalues) Uᴴ. With no U it is diagonal, and with one eigenvalue too, a multiple of I.

    U may have fewer columns than rows. The rest of the space then has the eigenvalue 0, unless there is one
    more eigenvalue than columns, which is the rest's.
    """

    eigenvalues: np.ndarray
    eigenvectors: Operator | None = None

    @property
    def _has_rest(self) -> bool:
        return self.eigenvalues.size > (1 if self.eigenvectors is None else self.eigenvectors.shape[1])

    def counts(self, size: int) -> np.ndarray:
        """How often each eigenvalue occurs, in a matrix of this size."""
        counts = np.ones(self.eigenvalues.size)
        if self.eigenvectors is None or self._has_rest:
            counts[-1] += size - counts.size
        return counts

    def scaled(self, factor: float) -> Self:
        return replace(self, eigenvalues=self.eigenvalues * factor)

    def real_part(self) -> Gram | None:
        """The real part of a complex matrix, if that has such a form too."""
        return self if self.eigenvectors is None or not self.eigenvectors.is_complex else None

    def apply(self, rows: Array, function: Gains) -> Array:
        """`function` of the matrix, times each row."""
        gains, vectors = like(function(self._eigenvalues_for(rows)), rows), self.eigenvectors
        if vectors is None:
            return rows * gains
        if not self._has_rest:
            return vectors.forward(vectors.backward(rows) * gains)
        rest = gains[..., -1:]
        return rows * rest + vectors.forward(vectors.backward(rows) * (gains[..., :-1] - rest))

    def _eigenvalues_for(self, rows: Array) -> np.ndarray:
        return self._single_eigenvalues if is_single(rows) else self.eigenvalues

    @cached_property
    def _single_eigenvalues(self) -> np.ndarray:
        return cast(self.eigenvalues, single=True)


def zero_rounding(values: np.ndarray) -> np.ndarray:
    """Eigenvalues or singular values, with those that are only the rounding of the largest set to 0."""
    return np.where(values > ROUNDING * values.max(), values, 0)


def orthogonal_rows(frame_bound: float) -> Gram:
    return Gram(np.array([float(frame_bound)]))
