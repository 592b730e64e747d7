"""The Poisson likelihood, for counts."""

import numpy as np
from scipy.special import xlog1py

from .. import checks
from ..penalties.conic import Conic
from .base import Loss


class PoissonLoss(Loss):
    """z − y + y log(y / z) for z ≥ 0: the negative log-likelihood, less its least value."""

    def value(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Written so that the terms cancel cleanly where z is near y.
        return z - y - xlog1py(y, (z - y) / np.where(y > 0, y, 1))

    def prox(self, v: np.ndarray, y: np.ndarray, step: np.ndarray) -> np.ndarray:
        half = (v - step) / 2
        larger = np.abs(half) + np.sqrt(half**2 + step * y)  # the roots' product gives the other one exactly
        return np.where(half >= 0, larger, step * y / np.where(larger > 0, larger, 1))

    def conjugate(self, v: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where(v <= 1, -xlog1py(y, -np.minimum(v, 1)), np.inf)

    def check(self, y: np.ndarray) -> None:
        if np.iscomplexobj(y):
            raise ValueError("loss is 'poisson', which needs counts, but the readings are complex")
        try:
            checks.in_range("y", y, 0)
        except ValueError as error:
            raise ValueError(f"loss is 'poisson', which has no negative counts: {error}") from None

    def nearest(self, z: np.ndarray) -> np.ndarray:
        return np.maximum(z, 0)

    def conic(self, y: np.ndarray) -> Conic:
        return Conic(slope=1.0, counts=y, lower=0.0)
