"""What a separable penalty is. The theory and the solvers need nothing else of one."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np

from .. import checks
from ..arrays import Array, column, like, namespace, to_numpy


class ThresholdRule(NamedTuple):
    """The map r ↦ slope · (r − shrinkage · sign r) beyond `threshold`, and 0 within it."""

    threshold: Array
    shrinkage: Array
    slope: Array


class Penalty:
    """A cost c(x) = Σ c(xⱼ). Subclass it with `value` and `prox`, and it works in every verb.

    Add `conjugate` if the cost is convex, and `solve` certifies its answers. For complex signals the cost
    must depend on the modulus alone.
    """

    convex = False
    """Whether c is known to be convex, and so has one fixed point and no local minima."""
    degree = 1.0
    """c grows like |x| ** degree. This only guides where searches start."""
    weights: np.ndarray | None = None
    nonnegative = False

    def value(self, x: Array) -> Array:
        """c of each entry."""
        raise NotImplementedError(f"{type(self).__name__} must define value(x)")

    def prox(self, v: Array, step: Array) -> Array:
        """For each entry, the x that minimises (x − v)² / 2 + step · c(x). `step` broadcasts against `v`."""
        raise NotImplementedError(f"{type(self).__name__} must define prox(v, step)")

    def conjugate(self, v: Array) -> Array:
        """Optional: sup of v·x − c(x) for each entry, infinite outside its domain."""
        raise NotImplementedError

    def threshold_rule(self, step: Array) -> ThresholdRule | None:
        """Optional: `prox` as a threshold rule, for which the theory has closed forms."""
        return None

    @property
    def has_conjugate(self) -> bool:
        return type(self).conjugate is not Penalty.conjugate

    def total(self, x: Array) -> np.ndarray:
        """c of each row."""
        return to_numpy(namespace(x).sum(self.value(x), axis=-1))

    def dual_terms(self, v: Array) -> list[tuple[np.ndarray, np.ndarray]]:
        """Pairs (t, Σ conjugate(t · v)) for each row, with t in [0, 1] such that the sum is finite."""
        xp = namespace(v)

        def summed(scale: np.ndarray) -> np.ndarray:
            return to_numpy(xp.sum(self.conjugate(v * column(scale, v)), axis=-1))

        high = np.ones(v.shape[0])
        low = np.isfinite(summed(high)).astype(float)
        for _ in range(0 if low.all() else 40):
            middle = (low + high) / 2
            finite = np.isfinite(summed(middle))
            low, high = np.where(finite, middle, low), np.where(finite, high, middle)
        return [(low, summed(low))]

    def with_weights(self, weights: np.ndarray | None) -> Self:
        twin = copy.copy(self)
        twin.weights = weights
        return twin

    def weighted(self, values: Array, model: Array) -> Array:
        """`values` times the weights, if there are any, ready to combine with the array `model`."""
        return values if self.weights is None else values * like(self.weights, model)

    def __repr__(self) -> str:
        defaults = {"weights": None, "nonnegative": False}
        shown = {name: value for name, value in vars(self).items() if value is not defaults.get(name, ...)}
        with np.printoptions(threshold=8, precision=4):
            return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in shown.items())})"


def checked_weights(weights: Any) -> np.ndarray | None:
    return None if weights is None else np.array(checks.in_range("weights", weights, 0)).ravel()


def positive_part(x: Array) -> Array:
    xp = namespace(x)
    return xp.maximum(x, xp.zeros((), dtype=x.dtype, device=x.device))
