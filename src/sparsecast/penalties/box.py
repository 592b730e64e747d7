"""Bounds on the signal, as a cost that is zero within them and infinite outside."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import to_numpy
from .base import Penalty
from .conic import Conic
from .terms import Grid


class Box(Penalty):
    """lower ≤ x ≤ upper. `total` ignores a violation, which the certificate measures apart."""

    convex = has_conjugate = keeps_precision = True

    def __init__(self, lower: np.ndarray, upper: np.ndarray) -> None:
        self.lower, self.upper = lower, upper

    @property
    def is_sign(self) -> bool:
        """Whether it says x ≥ 0 and no more."""
        return bool(np.all(self.lower == 0) and np.all(self.upper == np.inf))

    def total(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(len(x))

    def prox(self, v: np.ndarray, step: Any = None) -> np.ndarray:
        return np.clip(v, self.lower.astype(v.dtype, copy=False), self.upper.astype(v.dtype, copy=False))

    def allowed(self, p: np.ndarray) -> np.ndarray:
        """No force comes from a side that has no bound."""
        return np.where(np.isfinite(np.where(p > 0, self.upper, self.lower)), p, 0)

    def dual_scale(self, p: np.ndarray) -> np.ndarray:
        return 1.0 * np.all(p == self.allowed(p), axis=-1)

    def dual_total(self, p: np.ndarray, scale: np.ndarray) -> np.ndarray:
        sides = np.where(p > 0, self.upper, self.lower)
        return scale * np.vecdot(p, np.where(np.isfinite(sides), sides, 0))

    def conic(self) -> Conic:
        return Conic(lower=self.lower, upper=self.upper)


def as_box(bounds: Any, nonnegative: bool, grid: Grid) -> Box | None:
    """The box that a user's `bounds` and a penalty's `nonnegative` make together, if they make one."""
    if bounds is None:
        return Box(np.array(0.0), np.array(np.inf)) if nonnegative else None
    if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError("bounds must be a pair (lower, upper), each a number, an array or None")
    lower, upper = (
        _side(name, side, absent, grid)
        for name, side, absent in zip(("lower", "upper"), bounds, (-np.inf, np.inf), strict=True)
    )
    lower = np.asarray(np.maximum(lower, 0)) if nonnegative else lower
    crossed = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if crossed.any():
        place = int(np.argmax(crossed))
        low, high = (np.broadcast_to(side, crossed.shape).flat[place] for side in (lower, upper))
        raise ValueError(
            f"bounds cross{f' at entry {place}' * crossed.ndim}: no number is at least {low:g} and at most "
            f"{high:g}{', given that the penalty is nonnegative' * nonnegative}"
        )
    return Box(lower, upper) if np.isfinite(lower).any() or np.isfinite(upper).any() else None


def _side(name: str, side: Any, absent: float, grid: Grid) -> np.ndarray:
    name = f"the {name} side of bounds"
    values = to_numpy(checks.as_array(name, absent if side is None else side, finite=False))
    if values.dtype.kind == "c" or np.isnan(values).any():
        raise ValueError(f"{name} must hold real numbers, and no NaN")
    if values.size == 1:
        return values.reshape(())
    grid.require_each(name, values)
    if values.squeeze().ndim > 1 and len(grid.sides) > 1 and values.shape != grid.sides:
        raise ValueError(f"{name} has shape {values.shape}, but the signal has shape {grid.sides}")
    return np.tile(values.ravel(order="C" if grid.order == "C" else "F"), grid.copies)
