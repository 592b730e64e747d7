"""Matrices with independent entries."""

import numpy as np

from ..arrays import Array, standard_normal
from .base import Ensemble, Moments, ScalarStage

_ANGLES = np.pi * (np.arange(400) + 0.5) / 400


class Gaussian(Ensemble):
    """Independent normal entries of variance 1/m. `rate` may exceed 1."""

    def spectrum(self) -> tuple[Array, Array]:
        """The Marchenko-Pastur law, by Chebyshev quadrature."""
        ratio = np.minimum(self.rate, 1 / np.asarray(self.rate))[..., None]
        values = 1 + ratio + 2 * np.sqrt(ratio) * np.cos(_ANGLES)
        return values, np.sin(_ANGLES) ** 2 / values

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        return lam + scalar.step * scalar.slope / self.rate, noise_var + scalar.mse / self.rate

    def _step(self, response: Array, lam: Array) -> Array:
        """The positive root of step = λ + χ / rate, with 1/χ = 1/step + 1/response."""
        half = (lam + response * (1 / self.rate - 1)) / 2
        radius = np.sqrt(half**2 + lam * response)
        return np.where(half > 0, half + radius, lam * response / (radius + np.abs(half)))

    def moments(self, response: Array, lam: Array) -> Moments:
        # Quadrature is poor near rate 1, where eigenvalues crowd toward zero, so these are closed forms.
        step = self._step(response, lam)
        total = step + response
        gain = 1 / (self.rank * total)
        growth = 1 / (1 - (response / total) ** 2 / self.rate)  # the derivative of step in λ, rescaled
        noise = growth / (self.rank * total**2)
        inverse = np.where(
            self.rate <= 1, 1 / (lam + response * step / (self.rate * total)), step / (lam * total)
        )
        return Moments(
            inverse, gain, (1 + growth * (step / total) ** 2 / self.rate) * gain / total - gain**2, noise
        )

    def information(self, response: Array, noise_var: Array) -> Array:
        response = response.mean(axis=0)
        step = self._step(response, noise_var)
        return np.log1p(response / step) + self.rate * (np.log(step / noise_var) + noise_var / step - 1)

    def least_squares_gain(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.rate / (np.asarray(self.rate) - 1)

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        return standard_normal(rng, (m, n), self.complex) / np.sqrt(m)


class Rademacher(Gaussian):
    """Independent entries ±1/√m, or (±1 ± i)/√(2m) if complex. Its theory is the Gaussian one."""

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        signs = rng.choice([-1.0, 1.0], (1 + self.complex, m, n)) / np.sqrt(m * (1 + self.complex))
        return signs[0] + 1j * signs[1] if self.complex else signs[0]
