"""Matrices whose singular values fall geometrically."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, unwrap
from ..operators.transforms import geometric_eigenvalues
from .base import Ensemble, Moments

MAX_KAPPA = 100  # the condition number is then e⁵⁰
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(160)


class Geometric(Ensemble):
    """U Σ Vᴴ with geometric singular values, whose peak-to-average power ratio is `kappa`."""

    parameters = ("rate", "kappa", "decay")
    max_rate = 1.0

    def __init__(self, rate: Any, kappa: Any, *, complex: bool = False) -> None:
        super().__init__(rate, complex=complex)
        self.kappa = unwrap(np.array(checks.in_range("kappa", kappa, 1, MAX_KAPPA)))
        self.decay = unwrap(_decay(np.asarray(self.kappa)))

    def spectrum(self) -> tuple[Array, Array]:
        return np.exp(-np.multiply.outer(self.decay, (1 + _NODES) / 2)), _WEIGHTS

    def moments(self, response: Array, lam: Array) -> Moments:
        """Integrals over the reciprocal law, arranged to hold at κ = 1, λ = 0 and no response."""
        decay = np.maximum(self.decay, 1e-100)
        largest = self.kappa / self.rate
        smallest, width = largest * np.exp(-decay), -largest * np.expm1(-decay)
        low, high = smallest * response + lam, largest * response + lam
        stretch = width * response / low
        gain = width / (decay * low) * _log_ratio(stretch)
        noise = width / (decay * low * high)
        curve = np.where(
            stretch < 1e-3,
            1 / 2 - stretch * (2 / 3 - stretch * (3 / 4 - stretch * 4 / 5)),
            (_log_ratio(stretch) - low / high) / np.maximum(stretch, 1e-3),
        )
        spread = smallest * noise + (width / low) ** 2 * curve / decay - gain**2
        growth = np.expm1(decay) / high
        return Moments(
            growth / decay * _log_ratio(lam * growth), gain, np.where(decay > 1e-7, spread, 0), noise
        )

    def eigenvalues(self, count: int) -> np.ndarray:
        return geometric_eigenvalues(count, self.kappa)

    def __repr__(self) -> str:
        return super().__repr__().split(", decay")[0] + ", complex=True" * self.complex + ")"


def _log_ratio(x: Array) -> Array:
    """log(1 + x) / x."""
    x = np.maximum(x, 1e-200)
    return np.log1p(x) / x


def _decay(kappa: np.ndarray) -> np.ndarray:
    """The γ with κ = γ / (1 − e^−γ), by Newton's method from above."""
    decay = np.minimum(2 * (kappa - 1), kappa)
    for _ in range(8):
        slope = 1 - kappa * np.exp(-decay)
        decay = decay - np.where(
            decay > 1e-6, (decay + kappa * np.expm1(-decay)) / np.maximum(slope, 1e-9), 0
        )
    return decay
