"""A penalty laid on a given signal, as terms weight · g(K x)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from ..arrays import Array
from ..operators.core import Matrix, Operator, Product, Selection
from ..operators.differences import cosine_filter
from ..operators.resolvent import Resolvent

if TYPE_CHECKING:
    from .base import Penalty


@dataclass(frozen=True)
class Grid:
    """The unknowns: `copies` signals end to end, each of shape `sides` and flattened in `order`."""

    sides: tuple[int, ...]
    order: str = "C"
    copies: int = 1
    is_real: bool = True

    @property
    def n(self) -> int:
        return math.prod(self.sides)

    def require_each(self, name: str, values: np.ndarray) -> None:
        if values.size != self.n:
            raise ValueError(
                f"{name} has {values.size} entries; it needs one for each of the {self.n} unknowns"
            )


@dataclass(frozen=True, eq=False)
class Term:
    """weight · cost(K x), where K is `analysis`, or the identity if that is None."""

    cost: Penalty
    analysis: Operator | None = None
    weight: float = 1.0
    #: The eigenvalues of Kᴴ K: one number, or one for each DCT coefficient on the grid. None if unknown.
    spectrum: Any = 1.0
    #: Where K is no identity but the term has a proximal map all the same, that map for a weight of 1.
    direct_prox: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def of(self, x: Array) -> Array:
        return x if self.analysis is None else self.analysis.forward(x)

    def adjoint(self, p: Array) -> Array:
        return p if self.analysis is None else self.analysis.backward(p)

    def total(self, x: Array) -> np.ndarray:
        return self.weight * self.cost.total(self.of(x))

    def prox(self, v: Array, step: Any) -> Array:
        """The term's proximal map, where K is the identity or there is a `direct_prox`."""
        return (self.direct_prox or self.cost.prox)(v, step * self.weight)

    def removed(self, v: Array, step: Any) -> Array:
        """What the cost's proximal map takes off v. For a norm it is a projection onto the dual ball."""
        return self.cost.removed(v, step * self.weight)

    def dual_prox(self, p: np.ndarray, step: float) -> np.ndarray:
        """The proximal map of the conjugate, with a step of 1 / `step`, by Moreau's identity."""
        return self.removed(p, 1.0) if self.cost.is_norm else self.removed(p * step, step) / step

    @cached_property
    def squared_norm(self) -> float:
        if self.spectrum is None:
            assert self.analysis is not None
            return Resolvent(self.analysis).largest
        return float(np.max(self.spectrum)) or 1.0

    def lift(self, excess: np.ndarray) -> np.ndarray:
        """The least p with Kᴴ p = excess, which must have no part along the free directions."""
        if self.analysis is None:
            return excess
        return self.of(
            cosine_filter(excess.copy(), self._inverse_spectrum.astype(excess.real.dtype, copy=False))
        )

    @cached_property
    def _inverse_spectrum(self) -> np.ndarray:
        return np.asarray(1 / np.where(self.spectrum > 0, self.spectrum, np.inf))

    @cached_property
    def free(self) -> Operator | None:
        """Orthonormal columns that span the signals which the term does not charge for, if there are any."""
        if self.analysis is not None and np.ndim(self.spectrum):  # each copy's constant
            size = self.spectrum.size
            copies = np.arange(self.analysis.shape[1]) // size
            return Matrix(
                scipy.sparse.csc_array((np.full(copies.size, size**-0.5), (np.arange(copies.size), copies)))
            )
        charged = self.cost.charged()
        if charged is None or charged.all():
            return None
        entries = Selection(np.flatnonzero(~charged), charged.size).H
        return entries if self.analysis is None else Product(self.analysis.H * self.spectrum**-0.5, entries)

    def matrix(self, n: int) -> Any:
        """K's entries, as a sparse matrix."""
        if self.analysis is None:
            return scipy.sparse.eye_array(n, format="csr")
        return scipy.sparse.csr_array(getattr(self.analysis, "tosparse", self.analysis.toarray)())
