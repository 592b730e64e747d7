"""The elastic net, and its two ends: the l1 norm and ridge."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, energy, is_complex, like, namespace, to_numpy
from .base import Penalty, ThresholdRule, checked_weights, positive_part


class ElasticNet(Penalty):
    """c(x) = l1_ratio · Σ wⱼ |xⱼ| + (1 − l1_ratio) / 2 · Σ |xⱼ|².

    `weights` has one entry for each component or, in `predict` and `simulate`, for each block. A zero
    weight lifts the l1 part. `nonnegative` adds the constraint x ≥ 0.
    """

    convex = True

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
            shrunk = v - xp.clip(v, -threshold, threshold)
        return shrunk * slope if self.ridge else shrunk

    def threshold_rule(self, step: Array) -> ThresholdRule:
        threshold = self.weighted(step * self.l1_ratio, step)
        return ThresholdRule(threshold, threshold, 1 / (1 + step * self.ridge) if self.ridge else 1.0)

    def conjugate(self, v: Array) -> Array:
        xp = namespace(v)
        excess = positive_part(self._pull(v) - self.weighted(self.l1_ratio, v))
        if self.ridge:
            return excess**2 / (2 * self.ridge)
        return xp.where(excess > 0, xp.full_like(excess, np.inf), excess)

    def dual_terms(self, v: Array) -> list[tuple[np.ndarray, np.ndarray]]:
        """Where a weight is zero and there is no ridge, the caller must have made that entry feasible."""
        xp = namespace(v)
        terms = []
        if self.ridge:
            excess = positive_part(self._pull(v) - self.weighted(self.l1_ratio, v))
            terms.append((np.ones(v.shape[0]), energy(excess) / (2 * self.ridge)))
        if self.l1_ratio and (self.weights is None or self.weights.all() or not self.ridge):
            pull = self._pull(v)
            if self.weights is not None:
                pull = pull / like(np.where(self.weights > 0, self.weights, np.inf), v)
            largest = to_numpy(xp.max(pull, axis=-1)) / self.l1_ratio
            terms.append((1 / np.maximum(largest, 1), np.zeros(v.shape[0])))
        return terms

    def _pull(self, v: Array) -> Array:
        """How hard a gradient pulls each entry away from zero, in a direction that it may take."""
        return v if self.nonnegative else namespace(v).abs(v)


class L1(ElasticNet):
    """c(x) = Σ wⱼ |xⱼ|: the LASSO, or basis pursuit at `lam=0`. See `ElasticNet` for the options."""

    l1_ratio = 1.0

    def __init__(self, weights: Any = None, *, nonnegative: bool = False) -> None:
        self.weights = checked_weights(weights)
        self.nonnegative = bool(nonnegative)


class L2(ElasticNet):
    """c(x) = ½ Σ |xⱼ|²: ridge regression, or the minimum-norm solution at `lam=0`."""

    l1_ratio = 0.0
    degree = 2.0

    def __init__(self, *, nonnegative: bool = False) -> None:
        self.nonnegative = bool(nonnegative)
