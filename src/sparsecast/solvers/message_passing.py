"""Vector message passing with any denoiser: the theory's two stages, applied to data.

The linear stage turns the readings into r = x + white noise of a known variance τ. The denoiser sees only
that. Whatever its answer owes to that very noise is removed before the linear stage sees it again.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import TINY, energy, inner
from ..operators.resolvent import Resolvent

#: Takes r and τ, one signal to a row, and gives the estimate and its slope ∂xⱼ/∂rⱼ (or each row's mean).
Denoiser = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_DAMPING = 0.85
_NOISE_FLOOR = 1e-14  # relative to the readings' power, so that noiseless problems stay solvable


@dataclass(frozen=True)
class Estimate:
    """One iteration's outcome. The numbers have one entry for each signal."""

    x: np.ndarray
    r: np.ndarray  # the debiased estimate
    tau: np.ndarray
    mse: np.ndarray
    noise_var: float
    #: The mean squared error in predicting a reading that was left out, by which priors can be compared.
    left_out: np.ndarray


class MessagePassing:
    """`noise_var=None` learns the noise. `blocks` is for a T-orthogonal matrix, whose blocks differ in τ.

    `start` is a first guess at the signals, such as their offsets.
    """

    def __init__(
        self, resolvent: Resolvent, readings: np.ndarray, denoiser: Denoiser, noise_var: float | None,
        *, start: np.ndarray | None = None, blocks: int = 1,
    ) -> None:  # fmt: skip
        self.resolvent, self.readings, self.denoiser = resolvent, readings, denoiser
        self.blocks, self.learns_noise = blocks, noise_var is None
        n = resolvent.operator.shape[1]
        self.anchor = np.zeros((len(readings), n), readings.dtype) + (0 if start is None else start)
        self.residual = readings if start is None else readings - resolvent.operator.forward(self.anchor)
        power = self._whitened_power(self.residual) + TINY**0.25
        self.strength = resolvent.strength
        self.floor = _NOISE_FLOOR * float(power.mean())
        self.noise_var = max(1e-3 * float(power.mean()) if noise_var is None else noise_var, self.floor)
        self.variance = np.repeat(power[:, None] / self.strength, blocks, axis=1)  # of the anchor's error
        self.iterations = 0
        self.best: Estimate | None = None
        self._change, self._stale = np.inf, 0

    def run(self, iterations: int, tol: float, patience: int = 30) -> Estimate:
        """Go on to `iterations` in all, or until the estimate moves by less than `tol` of its own error."""
        while self.iterations < iterations and self._change > tol and self._stale < patience:
            self._iterate()
        assert self.best is not None
        return self.best

    def _iterate(self) -> None:
        operator, (count, n) = self.resolvent.operator, self.anchor.shape
        r, tau, spread = self._linear_stage()
        # Each block of a T-orthogonal matrix is spared its own share of the error.
        taus = np.maximum(
            tau[:, None] + spread[:, None] * (1 - self.variance / self.variance.mean(axis=1, keepdims=True)),
            1e-3 * tau[:, None],
        )
        x, slopes = self.denoiser(r, taus if self.blocks == 1 else np.repeat(taus, n // self.blocks, axis=1))
        slope = np.clip(slopes.reshape(count, self.blocks, -1).mean(axis=2), 1e-9, 0.98)
        ratio = slope / (1 - slope)
        anchor = x + ((x - r).reshape(count, self.blocks, -1) * ratio[..., None]).reshape(count, n)
        residual = self.readings - operator.forward(anchor)
        left_out = self._whitened_power(residual)
        self._keep(Estimate(x, r, tau, (taus * slope).mean(axis=1), self.noise_var, left_out))
        share = _DAMPING if self.iterations else 1.0
        self._change = (
            float(np.mean(energy(anchor - self.anchor) / (n * (taus * ratio).mean(axis=1) + TINY))) ** 0.5
        )
        self.anchor = self.anchor + share * (anchor - self.anchor)
        self.residual = self.residual + share * (residual - self.residual)
        self.variance = (share * np.sqrt(taus * ratio) + (1 - share) * np.sqrt(self.variance)) ** 2
        self.iterations += 1

    def _keep(self, new: Estimate) -> None:
        """Keep the latest estimate of each signal, unless a finite-size swing has made it clearly worse."""
        if self.best is None:
            self.best, self._least = new, new.left_out
            return
        old, worse = self.best, ~(new.left_out < 1.1 * self._least)
        self._stale = (
            0
            if np.mean(np.log(np.fmin(new.left_out / (self._least + TINY), 1) + TINY)) < -2e-3
            else self._stale + 1
        )
        self._least = np.fmin(self._least, new.left_out)
        if worse.any():
            x, r = (np.where(worse[:, None], *pair) for pair in ((old.x, new.x), (old.r, new.r)))
            tau, mse, left_out = np.where(
                worse, (old.tau, old.mse, old.left_out), (new.tau, new.mse, new.left_out)
            )
            new = Estimate(x, r, tau, mse, old.noise_var if worse.all() else new.noise_var, left_out)
        self.best = new

    def _linear_stage(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """r, τ and the anchor's error. Both variances are calibrated on the residual, not just believed."""
        resolvent, believed = self.resolvent, self.variance.mean(axis=1)
        shift = self.noise_var / believed
        multipliers, spread = self._whiten(shift, None)
        # 1/spread is linear in the shift for orthogonal rows, and nearly so otherwise.
        slope = energy(multipliers) / (self._rank * spread**2) + TINY
        intercept = np.maximum(1 / spread - slope * shift, 1e-3 / spread)
        if self.learns_noise and self.iterations:
            implied = float(np.median((1 - believed * intercept) / slope))
            self.noise_var = max(float(np.clip(implied, self.noise_var / 3, self.noise_var * 3)), self.floor)
        calibrated = self.noise_var * intercept / np.maximum(1 - slope * self.noise_var, 1e-9)
        shift = np.clip(calibrated, self.noise_var / believed / 10, self.noise_var / believed * 2)
        multipliers, spread = self._whiten(shift, multipliers)
        freedom = np.minimum(resolvent.freedom(shift), 1 - 1e-15)
        move = resolvent.operator.backward(multipliers) / freedom[:, None]
        r = self.anchor + resolvent.unstretch(move, 1 / freedom)
        return r, spread * (1 - freedom) / freedom, spread

    @property
    def _rank(self) -> float:
        return self.resolvent.rate * self.anchor.shape[1]

    def _whitened_power(self, residual: np.ndarray) -> np.ndarray:
        """Without whitening, one strong direction, such as the mean of 0/1 masks, would decide everything."""
        typical = np.full(len(residual), self.resolvent.typical)
        return 2 * typical * inner(residual, self.resolvent.solve(residual, typical, None, 1e-3)) / self._rank

    def _whiten(self, shift: np.ndarray, guess: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """(A Aᴴ + shift)⁻¹ of the residual, and the anchor's error that best explains that residual."""
        multipliers = self.resolvent.solve(self.residual, shift, guess, 1e-3 if guess is None else 0.03)
        return multipliers, np.maximum(
            inner(self.residual, multipliers) / self._rank, 1e-3 * self.floor / self.strength
        )
