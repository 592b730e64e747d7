"""Whether the large readings among graded rows are the instrument's doing, or the picture's.

No other reading can check such a one, and print, gratings and symmetric objects give them too. Wild readings
differ as a set: they are few, they fall on any row alike, and they add ripples where the picture was flat.
"""

import numpy as np
import scipy.fft

from ...arrays import TINY, probe_rng
from .plain import PlainView

_STRIKING, _LARGE = 8.0, 6.0  # deviations: of the largest reading, and of those that are judged with it
_MOST_SHARE = 0.05  # of the readings. A picture with a sparse spectrum has more.
_LEAST_RANK = 0.25  # by energy, from the strongest row at 0 to the faintest at 1. Chance gives 0.5.
_LEAST_BREADTH = 0.3  # of the range of frequencies that chance gives, along each axis
_MIDDLE = 0.2, 0.8  # the quantiles of that range
_DROWNING = 0.5  # of the picture's variance: beyond it, the ripples' own edges are what is sharp
_MOST_SHARPENING = 0.04  # in nats. Wild readings do not make a gradient sparser by more.


def are_scattered(view: PlainView) -> bool:
    """Judged on the signal that has the largest of them. Along one axis they may always be tones."""
    run, patterns = view.run, view.run.patterns
    scores = np.abs(view.residual) / view.scale * run.usable
    worst = scores.max(axis=1).argmax()
    is_large, residual = scores[worst] > _LARGE, view.residual[worst] * run.usable[worst]
    if len(patterns.sides) < 2 or scores.max() < _STRIKING or is_large.mean() > _MOST_SHARE:
        return False
    ranks = np.argsort(np.argsort(-patterns.powers)) / residual.size
    if np.average(ranks[is_large], weights=np.abs(residual[is_large]) ** 2) < _LEAST_RANK:
        return False
    readings = np.stack(
        [residual * is_large, residual * ~is_large, probe_rng().choice([-1, 1], residual.size)]
    )
    shares = readings / np.bincount(patterns.twins)[patterns.twins]
    large, rest, chance = (
        np.squeeze((own - own.mean()).reshape(patterns.sides)) for own in run.operator.backward(shares)
    )
    # An instrument with other faults gets less benefit of the doubt, and clipping leaves too few to judge by.
    is_broad = bool(run.faults) or np.all(_breadths(large) >= _LEAST_BREADTH * _breadths(chance))
    is_rough = _sharpness(rest + large) < _sharpness(rest) + _MOST_SHARPENING
    return bool(is_broad and (is_rough or large.var() > _DROWNING * rest.var()))


def _breadths(picture: np.ndarray) -> np.ndarray:
    """For each axis, the range of frequencies that holds most of the energy."""
    power = np.abs(scipy.fft.dctn(picture)) ** 2
    totals = [
        np.cumsum(np.moveaxis(power, axis, 0).reshape(side, -1).sum(axis=1))
        for axis, side in enumerate(power.shape)
    ]
    return np.array([np.ptp(np.searchsorted(own, own[-1] * np.array(_MIDDLE))) for own in totals])


def _sharpness(picture: np.ndarray) -> float:
    """How sparse the gradient is, at any scale: the logarithm of its l2 norm over its l1 norm."""
    squares = sum(np.abs(picture - np.roll(picture, 1, axis)) ** 2 for axis in range(picture.ndim))
    inside = np.asarray(squares)[(slice(1, None),) * picture.ndim] + TINY
    return float(np.log(inside.mean() ** 0.5 / np.sqrt(inside).mean()))
