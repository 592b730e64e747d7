"""Costs between l1 and l0, which shrink large entries less than l1 does, or not at all."""

from typing import Any, Self

import numpy as np

from .. import checks
from ..arrays import TINY, Array, like, to_numpy
from .base import Penalty

_NEWTON_STEPS = 8  # from above, on a convex equation whose slope is at least 1/2


class Concave(Penalty):
    """A cost that is concave in the modulus. A subclass gives it, and its proximal map, on moduli."""

    is_concave = True

    def __init__(self, nonnegative: bool) -> None:
        self.nonnegative = bool(nonnegative)

    def of_size(self, size: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def shrunk(self, size: np.ndarray, step: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def with_sign(self) -> Self:
        return self.replaced(nonnegative=True)

    def value(self, x: Array) -> Array:
        own = to_numpy(x)
        cost = self.of_size(np.abs(own))
        return like(np.where(own < 0, np.inf, cost) if self.nonnegative else cost, x)

    def prox(self, v: Array, step: Array) -> Array:
        own = to_numpy(v)
        size = np.maximum(own, 0) if self.nonnegative else np.abs(own)
        return like(np.sign(own) * self.shrunk(size, to_numpy(step)), v)


class Lp(Concave):
    """c(x) = Σ |xⱼ|ᵖ, for 0 < p < 1."""

    def __init__(self, p: float, *, nonnegative: bool = False) -> None:
        self.p = checks.number("p", p, -np.inf)
        if not 0 < self.p < 1:
            raise ValueError(f"p is {self.p:g}; it must lie between 0 and 1, where L0() and L1() take over")
        super().__init__(nonnegative)

    @property
    def degree(self) -> float:  # type: ignore[override]
        return self.p

    def of_size(self, size: np.ndarray) -> np.ndarray:
        return size**self.p

    def _threshold(self, step: np.ndarray) -> np.ndarray:
        """Where the map jumps from 0 (Marjanovic and Solo, 2012)."""
        p = self.p
        return (2 * step * (1 - p)) ** (1 / (2 - p)) * (2 - p) / (2 * (1 - p))

    def kinks(self, step: np.ndarray) -> np.ndarray:
        return self._threshold(step)[..., None] * np.array([1, 1.3, 2.5])  # it bends most just past the jump

    def shrunk(self, size: np.ndarray, step: np.ndarray) -> np.ndarray:
        size, step = np.broadcast_arrays(size, step)
        kept, p = size > self._threshold(step), self.p
        x = target = size[kept]
        weight = p * step[kept]
        for _ in range(_NEWTON_STEPS):
            pull = weight * x ** (p - 1)
            x = x - (x + pull - target) / (1 - (1 - p) * pull / x)
        out = np.zeros(size.shape, size.dtype)
        out[kept] = x
        return out


class Folded(Concave):
    """The cost's slope is λ up to `straight` · λ, and falls evenly to 0 at `gamma` · λ.

    So its shape depends on λ, and c is the cost over λ.
    """

    is_folded = True
    straight: float
    #: λ, once it is known, and what it must be multiplied by first.
    _level: Any = 1.0
    _unit = 1.0

    def __init__(self, gamma: float, *, nonnegative: bool = False) -> None:
        self.gamma, least = checks.number("gamma", gamma, -np.inf), self.straight + 1
        if self.gamma <= least:
            raise ValueError(
                f"gamma is {self.gamma:g}; {type(self).__name__} needs it above {least:g}. It refers to "
                "columns of norm 1, so for standardised features divide A and y by the root of their count"
            )
        super().__init__(nonnegative)

    def at(self, lam: Any) -> Self:
        return self.replaced(_level=np.where(lam > 0, lam, 1.0) * self._unit)

    def for_scale(self, scale: float) -> Self:
        return self.replaced(_unit=scale)

    def __mul__(self, factor: Any) -> Penalty:
        raise TypeError(f"{self!r} cannot be scaled, since lam also sets its shape; change lam or gamma")

    __rmul__ = __mul__

    @property
    def _knees(self) -> tuple[Any, Any]:
        return self.straight * self._level, self.gamma * self._level

    def of_size(self, size: np.ndarray) -> np.ndarray:
        first, last = self._knees
        size = np.minimum(size, last)
        return size - np.maximum(size - first, 0) ** 2 / (2 * (last - first))

    def _jump(self, step: np.ndarray) -> np.ndarray:
        """Where a step too long for the bend makes the map jump to the flat part."""
        total = sum(self._knees)
        return np.where(step > total, np.sqrt(step * total), (step + total) / 2)

    def kinks(self, step: np.ndarray) -> np.ndarray:
        first, last = self._knees
        places = step, first + step, np.where(step < last - first, last, self._jump(step))
        return np.stack(np.broadcast_arrays(*places), axis=-1)

    def shrunk(self, size: np.ndarray, step: np.ndarray) -> np.ndarray:
        first, last = self._knees
        soft, room = np.maximum(size - step, 0), last - first - step
        firm = np.minimum(soft + np.maximum(soft - first, 0) * (step / np.maximum(room, TINY**0.5)), size)
        return np.where(room > 0, firm, np.where(size > self._jump(step), size, soft))


class MCP(Folded):
    """The minimax concave penalty (Zhang, 2010): λ|x| − x² / 2γ up to γλ, and then constant. γ exceeds 1."""

    straight = 0.0


class SCAD(Folded):
    """The penalty of Fan and Li (2001): λ|x| up to λ, then a parabola, and constant from γλ. γ exceeds 2."""

    straight = 1.0
