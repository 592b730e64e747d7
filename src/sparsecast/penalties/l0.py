"""The count of non-zeros."""

from typing import Any, Self

import numpy as np

from ..arrays import Array, like, namespace
from .base import Penalty, ThresholdRule, checked_weights


class L0(Penalty):
    """c(x) = Σ wⱼ [xⱼ ≠ 0]. It is not convex, so `solve` finds a local optimum and gives no certificate."""

    degree = 0.0
    counts_nonzeros = True

    def __init__(self, weights: Any = None, *, nonnegative: bool = False) -> None:
        self.weights = checked_weights(weights)
        self.nonnegative = bool(nonnegative)

    def with_sign(self) -> Self:
        return self.replaced(nonnegative=True)

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        cost = self.weighted(xp.sign(xp.abs(x)), x)
        return xp.where(x < 0, xp.full_like(cost, np.inf), cost) if self.nonnegative else cost

    def prox(self, v: Array, step: Array) -> Array:
        xp = namespace(v)
        kept = (v if self.nonnegative else xp.abs(v)) > self.threshold_rule(like(step, v)).threshold
        return xp.where(kept, v, xp.zeros_like(v))

    def threshold_rule(self, step: Array) -> ThresholdRule:
        return ThresholdRule((2 * self.weighted(step, step)) ** 0.5, 0.0, 1.0)
