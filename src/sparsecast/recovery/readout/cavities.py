"""What is known of each quantised reading's input before any prior is tried."""

from typing import NamedTuple

import numpy as np

from ...arrays import TINY, energy, probe_rng
from ...readouts import Quantiser, as_parts
from ..task import BEYOND_CHANCE, Task

_SLOPES = (0, 1, 2, 3)  # powers of the frequency, by which a signal's spectrum may fall
_PROBES = 32
_FAINTEST = 1e-9  # of the mean variance, which is left to a reading that sees only the signal's mean
# The mean variance over the median, for a spectrum that falls as the square. Random rows give at most 2.2.
_BY_FREQUENCY = 5.0
_OFFSET_BOUNDS, _POWER_BOUNDS = (-3, 3), (-14, 12)  # about the first guesses: in deviations, and in nats


class Cavities(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    #: Whether the signal seems to have no more power at low frequencies than at high ones.
    is_white: bool
    #: Whether each row reads a frequency of its own, so that a smooth signal's readings differ in size.
    is_by_frequency: bool
    #: For each reading, whether it says more of the signal's offset than all the others do.
    is_lone: np.ndarray


def first_cavities(quantiser: Quantiser, task: Task) -> Cavities:
    """Those of the Gaussian signal, with an offset and a falling spectrum, that best explains the bins."""
    profiles = [_profile(task, slope) for slope in _SLOPES]
    fits = [_fit(quantiser, task, profile) for profile in profiles]
    best = int(np.argmin([fit[0] + BEYOND_CHANCE / 2 * bool(at) for at, fit in enumerate(fits)]))
    is_by_frequency = profiles[2].mean() > _BY_FREQUENCY * np.median(profiles[2])
    shown = np.abs(task.offset.direction) ** 2 / profiles[best]
    return Cavities(*fits[best][1:], best == 0, bool(is_by_frequency), shown > shown.sum() / 2)


def _profile(task: Task, slope: float) -> np.ndarray:
    """Each reading's variance over their mean, for signals of mean 0 with such a spectrum."""
    signs = probe_rng().choice([-1.0, 1.0], (_PROBES, task.operator.shape[1]))
    probes = task.cosines.forward(signs * 2.0 ** (-slope * task.cosines.bands / 4))  # bands are half octaves
    powers = np.mean(np.abs(task.operator.forward(probes - probes.mean(axis=1, keepdims=True))) ** 2, axis=0)
    powers /= powers.mean() + TINY
    is_chance = powers.var() < 3 / _PROBES  # which alone gives 2 / _PROBES
    return np.ones_like(powers) if is_chance else powers + _FAINTEST


def _fit(quantiser: Quantiser, task: Task, profile: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The bins' negative log-likelihood at the best offset and power, and the cavities there."""
    from scipy.optimize import minimize

    y, offset = task.readings, task.offset
    parts, levels = 1 + np.iscomplexobj(y), quantiser.read(y)
    direction = (offset.direction * offset.is_measured).astype(y.dtype)[None]
    constant = float(offset.best(levels).real[0])
    power = float(np.mean(np.abs(levels - constant * direction) ** 2) + quantiser.widths.min() ** 2 / 12)
    step = (power * y.size / (energy(direction)[0] + TINY)) ** 0.5 * offset.is_measured
    # A cavity has the offset as the other readings show it, which may be not at all.
    gains = np.abs(direction[0]) ** 2
    others = np.sum(gains / profile) - gains / profile
    profile = profile + gains / (np.maximum(others, 0) + power / (constant**2 + step**2 + TINY))

    def cavities(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nats = 0 if quantiser.is_scale_free else at[1]
        return (constant + at[0] * step) * direction, power * np.exp(nats) * profile

    def surprise(at: np.ndarray) -> float:
        mean, variance = cavities(at)
        return -quantiser.within_bins(
            as_parts(y), as_parts(mean), np.repeat(variance / parts, parts)
        ).log_mass.mean()

    found = minimize(surprise, np.zeros(2), bounds=[_OFFSET_BOUNDS, _POWER_BOUNDS], tol=1e-5)
    return found.fun * parts * y.size, *cavities(found.x)
