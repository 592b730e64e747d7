"""The elastic net (Zou and Hastie, 2005), and its two ends: the l1 norm and ridge."""

from typing import Any, Self

import numpy as np

from .. import checks
from ..arrays import Array, clip, column, energy, is_complex, like, namespace, to_numpy
from .analysis import analysis_term
from .base import Penalty, ThresholdRule, checked_weights, positive_part
from .conic import Conic
from .terms import Grid, Term


class ElasticNet(Penalty):
    """c(x) = l1_ratio · Σ wⱼ |xⱼ| + (1 − l1_ratio) / 2 · Σ |xⱼ|².

    `weights` has one entry for each component or, in `predict` and `simulate`, for each block. A zero
    weight lifts the l1 part. `nonnegative` adds the constraint x ≥ 0.
    """

    convex = keeps_precision = True

    def __init__(self, l1_ratio: float = 0.5, *, weights: Any = None, nonnegative: bool = False) -> None:
        self.l1_ratio = checks.number("l1_ratio", l1_ratio, 0, 1)
        self.weights = checked_weights(weights)
        self.nonnegative = bool(nonnegative)

    @property
    def ridge(self) -> float:
        return 1 - self.l1_ratio

    def l1_weights(self, n: int) -> np.ndarray:
        """The coefficient of each |xⱼ|."""
        return np.full(n, self.l1_ratio) * (1 if self.weights is None else self.weights)

    @property
    def typical_weight(self) -> float:
        return self.l1_ratio * (1.0 if self.weights is None else float(self.weights.mean()))

    def with_sign(self) -> Self:
        return self.replaced(nonnegative=True)

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        size = xp.abs(x)
        cost = self.weighted(size, x)
        if self.ridge:
            cost = self.l1_ratio * cost + self.ridge / 2 * size**2
        return xp.where(x < 0, xp.full_like(cost, np.inf), cost) if self.nonnegative else cost

    def prox(self, v: Array, step: Array) -> Array:
        xp = namespace(v)
        threshold, _, slope = self.threshold_rule(like(step, v))
        if self.nonnegative:
            shrunk = positive_part(v - threshold)
        elif is_complex(v):
            size = xp.abs(v)
            shrunk = v * (positive_part(size - threshold) / (size + xp.finfo(size.dtype).smallest_normal))
        else:
            shrunk = v - clip(v, -threshold, threshold)
        return shrunk * slope if self.ridge else shrunk

    def threshold_rule(self, step: Array) -> ThresholdRule:
        threshold = self.weighted(step * self.l1_ratio, step)
        return ThresholdRule(threshold, threshold, 1 / (1 + step * self.ridge) if self.ridge else 1.0)

    def mean_slope(self, v: Array, x: Array, step: np.ndarray) -> np.ndarray:
        if is_complex(x):
            return super().mean_slope(v, x, step)
        if isinstance(x, np.ndarray):
            support = np.array([np.count_nonzero(row) for row in x != 0])
        else:
            support = to_numpy(namespace(x).count_nonzero(x, axis=-1))
        return support / (x.shape[-1] * (1 + step * self.ridge))

    def conjugate(self, v: Array) -> Array:
        xp, excess = namespace(v), self._excess(v)
        if self.ridge:
            return excess**2 / (2 * self.ridge)
        return xp.where(excess > 0, xp.full_like(excess, np.inf), excess)

    def dual_scale(self, p: Array) -> np.ndarray:
        if self.ridge:
            return np.ones(p.shape[0])
        size = self._size(p)
        if self.weights is not None:
            size = size / like(np.where(self.weights > 0, self.weights, np.inf), p)
        return 1 / np.maximum(to_numpy(namespace(p).max(size, axis=-1)), 1)

    def dual_total(self, p: Array, scale: np.ndarray) -> np.ndarray:
        if not self.ridge:
            return np.zeros(p.shape[0])
        return energy(self._excess(p * column(scale, p))) / (2 * self.ridge)

    def charged(self) -> np.ndarray | None:
        return None if self.ridge or self.weights is None else self.weights > 0

    def conic(self) -> Conic:
        radius = self.l1_ratio * (1.0 if self.weights is None else self.weights)
        return Conic(quadratic=self.ridge, radius=radius, lower=0.0 if self.nonnegative else -np.inf)

    def _size(self, p: Array) -> Array:
        """The part of each dual entry that counts: under x ≥ 0, a negative one is met by the bound."""
        return p if self.nonnegative else namespace(p).abs(p)

    def _excess(self, p: Array) -> Array:
        return positive_part(self._size(p) - self.weighted(self.l1_ratio, p))


class L1(ElasticNet):
    """c(x) = Σ wⱼ |xⱼ|: the LASSO, or basis pursuit at `lam=0`. See `ElasticNet` for the first options.

    With `basis`, the cost is on the signal's transform (the analysis form), and `weights` on its entries. It
    is `"dct"`, a wavelet's name, or a matrix whose columns are an orthonormal basis or a tight frame.
    `invariant` averages a wavelet's cost over all circular shifts of the signal.
    """

    l1_ratio = 1.0

    def __init__(
        self, weights: Any = None, *, nonnegative: bool = False, basis: Any = None, invariant: bool = False
    ) -> None:
        self.weights = checked_weights(weights)
        self.nonnegative = bool(nonnegative)
        self.basis = None if isinstance(basis, str) and basis == "identity" else basis
        self.invariant = bool(invariant)
        if self.invariant and self.basis is None:
            raise ValueError("invariant is true, which needs basis to name a wavelet, such as 'haar'")
        if self.invariant and weights is not None:
            raise ValueError("weights is given with invariant, whose coefficients have no fixed places")

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.basis is None

    def terms(self, grid: Grid) -> list[Term]:
        if self.basis is None:
            return super().terms(grid)
        return [analysis_term(L1(self.weights), self.basis, self.invariant, grid)]


class L2(ElasticNet):
    """c(x) = ½ Σ |xⱼ|²: ridge regression, or the minimum-norm solution at `lam=0`."""

    l1_ratio = 0.0
    degree = 2.0

    def __init__(self, *, nonnegative: bool = False) -> None:
        self.nonnegative = bool(nonnegative)
