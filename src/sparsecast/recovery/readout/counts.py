"""Recovery from counts: a step of Fisher scoring, which weighs each by the light that a first fit gives it.

Weights alone would leave the bright entries with the weakest columns. So each entry is also measured in units
of its own shot noise, which for a plain picture is the root by which Anscombe (1948) steadies the variance.
"""

import numpy as np
import scipy.ndimage

from ...readouts import Poisson
from ..choice import choose
from ..error import Error, assess
from ..priors import Prior
from ..task import Task
from .shared import Outcome, unevenness, whitened, widened

_EVEN = 1.05  # an unevenness within which weights would gain under 0.2 dB
_DIMMEST = 0.15  # of the mean light: a first fit misses faint sources, so none of its darkness is certain
_UNSEEN = 1e-6  # of the largest sum of a column


def from_counts(readout: Poisson, task: Task, priors: list[Prior]) -> Outcome:
    usual, values = readout.own_noise(task.readings), readout.values(task.readings)
    first = choose(task.with_readings(values, usual), priors)
    first_error = assess(first)
    if not task.readings.any():  # a dark signal in a batch, which may hide about one count's worth of light
        return Outcome(first, widened(first_error, 1 / (readout.exposure**2 * task.gain * first.x.size)))
    noise = np.maximum(readout.shot_noise(task.operator.forward(first.x)[0]), _DIMMEST * usual)
    if unevenness(noise) < _EVEN or (units := _units(task, noise)) is None:
        return Outcome(first, first_error)
    answer = choose(whitened(task, values, noise, units), priors)
    error = assess(answer)
    # The first figure leaves out what the weights gain. The second counts that twice, since the weights were
    # fitted to the same counts; and it misses that the error is largest where the units are.
    second = error.mse * np.mean(units**4) / np.mean(units**2)
    mse = np.sqrt(first_error.mse * second)
    stretch = np.sqrt(mse / (error.mse * np.mean(units**2) + np.finfo(float).tiny))[:, None]
    answer.x, answer.noise_var, answer.lines = answer.x * units, usual, None
    return Outcome(answer, Error(mse, error.centre * units, error.deviation * units * stretch))


def _units(task: Task, noise: np.ndarray) -> np.ndarray | None:
    """Those in which the weighted columns are as strong as before, or None unless A adds up light."""
    sums, weighted = task.operator.backward(np.stack([np.ones(noise.size), 1 / noise / np.mean(1 / noise)]))
    least = _UNSEEN * sums.max()
    if task.dictionary is not None or min(sums.min(), weighted.min()) < -least or least <= 0:
        return None
    is_unseen = (np.minimum(sums, weighted) <= least).reshape(task.sides)
    nearest = scipy.ndimage.distance_transform_edt(is_unseen, return_distances=False, return_indices=True)
    seen = np.ravel_multi_index(tuple(nearest), task.sides).ravel()
    return np.sqrt(sums[seen] / weighted[seen])
