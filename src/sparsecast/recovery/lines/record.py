"""The record in time that lines are sought in: the signal itself, or the one whose spectrum it is."""

from functools import cached_property

import numpy as np
import scipy.fft

from ...arrays import TINY, energy, probe_rng
from ...operators import Operator
from ...operators.core import Product, by_parts
from ..task import Task

_EXACT = 1e-4  # relative; an operator may compute in single precision
_LAGS = 96  # rows and columns of the Hankel matrix


class Record:
    """How the readings depend on a record of n samples. `spectrum` maps it to any other unknowns."""

    def __init__(self, operator: Operator, spectrum: Operator | None = None) -> None:
        self.spectrum, self.n = spectrum, operator.shape[1]
        self.operator = operator if spectrum is None else Product(operator, spectrum)
        clock = np.arange(self.n, dtype=float)
        probe = probe_rng().standard_normal(self.n)
        self._gains, moments, seen = map(self.operator.forward, (np.ones(self.n), clock, probe))
        times = np.rint((moments * self._gains.conj()).real / (np.abs(self._gains) ** 2 + TINY))
        times = np.clip(times, 0, self.n - 1).astype(int)
        #: Whether each reading is one sample. Lines are then needed at those `times` only.
        self.is_sampled = bool(energy(seen - self._gains * probe[times]) <= _EXACT**2 * energy(seen))
        self.times = times if self.is_sampled else np.arange(self.n)

    def read(self, waves: np.ndarray) -> np.ndarray:
        """The readings of complex `waves`, which are given at `times`."""
        if self.is_sampled:
            return waves * self._gains
        rows = waves.reshape(-1, self.n)
        forward = self.operator.forward
        return (forward(rows) if self.operator.is_complex else by_parts(forward, rows)).reshape(
            *waves.shape[:-1], -1
        )

    @cached_property
    def coverage(self) -> np.ndarray:
        """How strongly each sample is read."""
        if self.is_sampled:
            return np.bincount(self.times, np.abs(self._gains) ** 2, self.n)
        return np.full(self.n, self.operator.mean_column_energy())

    def unknowns(self, samples: np.ndarray) -> np.ndarray:
        return samples if self.spectrum is None else self.spectrum.forward(samples)

    def misfit(self, unknowns: np.ndarray, rank: int) -> np.ndarray:
        """About the least mean square that `rank` exponentials leave of each signal, or less.

        Their Hankel matrix has that rank (Kronecker's theorem), and so has any choice of its lags.
        """
        samples = unknowns if self.spectrum is None else self.spectrum.backward(unknowns)
        rows, columns = probe_rng().permuted([np.arange(self.n // 2)] * 2, axis=1)[:, :_LAGS]
        values = np.linalg.svdvals(samples[:, np.add.outer(rows, columns)])
        return energy(values[:, rank:]) / rows.size**2


class _Spectrum(Operator):
    """The unitary Fourier transform of either `sign`, with the record and the spectrum shifted."""

    def __init__(self, n: int, sign: int, first_time: int, first_frequency: int) -> None:
        super().__init__((n, n), True)
        self._transforms = (scipy.fft.fft, scipy.fft.ifft)[::-sign]
        self._shifts = first_time, first_frequency

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.roll(
            self._transforms[0](np.roll(x, self._shifts[0], -1), norm="ortho"), self._shifts[1], -1
        )

    def backward(self, y: np.ndarray) -> np.ndarray:
        return np.roll(
            self._transforms[1](np.roll(y, -self._shifts[1], -1), norm="ortho"), -self._shifts[0], -1
        )


def records(task: Task) -> list[Record]:
    """The signal; or, where the readings are samples of its Fourier transform as in NMR, that transform.

    Time may then start at either end or in the middle. Of each two directions, that is taken in which the
    readings fade.
    """
    operator, n = task.operator, task.operator.shape[1]
    if not (operator.is_complex and Record(operator, _Spectrum(n, -1, 0, 0)).is_sampled):
        return [Record(operator)]
    at_zero, at_centre = operator.columns(np.array([0, n // 2]))
    centre = n // 2 * bool(np.std(at_centre) < np.std(at_zero))
    # A centred transform starts its record n // 2 before time 0, whichever way that runs.
    powers, found = energy(task.readings.T), []
    for first in (0, -(n // 2)):
        directions = (Record(operator, _Spectrum(n, sign, first, centre)) for sign in (-1, 1))
        found.append(min(directions, key=lambda own: own.times @ powers))
    return [*found, Record(operator)]
