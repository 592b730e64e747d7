"""The loop of expectation-consistent message passing (Opper and Winther, 2005).

The linear stage turns the readings into r = x + noise of a known variance τ, which may differ by band. The
denoiser sees only that. Whatever its answer owes to that very noise is removed, and the rest, the *anchor*,
goes back to the linear stage with its variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import TINY, energy

#: Takes r and τ, one signal to a row, and gives the estimate and its slope ∂xⱼ/∂rⱼ (or each row's mean).
Denoiser = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

#: The least noise variance, over the readings' power. It keeps noiseless problems solvable.
NOISE_FLOOR = 1e-14
_LEAST_SLOPE = 1e-9  # at 0 the anchor could never move again
# As the slope nears 1 the anchor flies off. Past the first figure, it is kept within a few deviations.
_SAFE_ONSAGER, _REACH = 49.0, 3.0
CLEARLY_WORSE = 1.1  # times the least left-out error so far
_FALLING = 0.8  # of the last noise variance
_PROGRESS = 2e-3  # in the logarithm of the left-out error


@dataclass(frozen=True)
class Estimate:
    """One iteration's outcome, with a row or an entry for each signal."""

    x: np.ndarray
    r: np.ndarray  # the debiased estimate
    tau: np.ndarray  # a column for each band
    mse: np.ndarray  # the posterior variance, averaged over the entries
    #: The mean squared error in predicting a reading that was left out, by which priors can be compared.
    left_out: np.ndarray
    noise_var: float


class LinearStage:
    """The half that knows the operator and the readings. By default, bands are equal stretches."""

    #: The share of each new message that is taken.
    damping: float
    anchor: np.ndarray
    #: Of the anchor's error, with a column for each band.
    variance: np.ndarray
    noise_var: float
    #: Whether the readings have been met to within rounding, so that no iteration could gain.
    is_exhausted = False

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        """r, and τ for each band."""
        raise NotImplementedError

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        """Move by `share` towards the denoiser's message. Gives the left-out error of each signal."""
        raise NotImplementedError

    def spread(self, values: np.ndarray, n: int) -> np.ndarray:
        """Each band's value for each of the n entries, or a column if there is one band."""
        return values if values.shape[1] == 1 else np.repeat(values, n // values.shape[1], axis=1)

    def band_means(self, values: np.ndarray, bands: int) -> np.ndarray:
        return values.reshape(len(values), bands, -1).mean(axis=2)

    def _move_towards(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> None:
        self.anchor = self.anchor + share * (anchor - self.anchor)
        self.variance = (share * np.sqrt(variance) + (1 - share) * np.sqrt(self.variance)) ** 2


class MessagePassing:
    """A run, which can be paused and taken up again."""

    def __init__(self, stage: LinearStage, denoiser: Denoiser) -> None:
        self.stage, self.denoiser = stage, denoiser
        self.iterations = 0
        self.best: Estimate | None = None
        self._change, self._stale = np.inf, 0

    def run(self, iterations: int, tol: float, patience: int = 30) -> Estimate:
        """Go on to `iterations` in all, or until the estimate moves by less than `tol` of its own error."""
        while self.iterations < iterations and self._change > tol and self._stale < patience:
            self._keep(self.step())
        assert self.best is not None
        return self.best

    def step(self) -> Estimate:
        """One iteration."""
        stage = self.stage
        r, tau = stage.send()
        n, bands = r.shape[1], tau.shape[1]
        x, slopes = self.denoiser(r, stage.spread(tau, n))
        slopes, moves = stage.band_means(slopes, bands), x - r
        slope = np.clip(slopes, _LEAST_SLOPE, 1 - _LEAST_SLOPE**1.5)
        lengths = stage.band_means(np.abs(moves) ** 2, bands) + _LEAST_SLOPE**2 * tau
        onsager = np.minimum(
            slope / (1 - slope), np.maximum(_REACH**2 * tau / lengths * (slopes < 1), _SAFE_ONSAGER)
        )
        anchor, variance = x + moves * stage.spread(onsager, n), tau * onsager
        self._change = (
            float(np.mean(energy(anchor - stage.anchor) / (n * variance.mean(axis=1) + TINY))) ** 0.5
        )
        noise_var = stage.noise_var
        left_out = stage.receive(anchor, variance, stage.damping if self.iterations else 1.0)
        if stage.noise_var < _FALLING * noise_var:  # exact readings: the anchors settle long before the noise
            self._change = np.inf
        if stage.is_exhausted:
            self._change = 0.0
        self.iterations += 1
        return Estimate(
            x, r, tau, (tau * np.maximum(slopes, _LEAST_SLOPE)).mean(axis=1), left_out, stage.noise_var
        )

    def _keep(self, new: Estimate) -> None:
        """Keep the latest estimate of each signal, unless a finite-size swing has made it clearly worse."""
        if self.best is None:
            self.best, self._least = new, new.left_out
            return
        old, worse = self.best, ~(new.left_out < CLEARLY_WORSE * self._least)
        gain = -np.mean(np.log(np.fmin(new.left_out / (self._least + TINY), 1) + TINY))
        self._stale = 0 if gain > _PROGRESS else self._stale + 1
        self._least = np.fmin(self._least, new.left_out)
        if worse.any():
            x, r, tau, mse, left_out = (
                np.where(worse, getattr(old, name).T, getattr(new, name).T).T
                for name in ("x", "r", "tau", "mse", "left_out")
            )
            new = Estimate(x, r, tau, mse, left_out, old.noise_var if worse.all() else new.noise_var)
        self.best = new
