"""The lines of one signal, as users read them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Lines:
    """Each line is amplitude · exp(−decay · t) · exp(i (2π frequency · t + phase)), or its real part.

    t counts samples from 0. Each field has an entry for each line, in order of frequency.
    """

    frequency: np.ndarray
    """In cycles a sample: from −0.5 to 0.5, or from 0 for a real signal. A constant is a line at 0."""
    decay: np.ndarray
    """In e-folds a sample. It is within a standard error or two of 0 for a steady tone."""
    amplitude: np.ndarray
    """At t = 0."""
    phase: np.ndarray
    """In radians, at t = 0."""
    frequency_stderr: np.ndarray
    decay_stderr: np.ndarray
    amplitude_stderr: np.ndarray
    phase_stderr: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, covariance: np.ndarray, is_real: bool) -> Lines:
        """From a fit's amplitudes and poles, and the covariance of their parts."""
        (amplitude, pole), lines = values.T, np.arange(len(values))
        blocks = covariance.reshape(lines.size, 4, lines.size, 4)[lines, :, lines]
        frequency, phase = np.angle(np.exp(1j * pole.imag)) / (2 * np.pi), np.angle(amplitude)
        along, across = (np.stack([np.cos(own), np.sin(own)], axis=1) for own in (phase, phase + np.pi / 2))
        radial, tangential = (np.vecdot(own, np.matvec(blocks[:, :2, :2], own)) for own in (along, across))
        mirror = np.where(is_real & (frequency < 0), -1, 1)
        columns = np.stack([
            frequency * mirror, -pole.real, np.abs(amplitude), phase * mirror,
            *np.sqrt(np.abs([blocks[:, 3, 3] / (2 * np.pi) ** 2, blocks[:, 2, 2], radial, tangential])),
        ])  # fmt: skip
        columns[-1] /= np.abs(amplitude)
        return cls(*columns[:, np.argsort(columns[0])])

    def __len__(self) -> int:
        return self.frequency.size

    def rows(self) -> list[dict[str, float]]:
        """A dictionary for each line, as for `pandas.DataFrame`."""
        return [{name: float(own[at]) for name, own in vars(self).items()} for at in range(len(self))]
