"""The linear stage behind a readout, which makes the engine generalised VAMP.

The readout and the linear stage exchange expectation-consistent messages about the linear readings, just as
the prior and the linear stage do about the signal. The readout's message is a *Gaussian equivalent*: plain
readings with white noise, which say as much as the recorded ones (Schniter, Rangan and Fletcher, 2016; Meng,
Wu and Zhu, 2018).
"""

import numpy as np

from ..operators.resolvent import Resolvent
from ..readouts import Readout, as_parts
from .engine import CLEARLY_WORSE, LinearStage
from .spectral import SpectralStage

_CALIBRATION = (0.3, 3.0)  # how far the recorded values may move a cavity's variance from the believed one
_WIDEST = 100.0  # times the inputs' power: cavities that foretell nothing would seem endlessly wide
_ACCURACY = 1e-3  # of conjugate gradients


class ReadoutStage(LinearStage):
    """For one signal, or several that are alike in size. Complex readings have a cavity for each part.

    `cavity` is the mean and the variance of each input before any reading is seen. `input_noise` is the
    variance of the Gaussian noise that comes before the readout, or None to learn it.
    """

    damping = SpectralStage.damping

    def __init__(
        self, resolvent: Resolvent, readout: Readout, y: np.ndarray, cavity: tuple[np.ndarray, float],
        input_noise: float | None, *, start: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.readout, self._y, self._parts = readout, as_parts(y), 1 + np.iscomplexobj(y)
        self._learns_noise, self.input_noise = input_noise is None, input_noise or 0.0
        mean, self._power = np.broadcast_to(cavity[0], y.shape).astype(y.dtype), cavity[1]
        self._power += float(np.mean(np.abs(mean) ** 2))
        self._inner = SpectralStage(resolvent, *self._equivalent(mean, cavity[1]), start=start)
        #: The latest equivalent readings and their noise variance, unless a swing made them clearly worse.
        self.best, self._least = (self._inner.readings, self._inner.noise_var), np.inf
        self._follow_inner()

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        return self._inner.send()

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        inner = self._inner
        inner.receive(anchor, variance, share)
        mean, believed = self._cavity()
        shown = self._parts * self.readout.cavity_variance(
            self._y, as_parts(mean), (believed + self.input_noise) / self._parts
        )
        shown = min(shown, _WIDEST * self._power)
        if self._learns_noise:
            self.input_noise = (self.input_noise + max(shown - believed, 0)) / 2
        spread = float(np.clip(shown - self.input_noise, *np.multiply(_CALIBRATION, believed)))
        readings, noise_var = self._equivalent(mean, spread + self.input_noise)
        left_out = shown + self.readout.own_noise(self._y)
        if (threshold := self.readout.threshold) is not None:
            # A comparator hardly shows the scale, so runs are compared at one, and signs are held to it.
            power = self._parts * float(np.mean((as_parts(mean) - threshold) ** 2)) + shown
            left_out /= power
            if self.readout.is_scale_free:
                readings, noise_var = readings * (self._power / power) ** 0.5, noise_var * self._power / power
        change = self.damping * (readings - inner.readings)
        inner.readings, inner.residual = inner.readings + change, inner.residual + change
        deviation = self.damping * noise_var**0.5 + (1 - self.damping) * inner.noise_var**0.5
        inner.noise_var = max(deviation**2, inner.floor)
        if left_out < CLEARLY_WORSE * self._least:
            self.best, self._least = (inner.readings, inner.noise_var), min(self._least, left_out)
        self._follow_inner()
        return np.full(len(anchor), left_out)

    def _follow_inner(self) -> None:
        inner = self._inner
        self.anchor, self.variance, self.noise_var = inner.anchor, inner.variance, inner.noise_var

    def _cavity(self) -> tuple[np.ndarray, float]:
        """What the anchor and all the other readings say of each one: a fit with its leverage taken out."""
        inner, resolvent = self._inner, self._inner.resolvent
        operator, shift = resolvent.operator, inner.noise_var / inner.variance.mean(axis=1)
        fitted = operator.forward(operator.backward(resolvent.solve(inner.residual, shift, None, _ACCURACY)))
        leverage = min(
            float(resolvent.freedom(shift).mean()) * operator.shape[1] / operator.shape[0], 1 - 1e-12
        )
        mean = inner.readings - (inner.residual - fitted) / (1 - leverage)
        return mean, inner.noise_var * leverage / (1 - leverage)

    def _equivalent(self, mean: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
        readings, noise_var = equivalent(self.readout, self._y, mean, variance)
        return readings, noise_var + self.input_noise


def equivalent(
    readout: Readout, y: np.ndarray, mean: np.ndarray, variance: float
) -> tuple[np.ndarray, float]:
    """The readings and the white noise that would turn these cavities into the readout's posteriors."""
    cavity = as_parts(mean)
    each = np.array(variance * mean.size / cavity.size)
    posterior, remaining = readout.posterior(as_parts(y), cavity, each)
    # Even if every cavity lies deep in its bin, a little is taken to have been learned.
    left = min(float(remaining.mean() / each), 1 - 1 / cavity.size**2)
    return (cavity + (posterior - cavity) / (1 - left)).view(mean.dtype), variance * left / (1 - left)
