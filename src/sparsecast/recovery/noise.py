"""The noise level, where the readings show it before any prior is tried."""

import numpy as np
from scipy.special import ndtri

from ..arrays import TINY, energy, probe_rng
from ..operators.bases import basis
from .blind import taper
from .ridge import Evidence, fit
from .task import Task

_LEAST_SPARE = 10  # readings beyond the rank, which measure a variance to about 2 dB
_ALIKE = 0.1  # the relative difference within which a shift commutes with A
_QUANTILE = 0.4  # of the coefficients' sizes: below the median, since the signal spoils the larger ones
_SAMPLING_ERROR = 2.6  # of the variance that this quantile gives, times the root of the count
_OCTAVE_GAINS = (3.0, 12.0)  # by which the power of a signal's own detail grows from one octave to the next
_WHITE = 0.45  # of the power; noise at an SNR of 3 dB has a third
_FAINT_FLOOR = 0.08  # of the power; small entries that hold more may well be signal
_FEW = 60  # entries, among which one large one can make the rest look faint
_TREND_FROM = 64  # entries; among fewer, an octave holds too few coefficients to show a trend
_CORE = 0.9  # the share of entries that must look like one Gaussian, for a floor that is not faint
_LEAST_SHARE = 1e-5  # of the floor, which is taken for noise when none of it need be


def with_measured_noise(task: Task) -> Task:
    """The task with its noise level, if that was not given and can be measured directly."""
    (m, n), resolvent = task.operator.shape, task.resolvent
    if task.noise_var is not None:
        return task
    spare = m - (round(resolvent.rate * n) if resolvent.is_exact else n)
    if spare >= _LEAST_SPARE and (resolvent.is_exact or not task.mixing_fault(None)):
        unexplained = task.centred - _reachable(task)
        return task.with_readings(task.readings, float(energy(unexplained).mean()) / spare)
    if task.dictionary is not None:
        return task
    if task.is_complete:
        signals = fit(task, task.centred, 0) * resolvent.typical**0.5
        least, most = _floor(signals, task.sides, _is_white(signals, task))
    elif m == n and resolvent.is_exact and _is_a_filter(task):
        shift, shown = Evidence(task, task.centred).quantile(0.5)  # where the filter passes almost nothing
        least, most = _floor(task.centred, task.sides, _is_white(fit(task, task.centred, shift), task))
        least = min(max(least, shown), most)
    else:
        return task
    least = max(least, _LEAST_SHARE * most)
    return task.with_readings(task.readings, least, most - least)


def _reachable(task: Task) -> np.ndarray:
    """The part of the readings that some signal explains."""
    if (gram := task.resolvent.gram) is not None:  # a projection loses no digits to an ill-conditioned A
        return gram.apply(task.centred, lambda values: 1.0 * (values > 0))
    return task.operator.forward(fit(task, task.centred, 0, accuracy=1e-10))


def _is_white(signals: np.ndarray, task: Task) -> bool:
    """Whether even the finest cosines have a typical share of the power, so that no basis would help."""
    coefficients = task.cosines.backward(signals)[:, np.argsort(task.cosines.bands, kind="stable")]
    finest = coefficients[:, coefficients.shape[1] // 2 :]
    return bool(level(finest) > _WHITE * signals.var(axis=1).mean())


def _is_a_filter(task: Task) -> bool:
    """Whether shifting the signal shifts the readings, which are then a signal on the same grid."""
    probe = probe_rng().standard_normal(task.operator.shape[1])
    before, after = task.operator.forward(np.stack([probe, np.roll(probe, 1)]))
    return bool(np.median(np.abs(np.roll(before, 1) - after)) < _ALIKE * np.median(np.abs(after)))


def _floor(signals: np.ndarray, sides: tuple[int, ...], is_white: bool) -> tuple[float, float]:
    """The least and the most white noise that complete signals can hold (after Donoho and Johnstone, 1994).

    Noise is at most the level of the quietest coefficients in any basis. But those hold fine detail too, and
    taking detail for noise costs far more than the reverse. Detail grows from octave to octave and noise does
    not, so only the part of the level that stays flat counts as certain.
    """
    parts = np.r_[signals.real, signals.imag] if np.iscomplexobj(signals) else signals
    entries, power = parts - np.median(parts, axis=1, keepdims=True), float(parts.var(axis=1).mean())
    own = level(entries)
    is_gaussian = level(entries, _CORE) < own * (1.3 - 3 / entries.size**0.5) and own < power / 2
    bounds = [(own * (own < _FAINT_FLOOR * power * entries.size / (entries.size + _FEW) or is_gaussian), own)]
    for name in ("dct", "sym8", "haar"):
        synthesis = basis(name, sides)
        # A taper keeps the ends of a tone from leaking into every cosine.
        coefficients = synthesis.backward(entries * taper(sides) if name == "dct" else parts)
        low, high = _flat_part(coefficients[:, np.argsort(synthesis.bands, kind="stable")[::-1]], len(sides))
        bounds.append((low * (not is_white and parts.size >= _TREND_FROM), high))
    most = min(high for _, high in bounds)
    # A basis in which the signal is dense says nothing of the noise.
    least = max(low for low, high in bounds if high <= most * (1.2 + 2 * _SAMPLING_ERROR / parts.size**0.5))
    scale = len(parts) / len(signals)
    return min(max(least, 0), most) * scale, most * scale + TINY


def _flat_part(coefficients: np.ndarray, axes: int) -> tuple[float, float]:
    """What is left of the quietest level once its trend over three octaves is taken out, and that level."""
    n = coefficients.shape[1]
    ends = n - n // (2 if axes == 1 else 4) ** np.arange(1, 4)
    groups = np.split(coefficients, [ends[0] // 3, *ends], axis=1)[:-1]
    if min(group.size for group in groups) < 2:
        return 0.0, level(coefficients)
    groups[1] = coefficients[:, : ends[0]]  # the finest octave whole; its first third is the corner
    corner, fine, middle, coarse = (level(group) for group in groups)
    high = min(fine, middle, corner * (1 + _SAMPLING_ERROR / groups[0].size ** 0.5))
    rise = abs(middle - fine) + max(middle, fine) * _SAMPLING_ERROR / groups[2].size ** 0.5 / 2
    gain = np.clip((coarse - middle) / (rise + TINY), *_OCTAVE_GAINS)
    return min(fine - rise / (gain - 1), high), high


def level(values: np.ndarray, quantile: float = _QUANTILE) -> float:
    """The variance of a Gaussian whose sizes have the same quantile."""
    unit = -np.log1p(-quantile) if np.iscomplexobj(values) else ndtri((1 + quantile) / 2) ** 2
    return float(np.quantile(np.abs(values), quantile) ** 2 / unit)
