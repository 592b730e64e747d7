"""Losses that grow only linearly, so that a wild reading cannot drag the fit far."""

import numpy as np

from .. import checks
from ..arrays import TINY
from ..penalties.conic import Conic
from .base import Loss


class AbsoluteLoss(Loss):
    """|z − y|."""

    def value(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(z - y)

    def prox(self, v: np.ndarray, y: np.ndarray, step: np.ndarray) -> np.ndarray:
        return y + (v - y) - _clip(v - y, step)

    def conjugate(self, v: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where(np.abs(v) <= 1, (v.conj() * y).real, np.inf)

    def conic(self, y: np.ndarray) -> Conic:
        return Conic(centre=y, radius=1.0)


class HuberLoss(Loss):
    """r² / 2 for a residual r within `delta`, and delta · (|r| − delta / 2) beyond (Huber, 1964)."""

    def __init__(self, delta: float) -> None:
        self.delta = checks.number("delta", delta, 0, open_low=True)

    def value(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        size = np.abs(z - y)
        within = np.minimum(size, self.delta)
        return within * (size - within / 2)

    def prox(self, v: np.ndarray, y: np.ndarray, step: np.ndarray) -> np.ndarray:
        return v - step * _clip((v - y) / (1 + step), self.delta)

    def conjugate(self, v: np.ndarray, y: np.ndarray) -> np.ndarray:
        size = np.abs(v)
        return np.where(size <= self.delta, (v.conj() * y).real + size**2 / 2, np.inf)

    def gradient(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _clip(z - y, self.delta)

    def conic(self, y: np.ndarray) -> Conic:
        return Conic(centre=y, radius=self.delta, huber=self.delta)


def _clip(values: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
    """`values` with each modulus cut to `radius`."""
    return values * (radius / np.maximum(np.abs(values), np.maximum(radius, TINY)))
