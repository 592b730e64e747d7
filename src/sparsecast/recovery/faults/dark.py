"""What the rows that see nothing show: the dark level, and whether a drift is one of offset or of gain."""

import numpy as np
from scipy.special import stdtr

from .outliers import deviations, middle
from .run import Run
from .trend import Terms, Trend

#: Deviations of the noise, whose own estimate may be a factor of two low.
CLEAR = 6.0
_FALSE_ALARM = 1e-4
_SURE = 3.0  # deviations that were measured


def significant_terms(run: Run, trend: Trend) -> Terms:
    """A drift is one of gain, unless the readings say otherwise or the dark ones follow it."""
    dark = ~run.lit
    level = ["level"] * (trend.level_is_distinct or not dark.any())  # dark readings measure it far better
    terms = trend.significant([*level, "gain", "offset"])
    if not (terms.gain and dark.any()):
        return terms
    other, darks = trend.significant([*level, "offset", "gain"]), run.corrected[:, dark]
    steady, following = (
        np.abs(own - middle(own)).sum() for own in (darks, darks - trend.fitted(other)[1][:, dark])
    )
    return other if following < steady else terms


def read_the_dark(run: Run, noise: np.ndarray) -> bool:
    """Correct for what the dark readings show beyond this deviation. Was there anything?"""
    dark = ~run.lit
    if not dark.any():
        return False
    darks, was_wild = (run.readings - run.offset)[:, dark], run.wild[:, dark] > 0
    departures = np.abs(darks - middle(darks))
    doubt = np.maximum(noise, deviations(departures) / _SURE)
    # The part of a drift that was put down to the wrong cause shows here, and is not wild.
    drift = np.abs(run.corrected - run.readings + run.offset[:, :1]) * run.usable
    is_wild = departures > CLEAR * doubt + drift.max(axis=1, keepdims=True)
    run.wild[:, dark], is_sound = is_wild * departures, ~is_wild.any(axis=0)
    if run.has_drift and is_sound.sum() > 1 and np.any(departures[:, is_sound] > CLEAR * noise):
        return _share_out(run, darks[:, is_sound], run.times[dark][is_sound])
    level = np.mean(darks, axis=1, keepdims=True, where=~is_wild)
    is_clear = bool(np.mean(np.abs(level / doubt) ** 2) > CLEAR**2)
    has_level = is_clear or _agree_on_a_level(darks[:, is_sound], run.resolution)
    run.offset = run.offset + level * has_level
    return has_level or bool(np.any(is_wild & ~was_wild))


def _agree_on_a_level(darks: np.ndarray, resolution: float) -> bool:
    """By Student's test, which needs no figure for the noise: a dark level inflates the estimate's."""
    count = darks.shape[1]
    if count < 2:
        return False
    errors = darks.std(axis=1, ddof=1) / count**0.5 + resolution
    return bool(stdtr(count - 1, -np.median(np.abs(darks.mean(axis=1)) / errors)) < _FALSE_ALARM)


def _share_out(run: Run, darks: np.ndarray, times: np.ndarray) -> bool:
    """Through masks, most readings are about equal, so only these tell how much of a drift is offset."""
    from scipy.interpolate import PchipInterpolator

    lit = run.corrected[:, run.trusted]
    usual = middle(lit)
    if np.iscomplexobj(lit) or np.any(np.abs(usual) < _SURE * deviations(lit - usual)):
        return False
    offset = PchipInterpolator(times, darks, axis=1)(np.clip(run.times, times[0], times[-1]))
    light = usual * run.gain - offset
    run.offset, run.gain = run.offset + offset, light / light[:, :1]
    return True
