"""Matrices with orthogonal rows."""

import numpy as np

from ..arrays import Array
from .base import Ensemble, ScalarStage, haar_rows


class RowOrthogonal(Ensemble):
    """Rows of a Haar matrix, scaled so that A Aᴴ = I / rate. The fast operators behave like it."""

    max_rate = 1.0

    def spectrum(self) -> tuple[Array, Array]:
        return np.ones(1), np.ones(1)

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        missing = 1 / self.rate - 1
        return lam + missing * scalar.response, noise_var + missing * scalar.error

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        return haar_rows(m, n, rng, self.complex) * np.sqrt(n / m)
