"""The detail that an operator is blind to, which no reading can show and no rehearsal holds.

The signal's spectrum is followed for as long as it stands clear of the noise, and continued from there as a
power law, as the spectra of natural signals go (Field, 1987). What the estimate lacks of that is error.
"""

import numpy as np

from ..arrays import TINY, probe_rng, standard_normal
from .task import Task

_PROBES = 8
_DEAD, _WEAK = 1e-4, 0.05  # of the top gain: below the first, a gain is only the taper's leakage
_CLEAR = (3.0, 10.0)  # times the noise: the power at which a frequency is seen, at a strong and a weak gain
_RESOLVED = 0.15  # the share of a band's frequencies that must be seen
_TREND_BANDS, _TREND_COUNT = 3, 30  # half octaves that set the slope, and the most that each one counts for
_STEEPEST = -4.5  # the spectrum of an image with edges falls as the third power, and a smooth one faster
_BENDING = 1.3  # times the last slope, on a line: the spectra of recordings grow steeper as they go
_BELIEF = 0.5  # the share that counts: a rehearsal holds some of the same error
_CREDIT = 1.5  # an estimate is shrunk, so it accounts for more power than it has


def unseen_detail(task: Task, x: np.ndarray, noise_var: float) -> np.ndarray:
    """The mean square of that detail, for each of the estimates `x`."""
    cosines, (m, n) = task.cosines, task.operator.shape
    probes = task.operator.backward(standard_normal(probe_rng(), (_PROBES, m), np.iscomplexobj(x)))
    gains = np.mean(np.abs(cosines.backward(probes * taper(task.sides))) ** 2, axis=0)
    gains /= (top := np.quantile(gains, 0.95)) + TINY
    cycles = np.indices(task.sides).reshape(-1, n) / np.array(task.sides)[:, None]
    frequencies = np.log(np.maximum(np.linalg.norm(cycles, axis=0), 0.5 / max(task.sides)))
    spectra = np.abs(cosines.backward(x - x.mean(axis=1, keepdims=True))) ** 2
    noise_var, bending = noise_var / (top + TINY), _BENDING if len(task.sides) == 1 else 1.0
    return np.array([_deficit(own, gains, noise_var, frequencies, cosines.bands, bending) for own in spectra])


def _deficit(
    power: np.ndarray,
    gains: np.ndarray,
    noise_var: float,
    frequencies: np.ndarray,
    bands: np.ndarray,
    bending: float,
) -> float:
    """`frequencies` are logarithms."""
    sizes, gains = np.bincount(bands), gains * (gains > _DEAD)
    received = gains * (np.bincount(bands, power) / sizes)[bands]
    seen = received > noise_var * np.where(gains > _WEAK, *_CLEAR)
    counts = np.bincount(bands, seen)
    last = np.flatnonzero((counts > _RESOLVED * sizes)[1:])[-_TREND_BANDS:] + 1
    if last.size < 2:
        return float(power.mean() * np.mean(gains < _WEAK))
    heights = np.log(np.bincount(bands, seen * power)[last] / counts[last] + TINY)
    places = np.bincount(bands, seen * frequencies)[last] / counts[last]
    weights = np.minimum(counts[last], _TREND_COUNT)
    slope = np.clip(bending * np.polyfit(places, heights, 1, w=weights**0.5)[0], _STEEPEST, 0)
    height = np.average((heights - slope * places)[-2:], weights=weights[-2:])
    spectrum = np.exp(height + slope * np.maximum(frequencies, places[0]))
    hidden = noise_var / (noise_var + gains * spectrum + TINY)
    deficit = np.bincount(bands, hidden * (spectrum - _CREDIT * power))
    return _BELIEF * float(np.maximum(deficit, 0)[last[0] :].sum()) / power.size


def taper(sides: tuple[int, ...]) -> np.ndarray:
    """A flattened Hann window of mean square 1."""
    window = np.ones(1)
    for side in sides:
        window = np.outer(window, np.hanning(side + 2)[1:-1]).ravel()
    return window / np.sqrt(np.mean(window**2))
