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
_ONE_PHASE = 0.25  # |E y²| over E |y|², which is 1 for one phase and 0 for random ones
_ROUNDING = 1e-12  # of a signal's energy


def along_principal_axes(task: Task) -> Task | None:
    """The task for the principal components, or None if the signals are not correlated."""
    count, m = task.readings.shape
    if task.axes is not None or not 1 < count <= m / _READINGS_A_CHANNEL:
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


def by_parts_if_coupled(task: Task) -> Task:
    """Complex signals of mostly one phase as two real ones, for a real coupled operator.

    Their error has that phase too, and the coupled stage can only take it to be circular.
    """
    operator, readings = task.operator, task.readings
    if operator.coupling is None or operator.is_complex or np.isrealobj(readings):
        return task
    moments = np.sum(readings**2, axis=1)
    if np.all(np.abs(moments) <= _ONE_PHASE * energy(readings)):
        return task
    phases = np.exp(0.5j * np.angle(moments))
    axes = np.c_[np.diag(phases), np.diag(1j * phases)]
    parts = (axes.conj().T @ readings).real
    kept = energy(parts) > _ROUNDING * np.tile(energy(readings), 2)
    return task.with_readings(parts[kept], task.noise_var and task.noise_var / 2, axes=axes[:, kept])
