"""The linear stage for independent entries, whose variance may differ from block to block.

With it the engine is approximate message passing (Donoho, Maleki and Montanari, 2009), in the form for
spatial coupling (Krzakala, Mézard, Sausset, Sun and Zdeborová, 2012).
"""

import numpy as np

from ..arrays import TINY
from ..operators import Operator
from ..operators.coupling import Coupling
from .engine import NOISE_FLOOR, LinearStage

#: For `MessagePassing.run`: a wave takes hundreds of iterations, and may rest for dozens.
WAVE_EFFORT = (2000, 2e-3, 150)
_ROUNDING = 100  # times the floor on the noise


class AmpStage(LinearStage):
    """The residual's power is measured in each block of rows, so the noise need not be known.

    A block's few rows can be overfitted, and then seem quiet. So each is given at least the power that the
    denoiser's own doubt implies, unless the iteration is to be the `textbook` one.
    """

    damping = 0.8  # without it, a wave in a finite system swings and falls back in half of the draws

    def __init__(
        self, operator: Operator, readings: np.ndarray, noise_var: float | None = None,
        *, start: np.ndarray | None = None, textbook: bool = False,
    ) -> None:  # fmt: skip
        m, n = operator.shape
        self.operator, self.readings, self.learns_noise = operator, readings, noise_var is None
        coupling: Coupling = operator.coupling or Coupling(
            np.zeros(m, int), np.zeros(n, int), np.full((1, 1), operator.mean_column_energy() / m)
        )
        self._rows, self._columns, self._variances, self._free = coupling
        self._is_textbook, self._powers = textbook, np.ones((len(readings), len(self._variances)))
        self._row_counts = np.bincount(self._rows, minlength=len(self._variances))
        self._x = self.anchor = np.zeros((len(readings), n), readings.dtype) + (0 if start is None else start)
        self._floor = NOISE_FLOOR * float(np.mean(np.abs(readings) ** 2)) + TINY**0.25
        self.noise_var = max(noise_var or 0.0, self._floor)
        self._measure(readings - operator.forward(self._x))

    def spread(self, values: np.ndarray, n: int) -> np.ndarray:
        return values if values.shape[1] == 1 else values.take(self._columns, axis=1)

    def band_means(self, values: np.ndarray, bands: int) -> np.ndarray:
        return values if values.shape[1] == 1 else _means(values, self._columns, bands)

    def _without_free(self, residual: np.ndarray) -> np.ndarray:
        """Less its fit along the free directions, in which the blocks that are recovered count for most."""
        if not self._free:
            return residual
        free = np.array(self._free)
        weighted = free.conj() / self._powers.take(self._rows, axis=1)[:, None]
        fit = np.linalg.pinv(weighted @ free.T, hermitian=True) @ (weighted @ residual[..., None])
        return residual - fit[..., 0] @ free

    def _measure(self, residual: np.ndarray) -> None:
        self._residual = self._without_free(residual)
        self._powers = _means(np.abs(self._residual) ** 2, self._rows, len(self._variances)) + self._floor

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        # Fitted again, with the weights as they now are: any trace would leak from quiet blocks to loud ones.
        self._weighted = self._without_free(self._residual) / self._powers.take(self._rows, axis=1)
        self._tau = 1 / ((self._row_counts / self._powers) @ self._variances + TINY)
        self._r = self._x + self.spread(self._tau, 0) * self.operator.backward(self._weighted)
        return self._r, self._tau

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        slope = variance / (variance + self._tau)
        self.anchor, self.variance = anchor, variance
        x = anchor + self.spread(slope, 0) * (self._r - anchor)
        errors = (slope * self._tau * np.bincount(self._columns)) @ self._variances.T
        onsager = errors.take(self._rows, axis=1) * self._weighted
        residual = self.readings - self.operator.forward(x) + onsager
        self._x = self._x + share * (x - self._x)
        self._measure(self._residual + share * (residual - self._residual))
        if self.learns_noise:  # each block shows it as well as its own power allows
            weights = self._row_counts / (errors + self.noise_var) ** 2
            shown = np.average(self._powers - errors, axis=1, weights=weights)
            self.noise_var = max(float(np.median(shown)), self._floor)
        left_out = self._powers @ self._row_counts / self._row_counts.sum()
        self.is_exhausted = bool(np.all(left_out < _ROUNDING * self._floor))
        if not self._is_textbook:
            self._powers = np.maximum(self._powers, self.noise_var + errors)
        return left_out


def _means(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sizes = np.maximum(np.bincount(labels, minlength=count), 1)
    return np.stack([np.bincount(labels, row, count) for row in values]) / sizes
