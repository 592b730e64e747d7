"""A loss summed over the readings, with their weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import TINY, Array, energy, inner
from ..operators.real import split_parts
from ..penalties.conic import largest_finite_scale
from .base import Loss
from .squared import SquaredLoss

_PROBING_STEP = 1e-7  # over the curvature: about the root of float64's rounding
_ROUNDING = 1e-13  # of a fitted reading, relative to itself


@dataclass(frozen=True, eq=False)
class Misfit:
    """F(z) = Σ wᵢ f(zᵢ, yᵢ) of each row. The squared loss has its weights in the operator instead.

    With `is_split`, a row holds the real and then the imaginary parts of complex readings.
    """

    loss: Loss = field(default_factory=SquaredLoss)
    weights: Any = 1.0
    is_split: bool = False

    def total(self, fit: Array, readings: Array) -> np.ndarray:
        if self.loss.is_squared:
            return energy(fit - readings) / 2
        values = self.loss.value(self.loss.nearest(self.joined(fit)), self.joined(readings))
        return np.sum(self.weights * values, axis=-1)

    def rounding(self, readings: Array) -> np.ndarray:
        """A misfit that is zero, as far as float64 can tell."""
        return 2 * self.total(readings * (1 + _ROUNDING), readings)

    def curvature(self, readings: Array) -> float:
        """The loss's typical second derivative, judged by a miss as large as the readings."""
        if self.loss.is_squared:
            return 1.0
        miss = np.abs(readings).mean() or 1.0
        return float(2 * self.total(readings + miss, readings).sum() / (miss**2 * readings.size)) or 1.0

    def violation(self, fit: Array, readings: Array) -> np.ndarray:
        """The distance from the loss's domain, over ‖y‖."""
        fit = self.joined(fit)
        return np.sqrt(energy(fit - self.loss.nearest(fit)) / (energy(readings) + TINY))

    def descent(self, fit: Array, readings: Array) -> Array:
        """−∇F: the residual for the squared loss, and for one that is not smooth, a short proximal step."""
        if self.loss.is_squared:
            return readings - fit
        if not self.loss.is_smooth:
            step = _PROBING_STEP / self.curvature(readings)
            return (self.prox(fit, readings, np.array(step)) - fit) / step
        return self._split(-self.weights * self.loss.gradient(self.joined(fit), self.joined(readings)))

    def prox(self, v: np.ndarray, readings: np.ndarray, step: np.ndarray) -> np.ndarray:
        return self._split(self.loss.prox(self.joined(v), self.joined(readings), step * self.weights))

    def feasible_scale(self, dual: Array, readings: Array, most: np.ndarray) -> np.ndarray:
        """For each row, the largest t up to `most` at which `dual_total` is finite."""
        if self.loss.is_squared:
            return most
        return most * largest_finite_scale(
            lambda share: self.dual_total(dual, readings, most * share), len(dual)
        )

    def dual_total(self, dual: Array, readings: Array, scale: np.ndarray) -> np.ndarray:
        """−F*(−scale · u): the loss's part of the dual bound."""
        if self.loss.is_squared:
            return scale * (inner(readings, dual) - scale * energy(dual) / 2)
        slopes = self.joined(dual) * (-scale[:, None] / self.weights)
        return -np.sum(self.weights * self.loss.conjugate(slopes, self.joined(readings)), axis=-1)

    def joined(self, rows: np.ndarray) -> np.ndarray:
        half = rows.shape[-1] // 2
        return rows[..., :half] + 1j * rows[..., half:] if self.is_split else rows

    def _split(self, rows: np.ndarray) -> np.ndarray:
        return split_parts(rows) if self.is_split else rows
