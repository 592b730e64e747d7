"""Least squares."""

import numpy as np

from ..penalties.conic import Conic
from .base import Loss


class SquaredLoss(Loss):
    """|z − y|² / 2. Solvers work with its closed forms, in any array library."""

    is_squared = True

    def gradient(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        return z - y

    def conic(self, y: np.ndarray) -> Conic:
        return Conic(centre=y, quadratic=1.0)
