"""The scalar stage in closed form, for a threshold rule.

The error is summed piece by piece, because ρ − 2m + Q cancels badly at low noise.
"""

import numpy as np
from scipy.special import erfc, gammainc, ndtr

from ..arrays import Array
from ..penalties import ThresholdRule

_NORMAL_PEAK = 1 / np.sqrt(2 * np.pi)
_FAR = 36.0  # standard deviations; beyond it exp would slow down on denormals


def _density(z: Array) -> Array:
    return _NORMAL_PEAK * np.exp(-0.5 * z * z)


def on_gaussian(
    rule: ThresholdRule, one_sided: bool, variance: Array, noise: Array, complex_: bool
) -> tuple[Array, ...]:
    """Error, mean slope and chance of a non-zero, for x ~ Normal(0, variance) seen in Gaussian noise."""
    total = variance + noise
    width = np.sqrt(total)
    edge = np.minimum(rule.threshold / width, _FAR)
    active, peak, outer, inner = _circular_tails(edge) if complex_ else _tails(edge)
    kept = noise / total  # the share of r that is noise
    tilt, bias = (rule.slope - 1 + kept) * width, rule.slope * np.minimum(rule.shrinkage, _FAR * width)
    error = variance * (kept + variance / total * inner) + tilt * (tilt * outer - 2 * bias * peak)
    error += bias * bias * active
    is_soft = rule.shrinkage is rule.threshold and not complex_
    slope = rule.slope * active if is_soft else rule.slope * outer - bias / width * peak
    if one_sided:
        return (error + variance) / 2, slope / 2, active / 2
    return error, slope, active


def _tails(edge: Array) -> tuple[Array, ...]:
    """E[1], E[|z|] and E[|z|²] over |z| > edge, and E[|z|²] over the rest, for a standard normal z."""
    peak, active = 2 * _density(edge), erfc(edge * np.sqrt(0.5))
    outer = active + edge * peak
    inner, narrow = 1 - outer, edge < 0.03
    if narrow.any():
        square = edge * edge
        inner = np.where(narrow, peak * edge * square / 3 * (1 + square / 5 * (1 + square / 7)), inner)
    return active, peak, outer, inner


def _circular_tails(edge: Array) -> tuple[Array, ...]:
    """The same for a complex z."""
    edge = np.minimum(edge, _FAR * np.sqrt(0.5))
    square = edge * edge
    active = np.exp(-square)
    return active, edge * active + np.sqrt(np.pi) / 2 * erfc(edge), (1 + square) * active, gammainc(2, square)


def on_points(rule: ThresholdRule, one_sided: bool, value: Array, noise: Array) -> tuple[Array, ...]:
    """The same for a fixed, real x = `value`."""
    width = np.sqrt(noise)
    value = value if one_sided else np.abs(value)
    error = slope = active = 0.0
    for side in (1,) if one_sided else (1, -1):
        edge = np.clip((rule.threshold - side * value) / width, -_FAR, _FAR)
        smaller, density = ndtr(-np.abs(edge)), _density(edge)
        beyond = np.where(edge > 0, smaller, 1 - smaller)
        # A large value is zeroed so rarely that the chance cannot be had by subtracting from 1.
        zeroed = np.where(edge > 0, 1 - smaller, smaller) if side == 1 else -beyond
        bias, spread = (rule.slope - 1) * side * value - rule.slope * rule.shrinkage, rule.slope * width
        error = error + value**2 * zeroed + (bias**2 + spread**2) * beyond
        error = error + spread * (2 * bias + spread * edge) * density
        slope = slope + rule.slope * (beyond + (rule.threshold - rule.shrinkage) / width * density)
        active = active + beyond
    return error, slope, active
