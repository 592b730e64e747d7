"""The linear stage for a matrix that mixes as a random one does, which its spectrum then describes.

With it the engine is vector approximate message passing (Rangan, Schniter and Fletcher, 2019).
"""

import numpy as np

from ..arrays import TINY, energy, inner
from ..operators.resolvent import Resolvent
from .engine import NOISE_FLOOR, LinearStage

_FIRST_NOISE = 1e-3  # of the readings' power; from too high a start, fine detail is taken for noise
_NOISE_STEP = 3.0  # the most that the learned noise may change by, in one iteration
_CALIBRATION = (0.1, 2.0)  # how far the residual may move the shift from the one that is believed
_ROUGH, _WARM = (
    1e-3,
    0.03,
)  # by how much conjugate gradients cut their residual, from nothing and from a guess
_LEAST_SHARE = 1e-3  # keeps a difference of two nearly equal variances positive


class SpectralStage(LinearStage):
    """`noise_var=None` learns the noise. `blocks` is for a T-orthogonal matrix, whose blocks differ in τ.

    `start` is a first guess at the signals, such as their offsets.
    """

    damping = 0.85

    def __init__(
        self, resolvent: Resolvent, readings: np.ndarray, noise_var: float | None = None,
        *, start: np.ndarray | None = None, blocks: int = 1,
    ) -> None:  # fmt: skip
        self.resolvent, self.readings, self.learns_noise = resolvent, readings, noise_var is None
        n = resolvent.operator.shape[1]
        self._rank, self._strength, self._is_first = resolvent.rate * n, resolvent.strength, True
        self.anchor = np.zeros((len(readings), n), readings.dtype) + (0 if start is None else start)
        self.residual = readings if start is None else readings - resolvent.operator.forward(self.anchor)
        power = self._whitened_power(self.residual) + TINY**0.25
        self.floor = NOISE_FLOOR * float(power.mean())
        self.noise_var = max(
            _FIRST_NOISE * float(power.mean()) if noise_var is None else noise_var, self.floor
        )
        self.variance = np.repeat(power[:, None] / self._strength, blocks, axis=1)

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        resolvent = self.resolvent
        shift, multipliers = self._calibrated_shift()
        multipliers, spread = self._whiten(shift, multipliers)
        resolved = np.minimum(resolvent.freedom(shift), 1 - 1e-15)
        move = resolvent.operator.backward(multipliers) / resolved[:, None]
        tau = np.maximum(spread * (1 - resolved) / resolved, self.noise_var / resolvent.scale)[:, None]
        # Each block of a T-orthogonal matrix is spared its own share of the error.
        spared = spread[:, None] * (self.variance / self.variance.mean(axis=1, keepdims=True) - 1)
        return self.anchor + resolvent.unstretch(move, 1 / resolved), np.maximum(
            tau - spared, _LEAST_SHARE * tau
        )

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        # The anchor owes nothing to the noise, so its residual is that of readings that it has not seen.
        residual = self.readings - self.resolvent.operator.forward(anchor)
        self._move_towards(anchor, variance, share)
        self.residual, self._is_first = self.residual + share * (residual - self.residual), False
        return self._whitened_power(residual)

    def _calibrated_shift(self) -> tuple[np.ndarray, np.ndarray]:
        """The noise over the anchor's variance. Both are fitted to the residual, not just believed."""
        believed = self.variance.mean(axis=1)
        shift = self.noise_var / believed
        multipliers, spread = self._whiten(shift, None)
        # 1/spread is linear in the shift for orthogonal rows, and nearly so otherwise.
        slope = energy(multipliers) / (self._rank * spread**2) + TINY**0.5
        intercept = np.maximum(1 / spread - slope * shift, _LEAST_SHARE / spread)
        if self.learns_noise and not self._is_first:
            implied = float(np.median((1 - believed * intercept) / slope))
            allowed = self.noise_var / _NOISE_STEP, self.noise_var * _NOISE_STEP
            self.noise_var = max(float(np.clip(implied, *allowed)), self.floor)
        calibrated = self.noise_var * intercept / np.maximum(1 - slope * self.noise_var, 1e-9)
        return np.clip(calibrated, *np.multiply.outer(_CALIBRATION, self.noise_var / believed)), multipliers

    def _whitened_power(self, residual: np.ndarray) -> np.ndarray:
        """Without whitening, one strong direction, such as the mean of 0/1 masks, would decide everything."""
        typical = np.full(len(residual), self.resolvent.typical)
        return (
            2 * typical * inner(residual, self.resolvent.solve(residual, typical, None, _ROUGH)) / self._rank
        )

    def _whiten(self, shift: np.ndarray, guess: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """(A Aᴴ + shift)⁻¹ of the residual, and the anchor's error that best explains that residual."""
        multipliers = self.resolvent.solve(self.residual, shift, guess, _ROUGH if guess is None else _WARM)
        spread = inner(self.residual, multipliers) / self._rank
        return multipliers, np.maximum(spread, _LEAST_SHARE * self.floor / self._strength)
