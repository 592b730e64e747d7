"""The usual size of a residual, and the readings that stand out from it."""

import numpy as np
from scipy.special import ndtri, stdtr

from ...arrays import TINY

_FALSE_ALARM = 1e-3  # for all the readings together
_FALSE_DISCOVERY = 0.05  # the share of innocent readings among the wild, once some are beyond doubt
_EFFICIENCY = 0.3  # of a deviation that comes from a quantile, in degrees of freedom for each reading
_LEAST_GROUP, _GROUP_GROWTH = 12, 1.6  # readings that share a deviation, from the strongest rows down
_NEIGHBOURS = 15  # readings in a running median: more than twice as many as are wild in a row
_INLIER = 4.0  # deviations, beyond which a reading has no say in a trend
#: Deviations, which a picture's coefficients and a poor prior's residuals stay within.
HEAVY_TAIL = 10.0


def middle(values: np.ndarray) -> np.ndarray:
    """Each row's median by real part, as a column. It is one of the values, so two cannot both seem wild."""
    half = (values.shape[1] - 1) // 2
    return np.partition(values, half, axis=1)[:, half : half + 1]


def deviations(residual: np.ndarray) -> np.ndarray:
    """Each row's deviation about 0, as a column. A minority of wild readings hardly moves it."""
    unit = np.log(2) ** 0.5 if np.iscomplexobj(residual) else ndtri(0.75)
    return np.median(np.abs(residual), axis=1, keepdims=True) / unit + TINY**0.5


def graded_deviations(residual: np.ndarray, rows: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The same for each reading, from those whose rows have about the same one of `powers`."""
    overall, order = deviations(residual[:, rows]), np.flatnonzero(rows)[np.argsort(-powers[rows])]
    ends = np.cumsum(np.round(_LEAST_GROUP * _GROUP_GROWTH ** np.arange(np.log(order.size) * 3))).astype(int)
    groups = np.split(order, ends[ends * _GROUP_GROWTH < order.size])[::-1]
    logarithms = np.log(powers + TINY)
    places = np.array([np.median(logarithms[group]) for group in groups])
    heights = 2 * np.log(
        [deviations((residual[:, group] / overall).reshape(1, -1)).item() for group in groups]
    )
    # Stronger rows never read less, and beyond the strongest group the power grows as it is expected to.
    variances = np.interp(logarithms, places, np.maximum.accumulate(heights))
    return overall * np.exp((variances + np.maximum(logarithms - places[-1], 0)) / 2)


def beyond_chance(scores: np.ndarray) -> np.ndarray:
    """Which of these sizes, in deviations, no Gaussian gives.

    The first must pass Bonferroni's bound. The rest need only pass that of Benjamini and Hochberg (1995).
    """
    chances = np.ones(scores.shape)
    large = scores > 3  # the others pass neither, and the tail is slow to compute
    chances[large] = 2 * stdtr(_EFFICIENCY * scores.shape[1], -scores[large])
    if chances.min() * chances.size > _FALSE_ALARM:
        return np.zeros(scores.shape, bool)
    ordered = np.sort(chances, axis=None)
    passing = ordered[ordered * ordered.size <= _FALSE_DISCOVERY * np.arange(1, ordered.size + 1)]
    return chances <= passing.max(initial=-1)


def inlier_weights(residual: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """For a trend. A run of far readings is its steep part, and without them a polynomial is free there."""
    from scipy.ndimage import median_filter

    local = median_filter(residual.real, (1, _NEIGHBOURS), mode="mirror")
    return (np.minimum(np.abs(residual), np.abs(residual - local)) < _INLIER * scale) / scale
