"""Ridge regression, down to least squares and zero filling, weighted by the evidence (MacKay, 1992)."""

from functools import cached_property

import numpy as np

from ..arrays import TINY, cast, energy
from .held_out import HeldOut
from .priors import Prior
from .task import Task

# The shifts that are tried, as decades of the operator's gain: an SNR from -10 dB to 120 dB. Conjugate
# gradients and the Lanczos quadrature are good to 40 dB.
_DECADES = {True: (1, -12), False: (1, -4)}
_PER_DECADE = 3
_UNLIKELY_SNR_DB = (3, 70)  # beyond these an SNR is doubted, by a factor of e for each of the decibels below
_DOUBT_DB = (2, 10)
_HOPELESS = 30  # in the logarithm of the evidence, behind its peak
_CAUTIOUS = 0.7  # the quantile of the noise at which the error is stated
_ACCURACY = 1e-3  # of conjugate gradients


class Evidence:
    """How likely each ridge makes `readings`, if the signals' entries are independent Gaussians."""

    def __init__(self, task: Task, readings: np.ndarray) -> None:
        resolvent, (count, m), n = task.resolvent, readings.shape, task.operator.shape[1]
        first, last = _DECADES[resolvent.is_exact]
        shifts = task.gain * np.logspace(first, last, (first - last) * _PER_DECADE + 1)
        scores, noises, x = [], [], None
        for shift in shifts:
            x = fit(task, readings, shift, x, _ACCURACY if x is None else _ACCURACY**0.5)
            misfit = float(np.sum(energy(readings - task.operator.forward(x)) + shift * energy(x))) + TINY
            noises.append(
                max(task.noise_var or 0, TINY) if task.noise_var is not None else misfit / readings.size
            )
            volume = n * resolvent.shares @ np.log1p(resolvent.eigenvalues / shift)
            score = min(misfit / noises[-1], 1e300) + count * (volume + m * np.log(noises[-1]))
            scores.append(-score * (1.0 if np.iscomplexobj(readings) else 0.5))
            if scores[-1] < max(scores) - _HOPELESS:
                break
        self.shifts, self.noises = shifts[: len(scores)], np.array(noises)
        snr_db, (low, high) = 10 * np.log10(task.gain / self.shifts), _UNLIKELY_SNR_DB
        doubt = np.maximum(low - snr_db, 0) / _DOUBT_DB[0] + np.maximum(snr_db - high, 0) / _DOUBT_DB[1]
        scores = np.array(scores) - doubt * (task.noise_var is None)
        self.weights = np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()

    def quantile(self, level: float) -> tuple[float, float]:
        """The shift and the noise variance that so much of the posterior lies below."""
        below = np.cumsum(self.weights[::-1]) - self.weights[::-1] / 2
        shift, noise = (
            np.exp(np.interp(level, below, np.log(own[::-1]))) for own in (self.shifts, self.noises)
        )
        return float(shift), float(noise)


def fit(
    task: Task,
    readings: np.ndarray,
    shift: float,
    guess: np.ndarray | None = None,
    accuracy: float = _ACCURACY,
) -> np.ndarray:
    """The x that minimises ‖y − A x‖² + shift ‖x‖², for each row."""
    operator, resolvent, shifts = task.operator, task.resolvent, np.full(len(readings), shift)
    if resolvent.is_exact:
        return cast(operator.backward(resolvent.solve(readings, shifts)))
    return resolvent.solve_normal(operator.backward(readings), shifts, guess, accuracy)


class Small(Prior):
    """No belief but in small entries, about a constant if `has_offset`."""

    name, description = "identity", "ridge regression"

    def __init__(self, has_offset: bool) -> None:
        self.has_offset = has_offset


class Ridge:
    """The plain rival, which every prior must beat."""

    description = "ridge regression, weighted by the evidence"

    def __init__(self, held_out: HeldOut, has_offset: bool) -> None:
        self.prior, self.held_out, self.task = Small(has_offset), held_out, held_out.task
        self.evidence = Evidence(self.task, self.task.centred if has_offset else self.task.readings)
        self.shift, self.noise_var = self.evidence.quantile(0.5)

    @cached_property
    def x(self) -> np.ndarray:
        return self._on(self.task)

    @cached_property
    def fits(self) -> np.ndarray:
        return np.stack([self._on(part) for part in self.held_out.parts])

    @property
    def posterior_mse(self) -> np.ndarray:
        shift, noise_var = self.evidence.quantile(_CAUTIOUS)
        powers = energy(self.task.centred if self.prior.has_offset else self.task.readings) + TINY
        return noise_var / shift * (1 - self.task.resolvent.freedom(np.array(shift))) * powers / powers.mean()

    def retrace(self, readings: np.ndarray) -> np.ndarray:
        return np.stack([self._on(part) for part in self.held_out.parts_with(readings)])

    def _on(self, task: Task) -> np.ndarray:
        if self.prior.has_offset:
            return fit(task, task.centred, self.shift) + task.offsets
        return fit(task, task.readings, self.shift)
