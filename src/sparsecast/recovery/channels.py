"""Signals of a batch that are correlated, as a picture's colours and an ECG's leads are.

They share one operator, so any rotation of their readings is the readings of the same rotation of them, with
noise as white as before. Along their principal axes one signal holds what they have in common, and the others
are faint and easy.
"""

import numpy as np

from ..arrays import TINY, energy
from .task import Task

_READINGS_A_CHANNEL = 8  # with fewer, the axes would follow the noise
_CORRELATED = 1.25  # the correlation matrix's top eigenvalue, over the most that chance gives


def along_principal_axes(task: Task) -> Task | None:
    """The task for the principal components, or None if the signals are not correlated."""
    count, m = task.readings.shape
    if not 1 < count <= m / _READINGS_A_CHANNEL:
        return None
    # A few strong readings of the coarsest shapes would otherwise set the axes for all the detail.
    powers = energy(task.centred.T)
    evened = task.centred / np.sqrt(powers + np.median(powers) + TINY)
    covariance = evened @ evened.conj().T
    sizes = np.sqrt(covariance.diagonal().real + TINY)
    if (
        np.linalg.eigvalsh(covariance / np.outer(sizes, sizes))[-1]
        < _CORRELATED * (1 + (count / m) ** 0.5) ** 2
    ):
        return None
    axes = np.linalg.eigh(covariance)[1][:, ::-1]
    readings = axes.conj().T @ task.readings
    return task.with_readings(readings, task.noise_var, task.noise_doubt, axes=axes, nonnegative=False)
