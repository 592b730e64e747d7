"""Matrices with orthogonal rows that have lost some columns."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, brief
from .base import Ensemble, ScalarStage, haar_rows


class Truncated(Ensemble):
    """Rows of a Haar matrix, with the share `kept` of its columns, as in a padded Hadamard operator."""

    def __init__(self, rate: Any, kept: float, *, complex: bool = False) -> None:
        super().__init__(rate, complex=complex)
        self.kept = checks.number("kept", kept, 0, 1, open_low=True)

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        whole, missing = scalar.padded(self.kept), 1 / (self.rate * self.kept) - 1
        return lam + missing * whole.response, noise_var + missing * whole.error

    def least_squares_gain(self) -> Array:
        return np.full(np.shape(self.rate), 1.0 if self.kept == 1 else np.inf)

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        length = round(n / self.kept)
        return haar_rows(m, length, rng, self.complex)[:, :n] * np.sqrt(length / m)

    def __repr__(self) -> str:
        return f"Truncated(rate={brief(self.rate)}, kept={brief(self.kept)})"
